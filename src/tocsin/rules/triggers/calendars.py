"""From a trigger's calendar keys to what they do: to its schedule, or to a trigger that has none."""

from calendar import monthrange
from collections.abc import Iterator, Mapping
from datetime import date, datetime
from typing import NamedTuple

from tocsin import schedules
from tocsin.model.business_calendar import (
    LAST,
    NAMED_CALENDAR,
    Blackout,
    Calendar,
    OnDayOff,
    end_of,
    weekday_numbers,
)
from tocsin.model.errors import Fault, InvalidError, KeyPath, suggestion
from tocsin.model.times import in_utc
from tocsin.model.trigger import TriggerDefinition
from tocsin.rules import words
from tocsin.rules.triggers.spread import window_of
from tocsin.schedules.blackouts import stretches_of
from tocsin.schedules.calendar_schedule import CalendarSchedule, under_calendar
from tocsin.schedules.holiday_data import require_known
from tocsin.schedules.local_days import bounds_of, day_of
from tocsin.schedules.timeline import TICK
from tocsin.schedules.working_days import ONE_DAY, WorkingDays

Calendars = Mapping[str, Calendar]

MAX_MOVED_A_DAY = 100
MAX_BACKFILL_YEARS = 30
_SAMPLE_YEAR = 2024
_CLOSURE_SEARCH_DAYS = 366


class Closure(NamedTuple):
    """Why nothing may start now."""

    reason: str
    until: datetime | None  # When to look again. None if it is for good.


def with_named_calendar(
    definition: TriggerDefinition, calendars: Calendars
) -> tuple[TriggerDefinition, list[Fault]]:
    """With a fresh copy of the calendar that it names, so that no rule needs the settings."""
    name = definition.calendar
    if not isinstance(name, str):
        if definition.named_calendar is None:
            return definition, []
        keys = {key: value for key, value in definition.written().items() if key != NAMED_CALENDAR}
        return TriggerDefinition.model_validate(keys | {"token": definition.token}), []
    if name not in calendars:
        hint = suggestion(name, calendars) or "; for a country or market write calendar: {holidays: US}"
        return definition, [Fault(("calendar",), f"tocsin.yaml has no calendar named '{name}'{hint}")]
    return definition.model_copy(update={NAMED_CALENDAR: calendars[name]}), []


def holiday_faults(calendar: Calendar, path: KeyPath) -> Iterator[Fault]:
    for code in calendar.holidays:
        try:
            require_known(code)
        except ValueError as error:
            yield Fault((*path, "holidays"), str(error))


def calendar_of(definition: TriggerDefinition) -> Calendar | None:
    return definition.named_calendar if isinstance(definition.calendar, str) else definition.calendar


def require_plannable(schedule: CalendarSchedule, start: datetime, end: datetime) -> None:
    """For a backfill, which would pass over the slots of an unknown year without a word."""
    first, last = day_of(start, schedule.zone), day_of(end, schedule.zone)
    if last.year - first.year > MAX_BACKFILL_YEARS:
        raise InvalidError.at(
            "end_datetime", f"under a calendar a backfill spans at most {MAX_BACKFILL_YEARS} years"
        )
    for year in range(first.year, last.year + 1):
        if schedule.days and (unknown := schedule.days.why_unknown(date(year, 1, 1))):
            raise InvalidError.at("start_datetime" if year == first.year else "end_datetime", unknown)


def end_time_of(definition: TriggerDefinition) -> datetime | None:
    """The last moment at which it may have a slot."""
    if definition.end_time is None:
        return None
    end, is_date = end_of(definition.end_time)
    return in_utc(end, schedules.zone(definition.zone)) - TICK * is_date


def under_its_calendar(base: schedules.Schedule, definition: TriggerDefinition) -> CalendarSchedule | None:
    """None if nothing restricts the schedule."""
    days, blackouts = _working_days(definition), _blackouts(definition)
    if not (days or blackouts):
        return None
    numbers = frozenset(-1 if each == LAST else int(each) for each in definition.working_day)
    return under_calendar(
        base, schedules.zone(definition.zone), days, definition.on_day_off, numbers, blackouts
    )


def closure_at(definition: TriggerDefinition, now: datetime) -> Closure | None:
    """For a trigger with no recurring schedule, which has no slots to leave out."""
    if (end := end_time_of(definition)) and now > end:
        return Closure(f"its end_time, {definition.end_time}, has passed", None)
    return _closure(definition, _working_days(definition), now)


