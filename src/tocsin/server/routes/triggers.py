"""Triggers and their decisions."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated, Literal

from fastapi import APIRouter, Header, Query, Request

from tocsin.core.trigger_changes import require_trigger
from tocsin.model.access import Caller, Level
from tocsin.model.ledger import InputState
from tocsin.model.pause import PauseRequest
from tocsin.model.requests import (
    MAX_FILTER_VALUES,
    DismissRequest,
    NewTrigger,
    ReplayRequest,
    RunOptions,
    TriggerFilter,
)
from tocsin.model.trigger import Trigger, TriggerDefinition, TriggerStatus, TriggerType
from tocsin.model.validation import require
from tocsin.operations import missing_slots, runs
from tocsin.operations.access import authorization
from tocsin.operations.access.authorization import trigger_authorizer
from tocsin.operations.triggers import edit, enable, replays
from tocsin.queries import build, redact
from tocsin.queries.access_views import TriggerWithLevel
from tocsin.queries.views import DecisionView, Dismissal, InputView, Page, RunDetail, RunView
from tocsin.server.auth import ThisCaller, on
from tocsin.server.inputs import Id, IdempotencyKey, JsonBody, Paged, ThisContext, base_url, engine_of, takes
from tocsin.store.db.database import Connection
from tocsin.store.inputs import ledger
from tocsin.store.runs import run_totals
from tocsin.store.triggers import decisions, triggers

router = APIRouter(prefix="/triggers", tags=["Triggers"])
_VIEWERS, _MANAGERS = on("trigger", Level.CAN_VIEW), on("trigger", Level.CAN_MANAGE)
_REPEATED = Query(max_length=MAX_FILTER_VALUES, description="Repeat it to match any of several values.")


class DisableRequest(TriggerFilter, PauseRequest):
    pass


@router.get("")
def list_triggers(
    request: Request,
    context: ThisContext,
    caller: ThisCaller,
    paging: Paged,
    pipeline: Annotated[tuple[str, ...], _REPEATED] = (),
    name: str | None = None,
    type: Annotated[tuple[TriggerType, ...], _REPEATED] = (),
    status: Annotated[tuple[TriggerStatus, ...], _REPEATED] = (),
    frequency: Annotated[tuple[str, ...], _REPEATED] = (),
    tag: Annotated[tuple[str, ...], _REPEATED] = (),
    search: str | None = None,
) -> Page[TriggerWithLevel]:
    wanted = TriggerFilter(
        pipeline=pipeline, name=name, type=type, status=status, frequency=frequency, tag=tag, search=search
    )
    with context.db.read() as connection:
        rows = triggers.matching(connection, wanted, paging.number, paging.limit + 1, caller.viewer)
        return paging.page(rows, lambda shown: _views(request, connection, caller, shown))


@router.post("", status_code=201, openapi_extra=takes(NewTrigger))
def create_trigger(
    request: Request, context: ThisContext, caller: ThisCaller, body: JsonBody, key: IdempotencyKey = None
) -> TriggerWithLevel:
    """Give `pipeline` and the keys of a triggers.yaml entry. With `in_code`, it goes into that file."""
    place = require(NewTrigger, {name: body.pop(name, None) for name in NewTrigger.model_fields})
    authorization.require_on_pipeline(context, caller, Level.CAN_MANAGE, place.pipeline)
    engine_of(request).sync.refresh(place.pipeline, context.clock())
    created = edit.create(
        context,
        place.pipeline,
        body,
        place.in_code,
        actor=caller.name,
        authorize=trigger_authorizer(context, caller, pipeline=place.pipeline),
        key=key,
    )
    return _shown(request, caller, [created])[0]


@router.post("/disable", openapi_extra=takes(DisableRequest))
def disable_triggers(
    request: Request, context: ThisContext, caller: ThisCaller, body: JsonBody
) -> Page[TriggerWithLevel]:
    """Disable every matching trigger that the caller manages, and list them. An empty filter matches all."""
    wanted = require(DisableRequest, body)
    disabled = enable.disable_matching(
        context,
        wanted,
        actor=caller.name,
        note=wanted.note or None,
        may_change=partial(caller.may, Level.CAN_MANAGE),
    )
    return Page(items=_shown(request, caller, disabled))


@router.get("/{trigger_id}", dependencies=_VIEWERS)
def get_trigger(
    request: Request, context: ThisContext, caller: ThisCaller, trigger_id: Id
) -> TriggerWithLevel:
    with context.db.read() as connection:
        return _views(request, connection, caller, [require_trigger(connection, trigger_id)])[0]


@router.patch("/{trigger_id}", dependencies=_MANAGERS, openapi_extra=takes(TriggerDefinition))
def edit_trigger(
    request: Request,
    context: ThisContext,
    caller: ThisCaller,
    trigger_id: Id,
    body: JsonBody,
    if_match: Annotated[str | None, Header()] = None,
) -> TriggerWithLevel:
    """Change the given keys; null removes one. A trigger that lives in a file is changed there too.

    `status: inactive` pauses it until someone enables it, and takes a `note`.
    """
    revision = if_match and if_match.strip('"')
    authorize = trigger_authorizer(context, caller, trigger_id, body)
    edited = edit.edit(context, trigger_id, body, revision, actor=caller.name, authorize=authorize)
    return _shown(request, caller, [edited])[0]


@router.delete("/{trigger_id}", status_code=204, dependencies=_MANAGERS)
def delete_trigger(context: ThisContext, caller: ThisCaller, trigger_id: Id) -> None:
    edit.delete(context, trigger_id, actor=caller.name)


@router.post(
    "/{trigger_id}/run",
    status_code=201,
    dependencies=on("trigger", Level.CAN_MANAGE_RUN),
    openapi_extra=takes(RunOptions),
)
def run_once(
    context: ThisContext, caller: ThisCaller, trigger_id: Id, body: JsonBody, key: IdempotencyKey = None
) -> RunDetail:
    """Start a run now, with the trigger's variables and settings. It works on a disabled trigger too."""
    run = runs.run_once(context, trigger_id, require(RunOptions, body), caller.name, key or None)
    with context.db.read() as connection:
        return redact.run_list(connection, caller, [build.run_detail(connection, run)])[0]


