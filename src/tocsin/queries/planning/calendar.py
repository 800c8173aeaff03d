"""A day's planned starts, and what became of each."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, tzinfo
from functools import cache
from itertools import chain
from typing import NamedTuple

from tocsin.model.calendar import PlannedTrigger, StartStatus
from tocsin.model.run import trigger_queue
from tocsin.queries import redact
from tocsin.queries.planning.views import CalendarDay, CalendarTrigger
from tocsin.rules import words
from tocsin.rules.ledger import in_words
from tocsin.rules.planning.calendar import Past, matches, within_limit
from tocsin.rules.planning.plans import Group, Grouping, grouped, lands
from tocsin.rules.triggers.exclusions import arrival_at
from tocsin.schedules.local_days import bounds_of, hours_between
from tocsin.store import calendar
from tocsin.store.db.database import Connection
from tocsin.store.inputs import ledger
from tocsin.store.retention import pruned

MAX_STARTS = 30_000
_COMPLETED = StartStatus.COMPLETED
_NO_RUNS = calendar.SlotRuns({}, [], 0, 0)
_ENDED_BADLY = (StartStatus.FAILED, StartStatus.CANCELLED)


class _Starts(NamedTuple):
    json: str
    counts: dict[StartStatus, int]
    trigger_ids: set[int]


@dataclass(frozen=True)
class CalendarFilter:
    search: str = ""
    tag: str | None = None
    statuses: Collection[StartStatus] = ()


def day_json(
    connection: Connection, day: date, zone: tzinfo, wanted: CalendarFilter, viewer: str | None, now: datetime
) -> str:
    """A `CalendarDay`. Its items are written as text at once: as objects they take twice as long."""
    start, end = bounds_of(day, zone)
    planned = grouped(
        trigger
        for trigger in calendar.planned_triggers(connection, viewer)
        if not lands(trigger) and matches(trigger, wanted.search, wanted.tag)
    )
    shares = list(within_limit(planned.groups, start, end, MAX_STARTS))
    shown = sorted(((group, each, count) for group, each, count, _ in shares if count), key=lambda s: s[1].id)
    starts = _starts(connection, shown, (start, end), zone, set(wanted.statuses or StartStatus), viewer, now)
    reasons = left_out(planned)
    if cut := [trigger for _, trigger, count, total in shares if count < total]:
        reasons.append(
            f"The day has {sum(share[3] for share in shares):,} starts, and {MAX_STARTS:,} are shown. "
            f"Some or all are left out for {_named(cut)}. Search or choose a tag to narrow it."
        )
    view = CalendarDay.model_construct(
        date=day,
        timezone=str(zone),
        today=now.astimezone(zone).date(),
        now=now.astimezone(zone),
        hours=[hour.astimezone(zone) for hour in hours_between(start, end, zone)],
        items=[],
        triggers=[_trigger(trigger) for _, trigger, _ in shown if trigger.id in starts.trigger_ids],
        counts=starts.counts,
        incomplete=bool(reasons),
        incomplete_reasons=reasons,
    )
    return f'{{"items":[{starts.json}],{view.model_dump_json(exclude={"items"})[1:]}'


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
    statuses: Collection[StartStatus],
    viewer: str | None,
    now: datetime,
) -> _Starts:
    runs = runs_of_day(connection, [trigger.id for _, trigger, _ in shown], day, viewer)
    others, below = runs.statuses, runs.downstream
    redacted = redact.reasons_for(connection, viewer)
    decisions = calendar.decisions_without_run(connection, *day)
    changes = calendar.changes_since(connection, day[0])
    spans = pruned.spans_reaching(connection, day[0])

    unusual, shows_completed = others.keys() | below.keys(), _COMPLETED in statuses
    slots_of = cache(lambda group, count: group.slots_in_words(day[0], count, zone))
    by_slot: defaultdict[str, list[str]] = defaultdict(list)
    counts, listed = dict.fromkeys(StartStatus, 0), set()
    for group, trigger, count in shown:
        places, ids, _, _ = runs.by_queue.get(trigger_queue(trigger.id), _NO_RUNS)
        opening, plain, past = f'{{"trigger_id":{trigger.id},"scheduled_at":"', 0, None
        has_calendar = group.timetable.calendar is not None
        for at, key, local in slots_of(group, count):
            if key not in places:
                past = past or Past(
                    trigger,
                    group.timetable,
                    decisions.get(trigger.id, ()),
                    changes.get(trigger.id, ()),
                    spans.get(trigger.id),
                )
                status, reason = past.verdict(at, now)
                rest = f',"reason":{json.dumps(redacted(reason))}' if reason else ""
            elif (run_id := ids[places[key]]) in unusual or has_calendar:
                reason, run_id = runs.reasons.get(run_id), runs.replacements.get(run_id, run_id)
                status, rest = others.get(run_id, _COMPLETED), f',"run_id":{run_id}'
                rest += f',"downstream":{below[run_id]}' if run_id in below else ""
                if has_calendar and (origin := arrival_at(group.timetable, at)):
                    reason = f"{origin}; {reason}" if reason else origin
                rest += f',"reason":{json.dumps(reason)}' if reason else ""
            else:  # Nearly all of a past day.
                if shows_completed:
                    by_slot[key].append(f'{opening}{local}","status":"completed","run_id":{run_id}}}')
                    plain += 1
                continue
            if status in statuses:
                by_slot[key].append(f'{opening}{local}","status":"' + status + f'"{rest}}}')
                counts[status] += 1
                listed.add(trigger.id)
        if plain:
            counts[_COMPLETED] += plain
            listed.add(trigger.id)
    return _Starts(",".join(chain.from_iterable(by_slot[key] for key in sorted(by_slot))), counts, listed)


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


@dataclass
class DayRuns:
    """Ids are text, as in `SlotRuns`."""

    by_queue: dict[str, calendar.SlotRuns]
    statuses: dict[str, StartStatus]  # A run that is not here has completed.
    downstream: dict[str, int]
    replacements: dict[str, str] = field(
        default_factory=dict
    )  # The run to show in place of one in `by_queue`.
    reasons: dict[str, str] = field(default_factory=dict)  # By the run in `by_queue`.


def runs_of_day(
    connection: Connection, trigger_ids: Collection[int], day: tuple[datetime, datetime], viewer: str | None
) -> DayRuns:
    by_queue = calendar.slot_runs(connection, trigger_ids, *day)
    span = (
        min((each.least_id for each in by_queue.values()), default=0),
        max((each.greatest_id for each in by_queue.values()), default=0),
    )
    found = DayRuns(
        by_queue,
        calendar.statuses_other_than_completed(connection, span),
        calendar.downstream_counts(connection, span, *day, viewer),
    )
    reruns = calendar.reruns(connection, *day)
    _put_in_reruns(connection, found, reruns)
    _put_in_repairs(connection, found)
    later = [*(each.run_id for each in reruns), *map(int, found.replacements.values())]
    found.downstream |= calendar.downstream_counts_of(connection, later, viewer)
    return found


def _put_in_reruns(connection: Connection, found: DayRuns, reruns: Iterable[calendar.Rerun]) -> None:
    earlier: dict[str, list[int]] = {}
    for run_id, queue, slot, status in reruns:
        own = found.by_queue.get(queue) or calendar.SlotRuns({}, [], 0, 0)
        if (key := slot.isoformat()) in own.places:
            before, own.ids[own.places[key]] = own.ids[own.places[key]], str(run_id)
            earlier[str(run_id)] = [*earlier.pop(before, ()), int(before)]
        else:  # Its first run has been pruned.
            places = own.places | {key: len(own.ids)}
            found.by_queue[queue] = own._replace(places=places, ids=[*own.ids, str(run_id)])
        found.statuses[str(run_id)] = status
    owed = _owed(connection, [each for ids in earlier.values() for each in ids])
    for latest, ids in earlier.items():
        debts = "".join(f"; run {each} still owes {owed[each]}" for each in ids if each in owed)
        found.reasons[latest] = f"it ran again for late data, after run {ids[-1]}{debts}"


def _put_in_repairs(connection: Connection, found: DayRuns) -> None:
    failures = [int(run_id) for run_id, status in found.statuses.items() if status in _ENDED_BADLY]
    repairs = calendar.repairs(connection, failures)
    owed = _owed(connection, list(repairs))
    for failed, by in repairs.items():
        if failed in owed:  # The later run was not given that data.
            found.reasons[str(failed)] = f"run {by} has completed its date, but it still owes {owed[failed]}"
        else:
            found.replacements[str(failed)] = str(by)
            found.reasons[str(failed)] = f"run {failed} did not complete, and run {by} has made up for it"


def _owed(connection: Connection, run_ids: Sequence[int]) -> dict[int, str]:
    return {
        run_id: in_words(account.owed)
        for ids in ledger.chunks(run_ids)
        for run_id, account in ledger.accounts(connection, ids).items()
        if account.owed
    }
