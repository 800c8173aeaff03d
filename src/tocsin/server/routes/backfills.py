"""Backfills and repairs."""

from fastapi import APIRouter, Request

from tocsin.core.backfill_state import require_backfill
from tocsin.model.access import Caller, Level
from tocsin.model.backfill import BackfillRequest, StepState
from tocsin.model.repair import RepairRequest
from tocsin.model.validation import require
from tocsin.operations import repairs
from tocsin.operations.access import authorization
from tocsin.operations.backfills import cancel, preview, retry, start
from tocsin.queries.backfill_views import (
    BackfillPreview,
    BackfillView,
    RepairPreview,
    StepView,
    backfill_view,
    step_views,
)
from tocsin.queries.views import Page
from tocsin.server.auth import ThisCaller, on
from tocsin.server.inputs import Id, IdempotencyKey, JsonBody, Paged, ThisContext, engine_of, takes
from tocsin.store.runs import backfills, steps

router = APIRouter(tags=["Backfills"])


@router.get("/backfills")
def list_backfills(
    context: ThisContext, caller: ThisCaller, paging: Paged, pipeline: str | None = None
) -> Page[BackfillView]:
    """Repairs too."""
    with context.db.read() as connection:
        rows = backfills.page(connection, pipeline, paging.number, paging.limit + 1, caller.viewer)
        return paging.page(rows, lambda shown: [backfill_view(connection, row, caller) for row in shown])


@router.post("/backfills", status_code=201, openapi_extra=takes(BackfillRequest))
def start_backfill(
    request: Request, context: ThisContext, caller: ThisCaller, body: JsonBody, key: IdempotencyKey = None
) -> BackfillView:
    """It starts at once. Both ends of the range are included, and no slot may be in the future."""
    return get_backfill(context, caller, start(context, _wanted(request, caller, body), key, caller).id)


@router.post("/backfills/preview", openapi_extra=takes(BackfillRequest))
def preview_backfill(
    request: Request, context: ThisContext, caller: ThisCaller, body: JsonBody
) -> BackfillPreview:
    """What the same request would run."""
    return preview(context, _wanted(request, caller, body), caller)


@router.post("/repairs", status_code=201, openapi_extra=takes(RepairRequest))
def start_repair(
    request: Request, context: ThisContext, caller: ThisCaller, body: JsonBody, key: IdempotencyKey = None
) -> BackfillView:
    """Run the failed, missing, owed and stale slots of a range, and their dependants."""
    wanted = require(RepairRequest, body)
    engine_of(request).sync.refresh_code(context.clock())  # Mending the code often comes just before.
    return get_backfill(context, caller, repairs.start(context, wanted, key, caller).id)


@router.post("/repairs/preview", openapi_extra=takes(RepairRequest))
def preview_repair(context: ThisContext, caller: ThisCaller, body: JsonBody) -> RepairPreview:
    """The plan that the same request would carry out."""
    return repairs.preview(context, require(RepairRequest, body), caller)


@router.get("/backfills/{backfill_id}", dependencies=on("backfill", Level.CAN_VIEW))
def get_backfill(context: ThisContext, caller: ThisCaller, backfill_id: Id) -> BackfillView:
    with context.db.read() as connection:
        return backfill_view(connection, require_backfill(connection, backfill_id), caller)


@router.get("/backfills/{backfill_id}/steps", dependencies=on("backfill", Level.CAN_VIEW))
def list_steps(
    context: ThisContext, caller: ThisCaller, paging: Paged, backfill_id: Id, state: StepState | None = None
) -> Page[StepView]:
    """Of a repair, or of a backfill with `downstream`, in their order."""
    with context.db.read() as connection:
        require_backfill(connection, backfill_id)
        rows = steps.page(connection, backfill_id, state, paging.number, paging.limit + 1, caller.viewer)
        return paging.page(rows, lambda shown: step_views(connection, caller, shown), key="number")


@router.post("/backfills/{backfill_id}/cancel", dependencies=on("backfill", Level.CAN_MANAGE_RUN))
def cancel_backfill(context: ThisContext, caller: ThisCaller, backfill_id: Id) -> BackfillView:
    return get_backfill(context, caller, cancel(context, backfill_id, caller.name).id)


@router.post("/backfills/{backfill_id}/retry", dependencies=on("backfill", Level.CAN_MANAGE_RUN))
def retry_backfill(
    request: Request, context: ThisContext, caller: ThisCaller, backfill_id: Id, key: IdempotencyKey = None
) -> BackfillView:
    """Retry its failed and cancelled runs, and go on to the slots that it never reached."""
    for name in get_backfill(context, caller, backfill_id).pipelines:
        engine_of(request).sync.refresh(name, context.clock())
    return get_backfill(context, caller, retry(context, backfill_id, caller.name, key).id)


def _wanted(request: Request, caller: Caller, body: JsonBody) -> BackfillRequest:
    wanted, engine = require(BackfillRequest, body), engine_of(request)
    if wanted.trigger_id:
        authorization.require_on(engine.context, caller, Level.CAN_MANAGE_RUN, "trigger", wanted.trigger_id)
    if wanted.pipeline:
        authorization.require_on_pipeline(engine.context, caller, Level.CAN_MANAGE_RUN, wanted.pipeline)
        engine.sync.refresh(wanted.pipeline, engine.context.clock())
    return wanted
