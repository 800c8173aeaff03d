"""What a trigger that watches something does when it is due, with or without a schedule."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Protocol

from tocsin.model.alert import Alert, AlertKind
from tocsin.model.conditions import AtDeadline, OnLateData, RunNeed, seconds_in
from tocsin.model.data_trigger import DataState
from tocsin.model.reasons import joined
from tocsin.model.run import Origin
from tocsin.model.trigger import Decision, Outcome, Trigger, TriggerDefinition
from tocsin.rules import words
from tocsin.rules.alerts import about_trigger
from tocsin.rules.runs import admission
from tocsin.rules.runs.new import RunOrder, order_for_slot
from tocsin.rules.triggers import timers
from tocsin.rules.triggers.calendars import blackout_at, closure_at, end_time_of
from tocsin.rules.triggers.conditions import ConditionState, counted_in_words
from tocsin.rules.triggers.joining import Join
from tocsin.rules.triggers.schedule import MAX_LATENESS, Firing, Observation, Slot, fire, watched_since
from tocsin.rules.triggers.state import advanced, planned
from tocsin.rules.triggers.timers import Situation, Wait, actions_of, deadline_of, earliest, ends_of_wait
from tocsin.rules.triggers.timetable import TICK, is_recurring, start_of, timetable_of


class Inputs(Protocol):
    """What has come for the trigger."""

    def condition_state(self, slot: datetime | None) -> ConditionState:
        """By the pending input that counts for that slot. Without a slot, for the next run."""

    def late_slots(self) -> Iterable[tuple[datetime, ConditionState, bool]]:
        """Each decided slot that has pending late input, oldest first: by all it has had, and if it ran."""


@dataclass
class Step:
    trigger: Trigger
    state: DataState
    decisions: list[Decision] = field(default_factory=list)
    alerts: list[Alert] = field(default_factory=list)
    starts: ConditionState | None = None  # A run, on these grounds. It takes all that has come for it.
    slot: Slot | None = None  # That run's. It has a reason only if what came is not the reason.
    is_late: bool = False  # That slot had been decided, and runs for its late data.
    is_again: bool = False  # It has had a run, too.


def decide(
    trigger: Trigger,
    state: DataState,
    inputs: Inputs,
    seen: Observation,
    unfinished: Sequence[int],
    now: datetime,
) -> Step:
    """`unfinished` are the trigger's own runs."""
    definition = trigger.definition
    assert definition is not None
    if not is_recurring(definition):
        found = inputs.condition_state(None)
        step = _on_change(trigger, timers.emptied(state, found.has_changes), found, seen, unfinished, now)
    elif state.awaits_first_look:  # The poll makes it due again.
        step = Step(replace(trigger, due_at=None), state)
    else:
        step = _between_slots(planned(trigger, None), state, inputs, seen, unfinished, now)
    _check_silence(step, now)
    return step


def order_for(step: Step, join: Join | None, now: datetime) -> RunOrder:
    """The run is given its event, and without a slot its origin, once it has reserved its input."""
    trigger, key = step.trigger, f"version {step.trigger.version}"
    assert step.starts is not None
    if step.slot:
        order = order_for_slot(trigger, step.slot)
        return replace(order, key=key) if step.is_again else order
    has_data = any(not isinstance(need, RunNeed) for need in step.starts.met)
    date = (join or Join()).date_of_follower(trigger, has_data, now)
    return RunOrder(origin=Origin.RUN_AFTER, date=date, trigger=trigger, key=key)


def origin_of(files: int, tables: int) -> Origin:
    """Of a run that has no slot, by what it is handed."""
    return Origin.FILE_ARRIVAL if files else Origin.TABLE_UPDATE if tables else Origin.RUN_AFTER


def silence_alert_at(definition: TriggerDefinition, state: DataState) -> datetime | None:
    if not definition.alert_if_silent_for or state.is_silent:
        return None
    at = (state.heard_at or state.since) + timedelta(seconds=seconds_in(definition.alert_if_silent_for) or 0)
    return None if (end := end_time_of(definition)) and at > end else at


def _on_change(
    trigger: Trigger,
    state: DataState,
    found: ConditionState,
    seen: Observation,
    unfinished: Sequence[int],
    now: datetime,
) -> Step:
    """It never skips: a change waits until a run holds it."""
    definition = trigger.definition
    assert definition is not None
    assert definition.timers is not None
    unmet = found.lacking and "waiting for " + found.lacking
    wait: Wait | None = Wait(unmet or "")
    if found.has_changes:
        is_busy = len(unfinished) >= (definition.settings.pipeline_run_limit or 1)
        obstacle = (
            seen.obstacle.reason if seen.obstacle else admission.QUEUE_IS_FULL if seen.capacity <= 0 else None
        )
        situation = Situation(unmet, unfinished if is_busy else (), obstacle, start_of(definition))
        wait = timers.wait_before_firing(state, definition.timers, situation, now)
        if wait is None and (closed := closure_at(definition, now)):
            wait = Wait(closed.reason, closed.until, is_timer=True)
    due_at = wait.until if wait else now  # After a firing it looks again, to say what it waits for next.
    next_at = due_at if wait is None or wait.is_timer else due_at and now
    after = replace(state, waiting_for=wait.reason if wait else None)
    step = Step(replace(trigger, due_at=due_at, next_at=next_at), after, starts=None if wait else found)
    if wait and found.has_changes and wait.reason != state.waiting_for and not state.is_denied:
        step.decisions.append(Decision(Outcome.WAITING, wait.reason))
    return step


