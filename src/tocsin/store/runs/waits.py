"""Why an unfinished run waits for its executor. It is the run's `reason`, so every node can show it."""

from collections.abc import Collection

from sqlalchemy import Connection, bindparam, select

from tocsin.model.run import UNFINISHED, Run, RunStatus
from tocsin.store.schema.tables import runs

_c = runs.c
_LOOK_AHEAD = 200
_IS_GOING_ON = _c.status.in_(UNFINISHED) & _c.stop_status.is_(None)
_FRONT = (
    select(_c.id, _c.graph_id, _c.reason)
    .where(_c.queue == bindparam("queue"), _c.status == RunStatus.QUEUED)
    .order_by(_c.id)
    .limit(_LOOK_AHEAD)
    .subquery()
)
_OF_QUEUED = (
    select(_FRONT.c.reason).where(_FRONT.c.graph_id == bindparam("graph")).order_by(_FRONT.c.id).limit(1)
)


def note(connection: Connection, run_id: int, reason: str | None) -> None:
    chosen = select(_c.id).where(_c.id == run_id, _IS_GOING_ON, _c.reason.is_distinct_from(reason))
    free = chosen.with_for_update(skip_locked=True, key_share=True).correlate(None)
    connection.execute(runs.update().where(_c.id.in_(free)).values(reason=reason))


def going_on(connection: Connection, run_ids: Collection[int], node: str) -> set[int]:
    """Those that this node may still start a block of."""
    is_open_to_it = _c.owner.is_(None) | (_c.owner == node)
    return set(connection.scalars(select(_c.id).where(_c.id.in_(run_ids), _IS_GOING_ON, is_open_to_it)))


def of_queued(connection: Connection, run: Run) -> str | None:
    """Of a queue's queued runs that have the same graph, only the oldest is told."""
    reason: str | None = connection.scalar(_OF_QUEUED, {"queue": run.queue, "graph": run.graph_id})
    return reason
