"""Working out the slots of many triggers at once."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache
from itertools import islice

from tocsin.model.calendar import Plan, PlannedTrigger
from tocsin.model.trigger import PERIODIC_KEYS
from tocsin.rules.triggers.exclusions import listed_slots
from tocsin.rules.triggers.spread import NO_DELAY, delay_for
from tocsin.rules.triggers.timetable import TICK, Timetable, is_recurring, timetable

_ANY_TIME = datetime(2000, 1, 1, tzinfo=UTC)
_FEW = 200


@dataclass(frozen=True, eq=False)
class Group:
    """Recurring triggers that have the same slots."""

    timetable: Timetable
    triggers: list[PlannedTrigger] = field(default_factory=list)

    def count(self, start: datetime, end: datetime) -> int:
        """Of one trigger's slots, from `start` until before `end`."""
        return _count(self.timetable, start, end)

    def count_listed(self, start: datetime, end: datetime) -> int:
        """With the slots that its calendar excludes."""
        count = _count(self.timetable, start, end)
        if self.timetable.calendar:
            count += sum(each.slots for each in self.timetable.exclusions(start - TICK, end - TICK))
        return count

    def slots(self, start: datetime, count: int) -> tuple[datetime, ...]:
        return (_few_slots if count <= _FEW else _slots)(self.timetable, start, count)

    def slots_in_words(self, start: datetime, count: int, zone: tzinfo) -> list[tuple[datetime, str, str]]:
        """Each slot, excluded or not, with its ISO text in UTC and in the zone."""
        return (_few_in_words if count <= _FEW else _in_words)(self.timetable, start, count, zone)


@dataclass(frozen=True)
class Grouping:
    groups: list[Group]
    others: list[PlannedTrigger]  # Run-once and always-on triggers.
    unreadable: list[PlannedTrigger]  # Invalid, or in a zone that this machine does not know.
    without_pipeline: list[PlannedTrigger]


def grouped(triggers: Iterable[PlannedTrigger]) -> Grouping:
    groups: dict[tuple[Plan, datetime | None], Group] = {}
    found = Grouping([], [], [], [])
    for trigger in triggers:
        plan = trigger.plan
        if plan is None:
            found.unreadable.append(trigger)
        elif trigger.flag or not trigger.has_pipeline:
            found.without_pipeline.append(trigger)
        elif not _recurs(plan):
            found.others.append(trigger)
        else:
            anchor = trigger.first_enabled_at if _counts_from_first_enabling(plan) else None
            try:
                if (plan, anchor) not in groups:
                    groups[plan, anchor] = Group(_timetable(plan, anchor or _ANY_TIME))
                groups[plan, anchor].triggers.append(trigger)
            except ValueError:
                found.unreadable.append(trigger)
    found.groups.extend(groups.values())
    return found


def delay_of(trigger: PlannedTrigger) -> timedelta:
    spread = trigger.plan and trigger.plan.definition.spread
    return delay_for(f"{trigger.pipeline}/{trigger.name}", spread) if spread else NO_DELAY


def lands(trigger: PlannedTrigger) -> bool:
    return trigger.plan is not None and trigger.plan.definition.settings.landing_time_enabled


def _slots(timetable: Timetable, start: datetime, count: int) -> tuple[datetime, ...]:
    after = max(start, timetable.start or start) - TICK
    return tuple(islice(timetable.schedule.slots_after(after), count))


def _in_words(
    timetable: Timetable, start: datetime, count: int, zone: tzinfo
) -> list[tuple[datetime, str, str]]:
    slots = listed_slots(timetable, start, count) if timetable.calendar else _slots(timetable, start, count)
    return [(at, at.isoformat(), at.astimezone(zone).isoformat()) for at in slots]


# A page that is open asks for the same day again and again.
_few_slots = lru_cache(maxsize=2048)(_slots)
_few_in_words = lru_cache(maxsize=2048)(_in_words)


@lru_cache(maxsize=10_000)
def _count(timetable: Timetable, start: datetime, end: datetime) -> int:
    return timetable.count_between(start - TICK, end - TICK)


@lru_cache(maxsize=10_000)
def _recurs(plan: Plan) -> bool:
    return is_recurring(plan.definition)


@lru_cache(maxsize=10_000)
def _counts_from_first_enabling(plan: Plan) -> bool:
    return bool(plan.definition.given(PERIODIC_KEYS)) and plan.definition.start_time is None


@lru_cache(maxsize=10_000)
def _timetable(plan: Plan, anchor: datetime) -> Timetable:
    return timetable(plan.definition, anchor)
