"""Backfills."""

from fastapi import APIRouter, Request

from tocsin.model.backfill import BackfillRequest
from tocsin.model.validation import require
from tocsin.server.inputs import Id, JsonBody, Paged, ThisNode, engine_of, takes
from tocsin.services import backfill_operations, showing
from tocsin.services.views import BackfillPreview, BackfillView, Page
from tocsin.store import backfills

router = APIRouter(prefix="/backfills", tags=["Backfills"])


@router.get("")
def list_backfills(node: ThisNode, paging: Paged, pipeline: str | None = None) -> Page[BackfillView]:
    with node.db.read() as connection:
        rows = backfills.page(connection, pipeline, paging.number, paging.limit + 1)
        return paging.page(rows, lambda shown: [showing.backfill_view(connection, row) for row in shown])


@router.post("", status_code=201, openapi_extra=takes(BackfillRequest))
def start_backfill(request: Request, node: ThisNode, body: JsonBody) -> BackfillView:
    """It starts at once. Both ends of the range are included."""
    return get_backfill(node, backfill_operations.start(node, _wanted(request, body)).id)


@router.post("/preview", openapi_extra=takes(BackfillRequest))
def preview_backfill(request: Request, node: ThisNode, body: JsonBody) -> BackfillPreview:
    """What the same request would run."""
    return backfill_operations.preview(node, _wanted(request, body))


@router.get("/{backfill_id}")
def get_backfill(node: ThisNode, backfill_id: Id) -> BackfillView:
    with node.db.read() as connection:
        return showing.backfill_view(
            connection, backfill_operations.require_backfill(connection, backfill_id)
        )


@router.post("/{backfill_id}/cancel")
def cancel_backfill(node: ThisNode, backfill_id: Id) -> BackfillView:
    return get_backfill(node, backfill_operations.cancel(node, backfill_id).id)


@router.post("/{backfill_id}/retry")
def retry_backfill(node: ThisNode, backfill_id: Id) -> BackfillView:
    """Retry its failed and cancelled runs, and go on to the slots that it never reached."""
    return get_backfill(node, backfill_operations.retry(node, backfill_id).id)


def _wanted(request: Request, body: JsonBody) -> BackfillRequest:
    wanted, engine = require(BackfillRequest, body), engine_of(request)
    if wanted.pipeline:
        engine.sync.refresh(wanted.pipeline, engine.node.clock())
    return wanted
