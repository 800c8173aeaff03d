"""The writes that triggers which are due together share, so that their number adds no round trips."""

from dataclasses import dataclass
from datetime import datetime

from tocsin.core import recording
from tocsin.core.context import Context
from tocsin.core.enqueue import Runnable
from tocsin.model.pipeline import Pipeline
from tocsin.model.run import Run
from tocsin.model.trigger import Decision, Outcome, Trigger
from tocsin.rules.ledger import slot_of
from tocsin.rules.runs.new import new_run, order_for_slot
from tocsin.rules.triggers.schedule import Slot
from tocsin.store.db.database import Connection, after_commit
from tocsin.store.inputs import ledger
from tocsin.store.runs import firings


@dataclass(slots=True)
class Start:
    slot: Slot
    run: Run
    pipeline: Pipeline
    # Once it is stored. Never, if an edit moved the cursor back over a slot that has its run.
    run_id: int | None = None


class FiringBatch:
    """Nothing is sure to be stored before `flush`, which ends it."""

    def __init__(self, context: Context, connection: Connection, now: datetime) -> None:
        self._context, self._connection, self._now = context, connection, now
        self._made: list[tuple[Trigger, Decision | Start]] = []
        self._to_advance: list[Trigger] = []
        self._to_start: list[Start] = []
        # The others lost to an edit or another scheduler, and leave nothing.
        self._advanced: set[int] = set()

    def advance(self, fired: Trigger) -> None:
        self._to_advance.append(fired)

    def record(self, trigger: Trigger, decision: Decision) -> None:
        self._made.append((trigger, decision))

    def start(self, trigger: Trigger, target: Runnable, slot: Slot) -> Start:
        run = new_run(order_for_slot(trigger, slot), target.name, target.graph_id, target.pipeline, self._now)
        self._to_start.append(start := Start(slot, run, target.pipeline))
        self._made.append((trigger, start))
        return start

    def store_runs(self) -> None:
        """So that those started so far have their ids."""
        connection, wakeups = self._connection, self._context.wakeups
        if self._to_advance:
            self._advanced |= firings.advance(connection, self._to_advance)
        starts = [each for each in self._to_start if each.run.trigger_id in self._advanced]
        self._to_advance, self._to_start = [], []
        if not starts:
            return
        run_ids = firings.insert_runs(connection, [each.run for each in starts])
        for each in starts:
            each.run_id = run_ids.get((each.run.queue, each.run.key))
        dated = [each for each in starts if each.run_id and each.run.is_dated]
        ledger.add_slots(connection, [slot_of(each.run, each.pipeline, each.run_id) for each in dated])
        after_commit(connection, wakeups.dispatcher.set)
        if any(each.run.sla_at for each in starts):
            after_commit(connection, wakeups.sla.set)

    def flush(self) -> None:
        self.store_runs()
        decided = [
            (trigger, decision)
            for trigger, each in self._made
            if trigger.id in self._advanced and (decision := _decision_of(each))
        ]
        recording.record_all(self._context, self._connection, decided, self._now)


def _decision_of(made: Decision | Start) -> Decision | None:
    if isinstance(made, Decision):
        return made
    slot, run_id = made.slot, made.run_id
    return Decision(Outcome.FIRED, slot.reason, slot.at, slot.at, run_id=run_id) if run_id else None
