"""From a trigger's definition to its slots."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache
from typing import cast

from tocsin import schedules
from tocsin.model.business_calendar import CALENDAR_KEYS
from tocsin.model.errors import Fault, InvalidError, suggestion
from tocsin.model.times import in_utc
from tocsin.model.trigger import (
    ALWAYS_ON,
    ONCE,
    PERIODIC_KEYS,
    QUARTZ_KEYS,
    TIMING_KEYS,
    ZONE_KEYS,
    Trigger,
    TriggerDefinition,
    TriggerType,
)
from tocsin.rules.triggers import calendars
from tocsin.rules.triggers.conditions import described
from tocsin.schedules import timeline
from tocsin.schedules.calendar_schedule import CalendarSchedule, Exclusion

TICK = timeline.TICK
_ANY_TIME = datetime(2000, 1, 1, tzinfo=UTC)
_LEAP_YEAR_LONG_AGO = 1896
_PRESET_UNITS: dict[str | None, schedules.Unit] = {
    "@hourly": "hour",
    "@daily": "day",
    "@weekly": "week",
    "@monthly": "month",
}


@dataclass(frozen=True)
class Timetable:
    """A schedule, less its slots before `start` and after `end`."""

    schedule: schedules.Schedule
    start: datetime | None = None
    end: datetime | None = None
    calendar: CalendarSchedule | None = None  # The schedule again, if a business calendar shapes it.

    def next_after(self, moment: datetime) -> datetime | None:
        slot = _next_after(self.schedule, self._floor(moment).astimezone(UTC))
        return None if self.end and slot and slot > self.end else slot

    def last_up_to(self, moment: datetime) -> datetime | None:
        slot = self.schedule.last_before(self._ceiling(moment) + TICK)
        return None if slot and self.start and slot < self.start else slot

    def count_between(self, after: datetime, until: datetime) -> int:
        after, until = self._floor(after), self._ceiling(until)
        return self.schedule.count_between(after, until) if until > after else 0

    def exclusions(self, after: datetime, until: datetime | None) -> Iterator[Exclusion]:
        """The slots in `(after, until]` that the calendar leaves out or moves away, in order."""
        if self.calendar is None:
            return iter(())
        return self.calendar.exclusions(self._floor(after), self._ceiling(until) if until else self.end)

    def exclusion_at(self, slot: datetime) -> Exclusion | None:
        return next(self.exclusions(slot - TICK, slot), None)

    def _ceiling(self, moment: datetime) -> datetime:
        return min(moment, self.end) if self.end else moment

    def _floor(self, moment: datetime) -> datetime:
        return max(moment, self.start - TICK) if self.start else moment


@lru_cache(maxsize=8192)
def _next_after(schedule: schedules.Schedule, moment: datetime) -> datetime | None:
    """One firing asks this several times, and the triggers that are due together mostly ask the same."""
    return schedule.next_after(moment)


class _ByIdentity:
    """A cache key for a definition, which has no hash."""

    __slots__ = ("definition",)

    def __init__(self, definition: TriggerDefinition) -> None:
        self.definition = definition

    def __hash__(self) -> int:
        return id(self.definition)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _ByIdentity) and other.definition is self.definition


def require_zone(name: str, field: str) -> tzinfo:
    """For a zone that a request names in that field."""
    try:
        return schedules.zone(name)
    except ValueError as error:
        raise InvalidError.at(field, str(error)) from None


def in_zone(time: datetime, zone: str) -> datetime:
    """A time in UTC. One written without an offset is read in `zone`."""
    return in_utc(time, schedules.zone(zone))


def start_of(definition: TriggerDefinition) -> datetime | None:
    return definition.start_time and in_zone(definition.start_time, definition.zone)


def is_recurring(definition: TriggerDefinition) -> bool:
    return definition.type is TriggerType.SCHEDULE and definition.preset not in (ONCE, ALWAYS_ON)


def timetable_of(trigger: Trigger) -> Timetable:
    assert trigger.definition is not None
    return _timetable_of(_ByIdentity(trigger.definition), trigger.first_enabled_at or trigger.created_at)


@lru_cache(maxsize=4096)
def _timetable_of(key: _ByIdentity, anchor: datetime) -> Timetable:
    return timetable(key.definition, anchor)


def timetable(
    definition: TriggerDefinition, anchor: datetime, reaching_back_to: datetime | None = None
) -> Timetable:
    """For a recurring trigger. A periodic one without a start time counts from `anchor`."""
    base = _own_schedule(definition, anchor, reaching_back_to)
    calendar = calendars.under_its_calendar(base, definition)
    return Timetable(calendar or base, start_of(definition), calendars.end_time_of(definition), calendar)


def _own_schedule(
    definition: TriggerDefinition, anchor: datetime, reaching_back_to: datetime | None
) -> schedules.Schedule:
    start, zone = start_of(definition), definition.zone
    if every := definition.first(PERIODIC_KEYS):
        unit = cast(schedules.Unit, every.unit.lower().removesuffix("s"))
        return _periodic(every.interval, unit, start or anchor, zone, reaching_back_to)
    if start and definition.settings.landing_time_enabled and definition.preset in _PRESET_UNITS:
        # A preset has no time of day to land by, so the start time gives it one.
        return _periodic(1, _PRESET_UNITS[definition.preset], start, zone, reaching_back_to)
    dialect: schedules.Dialect = "quartz" if definition.given(QUARTZ_KEYS) else "unix"
    return schedules.cron(definition.first(TIMING_KEYS), zone, dialect, definition.dst.value)


@lru_cache(maxsize=4096)
def _periodic(
    interval: int, unit: schedules.Unit, anchor: datetime, zone: str, reaching_back_to: datetime | None
) -> schedules.Schedule:
    """A backfill needs the slots that the schedule would have had before its anchor."""
    if reaching_back_to and reaching_back_to < anchor:
        local = anchor.astimezone(schedules.zone(zone))
        if unit == "month":
            anchor = local.replace(year=_LEAP_YEAR_LONG_AGO)
        else:
            step = timedelta(**{f"{unit}s": interval})
            # Arithmetic in the zone keeps the time on the clock face; in UTC it keeps real time.
            start = local if unit in ("day", "week") else anchor
            anchor = start - step * ((anchor - reaching_back_to) // step)
    return schedules.periodic(interval, unit, anchor, zone)


def timing_of(definition: TriggerDefinition | None) -> object:
    """Equal for two definitions that have the same slots."""
    return definition and (
        definition.frequency,
        definition.zone,
        definition.dst,
        definition.start_time,
        definition.settings.landing_time_enabled,
        *(getattr(definition, key) for key in CALENDAR_KEYS),
    )


def timing_faults(definition: TriggerDefinition) -> list[Fault]:
    try:
        schedules.zone(definition.zone)
    except ValueError as error:
        return [Fault(next(iter(definition.given(ZONE_KEYS))), str(error))]
    if definition.combined and definition.settings.landing_time_enabled:
        message = "a run cannot both start early and wait for conditions; use a deadline and an sla"
        return [Fault(("settings", "landing_time_enabled"), message)]
    if faults := list(calendars.key_faults(definition, is_recurring(definition))):
        return faults
    if not is_recurring(definition):
        if (definition.preset or definition.timers) and definition.settings.landing_time_enabled:
            return [Fault(("settings", "landing_time_enabled"), "a landing time needs a recurring schedule")]
        return []
    try:
        # Without its start time, which would cut short the month that stands for all.
        calendar = timetable(definition.model_copy(update={"start_time": None}), _ANY_TIME).calendar
    except ValueError as error:
        message = str(error)
        typed = (definition.schedule_interval or "").strip()
        if hint := suggestion(typed, [*schedules.PRESETS, ONCE, ALWAYS_ON]):
            message = f"'{typed}' is not a frequency{hint}"
        return [Fault(next(iter(definition.given(TIMING_KEYS))), message)]
    return list(calendars.schedule_faults(calendar)) if calendar else []


def _slots_in_words(definition: TriggerDefinition, anchor: datetime) -> str:
    until = f", until {definition.end_time}" if definition.end_time else ""
    spread = f", starting within {definition.spread}" if definition.spread else ""
    return timetable(definition, anchor).schedule.describe() + until + spread


def describe(definition: TriggerDefinition, anchor: datetime) -> str | None:
    """The schedule in plain English."""
    if is_recurring(definition):
        slots = _slots_in_words(definition, anchor)
        if not definition.combined:
            return slots
        deadline = f" (deadline {definition.deadline})" if definition.deadline else ""
        return (
            f"{slots}, {'once' if definition.when else 'only if'} " + described(definition.needs) + deadline
        )
    if definition.timers:
        return "When " + described(definition.needs)
    return {ONCE: "Once", ALWAYS_ON: "Again whenever its run ends"}.get(definition.preset or "")
