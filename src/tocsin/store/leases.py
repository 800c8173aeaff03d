"""Who executes which run. A node holds a run only as long as it keeps renewing the lease."""

from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, or_, select

from tocsin.model.run import Run, RunStatus
from tocsin.store.rows import fetch, fetch_one
from tocsin.store.tables import runs

_c = runs.c
_CLAIM = runs.update().where(_c.id == bindparam("run_id"), _c.status == RunStatus.QUEUED).returning(runs)
_RENEW = (
    runs.update()
    .where(_c.status == RunStatus.RUNNING, _c.owner == bindparam("node"))
    .returning(_c.id, _c.stop_status, _c.reason)
)
_END = runs.update().where(_c.id == bindparam("run_id"), _c.owner == bindparam("node")).returning(runs)


class QueuedRun(NamedTuple):
    id: int
    lane: str
    pipeline: str
    trigger_id: int | None
    backfill_id: int | None
    parent_run_id: int | None
    created_at: datetime


_QUEUED = (
    select(*(_c[name] for name in QueuedRun._fields))
    .where(_c.status == RunStatus.QUEUED, _c.id > bindparam("after"))
    .order_by(_c.id)
)


def queued(connection: Connection, after: int) -> list[QueuedRun]:
    return [QueuedRun(*row) for row in connection.execute(_QUEUED, {"after": after})]


def claim(connection: Connection, run_id: int, node: str, now: datetime, until: datetime) -> Run | None:
    """None if the run was cancelled, or another node came first."""
    values = {
        "run_id": run_id,
        "status": RunStatus.RUNNING,
        "owner": node,
        "lease_until": until,
        "started_at": now,
    }
    return fetch_one(connection, Run, _CLAIM, values)


def renew(connection: Connection, node: str, until: datetime) -> dict[int, tuple[RunStatus | None, str]]:
    """Every run that the node still holds, with the stop that was asked for, if any, and its reason."""
    rows = connection.execute(_RENEW, {"node": node, "lease_until": until})
    return {run_id: (stop_status, reason or "") for run_id, stop_status, reason in rows}


def take_over(
    connection: Connection, node: str, now: datetime, until: datetime, dead_prefix: str | None
) -> list[Run]:
    """Running runs whose lease has ended, or whose owner's name starts with `dead_prefix`."""
    is_abandoned = _c.lease_until <= now
    if dead_prefix:
        is_abandoned = or_(is_abandoned, _c.owner.startswith(dead_prefix))
    statement = runs.update().where(_c.status == RunStatus.RUNNING, is_abandoned).returning(runs)
    return sorted(
        fetch(connection, Run, statement, {"owner": node, "lease_until": until}), key=lambda run: run.id
    )


def release(connection: Connection, run_id: int, node: str) -> Run | None:
    """The run as it stands, or None if the node no longer holds it."""
    return fetch_one(
        connection, Run, _END, {"run_id": run_id, "node": node, "owner": None, "lease_until": None}
    )
