"""How long a trigger that watches something waits: between its runs, and in a slot for its conditions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from tocsin import schedules
from tocsin.model.conditions import AtDeadline, seconds_in, time_of_day_in
from tocsin.model.data_trigger import DataState, Timers
from tocsin.model.trigger import Trigger, TriggerDefinition
from tocsin.rules import words
from tocsin.rules.triggers.schedule import RECHECK_AFTER
from tocsin.rules.triggers.timetable import TICK, timetable_of

RATE_WINDOW = timedelta(minutes=1)
_FIRST_BACKOFF_SECONDS = 2
MAX_BACKOFF_SECONDS = 60


@dataclass(frozen=True)
class Wait:
    reason: str
    until: datetime | None = None  # None if an event will end it: a run's end, or more data.
    is_timer: bool = False


@dataclass(frozen=True)
class Situation:
    unmet: str | None = None  # What the changes so far still lack: a marker, or other tables.
    busy_with: Sequence[int] = ()  # The trigger's unfinished runs, if they leave no room for another.
    obstacle: str | None = None
    not_before: datetime | None = None


def changed(state: DataState, now: datetime) -> DataState:
    first = state.first_change_at or now
    return replace(state, first_change_at=first, last_change_at=now, heard_at=now, is_silent=False)


def wait_before_firing(state: DataState, timers: Timers, seen: Situation, now: datetime) -> Wait | None:
    """For a trigger that has changes which no run holds. None means: fire."""
    if state.is_denied:
        return Wait("changes wait until the trigger may evaluate again")
    if seen.unmet:
        return Wait(seen.unmet)
    if seen.busy_with:
        return Wait(f"changes wait for the end of {words.runs(seen.busy_with)}")
    if seen.obstacle:
        return Wait(seen.obstacle, now + RECHECK_AFTER)
    start = [(seen.not_before, "its start_time has not come")] if seen.not_before else []
    running = [timer for timer in _timers(state, timers) + start if timer[0] > now]
    if running:
        until, reason = max(running)
        return Wait(reason, until, is_timer=True)
    return None


def _timers(state: DataState, timers: Timers) -> list[tuple[datetime, str]]:
    found = []
    if (quiet := timers.wait_after_last_change_seconds) and state.last_change_at and state.first_change_at:
        until = state.last_change_at + timedelta(seconds=quiet)
        if timers.max_wait_seconds:
            until = min(until, state.first_change_at + timedelta(seconds=timers.max_wait_seconds))
        found.append((until, f"waiting for {words.duration(quiet)} without a change"))
    if (cooldown := timers.min_time_between_triggers_seconds) and state.last_run_ended_at:
        until = state.last_run_ended_at + timedelta(seconds=cooldown)
        found.append((until, f"cooling down for {words.duration(cooldown)} after the previous run"))
    if state.backoff_seconds and state.last_fired_at:
        until = state.last_fired_at + timedelta(seconds=state.backoff_seconds)
        found.append((until, "backing off after firing too often"))
    return found


def fired(state: DataState, max_per_minute: int, has_more: bool, now: datetime) -> DataState:
    """Past the rate, firings are spaced out, ever further, until the changes let up."""
    backoff, began_at, count = state.backoff_seconds, state.window_began_at, state.firings_in_window
    last_fired_at, last_change_at = state.last_fired_at or now, state.last_change_at or now
    calm = max(timedelta(seconds=backoff), 2 * RATE_WINDOW / max_per_minute)
    if began_at is None or now - began_at >= RATE_WINDOW:
        began_at, count = now, 0
    if last_change_at < last_fired_at and state.last_fired_at:  # Only the rest of a batch, so no loop.
        backoff = 0 if now - last_change_at > calm else backoff
    elif backoff:
        has_let_up = (state.first_change_at or now) - last_fired_at > calm
        backoff, began_at, count = 0 if has_let_up else min(2 * backoff, MAX_BACKOFF_SECONDS), now, 1
    elif (count := count + 1) > max_per_minute:
        backoff = _FIRST_BACKOFF_SECONDS
    state = replace(
        state, last_fired_at=now, window_began_at=began_at, firings_in_window=count, backoff_seconds=backoff
    )
    return emptied(state, has_more)


def emptied(state: DataState, has_more: bool) -> DataState:
    return state if has_more else replace(state, first_change_at=None, last_change_at=None)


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
    deadline = earliest(deadline_of(trigger.definition, slot), following)
    return deadline, following if set(actions_of(trigger.definition)) == {AtDeadline.ALERT} else deadline


def earliest(*times: datetime | None) -> datetime | None:
    return min(filter(None, times), default=None)
