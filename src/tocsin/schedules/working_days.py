"""Which days are working days, and why the others are not."""

from calendar import monthrange
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property, lru_cache

from tocsin.model.business_calendar import WEEKDAYS
from tocsin.schedules.holiday_data import year_of

ONE_DAY = timedelta(days=1)
MAX_MOVE_DAYS = 31
_USUAL_WEEKEND = frozenset({5, 6})


@dataclass(frozen=True)
class WorkingDays:
    holidays: tuple[str, ...] = ()  # Codes of countries and markets. A day off in any is a day off.
    days_off: frozenset[tuple[date, str]] = frozenset()
    weekend: frozenset[int] | None = None  # Monday is 0.

    def why_off(self, day: date) -> str | None:
        """None for a working day, and for a day of which too little is known."""
        if self.why_unknown(day):
            return None
        if name := self._listed.get(day):
            return f"not a working day: {name}"
        years = [(code, year) for code in self.holidays if (year := year_of(code, day.year))]
        for code, year in years:
            if name := year.holidays.get(day):
                return f"not a working day: {name} ({code})"
        if self.weekend is None and years:
            is_weekend = any(day in year.weekend for _, year in years)
        else:
            is_weekend = day.weekday() in (_USUAL_WEEKEND if self.weekend is None else self.weekend)
        return "not a working day: the weekend" if is_weekend else None

    def why_unknown(self, day: date) -> str | None:
        for code in self.holidays:
            if year_of(code, day.year) is None:
                return (
                    f"the holidays package has no data for {code} in {day.year}; "
                    "upgrade it, or list the days under days_off"
                )
        return None

    def nearest(self, day: date, step: timedelta) -> date | None:
        """The first day from this one on, in the direction of `step`, that is not off."""
        days = (day + step * count for count in range(MAX_MOVE_DAYS + 1))
        return next((each for each in days if not self.why_off(each)), None)

    def is_numbered(self, day: date, numbers: frozenset[int]) -> bool:
        """Whether it is one of those working days of its month. -1 is the last."""
        days = _working_days(self, day.year, day.month)
        return day in days and bool({days.index(day) + 1, days.index(day) - len(days)} & numbers)

    def describe(self) -> str:
        parts = list(self.holidays)
        if self.days_off:
            parts.append(f"{len(self.days_off):,} listed day{'s' * (len(self.days_off) > 1)} off")
        if self.weekend is not None and self.weekend != _USUAL_WEEKEND:
            names = " and ".join(WEEKDAYS[number].title() for number in sorted(self.weekend))
            parts.append(f"weekend on {names}" if names else "no weekend")
        return ", ".join(parts)

    @cached_property
    def _listed(self) -> dict[date, str]:
        return dict(self.days_off)


@lru_cache(maxsize=1024)
def _working_days(calendar: WorkingDays, year: int, month: int) -> tuple[date, ...]:
    days = (date(year, month, number) for number in range(1, monthrange(year, month)[1] + 1))
    return tuple(day for day in days if not calendar.why_off(day))
