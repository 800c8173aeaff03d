"""What lists of triggers and pipelines show beside them: values to filter by, and last runs."""

from collections import Counter
from collections.abc import Collection
from typing import Any

from sqlalchemy import JSON, ColumnElement, Connection, Row, and_, func, select, true, type_coerce

from tocsin.store.access.grants import seen_by
from tocsin.store.schema.tables import pipelines, runs, triggers

_c = triggers.c


def values_of(connection: Connection, column: str, pipeline: str | None, viewer: str | None) -> list[str]:
    query = select(_c[column]).distinct().where(_listed(pipeline, viewer), _c[column].is_not(None))
    return sorted(connection.scalars(query), key=str.casefold)


def tag_counts(connection: Connection, pipeline: str | None, viewer: str | None) -> dict[str, int]:
    """How many triggers have each tag. Filters ignore letter case, so the oldest spelling stands for all."""
    spellings: dict[str, str] = {}
    counts = Counter[str]()
    # Picked out here: PostgreSQL refuses to look inside JSON that has a NUL anywhere.
    query = select(type_coerce(_c.definition, JSON)).where(_listed(pipeline, viewer), _c.tags != "\n")
    for definition in connection.scalars(query.order_by(_c.id)):
        counts.update({spellings.setdefault(tag.casefold(), tag) for tag in definition["tags"]})
    return {tag: counts[tag] for tag in sorted(counts, key=str.casefold)}


def last_runs(connection: Connection, names: Collection[str]) -> dict[str, Row[Any]]:
    """The id, status and creation time of each pipeline's newest run."""
    own, run = runs.alias("own").c, runs.c
    newest = select(func.max(own.id)).where(own.pipeline == pipelines.c.name).scalar_subquery()
    ids = select(newest).where(pipelines.c.name.in_(names))
    query = select(run.pipeline, run.id, run.status, run.created_at).where(run.id.in_(ids))
    return {row.pipeline: row for row in connection.execute(query)}


def _listed(pipeline: str | None, viewer: str | None) -> ColumnElement[bool]:
    in_pipeline = true() if pipeline is None else _c.pipeline == pipeline
    return and_(_c.deleted_at.is_(None), in_pipeline, seen_by(viewer, _c.pipeline))