def blackout_at(definition: TriggerDefinition, now: datetime) -> Closure | None:
    return _closure(definition, None, now)


def lasting_closure(definition: TriggerDefinition, now: datetime) -> str | None:
    """Why a trigger with no recurring schedule will start nothing for a year, if that is so."""
    closed = closure_at(definition, now)
    is_lasting = closed and (closed.until is None or closed.until - now >= ONE_DAY * _CLOSURE_SEARCH_DAYS)
    return closed.reason if closed and is_lasting else None


def key_faults(definition: TriggerDefinition, recurs: bool) -> Iterator[Fault]:
    if calendar := calendar_of(definition):
        yield from holiday_faults(calendar, ("calendar",))
    moves = definition.on_day_off in (OnDayOff.NEXT, OnDayOff.PREVIOUS)
    for key, is_given in (
        ("on_day_off", moves),
        ("working_day", definition.working_day),
        ("spread", definition.spread),
    ):
        if is_given and not recurs:
            yield Fault((key,), "needs a recurring schedule")
    if definition.working_day and definition.on_day_off is not OnDayOff.SKIP:
        yield Fault(("on_day_off",), "cannot be combined with working_day, which never falls on a day off")
    if definition.spread and definition.settings.landing_time_enabled:
        yield Fault(("spread",), "cannot be combined with a landing time, which decides the start itself")
    if 0 < definition.sla <= window_of(definition):
        yield Fault(("spread",), "must be shorter than the sla, which counts from the slot")
    start, end = definition.start_time, end_time_of(definition)
    if start and end and end < in_utc(start, schedules.zone(definition.zone)):
        yield Fault(("end_time",), "is before start_time")


def schedule_faults(schedule: CalendarSchedule) -> Iterator[Fault]:
    """Where a calendar does not suit the schedule under it."""
    base, days, zone = schedule.base, schedule.days, schedule.zone
    first = base.next_after(datetime(_SAMPLE_YEAR, 1, 1, tzinfo=zone) - TICK)
    if first is None or days is None:
        return
    moves = schedule.on_day_off in (OnDayOff.NEXT, OnDayOff.PREVIOUS)
    if moves and base.count_between(first, first + ONE_DAY) > MAX_MOVED_A_DAY:
        yield Fault(("on_day_off",), f"moves at most {MAX_MOVED_A_DAY} slots a day; use skip")
    # A schedule may leave out months. One that leaves out days would miss some months, silently.
    began = day_of(first, zone)
    month = (began.replace(day=number) for number in range(1, monthrange(began.year, began.month)[1] + 1))
    if schedule.numbers and not all(
        days.why_off(day) or base.count_between(*(edge - TICK for edge in bounds_of(day, zone)))
        for day in month
    ):
        message = "chooses the day itself, so it needs a schedule for every day, such as '0 6 * * *'"
        yield Fault(("working_day",), message)


def _working_days(definition: TriggerDefinition) -> WorkingDays | None:
    calendar = calendar_of(definition)
    if definition.on_day_off is OnDayOff.RUN:
        return None
    if calendar is None:
        is_asked_for = definition.working_day or definition.on_day_off is not OnDayOff.SKIP
        return WorkingDays() if is_asked_for else None
    return WorkingDays(
        calendar.holidays,
        frozenset((date.fromisoformat(day), name) for day, name in calendar.days_off.items()),
        None if calendar.weekend is None else weekday_numbers(calendar.weekend),
    )


def _blackouts(definition: TriggerDefinition) -> tuple[Blackout, ...]:
    calendar = calendar_of(definition)
    return definition.blackouts + (calendar.blackouts if calendar else ())


def _closure(definition: TriggerDefinition, days: WorkingDays | None, now: datetime) -> Closure | None:
    if not ((blackouts := _blackouts(definition)) or days):
        return None
    zone, reason = schedules.zone(definition.zone), None
    today = day_of(now, zone)
    for day in (today + ONE_DAY * count for count in range(_CLOSURE_SEARCH_DAYS)):
        off = days and (days.why_unknown(day) or days.why_off(day))
        for start, end, blackout in stretches_of(day, blackouts, zone):
            if end > now and not (off or blackout):
                return Closure(f"{reason}, until {words.local_time(start, zone)}", start) if reason else None
            if end > now:
                reason = reason or off or blackout
    return Closure(f"{reason}, for a year or more", now + ONE_DAY * _CLOSURE_SEARCH_DAYS)
