"""What a schedule trigger does when it is due."""

from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from tocsin.model.trigger import ALWAYS_ON, ONCE, CatchUp, Decision, Outcome, Trigger
from tocsin.rules import words
from tocsin.rules.runs import admission
from tocsin.rules.triggers.calendars import blackout_at, closure_at
from tocsin.rules.triggers.spread import NO_DELAY, delay_of
from tocsin.rules.triggers.state import advanced, landing_start, planned, undecided
from tocsin.rules.triggers.timetable import TICK, Timetable, is_recurring, timetable_of

# A running scheduler that is later than this has been stopped in effect, as on a laptop that slept.
MAX_LATENESS = timedelta(seconds=60)
RECHECK_AFTER = timedelta(seconds=5)
RETRY_BROKEN_AFTER = timedelta(minutes=1)  # For a trigger whose evaluation raised.
SLOTS_PER_FIRING = 20  # So that catching up keeps its transaction short.
EXCLUSIONS_PER_FIRING = 20
FILES_WERE_AWAY = "its pipeline or its entry was away from the project"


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
    excluded: tuple[Decision, ...] = ()  # Slots that its calendar left out or moved away.

    @property
    def decisions(self) -> tuple[Decision, ...]:
        """All that is to be recorded beside the slots."""
        return (self.passed_over, *self.excluded) if self.passed_over else self.excluded


@dataclass(frozen=True)
class Observation:
    watching_since: datetime  # Slots before this fell while no scheduler was running.
    capacity: int  # How many more runs may be queued now.
    obstacle: Decision | None = None  # Why nothing may start at all. Unless it is WAITING, slots pass.
    held_up_by: str | None = None  # What its slots have waited for, until now.
    lead: timedelta | None = None
    has_unfinished_run: bool = False


def fire(trigger: Trigger, seen: Observation, now: datetime) -> Firing:
    definition = trigger.definition
    assert definition is not None
    assert trigger.cursor is not None
    recurs = is_recurring(definition)
    if not recurs and (closed := closure_at(definition, now)):
        waiting = Decision(Outcome.WAITING, closed.reason, trigger.next_at, trigger.next_at)
        return Firing(replace(trigger, next_at=closed.until, due_at=closed.until), waiting)
    if seen.obstacle and recurs and seen.obstacle.outcome is not Outcome.WAITING:
        until = max(trigger.cursor, now - delay_of(trigger))
        passed_over = undecided(trigger, until, seen.obstacle.outcome, seen.obstacle.reason)
        after = advanced(trigger, until, seen.lead)
        if after.due_at and after.due_at <= now:  # Time to start for a deadline that is still ahead.
            after = replace(after, due_at=now + RECHECK_AFTER)
        return Firing(after, passed_over, excluded=_excluded(timetable_of(trigger), trigger.cursor, until))
    if seen.obstacle or seen.capacity <= 0:
        reason = seen.obstacle.reason if seen.obstacle else admission.QUEUE_IS_FULL
        waiting = Decision(Outcome.WAITING, reason, trigger.next_at, trigger.next_at)
        return Firing(replace(trigger, due_at=now + RECHECK_AFTER), waiting)
    if definition.preset == ONCE:
        at = trigger.next_at or now
        slot = Slot(at, "its one run was due", _is_punctual(at, seen, now))
        return Firing(planned(replace(trigger, spent=True), None), slots=[slot])
    if definition.preset == ALWAYS_ON:
        streak = f", after {words.counted(trigger.failures, 'failure')} in a row" if trigger.failures else ""
        slots = [] if seen.has_unfinished_run else [Slot(now, f"always on{streak}")]
        return Firing(replace(trigger, next_at=None, due_at=None), slots=slots)  # Its run's end wakes it.
    return _fire_recurring(trigger, seen, now)


