"""Pipelines as last read from their files, and every graph that a run may refer to."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from sqlalchemy import Connection, bindparam, select

from tocsin.model.code import Pin
from tocsin.model.errors import Problem
from tocsin.model.pipeline import Pipeline
from tocsin.store.access.grants import seen_by
from tocsin.store.db.sql import fetch, fetch_one, insert_if_new
from tocsin.store.schema.code_tables import graph_code
from tocsin.store.schema.tables import graphs, pipelines

_MAX_CACHED_GRAPHS = 2000
_graphs: dict[str, Pipeline] = {}  # A graph's id is a digest of its content, so an entry is never stale.
_pins: dict[str, Pin | None] = {}  # That content includes its code.

_GET = select(pipelines).where(pipelines.c.name == bindparam("name"))
_PIN = select(graph_code.c.version, graph_code.c.git_commit).where(graph_code.c.graph_id == bindparam("id"))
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
    pin: Pin | None = None,
) -> None:
    """Without a `pipeline`, the last good one stays, with the code that it had."""
    values: dict[str, Any] = {"error": error, "problems": [asdict(problem) for problem in problems]}
    if pipeline:
        values["graph_id"] = _add_graph(connection, pipeline, pin)
    if not connection.execute(insert_if_new(pipelines), {"name": name, **values}).rowcount:
        connection.execute(pipelines.update().where(pipelines.c.name == name), values)


def repin(connection: Connection, name: str, pin: Pin) -> None:
    """Pair its definition with other code, unless that is only the last good one."""
    if (row := get(connection, name)) and row.graph_id and not row.error:
        graph_id = _add_graph(connection, graph(connection, row.graph_id), pin)
        connection.execute(pipelines.update().where(pipelines.c.name == name), {"graph_id": graph_id})


def remove(connection: Connection, name: str) -> None:
    connection.execute(pipelines.delete().where(pipelines.c.name == name))


def graph(connection: Connection, graph_id: str) -> Pipeline:
    if (pipeline := _graphs.get(graph_id)) is None:
        definition = connection.scalars(select(graphs.c.definition).where(graphs.c.id == graph_id)).one()
        _remember(graph_id, pipeline := Pipeline.model_validate_json(definition))
    return pipeline


def pin_of(connection: Connection, graph_id: str) -> Pin | None:
    """None for a graph that was stored without code. Its runs read the project folder."""
    try:
        return _pins[graph_id]
    except KeyError:
        row = connection.execute(_PIN, {"id": graph_id}).first()
        if len(_pins) >= _MAX_CACHED_GRAPHS:
            _pins.clear()
        pin = _pins[graph_id] = Pin(*row) if row else None
        return pin


def last_good(connection: Connection, name: str) -> Pipeline:
    """Without blocks if there is no such pipeline, or it never was valid."""
    return last_good_of(connection, [name])[name]


def last_good_of(connection: Connection, names: Collection[str]) -> dict[str, Pipeline]:
    ids = dict(connection.execute(_GRAPH_IDS, {"names": list(names)}).all())
    return {name: graph(connection, ids[name]) if ids.get(name) else Pipeline() for name in names}


def _add_graph(connection: Connection, pipeline: Pipeline, pin: Pin | None) -> str:
    definition = pipeline.model_dump_json(exclude_unset=True)
    graph_id = hashlib.sha256(" ".join([definition, *filter(None, pin or ())]).encode()).hexdigest()[:32]
    connection.execute(insert_if_new(graphs), {"id": graph_id, "definition": definition})
    if pin:
        values = {"graph_id": graph_id, "version": pin.version, "git_commit": pin.commit}
        connection.execute(insert_if_new(graph_code), values)
    _remember(graph_id, pipeline)
    return graph_id


def _remember(graph_id: str, pipeline: Pipeline) -> None:
    if len(_graphs) >= _MAX_CACHED_GRAPHS:
        _graphs.clear()
    _graphs[graph_id] = pipeline
