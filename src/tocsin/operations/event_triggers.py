"""Firing the legacy event triggers that an event matches."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from tocsin.core import admission, enqueue, held_events, recording
from tocsin.core.context import Context
from tocsin.model.access import Caller, Level
from tocsin.model.errors import ConflictError, ForbiddenError, QueueFullError
from tocsin.model.ledger import InputKind
from tocsin.model.requests import TriggerFilter
from tocsin.model.run import Origin, Run, trigger_queue
from tocsin.model.trigger import Decision, Outcome, Trigger, TriggerType
from tocsin.operations.runs import open_target, target_of_request
from tocsin.rules.runs.new import RunOrder
from tocsin.store import project_state
from tocsin.store.db.database import Connection
from tocsin.store.inputs import ledger
from tocsin.store.retention import pruned
from tocsin.store.runs import runs
from tocsin.store.triggers import triggers


@dataclass(frozen=True)
class Delivery:
    started: list[Run]
    skipped: list[tuple[Trigger, str]]
    held: list[Trigger]  # Each gets its run when the project is released.


def deliver(context: Context, caller: Caller, event: dict[str, Any], key: str | None) -> Delivery:
    """A trigger gets one run, however many of its patterns match.

    A full queue starts nothing at all, so that the sender can simply send the event again.
    """
    now, delivery = context.clock(), Delivery([], [], [])
    with context.db.write() as connection:
        waiting = []
        for trigger in _matching(connection, caller, event):
            if not caller.may(Level.CAN_MANAGE_RUN, trigger.pipeline):
                reason = f"this takes {Level.CAN_MANAGE_RUN} on pipeline '{trigger.pipeline}'"
                delivery.skipped.append((trigger, reason))
            elif key and (earlier := runs.by_key(connection, trigger_queue(trigger.id), Origin.API, key)):
                delivery.started.append(earlier)
            else:
                pruned.refuse_used_key(connection, trigger_queue(trigger.id), Origin.API, key)
                waiting.append(trigger)
        if delivery.skipped and not (waiting or delivery.started):
            raise ForbiddenError(delivery.skipped[0][1])
        hold = project_state.hold_reason(connection)
        full = _full_queue(context, connection, waiting)
        for trigger in waiting:
            order = held_events.order_for(trigger, event, key, now)
            decision = _decide(context, connection, order, full, hold, delivery, now)
            recording.record(context, connection, trigger, decision, now)
    if full:
        raise QueueFullError(full)
    return delivery


def _matching(connection: Connection, caller: Caller, event: dict[str, Any]) -> list[Trigger]:
    visible = triggers.matching(
        connection, TriggerFilter(type=(TriggerType.EVENT,)), None, None, caller.viewer
    )
    return [
        trigger
        for trigger in visible
        if trigger.definition and any(each.matches(event) for each in trigger.definition.event_matchers)
    ]


def _full_queue(context: Context, connection: Connection, waiting: list[Trigger]) -> str | None:
    try:
        for pipeline in {trigger.pipeline for trigger in waiting if trigger.active}:
            ids = [each.id for each in triggers.of_pipeline(connection, pipeline)]
            kept = sum(ledger.count_pending(connection, InputKind.EVENT, ids).values())
            admission.require_queue_room(context, connection, pipeline, beside=kept)
    except QueueFullError as error:
        return str(error)
    return None


def _decide(
    context: Context,
    connection: Connection,
    order: RunOrder,
    obstacle: str | None,
    hold: str | None,
    into: Delivery,
    now: datetime,
) -> Decision:
    assert order.trigger is not None
    if obstacle is None:
        try:
            if hold:
                open_target(context, connection, order.trigger, TriggerType.EVENT)
                held_events.keep(connection, order.trigger, order.event, order.key, now)
                into.held.append(order.trigger)
                return Decision(Outcome.WAITING, f"events are kept for their runs: {hold}")
            target = target_of_request(context, connection, order.trigger, TriggerType.EVENT)
            admission.require_room_for_key(context, connection, target, order)
        except (ConflictError, QueueFullError) as error:
            obstacle = str(error)
        else:
            run = enqueue.create_run(context, connection, target, order, now)
            assert run is not None
            into.started.append(run)
            return Decision(Outcome.FIRED, "an event matched its pattern", run_id=run.id)
    into.skipped.append((order.trigger, obstacle))
    return Decision(Outcome.SKIPPED, obstacle)
