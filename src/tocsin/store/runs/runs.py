"""Runs: making, finding and changing them."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cache
from typing import Any, Literal, NamedTuple

from sqlalchemy import Connection, Select, bindparam, func, or_, select

from tocsin.model.requests import RunFilter as RunFilter
from tocsin.model.run import UNFINISHED, Origin, Run, RunStatus
from tocsin.model.times import MICROSECOND
from tocsin.model.trigger import Trigger
from tocsin.store.access.grants import seen_by, seen_with_status
from tocsin.store.db import bulk
from tocsin.store.db.sql import fetch, fetch_one, insert_if_new, newest_first, without_id
from tocsin.store.inputs import ledger
from tocsin.store.runs import run_filters
from tocsin.store.schema.tables import pipelines, runs, triggers

_c = runs.c
# An event can list many thousands of files, so only what executes or shows one run loads it,
# and the run's state with it.
_WITHOUT_EVENT = select(*(column for column in _c if column.name not in ("event", "state")))
_GET = select(runs).where(_c.id == bindparam("id"))
_GET_WITHOUT_EVENT = _WITHOUT_EVENT.where(_c.id == bindparam("id"))
_BY_KEY = select(runs).where(
    _c.queue == bindparam("queue"), _c.origin == bindparam("origin"), _c.key == bindparam("key")
)
_INSERT = insert_if_new(runs).returning(_c.id)
_UPDATE = runs.update().where(_c.id == bindparam("run_id"))
_LOCK = _GET_WITHOUT_EVENT.with_for_update(key_share=True)
_QUEUED = select(func.count()).where(_c.pipeline == pipelines.c.name, _c.status == RunStatus.QUEUED)
_PIPELINES = select(pipelines.c.name, pipelines.c.graph_id, _QUEUED.scalar_subquery()).where(
    pipelines.c.name.in_(bindparam("names"))
)
_UNFINISHED = select(_c.id, _c.created_at, _c.started_at, _c.retries).where(
    or_(*((_c.queue == bindparam("queue")) & (_c.status == status) for status in UNFINISHED))
)
_PAST_SLA = (
    _WITHOUT_EVENT.where(_c.sla_at <= bindparam("now"))
    .order_by(_c.sla_at)
    .limit(bindparam("limit"))
    .with_for_update(skip_locked=True, key_share=True)
)
_NEXT_SLA = select(func.min(_c.sla_at)).where(_c.sla_at.is_not(None))


class Counted(NamedTuple):
    id: int
    concurrency_key: str | None


class Unfinished(NamedTuple):
    id: int
    created_at: datetime
    started_at: datetime | None
    retries: int

    @property
    def is_fresh_in_queue(self) -> bool:
        """When a retried run came back to the queue is not recorded."""
        return not (self.started_at or self.retries)


def insert(connection: Connection, run: Run) -> Run | None:
    """None if its slot or request has a run already."""
    run_id = connection.execute(_INSERT, without_id(run)).scalar()
    return None if run_id is None else replace(run, id=run_id)


def insert_all(connection: Connection, new: Sequence[Run]) -> list[int | None]:
    """Gives their ids, and None for one whose slot or request has a run already."""
    rows = sorted(bulk.insert_new(connection, runs, list(map(vars, new)), "queue", "key"), reverse=True)
    return [rows.pop()[0] if rows and rows[-1][1:] == (run.queue, _stored(run.key)) else None for run in new]


def _stored(key: str | None) -> str | None:
    return key and key.replace("\0", "\N{REPLACEMENT CHARACTER}")


def lock(connection: Connection, run_id: int) -> Run | None:
    """As it is once no other transaction has it, without its event."""
    return fetch_one(connection, Run, _LOCK, {"id": run_id})


def update(connection: Connection, run: Run, **changes: Any) -> Run:
    connection.execute(_UPDATE, {**changes, "run_id": run.id})
    return replace(run, **changes)


def get(connection: Connection, run_id: int, with_event: bool = True) -> Run | None:
    return fetch_one(connection, Run, _GET if with_event else _GET_WITHOUT_EVENT, {"id": run_id})


def by_key(connection: Connection, queue: str, origin: Origin, key: str) -> Run | None:
    return fetch_one(connection, Run, _BY_KEY, {"queue": queue, "origin": origin, "key": key})


def of_slot(connection: Connection, trigger: Trigger, slot: datetime) -> list[Run]:
    """Its own run, and those for its late data."""
    found = between(connection, trigger.pipeline, slot, slot + MICROSECOND)
    own = (run for run in found if (run.trigger_id, run.origin) == (trigger.id, Origin.SCHEDULE))
    return sorted(own, key=lambda run: run.id)


def between(connection: Connection, pipeline: str, since: datetime, before: datetime) -> list[Run]:
    """By execution date."""
    query = _WITHOUT_EVENT.where(
        _c.pipeline == pipeline, _c.execution_date >= since, _c.execution_date < before
    )
    return fetch(connection, Run, query)


def matching(
    connection: Connection,
    wanted: RunFilter,
    before: int | None,
    limit: int,
    viewer: str | None = None,
    *,
    ids: Collection[int] | None = None,
    statuses: Collection[RunStatus] | None = None,
    is_owing: bool = False,
) -> list[Run]:
    given = {name: value for name, value in vars(wanted).items() if value is not None}
    seen = seen_by(viewer, _c.pipeline)
    if viewer and wanted.status:
        seen = seen_with_status(viewer, _c.pipeline, _c.status, given.pop("status"))
    query = _WITHOUT_EVENT.where(seen, *run_filters.conditions(connection, given))
    if ids is not None:
        query = query.where(_c.id.in_(ids))
    if statuses is not None:
        query = query.where(_c.status.in_(statuses))
    if is_owing:
        query = query.where(_c.id.in_(ledger.OWING_RUNS))
    return fetch(connection, Run, newest_first(query, _c.id, before, limit))


def children(
    connection: Connection, parent_ids: Collection[int], limit: int | None = None, viewer: str | None = None
) -> list[Run]:
    query = _WITHOUT_EVENT.where(_c.parent_run_id.in_(parent_ids), seen_by(viewer, _c.pipeline))
    return fetch(connection, Run, query.order_by(_c.id).limit(limit))


def has_hidden_child(connection: Connection, parent_ids: Collection[int], viewer: str) -> bool:
    query = select(_c.id).where(_c.parent_run_id.in_(parent_ids), ~seen_by(viewer, _c.pipeline))
    return connection.scalar(query.limit(1)) is not None


def pipelines_of(connection: Connection, run_ids: Collection[int]) -> dict[int, str]:
    return dict(connection.execute(select(_c.id, _c.pipeline).where(_c.id.in_(run_ids))).all())


def ancestors(connection: Connection, run: Run) -> list[Run]:
    """The run's parent, grandparent and so on, outermost first."""
    found: list[Run] = []
    while run.parent_run_id is not None and (
        parent := fetch_one(connection, Run, _WITHOUT_EVENT.where(_c.id == run.parent_run_id))
    ):
        found.insert(0, run := parent)
    return found


