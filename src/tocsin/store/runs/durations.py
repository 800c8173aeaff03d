"""How long runs have taken."""

from datetime import timedelta
from functools import cache
from typing import Any, Literal

from sqlalchemy import Connection, Select, bindparam, select

from tocsin.model.run import RunStatus
from tocsin.store.schema.tables import runs

_c = runs.c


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
