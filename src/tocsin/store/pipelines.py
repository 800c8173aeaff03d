"""Pipelines as last read from their files, and every graph that a run may refer to."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from sqlalchemy import Connection, bindparam, select

from tocsin.model.errors import Problem
from tocsin.model.pipeline import Pipeline
from tocsin.store.access.grants import seen_by
from tocsin.store.db.sql import fetch, fetch_one, insert_if_new
from tocsin.store.schema.tables import graphs, pipelines

_MAX_CACHED_GRAPHS = 2000
_graphs: dict[str, Pipeline] = {}  # A graph's id is a digest of its content, so an entry is never stale.

_GET = select(pipelines).where(pipelines.c.name == bindparam("name"))
_GRAPH_IDS = select(pipelines.c.name, pipelines.c.graph_id).where(pipelines.c.name.in_(bindparam("names")))


@dataclass(frozen=True)
class PipelineRow:
    name: str
    graph_id: str | None  # The last good definition; None if there never was one.
    error: str | None  # What is wrong with metadata.yaml now.
    problems: list[dict[str, Any]]  # Every error and warning in its two files.


def get(connection: Connection, name: str) -> PipelineRow | None:
    return fetch_one(connection, PipelineRow, _GET, {"name": name})


def names(connection: Connection) -> list[str]:
    return list(connection.scalars(select(pipelines.c.name)))


def page(
    connection: Connection, after: str | None, limit: int, viewer: str | None = None, search: str = ""
) -> list[PipelineRow]:
    query = select(pipelines).where(pipelines.c.name > (after or ""), seen_by(viewer, pipelines.c.name))
    if search:
        query = query.where(pipelines.c.name.icontains(search, autoescape=True))
    return fetch(connection, PipelineRow, query.order_by(pipelines.c.name).limit(limit))


def save(
    connection: Connection,
    name: str,
    pipeline: Pipeline | None,
    error: str | None,
    problems: Sequence[Problem],
) -> None:
    """Without a `pipeline`, the last good one stays."""
    values: dict[str, Any] = {"error": error, "problems": [asdict(problem) for problem in problems]}
    if pipeline:
        definition = pipeline.model_dump_json(exclude_unset=True)
        values["graph_id"] = graph_id = hashlib.sha256(definition.encode()).hexdigest()[:32]
        connection.execute(insert_if_new(graphs), {"id": graph_id, "definition": definition})
        _remember(graph_id, pipeline)
    if not connection.execute(insert_if_new(pipelines), {"name": name, **values}).rowcount:
        connection.execute(pipelines.update().where(pipelines.c.name == name), values)


def remove(connection: Connection, name: str) -> None:
    connection.execute(pipelines.delete().where(pipelines.c.name == name))


def graph(connection: Connection, graph_id: str) -> Pipeline:
    if (pipeline := _graphs.get(graph_id)) is None:
        definition = connection.scalars(select(graphs.c.definition).where(graphs.c.id == graph_id)).one()
        _remember(graph_id, pipeline := Pipeline.model_validate_json(definition))
    return pipeline


def last_good(connection: Connection, name: str) -> Pipeline:
    """Without blocks if there is no such pipeline, or it never was valid."""
    return last_good_of(connection, [name])[name]


def last_good_of(connection: Connection, names: Collection[str]) -> dict[str, Pipeline]:
    ids = dict(connection.execute(_GRAPH_IDS, {"names": list(names)}).all())
    return {name: graph(connection, ids[name]) if ids.get(name) else Pipeline() for name in names}


def _remember(graph_id: str, pipeline: Pipeline) -> None:
    if len(_graphs) >= _MAX_CACHED_GRAPHS:
        _graphs.clear()
    _graphs[graph_id] = pipeline
