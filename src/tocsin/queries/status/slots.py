"""The state of every slot in a span of time. The grid, the map and repairs all go by this."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from tocsin.model.requests import TriggerFilter
from tocsin.model.status import Row
from tocsin.model.trigger import Trigger
from tocsin.rules.status import scheduled
from tocsin.rules.status.following import Credited, Source, in_dependency_order, upstreams_of
from tocsin.rules.status.rows import MAX_SLOTS, Record, rows_of
from tocsin.rules.triggers.joining import REACH
from tocsin.rules.triggers.timetable import TICK
from tocsin.store import calendar, pipelines, status
from tocsin.store.db.database import Connection
from tocsin.store.triggers import triggers


def rows_between(
    connection: Connection,
    start: datetime,
    end: datetime,
    now: datetime,
    names: Collection[str] | None = None,
) -> list[Row]:
    """The slots from `start` to `end`, both included, of these pipelines or of all. Upstreams come first.

    It checks nobody's rights, and a reason may mention any pipeline.
    """
    of_pipeline: dict[str, list[Trigger]] = {name: [] for name in pipelines.names(connection)}
    for trigger in triggers.matching(connection, TriggerFilter(), None, None):
        if trigger.pipeline in of_pipeline:
            of_pipeline[trigger.pipeline].append(trigger)
    above = {
        name: [up for each in own if each.definition for up in upstreams_of(each.definition)]
        for name, own in of_pipeline.items()
    }
    wanted = above.keys() if names is None else above.keys() & names
    order = in_dependency_order({name: above[name] for name in _with_upstreams(wanted, above)})
    records = _records(connection, order, of_pipeline, above, (start, end), now)

    rows: dict[str, list[Row]] = {}
    sources: dict[str, Source] = {}
    credited: Credited = {}
    place = {name: index for index, name in enumerate(order)}
    in_circles = [name for name in order if any(place.get(up, -1) >= place[name] for up in above[name])]
    for name in (*order, *in_circles):
        rows[name] = rows_of(records[name], sources, credited, now)
        sources[name] = Source(name, rows[name])
    return [
        replace(row, slots=[slot for slot in row.slots if start <= slot.date.execution_date <= end])
        for name in order
        if name in wanted
        for row in rows[name]
    ]


def _with_upstreams(names: Collection[str], above: Mapping[str, Sequence[str]]) -> set[str]:
    found, unread = set(names), list(names)
    while unread:
        new = {each for each in above[unread.pop()] if each in above} - found
        found |= new
        unread += new
    return found


def _records(
    connection: Connection,
    order: Sequence[str],
    of_pipeline: Mapping[str, Sequence[Trigger]],
    above: Mapping[str, Sequence[str]],
    span: scheduled.Span,
    now: datetime,
) -> dict[str, Record]:
    """A little more than the span: a slot's partners and upstreams may lie on either side of it."""
    firsts = {
        name: min([span[0] - REACH, *(_reach_of(trigger, span[0]) for trigger in of_pipeline[name])])
        for name in order
    }
    for name in (*order, *reversed(order)):  # A pipeline and its upstreams reach equally far back.
        family = [name, *(up for up in above[name] if up in firsts)]
        firsts |= dict.fromkeys(family, min(firsts[each] for each in family))
    earliest, last = min(firsts.values(), default=span[0]), span[1] + REACH
    decisions = calendar.decisions_without_run(connection, earliest, last)
    changes = calendar.changes_since(connection, earliest)
    work = status.work(connection, firsts, last, MAX_SLOTS)
    heard, pruned = status.heard(connection), status.pruned_dates(connection)
    dismissed = status.dismissed_slots(connection)
    graphs, records = pipelines.last_good_of(connection, order), {}
    for name in order:
        due = firsts[name], min(last, now)
        eras, cuts = defaultdict(list), {}
        for trigger in of_pipeline[name]:
            found = scheduled.eras(trigger, due, decisions.get(trigger.id, ()), changes.get(trigger.id, ()))
            eras[trigger.id], cut = scheduled.within_limit(found, MAX_SLOTS)
            if cut:
                cuts[trigger.id] = cut
        runs = work[name]
        cut = runs[0].date.execution_date + TICK if len(runs) >= MAX_SLOTS else None
        records[name] = Record(
            name,
            graphs[name],
            of_pipeline[name],
            (firsts[name], last),
            [run for run in runs if run.date.execution_date >= cut] if cut else runs,
            eras,
            cuts,
            heard,
            cut,
            pruned.get(name),
            dismissed,
        )
    return records


def _reach_of(trigger: Trigger, start: datetime) -> datetime:
    """Its slot whose interval holds the start."""
    eras = scheduled.eras(trigger, (start, max(start, trigger.first_enabled_at or start) + TICK), (), ())
    return (eras and eras[0].timetable.last_up_to(start)) or start
