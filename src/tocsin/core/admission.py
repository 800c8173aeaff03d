"""Whether the queue and the concurrency limits leave room for a run."""

from dataclasses import dataclass

from tocsin.core.context import Context
from tocsin.core.enqueue import Runnable, runnable
from tocsin.model.errors import ConflictError, NotFoundError, QueueFullError
from tocsin.model.pipeline import Pipeline
from tocsin.model.run import UNFINISHED, Run, RunStatus, trigger_queue
from tocsin.model.trigger import Trigger
from tocsin.model.webhook import KeyedConcurrency
from tocsin.rules.runs import admission, keyed
from tocsin.rules.runs.new import RunOrder, variables_of
from tocsin.store.db.database import Connection
from tocsin.store.runs import attempts, claims, runs
from tocsin.store.runs.claims import QueuedRun
from tocsin.store.triggers import triggers


def queue_room(context: Context, connection: Connection, pipeline: str) -> int:
    return context.settings.max_queued_runs - runs.count_queued(connection, pipeline)


def require_queue_room(context: Context, connection: Connection, pipeline: str, beside: int = 0) -> None:
    """`beside` so many runs that are promised, and not yet made."""
    if queue_room(context, connection, pipeline) <= beside:
        limit = context.settings.max_queued_runs
        raise QueueFullError(f"the queue of pipeline '{pipeline}' is full (max_queued_runs is {limit})")


def require_room_for_key(context: Context, connection: Connection, target: Runnable, order: RunOrder) -> None:
    trigger = order.trigger
    if not (trigger and trigger.definition and (concurrency := trigger.definition.concurrency)):
        return
    key = keyed.key_of(concurrency, variables_of(order, target.pipeline), order.event)
    assert key is not None
    queued, running = (
        runs.ids_with_key(connection, trigger_queue(trigger.id), key, each) for each in UNFINISHED
    )
    if reason := keyed.reason_to_skip(concurrency, key, sorted(queued + running)):
        raise ConflictError(reason)
    if reason := keyed.past_its_share(key, len(queued), queue_room(context, connection, target.name)):
        raise QueueFullError(reason)


def first_reached(
    connection: Connection,
    applying: list[admission.Limit],
    pipeline: str,
    queue: str,
    statuses: tuple[RunStatus, ...],
) -> str | None:
    """Why a limit leaves no room for another run, counting the runs in `statuses`."""

    def run_ids_in(scope: admission.Scope) -> list[int]:
        if scope == "trigger":
            return runs.ids_in(connection, "queue", queue, statuses)
        return runs.ids_in(connection, "pipeline", pipeline, statuses)

    return admission.first_reached(applying, run_ids_in)


@dataclass(frozen=True)
class QueueLimits:
    """What holds back the queued runs of one queue."""

    reached: str | None  # For all of them.
    concurrency: KeyedConcurrency | None
    running: list[tuple[int, str | None]]

    def full_keys(self) -> dict[str, str]:
        return keyed.full_keys(self.concurrency, self.running) if self.concurrency else {}


def limit_in_the_way(connection: Connection, run: QueuedRun | Run) -> str | None:
    found = limits_of_queue(connection, run)
    return found.full_keys().get(run.concurrency_key or "") or found.reached


def limits_of_queue(connection: Connection, run: QueuedRun | Run) -> QueueLimits:
    """Limits are read as they are defined now, so that raising one frees the runs behind it."""
    try:
        pipeline = runnable(connection, run.pipeline).pipeline
    except (ConflictError, NotFoundError):
        pipeline = Pipeline()
    trigger = triggers.get(connection, run.trigger_id) if run.trigger_id and not run.backfill_id else None
    definition = trigger.definition if trigger else None
    applying, concurrency = (
        admission.to_start(pipeline, definition),
        definition.concurrency if definition else None,
    )
    reached = first_reached(connection, applying, run.pipeline, run.queue, (RunStatus.RUNNING,))
    return QueueLimits(reached, concurrency, runs.running_keys(connection, run.queue) if concurrency else [])


def reason_to_skip(
    context: Context, connection: Connection, trigger: Trigger, target: Runnable
) -> str | None:
    assert trigger.definition is not None
    applying = admission.to_fire(target.pipeline, trigger.definition)
    if reason := first_reached(connection, applying, target.name, trigger_queue(trigger.id), UNFINISHED):
        return reason
    return admission.workers_all_taken(context.settings, lambda: demand_for_workers(connection))


def demand_for_workers(connection: Connection) -> int:
    """Blocks that execute, and queued runs that only the lack of a worker holds back."""
    queues: dict[str, list[QueuedRun]] = {}
    for run in claims.queued(connection, after=0):
        queues.setdefault(run.queue, []).append(run)
    ready = 0
    for queued in queues.values():
        if not (found := limits_of_queue(connection, queued[0])).reached:
            ready += keyed.count_ready(found.concurrency, queued, found.running)
    return attempts.count_running(connection) + ready
