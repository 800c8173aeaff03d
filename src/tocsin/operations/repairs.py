"""Previewing and starting repairs. Once stored, a repair is followed, cancelled and retried as a backfill."""

from datetime import datetime

from tocsin import schedules
from tocsin.core import enqueue
from tocsin.core.context import Context
from tocsin.model.access import BUILT_IN_ADMIN, Caller, Level, digest_of
from tocsin.model.backfill import NO_PIPELINE, Backfill, BackfillRequest, Step
from tocsin.model.errors import ConflictError, ForbiddenError
from tocsin.model.repair import RepairRequest
from tocsin.model.run import Origin
from tocsin.operations.access import authorization
from tocsin.operations.backfills import store
from tocsin.queries.backfill_plans import plan_of_repair
from tocsin.queries.backfill_views import RepairPreview, plan_view
from tocsin.rules.repair.selection import Selection
from tocsin.store import pipelines
from tocsin.store.db.database import Connection
from tocsin.store.retention import pruned
from tocsin.store.runs import backfills


def preview(context: Context, request: RepairRequest, caller: Caller = BUILT_IN_ADMIN) -> RepairPreview:
    now = context.clock()
    selection = _selection(context, caller, request, now)
    with context.db.read() as connection:
        shown = plan_view(connection, caller, _plan(connection, caller, request, selection, now))
    return RepairPreview(
        **vars(shown), start_datetime=selection.start, end_datetime=selection.end, timezone=request.timezone
    )


def start(
    context: Context, request: RepairRequest, key: str | None = None, caller: Caller = BUILT_IN_ADMIN
) -> Backfill:
    """A key counts for its caller."""
    now, digest = context.clock(), digest_of(request.model_dump_json())
    key = f"{caller.name}/{key}" if key else None
    selection = _selection(context, caller, request, now)
    with context.db.read() as connection:
        if earlier := _made_by(connection, key, digest):
            return earlier
        plan = _plan(connection, caller, request, selection, now)
    if not plan:
        raise ConflictError("there is nothing to repair in this range")
    settings = BackfillRequest(
        start_datetime=_on_the_clock(selection.start, request.timezone),
        end_datetime=_on_the_clock(selection.end, request.timezone),
        **request.model_dump(include={"name", "timezone", "downstream", "concurrency"}),
    )
    draft = Backfill(
        pipeline=NO_PIPELINE,
        key=key,
        request=settings,
        anchor=now,
        total=0,
        cursor=now,
        created_at=now,
        has_steps=True,
        digest=digest,
    )
    if repair := store(context, caller, draft, plan):
        return repair
    with context.db.read() as connection:
        repair = _made_by(connection, key, digest)
    assert repair is not None
    return repair


def _made_by(connection: Connection, key: str | None, digest: str) -> Backfill | None:
    earlier = backfills.by_key(connection, NO_PIPELINE, key) if key else None
    if earlier is None:
        pruned.refuse_used_key(connection, NO_PIPELINE, Origin.BACKFILL, key)
    elif earlier.digest != digest:
        raise ConflictError(f"this idempotency key made {earlier.label}, for another request")
    return earlier


def _on_the_clock(time: datetime, zone: str) -> datetime:
    return time.astimezone(schedules.zone(zone)).replace(tzinfo=None, microsecond=0)


def _selection(context: Context, caller: Caller, request: RepairRequest, now: datetime) -> Selection:
    selection = Selection(request, now)
    for name in sorted(selection.pipelines):
        authorization.require_on_pipeline(context, caller, Level.CAN_MANAGE_RUN, name)
    return selection


def _plan(
    connection: Connection, caller: Caller, request: RepairRequest, selection: Selection, now: datetime
) -> list[Step]:
    known = set(pipelines.names(connection))
    if unknown := selection.pipelines - known:
        raise enqueue.unknown_pipeline(connection, min(unknown))
    names = selection.pipelines or {name for name in known if caller.may(Level.CAN_MANAGE_RUN, name)}
    if not (names or caller.admin):
        raise ForbiddenError(
            f"this takes {Level.CAN_MANAGE_RUN} on a pipeline; '{caller.name}' has it on none"
        )
    plan = plan_of_repair(connection, selection, names, request.downstream, now)
    authorization.require_on_dependants(caller, {step.pipeline for step in plan})
    return plan
