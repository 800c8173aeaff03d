"""A schedule under a business calendar: some of its slots are left out, and some move to another day."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, timedelta, tzinfo
from functools import lru_cache
from itertools import groupby, islice, takewhile
from typing import NamedTuple

from tocsin.model.business_calendar import Blackout, OnDayOff
from tocsin.schedules.base import Schedule
from tocsin.schedules.blackouts import stretches_of
from tocsin.schedules.local_days import bounds_of, day_of, time_on
from tocsin.schedules.timeline import TICK
from tocsin.schedules.working_days import MAX_MOVE_DAYS, ONE_DAY, WorkingDays

# A search gives up after this many days whose slots are all left out, or this long after the first of them.
SEARCH_DAYS = 1100
_SEARCH_SPAN = timedelta(days=30 * 366)
_STEPS = {OnDayOff.NEXT: ONE_DAY, OnDayOff.PREVIOUS: -ONE_DAY}
_TRUST_A_VAIN_SEARCH = timedelta(days=30)


class Exclusion(NamedTuple):
    """Slots in a row that do not run when the schedule alone would have them."""

    first: datetime
    last: datetime
    slots: int
    reason: str
    is_error: bool = False  # Nobody chose this: the calendar cannot tell.


class _Day(NamedTuple):
    open: tuple[tuple[datetime, datetime], ...]  # The schedule's own slots count in these.
    origins: dict[datetime, datetime]  # For each slot that others moved to, the first of those.
    added: tuple[datetime, ...]  # Those of them that the schedule lacks.


@dataclass(frozen=True, eq=False)
class CalendarSchedule(Schedule):
    base: Schedule
    zone: tzinfo
    days: WorkingDays | None  # None if every day will do.
    on_day_off: OnDayOff
    numbers: frozenset[int]  # If any, only these working days of a month have slots at all.
    blackouts: tuple[Blackout, ...]

    def next_after(self, moment: datetime) -> datetime | None:
        vain = _vain_searches(self)
        if any(timedelta(0) <= moment - began <= _TRUST_A_VAIN_SEARCH for began in vain):
            return None
        for day in self._targets(_searched(self._days_from(self._first_origin(moment)))):
            plan = _plan(self, day)
            found = [slot for slot in plan.added if slot > moment]
            for start, end in plan.open:
                if end > moment and (slot := self.base.next_after(max(moment, start - TICK))) and slot < end:
                    return min([slot, *found])
            if found:
                return found[0]
        vain[:] = [moment]
        return None

    def last_before(self, moment: datetime) -> datetime | None:
        for day in self._targets(_searched(self._days_back_from(self._last_origin(moment)))):
            plan = _plan(self, day)
            found = [slot for slot in plan.added if slot < moment]
            for start, end in reversed(plan.open):
                if start < moment and (slot := self.base.last_before(min(moment, end))) and slot >= start:
                    return max([slot, *found])
            if found:
                return found[-1]
        return None

    def count_between(self, after: datetime, until: datetime) -> int:
        total = 0
        for day in self._targets(self._days_within(self._first_origin(after), self._last_origin(until))):
            plan = _plan(self, day)
            total += sum(after < slot <= until for slot in plan.added)
            for start, end in plan.open:
                total += self.base.count_between(max(after, start - TICK), min(until, end - TICK))
        return total

    def describe(self) -> str:
        parts = [self.base.describe()]
        if self.days:
            which = f" ({text})" if (text := self.days.describe()) else ""
            if self.numbers:
                names = " and ".join(map(_ordinal, sorted(self.numbers, key=lambda each: (each < 0, each))))
                parts.append(f"on the {names} working day of the month{which}")
            elif self.on_day_off in _STEPS:
                parts.append(f"moved from a day off to the {self.on_day_off} working day{which}")
            else:
                parts.append(f"on working days only{which}")
        if count := len(self.blackouts):
            parts.append(f"outside {count} blackouts" if count > 1 else "outside a blackout")
        return ", ".join(parts)

    def exclusions(self, after: datetime, until: datetime | None) -> Iterator[Exclusion]:
        """In order, of the schedule's own slots in `(after, until]`. With no end, as far as a search goes."""
        today = day_of(after, self.zone)
        days = (
            self._days_within(today, day_of(until, self.zone)) if until else _searched(self._days_from(today))
        )
        for day in days:
            start, end = bounds_of(day, self.zone)
            yield from self._excluded(day, max(after, start - TICK), min(until or end, end - TICK))

    def arrival(self, slot: datetime) -> str | None:
        """Where a slot came from, if one was moved to this time."""
        plan = _plan(self, day_of(slot, self.zone))
        if not (self.days and (origin := plan.origins.get(slot))):
            return None
        day = day_of(origin, self.zone)
        how = "moved from" if slot in plan.added else "also for the slot moved from"
        return f"{how} {day:%a %Y-%m-%d}, {self.days.why_off(day)}"

    def _excluded(self, day: date, after: datetime, until: datetime) -> Iterator[Exclusion]:
        """Within the one day."""
        days = self.days
        if days and (unknown := days.why_unknown(day)):
            yield from self._all_of(after, until, unknown, is_error=True)
        elif days and self.numbers and not days.is_numbered(day, self.numbers):
            return
        elif days and (off := days.why_off(day)):
            if self.on_day_off in _STEPS:
                yield from (self._move(slot, day, off) for slot in self._own_slots(after, until))
            else:
                yield from self._all_of(after, until, off)
        else:
            for start, end, blackout in stretches_of(day, self.blackouts, self.zone):
                if blackout:
                    yield from self._all_of(max(after, start - TICK), min(until, end - TICK), blackout)

    def _all_of(
        self, after: datetime, until: datetime, reason: str, is_error: bool = False
    ) -> Iterator[Exclusion]:
        if count := self.base.count_between(after, until):
            first, last = self.base.next_after(after), self.base.last_before(until + TICK)
            assert first is not None
            assert last is not None
            yield Exclusion(first, last, count, reason, is_error=is_error)

    def _move(self, slot: datetime, day: date, off: str) -> Exclusion:
        assert self.days is not None
        if (target := self._target(day)) is None:
            return Exclusion(slot, slot, 1, f"{off}; there is none within {MAX_MOVE_DAYS} days to move to")
        if unknown := self.days.why_unknown(target):
            return Exclusion(slot, slot, 1, unknown, is_error=True)
        moved = self._on(target, slot)
        for start, end, blackout in stretches_of(target, self.blackouts, self.zone):
            if blackout and start <= moved < end:
                return Exclusion(slot, slot, 1, f"{off}; on {target:%a %Y-%m-%d} it would be {blackout}")
        return Exclusion(slot, slot, 1, f"{off}; moved to {target:%a %Y-%m-%d}")

    def _planned(self, day: date) -> _Day:
        days = self.days
        if days and (
            days.why_unknown(day)
            or days.why_off(day)
            or (self.numbers and not days.is_numbered(day, self.numbers))
        ):
            return _Day((), {}, ())
        stretches = stretches_of(day, self.blackouts, self.zone)
        is_open = tuple((start, end) for start, end, blackout in stretches if not blackout)
        origins: dict[datetime, datetime] = {}
        for slot in self._slots_moving_to(day) if is_open else ():
            moved = self._on(day, slot)
            if any(start <= moved < end for start, end in is_open):
                origins.setdefault(moved, slot)
        # Compared on the clock face, where a time that the clock repeats is still one time.
        start, end = bounds_of(day, self.zone)
        own = (
            {self._on(day, slot): slot for slot in self._own_slots(start - TICK, end - TICK)}
            if origins
            else {}
        )
        added = tuple(sorted(origins.keys() - own.keys() - set(own.values())))
        return _Day(is_open, {own.get(moved, moved): slot for moved, slot in origins.items()}, added)

    def _slots_moving_to(self, day: date) -> Iterator[datetime]:
        if self.on_day_off in _STEPS:
            start, end = bounds_of(day, self.zone)
            if self.on_day_off is OnDayOff.NEXT:
                yield from self._own_slots(
                    time_on(self._first_origin(start), 0, self.zone) - TICK, start - TICK
                )
            else:
                yield from self._own_slots(
                    end - TICK, bounds_of(self._last_origin(start), self.zone)[1] - TICK
                )

    def _on(self, day: date, slot: datetime) -> datetime:
        """The slot's time of day on another day."""
        moved = time_on(day, self.base.time_of_day(slot, self.zone), self.zone)
        return min(
            moved.replace(microsecond=slot.microsecond), bounds_of(day, self.zone)[1] - timedelta(0, 1)
        )

    def _own_slots(self, after: datetime, until: datetime) -> Iterator[datetime]:
        return takewhile(lambda slot: slot <= until, self.base.slots_after(after))

    def _target(self, day: date) -> date | None:
        """Where a day's slots go. A later day's never go to an earlier target."""
        step = _STEPS.get(self.on_day_off)
        return self.days.nearest(day, step) if self.days and step else day

    def _targets(self, days: Iterator[date]) -> Iterator[date]:
        return (day for day, _ in groupby(filter(None, map(self._target, days))))

    def _first_origin(self, moment: datetime) -> date:
        """The first day whose slots can fall on the moment's day or later."""
        return self._across_days_off(day_of(moment, self.zone), OnDayOff.NEXT)

    def _last_origin(self, moment: datetime) -> date:
        return self._across_days_off(day_of(moment, self.zone), OnDayOff.PREVIOUS)

    def _across_days_off(self, day: date, moving: OnDayOff) -> date:
        if not self.days or self.on_day_off is not moving:
            return day
        step = _STEPS[moving]
        working = self.days.nearest(day - step, -step)
        return working + step if working else day - step * MAX_MOVE_DAYS

    def _days_from(self, day: date) -> Iterator[date]:
        """Those on which the schedule itself has slots."""
        after = time_on(day, 0, self.zone) - TICK
        while slot := self.base.next_after(after):
            yield (day := day_of(slot, self.zone))
            after = bounds_of(day, self.zone)[1] - TICK

    def _days_back_from(self, day: date) -> Iterator[date]:
        before = bounds_of(day, self.zone)[1]
        while slot := self.base.last_before(before):
            yield (day := day_of(slot, self.zone))
            before = time_on(day, 0, self.zone)

    def _days_within(self, first: date, last: date) -> Iterator[date]:
        return takewhile(lambda day: day <= last, self._days_from(first))


under_calendar = lru_cache(maxsize=4096)(CalendarSchedule)
_plan = lru_cache(maxsize=8192)(CalendarSchedule._planned)


@lru_cache(maxsize=4096)
def _vain_searches(schedule: CalendarSchedule) -> list[datetime]:
    """Where the last search that found nothing began. Each excluded slot would otherwise repeat it."""
    return []


def _searched(days: Iterator[date]) -> Iterator[date]:
    if first := next(days, None):
        yield first
        yield from takewhile(lambda day: abs(day - first) <= _SEARCH_SPAN, islice(days, SEARCH_DAYS))


def _ordinal(number: int) -> str:
    if number < 0:
        return "last" if number == -1 else f"{_ordinal(-number)} last"
    return f"{number}{'th' if 10 < number < 20 else {1: 'st', 2: 'nd', 3: 'rd'}.get(number % 10, 'th')}"
