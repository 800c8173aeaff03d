"""Who holds the slots of pools, and who waits for one. Waiters change only under their pool's lock."""

from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, select

from tocsin.model.run import UNFINISHED, BlockStatus, PoolWaiter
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
