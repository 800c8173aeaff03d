"""Mage's pipeline schedules, which are our triggers."""

from collections.abc import Sequence
from typing import Any

from fastapi import APIRouter, Request

from tocsin.core.context import Context
from tocsin.core.trigger_changes import new_token, require_trigger
from tocsin.model.access import Caller, Level
from tocsin.model.errors import InvalidError
from tocsin.model.requests import TriggerFilter, WebhookRequest
from tocsin.model.trigger import Trigger, TriggerStatus, TriggerType
from tocsin.model.validation import require
from tocsin.operations import event_triggers
from tocsin.operations.access.authorization import trigger_authorizer
from tocsin.operations.triggers import edit
from tocsin.queries import redact
from tocsin.server.auth import ThisCaller, on
from tocsin.server.inputs import Id, IdempotencyKey, JsonBody, ThisContext, engine_of
from tocsin.server.mage import shapes
from tocsin.server.mage.inputs import Window, Windowed, any_of, changed, on_pipeline, unwrapped
from tocsin.server.mage.shapes import Shape
from tocsin.store.runs import run_totals, runs
from tocsin.store.triggers import triggers

router = APIRouter()
_MANAGERS = on("trigger", Level.CAN_MANAGE)
_TYPES = {"time" if kind is TriggerType.SCHEDULE else kind.value: kind for kind in TriggerType}
_USERS_DATA = ("variables", "event_matchers", "description")
_READ_ONLY = {
    "created_at",
    "global_data_product_uuid",
    "id",
    "last_enabled_at",
    "last_pipeline_run_status",
    "next_pipeline_run_date",
    "pause",
    "pipeline_runs_count",
    "pipeline_uuid",
    "repo_path",
    "updated_at",
}


@router.get("/pipeline_schedules")
def mage_list_schedules(
    request: Request, context: ThisContext, caller: ThisCaller, window: Windowed
) -> Shape:
    """By `status`, `schedule_type`, `schedule_interval` and `tag`. Newest first."""
    return _listed(request, context, caller, window, any_of(request, "pipeline_uuid"))


@router.get("/pipelines/{pipeline}/pipeline_schedules", dependencies=on_pipeline(Level.CAN_VIEW))
def mage_list_schedules_of_pipeline(
    request: Request, context: ThisContext, caller: ThisCaller, window: Windowed, pipeline: str
) -> Shape:
    return _listed(request, context, caller, window, [pipeline])


@router.post("/pipelines/{pipeline}/pipeline_schedules", dependencies=on_pipeline(Level.CAN_MANAGE))
def mage_create_schedule(
    context: ThisContext, caller: ThisCaller, pipeline: str, body: JsonBody, key: IdempotencyKey = None
) -> Shape:
    """It is inactive, unless `status` says otherwise."""
    keys = _writable(unwrapped(body, "pipeline_schedule"), None)
    created = edit.create(
        context,
        pipeline,
        keys,
        actor=caller.name,
        authorize=trigger_authorizer(context, caller, pipeline=pipeline),
        key=key,
    )
    return {"pipeline_schedule": _shape(context, caller, created)}


@router.get("/pipeline_schedules/{trigger_id}", dependencies=on("trigger", Level.CAN_VIEW))
def mage_get_schedule(context: ThisContext, caller: ThisCaller, trigger_id: Id) -> Shape:
    with context.db.read() as connection:
        return {"pipeline_schedule": _shape(context, caller, require_trigger(connection, trigger_id))}


