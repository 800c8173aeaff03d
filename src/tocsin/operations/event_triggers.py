"""Firing the legacy event triggers that an event matches."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from tocsin.core import audit, held_events, recording
from tocsin.core.context import Context
from tocsin.core.enqueue import Batch, Enqueued, run_of_key, runnable
from tocsin.model.access import Action, Caller, Level
from tocsin.model.errors import ConflictError, ForbiddenError, QueueFullError
from tocsin.model.ledger import InputKind
from tocsin.model.requests import TriggerFilter
from tocsin.model.run import Origin, Run, trigger_queue
from tocsin.model.trigger import Decision, Flag, Outcome, Trigger, TriggerType
from tocsin.operations.runs import fire_on_request, require_open
from tocsin.rules.runs.admission import full_queue
from tocsin.rules.runs.new import Admit, RunOrder
from tocsin.rules.runs.variables import mismatch
from tocsin.store import pipelines, project_state
from tocsin.store.db import locks
from tocsin.store.db.database import Connection
from tocsin.store.inputs import ledger
from tocsin.store.triggers import triggers

_JUST_GONE = "events are kept until it is back in the project's files"
_MATCHED = "an event matched its pattern"


@dataclass(frozen=True)
class Delivery:
    started: list[Run]
    skipped: list[tuple[Trigger, str]]
    held: list[Trigger]  # Each gets its run when the project is released, or its variables fit.


def deliver(context: Context, caller: Caller, event: dict[str, Any], key: str | None) -> Delivery:
    """A trigger gets one run, however many of its patterns match.

    A full queue starts nothing at all, so that the sender can simply send the event again.
    """
    now, delivery = context.clock(), Delivery([], [], [])
    with context.db.write_rows() as connection:
        waiting = []
        for trigger in _matching(connection, caller, event, now):
            if not caller.may(Level.CAN_MANAGE_RUN, trigger.pipeline):
                reason = f"this takes {Level.CAN_MANAGE_RUN} on pipeline '{trigger.pipeline}'"
                delivery.skipped.append((trigger, reason))
            elif earlier := run_of_key(connection, trigger_queue(trigger.id), Origin.API, key):
                delivery.started.append(earlier)
            else:
                waiting.append(trigger)
        if delivery.skipped and not (waiting or delivery.started):
            raise ForbiddenError(delivery.skipped[0][1])
        batch = Batch(context, connection, now, {trigger.pipeline for trigger in waiting}, waiting)
        locks.lock(connection, batch.all_locks())  # Together, or two events might each wait for the other.
        hold, full = project_state.hold_reason(connection), _full_queue(connection, batch, waiting)
        for trigger in waiting:
            order = held_events.order_for(trigger, event, key, now, Admit.UNLESS_SKIPPED)
            if trigger.enabled and trigger.has_just_gone(now) and not full:
                held_events.keep(connection, trigger, event, key, now)
                delivery.held.append(trigger)
                recording.record(context, connection, trigger, Decision(Outcome.WAITING, _JUST_GONE), now)
                continue
            wait = hold or mismatch(pipelines.last_good(connection, trigger.pipeline), trigger.definition)
            if full or wait:
                decision = _without_run(connection, order, full, wait, delivery, now)
                recording.record(context, connection, trigger, decision, now)
                continue
            made = fire_on_request(context, connection, order, TriggerType.EVENT, _MATCHED, now)
            if isinstance(made, Enqueued):
                delivery.started.append(made.run)
                if made.is_new:
                    audit.about_run(connection, caller.name, Action.STARTED, made.run, now)
            else:
                delivery.skipped.append((trigger, str(made)))
    if full:
        raise full
    return delivery


def _matching(connection: Connection, caller: Caller, event: dict[str, Any], now: datetime) -> list[Trigger]:
    visible = triggers.matching(
        connection, TriggerFilter(type=(TriggerType.EVENT,)), None, None, caller.viewer, with_pruned=True
    )
    return [
        trigger
        for trigger in visible
        if trigger.flag is not Flag.PRUNED or trigger.has_just_gone(now)
        if trigger.definition and any(each.matches(event) for each in trigger.definition.event_matchers)
    ]


def _full_queue(connection: Connection, batch: Batch, waiting: list[Trigger]) -> QueueFullError | None:
    for pipeline in {trigger.pipeline for trigger in waiting if trigger.active}:
        ids = [each.id for each in triggers.of_pipeline(connection, pipeline)]
        kept = sum(ledger.count_pending(connection, InputKind.EVENT, ids).values())
        if full := full_queue(batch, pipeline, beside=kept):
            return full
    return None


def _without_run(
    connection: Connection,
    order: RunOrder,
    full: QueueFullError | None,
    hold: str | None,
    into: Delivery,
    now: datetime,
) -> Decision:
    assert order.trigger is not None
    try:
        if full:
            raise full
        require_open(order.trigger, TriggerType.EVENT, now)
        runnable(connection, order.trigger.pipeline)
    except (ConflictError, QueueFullError) as error:
        into.skipped.append((order.trigger, str(error)))
        return Decision(Outcome.SKIPPED, str(error))
    held_events.keep(connection, order.trigger, order.event, order.key, now)
    into.held.append(order.trigger)
    return Decision(Outcome.WAITING, f"events are kept for their runs: {hold}")
