"""Lays a pattern's wall times on a zone's real time, one span of even clock at a time."""

from datetime import datetime, tzinfo
from functools import lru_cache
from typing import Literal, get_args

from tocsin.schedules.base import Schedule
from tocsin.schedules.clock_changes import Pass, Span, offset_at, span_at
from tocsin.schedules.dialects import Dialect, parse
from tocsin.schedules.english import describe_pattern, with_zone
from tocsin.schedules.pattern import Pattern
from tocsin.schedules.timeline import (
    CALENDAR_CYCLE_YEARS,
    DAY,
    FIRST_INSTANT,
    LAST_INSTANT,
    instant_before,
    instant_of,
    moment_at,
)
from tocsin.schedules.wall_times import WallTimes
from tocsin.schedules.zones import zone

DstRule = Literal["standard", "quartz"]

# Ends the search for a pattern whose every time falls in a gap.
_HORIZON = CALENDAR_CYCLE_YEARS * 366 * DAY


@lru_cache(maxsize=4096)
def cron(
    expression: str, timezone: str = "UTC", dialect: Dialect = "unix", dst: DstRule = "standard"
) -> "CronSchedule":
    """The schedule that a preset or cron expression stands for. Raises ValueError, saying what to change."""
    if dst not in get_args(DstRule):
        raise ValueError(f"unknown daylight saving rule {dst!r}; use 'standard' or 'quartz'")
    return CronSchedule(expression, parse(expression, dialect), zone(timezone), dst)


class CronSchedule(Schedule):
    def __init__(self, expression: str, pattern: Pattern, zone: tzinfo, dst: DstRule) -> None:
        self.expression = expression
        self._pattern = pattern
        self._walls = WallTimes(pattern)
        self._zone = zone
        self._makes_up_gaps = dst == "standard" and not pattern.is_rhythm
        self._silent_pass = Pass.FIRST if dst == "quartz" else None if pattern.is_rhythm else Pass.SECOND

    def __repr__(self) -> str:
        return f"<CronSchedule {self.expression!r} in {self._zone}>"

    def describe(self) -> str:
        return with_zone(describe_pattern(self._pattern), self._zone)

    def next_after(self, moment: datetime) -> datetime | None:
        cursor = self._search_start(moment)
        limit = min(cursor + _HORIZON, LAST_INSTANT) if self._pattern.years is None else LAST_INSTANT
        while cursor <= limit:
            span = span_at(self._zone, cursor)
            if cursor == span.first and self._makes_up(span):
                return moment_at(cursor)
            wall = self._walls.first_from(cursor + span.offset)
            if wall is not None and wall - span.offset <= span.last and self._fires_in(span):
                return moment_at(wall - span.offset) if wall - span.offset <= LAST_INSTANT else None
            cursor = span.last + 1
            # A first pass is about to be replayed, so what lies ahead on the clock says nothing yet.
            if span.fold_pass is not Pass.FIRST:
                if wall is None:
                    return None
                cursor = max(cursor, wall - DAY)
        return None

    def last_before(self, moment: datetime) -> datetime | None:
        cursor = min(instant_before(moment), LAST_INSTANT)
        limit = max(cursor - _HORIZON, FIRST_INSTANT) if self._pattern.years is None else FIRST_INSTANT
        while cursor >= limit:
            span = span_at(self._zone, cursor)
            wall = self._walls.last_until(cursor + span.offset)
            if wall is not None and wall - span.offset >= span.first and self._fires_in(span):
                return moment_at(wall - span.offset) if wall - span.offset >= FIRST_INSTANT else None
            if self._makes_up(span):
                return moment_at(span.first)
            cursor = span.first - 1
            if span.fold_pass is not Pass.SECOND:
                if wall is None:
                    return None
                cursor = min(cursor, wall + DAY)
        return None

    def count_between(self, after: datetime, until: datetime) -> int:
        cursor, last = self._search_start(after), min(instant_of(until), LAST_INSTANT)
        total = 0
        while cursor <= last:
            span = span_at(self._zone, cursor)
            if cursor == span.first and self._makes_up(span):
                # One slot, even if the gap's end is a time of the pattern too.
                total += 1
                cursor += 1
            if self._fires_in(span):
                total += self._walls.count(cursor + span.offset, min(span.last, last) + span.offset)
            cursor = span.last + 1
        return total

    def time_of_day(self, slot: datetime, zone: tzinfo) -> int:
        instant = instant_of(slot)
        span = span_at(self._zone, instant)
        if instant == span.first and self._makes_up(span):
            return (self._walls.first_from(instant + span.offset - span.gap_before) or 0) % DAY
        return super().time_of_day(slot, zone)

    def _search_start(self, moment: datetime) -> int:
        start = max(instant_of(moment) + 1, FIRST_INSTANT)
        if self._silent_pass is Pass.FIRST and start <= LAST_INSTANT:
            span = span_at(self._zone, start)
            if span.fold_pass is Pass.FIRST:
                # Quartz searches from the time on the clock, and reads a repeated time as its second pass.
                return start + span.offset - offset_at(self._zone, start + DAY)
        return start

    def _fires_in(self, span: Span) -> bool:
        return span.fold_pass is not self._silent_pass

    def _makes_up(self, span: Span) -> bool:
        """Whether the span opens with a slot that stands in for times lost to a gap."""
        if not (span.gap_before and self._makes_up_gaps):
            return False
        gap_end = span.first + span.offset
        return self._walls.count(gap_end - span.gap_before, gap_end - 1) > 0