@router.put("/pipeline_schedules/{trigger_id}", dependencies=_MANAGERS)
def mage_edit_schedule(context: ThisContext, caller: ThisCaller, trigger_id: Id, body: JsonBody) -> Shape:
    """Change the given keys. `rotate_token: true` gives it a new token, and `note` says why it is paused."""
    with context.db.read() as connection:
        trigger = require_trigger(connection, trigger_id)
    shown = _shape(context, caller, trigger)
    sent = unwrapped(body, "pipeline_schedule")
    if not isinstance(rotates := sent.pop("rotate_token", None), bool | None):
        raise InvalidError.at("rotate_token", "must be true or false")
    changes = _writable(changed(sent, shown), shown["schedule_type"])
    # With a flag it shows as inactive while its switch may be on.
    if "status" in sent and (trigger.flag or "note" in sent):
        changes["status"] = sent["status"]
    if isinstance(changes.get("settings"), dict):  # Mage replaces them whole, where an edit of ours merges.
        changes["settings"] = dict.fromkeys(shown["settings"]) | changes["settings"]
    if rotates:
        changes["token"] = new_token()
    if changes:
        authorize = trigger_authorizer(context, caller, trigger_id, changes)
        edit.edit(context, trigger_id, changes, actor=caller.name, authorize=authorize)
    return mage_get_schedule(context, caller, trigger_id)


@router.delete("/pipeline_schedules/{trigger_id}", dependencies=_MANAGERS)
def mage_delete_schedule(context: ThisContext, caller: ThisCaller, trigger_id: Id) -> Shape:
    """Its runs stay."""
    answer = mage_get_schedule(context, caller, trigger_id)
    edit.delete(context, trigger_id, actor=caller.name)
    return answer


def _writable(sent: dict[str, Any], schedule_type: str | None) -> dict[str, Any]:
    """Mage's clients give an API trigger an interval too, which means nothing."""
    is_api = sent.get("schedule_type", schedule_type) == TriggerType.API
    left_out = _READ_ONLY | ({"schedule_interval"} if is_api else set())
    return {key: value for key, value in sent.items() if key not in left_out}


def _shape(context: Context, caller: Caller, trigger: Trigger) -> Shape:
    with_token = caller.may(Level.CAN_MANAGE, trigger.pipeline)
    shape = shapes.pipeline_schedule(trigger, str(context.root), with_token)
    return shape | {key: redact.data(caller, trigger.pipeline, shape[key]) for key in _USERS_DATA}


def _listed(
    request: Request, context: Context, caller: Caller, window: Window, pipelines: Sequence[str]
) -> Shape:
    filters = {
        "pipeline": pipelines,
        "type": [_TYPES[word] for word in any_of(request, "schedule_type", _TYPES)],
        "status": any_of(request, "status", list(TriggerStatus)),
        "frequency": any_of(request, "schedule_interval"),
        "tag": any_of(request, "tag"),
    }
    with context.db.read() as connection:
        found = triggers.matching(connection, require(TriggerFilter, filters), None, None, caller.viewer)
        page = found[::-1][window.part]
        ids = [trigger.id for trigger in page]
        latest, counts = runs.latest_of_triggers(connection, ids), run_totals.of_triggers(connection, ids)
    statuses = {trigger_id: shapes.status_word(status) for trigger_id, (_, status) in latest.items()}
    shown = [
        _shape(context, caller, each)
        | {"last_pipeline_run_status": statuses.get(each.id), "pipeline_runs_count": counts.get(each.id, 0)}
        for each in page
    ]
    return window.answer("pipeline_schedules", shown, len(found))


@router.post("/events")
def mage_send_event(
    request: Request, context: ThisContext, caller: ThisCaller, body: JsonBody, key: IdempotencyKey = None
) -> Shape:
    """Fire each event trigger that matches the body, on the pipelines that the caller may run."""
    event = require(WebhookRequest, {"event": body}).event
    engine_of(request).sync.refresh_code(context.clock())
    delivery = event_triggers.deliver(context, caller, event, key or None)
    return {
        "event": event,
        "pipeline_runs": [
            shapes.pipeline_run(run, redact.data(caller, run.pipeline, run.variables), run.event)
            for run in delivery.started
        ],
        "held": [{"pipeline_schedule_id": each.id, "pipeline_uuid": each.pipeline} for each in delivery.held],
        "skipped": [
            {
                "pipeline_schedule_id": trigger.id,
                "pipeline_uuid": trigger.pipeline,
                "reason": redact.reason(caller, reason),
            }
            for trigger, reason in delivery.skipped
        ],
    }
