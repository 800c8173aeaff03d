"""Who executes which run. A node holds its runs for as long as it keeps renewing its lease."""

from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection, and_, bindparam, func, or_, select

from tocsin.model.run import BlockStatus, Run, RunStatus
from tocsin.rules.sharing import Load
from tocsin.store.cluster import nodes
from tocsin.store.db.sql import fetch, fetch_one
from tocsin.store.schema.tables import attempts, runs

_c = runs.c
_IS_RUNNING, _IS_OURS = _c.status == RunStatus.RUNNING, _c.owner == bindparam("node")
# A row that some other session has locked is passed over, so that it holds up no write but its own.
_FREE = select(_c.id).with_for_update(skip_locked=True, key_share=True).correlate(None)
_CLAIMED = _FREE.where(_c.id == bindparam("run_id"), _c.status == RunStatus.QUEUED).scalar_subquery()
_CLAIM = runs.update().where(_c.id == _CLAIMED).returning(runs)
_IS_ORPHAN = or_(_c.owner.is_(None), _c.owner.not_in(nodes.ALIVE))
_TAKE_OVER = runs.update().where(_c.id.in_(_FREE.where(_IS_RUNNING, _IS_ORPHAN))).returning(runs)
_HELD = select(_c.id, _c.stop_status, _c.reason).where(_IS_RUNNING, _IS_OURS)
_END = runs.update().where(_c.id == bindparam("run_id"), _IS_OURS).returning(runs)
_OLDEST = select(func.min(_c.id)).where(_c.queue == bindparam("queue"), _c.status == RunStatus.QUEUED)

_a = attempts.c
_LOAD = (
    select(func.count().filter(_a.status == BlockStatus.RUNNING), func.count().filter(_a.run_id.is_(None)))
    .select_from(runs.outerjoin(attempts, and_(_a.run_id == _c.id, _a.finished_at.is_(None))))
    .where(_IS_RUNNING, _c.owner != bindparam("node"))
)


class QueuedRun(NamedTuple):
    id: int
    queue: str
    pipeline: str
    trigger_id: int | None
    backfill_id: int | None
    parent_run_id: int | None
    created_at: datetime
    graph_id: str
    retries: int
    concurrency_key: str | None


_QUEUED = (
    select(*(_c[name] for name in QueuedRun._fields))
    .where(_c.status == RunStatus.QUEUED, _c.id > bindparam("after"))
    .order_by(_c.id)
)


def queued(connection: Connection, after: int) -> list[QueuedRun]:
    return [QueuedRun(*row) for row in connection.execute(_QUEUED, {"after": after})]


def oldest_queued(connection: Connection, queue: str) -> int | None:
    run_id: int | None = connection.scalar(_OLDEST, {"queue": queue})
    return run_id


def claim(connection: Connection, run_id: int, node: str, now: datetime) -> Run | None:
    """None if the run was cancelled, or another node came first."""
    values = {"run_id": run_id, "status": RunStatus.RUNNING, "owner": node, "started_at": now}
    return fetch_one(connection, Run, _CLAIM, values)


def held_by(connection: Connection, node: str) -> dict[int, tuple[RunStatus | None, str]]:
    """Every run that the node still holds, with the stop that was asked for, if any, and its reason."""
    rows = connection.execute(_HELD, {"node": node})
    return {run_id: (stop_status, reason or "") for run_id, stop_status, reason in rows}


def take_over(connection: Connection, node: str, now: datetime) -> list[Run]:
    """The runs in progress that no living node holds."""
    return sorted(fetch(connection, Run, _TAKE_OVER, {"owner": node, "now": now}), key=lambda run: run.id)


def release(connection: Connection, run_id: int, node: str) -> Run | None:
    """The run as it stands, or None if the node no longer holds it."""
    return fetch_one(connection, Run, _END, {"run_id": run_id, "node": node, "owner": None})


def load_elsewhere(connection: Connection, node: str) -> Load:
    return Load(*connection.execute(_LOAD, {"node": node}).one())


def count_by_node(connection: Connection) -> dict[str, int]:
    return dict(
        connection.execute(select(_c.owner, func.count()).where(_IS_RUNNING).group_by(_c.owner)).all()
    )
