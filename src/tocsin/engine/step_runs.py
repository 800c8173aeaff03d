"""Starting a step's run, with the input that its trigger would have given it."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from tocsin.core import audit, enqueue, ledger_entries
from tocsin.core.backfill_state import reopen_for_runs, starter_of
from tocsin.core.context import Context
from tocsin.core.followers import ending_of
from tocsin.core.run_lifecycle import requeue, require_run
from tocsin.engine.scheduler.consume import Consumed, consume
from tocsin.model.access import Action
from tocsin.model.backfill import Backfill, Cause, Step, StepState
from tocsin.model.ledger import Credit, Ending, InputKind
from tocsin.model.run import SETTLED, Origin, Run, backfill_queue
from tocsin.model.status import SlotState
from tocsin.model.trigger import Trigger
from tocsin.rules.ledger import is_superseded
from tocsin.rules.repair import turn
from tocsin.rules.repair.turn import Situation, Verdict
from tocsin.rules.runs.new import Admit, RunOrder
from tocsin.rules.runs.variables import variables_of_retry
from tocsin.rules.triggers.freshness import waits_for_fresh_data
from tocsin.store import imports
from tocsin.store.db.database import Connection
from tocsin.store.db.signals import send
from tocsin.store.inputs import credits, ledger, run_endings, table_ranges
from tocsin.store.runs import attempts, runs
from tocsin.store.triggers import data_states

_DATA = ("files", "tables")


@dataclass(frozen=True)
class StepRuns:
    """Variables that do not fit the pipeline's parameters raise VariablesError, before anything is stored."""

    context: Context
    connection: Connection
    backfill: Backfill
    step: Step
    trigger: Trigger | None
    seen: Situation
    now: datetime

    def start(self, target: enqueue.Runnable) -> Verdict:
        step, backfill, trigger = self.step, self.backfill, self.trigger
        is_requested = step.cause is Cause.REQUESTED
        order = RunOrder(
            origin=Origin.BACKFILL,
            date=step.date,
            admit=Admit.ALWAYS,
            trigger=trigger,
            queue=f"{backfill_queue(backfill.id)}:{step.pipeline}",  # A queue holds one pipeline's runs.
            variables=backfill.request.variables if is_requested else {},
            backfill_id=backfill.id,
        )
        run = enqueue.enqueue(self.context, self.connection, target.name, order, self.now).run
        if not is_requested and trigger and trigger.definition and trigger.definition.timers:
            taken = self._late_input(run, trigger)
            taken.endings += self._follow_upstreams(run)
            event = taken.event(trigger.definition.needs)
            event |= {key: before + event.get(key, []) for key, before in self._data_of_last_run(run).items()}
            runs.update(self.connection, run, event=event)
        return Verdict(StepState.STARTED, run_id=run.id)

    def retry(self, run_id: int, target: enqueue.Runnable) -> Verdict:
        """Blocks that have completed stay so, unless they may have read what has changed since."""
        connection = self.connection
        runs.lock(connection, run_id)
        run = require_run(connection, run_id)
        account = ledger.accounts(connection, [run_id])[run_id]
        kept = [each for each in attempts.of_run(connection, run_id) if each.status in SETTLED]
        if refusal := turn.refusal_of_retry(run, account, is_untouched=not kept):
            return refusal
        if other := run_id if not run.status.ended else ledger.later_run_in_progress(connection, run_id):
            return turn.busy(other)
        variables_of_retry(run, target.pipeline).require()
        changed_at = self.seen.upstream_done_at
        is_outdated = any(changed_at and each.started_at < changed_at for each in kept if not each.superseded)
        is_imported = run.retries == 0 and imports.is_imported(connection, run_id)
        rest = ledger_entries.without_lost_data(connection, run)
        starts_afresh = is_outdated or is_imported or rest is not None or is_superseded(account)
        event = run.event if rest is None else rest
        reopen_for_runs(connection, [run_id], with_plans=False)
        run = requeue(
            self.context,
            connection,
            run,
            target,
            set(target.pipeline.by_name if starts_afresh else ()),
            self.now,
        )
        if (endings := self._follow_upstreams(run)) and self.trigger and self.trigger.definition:
            told = Consumed(endings=endings).event(self.trigger.definition.needs)["runs"]
            names = {each["pipeline"] for each in told}
            event = event | {
                "runs": [each for each in event.get("runs", []) if each["pipeline"] not in names] + told
            }
        runs.update(connection, run, event=event)
        if run.backfill_id != self.backfill.id:
            actor = starter_of(connection, self.backfill)
            audit.about_run(connection, actor, Action.RETRIED, run, self.now, backfill=self.backfill.id)
        return Verdict(StepState.STARTED, run_id=run_id)

    def _late_input(self, run: Run, trigger: Trigger) -> Consumed:
        """What came for this slot after it had been decided, and that no later run has taken."""
        connection, slot = self.connection, run.execution_date
        assert trigger.definition is not None
        if not (
            waits_for_fresh_data(trigger.definition) and slot in credits.late_slots(connection, trigger.id)
        ):
            return Consumed()
        self._wake(trigger)
        tables = table_ranges.watches_of(connection, trigger.id)
        return consume(connection, run, trigger.definition.needs, tables, slot, None)

    def _data_of_last_run(self, run: Run) -> dict[str, Any]:
        """A slot that runs again would otherwise be made from no files and no rows."""
        connection, slot = self.connection, self.seen.slot
        is_done = slot and slot.state in (SlotState.COMPLETED, SlotState.STALE, SlotState.WAITING)
        old = runs.get(connection, slot.run_id) if slot and slot.run_id and is_done else None
        if not (old and any(map(old.event.get, _DATA))) or ledger_entries.refusal_of_run_again(
            connection, old
        ):
            return {}
        event = ledger_entries.without_lost_data(connection, old) or old.event
        if event != old.event:  # It holds what is left out no more, so a retry of it must not be given that.
            old = runs.update(connection, old, event=event)
        ledger_entries.take_over(connection, old, run)
        return {key: event[key] for key in _DATA if event.get(key)}

    def _follow_upstreams(self, run: Run) -> list[Ending]:
        """The run takes them in the ledger, so that its trigger does not follow them as well."""
        connection, trigger, read = self.connection, self.trigger, self.seen.read
        if not (trigger and read):
            return []
        is_upstream = ledger.is_kind(InputKind.UPSTREAM_RUN)
        held = {(row.rank, row.arrived_at) for row in ledger.of_run(connection, run.id, is_upstream)}
        slot = run.execution_date if waits_for_fresh_data(trigger.definition) else None
        for name, above in read:
            last = next((each for each in above.runs if each.finished_at == above.completed_at), None)
            is_new = above.completed_at and last and (last.run_id, last.finished_at) not in held
            if is_new and last and (done := runs.get(connection, last.run_id, with_event=False)):
                family = [*runs.ancestors(connection, done), done]
                ending = replace(ending_of(connection, family, above.completed_at or self.now), pipeline=name)
                run_endings.add(connection, trigger, ending, done, Credit(slot, slot))
        dates = {(name, above.date.execution_date) for name, above in read}
        pending = ledger.pending(connection, trigger.id, InputKind.UPSTREAM_RUN)
        endings = [run_endings.ending_of(row) for row in pending if (row.source, row.date) in dates]
        run_endings.take(connection, endings, run.id, self.now)
        self._wake(trigger)
        return endings

    def _wake(self, trigger: Trigger) -> None:
        """So that it says anew what it waits for."""
        data_states.make_due(self.connection, trigger.id, self.now)
        send(self.connection, self.context.wakeups.scheduler)
