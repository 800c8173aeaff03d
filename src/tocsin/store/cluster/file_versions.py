"""The versions of each pipeline's files that nodes have read, in order of first sight, and who has which."""

from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, select

from tocsin.model.node import Member
from tocsin.store.db.sql import fetch, upsert
from tocsin.store.schema.node_tables import file_versions, node_files, nodes

_v, _f = file_versions.c, node_files.c
_OF_PIPELINE = _v.pipeline == bindparam("name")
_IN_USE = select(_v.id, _v.digest).where(_OF_PIPELINE, _v.is_in_use)
_FIND = select(_v.id).where(_OF_PIPELINE, _v.digest == bindparam("digest"))
_REMEMBERED = 500  # Every edit of the code makes a version of each pipeline.
_FORGET = file_versions.delete().where(
    _v.id.in_(select(_v.id).where(_OF_PIPELINE).order_by(_v.id.desc()).offset(_REMEMBERED).correlate(None)),
    _v.id.not_in(select(_f.version_id).where(_f.pipeline == bindparam("name"))),
    ~_v.is_in_use,
)
_OWN = select(_f.version_id, _f.offered_at).where(
    _f.node == bindparam("node"), _f.pipeline == bindparam("name")
)
_HOLD = upsert(node_files)
_OFFERS = select(_f.pipeline, _f.offered_at).where(_f.node == bindparam("node"), _f.offered_at.is_not(None))
_HOLDERS = (
    select(nodes)
    .join(node_files, _f.node == nodes.c.id)
    .join(file_versions)
    .where(_f.pipeline == bindparam("name"), _v.is_in_use)
)


class Version(NamedTuple):
    id: int
    digest: str


class Holding(NamedTuple):
    version_id: int
    offered_at: datetime | None  # While its node waits to bring this earlier version back.


def version_of(connection: Connection, pipeline: str, digest: str) -> Version:
    if found := connection.scalar(_FIND, {"name": pipeline, "digest": digest}):
        return Version(found, digest)
    connection.execute(_FORGET, {"name": pipeline})
    values = {"pipeline": pipeline, "digest": digest, "is_in_use": False}
    return Version(connection.scalars(file_versions.insert().returning(_v.id), values).one(), digest)


def in_use(connection: Connection, pipeline: str) -> Version | None:
    row = connection.execute(_IN_USE, {"name": pipeline}).first()
    return Version(*row) if row else None


def put_in_use(connection: Connection, pipeline: str, version_id: int) -> None:
    """That answers every offer that was waiting."""
    changing = file_versions.update().where(_v.pipeline == pipeline, _v.is_in_use | (_v.id == version_id))
    connection.execute(changing.values(is_in_use=_v.id == version_id))
    connection.execute(node_files.update().where(_f.pipeline == pipeline).values(offered_at=None))


def holding(connection: Connection, node: str, pipeline: str) -> Holding | None:
    row = connection.execute(_OWN, {"node": node, "name": pipeline}).first()
    return Holding(*row) if row else None


def hold(connection: Connection, node: str, pipeline: str, held: Holding) -> None:
    connection.execute(_HOLD, {"node": node, "pipeline": pipeline, **held._asdict()})


def holders(connection: Connection, pipeline: str) -> list[Member]:
    """The nodes, dead ones too, whose files are the version in use."""
    return fetch(connection, Member, _HOLDERS, {"name": pipeline})


def offers(connection: Connection, node: str) -> dict[str, datetime]:
    return dict(connection.execute(_OFFERS, {"node": node}).all())


def differing(connection: Connection) -> dict[str, list[str]]:
    """By node, the pipelines whose files there are not the version in use."""
    found: dict[str, list[str]] = {}
    query = select(_f.node, _f.pipeline).join(file_versions).where(~_v.is_in_use).order_by(_f.pipeline)
    for node, pipeline in connection.execute(query):
        found.setdefault(node, []).append(pipeline)
    return found
