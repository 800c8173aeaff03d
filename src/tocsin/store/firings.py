"""What a firing reads and writes, for many triggers at once."""

from collections.abc import Collection, Sequence
from datetime import datetime
from operator import attrgetter
from typing import Any

from sqlalchemy import Connection, bindparam, func, select

from tocsin.model.run import UNFINISHED, Run, RunStatus
from tocsin.model.trigger import Decision, Trigger
from tocsin.store import bulk
from tocsin.store.schema.tables import decisions, pipelines, runs, triggers

_p, _r, _t = pipelines.c, runs.c, triggers.c
_QUEUED = select(func.count()).where(_r.pipeline == _p.name, _r.status == RunStatus.QUEUED).scalar_subquery()
_PIPELINES = select(_p.name, _p.graph_id, _QUEUED).where(_p.name.in_(bindparam("names")))
_BUSY = select(_r.lane).distinct().where(_r.lane.in_(bindparam("lanes")), _r.status.in_(UNFINISHED))
_VERSIONS = select(_t.id, _t.version).where(_t.id.in_(bindparam("ids")))
_ADVANCE = triggers.update().where(_t.id.in_(bindparam("ids"))).values(version=_t.version + 1)
_MOVING = ("cursor", "next_at", "due_at", "spent")


def graphs_and_queues(connection: Connection, names: Collection[str]) -> list[tuple[str, str | None, int]]:
    """Each pipeline with its graph's id, and how many of its runs are queued."""
    return [tuple(row) for row in connection.execute(_PIPELINES, {"names": list(names)})]


def busy_lanes(connection: Connection, among: Collection[str]) -> set[str]:
    """Those that have a run which has not ended."""
    return set(connection.scalars(_BUSY, {"lanes": list(among)}))


def advance(connection: Connection, fired: Sequence[Trigger]) -> set[int]:
    """Store their cursors, unless they were written since they were read. Gives the ids of those stored."""
    versions = dict(connection.execute(_VERSIONS, {"ids": [trigger.id for trigger in fired]}).all())
    current = [trigger for trigger in fired if versions[trigger.id] == trigger.version]
    alike: dict[tuple[Any, ...], list[int]] = {}
    for trigger in current:
        alike.setdefault(attrgetter(*_MOVING)(trigger), []).append(trigger.id)
    for values, ids in alike.items():
        connection.execute(_ADVANCE, dict(zip(_MOVING, values, strict=True), ids=ids))
    return {trigger.id for trigger in current}


def insert_runs(connection: Connection, new: Sequence[Run]) -> dict[str, int]:
    """One for each lane at most. Gives the ids by lane, less those whose slot has a run already."""
    return {lane: run_id for run_id, lane in bulk.insert_new(connection, runs, list(map(vars, new)), "lane")}


def record(connection: Connection, fired: Sequence[tuple[Trigger, Decision]], now: datetime) -> None:
    """For decisions that made a run, which never share a row."""
    times = {"first_at": now, "last_at": now}
    if rows := [{**vars(decision), "trigger_id": trigger.id, **times} for trigger, decision in fired]:
        bulk.insert_new(connection, decisions, rows)
