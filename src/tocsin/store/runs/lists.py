"""Runs and backfills as Mage's API and code ask for them: by offset with a count, or by date."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Connection, Table, func, select

from tocsin.model.run import Run
from tocsin.store.access.grants import seen_by
from tocsin.store.db.sql import fetch
from tocsin.store.schema.tables import backfills, runs

Wanted = Mapping[str, Sequence[Any]]  # By column, the values that pass. Without any, all do.


def run_ids(
    connection: Connection, wanted: Wanted, viewer: str | None, offset: int, limit: int
) -> tuple[list[int], int]:
    """Latest execution date first."""
    return _page(connection, runs, wanted, viewer, offset, limit, runs.c.execution_date.desc())


def backfill_ids(
    connection: Connection, wanted: Wanted, viewer: str | None, offset: int, limit: int
) -> tuple[list[int], int]:
    """Newest first."""
    return _page(connection, backfills, wanted, viewer, offset, limit)


def _page(
    connection: Connection,
    table: Table,
    wanted: Wanted,
    viewer: str | None,
    offset: int,
    limit: int,
    *order: ColumnElement[Any],
) -> tuple[list[int], int]:
    conditions = [seen_by(viewer, table.c.pipeline)]
    conditions += (table.c[name].in_(values) for name, values in wanted.items() if values)
    ids = select(table.c.id).where(*conditions).order_by(*order, table.c.id.desc())
    count = connection.scalar(select(func.count()).select_from(table).where(*conditions))
    return list(connection.scalars(ids.offset(offset).limit(limit))), count or 0


def runs_between(connection: Connection, pipeline: str, first: datetime, last: datetime) -> list[Run]:
    """With both ends included, the latest made first, and without their events."""
    query = select(*(column for column in runs.c if column.name != "event"))
    query = query.where(runs.c.pipeline == pipeline, runs.c.execution_date.between(first, last))
    return sorted(fetch(connection, Run, query), key=lambda run: -run.id)
