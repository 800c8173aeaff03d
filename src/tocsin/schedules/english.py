"""Puts a pattern into plain English. It describes the values, so two spellings of one schedule read alike."""

from collections.abc import Callable, Sequence
from datetime import UTC, tzinfo
from itertools import groupby, pairwise, product

from tocsin.schedules.pattern import LAST, MonthDay, Pattern, Weekday

_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
_NTH = {1: "first", 2: "second", 3: "third", 4: "fourth", 5: "fifth", LAST: "last"}

# Up to this many values read better spelled out than as a rule.
_SHORT_LIST = 6
_FEW_HOURS = 3


def describe_pattern(pattern: Pattern) -> str:
    times = _clock_times(pattern)
    parts = [f"At {_join(times)}" if times else _recurring_times(pattern)]
    if times and not (pattern.month_days or pattern.weekdays):
        parts.append("every day")
    text = " ".join(parts + _days_and_months(pattern))
    return f"{text} in {_years(pattern.years)}" if pattern.years else text


def every(count: int, unit: str) -> str:
    return f"Every {unit}" if count == 1 else f"Every {count} {unit}s"


def with_zone(text: str, zone: tzinfo) -> str:
    return text if zone == UTC else f"{text} ({zone})"


def _clock_times(pattern: Pattern) -> list[str]:
    """Each time of day, or nothing where a rule says it better."""
    hours, minutes, seconds = pattern.hours, pattern.minutes, pattern.seconds
    per_hour = len(minutes) * len(seconds)
    if per_hour == 1:
        has_rule = len(hours) > _FEW_HOURS and _step(hours) is not None
    else:
        has_rule = per_hour * len(hours) > _SHORT_LIST
    return [] if has_rule else [_clock(pattern, *time) for time in product(hours, minutes, seconds)]