def ended_among(connection: Connection, run_ids: Collection[int]) -> list[Run]:
    return fetch(connection, Run, _WITHOUT_EVENT.where(_c.id.in_(run_ids), _c.status.not_in(UNFINISHED)))


def graphs_and_queued(connection: Connection, names: Collection[str]) -> list[tuple[str, str | None, int]]:
    """Each of these pipelines with its graph's id, and how many of its runs are queued."""
    return [tuple(row) for row in connection.execute(_PIPELINES, {"names": list(names)})]


def counted(
    connection: Connection,
    column: Literal["queue", "pipeline"],
    among: Collection[str],
    statuses: Sequence[RunStatus],
    key: str | None = None,
) -> dict[str, list[Counted]]:
    """For each of these, its runs, in order. By one statement, so none that starts meanwhile is missed."""
    found: dict[str, list[Counted]] = {each: [] for each in among}
    values = {"among": list(among), "statuses": list(statuses), "key": key}
    for each, *run in sorted(connection.execute(_counting(column, key is not None), values)):
        found[each].append(Counted(*run))
    return found


def ids_in(
    connection: Connection, column: Literal["queue", "pipeline"], value: str, statuses: Sequence[RunStatus]
) -> list[int]:
    return [run.id for run in counted(connection, column, [value], statuses)[value]]


@cache
def _counting(column: str, has_key: bool) -> Select[*tuple[Any, ...]]:
    query = select(_c[column], _c.id, _c.concurrency_key).where(
        _c[column].in_(bindparam("among")), _c.status.in_(bindparam("statuses"))
    )
    return query.where(_c.concurrency_key == bindparam("key")) if has_key else query


def all_queued(connection: Connection) -> list[Run]:
    return fetch(connection, Run, _WITHOUT_EVENT.where(_c.status == RunStatus.QUEUED))


def unfinished(connection: Connection, queue: str) -> list[Unfinished]:
    """Oldest first."""
    return sorted(map(Unfinished._make, connection.execute(_UNFINISHED, {"queue": queue})))


def count_by_status(connection: Connection, queue: str) -> dict[RunStatus, int]:
    rows = connection.execute(select(_c.status, func.count()).where(_c.queue == queue).group_by(_c.status))
    return dict.fromkeys(RunStatus, 0) | dict(rows.all())


def first_in(
    connection: Connection, queue: str, statuses: Sequence[RunStatus], after: int, until: int
) -> Run | None:
    in_range = _WITHOUT_EVENT.where(_c.queue == queue, _c.id > after, _c.id <= until).order_by(_c.id).limit(1)
    found = [
        run for status in statuses for run in fetch(connection, Run, in_range.where(_c.status == status))
    ]
    return min(found, key=lambda run: run.id, default=None)


def newest_between(connection: Connection, pipeline: str, since: datetime, until: datetime) -> int | None:
    """Its id. By execution date, with both ends included."""
    query = select(_c.id).where(_c.pipeline == pipeline, _c.execution_date.between(since, until))
    found: int | None = connection.scalar(query.order_by(_c.execution_date.desc(), _c.id.desc()).limit(1))
    return found


def last_id(connection: Connection) -> int:
    return connection.scalar(select(func.max(_c.id))) or 0


def latest_of_triggers(
    connection: Connection, trigger_ids: Collection[int]
) -> dict[int, tuple[int, RunStatus]]:
    """The id and status of each trigger's newest run."""
    own = runs.alias("own").c
    newest = select(func.max(own.id)).where(own.trigger_id == triggers.c.id).scalar_subquery()
    ids = select(newest).where(triggers.c.id.in_(trigger_ids))
    rows = connection.execute(select(_c.trigger_id, _c.id, _c.status).where(_c.id.in_(ids)))
    return {trigger_id: (run_id, status) for trigger_id, run_id, status in rows}


def past_sla(connection: Connection, now: datetime, limit: int) -> list[Run]:
    return fetch(connection, Run, _PAST_SLA, {"now": now, "limit": limit})


def next_sla(connection: Connection) -> datetime | None:
    moment: datetime | None = connection.scalar(_NEXT_SLA)
    return moment
