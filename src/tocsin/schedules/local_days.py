"""A zone's days, and times on them. A time that the clock skips or repeats is when it is first reached."""

from datetime import date, datetime, timedelta, tzinfo
from functools import lru_cache

from tocsin.schedules.clock_changes import first_instant_reaching
from tocsin.schedules.timeline import DAY, FIRST_INSTANT, LAST_INSTANT, instant_of, moment_at

# Clocks change by, and at, a whole number of these.
_CHANGE_STEP = timedelta(minutes=15)


@lru_cache(maxsize=8192)
def time_on(day: date, seconds: int, zone: tzinfo) -> datetime:
    """When the clock reaches so many seconds past the day's midnight."""
    return moment_at(first_instant_reaching(zone, (day.toordinal() - 1) * DAY + seconds))


def bounds_of(day: date, zone: tzinfo) -> tuple[datetime, datetime]:
    """Its first instant, and the next day's."""
    return time_on(day, 0, zone), time_on(day, DAY, zone)


def day_of(moment: datetime, zone: tzinfo) -> date:
    moment = moment_at(min(max(instant_of(moment), FIRST_INSTANT), LAST_INSTANT))
    day = moment.astimezone(zone).date()
    # A clock that is set back across midnight does not bring yesterday back.
    return day + timedelta(days=1) if moment >= time_on(day, DAY, zone) else day


def hours_between(start: datetime, end: datetime, zone: tzinfo) -> list[datetime]:
    """When each hour of the clock begins, in UTC. An hour that the clock repeats comes twice."""
    hours: dict[object, datetime] = {}
    while start < end:
        local = start.astimezone(zone)
        hours.setdefault((local.date(), local.hour, local.utcoffset()), start)
        start += _CHANGE_STEP
    return list(hours.values())
