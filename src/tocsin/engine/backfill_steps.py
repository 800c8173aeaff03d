"""Carries out the plan of a repair, or of a backfill with its dependants."""

import heapq
from collections import Counter
from dataclasses import replace
from datetime import datetime

from tocsin.core import enqueue
from tocsin.core.backfill_state import is_missing, reopen_for_runs, trigger_of
from tocsin.core.capacity import StoredCapacity
from tocsin.core.context import Context
from tocsin.engine.step_runs import StepRuns
from tocsin.model.backfill import Backfill, Cause, Step, StepState
from tocsin.model.errors import ConflictError, NotFoundError
from tocsin.model.ledger import InputState
from tocsin.model.parameters import VariablesError
from tocsin.model.trigger import Trigger
from tocsin.queries.backfill_plans import situation_of
from tocsin.rules.repair import turn
from tocsin.rules.repair.turn import Situation, Verdict
from tocsin.rules.runs import admission
from tocsin.rules.triggers.schedule import RECHECK_AFTER
from tocsin.store import project_state
from tocsin.store.db import locks
from tocsin.store.db.database import Connection
from tocsin.store.db.signals import send
from tocsin.store.inputs import ledger, slot_runs
from tocsin.store.runs import runs, steps
from tocsin.store.triggers import triggers

# So that others get to write. Looking at how a slot stands costs far more than holding a step back.
STEPS_PER_PASS = 200
LOOKS_PER_PASS = 10
QUEUE_FULL = "waiting for room in the pipeline's queue (max_queued_runs)"
MISMATCH = "waiting for the pipeline's parameters to take its variables again: "


def lock_of(pipeline: str) -> str:
    return f"backfills of {pipeline}"


