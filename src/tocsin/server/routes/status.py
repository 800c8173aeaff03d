"""The state of the pipelines' slots, and the map of the project."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response

from tocsin.model.status import SlotState
from tocsin.queries.status import grid
from tocsin.queries.status.project_map import project_map
from tocsin.queries.status.views import MapView, SlotList, StatusGrid
from tocsin.rules.status.columns import DEFAULT_DAYS, MAX_DAYS, ColumnUnit, span_asked
from tocsin.rules.triggers.timetable import require_zone
from tocsin.server.auth import ThisCaller
from tocsin.server.compression import json_answer
from tocsin.server.inputs import ThisContext

router = APIRouter(tags=["Status"])


def _scope(
    context: ThisContext,
    first: Annotated[str | None, Query(alias="from", description="A date or a time.")] = None,
    last: Annotated[str | None, Query(alias="to", description="Included. Today, unless given.")] = None,
    days: Annotated[int | None, Query(ge=1, le=MAX_DAYS, description="In place of `from`.")] = None,
    tz: str = "UTC",
    pipeline: Annotated[tuple[str, ...], Query()] = (),
) -> grid.Scope:
    zone = require_zone(tz, "tz")
    return grid.Scope(*span_asked(first, last, days, zone, context.clock()), zone, pipeline)


Scope = Annotated[grid.Scope, Depends(_scope)]


@router.get("/status", response_model=StatusGrid)
def get_status(
    request: Request, context: ThisContext, caller: ThisCaller, scope: Scope, by: ColumnUnit = ColumnUnit.DAY
) -> Response:
    """Pipelines against days or hours: the last week, unless a range is given."""
    with context.db.read() as connection:
        view = grid.grid(connection, scope, by, caller, context.clock())
    return json_answer(request, view.model_dump_json())


@router.get("/status/slots")
def list_slots(
    context: ThisContext,
    caller: ThisCaller,
    scope: Scope,
    trigger_id: Annotated[int | None, Query(ge=0, description="0 for the rows without a trigger.")] = None,
    state: Annotated[tuple[SlotState, ...], Query()] = (),
    limit: Annotated[int, Query(ge=1, le=10_000)] = 200,
) -> SlotList:
    """Each slot with its reason and its runs. Past the limit, the gravest are kept."""
    with context.db.read() as connection:
        return grid.slots(connection, scope, trigger_id, state, limit, caller, context.clock())


@router.get("/map")
def get_map(
    context: ThisContext, caller: ThisCaller, days: Annotated[int, Query(ge=1, le=MAX_DAYS)] = DEFAULT_DAYS
) -> MapView:
    """Pipelines, tables and folders, what joins them, and what lies downstream of a failure."""
    return project_map(context, days, caller)
