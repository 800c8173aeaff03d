"""Events for the legacy event triggers."""

from fastapi import APIRouter

from tocsin.model.requests import WebhookRequest
from tocsin.model.validation import require
from tocsin.operations import event_triggers
from tocsin.server.auth import ThisCaller
from tocsin.server.inputs import IdempotencyKey, JsonBody, ThisContext
from tocsin.server.mage import shapes
from tocsin.server.mage.shapes import Shape

router = APIRouter()


@router.post("/events")
def mage_send_event(
    context: ThisContext, caller: ThisCaller, body: JsonBody, key: IdempotencyKey = None
) -> Shape:
    """Fire each event trigger that matches the body, on the pipelines that the caller may run."""
    event = require(WebhookRequest, {"event": body}).event
    delivery = event_triggers.deliver(context, caller, event, key or None)
    return {
        "event": event,
        "pipeline_runs": [shapes.pipeline_run(run, run.variables, run.event) for run in delivery.started],
        "held": [{"pipeline_schedule_id": each.id, "pipeline_uuid": each.pipeline} for each in delivery.held],
        "skipped": [
            {"pipeline_schedule_id": trigger.id, "pipeline_uuid": trigger.pipeline, "reason": reason}
            for trigger, reason in delivery.skipped
        ],
    }
