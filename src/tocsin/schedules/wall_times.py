"""Searches and counts a pattern's wall times, as if the clocks never changed."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from datetime import MAXYEAR, MINYEAR, date
from functools import lru_cache

from tocsin.schedules.pattern import MonthShape, Pattern
from tocsin.schedules.timeline import CALENDAR_CYCLE_YEARS, DAY, HOUR, MINUTE


class WallTimes:
    """Every matching day holds the same times, so a wall time is a day and a rank among those times."""

    def __init__(self, pattern: Pattern) -> None:
        self._pattern = pattern
        self._years: Sequence[int] = pattern.years or range(MINYEAR, MAXYEAR + 1)
        self._per_minute = len(pattern.seconds)
        self._per_hour = len(pattern.minutes) * self._per_minute
        self._per_day = len(pattern.hours) * self._per_hour
        self._days_by_shape: dict[MonthShape, tuple[int, ...]] = {}

    def first_from(self, wall: int) -> int | None:
        today, time = divmod(wall, DAY)
        rank = self._times_before(time)
        day = self._first_day_from(today if rank < self._per_day else today + 1)
        if day is None:
            return None
        return day * DAY + self._time_ranked(rank if day == today else 0)

    def last_until(self, wall: int) -> int | None:
        today, time = divmod(wall, DAY)
        rank = self._times_before(time + 1) - 1
        day = self._last_day_until(today if rank >= 0 else today - 1)
        if day is None:
            return None
        return day * DAY + self._time_ranked(rank if day == today else self._per_day - 1)

    def count(self, first: int, last: int) -> int:
        """How many wall times lie from `first` to `last`, both included."""
        total = 0
        for day in range(first // DAY, last // DAY + 1):
            if self._matches(day):
                until = min(last + 1 - day * DAY, DAY)
                total += self._times_before(until) - self._times_before(max(first - day * DAY, 0))
        return total

    def _times_before(self, time: int) -> int:
        pattern = self._pattern
        hour, minute, second = time // HOUR, time % HOUR // MINUTE, time % MINUTE
        rank = bisect_left(pattern.hours, hour) * self._per_hour
        if hour in pattern.hours:
            rank += bisect_left(pattern.minutes, minute) * self._per_minute
            if minute in pattern.minutes:
                rank += bisect_left(pattern.seconds, second)
        return rank

    def _time_ranked(self, rank: int) -> int:
        pattern = self._pattern
        return (
            pattern.hours[rank // self._per_hour] * HOUR
            + pattern.minutes[rank % self._per_hour // self._per_minute] * MINUTE
            + pattern.seconds[rank % self._per_minute]
        )

    def _matches(self, day: int) -> bool:
        on = date.fromordinal(day + 1)
        return (
            on.month in self._pattern.months
            and on.year in self._years
            and on.day in self._month(on.year, on.month)[1]
        )

    def _first_day_from(self, day: int) -> int | None:
        start, months = date.fromordinal(day + 1), self._pattern.months
        position = bisect_left(self._years, start.year)
        for year in self._years[position : position + CALENDAR_CYCLE_YEARS]:
            for month in months[bisect_left(months, start.month) :] if year == start.year else months:
                eve, days = self._month(year, month)
                if days and eve + days[-1] >= day:
                    return eve + days[bisect_left(days, day - eve)]
        return None

    def _last_day_until(self, day: int) -> int | None:
        start, months = date.fromordinal(day + 1), self._pattern.months
        position = bisect_right(self._years, start.year)
        for year in reversed(self._years[max(position - CALENDAR_CYCLE_YEARS, 0) : position]):
            for month in reversed(
                months[: bisect_right(months, start.month)] if year == start.year else months
            ):
                eve, days = self._month(year, month)
                if days and eve + days[0] <= day:
                    return eve + days[bisect_right(days, day - eve) - 1]
        return None

    def _month(self, year: int, month: int) -> tuple[int, tuple[int, ...]]:
        """The day before the month begins, and the month's matching days."""
        eve, shape = _eve_and_shape(year, month)
        days = self._days_by_shape.get(shape)
        if days is None:
            days = self._days_by_shape[shape] = self._pattern.days_in(shape)
        return eve, days


@lru_cache(maxsize=4096)
def _eve_and_shape(year: int, month: int) -> tuple[int, MonthShape]:
    first = date(year, month, 1)
    length = 31 if month == 12 else (date(year, month + 1, 1) - first).days
    return first.toordinal() - 2, MonthShape(first.weekday(), length)
