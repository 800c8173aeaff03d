"""Makes a backfill's runs, a few at a time, as its earlier ones end."""

from dataclasses import replace
from datetime import datetime
from itertools import islice

from tocsin.core import enqueue
from tocsin.core.backfill_state import coverage, slots_of, trigger_of
from tocsin.core.capacity import StoredCapacity
from tocsin.core.context import Context
from tocsin.core.ledger_entries import slot_is_taken
from tocsin.core.run_lifecycle import requeue
from tocsin.engine.backfill_steps import MISMATCH, QUEUE_FULL, PlanPass, lock_of
from tocsin.model.backfill import Backfill
from tocsin.model.errors import ConflictError, Fault, InvalidError, NotFoundError
from tocsin.model.run import UNFINISHED, Origin, Run, RunStatus, backfill_queue
from tocsin.rules import words
from tocsin.rules.runs import admission
from tocsin.rules.runs.coverage import Coverage
from tocsin.rules.runs.new import Admit, RunOrder
from tocsin.rules.runs.variables import variables_of, variables_of_retry
from tocsin.rules.triggers.schedule import RECHECK_AFTER
from tocsin.store.db import locks
from tocsin.store.db.database import Connection
from tocsin.store.inputs import slot_runs
from tocsin.store.inputs.slot_runs import UNSUCCESSFUL
from tocsin.store.retention import pruned
from tocsin.store.runs import backfills, runs

RUNS_PER_STEP = 50
SLOTS_LOOKED_AT_PER_STEP = 500


class BackfillFeeder:
    def __init__(self, context: Context) -> None:
        self._context = context

    def step(self, now: datetime) -> datetime | None:
        with self._context.db.read() as connection:
            running = backfills.running(connection)
        return min(filter(None, [self._feed(each, now) for each in running]), default=None)

    def _feed(self, backfill_id: int, now: datetime) -> datetime | None:
        """Gives when to look again, if no run ends before."""
        try:
            with self._context.db.write_rows(is_loop=True) as connection:
                if (backfill := _locked(connection, backfill_id)) is None:
                    return now + locks.TRY_AGAIN_AFTER
                if backfill.status is not RunStatus.RUNNING:
                    return None
                if backfill.has_steps:
                    fed, due = PlanPass(self._context, connection, backfill, now).feed()
                else:
                    fed, due = _fed(self._context, connection, backfill, now)
                if fed == backfill:
                    return due
                backfills.save(connection, fed)
        except ConflictError:
            pass  # Another backfill took a slot at the same moment. The next look sees its run.
        return now


def _locked(connection: Connection, backfill_id: int) -> Backfill | None:
    """A pipeline's backfills share its slots. A plan locks the pipeline of each step as it comes to it."""
    backfill = next(iter(backfills.lock(connection, [backfill_id], waits=False)), None)
    is_ours = backfill and (backfill.has_steps or locks.try_lock(connection, [lock_of(backfill.pipeline)]))
    return backfill if is_ours else None


def _fed(
    context: Context, connection: Connection, backfill: Backfill, now: datetime
) -> tuple[Backfill, datetime | None]:
    try:
        slots = slots_of(backfill)
    except InvalidError as error:
        return replace(backfill, status=RunStatus.FAILED, reason=str(error), finished_at=now), None
    unfinished = runs.ids_in(connection, "queue", backfill_queue(backfill.id), UNFINISHED)
    if not (backfill.waiting or backfill.retry_until_run is not None or any(slots.beyond(backfill.cursor))):
        return replace(backfill, reason=None) if unfinished else _finished(connection, backfill, now), None
    try:
        target = enqueue.runnable(connection, backfill.pipeline)
    except (ConflictError, NotFoundError) as error:  # As in the middle of a deployment.
        return replace(backfill, reason=f"waiting for its pipeline: {error!s}"), now + RECHECK_AFTER
    step = _Step(context, connection, backfill, target, backfill.request.concurrency - len(unfinished), now)
    step.resume_waiting()
    if backfill.retry_until_run is None:
        step.create_some()
    # A run that is still being stopped is one to retry, so the search must not pass it.
    elif not any((run := runs.get(connection, run_id)) and run.stop_status for run_id in unfinished):
        step.retry_some()
    return step.backfill, step.due


