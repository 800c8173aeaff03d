"""What the calendar and the load view read: a little of very many rows."""

import json
from collections.abc import Collection, Sequence
from datetime import datetime
from functools import cache, lru_cache
from itertools import starmap
from typing import Any, NamedTuple

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    Dialect,
    Text,
    and_,
    bindparam,
    cast,
    exists,
    func,
    or_,
    select,
    true,
    type_coerce,
)

from tocsin.model.access import Changes
from tocsin.model.calendar import Plan, PlannedTrigger, StartStatus, plan_of
from tocsin.model.ledger import InputKind, InputState
from tocsin.model.run import Origin, RunStatus, trigger_queue
from tocsin.model.trigger import Decision, Flag, TriggerType
from tocsin.store.access.grants import seen_by
from tocsin.store.inputs.ledger import chunks, is_in, is_kind
from tocsin.store.schema.access_tables import audit
from tocsin.store.schema.columns import Instant, Word
from tocsin.store.schema.ledger_tables import inputs
from tocsin.store.schema.tables import decisions, pipelines, runs, triggers

_t, _r, _d = triggers.c, runs.c, decisions.c
_child = runs.alias("child").c
_INSTANT, _ANY_DIALECT = Instant(), Dialect()
_IDS_PER_QUERY = 10_000
_DURATION_HISTORY = 10


