"""What the calendar and the load view read: a little of very many rows."""

import json
from collections import Counter
from collections.abc import Collection, Iterator
from datetime import datetime
from functools import lru_cache
from typing import Any

from sqlalchemy import ColumnElement, Connection, Text, and_, cast, func, or_, select

from tocsin.model.access import Changes
from tocsin.model.calendar import Plan, PlannedTrigger, plan_of
from tocsin.model.run import Origin, RunStatus, trigger_lane
from tocsin.model.trigger import Decision, Flag, TriggerType
from tocsin.store.access_tables import audit
from tocsin.store.grants import seen_by
from tocsin.store.tables import decisions, pipelines, runs, triggers

_t, _r, _d = triggers.c, runs.c, decisions.c
_IDS_PER_QUERY = 10_000
_DURATION_HISTORY = 10


def planned_triggers(connection: Connection, viewer: str | None) -> list[PlannedTrigger]:
    """Schedule triggers that are meant to fire, and those too broken to tell."""
    query = (
        select(_t.id, _t.pipeline, _t.name, _t.flag, _t.first_enabled_at, _t.cursor, _t.next_at)
        .add_columns(pipelines.c.graph_id.is_not(None), cast(_t.definition, Text))
        .outerjoin(pipelines, pipelines.c.name == _t.pipeline)
        .where(
            _t.deleted_at.is_(None),
            or_(and_(_t.enabled, _t.type == TriggerType.SCHEDULE), _t.definition.is_(None)),
            or_(_t.flag.is_(None), and_(_t.enabled, _t.flag == Flag.PIPELINE_MISSING)),
            seen_by(viewer, _t.pipeline),
        )
        .order_by(_t.id)
    )
    rows: list[Any] = [(*row[:-1], *_plan_and_tags(row[-1])) for row in connection.execute(query).all()]
    return [PlannedTrigger(*row) for row in rows]


@lru_cache(maxsize=10_000)
def _plan_and_tags(definition: str | None) -> tuple[Plan | None, tuple[str, ...]]:
    if definition is None:
        return None, ()
    written = json.loads(definition)
    return plan_of(written), tuple(written.get("tags", ()))


def slot_runs(
    connection: Connection, trigger_ids: Collection[int], start: datetime, end: datetime
) -> dict[str, dict[str, int]]:
    """The id of each scheduled run, by its lane and then by its key, which is its slot in UTC."""
    # This reads only an index, and fetches one row a trigger: a row a run takes several times as long.
    pairs = func.aggregate_strings(_r.key + " " + cast(_r.id, Text), " ")
    found = {}
    for in_range in _of_slots(trigger_ids, start, end):
        for lane, text in connection.execute(select(_r.lane, pairs).where(in_range).group_by(_r.lane)).all():
            words = text.split()
            found[lane] = dict(zip(words[::2], map(int, words[1::2]), strict=True))
    return found


def statuses_other_than_completed(connection: Connection, run_ids: Collection[int]) -> dict[int, RunStatus]:
    """Of these runs, and of any whose ids lie between theirs."""
    query = select(_r.id, _r.status).where(
        _r.status.in_([status for status in RunStatus if status is not RunStatus.COMPLETED]),
        _r.id.between(min(run_ids, default=0), max(run_ids, default=0)),
    )
    return dict(connection.execute(query).all())


def downstream_counts(
    connection: Connection, trigger_ids: Collection[int], start: datetime, end: datetime, viewer: str | None
) -> Counter[int]:
    """How many runs are below each of those runs. As in a lineage, nothing counts beyond a hidden one."""
    child, counts = runs.alias("child").c, Counter[int]()
    visible = seen_by(viewer, child.pipeline)
    for in_range in _of_slots(trigger_ids, start, end):
        first = select(_r.id.label("root"), child.id).where(in_range, child.parent_run_id == _r.id, visible)
        below = first.cte("below", recursive=True)
        below = below.union_all(
            select(below.c.root, child.id).where(child.parent_run_id == below.c.id, visible)
        )
        rows = connection.execute(select(below.c.root, func.count()).group_by(below.c.root))
        counts.update(dict(rows.all()))
    return counts


def _of_slots(trigger_ids: Collection[int], start: datetime, end: datetime) -> Iterator[ColumnElement[bool]]:
    lanes = list(map(trigger_lane, trigger_ids))
    for first in range(0, len(lanes), _IDS_PER_QUERY):
        yield and_(
            _r.lane.in_(lanes[first : first + _IDS_PER_QUERY]),
            _r.origin == Origin.SCHEDULE,
            _r.key >= start.isoformat(),
            _r.key < end.isoformat(),
        )


def decisions_without_run(
    connection: Connection, start: datetime, end: datetime
) -> dict[int, list[Decision]]:
    """By trigger, oldest first: those that cover a slot from `start` until before `end`."""
    query = select(
        _d.id, _d.trigger_id, _d.outcome, _d.reason, _d.first_slot, _d.last_slot, _d["count"]
    ).where(_d.run_id.is_(None), _d.last_slot >= start, _d.first_slot < end)
    found: dict[int, list[Decision]] = {}
    # Sorted here: ORDER BY would tempt the database to walk the whole table.
    for _, trigger_id, *fields in sorted(map(tuple, connection.execute(query))):
        found.setdefault(trigger_id, []).append(Decision(*fields))
    return found


def changes_since(connection: Connection, start: datetime) -> dict[int, list[tuple[datetime, Changes]]]:
    """By trigger, oldest first, from the audit log."""
    entry = audit.c
    query = select(entry.trigger_id, entry.at, entry.changes).where(
        entry.at >= start, entry.trigger_id.is_not(None), entry.action != "created"
    )
    found: dict[int, list[tuple[datetime, Changes]]] = {}
    for trigger_id, at, changes in connection.execute(query.order_by(entry.at, entry.id)):
        found.setdefault(trigger_id, []).append((at, changes))
    return found


def usual_durations(connection: Connection) -> dict[int, float]:
    """Each enabled schedule's mean over its latest completed runs, or else its pipeline's, in seconds."""
    own = _mean_duration(_r.lane == "trigger:" + cast(_t.id, Text))
    query = select(_t.id, func.coalesce(own, _mean_duration(_r.pipeline == _t.pipeline))).where(
        _t.deleted_at.is_(None), _t.enabled, _t.type == TriggerType.SCHEDULE
    )
    rows = connection.execute(query)
    return {trigger_id: float(mean) / 1e6 for trigger_id, mean in rows if mean is not None}


def _mean_duration(condition: ColumnElement[bool]) -> ColumnElement[Any]:
    """In microseconds. Retried runs are left out: they waited for a person."""
    latest = (
        select((_r.finished_at - _r.started_at).label("duration"))
        .where(condition, _r.status == RunStatus.COMPLETED, _r.retries == 0)
        .order_by(_r.id.desc())
        .limit(_DURATION_HISTORY)
        .correlate(triggers)
        .subquery()
    )
    return select(func.avg(latest.c.duration)).scalar_subquery()
