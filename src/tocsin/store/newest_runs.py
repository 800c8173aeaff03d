"""Finding a pipeline's newest run."""

from datetime import datetime

from sqlalchemy import Connection, select

from tocsin.store.schema.tables import runs

_c = runs.c


def id_between(connection: Connection, pipeline: str, since: datetime, until: datetime) -> int | None:
    """By execution date, with both ends included."""
    query = select(_c.id).where(_c.pipeline == pipeline, _c.execution_date.between(since, until))
    found: int | None = connection.scalar(query.order_by(_c.execution_date.desc(), _c.id.desc()).limit(1))
    return found