class PlanPass:
    """One plan's progress in one transaction, which has locked its backfill.

    Each pipeline's steps start in their order. One that is held back or passed over makes way for the next.
    """

    def __init__(self, context: Context, connection: Connection, backfill: Backfill, now: datetime) -> None:
        self._context, self._connection, self._backfill, self._now = context, connection, backfill, now
        self._in_progress = Counter[str]()  # By pipeline.
        self._looks = 0  # Only those that led somewhere, or steps that wait could use them all.
        self._due: datetime | None = None

    def feed(self) -> tuple[Backfill, datetime | None]:
        """Also gives when to look again, if no run ends before."""
        for step in steps.started(self._connection, self._backfill.id):
            self._follow(step)
        heads = steps.first_waiting(self._connection, self._backfill.id)
        if heads and (hold := project_state.hold_reason(self._connection)):
            return replace(self._backfill, reason=f"waiting: {hold}"), self._now + RECHECK_AFTER
        if self._go_through(heads) or self._in_progress:
            return replace(self._backfill, reason=None), self._due
        return self._finished(), None

    def _follow(self, step: Step) -> None:
        run = runs.get(self._connection, step.run_id or 0, with_event=False)
        if run is None:  # Pruned. The slot's state says what came of it.
            self._save(step, Verdict(StepState.WAITING))
        elif run.status.ended:
            self._save(step, turn.at_its_end(run, ledger.accounts(self._connection, [run.id])[run.id]))
        else:
            self._in_progress[step.pipeline] += 1

    def _go_through(self, heads: list[Step]) -> bool:
        """Says whether any step is left waiting."""
        line, is_any_left, settled = sorted((step.number, step) for step in heads), False, 0
        while line and self._in_progress.total() < self._backfill.request.concurrency:
            if settled >= STEPS_PER_PASS or self._looks >= LOOKS_PER_PASS:
                self._look_again(self._now)
                break
            _, step = heapq.heappop(line)
            upstream = steps.numbered(self._connection, step.backfill_id, step.upstream)
            self._save(step, verdict := turn.behind(upstream) or self._take_turn(step))
            if verdict.state is StepState.WAITING:
                is_any_left = True
                continue
            settled += 1
            if following := steps.next_waiting(self._connection, step):
                heapq.heappush(line, (following.number, following))
        return is_any_left or bool(line)

    def _take_turn(self, step: Step) -> Verdict:
        trigger = self._trigger_of(step)
        if self._in_progress[step.pipeline] >= self._places_of(step, trigger):
            return Verdict(StepState.WAITING)
        if not self._lock(step, trigger):
            self._look_again(self._now + locks.TRY_AGAIN_AFTER)
            return Verdict(StepState.WAITING, step.reason)
        verdict = self._obstacle(step, trigger) or self._try(step, trigger)
        if verdict.state is StepState.WAITING:  # Not all that it may wait for wakes this loop.
            self._look_again(self._now + RECHECK_AFTER)
        else:
            self._looks += 1
        if verdict.state is StepState.STARTED:
            self._in_progress[step.pipeline] += 1
        return verdict

    def _trigger_of(self, step: Step) -> Trigger | None:
        if step.cause is Cause.REQUESTED:
            return trigger_of(self._connection, self._backfill)
        return triggers.get(self._connection, step.trigger_id) if step.trigger_id else None

    def _places_of(self, step: Step, trigger: Trigger | None) -> int:
        """One at a time, as a follower runs: nobody has said that its dates may overlap."""
        if step.cause is Cause.REQUESTED:
            return self._backfill.request.concurrency
        return (trigger and trigger.definition and trigger.definition.settings.pipeline_run_limit) or 1

    def _lock(self, step: Step, trigger: Trigger | None) -> bool:
        """The trigger's row keeps the scheduler from following the same upstream runs meanwhile."""
        if not locks.try_lock(self._connection, [lock_of(step.pipeline)]):
            return False
        if step.cause is Cause.REQUESTED or not (
            trigger and trigger.definition and trigger.definition.timers
        ):
            return True
        return bool(triggers.lock(self._connection, [trigger.id], waits=False))

    def _obstacle(self, step: Step, trigger: Trigger | None) -> Verdict | None:
        connection = self._connection
        if step.trigger_id and not (trigger and trigger.definition) and not step.run_id:
            return Verdict(StepState.PASSED_OVER, "its trigger has been deleted")
        if step.cause is Cause.DOWNSTREAM and trigger and not trigger.enabled:
            return Verdict(StepState.WAITING, "waiting for its trigger, which has been paused")
        date = step.execution_date
        for other in slot_runs.between(connection, step.pipeline, date, date) if step.is_dated else ():
            if other.state is InputState.RESERVED:
                return turn.busy(other.run_id)
        if admission.queue_capacity(StoredCapacity(self._context, connection), step.pipeline) <= 0:
            return Verdict(StepState.WAITING, QUEUE_FULL)
        return None

    def _try(self, step: Step, trigger: Trigger | None) -> Verdict:
        connection, backfill = self._connection, self._backfill
        try:
            target = enqueue.runnable(connection, step.pipeline)
        except (ConflictError, NotFoundError):  # As in the middle of a deployment.
            return Verdict(StepState.WAITING, "waiting for its pipeline, which is invalid or gone")
        own = runs.get(connection, step.run_id, with_event=False) if step.run_id else None
        if own and not own.status.ended:
            return turn.busy(own.id)
        account = ledger.accounts(connection, [step.run_id or 0])[step.run_id or 0]
        if step.cause is not Cause.REQUESTED:
            seen = situation_of(connection, step, trigger, self._now)
        elif own and (end := turn.at_its_end(own, account)).state in (
            StepState.COMPLETED,
            StepState.PASSED_OVER,
        ):
            return end
        elif is_missing(connection, backfill, target.pipeline, step.date):
            seen = Situation()
        else:
            return Verdict(StepState.PASSED_OVER, "another run has completed it meanwhile")
        verdict = turn.at_its_turn(step, seen, own.id if own and account.owed else None, backfill.is_repair)
        if verdict.state is not StepState.STARTED:
            return verdict
        starter = StepRuns(self._context, connection, backfill, step, trigger, seen, self._now)
        try:
            return starter.retry(verdict.run_id, target) if verdict.run_id else starter.start(target)
        except VariablesError as error:
            return Verdict(StepState.WAITING, f"{MISMATCH}{error}")

    def _save(self, step: Step, verdict: Verdict) -> None:
        changed = replace(
            step, state=verdict.state, reason=verdict.reason, run_id=verdict.run_id or step.run_id
        )
        if changed != step:
            steps.save(self._connection, changed)

    def _look_again(self, time: datetime) -> None:
        self._due = min(self._due or time, time)

    def _finished(self) -> Backfill:
        counts = Counter[StepState]()
        for (_, state, _), count in steps.count(self._connection, self._backfill.id).items():
            counts[state] += count
        status, reason = turn.outcome(counts)
        # Only now, or an earlier plan would go on beside the one that has taken over its failures.
        if reopen_for_runs(self._connection, steps.runs_mended_since(self._connection)):
            send(self._connection, self._context.wakeups.backfills)
        return replace(self._backfill, status=status, reason=reason, finished_at=self._now)
