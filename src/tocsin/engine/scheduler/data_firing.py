"""Firing a trigger that watches something. Its changes pass to the run in the transaction that makes it."""

import logging
from dataclasses import replace
from datetime import datetime, timedelta

from tocsin.core import recording
from tocsin.core.alert_outbox import raise_alert
from tocsin.core.context import Context
from tocsin.core.enqueue import enqueue
from tocsin.core.pending_changes import StoredInputs
from tocsin.engine.scheduler.consume import consume
from tocsin.model.alert import Alert
from tocsin.model.data_trigger import DataState
from tocsin.model.errors import ConflictError
from tocsin.model.run import trigger_queue
from tocsin.model.times import EPOCH
from tocsin.model.trigger import Decision, Outcome, Trigger
from tocsin.rules.alerts import about_backoff
from tocsin.rules.runs.new import Admit
from tocsin.rules.triggers import backlog, conditions, data, timers
from tocsin.rules.triggers.data import Step
from tocsin.rules.triggers.schedule import RETRY_BROKEN_AFTER, Observation
from tocsin.rules.triggers.timers import earliest
from tocsin.rules.triggers.timetable import is_recurring
from tocsin.store.db.database import Connection
from tocsin.store.db.locks import failure_of
from tocsin.store.inputs import ledger
from tocsin.store.runs import durations, runs
from tocsin.store.triggers import data_states, triggers

log = logging.getLogger(__name__)


def fire_on_data(
    context: Context,
    connection: Connection,
    trigger: Trigger,
    seen: Observation,
    now: datetime,
) -> None:
    error = failure_of(connection, lambda: _consider(context, connection, trigger, seen, now))
    if error is None:
        return
    # A fault of ours. This trigger's changes wait, and the others in the transaction go on.
    next_at = trigger.next_at if trigger.definition and is_recurring(trigger.definition) else None
    triggers.save(connection, replace(trigger, due_at=now + RETRY_BROKEN_AFTER, next_at=next_at))
    reason = f"a run cannot be started ({type(error).__name__}); see the server's log"
    if (state := data_states.get(connection, trigger.id)) and state.waiting_for != reason:
        log.error("Trigger %s cannot be evaluated", trigger.label, exc_info=error)
        recording.record(context, connection, trigger, Decision(Outcome.ERROR, reason), now)
        data_states.save(connection, replace(state, waiting_for=reason))


def _consider(
    context: Context,
    connection: Connection,
    trigger: Trigger,
    seen: Observation,
    now: datetime,
) -> None:
    state = data_states.get(connection, trigger.id)
    assert state is not None
    inputs, unfinished = (
        StoredInputs(connection, trigger),
        runs.unfinished(connection, trigger_queue(trigger.id)),
    )
    step = data.decide(trigger, state, inputs, seen, [each.id for each in unfinished], now)
    if seen.obstacle:
        step.state = replace(step.state, held_until=now)
    elif not (step.starts or state.awaits_first_look):
        _mind_backlog(connection, step, unfinished, now)
    elif step.slot and unfinished:  # To see whether the new run only queues up behind them.
        step.trigger = replace(step.trigger, due_at=now)
    if triggers.save(connection, step.trigger) is None:
        return
    for decision in step.decisions:
        recording.record(context, connection, trigger, decision, now)
    for alert in step.alerts:
        raise_alert(context, connection, alert, now)
    state = step.state
    if step.starts:
        state = _start(context, connection, step, inputs, now)
    data_states.save(connection, state)


def _start(
    context: Context,
    connection: Connection,
    step: Step,
    inputs: StoredInputs,
    now: datetime,
) -> DataState:
    trigger, state, slot, found = step.trigger, step.state, step.slot, step.starts
    assert trigger.definition is not None
    assert found is not None
    needs, at = trigger.definition.needs, slot.at if slot else None
    admit = Admit.UNLESS_SKIPPED if at and not step.is_late else Admit.ALWAYS
    order = replace(data.order_for(step, inputs.join, now), admit=admit)
    try:
        run, is_new = enqueue(context, connection, trigger.pipeline, order, now)
    except ConflictError as refusal:
        recording.record(context, connection, trigger, Decision(Outcome.SKIPPED, str(refusal), at, at), now)
        return state
    if not is_new:
        return state  # An edit moved the cursor back over a slot that has its run.
    consumed = consume(connection, run, needs, inputs.tables, at, inputs.join)
    event = consumed.event(needs) | (
        conditions.told_to_run(needs, found) if trigger.definition.combined else {}
    )
    origin = run.origin if slot else data.origin_of(len(consumed.files), len(consumed.tables))
    runs.update(connection, run, event=event, origin=origin)
    reason = (slot.reason if slot else "") or consumed.reason
    recording.record(
        context, connection, trigger, Decision(Outcome.FIRED, reason, at, at, run_id=run.id), now
    )
    if slot:  # Its schedule sets its pace.
        return timers.emptied(state, has_more=False)
    has_more = (
        bool(consumed.files or consumed.endings)
        and not StoredInputs(connection, trigger).condition_state(None).lacking
    )
    limit = context.settings.watch.max_firings_per_minute
    after = timers.fired(state, limit, has_more, now)
    if after.backoff_seconds and not state.backoff_seconds:
        raise_alert(context, connection, about_backoff(trigger, run.id, limit), now)
    return after


def _mind_backlog(
    connection: Connection, step: Step, unfinished: list[runs.Unfinished], now: datetime
) -> None:
    trigger, queue = step.trigger, trigger_queue(step.trigger.id)
    told_until = step.state.backlog_alerted_at or EPOCH
    queued = (
        each.created_at for each in unfinished if each.is_fresh_in_queue and each.created_at > told_until
    )
    waiting = backlog.Backlog(
        pending_since=ledger.oldest_pending(connection, trigger.id, told_until),
        queued_since=min(queued, default=None),
        oldest_run=next(((each.id, each.started_at or each.created_at) for each in unfinished), None),
        waiting_for=step.state.waiting_for,
        held_until=step.state.held_until,
    )

    def usual(is_of_runs: bool) -> list[timedelta]:
        if is_of_runs:
            return [whole for _, whole in durations.recent(connection, "queue", queue, backlog.HISTORY)]
        latest = runs.matching(connection, runs.RunFilter(trigger_id=trigger.id), None, backlog.HISTORY)
        return [taken - came for came, taken in ledger.waits(connection, [run.id for run in latest])]

    if isinstance(found := backlog.check(trigger, waiting, usual, now), Alert):
        step.alerts.append(found)
        step.state = replace(step.state, backlog_alerted_at=now)
    elif found:
        step.trigger = replace(trigger, due_at=earliest(trigger.due_at, found))
