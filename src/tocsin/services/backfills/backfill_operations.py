"""Previewing, starting, cancelling and retrying backfills."""

from dataclasses import replace
from datetime import datetime

from tocsin.model.backfill import Backfill, BackfillRequest
from tocsin.model.errors import ConflictError, InvalidError, NotFoundError
from tocsin.model.run import UNFINISHED, Run, RunStatus, backfill_lane
from tocsin.rules.backfills import Coverage, Range, range_of
from tocsin.rules.timetable import TICK
from tocsin.services import starting
from tocsin.services.endings import cancel_family
from tocsin.services.node import Node
from tocsin.services.triggers.trigger_changes import require_definition, require_trigger
from tocsin.services.viewing.views import BackfillPreview
from tocsin.store import backfills, pruned, runs
from tocsin.store.database import Connection, after_commit

PREVIEW_SLOTS = 100
_NOT_STARTED = "it has not been started"


def require_backfill(connection: Connection, backfill_id: int) -> Backfill:
    if (backfill := backfills.get(connection, backfill_id)) is None:
        raise NotFoundError(f"there is no backfill {backfill_id}")
    return backfill


def slots_of(backfill: Backfill) -> Range:
    return range_of(backfill.request, backfill.definition, backfill.anchor)


def coverage(connection: Connection, backfill: Backfill, first: datetime, last: datetime) -> Coverage:
    """Which of these slots `only_missing` passes over."""
    if not backfill.request.only_missing:
        return Coverage()
    source = (backfill.pipeline, backfill.request.trigger_id)
    # In this order: a run that is pruned between the two reads is then in one of them.
    done = runs.covered_dates(connection, *source, first, last)
    if (span := pruned.span(connection, *source)) is None:
        return Coverage(done)
    span = max(span[0], first), min(span[1], last)
    return Coverage(done, span, pruned.dates_on_record(connection, *source, *span) - done)


def preview(node: Node, request: BackfillRequest) -> BackfillPreview:
    with node.db.read() as connection:
        backfill = _drafted(connection, request, node.clock())
        slots = slots_of(backfill)
        history = coverage(connection, backfill, slots.start, slots.end)
    unknown = history.count_unknown(slots)
    last_slot = slots.schedule.last_before(slots.end + TICK)
    return BackfillPreview(
        pipeline=backfill.pipeline,
        total=backfill.total,
        to_run=backfill.total - history.count_done(slots) - unknown,
        unknown=unknown,
        first_slots=history.first_missing(slots, PREVIEW_SLOTS),
        last_slot=last_slot,
    )


def start(node: Node, request: BackfillRequest) -> Backfill:
    """Stores one row, however long the range: the feeder makes the runs as there is room."""
    with node.db.read() as connection:
        backfill = _drafted(connection, request, node.clock())
    with node.db.write() as connection:
        after_commit(connection, node.wakeups.backfills.set)
        return backfills.insert(connection, backfill)


def prepare(node: Node, request: BackfillRequest, backfill_id: int | None = None) -> Backfill:
    """Store a backfill that stays queued until `begin`. With an id, it takes the place of such a one."""
    with node.db.read() as connection:
        backfill = _drafted(connection, request, node.clock())
    backfill = replace(backfill, status=RunStatus.QUEUED, reason=_NOT_STARTED)
    with node.db.write() as connection:
        if backfill_id is None:
            return backfills.insert(connection, backfill)
        earlier = require_backfill(connection, backfill_id)
        if earlier.status is not RunStatus.QUEUED:
            raise ConflictError(f"backfill {backfill_id} is {earlier.status}, and can no longer be changed")
        backfill = replace(backfill, id=earlier.id, created_at=earlier.created_at)
        backfills.save(connection, backfill)
        return backfill


def begin(node: Node, backfill_id: int) -> Backfill:
    """Start a prepared backfill, or retry one that has ended. A running one just goes on."""
    with node.db.read() as connection:
        backfill = require_backfill(connection, backfill_id)
    return backfill if backfill.status is RunStatus.RUNNING else retry(node, backfill_id)


def cancel(node: Node, backfill_id: int) -> Backfill:
    now = node.clock()
    with node.db.write() as connection:
        backfill = require_backfill(connection, backfill_id)
        if backfill.status in (RunStatus.COMPLETED, RunStatus.FAILED):
            raise ConflictError(f"backfill {backfill_id} has already {backfill.status}")
        for run_id in runs.ids_in(connection, "lane", backfill_lane(backfill_id), UNFINISHED):
            if run := runs.get(connection, run_id):
                cancel_family(node, connection, run, f"backfill {backfill_id} was cancelled", now)
        backfill = replace(
            backfill, status=RunStatus.CANCELLED, reason="cancelled on request", finished_at=now
        )
        backfills.save(connection, backfill)
        return backfill


def retry(node: Node, backfill_id: int) -> Backfill:
    """Retry its failed and cancelled runs, and go on to the slots that it never reached."""
    with node.db.write() as connection:
        backfill = require_backfill(connection, backfill_id)
        if backfill.status is RunStatus.COMPLETED:
            raise ConflictError(f"backfill {backfill_id} completed: none of its runs failed")
        starting.runnable(connection, backfill.pipeline)
        backfill = replace(_reopened(backfill), retry_after_run=0, retry_until_run=runs.last_id(connection))
        backfills.save(connection, backfill)
        after_commit(connection, node.wakeups.backfills.set)
        return backfill


def reopen_for_run(connection: Connection, run: Run) -> None:
    """When one of a finished backfill's runs is retried, the backfill's result is open again."""
    backfill = backfills.get(connection, run.backfill_id) if run.backfill_id else None
    if backfill and backfill.status in (RunStatus.COMPLETED, RunStatus.FAILED):
        backfills.save(connection, _reopened(backfill))


def _reopened(backfill: Backfill) -> Backfill:
    return replace(backfill, status=RunStatus.RUNNING, reason=None, finished_at=None)


def _drafted(connection: Connection, request: BackfillRequest, now: datetime) -> Backfill:
    trigger = require_trigger(connection, request.trigger_id) if request.trigger_id else None
    pipeline = request.pipeline or (trigger and trigger.pipeline)
    if not pipeline:
        raise InvalidError.at("pipeline", "is required")
    if trigger and trigger.pipeline != pipeline:
        raise InvalidError.at("trigger_id", f"that trigger belongs to pipeline '{trigger.pipeline}'")
    definition = require_definition(trigger) if trigger else None
    starting.runnable(connection, pipeline)
    anchor = (trigger.first_enabled_at or trigger.created_at) if trigger else now
    slots = range_of(request, definition, anchor)
    if not (total := slots.total):
        raise InvalidError.at("start_datetime", "the trigger has no slot between this and end_datetime")
    return Backfill(
        pipeline=pipeline,
        request=request,
        definition=definition,
        anchor=anchor,
        total=total,
        cursor=slots.start - TICK,
        created_at=now,
    )
