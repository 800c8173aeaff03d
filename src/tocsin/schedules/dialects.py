"""Reads Unix cron and Quartz expressions into patterns."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Literal

from tocsin.schedules.fields import Field
from tocsin.schedules.pattern import LAST, SATURDAY, MonthDay, Pattern, Weekday

Dialect = Literal["unix", "quartz"]

PRESETS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * MON",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}

_MAX_LENGTH = 1000
_MONTH_NAMES = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_WEEKDAY_NAMES = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")

_SECOND = Field("second", 0, 59)
_MINUTE = Field("minute", 0, 59)
_HOUR = Field("hour", 0, 23)
_MONTH_DAY = Field("day-of-month", 1, 31, also="a form such as ?, L, L-2, LW or 15W")
_MONTH = Field("month", 1, 12, _MONTH_NAMES)
_WEEKDAY = Field("day-of-week", 0, 7, _WEEKDAY_NAMES, also="a form such as ?, 5L or 5#3", high_is_low=True)

_QUARTZ_SECOND = replace(_SECOND, quartz=True)
_QUARTZ_MINUTE = replace(_MINUTE, quartz=True)
_QUARTZ_HOUR = replace(_HOUR, quartz=True)
_QUARTZ_MONTH_DAY = replace(_MONTH_DAY, quartz=True)
_QUARTZ_MONTH = replace(_MONTH, quartz=True)
_QUARTZ_WEEKDAY = replace(_WEEKDAY, low=1, high_is_low=False, quartz=True)
_QUARTZ_YEAR = Field("year", 1970, 2199, quartz=True, wraps=False)

_FLAGS = re.ASCII | re.IGNORECASE
_FROM_MONTH_END = re.compile(r"L(?:-([0-9]+))?(W)?", _FLAGS)
_NEAREST_WEEKDAY = re.compile(r"([0-9]+)W|W([0-9]+)", _FLAGS)
_UNTIL_MONTH_END = re.compile(r"(?<=[0-9]-)L(?=/|$)", _FLAGS)
_LAST_WEEKDAY = re.compile(r"([0-9]+|[A-Z]{3})L|L([0-9]+)", _FLAGS)

_EVERY_MONTH_DAY = frozenset(MonthDay(number) for number in range(1, 32))
_EVERY_WEEKDAY = frozenset(Weekday(number) for number in range(7))


def parse(expression: str, dialect: Dialect) -> Pattern:
    if dialect not in ("unix", "quartz"):
        raise ValueError(f"unknown dialect {dialect!r}; use 'unix' or 'quartz'")
    if len(expression) > _MAX_LENGTH:
        raise ValueError(f"the expression has {len(expression)} characters; the limit is {_MAX_LENGTH}")
    fields = expression.split()
    if not fields:
        example = "'0 6 * * *' or '@daily'" if dialect == "unix" else "'0 0 6 * * ?'"
        raise ValueError(f"the expression is empty; write one such as {example}")
    try:
        return _unix(fields) if dialect == "unix" else _quartz(fields)
    except ValueError as error:
        advise = _advise_quartz if dialect == "unix" else _advise_unix
        raise ValueError(advise(fields, str(error))) from None


def _advise_quartz(fields: list[str], problem: str) -> str:
    # Quartz needs a ? as its fourth or sixth field and Unix refuses one there, so no text is valid as both.
    if _is_valid(_quartz, fields):
        return (
            f"{' '.join(fields)!r} is a Quartz expression, so it belongs in quartz_cron_expression. "
            "If you meant Unix cron, where seconds come last, write * in place of ?"
        )
    if len(fields) > 5 and "?" in (fields[3], fields[5]):
        return f"{problem}. If you meant Quartz, it belongs in quartz_cron_expression"
    return problem


def _advise_unix(fields: list[str], problem: str) -> str:
    if fields[0].startswith("@"):
        return f"Quartz has no presets, so {fields[0]!r} belongs in schedule_interval"
    if _is_valid(_unix, fields):
        return f"{problem}. If you meant Unix cron, it belongs in schedule_interval"
    return problem


def _is_valid(read: Callable[[list[str]], Pattern], fields: list[str]) -> bool:
    try:
        read(fields)
    except ValueError:
        return False
    return True


def _unix(fields: list[str]) -> Pattern:
    if fields[0].startswith("@"):
        preset = " ".join(fields)
        if preset.lower() not in PRESETS:
            raise ValueError(f"unknown preset {preset!r}; use one of {', '.join(PRESETS)}")
        fields = PRESETS[preset.lower()].split()
    if len(fields) not in (5, 6):
        raise ValueError(
            "a cron expression has 5 fields (minute, hour, day of month, month, day of week) "
            f"and an optional sixth for seconds, but {' '.join(fields)!r} has {len(fields)}"
        )
    minute, hour, month_day, month, weekday, second = [*fields, "0"][:6]
    minutes, hours = _MINUTE.values(minute), _HOUR.values(hour)
    month_days, weekdays = _month_days(_MONTH_DAY, month_day), _weekdays(_WEEKDAY, weekday)
    # As in Mage, a field that lists every day is no restriction when the other one holds a star.
    if _is_open(month_day) or (month_days >= _EVERY_MONTH_DAY and "*" in weekday):
        month_days = set()
    if _is_open(weekday) or (weekdays >= _EVERY_WEEKDAY and "*" in month_day):
        weekdays = set()
    return Pattern(
        _SECOND.values(second),
        minutes,
        hours,
        *_either(month_days, weekdays),
        _MONTH.values(month),
        years=None,
        is_rhythm=_is_rhythm(minute, hour),
    )


def _quartz(fields: list[str]) -> Pattern:
    if len(fields) not in (6, 7):
        raise ValueError(
            "a Quartz expression has 6 fields (second, minute, hour, day of month, month, day of week) "
            f"and an optional seventh for the year, but {' '.join(fields)!r} has {len(fields)}"
        )
    second, minute, hour, month_day, month, weekday, year = [*fields, "*"][:7]
    if (month_day == "?") == (weekday == "?"):
        raise ValueError(
            "exactly one of the day-of-month and day-of-week fields must be ?, "
            f"but they are {month_day!r} and {weekday!r}"
        )
    return Pattern(
        _QUARTZ_SECOND.values(second),
        _QUARTZ_MINUTE.values(minute),
        _QUARTZ_HOUR.values(hour),
        *_either(_month_days(_QUARTZ_MONTH_DAY, month_day), _weekdays(_QUARTZ_WEEKDAY, weekday)),
        _QUARTZ_MONTH.values(month),
        years=None if year == "*" else _QUARTZ_YEAR.values(year),
        is_rhythm=_is_rhythm(minute, hour),
    )


def _is_open(text: str) -> bool:
    return "*" in text.split(",")


def _is_rhythm(minute: str, hour: str) -> bool:
    return minute[0] in "*/" or hour[0] in "*/"


def _either(
    month_days: set[MonthDay], weekdays: set[Weekday]
) -> tuple[tuple[MonthDay, ...], tuple[Weekday, ...]]:
    if month_days >= _EVERY_MONTH_DAY or weekdays >= _EVERY_WEEKDAY:
        return (), ()
    return (
        tuple(sorted(month_days, key=lambda day: (day.number < 0, day))),
        tuple(sorted(weekdays, key=lambda day: (day.nth == LAST, day.nth or 0, day.number))),
    )


def _month_days(field: Field, text: str) -> set[MonthDay]:
    days: set[MonthDay] = set()
    for item in [] if text == "?" else field.items(text):
        if special := _special_month_day(field, item):
            _check_alone(field, item, text)
            days.add(special)
        else:
            plain = item if field.quartz else _UNTIL_MONTH_END.sub("31", item)
            days.update(map(MonthDay, field.expand(plain)))
    return days


def _special_month_day(field: Field, item: str) -> MonthDay | None:
    if match := _FROM_MONTH_END.fullmatch(item):
        days_back = int(match[1] or 0)
        if days_back > 30:
            raise field.error(item, "counts back too far; use L-1 to L-30")
        return MonthDay(LAST - days_back, nearest_weekday=bool(match[2]))
    if (match := _NEAREST_WEEKDAY.fullmatch(item)) and (match[1] or not field.quartz):
        return MonthDay(field.value(match[1] or match[2]), nearest_weekday=True)
    return None


def _weekdays(field: Field, text: str) -> set[Weekday]:
    if field.quartz and text.upper() == "L":
        return {Weekday(SATURDAY)}
    days: set[Weekday] = set()
    for item in [] if text == "?" else field.items(text):
        which, nth = _split_nth(field, item)
        if nth is not None:
            _check_alone(field, item, text)
        numbers = [field.value(which)] if field.quartz and nth else field.expand(which)
        # Both dialects count from Sunday; patterns count from Monday.
        days.update(Weekday((number - field.low - 1) % 7, nth) for number in numbers)
    return days


def _split_nth(field: Field, item: str) -> tuple[str, int | None]:
    if (match := _LAST_WEEKDAY.fullmatch(item)) and (match[1] or not field.quartz):
        return match[1] or match[2], LAST
    which, mark, nth = item.partition("#")
    if not mark:
        return item, None
    if not which or nth not in ("1", "2", "3", "4", "5"):
        raise field.error(item, "needs a day before # and 1-5 after it, as in FRI#3")
    return which, int(nth)


def _check_alone(field: Field, item: str, text: str) -> None:
    if field.quartz and item != text:
        raise field.error(item, "cannot be part of a list in Quartz; use it alone")
