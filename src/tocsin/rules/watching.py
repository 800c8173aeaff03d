"""What a trigger that watches something does when it is due, with or without a schedule."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from tocsin import schedules
from tocsin.model.alert import Alert, AlertKind
from tocsin.model.conditions import AtDeadline, seconds_in, time_of_day_in
from tocsin.model.data_trigger import DataState
from tocsin.model.run import Origin
from tocsin.model.trigger import Decision, Outcome, Trigger, TriggerDefinition
from tocsin.rules import data_firing, limits, words
from tocsin.rules.alerts import about_trigger
from tocsin.rules.business_calendars import blackout_at, closure_at, end_time_of
from tocsin.rules.conditions import Standing
from tocsin.rules.data_firing import Situation, Wait
from tocsin.rules.firing import MAX_LATENESS, Firing, Observation, Slot, fire
from tocsin.rules.timetable import TICK, is_recurring, start_of, timetable_of
from tocsin.rules.trigger_state import advanced, planned


@dataclass
class Step:
    trigger: Trigger
    state: DataState
    decisions: list[Decision] = field(default_factory=list)
    alerts: list[Alert] = field(default_factory=list)
    starts: bool = False  # A run, which takes all that has come.
    slot: Slot | None = None  # That run's. It has a reason only if what came is not the reason.


def decide(
    trigger: Trigger,
    state: DataState,
    found: Standing,
    seen: Observation,
    unfinished: Sequence[int],
    now: datetime,
) -> Step:
    """`unfinished` are the trigger's own runs."""
    definition = trigger.definition
    assert definition is not None
    if not found.has_changes:
        state = replace(state, first_change_at=None, last_change_at=None)
    if not is_recurring(definition):
        step = _on_change(trigger, state, found, seen, unfinished, now)
    elif state.awaits_first_look:  # The look makes it due again.
        step = Step(replace(trigger, due_at=None), state)
    else:
        step = _on_slot(planned(trigger, None), state, found, seen, now)
    _mind_silence(step, now)
    return step


def origin_of(files: int, tables: int) -> Origin:
    """Of a run that has no slot, by what it is handed."""
    return Origin.FILE_ARRIVAL if files else Origin.TABLE_UPDATE if tables else Origin.RUN_AFTER


def deadline_of(definition: TriggerDefinition, slot: datetime) -> datetime | None:
    """As it is written. The next slot may end the wait sooner."""
    if definition.only_if:
        return slot
    if definition.deadline is None:
        return None
    if time := time_of_day_in(definition.deadline):
        hour, minute, second = time
        return schedules.cron(f"{minute} {hour} * * * {second}", definition.zone).next_after(slot - TICK)
    return slot + timedelta(seconds=seconds_in(definition.deadline) or 0)


def actions_of(definition: TriggerDefinition) -> tuple[AtDeadline, ...]:
    return definition.at_deadline or ((AtDeadline.ALERT,) if definition.deadline else (AtDeadline.SKIP,))


def ends_of_wait(trigger: Trigger, slot: datetime) -> tuple[datetime | None, datetime | None]:
    """When `at_deadline` applies to the slot, and when it stops waiting. Later, if that only alerts."""
    assert trigger.definition is not None
    # Even past the end_time, or the last slot would wait for ever.
    following = timetable_of(trigger).schedule.next_after(slot)
    deadline = _earliest(deadline_of(trigger.definition, slot), following)
    return deadline, following if set(actions_of(trigger.definition)) == {AtDeadline.ALERT} else deadline


def silence_alert_at(definition: TriggerDefinition, state: DataState) -> datetime | None:
    if not definition.alert_if_silent_for or state.is_silent:
        return None
    at = (state.heard_at or state.since) + timedelta(seconds=seconds_in(definition.alert_if_silent_for) or 0)
    return None if (end := end_time_of(definition)) and at > end else at


def _on_change(
    trigger: Trigger,
    state: DataState,
    found: Standing,
    seen: Observation,
    unfinished: Sequence[int],
    now: datetime,
) -> Step:
    """It never skips: a change waits until a run holds it."""
    definition = trigger.definition
    assert definition is not None
    assert definition.timers is not None
    unmet = found.lacking and f"waiting for {found.lacking}"
    wait: Wait | None = Wait(unmet or "")
    if found.has_changes:
        is_busy = len(unfinished) >= (definition.settings.pipeline_run_limit or 1)
        obstacle = seen.obstacle.reason if seen.obstacle else limits.QUEUE_IS_FULL if seen.room <= 0 else None
        situation = Situation(unmet, unfinished if is_busy else (), obstacle, start_of(definition))
        wait = data_firing.wait_before_firing(state, definition.timers, situation, now)
        if wait is None and (closed := closure_at(definition, now)):
            wait = Wait(closed.reason, closed.until, is_timer=True)
    due_at = wait.until if wait else now  # After a firing it looks again, to say what it waits for next.
    next_at = due_at if wait is None or wait.is_timer else due_at and now
    after = replace(state, waiting_for=wait.reason if wait else None)
    step = Step(replace(trigger, due_at=due_at, next_at=next_at), after, starts=wait is None)
    if wait and found.has_changes and wait.reason != state.waiting_for and not state.is_denied:
        step.decisions.append(Decision(Outcome.WAITING, wait.reason))
    return step


