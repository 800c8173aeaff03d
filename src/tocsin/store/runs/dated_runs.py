"""Finding a pipeline's runs by their execution date."""

from datetime import datetime

from sqlalchemy import Connection, select

from tocsin.model.run import Run
from tocsin.store.db.sql import fetch
from tocsin.store.schema.tables import runs

_c = runs.c


def between(connection: Connection, pipeline: str, first: datetime, last: datetime) -> list[Run]:
    """With both ends included, the latest made first, and without their events."""
    query = select(*(column for column in _c if column.name != "event"))
    query = query.where(_c.pipeline == pipeline, _c.execution_date.between(first, last))
    return sorted(fetch(connection, Run, query), key=lambda run: -run.id)
