"""Alerts, and trying their destinations."""

from typing import Annotated

from fastapi import APIRouter, Query

from tocsin.engine.alerts import sender
from tocsin.model.alert import AlertKind
from tocsin.model.requests import AlertTestRequest
from tocsin.model.validation import require
from tocsin.queries import redact
from tocsin.queries.alert_views import AlertTestView, AlertView, alert_views
from tocsin.queries.views import Page
from tocsin.server.auth import ADMINS, ThisCaller
from tocsin.server.inputs import MAX_ID, JsonBody, Paged, ThisContext, takes
from tocsin.store import alerts

router = APIRouter(prefix="/alerts", tags=["Project"])
_Bound = Annotated[int | None, Query(ge=0, le=MAX_ID)]


@router.get("")
def list_alerts(
    context: ThisContext,
    caller: ThisCaller,
    paging: Paged,
    pipeline: str | None = None,
    kind: AlertKind | None = None,
    first: _Bound = None,
    last: _Bound = None,
) -> Page[AlertView]:
    """`first` and `last` are ids, and are included."""
    wanted = alerts.AlertFilter(pipeline, kind, first, last)
    with context.db.read() as connection:
        rows = alerts.page(connection, wanted, paging.number, paging.limit + 1, caller.viewer)
        return paging.page(
            rows,
            lambda shown: [
                redact.alert(caller, view) for view in alert_views(connection, context.settings, shown)
            ],
        )


@router.post("/test", dependencies=ADMINS, openapi_extra=takes(AlertTestRequest))
def test_alerts(context: ThisContext, body: JsonBody) -> Page[AlertTestView]:
    """Send a test to each destination of a pipeline, or of the whole project, and wait for the answers."""
    results = sender.send_test(context, require(AlertTestRequest, body).pipeline)
    return Page(items=[AlertTestView(name=destination.name, error=error) for destination, error in results])
