"""Backfills."""

from fastapi import APIRouter, Request

from tocsin.core.backfill_state import require_backfill
from tocsin.model.access import Caller, Level
from tocsin.model.backfill import BackfillRequest
from tocsin.model.validation import require
from tocsin.operations.access import authorization
from tocsin.operations.backfills import cancel, preview, retry, start
from tocsin.queries import build, redact
from tocsin.queries.views import BackfillPreview, BackfillView, Page
from tocsin.server.auth import ThisCaller, on
from tocsin.server.inputs import Id, IdempotencyKey, JsonBody, Paged, ThisContext, engine_of, takes
from tocsin.store.runs import backfills

router = APIRouter(prefix="/backfills", tags=["Backfills"])


@router.get("")
def list_backfills(
    context: ThisContext, caller: ThisCaller, paging: Paged, pipeline: str | None = None
) -> Page[BackfillView]:
    with context.db.read() as connection:
        rows = backfills.page(connection, pipeline, paging.number, paging.limit + 1, caller.viewer)
        return paging.page(
            rows,
            lambda shown: [redact.backfill(caller, build.backfill_view(connection, row)) for row in shown],
        )


@router.post("", status_code=201, openapi_extra=takes(BackfillRequest))
def start_backfill(
    request: Request, context: ThisContext, caller: ThisCaller, body: JsonBody, key: IdempotencyKey = None
) -> BackfillView:
    """It starts at once. Both ends of the range are included, and no slot may be in the future."""
    return get_backfill(context, caller, start(context, _wanted(request, caller, body), key).id)


@router.post("/preview", openapi_extra=takes(BackfillRequest))
def preview_backfill(
    request: Request, context: ThisContext, caller: ThisCaller, body: JsonBody
) -> BackfillPreview:
    """What the same request would run."""
    return preview(context, _wanted(request, caller, body))


@router.get("/{backfill_id}", dependencies=on("backfill", Level.CAN_VIEW))
def get_backfill(context: ThisContext, caller: ThisCaller, backfill_id: Id) -> BackfillView:
    with context.db.read() as connection:
        return redact.backfill(
            caller, build.backfill_view(connection, require_backfill(connection, backfill_id))
        )


@router.post("/{backfill_id}/cancel", dependencies=on("backfill", Level.CAN_MANAGE_RUN))
def cancel_backfill(context: ThisContext, caller: ThisCaller, backfill_id: Id) -> BackfillView:
    return get_backfill(context, caller, cancel(context, backfill_id).id)


@router.post("/{backfill_id}/retry", dependencies=on("backfill", Level.CAN_MANAGE_RUN))
def retry_backfill(
    request: Request, context: ThisContext, caller: ThisCaller, backfill_id: Id
) -> BackfillView:
    """Retry its failed and cancelled runs, and go on to the slots that it never reached."""
    engine_of(request).sync.refresh(get_backfill(context, caller, backfill_id).pipeline, context.clock())
    return get_backfill(context, caller, retry(context, backfill_id).id)


def _wanted(request: Request, caller: Caller, body: JsonBody) -> BackfillRequest:
    wanted, engine = require(BackfillRequest, body), engine_of(request)
    if wanted.trigger_id:
        authorization.require_on(engine.context, caller, Level.CAN_MANAGE_RUN, "trigger", wanted.trigger_id)
    if wanted.pipeline:
        authorization.require_on_pipeline(engine.context, caller, Level.CAN_MANAGE_RUN, wanted.pipeline)
        engine.sync.refresh(wanted.pipeline, engine.context.clock())
    return wanted
