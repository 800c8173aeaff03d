"""Schedules that repeat at a fixed interval from an anchor."""

from abc import abstractmethod
from calendar import monthrange
from datetime import date, datetime, timedelta, tzinfo
from typing import Literal, get_args

from tocsin.schedules.base import Schedule
from tocsin.schedules.clock_changes import first_instant_reaching, offset_at
from tocsin.schedules.english import every, with_zone
from tocsin.schedules.timeline import (
    DAY,
    FIRST_INSTANT,
    FIRST_YEAR,
    HOUR,
    LAST_INSTANT,
    LAST_YEAR,
    MINUTE,
    SECOND,
    TICK,
    instant_of,
    moment_at,
    since_epoch,
)
from tocsin.schedules.zones import zone

Unit = Literal["second", "minute", "hour", "day", "week", "month", "year"]

_SECONDS = {"second": 1, "minute": MINUTE, "hour": HOUR}
_DAYS = {"day": 1, "week": 7}
_MONTHS = {"month": 1, "year": 12}
_NEVER = LAST_INSTANT + 1


def periodic(interval: int, unit: Unit, anchor: datetime, timezone: str = "UTC") -> Schedule:
    """Slots at `anchor` and every `interval` units from it.

    Hours and shorter are real time. Days and longer keep the anchor's wall-clock time in the zone.
    """
    if interval < 1:
        raise ValueError(f"the interval must be 1 or more, not {interval}")
    if unit not in get_args(Unit):
        raise ValueError(f"unknown unit {unit!r}; use one of {', '.join(get_args(Unit))}")
    if not FIRST_INSTANT <= instant_of(anchor) <= LAST_INSTANT:
        raise ValueError(f"the start {anchor.isoformat()} is outside the years {FIRST_YEAR} to {LAST_YEAR}")
    kind = _RealTime if unit in _SECONDS else _Days if unit in _DAYS else _Months
    return kind(interval, unit, anchor, zone(timezone))


class _Periodic(Schedule):
    """Slots are numbered from the anchor, 0, and each is computed from it, so nothing drifts."""

    def __init__(self, interval: int, unit: Unit, anchor: datetime, zone: tzinfo) -> None:
        self._interval = interval
        self._unit = unit
        self._zone = zone
        self._anchor, self._fraction = divmod(since_epoch(anchor), SECOND)
        self._anchor_wall = self._anchor + offset_at(zone, self._anchor)

    @abstractmethod
    def _instant(self, number: int) -> int:
        """When the slot with this number falls."""

    @abstractmethod
    def _estimate(self, instant: int) -> int:
        """The number of a slot close to the instant."""

    def __repr__(self) -> str:
        return f"<Schedule {self.describe()!r}>"

    def describe(self) -> str:
        start = moment_at(self._anchor_wall).replace(tzinfo=None)
        shown = start.isoformat(" ", "seconds" if start.second else "minutes")
        return with_zone(f"{every(self._interval, self._unit)}, starting {shown}", self._zone)

    def next_after(self, moment: datetime) -> datetime | None:
        return self._slot(self._count_until(since_epoch(moment)))

    def last_before(self, moment: datetime) -> datetime | None:
        count = self._count_until(since_epoch(moment) - TICK)
        return self._slot(count - 1) if count else None

    def count_between(self, after: datetime, until: datetime) -> int:
        return max(self._count_until(since_epoch(until)) - self._count_until(since_epoch(after)), 0)

    def time_of_day(self, slot: datetime, zone: tzinfo) -> int:
        return super().time_of_day(slot, zone) if self._unit in _SECONDS else self._anchor_wall % DAY

    def _slot(self, number: int) -> datetime | None:
        instant = self._instant(number)
        return moment_at(instant) + self._fraction if instant <= LAST_INSTANT else None

    def _count_until(self, elapsed: timedelta) -> int:
        instant = min((elapsed - self._fraction) // SECOND, LAST_INSTANT)
        if instant < self._anchor:
            return 0
        number = max(self._estimate(instant), 0)
        while self._instant(number) > instant:
            number -= 1
        while self._instant(number + 1) <= instant:
            number += 1
        return number + 1

    def _instant_on(self, day: int) -> int:
        """When the anchor's time of day falls on that day."""
        wall = day * DAY + self._anchor_wall % DAY
        if wall > LAST_INSTANT + DAY:
            return _NEVER
        # An anchor on a fold's second pass stays there.
        return max(first_instant_reaching(self._zone, wall), self._anchor)


class _RealTime(_Periodic):
    def _instant(self, number: int) -> int:
        return self._anchor + number * self._interval * _SECONDS[self._unit]

    def _estimate(self, instant: int) -> int:
        return (instant - self._anchor) // (self._interval * _SECONDS[self._unit])


class _Days(_Periodic):
    def _instant(self, number: int) -> int:
        return self._instant_on(self._anchor_wall // DAY + number * self._interval * _DAYS[self._unit])

    def _estimate(self, instant: int) -> int:
        return (instant - self._anchor) // (self._interval * _DAYS[self._unit] * DAY)


class _Months(_Periodic):
    def _instant(self, number: int) -> int:
        start = moment_at(self._anchor_wall)
        years, month = divmod(start.month - 1 + number * self._interval * _MONTHS[self._unit], 12)
        year = start.year + years
        if year > date.max.year:
            return _NEVER
        day = min(start.day, monthrange(year, month + 1)[1])
        return self._instant_on(date(year, month + 1, day).toordinal() - 1)

    def _estimate(self, instant: int) -> int:
        start, end = moment_at(self._anchor), moment_at(instant)
        months = (end.year - start.year) * 12 + end.month - start.month
        return months // (self._interval * _MONTHS[self._unit])
