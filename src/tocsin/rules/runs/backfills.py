"""Which slots a backfill covers."""

from calendar import monthrange
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from itertools import takewhile
from typing import cast

from tocsin import schedules
from tocsin.model.backfill import BackfillRequest, IntervalType
from tocsin.model.errors import InvalidError
from tocsin.model.run import RunDate
from tocsin.model.trigger import Flag, Trigger, TriggerDefinition
from tocsin.rules import words
from tocsin.rules.runs.new import date_of_slot
from tocsin.rules.triggers.calendars import require_plannable
from tocsin.rules.triggers.timetable import TICK, in_zone, is_recurring, require_zone, timetable
from tocsin.schedules.working_days import MAX_MOVE_DAYS


@dataclass(frozen=True)
class Range:
    """The slots of a schedule from `start` to `end`, both included, in the order in which they run."""

    schedule: schedules.Schedule
    start: datetime
    end: datetime
    zone: str
    is_newest_first: bool
    slot_before: datetime | None = None  # An interval's schedule has none before `start`.

    @property
    def total(self) -> int:
        return self.schedule.count_between(self.start - TICK, self.end)

    def date_of(self, slot: datetime) -> RunDate:
        date = date_of_slot(self.schedule, slot, self.zone)
        return date._replace(previous_slot=date.previous_slot or self.slot_before)

    def holds(self, moment: datetime) -> bool:
        return self.start <= moment <= self.end and self.schedule.next_after(moment - TICK) == moment

    @property
    def outset(self) -> datetime:
        """A cursor that has passed no slot."""
        return self.end + TICK if self.is_newest_first else self.start - TICK

    @property
    def backwards(self) -> "Range":
        return replace(self, is_newest_first=not self.is_newest_first)

    def beyond(self, cursor: datetime) -> Iterator[datetime]:
        if not self.is_newest_first:
            later = self.schedule.slots_after(max(cursor, self.start - TICK))
            yield from takewhile(lambda slot: slot <= self.end, later)
            return
        slot = self.schedule.last_before(min(cursor, self.end + TICK))
        while slot and slot >= self.start:
            yield slot
            slot = self.schedule.last_before(slot)

    def __iter__(self) -> Iterator[datetime]:
        return self.beyond(self.outset)

    def require_past(self, now: datetime) -> None:
        """A slot can run from its own time on, as it would under a schedule."""
        ahead = self.schedule.next_after(max(now, self.start - TICK))
        if ahead is None or ahead > self.end:
            return
        last = self.schedule.last_before(now + TICK)
        if last and last >= self.start:
            field, fault = "end_datetime", "reaches into the future"
        else:
            field, fault = (
                "start_datetime",
                f"the first slot, {words.moment(ahead, self.zone)}, is in the future",
            )
        advice = f"; the last slot that can run is {words.moment(last, self.zone)}" if last else ""
        raise InvalidError.at(field, fault + advice)


def default_trigger(triggers: Sequence[Trigger]) -> Trigger | None:
    """A pipeline's one schedule. Disabled ones count only if none is enabled. None if it has no schedule."""
    here = [each for each in triggers if each.flag is not Flag.OTHER_ENVIRONMENT]
    possible = [each for each in here if each.definition is None or is_recurring(each.definition)]
    usable = [each for each in possible if each.definition and not each.flag]
    chosen = [each for each in usable if each.active] or usable
    if len(chosen) == 1:
        return chosen[0]
    if not possible:
        return None
    names = ", ".join(f"'{each.name}'" for each in chosen or possible)
    doubt = "has several schedules" if chosen else "has a trigger that is invalid or not in its file"
    raise InvalidError.at(
        "trigger_id", f"the pipeline {doubt} ({names}); name one (--trigger), or give an interval (--every)"
    )


def follows_only(definition: TriggerDefinition | None) -> bool:
    """Its slots are those of the pipelines that it follows."""
    return bool(definition and definition.needs.runs and not is_recurring(definition))


def zone_of(request: BackfillRequest, definition: TriggerDefinition | None) -> str:
    zone = request.timezone or (definition.zone if definition else "UTC")
    require_zone(zone, "timezone")
    return zone


def span_of_request(
    request: BackfillRequest, definition: TriggerDefinition | None
) -> tuple[datetime, datetime]:
    zone = zone_of(request, definition)
    start, end = in_zone(request.start_datetime, zone), in_zone(request.end_datetime, zone)
    if end < start:
        raise InvalidError.at("end_datetime", "is before start_datetime")
    return start, end


def range_of(request: BackfillRequest, definition: TriggerDefinition | None, anchor: datetime) -> Range:
    """`definition` and `anchor` are those of the trigger, if the request names one."""
    zone, (start, end) = zone_of(request, definition), span_of_request(request, definition)
    is_newest_first = request.is_newest_first
    if request.interval_type:
        unit = cast(schedules.Unit, str(request.interval_type))
        before = _earlier(
            start.astimezone(schedules.zone(zone)), request.interval_units, request.interval_type
        )
        schedule = schedules.periodic(request.interval_units, unit, start, zone)
        return Range(schedule, start, end, zone, is_newest_first, before)
    if not (definition and is_recurring(definition)):
        raise InvalidError.at("trigger_id", "that trigger has no recurring schedule; give an interval_type")
    slots = timetable(definition, anchor, reaching_back_to=start - timedelta(days=1))
    if slots.calendar:
        require_plannable(slots.calendar, start, end)
        # A slot may have been moved here from before the start.
        slots = timetable(definition, anchor, reaching_back_to=start - timedelta(days=MAX_MOVE_DAYS + 1))
    return Range(slots.schedule, start, end, definition.zone, is_newest_first)


def _earlier(local: datetime, count: int, unit: IntervalType) -> datetime | None:
    """None if the calendar does not reach so far back."""
    try:
        if unit in (IntervalType.MONTH, IntervalType.YEAR):
            months = local.year * 12 + local.month - 1 - count * (12 if unit is IntervalType.YEAR else 1)
            year, month = months // 12, months % 12 + 1
            return local.replace(year, month, min(local.day, monthrange(year, month)[1])).astimezone(UTC)
        # Days and weeks keep the time on the clock face; shorter units are real time.
        moment = local if unit in (IntervalType.DAY, IntervalType.WEEK) else local.astimezone(UTC)
        return (moment - timedelta(**{f"{unit}s": count})).astimezone(UTC)
    except (OverflowError, ValueError):
        return None
