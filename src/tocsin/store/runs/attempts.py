"""The attempts of runs' blocks."""

from collections.abc import Collection
from datetime import datetime

from sqlalchemy import Connection, bindparam, func, or_, select

from tocsin.model.run import OPEN, Attempt, BlockStatus, RunStatus
from tocsin.store.db.sql import fetch, upsert
from tocsin.store.runs import approvals
from tocsin.store.schema.tables import attempts, runs

_c = attempts.c
_IS_OPEN = or_(*(_c.status == status for status in OPEN))
_OF_RUN = (
    select(attempts).where(_c.run_id == bindparam("run_id")).order_by(_c.started_at, _c.block, _c.number)
)


def save(connection: Connection, changed: Collection[Attempt]) -> None:
    """Of runs that the transaction has locked as its node's."""
    if changed:
        connection.execute(upsert(attempts), list(map(vars, changed)))


def of_run(connection: Connection, run_id: int) -> list[Attempt]:
    return fetch(connection, Attempt, _OF_RUN, {"run_id": run_id})


def has_completed_any(connection: Connection, run_id: int) -> bool:
    """Before any retry too."""
    query = select(_c.number).where(_c.run_id == run_id, _c.status == BlockStatus.COMPLETED).limit(1)
    return connection.scalar(query) is not None


def interrupt(
    connection: Connection,
    run_id: int,
    now: datetime,
    cause: str = "the server stopped",
    keeps_approvals: bool = False,
) -> None:
    """An approval needs no process, so in a run that goes on it can stay open."""
    kept = [each.block for each in approvals.waiting(connection, run_id=run_id)] if keeps_approvals else []
    values = {"status": BlockStatus.INTERRUPTED, "finished_at": now, "error": cause}
    connection.execute(
        attempts.update().where(_c.run_id == run_id, _IS_OPEN, _c.block.not_in(kept)).values(values)
    )


def supersede(connection: Connection, run_id: int, blocks: Collection[str]) -> None:
    of_block = attempts.update().where(_c.run_id == run_id, _c.block == bindparam("of_block"))
    if blocks:
        connection.execute(of_block.values(superseded=True), [{"of_block": name} for name in blocks])


def count_running(connection: Connection) -> int:
    running_runs = select(runs.c.id).where(runs.c.status == RunStatus.RUNNING)
    query = select(func.count()).where(_c.run_id.in_(running_runs), _c.status == BlockStatus.RUNNING)
    return connection.scalar(query) or 0
