"""Durations over time."""

from typing import Annotated

from fastapi import APIRouter, Query

from tocsin.model.access import Level
from tocsin.operations.access import authorization
from tocsin.queries.durations import DurationView, duration_views
from tocsin.queries.views import Page
from tocsin.server.auth import ThisCaller
from tocsin.server.inputs import MAX_PAGE, ThisContext

router = APIRouter(tags=["Runs"])


@router.get("/pipelines/{name}/durations")
def list_durations(
    context: ThisContext,
    caller: ThisCaller,
    name: str,
    block: Annotated[str | None, Query(pattern=r"^[^\x00]*$")] = None,
    limit: Annotated[int, Query(ge=1, le=MAX_PAGE)] = 100,
) -> Page[DurationView]:
    """Of the last `limit` runs that have ended, or of one block in them. Oldest first."""
    authorization.require_on_pipeline(context, caller, Level.CAN_VIEW, name)
    with context.db.read() as connection:
        return Page(items=duration_views(connection, name, block, limit))
