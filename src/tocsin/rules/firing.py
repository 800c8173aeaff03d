"""What a schedule trigger does when it is due."""

from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from tocsin.model.trigger import ALWAYS_ON, ONCE, CatchUp, Decision, Outcome, Trigger
from tocsin.rules import limits, words
from tocsin.rules.timetable import TICK, is_recurring, timetable_of
from tocsin.rules.trigger_state import advanced, landing_start, planned, undecided

# A running scheduler that is later than this has been stopped in effect, as on a laptop that slept.
MAX_LATENESS = timedelta(seconds=60)
RECHECK_AFTER = timedelta(seconds=5)
SLOTS_PER_FIRING = 20  # So that catching up keeps its transaction short.


@dataclass(frozen=True)
class Slot:
    at: datetime
    reason: str
    is_punctual: bool = True  # If not, its SLA counts from the run's creation.


@dataclass(frozen=True)
class Firing:
    trigger: Trigger
    passed_over: Decision | None = None
    slots: list[Slot] = field(default_factory=list)


@dataclass(frozen=True)
class Observation:
    watching_since: datetime  # Slots before this fell while no scheduler was running.
    room: int  # How many more runs may be queued now.
    obstacle: Decision | None = None  # Why nothing may start at all.
    lead: timedelta | None = None
    has_unfinished_run: bool = False


def fire(trigger: Trigger, seen: Observation, now: datetime) -> Firing:
    definition = trigger.definition
    assert definition is not None
    assert trigger.cursor is not None
    if seen.obstacle and is_recurring(definition):
        passed_over = undecided(trigger, now, seen.obstacle.outcome, seen.obstacle.reason)
        after = advanced(trigger, max(trigger.cursor, now), seen.lead)
        if after.due_at and after.due_at <= now:  # Time to start for a deadline that is still ahead.
            after = replace(after, due_at=now + RECHECK_AFTER)
        return Firing(after, passed_over)
    if seen.obstacle or seen.room <= 0:
        reason = seen.obstacle.reason if seen.obstacle else limits.QUEUE_IS_FULL
        waiting = Decision(Outcome.WAITING, reason, trigger.next_at, trigger.next_at)
        return Firing(replace(trigger, due_at=now + RECHECK_AFTER), waiting)
    if definition.preset == ONCE:
        at = trigger.next_at or now
        slot = Slot(at, "its one run was due", _is_punctual(at, seen, now))
        return Firing(planned(replace(trigger, spent=True), None), slots=[slot])
    if definition.preset == ALWAYS_ON:
        after = f", after {words.counted(trigger.failures, 'failure')} in a row" if trigger.failures else ""
        slots = [] if seen.has_unfinished_run else [Slot(now, f"always on{after}")]
        return Firing(replace(trigger, next_at=None, due_at=None), slots=slots)  # Its run's end wakes it.
    return _fire_recurring(trigger, seen, now)


def _fire_recurring(trigger: Trigger, seen: Observation, now: datetime) -> Firing:
    assert trigger.definition is not None
    assert trigger.cursor is not None
    settings, timetable, cursor = trigger.definition.settings, timetable_of(trigger), trigger.cursor
    slots: list[Slot] = []
    missed = None

    oldest = timetable.next_after(cursor)
    if oldest and trigger.first_enabled_at and oldest <= trigger.first_enabled_at:
        initial = Slot(oldest, "initial run for the current period", is_punctual=False)
        return Firing(advanced(trigger, oldest, seen.lead), slots=[initial])
    if (
        oldest
        and oldest <= now
        and not _is_punctual(oldest, seen, now)
        and settings.catch_up is not CatchUp.ALL
    ):
        latest = timetable.last_up_to(now) or oldest
        runs_latest = settings.catch_up is CatchUp.LATEST or _is_punctual(latest, seen, now)
        cursor = latest - TICK if runs_latest else latest
        cause = (
            "the scheduler was not running" if oldest < seen.watching_since else "the scheduler was held up"
        )
        missed = undecided(trigger, cursor, Outcome.MISSED, f"{cause}, and catch_up is {settings.catch_up}")

    while len(slots) < seen.room and (at := timetable.next_after(cursor)):
        if at <= now:
            is_punctual = _is_punctual(at, seen, now)
            slots.append(
                Slot(
                    at,
                    "on schedule" if is_punctual else f"late: catch_up is {settings.catch_up}",
                    is_punctual,
                )
            )
        elif settings.landing_time_enabled and landing_start(trigger, at, seen.lead) <= now:
            basis = (
                "no history yet"
                if seen.lead is None
                else f"allowing {words.duration(seen.lead.total_seconds())}"
            )
            slots.append(Slot(at, f"early, to land on time ({basis})"))
        else:
            break
        cursor = at
    return Firing(advanced(trigger, cursor, seen.lead), missed, slots)


def _is_punctual(slot: datetime, seen: Observation, now: datetime) -> bool:
    return slot >= seen.watching_since and now - slot <= MAX_LATENESS