@router.post("/{trigger_id}/rotate_token", dependencies=_MANAGERS)
def rotate_token(
    request: Request, context: ThisContext, caller: ThisCaller, trigger_id: Id
) -> TriggerWithLevel:
    """Give an API trigger a new URL. The old one stops working at once."""
    return _shown(request, caller, [edit.rotate_token(context, trigger_id, actor=caller.name)])[0]


@router.post("/{trigger_id}/save_in_code", dependencies=_MANAGERS)
def save_in_code(
    request: Request, context: ThisContext, caller: ThisCaller, trigger_id: Id
) -> TriggerWithLevel:
    return _shown(request, caller, [edit.save_in_code(context, trigger_id, actor=caller.name)])[0]


@router.get("/{trigger_id}/decisions", dependencies=_VIEWERS)
def list_decisions(
    context: ThisContext, caller: ThisCaller, trigger_id: Id, paging: Paged
) -> Page[DecisionView]:
    """Newest first. A deleted trigger keeps its decisions."""
    with context.db.read() as connection:
        if triggers.pipeline_of(connection, trigger_id) is None:
            require_trigger(connection, trigger_id)
        rows = decisions.page(connection, trigger_id, paging.number, paging.limit + 1)
    return paging.page(rows, lambda shown: [redact.decision(caller, row) for row in shown])


@router.get("/{trigger_id}/inputs", dependencies=_VIEWERS)
def list_inputs(
    context: ThisContext,
    caller: ThisCaller,
    trigger_id: Id,
    paging: Paged,
    state: Literal["owed", "pending"] = "owed",
) -> Page[InputView]:
    """What its runs owe, or what no run holds yet. Newest first."""
    with context.db.read() as connection:
        zone = require_trigger(connection, trigger_id).zone
        rows = ledger.page(connection, trigger_id, InputState(state), paging.number, paging.limit + 1)
    return paging.page(
        rows, lambda shown: [redact.ledger_input(caller, build.input_view(row, zone)) for row in shown]
    )


@router.post(
    "/{trigger_id}/dismiss",
    dependencies=on("trigger", Level.CAN_MANAGE_RUN),
    openapi_extra=takes(DismissRequest),
)
def dismiss_inputs(context: ThisContext, caller: ThisCaller, trigger_id: Id, body: JsonBody) -> Dismissal:
    """Give up all that its runs owe, or only the `files` named, or its `missing` slots."""
    wanted = require(DismissRequest, body)
    if wanted.missing:
        return Dismissal(dismissed=missing_slots.dismiss(context, trigger_id, wanted.missing, caller.name))
    return Dismissal(dismissed=runs.dismiss_all(context, trigger_id, wanted, caller.name))


@router.post(
    "/{trigger_id}/replay",
    status_code=201,
    dependencies=on("trigger", Level.CAN_MANAGE_RUN),
    openapi_extra=takes(ReplayRequest),
)
def replay_inputs(
    request: Request,
    context: ThisContext,
    caller: ThisCaller,
    trigger_id: Id,
    body: JsonBody,
    key: IdempotencyKey = None,
) -> Page[RunView]:
    """Start runs for chosen files, or for a range of a table. It works on a disabled trigger too."""
    wanted = require(ReplayRequest, body)
    with context.db.read() as connection:
        pipeline = triggers.pipeline_of(connection, trigger_id)
    if pipeline:
        engine_of(request).sync.refresh(pipeline, context.clock())
    made = replays.replay(context, trigger_id, wanted, caller.name, key)
    with context.db.read() as connection:
        return Page(items=redact.run_list(connection, caller, build.run_views(connection, made)))


def _shown(request: Request, caller: Caller, changed: list[Trigger]) -> list[TriggerWithLevel]:
    with engine_of(request).context.db.read() as connection:
        return _views(request, connection, caller, changed)


def _views(
    request: Request, connection: Connection, caller: Caller, shown: Sequence[Trigger]
) -> list[TriggerWithLevel]:
    run_counts = run_totals.of_triggers(connection, [trigger.id for trigger in shown])
    return [
        redact.trigger(caller, view, run_counts.get(view.id, 0))
        for view in build.trigger_views(connection, shown, base_url(request))
    ]