def _fire_recurring(trigger: Trigger, seen: Observation, now: datetime) -> Firing:
    assert trigger.definition is not None
    assert trigger.cursor is not None
    settings, timetable, cursor = trigger.definition.settings, timetable_of(trigger), trigger.cursor
    slots: list[Slot] = []
    missed = None

    oldest = timetable.next_after(cursor)
    # A late, early or spread start can fall in a blackout although its slot does not.
    is_due = timetable.calendar and oldest and _start_of(trigger, oldest, seen) <= now
    if is_due and (closed := blackout_at(trigger.definition, now)):
        waiting = Decision(Outcome.WAITING, closed.reason, oldest, oldest)
        return Firing(replace(trigger, due_at=closed.until), waiting)
    delay = NO_DELAY
    was_away = trigger.returned_at is not None and trigger.returned_at > seen.watching_since
    seen = replace(seen, watching_since=watched_since(trigger, seen)) if was_away else seen
    if trigger.definition.spread:  # The same rules, on a clock that runs behind.
        delay = delay_of(trigger)
        now, seen = now - delay, replace(seen, watching_since=seen.watching_since - delay)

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
        if seen.held_up_by:
            cause = seen.held_up_by
        elif blackout_at(trigger.definition, oldest + delay):
            cause = "a blackout held it up"
        elif oldest < seen.watching_since:
            cause = FILES_WERE_AWAY if was_away else "the scheduler was not running"
        else:
            cause = "the scheduler was held up"
        missed = undecided(trigger, cursor, Outcome.MISSED, f"{cause}, and catch_up is {settings.catch_up}")

    while len(slots) < seen.capacity and (at := timetable.next_after(cursor)):
        if at <= now:
            is_punctual = _is_punctual(at, seen, now)
            reason = "on schedule" if is_punctual else f"late: catch_up is {settings.catch_up}"
            if delay and is_punctual:
                reason += f", spread by {words.duration(delay.total_seconds())}"
            slots.append(Slot(at, reason, is_punctual))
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
    if (calendar := timetable.calendar) is None:
        return Firing(advanced(trigger, cursor, seen.lead), missed, slots)

    if len(slots) < seen.capacity:  # So no slot is left up to now, but excluded ones may be.
        cursor = max(cursor, now)
    slots = [
        replace(slot, reason=f"{slot.reason}; {origin}") if (origin := calendar.arrival(slot.at)) else slot
        for slot in slots
    ]
    return Firing(
        advanced(trigger, cursor, seen.lead), missed, slots, _excluded(timetable, trigger.cursor, cursor)
    )


def watched_since(trigger: Trigger, seen: Observation) -> datetime:
    """The end of its latest downtime."""
    return max(seen.watching_since, trigger.returned_at or seen.watching_since)


def _start_of(trigger: Trigger, slot: datetime, seen: Observation) -> datetime:
    if trigger.definition and trigger.definition.settings.landing_time_enabled:
        return landing_start(trigger, slot, seen.lead)
    return slot + delay_of(trigger)


def _excluded(timetable: Timetable, after: datetime, until: datetime) -> tuple[Decision, ...]:
    """One decision for each reason in a row. After a long downtime the last stands for all the rest."""
    found: list[Decision] = []
    for each in timetable.exclusions(after, until):
        outcome = Outcome.ERROR if each.is_error else Outcome.SKIPPED
        if found and (found[-1].outcome, found[-1].reason) == (outcome, each.reason):
            reason = each.reason
        elif len(found) >= EXCLUSIONS_PER_FIRING and found[-1].outcome is outcome is Outcome.SKIPPED:
            reason = "on days off or in blackouts"
        else:
            found.append(Decision(outcome, each.reason, each.first, each.last, each.slots))
            continue
        found[-1] = replace(found[-1], reason=reason, last_slot=each.last, count=found[-1].count + each.slots)
    return tuple(found)


def _is_punctual(slot: datetime, seen: Observation, now: datetime) -> bool:
    return slot >= seen.watching_since and now - slot <= MAX_LATENESS
