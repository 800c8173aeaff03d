"""The days or hours that the status is shown for."""

from datetime import date, datetime, timedelta, tzinfo

from tocsin.model.errors import InvalidError
from tocsin.model.fields import Choice
from tocsin.model.status import YEARS
from tocsin.model.times import in_utc, parse_time
from tocsin.rules.triggers.timetable import TICK
from tocsin.schedules.local_days import bounds_of, day_of, hours_between

DEFAULT_DAYS = 7
MAX_DAYS = 400
MAX_DAYS_BY_HOUR = 14


class ColumnUnit(Choice):
    DAY = "day"
    HOUR = "hour"


def span_asked(
    first: str | None, last: str | None, days: int | None, zone: tzinfo, now: datetime
) -> tuple[datetime, datetime]:
    """Both ends are included, and a bare date stands for its whole day."""
    if first and days:
        raise InvalidError.at("days", "cannot be combined with from")
    end = _bounds(last, "to", zone)[1] if last else bounds_of(day_of(now, zone), zone)[1] - TICK
    if first:
        start = _bounds(first, "from", zone)[0]
    else:
        start = bounds_of(day_of(end, zone) - timedelta(days=(days or DEFAULT_DAYS) - 1), zone)[0]
    if end < start:
        raise InvalidError.at("from", "is after to" if last else "is in the future")
    if (day_of(end, zone) - day_of(start, zone)).days >= MAX_DAYS:
        raise InvalidError.at("from", f"the range may hold at most {MAX_DAYS} days")
    return start, end


def _bounds(text: str, field: str, zone: tzinfo) -> tuple[datetime, datetime]:
    try:
        time = parse_time(text)
    except ValueError as error:
        raise InvalidError.at(field, str(error)) from None
    if time.year not in YEARS:
        raise InvalidError.at(field, f"the year must be from {YEARS[0]} to {YEARS[-1]}")
    try:
        start, following = bounds_of(date.fromisoformat(text.strip()), zone)
    except ValueError:
        return in_utc(time, zone), in_utc(time, zone)
    return start, following - TICK


def columns_of(
    start: datetime, end: datetime, unit: ColumnUnit, zone: tzinfo
) -> list[tuple[datetime, datetime]]:
    """The first and last instant of each. The outer two are cut to the span."""
    first, last = day_of(start, zone), day_of(end, zone)
    days = [bounds_of(first + timedelta(days=each), zone)[0] for each in range((last - first).days + 1)]
    if unit is ColumnUnit.HOUR and len(days) > MAX_DAYS_BY_HOUR:
        raise InvalidError.at("by", f"hours are shown for at most {MAX_DAYS_BY_HOUR} days")
    later = hours_between(days[0], end + TICK, zone) if unit is ColumnUnit.HOUR else days
    starts = sorted({start, *(each for each in later if each > start)})
    return list(zip(starts, [*(each - TICK for each in starts[1:]), end], strict=True))