def _recurring_times(pattern: Pattern) -> str:
    hours, minutes, seconds = pattern.hours, pattern.minutes, pattern.seconds
    if len(minutes) == len(seconds) == 1:
        return _hourly(pattern)
    if len(hours) == 1 and (step := _step([m * 60 + s for m, s in product(minutes, seconds)])):
        pace = every(step, "second") if step % 60 else every(step // 60, "minute")
        return f"{pace} {_window(pattern, hours)}"
    within_hour, is_even = _within_hour(minutes, seconds)
    runs = _runs(hours)
    if len(runs) > _FEW_HOURS:
        return f"{within_hour} during {_numbered('hour', hours)}"
    if not is_even:
        within_hour += " of every hour"
    if len(hours) == 24:
        return within_hour
    return f"{within_hour} {_join([_window(pattern, run) for run in runs])}"


def _hourly(pattern: Pattern) -> str:
    hours, minute, second = pattern.hours, pattern.minutes[0], pattern.seconds[0]
    text = every(hours[1] - hours[0], "hour")
    if not _cycle(hours, 24):
        return f"{text} {_window(pattern, hours)}"
    past = [_amount(count, unit) for count, unit in ((minute, "minute"), (second, "second")) if count]
    return f"{text} at {_join(past)} past" if past else text


def _within_hour(minutes: Sequence[int], seconds: Sequence[int]) -> tuple[str, bool]:
    """The times within one hour, and whether the words already imply every hour."""
    minute_cycle, second_cycle = _cycle(minutes, 60), _cycle(seconds, 60)
    if seconds == (0,):
        if minute_cycle:
            return every(minute_cycle, "minute"), True
        return f"At {_numbered('minute', minutes)}", False
    if second_cycle:
        if minute_cycle == 1:
            return every(second_cycle, "second"), True
        return f"{every(second_cycle, 'second')} during {_numbered('minute', minutes)}", False
    if minute_cycle:
        return f"{every(minute_cycle, 'minute')} at {_numbered('second', seconds)}", True
    return f"At {_numbered('second', seconds)} of {_numbered('minute', minutes)}", False


def _window(pattern: Pattern, hours: Sequence[int]) -> str:
    first = _clock(pattern, hours[0], pattern.minutes[0], pattern.seconds[0])
    return f"from {first} to {_clock(pattern, hours[-1], pattern.minutes[-1], pattern.seconds[-1])}"


def _clock(pattern: Pattern, hour: int, minute: int, second: int) -> str:
    return f"{hour:02}:{minute:02}" + ("" if pattern.seconds == (0,) else f":{second:02}")


def _days_and_months(pattern: Pattern) -> list[str]:
    months = _ranges(pattern.months, lambda month: _MONTHS[month - 1]) if len(pattern.months) < 12 else None
    weekly = [day.number for day in pattern.weekdays if day.nth is None]
    monthly = _month_days(pattern.month_days) + [_nth_weekday(day) for day in pattern.weekdays if day.nth]
    days = []
    if monthly:
        days.append(f"on {_join(monthly)} of {months or 'the month'}")
    if weekly:
        days.append(f"on {_ranges(weekly, _WEEKDAYS.__getitem__)}" + (f" in {months}" if months else ""))
    if days:
        return [" and ".join(days)]
    return [f"in {months}"] if months else []


def _month_days(days: Sequence[MonthDay]) -> list[str]:
    plain = [day.number for day in days if day.number > 0 and not day.nearest_weekday]
    special = [_special_month_day(day) for day in days if day.number < 0 or day.nearest_weekday]
    if step := _long_step(plain):
        return [
            f"every {_ordinal(step)} day from the {_ordinal(plain[0])} to the {_ordinal(plain[-1])}",
            *special,
        ]
    return [f"the {_ranges(plain, _ordinal)}", *special] if plain else special


def _special_month_day(day: MonthDay) -> str:
    if day.number == LAST:
        return "the last weekday" if day.nearest_weekday else "the last day"
    name = f"the {_ordinal(day.number)}" if day.number > 0 else f"the {_ordinal(-day.number)}-to-last day"
    return f"the weekday nearest {name}" if day.nearest_weekday else name


def _nth_weekday(day: Weekday) -> str:
    return f"the {_NTH[day.nth or LAST]} {_WEEKDAYS[day.number]}"


def _years(years: Sequence[int]) -> str:
    if step := _long_step(years):
        return f"every {_ordinal(step)} year from {years[0]} to {years[-1]}"
    return _ranges(years, str)


def _numbered(unit: str, values: Sequence[int]) -> str:
    if step := _long_step(values):
        return f"{unit}s {values[0]}, {values[0] + step}, {values[0] + 2 * step} and so on to {values[-1]}"
    return f"{unit}{'s' if len(values) > 1 else ''} {_ranges(values, str)}"


def _amount(count: int, unit: str) -> str:
    return f"{count} {unit}{'' if count == 1 else 's'}"


def _ordinal(number: int) -> str:
    suffix = "th" if 11 <= number % 100 <= 13 else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    return f"{number}{suffix}"


def _ranges(values: Sequence[int], name: Callable[[int], str]) -> str:
    parts: list[str] = []
    for run in _runs(values):
        parts += [f"{name(run[0])} to {name(run[-1])}"] if len(run) > 2 else map(name, run)
    return _join(parts)


def _join(parts: Sequence[str]) -> str:
    return parts[0] if len(parts) == 1 else f"{', '.join(parts[:-1])} and {parts[-1]}"


def _runs(values: Sequence[int]) -> list[list[int]]:
    """The values, grouped into stretches of consecutive numbers."""
    groups = groupby(enumerate(values), key=lambda pair: pair[1] - pair[0])
    return [[value for _, value in group] for _, group in groups]


def _step(values: Sequence[int]) -> int | None:
    """The distance between neighbours, if it is always the same."""
    steps = {later - earlier for earlier, later in pairwise(values)}
    return steps.pop() if len(steps) == 1 else None


def _long_step(values: Sequence[int]) -> int | None:
    step = _step(values)
    return step if len(values) > _SHORT_LIST and step != 1 else None


def _cycle(values: Sequence[int], size: int) -> int | None:
    """The step, if the values start at 0 and keep it into the next minute, hour or day."""
    return _step([*values, size]) if values[0] == 0 and len(values) > 1 else None
