"""How long runs have taken."""

from collections.abc import Collection
from datetime import datetime, timedelta
from functools import cache
from typing import Any, Literal, NamedTuple

from sqlalchemy import Connection, Select, bindparam, exists, func, or_, select

from tocsin.model.run import BlockStatus, RunStatus
from tocsin.store.schema.tables import attempts, runs

_c = runs.c


class EndedRun(NamedTuple):
    id: int
    status: RunStatus
    started_at: datetime
    finished_at: datetime
    retries: int


class Span(NamedTuple):
    run_id: int
    status: BlockStatus
    is_of_last_try: bool
    started_at: datetime
    finished_at: datetime


def ended_runs(connection: Connection, pipeline: str, limit: int) -> list[EndedRun]:
    """The newest of those that had started."""
    query = select(*(_c[name] for name in EndedRun._fields)).where(
        _c.pipeline == pipeline, _c.started_at.is_not(None), _c.finished_at.is_not(None)
    )
    return [EndedRun(*row) for row in connection.execute(query.order_by(_c.id.desc()).limit(limit))]


def of_block(connection: Connection, run_ids: Collection[int], block: str) -> list[Span]:
    """The last attempts of the block or of its items, taken together by run, status and try."""
    own, later = attempts.c, attempts.alias().c
    is_last_try = (own.started_at >= _c.started_at).label("is_last_try")
    query = (
        select(own.run_id, own.status, is_last_try, func.min(own.started_at), func.max(own.finished_at))
        .join_from(attempts, runs)
        .where(
            own.run_id.in_(run_ids),
            or_(own.block == block, func.substr(own.block, 1, len(block) + 1) == f"{block}:"),
            own.finished_at > own.started_at,  # A mark takes no time, and says nothing of the block.
            ~exists().where(later.run_id == own.run_id, later.block == own.block, later.number > own.number),
        )
        .group_by(own.run_id, own.status, is_last_try)
    )
    return [Span(*row) for row in connection.execute(query)]


def recent(
    connection: Connection, column: Literal["queue", "pipeline"], value: str, limit: int
) -> list[tuple[timedelta, timedelta]]:
    """Of completed runs, newest first: from start to end, and from creation to end.

    Retried runs are left out: they waited for a person.
    """
    rows = connection.execute(_latest(column), {"value": value, "limit": limit})
    return [
        (finished_at - (started_at or created_at), finished_at - created_at)
        for created_at, started_at, finished_at, retries in rows
        if finished_at and not retries
    ]


@cache
def _latest(column: str) -> Select[*tuple[Any, ...]]:
    return (
        select(_c.created_at, _c.started_at, _c.finished_at, _c.retries)
        .where(_c[column] == bindparam("value"), _c.status == RunStatus.COMPLETED)
        .order_by(_c.id.desc())
        .limit(bindparam("limit"))
    )