class _Step:
    """One backfill's progress in one transaction.

    A slot that waits takes up a place like a run, so that with one place the slots keep their order.
    """

    def __init__(
        self,
        context: Context,
        connection: Connection,
        backfill: Backfill,
        target: enqueue.Runnable,
        places: int,
        now: datetime,
    ) -> None:
        self._context, self._connection, self._target, self._now = context, connection, target, now
        self._slots, self._queue = slots_of(backfill), backfill_queue(backfill.id)
        self._places = min(places, RUNS_PER_STEP + len(backfill.waiting))
        self._room = (
            admission.queue_capacity(StoredCapacity(context, connection), backfill.pipeline)
            if places > 0
            else 0
        )
        self.backfill = replace(backfill, reason=None)
        self.due: datetime | None = None

    def resume_waiting(self) -> None:
        waiting, self.backfill = self.backfill.waiting, replace(self.backfill, waiting=[])
        for key in waiting:
            slot = datetime.fromisoformat(key)
            run = runs.by_key(self._connection, self._queue, Origin.BACKFILL, key)
            if run and run.status not in UNSUCCESSFUL:  # Someone has retried it.
                continue
            if not self._settle(slot, run, self._coverage([slot])):
                self._keep_waiting(slot)

    def retry_some(self) -> None:
        until = self.backfill.retry_until_run or 0
        for _ in range(RUNS_PER_STEP):
            after = self.backfill.retry_after_run or 0
            if (run := runs.first_in(self._connection, self._queue, UNSUCCESSFUL, after, until)) is None:
                self.backfill = replace(self.backfill, retry_after_run=None, retry_until_run=None)
                return
            slot = run.execution_date
            if run.key not in self.backfill.waiting and not self._settle(slot, run, self._coverage([slot])):
                return
            self.backfill = replace(self.backfill, retry_after_run=run.id)

    def create_some(self) -> None:
        ahead = islice(self._slots.beyond(self.backfill.cursor), SLOTS_LOOKED_AT_PER_STEP)
        size, unknown = self._places, 0
        while self._places > 0 and (slots := list(islice(ahead, size))):
            history, size = self._coverage(slots), size * 2
            for slot in slots:
                if history.is_unknown(slot):
                    unknown += 1
                elif not self._settle(slot, None, history):
                    break
                self.backfill = replace(self.backfill, cursor=slot)
        if unknown:
            pruned.add_unknown_slots(self._connection, self.backfill.id, unknown)

    def _settle(self, slot: datetime, run: Run | None, history: Coverage) -> bool:
        """Pass over the slot, let it wait, or run it. False if it has no place. `run` is its failed one."""
        if self._is_done(slot, run, history):
            if run is None:
                self.backfill = replace(self.backfill, already_done=self.backfill.already_done + 1)
            elif slot in history.done:
                slot_runs.supersede(self._connection, run.id, history.done[slot])
            return True
        if self._places <= 0:
            return False
        self._places -= 1
        if slot > self._now:  # Stored by an earlier version, or by a node whose clock is ahead.
            self._explain(f"waiting for {words.moment(slot, self._slots.zone)} to come", slot)
            self._keep_waiting(slot)
        elif other := history.busy.get(slot):
            self._explain(
                f"waiting for run {other}, which is working on {words.moment(slot, self._slots.zone)}"
            )
            self._keep_waiting(slot)
        elif self._room <= 0:
            self._explain(QUEUE_FULL, self._now + RECHECK_AFTER)  # A run's start does not wake this loop.
            self._places = 0
            return False
        elif faults := self._faults_in_variables(run):
            self._explain(MISMATCH + "; ".join(map(str, faults)), self._now + RECHECK_AFTER)
            self._places = 0
            return False
        else:
            self._room -= 1
            self._start(slot, run)
        return True

    def _faults_in_variables(self, failed: Run | None) -> list[Fault]:
        """The parameters may have changed since the backfill was made."""
        pipeline, backfill = self._target.pipeline, self.backfill
        if failed:
            return variables_of_retry(failed, pipeline).located
        return variables_of(pipeline, backfill.definition, backfill.request.variables).located

    def _start(self, slot: datetime, failed: Run | None) -> None:
        context, connection, backfill = self._context, self._connection, self.backfill
        if failed:
            run, is_new = requeue(context, connection, failed, self._target, set(), self._now), True
        else:
            order = RunOrder(
                origin=Origin.BACKFILL,
                date=self._slots.date_of(slot),
                admit=Admit.ALWAYS,
                trigger=trigger_of(connection, backfill),
                key=slot.isoformat(),
                variables=backfill.request.variables,
                backfill_id=backfill.id,
            )
            run, is_new = enqueue.enqueue(context, connection, backfill.pipeline, order, self._now)
        # Only now that the slot is held can no other backfill complete it unseen.
        if is_new and backfill.request.only_missing and slot in self._coverage([slot]).done:
            raise slot_is_taken(run)

    def _is_done(self, slot: datetime, run: Run | None, history: Coverage) -> bool:
        return slot in history.done or bool(run and slot_runs.superseded_among(self._connection, [run.id]))

    def _coverage(self, slots: list[datetime]) -> Coverage:
        part = replace(self._slots, start=min(slots), end=max(slots))
        return coverage(self._connection, self.backfill, self._target.pipeline, part)

    def _keep_waiting(self, slot: datetime) -> None:
        self.backfill = replace(self.backfill, waiting=[*self.backfill.waiting, slot.isoformat()])

    def _explain(self, reason: str, due: datetime | None = None) -> None:
        self.backfill = replace(self.backfill, reason=self.backfill.reason or reason)
        self.due = min(filter(None, [self.due, due]), default=None)


def _finished(connection: Connection, backfill: Backfill, now: datetime) -> Backfill:
    counts, _, unknown = pruned.backfill_totals(connection, backfill.id)
    unsuccessful = sum(counts[status] for status in UNSUCCESSFUL)
    remarks = [
        f"{words.counted(count, thing)} {remark}"
        for count, thing, remark in (
            (unsuccessful, "run", "did not complete"),
            (unknown, "slot", "passed over as unknown: retention has pruned their history"),
        )
        if count
    ]
    status = RunStatus.FAILED if unsuccessful else RunStatus.COMPLETED
    return replace(backfill, status=status, reason="; ".join(remarks) or None, finished_at=now)
