"""Previewing, starting, cancelling and retrying backfills."""

from dataclasses import replace
from datetime import datetime

from tocsin.core import enqueue
from tocsin.core.backfill_state import coverage, reopened, require_backfill, slots_of
from tocsin.core.context import Context
from tocsin.core.run_lifecycle import cancel_family
from tocsin.core.trigger_changes import require_definition, require_trigger
from tocsin.model.backfill import Backfill, BackfillRequest, IntervalType
from tocsin.model.errors import ConflictError, InvalidError
from tocsin.model.run import UNFINISHED, Origin, RunStatus, backfill_queue
from tocsin.queries.views import BackfillPreview
from tocsin.rules.runs.backfills import default_trigger, range_of
from tocsin.rules.runs.coverage import Coverage
from tocsin.rules.runs.variables import variables_of
from tocsin.store import pipelines
from tocsin.store.db.database import Connection
from tocsin.store.db.signals import send
from tocsin.store.retention import pruned
from tocsin.store.runs import backfills, runs
from tocsin.store.triggers import triggers

PREVIEW_SLOTS = 100
_NOT_STARTED = "it has not been started"
_CHOSEN_BY_DEFAULT = {"pipeline", "trigger_id", "interval_type"}


def preview(context: Context, request: BackfillRequest) -> BackfillPreview:
    now = context.clock()
    with context.db.read() as connection:
        backfill = _drafted(connection, request, now)
        slots, history = slots_of(backfill), Coverage({})
        slots.require_past(now)
        if request.only_missing:
            history = coverage(
                connection, backfill, pipelines.last_good(connection, backfill.pipeline), slots
            )
    unknown = history.count_unknown(slots)
    done, in_progress = (sum(map(slots.holds, each)) for each in (history.done, history.in_progress))
    return BackfillPreview(
        pipeline=backfill.pipeline,
        trigger_id=backfill.request.trigger_id,
        trigger_name=backfill.definition.name if backfill.definition else None,
        timezone=slots.zone,
        total=backfill.total,
        to_run=backfill.total - done - in_progress - unknown,
        in_progress=in_progress,
        unknown=unknown,
        first_slots=history.first_missing(slots, PREVIEW_SLOTS),
        last_slot=slots.last,
    )


def start(context: Context, request: BackfillRequest, key: str | None = None) -> Backfill:
    """Stores one row, however long the range: the feeder makes the runs as there is room."""
    return _create(context, request, key, RunStatus.RUNNING)


def prepare(context: Context, request: BackfillRequest, key: str | None = None) -> Backfill:
    """Store a backfill that stays queued until `begin`. Until then its range may reach into the future."""
    return _create(context, request, key, RunStatus.QUEUED)


def change(context: Context, backfill_id: int, request: BackfillRequest) -> Backfill:
    """Of one that is only prepared."""
    with context.db.read() as connection:
        draft = _drafted(connection, request, context.clock(), RunStatus.QUEUED)
    with context.db.write() as connection:
        earlier = require_backfill(connection, backfill_id)
        if earlier.status is not RunStatus.QUEUED:
            raise ConflictError(f"backfill {backfill_id} is {earlier.status}, and can no longer be changed")
        backfill = replace(draft, id=earlier.id, key=earlier.key, created_at=earlier.created_at)
        backfills.save(connection, backfill)
        return backfill


def begin(context: Context, backfill_id: int) -> Backfill:
    """Start a prepared backfill, or retry one that has ended. A running one just goes on."""
    with context.db.read() as connection:
        backfill = require_backfill(connection, backfill_id)
    return backfill if backfill.status is RunStatus.RUNNING else retry(context, backfill_id)


def cancel(context: Context, backfill_id: int) -> Backfill:
    now = context.clock()
    with context.db.write() as connection:
        backfill = require_backfill(connection, backfill_id)
        if backfill.status in (RunStatus.COMPLETED, RunStatus.FAILED):
            raise ConflictError(f"backfill {backfill_id} has already {backfill.status}")
        for run_id in runs.ids_in(connection, "queue", backfill_queue(backfill_id), UNFINISHED):
            cancel_family(context, connection, run_id, f"backfill {backfill_id} was cancelled", now)
        backfill = replace(
            backfill, status=RunStatus.CANCELLED, reason="cancelled on request", finished_at=now
        )
        backfills.save(connection, backfill)
        return backfill