def _between_slots(
    trigger: Trigger,
    state: DataState,
    inputs: Inputs,
    seen: Observation,
    unfinished: Sequence[int],
    now: datetime,
) -> Step:
    """A slot that runs again for late data goes before the next, and never beside another run."""
    definition = trigger.definition
    assert definition is not None
    assert definition.timers is not None
    late_slots = inputs.late_slots() if definition.on_late_data is OnLateData.RERUN else ()
    late = next((each for each in late_slots if each[2] or not each[1].lacking), None)
    if late is None:
        has_changes = inputs.condition_state(trigger.next_at).has_changes
        return _on_slot(trigger, timers.emptied(state, has_changes), inputs, seen, now)
    obstacle = (
        seen.obstacle.reason if seen.obstacle else admission.QUEUE_IS_FULL if seen.capacity <= 0 else None
    )
    situation = Situation(busy_with=unfinished, obstacle=obstacle)
    wait = timers.wait_before_firing(state, definition.timers, situation, now)
    if wait is None and (dark := blackout_at(definition, now)):
        wait = Wait(dark.reason, dark.until)
    if wait is None:
        at, found, has_run = late
        slot = Slot(at, "its data came late (on_late_data)", is_punctual=False)
        return Step(
            replace(trigger, due_at=now), state, starts=found, slot=slot, is_late=True, is_again=has_run
        )
    step = _on_slot(trigger, state, inputs, seen, now)
    step.trigger = replace(step.trigger, due_at=earliest(step.trigger.due_at, wait.until))
    return step


def _on_slot(trigger: Trigger, state: DataState, inputs: Inputs, seen: Observation, now: datetime) -> Step:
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
    found, (deadline, last_call) = inputs.condition_state(slot.at), ends_of_wait(trigger, slot.at)
    is_over = last_call is not None and last_call <= now
    lacking = "the grants to see its tables" if state.is_denied else found.lacking
    if lacking:
        wait: Wait | None = Wait("waiting for " + lacking + _counted_elsewhere(found, definition))
    else:
        wait = None if is_over else timers.wait_before_firing(state, definition.timers, Situation(), now)
    dark = blackout_at(definition, now)  # It holds up a start, but no alert and no skip.
    if wait is None and not dark:
        step.starts, step.slot = found, replace(slot, reason="")
        return step

    actions, is_late = actions_of(definition), deadline is not None and deadline <= now
    if lacking and is_late:
        reason = _lateness(definition, slot.at, lacking, now)
        runs_anyway = AtDeadline.RUN in actions and not state.is_denied
        if AtDeadline.ALERT in actions and state.alerted_slot != slot.at:
            running = "It runs after the blackout." if dark else "It runs anyway."
            sequel = running if runs_anyway else "It is skipped." if is_over else "It goes on waiting."
            cause = f"For {words.moment(slot.at, trigger.zone)}, " + reason + f". {sequel}"
            step.alerts.append(_alert(AlertKind.DEADLINE, trigger, slot.at, "has late data", cause))
            step.state = replace(step.state, alerted_slot=slot.at)
        if runs_anyway and not dark:
            step.starts, step.slot = found, replace(slot, reason=reason + ", so it runs anyway")
            return step
        if is_over and not runs_anyway:
            step.decisions.append(Decision(Outcome.SKIPPED, reason, slot.at, slot.at))
            return step
        late = Wait(f"past its deadline ({definition.deadline}), and still waiting for " + lacking)
        wait = None if runs_anyway else late
    if wait:
        due_at = earliest(wait.until, last_call if is_late else deadline)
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
    if slot and slot == trigger.next_at and not seen.obstacle and seen.capacity > 0:
        following = timetable_of(trigger).next_after(slot)
        if following is None or following >= max(watched_since(trigger, seen), now - MAX_LATENESS):
            is_initial = trigger.first_enabled_at is not None and slot <= trigger.first_enabled_at
            return Firing(advanced(trigger, slot, None), slots=[Slot(slot, "", not is_initial)])
    return fire(trigger, replace(seen, capacity=min(seen.capacity, 1)), now)


def _counted_elsewhere(found: ConditionState, definition: TriggerDefinition) -> str:
    """Or it would seem to wait for something that has come."""
    unmet = [each for each in found.counted if each.need not in found.met]
    return joined("", ("; " + counted_in_words(each, definition.zone) for each in unmet))


def _lateness(definition: TriggerDefinition, slot: datetime, lacking: str, now: datetime) -> str:
    if definition.only_if:
        return "it has not seen " + lacking + " (only_if)"
    deadline = deadline_of(definition, slot)
    event = (
        f"its deadline ({definition.deadline}) passed"
        if deadline and deadline <= now
        else "the next slot came"
    )
    return f"{event} without " + lacking


def is_for_lack_of_data(reason: str) -> bool:
    """Of a skipped slot: whether it waited in vain, as `_lateness` words that."""
    return reason.startswith(("its deadline (", "the next slot came"))


def _check_silence(step: Step, now: datetime) -> None:
    trigger, state = step.trigger, step.state
    assert trigger.definition is not None
    alert_at = None if state.awaits_first_look else silence_alert_at(trigger.definition, state)
    if alert_at and alert_at > now:
        step.trigger = replace(trigger, due_at=earliest(trigger.due_at, alert_at))
    elif alert_at:
        since, span = state.heard_at or state.since, trigger.definition.alert_if_silent_for
        cause = f"nothing has come for {span} (alert_if_silent_for)"
        step.state = replace(state, is_silent=True)
        step.decisions.append(Decision(Outcome.WAITING, cause))
        cause = f"Since {words.moment(since, trigger.zone)}, {cause}."
        step.alerts.append(_alert(AlertKind.SILENCE, trigger, since, "hears nothing", cause))


def _alert(kind: AlertKind, trigger: Trigger, about: datetime, happened: str, cause: str) -> Alert:
    return about_trigger(kind, trigger, f"{trigger.id}:{about.isoformat()}", happened, cause)
