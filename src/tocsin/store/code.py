"""The versions of the project's code. A file's content is stored once, whichever versions have it."""

import json
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping

from sqlalchemy import Connection, exists, select, union

from tocsin.model.run import UNFINISHED
from tocsin.store.db.sql import insert_if_new
from tocsin.store.schema.code_tables import code_files, code_versions, graph_code
from tocsin.store.schema.tables import graphs, pipelines, runs

Manifest = Mapping[str, str]  # By path in the project, the digest of each file.

_FILES_PER_STATEMENT = 500
_f, _v, _g = code_files.c, code_versions.c, graph_code.c


def has(connection: Connection, version: str) -> bool:
    return connection.scalar(select(_v.id).where(_v.id == version)) is not None


def add(
    connection: Connection, version: str, files: Manifest, content_of: Callable[[str], bytes | None]
) -> None:
    """`content_of` is asked for the paths whose content is new, and gives None for one not to be stored."""
    paths = {digest: path for path, digest in files.items() if content_of(path) is not None}
    for digests in _batches(paths):
        new = set(digests).difference(connection.scalars(select(_f.digest).where(_f.digest.in_(digests))))
        if rows := [{"digest": digest, "content": content_of(paths[digest])} for digest in new]:
            connection.execute(code_files.insert(), rows)
    listed = zlib.compress(json.dumps(files, sort_keys=True).encode())
    connection.execute(insert_if_new(code_versions), {"id": version, "manifest": listed})


def manifest(connection: Connection, version: str) -> Manifest:
    """Empty if there is no such version."""
    listed = connection.scalar(select(_v.manifest).where(_v.id == version))
    return json.loads(zlib.decompress(listed)) if listed else {}


def contents(connection: Connection, digests: Iterable[str]) -> dict[str, bytes]:
    return {
        digest: content
        for batch in _batches(digests)
        for digest, content in connection.execute(select(code_files).where(_f.digest.in_(batch)))
    }


def versions(connection: Connection) -> set[str]:
    return set(connection.scalars(select(_v.id)))


def in_use(connection: Connection) -> set[str]:
    """The versions that an unfinished run has, or that a new one would get."""
    wanted = union(select(pipelines.c.graph_id), select(runs.c.graph_id).where(runs.c.status.in_(UNFINISHED)))
    return set(connection.scalars(select(_g.version).where(_g.graph_id.in_(wanted)).distinct()))


def unused(connection: Connection) -> set[str]:
    """The versions whose graphs are all gone."""
    has_graph = exists().where(_g.version == _v.id, _g.graph_id == graphs.c.id)
    return set(connection.scalars(select(_v.id).where(~has_graph)))


def digests_in(connection: Connection, among: Iterable[str]) -> set[str]:
    return {digest for version in among for digest in manifest(connection, version).values()}


def delete(connection: Connection, gone: Collection[str], digests: Collection[str]) -> None:
    connection.execute(graph_code.delete().where(~exists().where(graphs.c.id == _g.graph_id)))
    for batch in _batches(gone):
        connection.execute(code_versions.delete().where(_v.id.in_(batch)))
    for batch in _batches(digests):
        connection.execute(code_files.delete().where(_f.digest.in_(batch)))


def _batches(keys: Iterable[str]) -> Iterator[list[str]]:
    listed = list(keys)
    return (listed[at : at + _FILES_PER_STATEMENT] for at in range(0, len(listed), _FILES_PER_STATEMENT))
