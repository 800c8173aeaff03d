"""A day's planned starts, and what became of each."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta, tzinfo
from typing import NamedTuple

from tocsin.model.calendar import PlannedTrigger, StartStatus
from tocsin.model.run import trigger_lane
from tocsin.rules import words
from tocsin.rules.calendar import Past, matches, within_limit
from tocsin.rules.days import hours_between, midnight
from tocsin.rules.plans import Group, Grouping, grouped, lands
from tocsin.services.planning_views import CalendarDay, CalendarStart, CalendarTrigger
from tocsin.store import calendar
from tocsin.store.database import Connection

MAX_STARTS = 30_000
_COMPLETED = StartStatus.COMPLETED


class _Slot(NamedTuple):
    """Worked out once, for all the triggers that have it."""

    at: datetime
    key: str
    local: str
    starts: list[CalendarStart]


@dataclass(frozen=True)
class CalendarFilter:
    search: str = ""
    tag: str | None = None
    statuses: Collection[StartStatus] = ()


def day_view(
    connection: Connection, day: date, zone: tzinfo, wanted: CalendarFilter, viewer: str | None, now: datetime
) -> CalendarDay:
    start, end = midnight(day, zone), midnight(day + timedelta(days=1), zone)
    planned = grouped(
        trigger
        for trigger in calendar.planned_triggers(connection, viewer)
        if not lands(trigger) and matches(trigger, wanted.search, wanted.tag)
    )
    shares = list(within_limit(planned.groups, start, end, MAX_STARTS))
    shown = sorted(((group, each, count) for group, each, count, _ in shares if count), key=lambda s: s[1].id)
    items = _starts(connection, shown, (start, end), zone, viewer, now)
    if wanted.statuses:
        items = [item for item in items if item["status"] in wanted.statuses]
    reasons = left_out(planned)
    if cut := [trigger for _, trigger, count, total in shares if count < total]:
        reasons.append(
            f"The day has {sum(share[3] for share in shares):,} starts, and {MAX_STARTS:,} are shown. "
            f"Some or all are left out for {_named(cut)}. Search or choose a tag to narrow it."
        )
    listed = {item["trigger_id"] for item in items}
    return CalendarDay.model_construct(
        date=day,
        timezone=str(zone),
        today=now.astimezone(zone).date(),
        now=now.astimezone(zone),
        hours=[hour.astimezone(zone) for hour in hours_between(start, end, zone)],
        items=items,
        triggers=[_trigger(trigger) for _, trigger, _ in shown if trigger.id in listed],
        counts=dict.fromkeys(StartStatus, 0) | Counter([item["status"] for item in items]),
        incomplete=bool(reasons),
        incomplete_reasons=reasons,
    )


def left_out(planned: Grouping) -> list[str]:
    causes = (
        ("The schedule cannot be read", planned.unreadable),
        ("The pipeline is missing or invalid", planned.without_pipeline),
    )
    return [f"{cause} for {_named(triggers)}." for cause, triggers in causes if triggers]


def _starts(
    connection: Connection,
    shown: Sequence[tuple[Group, PlannedTrigger, int]],
    day: tuple[datetime, datetime],
    zone: tzinfo,
    viewer: str | None,
    now: datetime,
) -> list[CalendarStart]:
    ids = [trigger.id for _, trigger, _ in shown]
    runs = calendar.slot_runs(connection, ids, *day)
    run_ids = [run_id for of_lane in runs.values() for run_id in of_lane.values()]
    others = calendar.statuses_other_than_completed(connection, run_ids)
    below = calendar.downstream_counts(connection, ids, *day, viewer) if runs else {}
    decisions = calendar.decisions_without_run(connection, *day)
    changes = calendar.changes_since(connection, day[0])

    by_slot: dict[datetime, _Slot] = {}
    by_group: dict[tuple[Group, int], list[_Slot]] = {}
    for group, trigger, count in shown:
        if (group, count) not in by_group:
            slots = group.slots(day[0], count)
            for at in set(slots).difference(by_slot):
                by_slot[at] = _Slot(at, at.isoformat(), at.astimezone(zone).isoformat(), [])
            by_group[group, count] = [by_slot[at] for at in slots]
        past = Past(trigger, group.timetable, decisions.get(trigger.id, ()), changes.get(trigger.id, ()))
        own_runs = runs.get(trigger_lane(trigger.id), {})
        for at, key, local, starts in by_group[group, count]:
            item: CalendarStart = {"trigger_id": trigger.id, "scheduled_at": local, "status": _COMPLETED}
            if run_id := own_runs.get(key):
                item["run_id"] = run_id
                if run_id in others:
                    item["status"] = StartStatus(others[run_id])
                if run_id in below:
                    item["downstream"] = below[run_id]
            else:
                item["status"], reason = past.verdict(at, now)
                if reason:
                    item["reason"] = reason
            starts.append(item)
    return [item for at in sorted(by_slot) for item in by_slot[at].starts]


def _trigger(trigger: PlannedTrigger) -> CalendarTrigger:
    assert trigger.plan is not None
    return {
        "id": trigger.id,
        "pipeline": trigger.pipeline,
        "name": trigger.name,
        "tags": trigger.tags,
        "frequency": trigger.plan.frequency,
        "timezone": trigger.plan.zone,
    }


def _named(triggers: Sequence[PlannedTrigger]) -> str:
    names = ", ".join(f"{trigger.pipeline}/{trigger.name}" for trigger in triggers[:3])
    return f"{names} and {words.counted(len(triggers) - 3, 'other trigger')}" if triggers[3:] else names
