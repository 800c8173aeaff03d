"""What `admission` would tell each trigger of a batch in turn, from reads that they share."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from tocsin.core import admission, enqueue
from tocsin.core.context import Context
from tocsin.core.enqueue import Runnable
from tocsin.engine.scheduler.firing_batch import FiringBatch, Start
from tocsin.model.run import RunStatus, trigger_queue
from tocsin.model.trigger import Trigger
from tocsin.rules.runs import admission as limits
from tocsin.rules.triggers.schedule import Slot
from tocsin.store import pipelines
from tocsin.store.db.database import Connection
from tocsin.store.runs import firings


class FiringRoom:
    """It counts the runs that the batch has yet to store. Nothing else may make runs while it is in use."""

    def __init__(
        self, context: Context, connection: Connection, due: Sequence[Trigger], batch: FiringBatch
    ) -> None:
        self._settings, self._connection, self._due, self._batch = context.settings, connection, due, batch
        found = firings.graphs_and_queues(connection, {trigger.pipeline for trigger in due})
        self._queued = {name: queued for name, _, queued in found}
        self._targets = {
            name: Runnable(name, graph_id, pipelines.graph(connection, graph_id))
            for name, graph_id, _ in found
            if graph_id
        }
        self._limits = {
            trigger.id: limits.to_fire(target.pipeline, trigger.definition)
            for trigger in due
            if trigger.definition and (target := self._targets.get(trigger.pipeline))
        }
        self._started: dict[tuple[limits.Scope, str], list[Start]] = defaultdict(list)
        self._demand: int | None = None

    def runnable(self, name: str) -> Runnable:
        """One that the shared read did not find is read again, for an error that says what is wrong."""
        return self._targets.get(name) or enqueue.runnable(self._connection, name)

    def in_queue(self, pipeline: str) -> int:
        """How many more runs it takes."""
        return self._settings.max_queued_runs - self._queued.get(pipeline, 0)

    def reason_to_skip(self, trigger: Trigger) -> str | None:
        for limit in self._limits[trigger.id]:
            if reason := self._reached(limit, _counted_by(limit.scope, trigger)):
                return reason
        return limits.workers_all_taken(self._settings, self._demand_for_workers)

    def start(self, trigger: Trigger, target: Runnable, slot: Slot) -> None:
        """After `reason_to_skip` has found none."""
        start = self._batch.start(trigger, target, slot)
        self._queued[target.name] += 1
        self._started["trigger", start.run.queue].append(start)
        self._started["pipeline", target.name].append(start)
        if self._demand is not None:
            applying, running = limits.to_start(target.pipeline, trigger.definition), (RunStatus.RUNNING,)
            if not admission.first_reached(self._connection, applying, target.name, start.run.queue, running):
                self._demand += 1

    @cached_property
    def _unfinished(self) -> dict[limits.Scope, dict[str, list[int]]]:
        """From before the batch: `_reached` asks for it before any of the batch's runs is stored."""
        return {
            "trigger": firings.unfinished(self._connection, "queue", self._limited("trigger")),
            "pipeline": firings.unfinished(self._connection, "pipeline", self._limited("pipeline")),
        }

    def _limited(self, scope: limits.Scope) -> set[str]:
        return {
            _counted_by(scope, trigger)
            for trigger in self._due
            for limit in self._limits.get(trigger.id, ())
            if limit.scope == scope
        }

    def _reached(self, limit: limits.Limit, name: str) -> str | None:
        earlier, started = self._unfinished[limit.scope][name], self._started[limit.scope, name]
        if len(earlier) + len(started) < limit.size:
            return None
        if started and not started[-1].run_id:
            self._batch.store_runs()  # The reason names them.
        return limit.reached(earlier + [each.run_id for each in started if each.run_id])

    def _demand_for_workers(self) -> int:
        if self._demand is None:
            self._demand = admission.demand_for_workers(self._connection)
        return self._demand


def _counted_by(scope: limits.Scope, trigger: Trigger) -> str:
    return trigger_queue(trigger.id) if scope == "trigger" else trigger.pipeline
