"""Blackout windows, laid on a zone's days."""

from collections.abc import Iterator
from datetime import date, datetime, timedelta, tzinfo
from functools import lru_cache
from typing import NamedTuple

from tocsin.model.business_calendar import Blackout, Repeat, day_of_year_in, end_of, weekday_numbers
from tocsin.model.conditions import time_of_day_in
from tocsin.model.times import in_utc, parse_time
from tocsin.schedules.local_days import bounds_of, time_on
from tocsin.schedules.timeline import DAY, HOUR, MINUTE


class Stretch(NamedTuple):
    """From `start` until before `end`."""

    start: datetime
    end: datetime
    blackout: str | None  # As a reason. None if the stretch is open.


@lru_cache(maxsize=8192)
def stretches_of(day: date, blackouts: tuple[Blackout, ...], zone: tzinfo) -> tuple[Stretch, ...]:
    """The whole day, in order. Where windows overlap, the one that began first gives the reason."""
    cursor, midnight = bounds_of(day, zone)
    windows = [
        (start, min(end, midnight), _reason(each))
        for each in blackouts
        for start, end in _windows(each, day, zone)
    ]
    found = []
    for start, end, reason in sorted(windows):
        if end > max(start, cursor):
            if start > cursor:
                found.append(Stretch(cursor, start, None))
            found.append(Stretch(max(start, cursor), end, reason))
            cursor = end
    return (*found, Stretch(cursor, midnight, None)) if cursor < midnight else tuple(found)


def _windows(blackout: Blackout, day: date, zone: tzinfo) -> Iterator[tuple[datetime, datetime]]:
    """Those that may touch the day."""
    start, end = blackout.start or "00:00", blackout.end or "00:00"
    if span := _one_off(blackout, zone):
        yield span
    elif (first := day_of_year_in(start)) and (last := day_of_year_in(end)):
        today = day.month, day.day
        if first <= today <= last if first <= last else not last < today < first:
            yield bounds_of(day, zone)
    else:
        opens, closes = _seconds(start), _seconds(end)
        for began in (day - timedelta(days=1), day):
            if not blackout.days or began.weekday() in weekday_numbers(blackout.days):
                yield time_on(began, opens, zone), time_on(began, closes + DAY * (closes <= opens), zone)


@lru_cache(maxsize=1024)
def _one_off(blackout: Blackout, zone: tzinfo) -> tuple[datetime, datetime] | None:
    if blackout.repeat is Repeat.NEVER and blackout.start and blackout.end:
        return _instant(parse_time(blackout.start), zone), _instant(end_of(blackout.end)[0], zone)
    return None


def _instant(time: datetime, zone: tzinfo) -> datetime:
    return in_utc(time, zone) if time.tzinfo else time_on(time.date(), _seconds(f"{time:%H:%M:%S}"), zone)


@lru_cache(maxsize=1024)
def _seconds(time_of_day: str) -> int:
    hour, minute, second = time_of_day_in(time_of_day) or ()
    return hour * HOUR + minute * MINUTE + second


def _reason(blackout: Blackout) -> str:
    days = ", ".join(map(str.title, blackout.days))
    span = f"{blackout.start} to {blackout.end}" if blackout.start else ""
    return f"in a blackout: {blackout.reason or f'{days} {span}'.strip()}"
