"""What a cron expression means, whichever dialect it was written in."""

from dataclasses import dataclass
from typing import NamedTuple

SATURDAY = 5
SUNDAY = 6
LAST = -1


class MonthShape(NamedTuple):
    """All that a day field needs to know about a month. Weekdays count from Monday, 0."""

    first_weekday: int
    length: int


class MonthDay(NamedTuple):
    """A day by its number, counted from the end when negative (-1 is the last)."""

    number: int
    nearest_weekday: bool = False

    def days_in(self, month: MonthShape) -> list[int]:
        day = self.number if self.number > 0 else month.length + 1 + self.number
        if not 1 <= day <= month.length:
            return []
        weekday = (month.first_weekday + day - 1) % 7
        # The move to a weekday never leaves the month.
        if self.nearest_weekday and weekday == SATURDAY:
            return [day - 1 if day > 1 else day + 2]
        if self.nearest_weekday and weekday == SUNDAY:
            return [day + 1 if day < month.length else day - 2]
        return [day]


class Weekday(NamedTuple):
    """A day of the week (Monday is 0): each one, or only the month's `nth` or `LAST`."""

    number: int
    nth: int | None = None

    def days_in(self, month: MonthShape) -> list[int]:
        days = list(range(1 + (self.number - month.first_weekday) % 7, month.length + 1, 7))
        if self.nth is None:
            return days
        return days[-1:] if self.nth == LAST else days[self.nth - 1 : self.nth]


@dataclass(frozen=True, slots=True)
class Pattern:
    """Wall-clock times, with every field sorted.

    A day matches if any of `month_days` or `weekdays` picks it. With neither, every day matches.
    """

    seconds: tuple[int, ...]
    minutes: tuple[int, ...]
    hours: tuple[int, ...]
    month_days: tuple[MonthDay, ...]
    weekdays: tuple[Weekday, ...]
    months: tuple[int, ...]
    years: tuple[int, ...] | None
    is_rhythm: bool  # as opposed to fixed times of day; they differ when the clocks change

    def days_in(self, month: MonthShape) -> tuple[int, ...]:
        picks = self.month_days + self.weekdays
        if not picks:
            return tuple(range(1, month.length + 1))
        return tuple(sorted({day for pick in picks for day in pick.days_in(month)}))
