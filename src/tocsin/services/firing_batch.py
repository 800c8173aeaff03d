"""The reads and writes that the triggers of one transaction share, so that their number adds no round trips.

Only the usual firing is gathered: one slot, which becomes a run. Any other goes by itself, after a `flush`.
"""

from collections.abc import Sequence
from datetime import datetime

from tocsin.model.pipeline import OnLimit
from tocsin.model.run import Run, trigger_lane
from tocsin.model.trigger import Decision, Outcome, Trigger
from tocsin.rules import limits
from tocsin.rules.firing import Firing
from tocsin.rules.new_runs import new_run, order_for_slot
from tocsin.services import starting
from tocsin.services.node import Node
from tocsin.store import firings, pipelines, runs
from tocsin.store.database import Connection, after_commit


class FiringBatch:
    def __init__(self, node: Node, connection: Connection, due: Sequence[Trigger], now: datetime) -> None:
        self.gone_alone = 0
        self._node, self._connection, self._due, self._now = node, connection, due, now
        found = firings.graphs_and_queues(connection, {trigger.pipeline for trigger in due})
        self._graph_ids = {name: graph_id for name, graph_id, _ in found}
        self._queued = {name: queued for name, _, queued in found}
        self._busy_lanes: set[str] | None = None
        self._gathered: list[tuple[Firing, Run]] = []

    def runnable(self, name: str) -> starting.Runnable:
        if graph_id := self._graph_ids.get(name):
            return starting.Runnable(name, graph_id, pipelines.graph(self._connection, graph_id))
        return starting.runnable(self._connection, name)  # Which says what is wrong.

    def queue_room(self, pipeline: str) -> int:
        if pipeline not in self._queued:
            self._queued[pipeline] = runs.count_queued(self._connection, pipeline)
        return self._node.settings.max_queued_runs - self._queued[pipeline]

    def gathers(self, trigger: Trigger, target: starting.Runnable, firing: Firing) -> bool:
        """Whether it has taken the firing on. Nothing is stored before the next `flush`."""
        if len(firing.slots) != 1 or firing.decisions or self.may_skip(trigger, target):
            return False
        order = order_for_slot(trigger, firing.slots[0])
        run = new_run(order, target.name, target.graph_id, target.pipeline, self._now)
        self._gathered.append((firing, run))
        self._queued[target.name] += 1
        return True

    def make_way_for(self, trigger: Trigger) -> None:
        """It is about to read and write by itself."""
        self.flush()
        self.gone_alone += 1
        self._queued.pop(trigger.pipeline, None)

    def flush(self) -> None:
        node, connection = self._node, self._connection
        gathered, self._gathered = self._gathered, []
        if not gathered:
            return
        advanced = firings.advance(connection, [firing.trigger for firing, _ in gathered])
        if not (gathered := [(firing, run) for firing, run in gathered if firing.trigger.id in advanced]):
            return  # An edit or another scheduler came first.
        run_ids = firings.insert_runs(connection, [run for _, run in gathered])
        fired = [
            (firing.trigger, Decision(Outcome.FIRED, slot.reason, slot.at, slot.at, run_id=run_ids[run.lane]))
            for firing, run in gathered
            if run.lane in run_ids  # Or else an edit moved the cursor back over a slot that has its run.
            for slot in firing.slots
        ]
        firings.record(connection, fired, self._now)

        def count() -> None:
            for trigger, decision in fired:
                node.meter.decided(trigger.pipeline, decision)

        after_commit(connection, count)
        after_commit(connection, node.wakeups.dispatcher.set)
        if any(run.sla_at for _, run in gathered):
            after_commit(connection, node.wakeups.sla.set)

    def may_skip(self, trigger: Trigger, target: starting.Runnable) -> bool:
        """Not if its only limits are on its own runs, and it has none in progress."""
        assert trigger.definition is not None
        if self._node.settings.on_concurrency_reached is OnLimit.SKIP:
            return True
        if not (applying := limits.to_fire(target.pipeline, trigger.definition)):
            return False
        if self._busy_lanes is None:
            self._busy_lanes = firings.busy_lanes(
                self._connection, [trigger_lane(each.id) for each in self._due]
            )
        return trigger_lane(trigger.id) in self._busy_lanes or any(
            each.scope != "trigger" for each in applying
        )
