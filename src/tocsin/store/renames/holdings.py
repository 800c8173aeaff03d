"""Which nodes have a pipeline's files, in whichever version."""

from sqlalchemy import Connection, select

from tocsin.model.node import Member
from tocsin.store.cluster.file_versions import Holding
from tocsin.store.db.sql import fetch
from tocsin.store.schema.node_tables import file_versions, node_files, nodes

ABSENT = ""  # The digest of a pipeline that a node does not have.
_v, _f = file_versions.c, node_files.c


def having(connection: Connection, pipeline: str) -> list[Member]:
    """Dead ones too."""
    query = select(nodes).join(node_files, _f.node == nodes.c.id).join(file_versions)
    return fetch(connection, Member, query.where(_f.pipeline == pipeline, _v.digest != ABSENT))


def absence(connection: Connection, node: str, pipeline: str) -> Holding | None:
    """What the node holds, if it has said that it lacks the pipeline."""
    query = select(_f.version_id, _f.offered_at).join(file_versions)
    row = connection.execute(
        query.where(_f.node == node, _f.pipeline == pipeline, _v.digest == ABSENT)
    ).first()
    return Holding(*row) if row else None
