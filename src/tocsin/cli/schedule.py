"""`tocsin next`."""

import re
from datetime import UTC, datetime
from itertools import islice
from typing import TYPE_CHECKING, Annotated, Any, Literal, cast

import typer

from tocsin.cli import output
from tocsin.cli.options import Json
from tocsin.model.errors import Fault, InvalidError

if TYPE_CHECKING:
    from tocsin.schedules import Schedule
    from tocsin.schedules.calendar_schedule import CalendarSchedule

_PERIODIC = re.compile(r"\s*every\s+(\d+)?\s*(minute|hour|day|week)s?\s*", re.IGNORECASE)
_KEYS = {"unix": "schedule_interval", "quartz": "quartz_cron_expression"}
_WITHOUT_SLOTS = {
    "@once": "runs at its start_time, or as soon as it is enabled",
    "@always_on": "starts a run whenever the last one ends",
}


def next_times(
    expression: Annotated[
        str, typer.Argument(help="A cron expression, a preset such as @daily, or 'every 5 minutes'.")
    ],
    timezone: Annotated[str, typer.Option("--timezone", "--tz", help="The schedule's time zone.")] = "UTC",
    dialect: Annotated[
        Literal["unix", "quartz"] | None,
        typer.Option(case_sensitive=False, show_default="quartz if it has six or seven fields and a ?"),
    ] = None,
    dst: Annotated[
        Literal["standard", "quartz"], typer.Option(case_sensitive=False, help="The daylight-saving rule.")
    ] = "standard",
    after: Annotated[
        str | None, typer.Option("--after", "--from", help="Count from this time.", show_default="now")
    ] = None,
    count: Annotated[
        int, typer.Option("--count", "-n", min=1, max=10_000, help="How many times to print.")
    ] = 5,
    holidays: Annotated[
        list[str] | None,
        typer.Option(help="A country or market, such as US, DE-BY or NYSE. Repeat it for more."),
    ] = None,
    weekend: Annotated[str | None, typer.Option(help="The weekend's days, such as fri,sat.")] = None,
    on_day_off: Annotated[
        Literal["skip", "next", "previous"] | None,
        typer.Option(case_sensitive=False, help="What becomes of a slot on a day off.", show_default="skip"),
    ] = None,
    working_day: Annotated[
        list[str] | None,
        typer.Option(help="Only this working day of the month: 1, last, -2. Repeat it for more."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Say what a schedule means, and when it fires next."""
    from tocsin import schedules
    from tocsin.model.times import parse_time

    if meaning := _WITHOUT_SLOTS.get(expression.strip().lower()):
        raise InvalidError([Fault((), f"{expression} has no planned times: it {meaning}")])
    try:
        zone = schedules.zone(timezone)
        start = parse_time(after) if after else datetime.now(UTC).replace(microsecond=0)
        start = start if start.tzinfo else start.replace(tzinfo=zone)
        if every := _PERIODIC.fullmatch(expression):
            dialect, unit = None, cast(schedules.Unit, every[2].lower())
            schedule = schedules.periodic(int(every[1] or 1), unit, start, timezone)
        else:
            dialect = dialect or ("quartz" if "?" in expression and len(expression.split()) > 5 else "unix")
            schedule = schedules.cron(expression, timezone, dialect, dst)
    except ValueError as error:
        raise InvalidError([Fault((), str(error))]) from None
    excluded = []
    if holidays or weekend is not None or on_day_off or working_day:
        days = {
            "holidays": holidays,
            "weekend": None if weekend is None else weekend.replace(",", " ").split(),
        }
        keys = {"timezone": timezone, "calendar": days, "on_day_off": on_day_off, "working_day": working_day}
        schedule = calendar = _under_calendar(schedule, keys)
        until = max(islice(schedule.slots_after(start), count), default=None)
        passed = calendar.exclusions(start, until)
        excluded = list(passed if until else islice(passed, count))
        # The end of the holiday data may be why the times run out.
        if until and schedule.next_after(until) is None:
            excluded += islice((each for each in calendar.exclusions(until, None) if each.is_error), 1)
    times = [slot.astimezone(zone) for slot in islice(schedule.slots_after(start), count)]
    if as_json:
        answer: dict[str, Any] = {"expression": expression, "dialect": dialect, "timezone": timezone}
        if excluded:
            answer["excluded"] = [
                {"first": each.first.astimezone(zone).isoformat(), "count": each.slots, "reason": each.reason}
                for each in excluded
            ]
        output.print_json(
            answer | {"description": schedule.describe(), "next": [slot.isoformat() for slot in times]}
        )
        return
    print(schedule.describe())
    if dialect:
        print(f"({dialect.capitalize()} cron: in triggers.yaml it is a {_KEYS[dialect]})")
    notes = {each.first.astimezone(zone): each for each in excluded}
    for slot in sorted([*times, *notes], key=datetime.timestamp):
        if note := notes.get(slot):
            more = f" and {note.slots - 1:,} more" if note.slots > 1 else ""
            print(f"  ({slot:%a %Y-%m-%d %H:%M:%S}{more}: {note.reason})")
            continue
        in_utc = f"  = {slot.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC" if slot.utcoffset() else ""
        print(f"  {slot:%a %Y-%m-%d %H:%M:%S %Z}{in_utc}")
    if len(times) < count:
        print("  and never again" if times else "  It never fires.")


def _under_calendar(schedule: "Schedule", keys: dict[str, Any]) -> "CalendarSchedule":
    """`keys` are those of a trigger."""
    from tocsin.model.trigger import TriggerDefinition
    from tocsin.model.validation import require
    from tocsin.rules.triggers.calendars import key_faults, schedule_faults, under_its_calendar

    definition = require(TriggerDefinition, keys | {"name": "next", "schedule_type": "api"})
    calendar = under_its_calendar(schedule, definition)
    assert calendar is not None
    if faults := list(key_faults(definition, recurs=True)) or list(schedule_faults(calendar)):
        raise InvalidError(faults)
    return calendar