def planned_triggers(connection: Connection, viewer: str | None) -> list[PlannedTrigger]:
    """Schedule triggers that are meant to fire, and those too broken to tell."""
    query = (
        select(_t.id, _t.pipeline, _t.name, _t.flag)
        .add_columns(
            *(type_coerce(time, BigInteger) for time in (_t.first_enabled_at, _t.cursor, _t.next_at))
        )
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
    return list(starmap(_planned_trigger, connection.execute(query).all()))


@lru_cache(maxsize=10_000)  # Between two looks at a page, few rows change.
def _planned_trigger(*row: Any) -> PlannedTrigger:
    *names, first_enabled_at, cursor, next_at, has_pipeline, definition = row
    times = (
        _INSTANT.process_result_value(time, _ANY_DIALECT) for time in (first_enabled_at, cursor, next_at)
    )
    return PlannedTrigger._make((*names, *times, has_pipeline, *_plan_and_tags(definition)))


@lru_cache(maxsize=10_000)
def _plan_and_tags(definition: str | None) -> tuple[Plan | None, tuple[str, ...]]:
    if definition is None:
        return None, ()
    written = json.loads(definition)
    return plan_of(written), tuple(written.get("tags", ()))


class SlotRuns(NamedTuple):
    """The first run of each slot of a trigger. Ids stay text, since they are only written out again."""

    places: dict[str, int]  # In `ids`, by a run's key, which is its slot in UTC.
    ids: list[str]
    least_id: int
    greatest_id: int


def slot_runs(
    connection: Connection, trigger_ids: Collection[int], start: datetime, end: datetime
) -> dict[str, SlotRuns]:
    """By queue."""
    # This reads only an index, and fetches one row a trigger: a row a run takes several times as long.
    all_keys, all_ids = (func.aggregate_strings(column, " ") for column in (_r.key, cast(_r.id, Text)))
    query = (
        select(_r.queue, all_keys, all_ids, func.min(_r.id), func.max(_r.id))
        .where(_r.queue.in_(bindparam("queues")), _has_slot_between(start, end))
        .group_by(_r.queue)
    )
    places = cache(lambda keys: {key: place for place, key in enumerate(keys.split())})
    queues, found = list(map(trigger_queue, trigger_ids)), {}
    for first in range(0, len(queues), _IDS_PER_QUERY):
        rows = connection.execute(query, {"queues": queues[first : first + _IDS_PER_QUERY]}).all()
        for queue, keys, ids, least, greatest in rows:
            found[queue] = SlotRuns(places(keys), ids.split(), least, greatest)
    return found


class Rerun(NamedTuple):
    run_id: int
    queue: str
    slot: datetime
    status: StartStatus


def reruns(connection: Connection, start: datetime, end: datetime) -> list[Rerun]:
    """The runs that slots got for late data, after their first. Oldest first."""
    is_rerun = and_(
        _r.origin == Origin.SCHEDULE, _r.key >= "version"
    )  # Not a slot, which begins with a digit.
    # Few triggers have any. Theirs are then found by date, however long their history is.
    has_any = exists().where(_r.queue == "trigger:" + cast(_t.id, Text), is_rerun)
    recurring = select(_t.pipeline).where(_t.enabled, _t.type == TriggerType.SCHEDULE, has_any)
    query = select(_r.id, _r.queue, _r.execution_date, type_coerce(_r.status, Word(StartStatus))).where(
        _r.pipeline.in_(recurring),
        _r.execution_date >= start,
        _r.execution_date < end,
        _r.origin.concat("") == Origin.SCHEDULE.value,  # An expression, so that no index on it is chosen.
        _r.key >= "version",
        _r.is_dated,
    )
    return sorted(starmap(Rerun, connection.execute(query)))


def repairs(connection: Connection, run_ids: Sequence[int]) -> dict[int, int]:
    """For those of these runs that have one, the last run that has since completed their date."""
    own, later = inputs.alias("own").c, inputs.alias("later").c
    last = select(func.max(later.run_id)).where(
        is_kind(InputKind.SLOT, later),
        is_in(InputState.DONE, later),
        later.pipeline == own.pipeline,
        later.date == own.date,
        later.source.concat("") == own.source,
        func.coalesce(own.date_end <= later.date_end, true()),
        or_(later.run_id + 0 > own.run_id, later.run_id + 0 == own.superseded_by),
    )
    query = select(own.run_id, last.scalar_subquery()).where(
        own.run_id.in_(bindparam("runs")), is_kind(InputKind.SLOT, own), own.superseded_by.is_not(None)
    )
    return {
        run_id: by for ids in chunks(run_ids) for run_id, by in connection.execute(query, {"runs": ids}) if by
    }


def statuses_other_than_completed(connection: Connection, ids: tuple[int, int]) -> dict[str, StartStatus]:
    """Of the runs from one id to another, by id."""
    query = select(cast(_r.id, Text), type_coerce(_r.status, Word(StartStatus))).where(
        _r.status.in_([status for status in RunStatus if status is not RunStatus.COMPLETED]),
        _r.id.between(*ids),
    )
    return dict(connection.execute(query).all())


def downstream_counts(
    connection: Connection, ids: tuple[int, int], start: datetime, end: datetime, viewer: str | None
) -> dict[str, int]:
    """How many runs are below each of the first runs of the day's slots."""
    # Few runs have children, so the search begins with the children.
    is_of_the_day = exists().where(_r.id == _child.parent_run_id, _has_slot_between(start, end))
    return _counts_below(connection, and_(_child.parent_run_id.between(*ids), is_of_the_day), viewer)


def downstream_counts_of(
    connection: Connection, run_ids: Sequence[int], viewer: str | None
) -> dict[str, int]:
    found: dict[str, int] = {}
    for ids in chunks(run_ids):
        found |= _counts_below(connection, _child.parent_run_id.in_(ids), viewer)
    return found


def _counts_below(
    connection: Connection, is_first: ColumnElement[bool], viewer: str | None
) -> dict[str, int]:
    """As in a lineage, nothing counts beyond a hidden run."""
    visible = seen_by(viewer, _child.pipeline)
    first = select(_child.parent_run_id.label("root"), _child.id).where(is_first, visible)
    below = first.cte("below", recursive=True)
    below = below.union_all(
        select(below.c.root, _child.id).where(_child.parent_run_id == below.c.id, visible)
    )
    return dict(
        connection.execute(select(cast(below.c.root, Text), func.count()).group_by(below.c.root)).all()
    )


def _has_slot_between(start: datetime, end: datetime) -> ColumnElement[bool]:
    return and_(_r.origin == Origin.SCHEDULE, _r.key >= start.isoformat(), _r.key < end.isoformat())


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
    own = _mean_duration(_r.queue == "trigger:" + cast(_t.id, Text))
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