def _on_slot(trigger: Trigger, state: DataState, found: Standing, seen: Observation, now: datetime) -> Step:
    """One slot at a time. The cursor stays before a slot until that is decided."""
    definition = trigger.definition
    assert definition is not None
    assert definition.timers is not None
    idle = replace(state, open_slot=None, waiting_for=None)
    if trigger.due_at is None or trigger.due_at > now:
        return Step(trigger, idle)
    firing = _next_slot(trigger, state, seen, now)
    step = Step(firing.trigger, idle, decisions=list(firing.decisions))
    if not firing.slots:  # A full queue leaves a slot open.
        step.state = replace(
            idle, open_slot=state.open_slot if firing.trigger.next_at == state.open_slot else None
        )
        return step
    slot = firing.slots[0]
    deadline, last_call = ends_of_wait(trigger, slot.at)
    is_over = last_call is not None and last_call <= now
    lacking = "the grants to see its tables" if state.is_denied else found.lacking
    if lacking:
        wait: Wait | None = Wait(f"waiting for {lacking}")
    else:
        wait = None if is_over else data_firing.wait_before_firing(state, definition.timers, Situation(), now)
    dark = blackout_at(definition, now)  # It holds up a start, but no alert and no skip.
    if wait is None and not dark:
        step.starts, step.slot = True, replace(slot, reason="")
        return step

    actions, is_late = actions_of(definition), deadline is not None and deadline <= now
    if lacking and is_late:
        reason = _lateness(definition, slot.at, lacking, now)
        runs_anyway = AtDeadline.RUN in actions and not state.is_denied
        if AtDeadline.ALERT in actions and state.alerted_slot != slot.at:
            running = "It runs after the blackout." if dark else "It runs anyway."
            sequel = running if runs_anyway else "It is skipped." if is_over else "It goes on waiting."
            cause = f"For {words.moment(slot.at)}, {reason}. {sequel}"
            step.alerts.append(_alert(AlertKind.DEADLINE, trigger, slot.at, "has late data", cause))
            step.state = replace(step.state, alerted_slot=slot.at)
        if runs_anyway and not dark:
            step.starts, step.slot = True, replace(slot, reason=f"{reason}, so it runs anyway")
            return step
        if is_over and not runs_anyway:
            step.decisions.append(Decision(Outcome.SKIPPED, reason, slot.at, slot.at))
            return step
        late = Wait(f"past its deadline ({definition.deadline}), and still waiting for {lacking}")
        wait = None if runs_anyway else late
    if wait:
        due_at = _earliest(wait.until, last_call if is_late else deadline)
    else:
        assert dark is not None
        wait, due_at = Wait(dark.reason), dark.until
    step.trigger = replace(advanced(trigger, slot.at - TICK, None), due_at=due_at)
    step.state = replace(step.state, open_slot=slot.at, waiting_for=wait.reason)
    if (slot.at, wait.reason) != (state.open_slot, state.waiting_for):
        step.decisions.append(Decision(Outcome.WAITING, wait.reason, slot.at, slot.at))
    return step


def _next_slot(trigger: Trigger, state: DataState, seen: Observation, now: datetime) -> Firing:
    """A slot that waits is not late. Only if the next one also came unseen does `catch_up` decide."""
    slot = state.open_slot
    if slot and slot == trigger.next_at and not seen.obstacle and seen.room > 0:
        following = timetable_of(trigger).next_after(slot)
        if following is None or following >= max(seen.watching_since, now - MAX_LATENESS):
            is_initial = trigger.first_enabled_at is not None and slot <= trigger.first_enabled_at
            return Firing(advanced(trigger, slot, None), slots=[Slot(slot, "", not is_initial)])
    return fire(trigger, replace(seen, room=min(seen.room, 1)), now)


def _lateness(definition: TriggerDefinition, slot: datetime, lacking: str, now: datetime) -> str:
    if definition.only_if:
        return f"it has not seen {lacking} (only_if)"
    deadline = deadline_of(definition, slot)
    event = (
        f"its deadline ({definition.deadline}) passed"
        if deadline and deadline <= now
        else "the next slot came"
    )
    return f"{event} without {lacking}"


def _mind_silence(step: Step, now: datetime) -> None:
    trigger, state = step.trigger, step.state
    assert trigger.definition is not None
    alert_at = None if state.awaits_first_look else silence_alert_at(trigger.definition, state)
    if alert_at and alert_at > now:
        step.trigger = replace(trigger, due_at=_earliest(trigger.due_at, alert_at))
    elif alert_at:
        since, span = state.heard_at or state.since, trigger.definition.alert_if_silent_for
        cause = f"nothing has come for {span} (alert_if_silent_for)"
        step.state = replace(state, is_silent=True)
        step.decisions.append(Decision(Outcome.WAITING, cause))
        cause = f"Since {words.moment(since)}, {cause}."
        step.alerts.append(_alert(AlertKind.SILENCE, trigger, since, "hears nothing", cause))


def _alert(kind: AlertKind, trigger: Trigger, about: datetime, happened: str, cause: str) -> Alert:
    return about_trigger(kind, trigger, f"{trigger.id}:{about.isoformat()}", happened, cause)


def _earliest(*times: datetime | None) -> datetime | None:
    return min(filter(None, times), default=None)
