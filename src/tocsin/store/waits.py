"""Why an unfinished run waits for its executor. It is the run's `reason`, so every node can show it."""

from sqlalchemy import Connection, select

from tocsin.model.run import UNFINISHED, Run, RunStatus
from tocsin.store.tables import runs

_c = runs.c
_LOOK_AHEAD = 200


def note(connection: Connection, run_id: int, reason: str | None) -> None:
    is_going_on = _c.status.in_(UNFINISHED) & _c.stop_status.is_(None)
    connection.execute(
        runs.update()
        .where(_c.id == run_id, is_going_on, _c.reason.is_distinct_from(reason))
        .values(reason=reason)
    )


def of_queued(connection: Connection, run: Run) -> str | None:
    """Of a lane's queued runs that have the same graph, only the oldest is told."""
    front = (
        select(_c.id, _c.graph_id, _c.reason)
        .where(_c.lane == run.lane, _c.status == RunStatus.QUEUED)
        .order_by(_c.id)
        .limit(_LOOK_AHEAD)
        .subquery()
    )
    query = select(front.c.reason).where(front.c.graph_id == run.graph_id).order_by(front.c.id).limit(1)
    reason: str | None = connection.scalar(query)
    return reason
