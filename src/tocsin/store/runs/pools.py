"""Who holds the slots of pools, and who waits for one. Waiters change only under their pool's lock."""

from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, func, select

from tocsin.model.run import UNFINISHED, BlockStatus, PoolWaiter, Run, RunStatus
from tocsin.store.db.sql import fetch, upsert
from tocsin.store.schema.tables import attempts, pool_waiters, runs

_a, _w = attempts.c, pool_waiters.c
_OF_POOL = _w.pool == bindparam("of_pool")
_HOLDERS = (
    select(_a.run_id, _a.block, _a.status, _a.started_at)
    .where(_a.pool == bindparam("of_pool"), _a.finished_at.is_(None))
    .order_by(_a.started_at, _a.run_id, _a.block)
)
_IS_UNFINISHED = select(runs.c.id).where(runs.c.id == _w.run_id, runs.c.status.in_(UNFINISHED)).exists()
_WAITERS = select(pool_waiters).where(_OF_POOL, _IS_UNFINISHED)
_REMOVE = pool_waiters.delete().where(_OF_POOL, _w.run_id.in_(bindparam("ids")) | ~_IS_UNFINISHED)


class Holder(NamedTuple):
    run_id: int
    block: str
    status: BlockStatus
    since: datetime


def holders(connection: Connection, pool: str) -> list[Holder]:
    return list(map(Holder._make, connection.execute(_HOLDERS, {"of_pool": pool})))


def waiters(connection: Connection, pool: str) -> list[PoolWaiter]:
    return fetch(connection, PoolWaiter, _WAITERS, {"of_pool": pool})


def save_waiter(connection: Connection, waiter: PoolWaiter) -> None:
    connection.execute(upsert(pool_waiters), vars(waiter))


def remove_waiters(connection: Connection, pool: str, run_ids: Collection[int]) -> None:
    """And those whose runs have ended."""
    connection.execute(_REMOVE, {"of_pool": pool, "ids": list(run_ids)})


def pipelines_of_runs(connection: Connection, pool: str) -> dict[int, str]:
    """Of those that hold a slot or wait for one."""
    ids = _HOLDERS.with_only_columns(_a.run_id).order_by(None).union(select(_w.run_id).where(_OF_POOL))
    query = select(runs.c.id, runs.c.pipeline).where(runs.c.id.in_(ids))
    return dict(connection.execute(query, {"of_pool": pool}).all())


def queued_behind(connection: Connection, pool: str) -> dict[int, int]:
    """By waiter. Of a queue's queued runs that have the same graph, only the oldest stands in line."""
    c = runs.c
    query = (
        select(func.max(_w.run_id), func.count() - func.count(_w.run_id))
        .select_from(runs.outerjoin(pool_waiters, _OF_POOL & (_w.run_id == c.id)))
        .where(c.status == RunStatus.QUEUED)
        .group_by(c.queue, c.graph_id)
    )
    return {run_id: count for run_id, count in connection.execute(query, {"of_pool": pool}) if run_id}


def awaited(connection: Connection, run: Run) -> dict[str, str]:
    """By pool, the block that stands in line for the run, or for the queued run that it is behind."""
    c = runs.c
    is_alike = (c.queue == run.queue) & (c.graph_id == run.graph_id) & (c.status == RunStatus.QUEUED)
    chosen = is_alike if run.status is RunStatus.QUEUED else c.id == run.id
    query = select(_w.pool, _w.block).join(runs, c.id == _w.run_id).where(chosen)
    return dict(connection.execute(query).all())
