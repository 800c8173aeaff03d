"""Triggers and their decisions."""

from typing import Annotated

from fastapi import APIRouter, Header, Request

from tocsin.model.requests import NewTrigger, RunOptions, TriggerFilter
from tocsin.model.trigger import Trigger, TriggerDefinition, TriggerStatus, TriggerType
from tocsin.model.validation import require
from tocsin.server.inputs import Id, JsonBody, Paged, ThisNode, base_url, engine_of, takes
from tocsin.services import run_operations, showing, trigger_operations
from tocsin.services.trigger_changes import require_trigger
from tocsin.services.views import DecisionView, Page, RunDetail, TriggerView
from tocsin.store import decisions, triggers

router = APIRouter(prefix="/triggers", tags=["Triggers"])


@router.get("")
def list_triggers(
    request: Request,
    node: ThisNode,
    paging: Paged,
    pipeline: str | None = None,
    name: str | None = None,
    type: TriggerType | None = None,
    status: TriggerStatus | None = None,
    frequency: str | None = None,
    tag: str | None = None,
    search: str | None = None,
) -> Page[TriggerView]:
    wanted = TriggerFilter(
        pipeline=pipeline, name=name, type=type, status=status, frequency=frequency, tag=tag, search=search
    )
    with node.db.read() as connection:
        rows = triggers.matching(connection, wanted, paging.number, paging.limit + 1)
        return paging.page(rows, lambda shown: showing.trigger_views(connection, shown, base_url(request)))


@router.post("", status_code=201, openapi_extra=takes(NewTrigger))
def create_trigger(request: Request, node: ThisNode, body: JsonBody) -> TriggerView:
    """Give `pipeline` and the keys of a triggers.yaml entry. With `in_code`, it goes into that file."""
    place = require(NewTrigger, {key: body.pop(key, None) for key in NewTrigger.model_fields})
    engine_of(request).sync.refresh(place.pipeline, node.clock())
    return _shown(request, [trigger_operations.create(node, place.pipeline, body, place.in_code)])[0]


@router.post("/disable", openapi_extra=takes(TriggerFilter))
def disable_triggers(request: Request, node: ThisNode, body: JsonBody) -> Page[TriggerView]:
    """Disable every active trigger that matches, and list them. An empty filter matches all."""
    return Page(
        items=_shown(request, trigger_operations.disable_matching(node, require(TriggerFilter, body)))
    )


@router.get("/{trigger_id}")
def get_trigger(request: Request, node: ThisNode, trigger_id: Id) -> TriggerView:
    with node.db.read() as connection:
        return showing.trigger_views(
            connection, [require_trigger(connection, trigger_id)], base_url(request)
        )[0]


@router.patch("/{trigger_id}", openapi_extra=takes(TriggerDefinition))
def edit_trigger(
    request: Request,
    node: ThisNode,
    trigger_id: Id,
    body: JsonBody,
    if_match: Annotated[str | None, Header()] = None,
) -> TriggerView:
    """Change the given keys; null removes one. A trigger that lives in a file is changed there too."""
    revision = if_match and if_match.strip('"')
    return _shown(request, [trigger_operations.edit(node, trigger_id, body, revision)])[0]


@router.delete("/{trigger_id}", status_code=204)
def delete_trigger(node: ThisNode, trigger_id: Id) -> None:
    trigger_operations.delete(node, trigger_id)


@router.post("/{trigger_id}/run", status_code=201, openapi_extra=takes(RunOptions))
def run_once(node: ThisNode, trigger_id: Id, body: JsonBody) -> RunDetail:
    """Start a run now, with the trigger's variables and settings. It works on a disabled trigger too."""
    run = run_operations.run_once(node, trigger_id, require(RunOptions, body))
    with node.db.read() as connection:
        return showing.run_detail(connection, run, [])


@router.post("/{trigger_id}/rotate_token")
def rotate_token(request: Request, node: ThisNode, trigger_id: Id) -> TriggerView:
    """Give an API trigger a new URL. The old one stops working at once."""
    return _shown(request, [trigger_operations.rotate_token(node, trigger_id)])[0]


@router.post("/{trigger_id}/save_in_code")
def save_in_code(request: Request, node: ThisNode, trigger_id: Id) -> TriggerView:
    return _shown(request, [trigger_operations.save_in_code(node, trigger_id)])[0]


@router.get("/{trigger_id}/decisions")
def list_decisions(node: ThisNode, trigger_id: Id, paging: Paged) -> Page[DecisionView]:
    """Newest first. A deleted trigger keeps its decisions."""
    with node.db.read() as connection:
        if not triggers.ever_existed(connection, trigger_id):
            require_trigger(connection, trigger_id)
        rows = decisions.page(connection, trigger_id, paging.number, paging.limit + 1)
    return paging.page(rows, lambda shown: [DecisionView.model_validate(vars(row)) for row in shown])


def _shown(request: Request, changed: list[Trigger]) -> list[TriggerView]:
    with engine_of(request).node.db.read() as connection:
        return showing.trigger_views(connection, changed, base_url(request))