def retry(context: Context, backfill_id: int) -> Backfill:
    """Retry its failed and cancelled runs, and go on to the slots that it never reached."""
    with context.db.write() as connection:
        backfill = require_backfill(connection, backfill_id)
        if backfill.status is RunStatus.COMPLETED:
            raise ConflictError(f"backfill {backfill_id} completed: none of its runs failed")
        target = enqueue.runnable(connection, backfill.pipeline)
        variables_of(target.pipeline, backfill.definition, backfill.request.variables).require()
        if backfill.status is RunStatus.QUEUED:
            slots_of(backfill).require_past(context.clock())
        backfill = replace(reopened(backfill), retry_after_run=0, retry_until_run=runs.last_id(connection))
        backfills.save(connection, backfill)
        send(connection, context.wakeups.backfills)
        return backfill


def _create(context: Context, request: BackfillRequest, key: str | None, status: RunStatus) -> Backfill:
    now = context.clock()
    with context.db.read() as connection:
        if earlier := _made_by(connection, request, key):
            return earlier
        draft = replace(_drafted(connection, request, now, status), key=key or None)
    if status is RunStatus.RUNNING:
        slots_of(draft).require_past(now)
    with context.db.write() as connection:
        send(connection, context.wakeups.backfills)
        backfill = backfills.insert(connection, draft) or _made_by(connection, request, key)
        assert backfill is not None
        return backfill


def _made_by(connection: Connection, request: BackfillRequest, key: str | None) -> Backfill | None:
    """A key counts for its pipeline. It is honoured even if the trigger or the pipeline has since gone."""
    if not key or not (
        pipeline := request.pipeline or triggers.pipeline_of(connection, request.trigger_id or 0)
    ):
        return None
    if (earlier := backfills.by_key(connection, pipeline, key)) is None:
        pruned.refuse_used_key(connection, pipeline, Origin.BACKFILL, key)
        return None
    chosen = {"pipeline"} if request.trigger_id or request.interval_type else _CHOSEN_BY_DEFAULT
    if request.model_dump(exclude=chosen) != earlier.request.model_dump(exclude=chosen):
        raise ConflictError(f"this idempotency key made backfill {earlier.id}, for another request")
    return earlier


def _drafted(
    connection: Connection, request: BackfillRequest, now: datetime, status: RunStatus = RunStatus.RUNNING
) -> Backfill:
    trigger = require_trigger(connection, request.trigger_id) if request.trigger_id else None
    pipeline = request.pipeline or (trigger and trigger.pipeline)
    if not pipeline:
        raise InvalidError.at("pipeline", "is required")
    if trigger and trigger.pipeline != pipeline:
        raise InvalidError.at("trigger_id", f"that trigger belongs to pipeline '{trigger.pipeline}'")
    if request.interval_units != 1 and not request.interval_type:
        raise InvalidError.at("interval_units", "needs an interval_type")
    target = enqueue.runnable(connection, pipeline)
    if not (trigger or request.interval_type):
        trigger = default_trigger(triggers.of_pipeline(connection, pipeline))
        request = request.model_copy(
            update={"trigger_id": trigger.id} if trigger else {"interval_type": IntervalType.DAY}
        )
    definition = require_definition(trigger) if trigger else None
    variables_of(target.pipeline, definition, request.variables).require()
    anchor = (trigger.first_enabled_at or trigger.created_at) if trigger else now
    slots = range_of(request, definition, anchor)
    if not (total := slots.total):
        name = definition.name if definition else ""
        raise InvalidError.at("start_datetime", f"trigger '{name}' has no slot between this and end_datetime")
    return Backfill(
        pipeline=pipeline,
        request=request,
        definition=definition,
        anchor=anchor,
        status=status,
        reason=_NOT_STARTED if status is RunStatus.QUEUED else None,
        total=total,
        cursor=slots.outset,
        created_at=now,
    )
