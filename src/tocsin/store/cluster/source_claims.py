"""Which node observes which folder or table. A claim's id is its fence: no id is given out twice."""

from collections.abc import Collection, Hashable
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, func, select

from tocsin.model.access import Subject
from tocsin.store.cluster import nodes
from tocsin.store.schema.access_tables import audit
from tocsin.store.schema.node_tables import observers

_c = observers.c
_IS_ALIVE = _c.node.in_(nodes.AT_WORK)
_ALL = select(_c.source, _c.id, _c.node, _c.error, _IS_ALIVE)
_AMONG = _ALL.where(_c.source.in_(bindparam("sources", expanding=True)))
_STANDS = select(_c.id).where(_c.id == bindparam("claim"))
_SUMMARY = select(_c.node, func.count(), func.max(_c.id)).where(_IS_ALIVE).group_by(_c.node).order_by(_c.node)
_LAST_EDIT = select(audit.c.id).where(audit.c.subject != Subject.RUN).order_by(audit.c.id.desc()).limit(1)


class Claim(NamedTuple):
    id: int
    node: str
    error: str | None  # Why its observer cannot see it.
    is_alive: bool


def claims(connection: Connection, now: datetime, sources: Collection[str] | None = None) -> dict[str, Claim]:
    query = _ALL if sources is None else _AMONG
    rows = connection.execute(query, {"now": now, "sources": list(sources or ())})
    return {row[0]: Claim(*row[1:]) for row in rows}


def take(connection: Connection, source: str, node: str, earlier: Claim | None) -> int:
    if earlier:
        release(connection, earlier.id)
    values = {"source": source, "node": node, "error": earlier and earlier.error}
    return int(connection.execute(observers.insert().returning(_c.id), values).scalar_one())


def release(connection: Connection, claim_id: int) -> None:
    connection.execute(observers.delete().where(_c.id == claim_id))


def stands(connection: Connection, claim_id: int | None) -> bool:
    return connection.scalar(_STANDS, {"claim": claim_id}) is not None


def set_error(connection: Connection, claim_id: int, error: str | None) -> None:
    connection.execute(observers.update().where(_c.id == claim_id).values(error=error))


def summary(connection: Connection, now: datetime) -> Hashable:
    """It changes whenever a claim is made, given up, or outlives its node."""
    return tuple(map(tuple, connection.execute(_SUMMARY, {"now": now})))


def count_by_node(connection: Connection) -> dict[str, int]:
    return dict(connection.execute(select(_c.node, func.count()).group_by(_c.node)).all())


def last_edit(connection: Connection) -> int | None:
    """It moves whenever a trigger is made, changed or deleted."""
    edit: int | None = connection.scalar(_LAST_EDIT)
    return edit
