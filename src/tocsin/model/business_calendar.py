"""Working days, blackouts, an end time and spread, as people write them."""

import re
from datetime import date, datetime, timedelta
from enum import Enum, auto
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from tocsin.model.conditions import Duration, seconds_in, time_of_day_in
from tocsin.model.errors import Fault
from tocsin.model.fields import Choice, Name, OneOrMany, Section
from tocsin.model.times import parse_time
from tocsin.model.validation import FieldError, check

MAX_DAYS_OFF = 2000
MAX_BLACKOUTS = 50
MAX_HOLIDAY_CODES = 10
MAX_SPREAD_SECONDS = 86400
LAST = "last"
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
# Where a definition keeps its copy of the calendar that it names. Tocsin fills it in; no file holds it.
NAMED_CALENDAR = "named_calendar"
# The keys of a trigger that bear on which slots it has.
CALENDAR_KEYS = ("calendar", NAMED_CALENDAR, "on_day_off", "working_day", "blackouts", "end_time")

_DATE = re.compile(r"\d{4}-\d\d-\d\d", re.ASCII)
_DAY_OF_YEAR = re.compile(r"(\d\d)-(\d\d)", re.ASCII)
_LEAP_YEAR = 2000


class OnDayOff(Choice):
    SKIP = "skip"
    NEXT = "next"
    PREVIOUS = "previous"
    RUN = "run"


class Repeat(Enum):
    NEVER = auto()
    DAILY = auto()
    YEARLY = auto()


def _at_most(limit: int) -> AfterValidator:
    def within(items: Any) -> Any:
        if len(items) > limit:
            raise ValueError(f"holds {len(items):,} entries; at most {limit:,}")
        return items

    return AfterValidator(within)


def _weekday(value: object) -> str:
    text = str(value).strip().lower()
    for name in WEEKDAYS:
        if len(text) >= 3 and name.startswith(text):
            return name[:3]
    raise ValueError(f"{value!r:.80} is not a day of the week; write a list such as [sat, sun]")


def weekday_numbers(names: tuple[str, ...]) -> frozenset[int]:
    """Monday is 0."""
    return frozenset(number for number, name in enumerate(WEEKDAYS) if name[:3] in names)


def _holiday_code(value: object) -> str:
    if value is False:
        raise ValueError('YAML reads this as false; for Norway write "NO" in quotes')
    if not isinstance(value, str) or not value.strip()[:1].isalpha():
        raise ValueError("must be a country or market, such as US, DE-BY or NYSE; dates go in days_off")
    return value.strip().upper()


def _date(value: object) -> str:
    if not _DATE.fullmatch(text := str(value).strip()):
        raise ValueError(f"{value!r:.80} is not a date; write 2027-12-24")
    return parse_time(text).date().isoformat()


def _named_dates(value: Any) -> dict[str, Any]:
    """From a mapping of dates to names, or a list of dates and such mappings."""
    named: dict[str, Any] = {}
    for item in value if isinstance(value, list | tuple) else [value]:
        for day, name in item.items() if isinstance(item, dict) else [(item, None)]:
            named[_date(day)] = name or "a day off"
    return named


def _date_or_time(value: object) -> str:
    """A bare date stays one, since as an end it stands for its whole day."""
    moment = parse_time(value)
    return moment.isoformat(" ") if ":" in str(value) else moment.date().isoformat()


def end_of(text: str) -> tuple[datetime, bool]:
    """When a date or time is over, and whether it is a date."""
    is_date = bool(_DATE.fullmatch(text))
    return parse_time(text) + timedelta(days=is_date), is_date


def day_of_year_in(text: str) -> tuple[int, int] | None:
    found = _DAY_OF_YEAR.fullmatch(text)
    return (int(found[1]), int(found[2])) if found else None


def _repeat_of(edge: str) -> Repeat:
    return Repeat.DAILY if time_of_day_in(edge) else Repeat.YEARLY if day_of_year_in(edge) else Repeat.NEVER


def _edge(value: object) -> str:
    text = "00:00" if value == "24:00" else str(value).strip()
    try:
        if month_and_day := day_of_year_in(text):
            date(_LEAP_YEAR, *month_and_day)
        return _date_or_time(text) if _repeat_of(text) is Repeat.NEVER else text
    except ValueError:
        raise ValueError(
            f"{value!r:.80} is not a date (2027-12-20), a date and time (2027-12-20 18:00), "
            'a time of day in quotes ("02:00") or a month and day (12-20)'
        ) from None


