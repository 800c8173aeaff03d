"""Firing a trigger that watches something. Its changes pass to the run in the transaction that makes it."""

import logging
from dataclasses import replace
from datetime import datetime

from tocsin.model.data_trigger import DataState
from tocsin.model.run import UNFINISHED, Origin, trigger_lane
from tocsin.model.trigger import Decision, Outcome, Trigger
from tocsin.rules import conditions, data_firing, watching
from tocsin.rules.alerts import about_backoff
from tocsin.rules.conditions import Evidence, Standing
from tocsin.rules.firing import RETRY_BROKEN_AFTER, Observation
from tocsin.rules.new_runs import RunOrder, order_for_slot
from tocsin.rules.timetable import is_recurring
from tocsin.rules.watching import Step
from tocsin.services import admission, recording, starting
from tocsin.services.alerts.outbox import raise_alert
from tocsin.services.node import Node
from tocsin.services.watching.evidence import evidence_of, hand_over
from tocsin.store import data_states, run_endings, runs, triggers
from tocsin.store.database import Connection
from tocsin.store.savepoints import failure_of

log = logging.getLogger(__name__)


def fire_on_data(
    node: Node,
    connection: Connection,
    trigger: Trigger,
    target: starting.Runnable | None,
    seen: Observation,
    now: datetime,
) -> None:
    error = failure_of(connection, lambda: _consider(node, connection, trigger, target, seen, now))
    if error is None:
        return
    # A fault of ours. This trigger's changes wait, and the others in the transaction go on.
    next_at = trigger.next_at if trigger.definition and is_recurring(trigger.definition) else None
    triggers.save(connection, replace(trigger, due_at=now + RETRY_BROKEN_AFTER, next_at=next_at))
    reason = f"a run cannot be started ({type(error).__name__}); see the server's log"
    if (state := data_states.get(connection, trigger.id)) and state.waiting_for != reason:
        log.error("Trigger %s cannot be evaluated", trigger.label, exc_info=error)
        recording.record(node, connection, trigger, Decision(Outcome.ERROR, reason), now)
        data_states.save(connection, replace(state, waiting_for=reason))


def _consider(
    node: Node,
    connection: Connection,
    trigger: Trigger,
    target: starting.Runnable | None,
    seen: Observation,
    now: datetime,
) -> None:
    definition, state = trigger.definition, data_states.get(connection, trigger.id)
    assert definition is not None
    assert state is not None
    evidence = evidence_of(connection, trigger.id, definition.needs)
    found = conditions.standing(definition.needs, evidence)
    unfinished = runs.ids_in(connection, "lane", trigger_lane(trigger.id), UNFINISHED) if found.met else ()
    step = watching.decide(trigger, state, found, seen, unfinished, now)
    if triggers.save(connection, step.trigger) is None:
        return
    for decision in step.decisions:
        recording.record(node, connection, trigger, decision, now)
    for alert in step.alerts:
        raise_alert(node, connection, alert, now)
    state = step.state
    if step.starts:
        assert target is not None
        state = _start(node, connection, target, step, evidence, found, now)
    data_states.save(connection, state)


def _start(
    node: Node,
    connection: Connection,
    target: starting.Runnable,
    step: Step,
    evidence: Evidence,
    found: Standing,
    now: datetime,
) -> DataState:
    trigger, state, slot = step.trigger, step.state, step.slot
    assert trigger.definition is not None
    needs, at = trigger.definition.needs, slot.at if slot else None
    if at and runs.by_key(connection, trigger_lane(trigger.id), Origin.SCHEDULE, at.isoformat()):
        return state  # An edit moved the cursor back over a slot that has its run.
    if at and (reason := admission.reason_to_skip(node, connection, trigger, target)):
        recording.record(node, connection, trigger, Decision(Outcome.SKIPPED, reason, at, at), now)
        return state
    handover = hand_over(connection, trigger.id, needs, evidence)
    event = handover.event(needs) | (
        conditions.told_to_run(needs, found) if trigger.definition.combined else {}
    )
    if slot:
        order = replace(order_for_slot(trigger, slot), event=event)
    else:
        origin = watching.origin_of(len(handover.files), len(handover.tables))
        key = f"version {trigger.version}"
        order = RunOrder(origin=origin, execution_date=now, trigger=trigger, key=key, event=event)
    run = starting.create_run(node, connection, target, order, now)
    assert run is not None
    run_endings.give(connection, handover.endings, run.id)
    reason = (slot.reason if slot else "") or handover.reason
    recording.record(node, connection, trigger, Decision(Outcome.FIRED, reason, at, at, run_id=run.id), now)
    if slot:  # Its schedule sets its pace.
        return data_firing.emptied(state, handover.has_more)
    limit = node.settings.watch.max_firings_per_minute
    after = data_firing.fired(state, limit, handover.has_more, now)
    if after.backoff_seconds and not state.backoff_seconds:
        raise_alert(node, connection, about_backoff(trigger, run.id, limit), now)
    return after
