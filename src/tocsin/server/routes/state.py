"""What pipelines remember between runs."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query

from tocsin.model.access import Level
from tocsin.model.state import StateEdit
from tocsin.model.validation import require
from tocsin.operations import state
from tocsin.operations.access import authorization
from tocsin.queries.state_views import StateChangeView, StateView, change_view, require_known, state_view
from tocsin.queries.views import Page
from tocsin.server.auth import ThisCaller
from tocsin.server.inputs import JsonBody, Paged, ThisContext, takes
from tocsin.store import states


def _viewer(context: ThisContext, caller: ThisCaller, name: str) -> None:
    authorization.require_on_pipeline(context, caller, Level.CAN_VIEW, name)


def _manager(context: ThisContext, caller: ThisCaller, name: str) -> None:
    authorization.require_on_pipeline(context, caller, Level.CAN_MANAGE, name)


router = APIRouter(prefix="/pipelines/{name}/state", tags=["State"])


@router.get("", dependencies=[Depends(_viewer)])
def get_state(context: ThisContext, caller: ThisCaller, name: str) -> StateView:
    """Secrets are masked, but for those who manage the pipeline."""
    with context.db.read() as connection:
        return state_view(connection, caller, name)


@router.patch("", dependencies=[Depends(_manager)], openapi_extra=takes(StateEdit))
def edit_state(context: ThisContext, caller: ThisCaller, name: str, body: JsonBody) -> StateView:
    """All of the edit is made, or none."""
    state.edit(context, name, require(StateEdit, body), caller.name)
    return get_state(context, caller, name)


@router.get("/history", dependencies=[Depends(_viewer)])
def list_state_changes(
    context: ThisContext,
    caller: ThisCaller,
    paging: Paged,
    name: str,
    key: Annotated[str | None, Query(pattern=r"^[^\x00]*$")] = None,
) -> Page[StateChangeView]:
    """Newest first."""
    with context.db.read() as connection:
        require_known(connection, name)
        rows = states.history(connection, name, key, paging.number, paging.limit + 1)
    return paging.page(rows, lambda shown: [change_view(caller, row) for row in shown])