def _working_day(value: object) -> int | str:
    text = str(value).strip().lower()
    if text == LAST:
        return LAST
    if not re.fullmatch(r"-?[0-9]{1,2}", text) or not 1 <= abs(int(text)) <= 31:
        raise ValueError("must be last, a number from 1 to 31, or one from -1 to -31 to count from the end")
    return int(text)


def _spread(text: str) -> str:
    if (seconds_in(text) or 0) > MAX_SPREAD_SECONDS:
        raise ValueError("must be at most 24h")
    return text


Weekdays = Annotated[tuple[Annotated[str, BeforeValidator(_weekday)], ...], OneOrMany, _at_most(7)]
_Edge = Annotated[str, BeforeValidator(_edge)]


class Blackout(Section):
    mistaken_keys = {"from": "did you mean 'start'?", "name": "did you mean 'reason'?"} | dict.fromkeys(
        ("to", "until"), "did you mean 'end'?"
    )

    start: _Edge | None = None
    end: _Edge | None = None
    days: Weekdays = ()
    reason: Name | None = None

    @property
    def repeat(self) -> Repeat:
        return _repeat_of(self.start) if self.start else Repeat.DAILY

    @model_validator(mode="after")
    def _is_a_window(self) -> Self:
        if self.days and not (self.start or self.end):
            return self
        if not (self.start and self.end):
            raise FieldError(Fault(("end" if self.start else "start",), "is required"))
        if _repeat_of(self.end) is not self.repeat:
            raise FieldError(Fault(("end",), f"must be written in the same way as start, {self.start}"))
        if self.days and self.repeat is not Repeat.DAILY:
            raise FieldError(Fault(("days",), "goes with times of day, not with dates"))
        if self.repeat is Repeat.DAILY and time_of_day_in(self.start) == time_of_day_in(self.end):
            raise FieldError(Fault(("end",), "is the same as start; for whole days give only days"))
        if self.repeat is Repeat.NEVER:
            start, end = parse_time(self.start), end_of(self.end)[0]
            if bool(start.tzinfo) != bool(end.tzinfo):
                raise FieldError(Fault(("end",), "give start and end an offset each, or neither"))
            if end <= start:
                raise FieldError(Fault(("end",), "must be later than start"))
        return self


Blackouts = Annotated[tuple[Blackout, ...], OneOrMany, _at_most(MAX_BLACKOUTS)]


class Calendar(Section):
    mistaken_keys = dict.fromkeys(
        ("country", "market", "subdivision"), "write it in holidays, as in US, DE-BY or NYSE"
    ) | {"dates": "did you mean 'days_off'?"}

    holidays: Annotated[
        tuple[Annotated[str, BeforeValidator(_holiday_code)], ...], OneOrMany, _at_most(MAX_HOLIDAY_CODES)
    ] = ()
    days_off: Annotated[dict[str, Name], BeforeValidator(_named_dates), _at_most(MAX_DAYS_OFF)] = Field(
        default_factory=dict
    )
    weekend: Weekdays | None = None  # That of its countries and markets, or else Saturday and Sunday.
    blackouts: Blackouts = ()

    @model_validator(mode="after")
    def _has_a_working_day(self) -> Self:
        if len(set(self.weekend or ())) == len(WEEKDAYS):
            raise FieldError(Fault(("weekend",), "leaves no working day"))
        return self


def _name_or_calendar(value: object) -> Calendar | str:
    """Checked here, so that a fault is told once and not for each side of the union."""
    if isinstance(value, str):
        return value.strip()
    calendar, faults = check(Calendar, value)
    if calendar is None:
        raise FieldError(*(fault for fault in faults if fault.severity == "error"))
    return calendar


CalendarOrName = Annotated[Calendar | Name, BeforeValidator(_name_or_calendar)]
WorkingDayNumbers = Annotated[
    tuple[Annotated[int | str, BeforeValidator(_working_day)], ...], OneOrMany, _at_most(31)
]
EndTime = Annotated[str, BeforeValidator(_date_or_time)]
Spread = Annotated[Duration, AfterValidator(_spread)]
