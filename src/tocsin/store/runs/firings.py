"""What a firing reads and writes, for many triggers at once."""

from collections.abc import Collection, Sequence
from typing import Literal

from sqlalchemy import Connection, bindparam, func, select

from tocsin.model.run import UNFINISHED, Run, RunStatus
from tocsin.model.trigger import Trigger
from tocsin.store.db import bulk
from tocsin.store.schema.tables import pipelines, runs, triggers

_p, _r = pipelines.c, runs.c
_QUEUED = select(func.count()).where(_r.pipeline == _p.name, _r.status == RunStatus.QUEUED).scalar_subquery()
_PIPELINES = select(_p.name, _p.graph_id, _QUEUED).where(_p.name.in_(bindparam("names")))
_UNFINISHED = {
    column: select(_r[column], _r.id).where(_r[column].in_(bindparam("among")), _r.status.in_(UNFINISHED))
    for column in ("queue", "pipeline")
}
_MOVING = ("cursor", "next_at", "due_at", "spent")


def graphs_and_queues(connection: Connection, names: Collection[str]) -> list[tuple[str, str | None, int]]:
    """Each pipeline with its graph's id, and how many of its runs are queued."""
    return [tuple(row) for row in connection.execute(_PIPELINES, {"names": list(names)})]


def unfinished(
    connection: Connection, column: Literal["queue", "pipeline"], among: Collection[str]
) -> dict[str, list[int]]:
    """For each of these, the ids of its runs that have not ended, in order."""
    found: dict[str, list[int]] = {each: [] for each in among}
    if among:
        for each, run_id in sorted(connection.execute(_UNFINISHED[column], {"among": list(among)})):
            found[each].append(run_id)
    return found


def advance(connection: Connection, fired: Sequence[Trigger]) -> set[int]:
    """Store their cursors, unless they were written since they were read. Gives the ids of those stored."""
    return bulk.update(connection, triggers, list(map(vars, fired)), _MOVING, if_version=True)


def insert_runs(connection: Connection, new: Sequence[Run]) -> dict[tuple[str, str | None], int]:
    """Gives the ids by queue and key, less those whose slot has a run already."""
    stored = bulk.insert_new(connection, runs, list(map(vars, new)), "queue", "key")
    return {(queue, key): run_id for run_id, queue, key in stored}
