"""A day on a zone's clock, which may have more or fewer than 24 hours."""

from datetime import UTC, date, datetime, time, timedelta, tzinfo

# Clocks change by, and at, a whole number of these.
_STEP = timedelta(minutes=15)


def midnight(day: date, zone: tzinfo) -> datetime:
    """The day's first instant, in UTC."""
    return datetime.combine(day, time(), zone).astimezone(UTC)


def hours_between(start: datetime, end: datetime, zone: tzinfo) -> list[datetime]:
    """When each hour of the clock begins, in UTC. An hour that the clock repeats comes twice."""
    hours: dict[object, datetime] = {}
    while start < end:
        local = start.astimezone(zone)
        hours.setdefault((local.date(), local.hour, local.utcoffset()), start)
        start += _STEP
    return list(hours.values())
