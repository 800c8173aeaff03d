"""The nodes, and their leases."""

from datetime import datetime

from sqlalchemy import Connection, and_, bindparam, func, or_, select

from tocsin.model.node import LEASE, Member
from tocsin.rules.outages import GRACE, Outage
from tocsin.store import project_state
from tocsin.store.db.sql import fetch, upsert
from tocsin.store.schema.node_tables import node_files, nodes

_c = nodes.c
_SAVE = upsert(nodes)
_IS_ALIVE = and_(~_c.has_stopped, or_(_c.lease_until.is_(None), _c.lease_until > bindparam("now")))
ALIVE = select(_c.id).where(_IS_ALIVE)  # Whatever uses it is given `now`.
HAS_LEASE = _c.lease_until.is_not(None)
AT_WORK = ALIVE.where(~_c.is_draining)
_SERVERS = select(nodes).where(_IS_ALIVE, _c.is_server)
_LAST_RENEWAL = select(func.max(_c.seen_at))
_OUTAGE = "outage"


def save(connection: Connection, member: Member) -> None:
    connection.execute(_SAVE, vars(member))


def live_servers(connection: Connection, now: datetime) -> list[Member]:
    return fetch(connection, Member, _SERVERS, {"now": now})


def count_at_work(connection: Connection, now: datetime) -> int:
    """The servers that take new runs. Without any, it counts the one that will."""
    return max(sum(not each.is_draining for each in live_servers(connection, now)), 1)


def servers(connection: Connection) -> list[Member]:
    return fetch(connection, Member, select(nodes).where(_c.is_server))


def is_any_alive(connection: Connection, now: datetime) -> bool:
    return connection.scalar(ALIVE, {"now": now}) is not None


def renewals(connection: Connection) -> tuple[datetime | None, Outage | None]:
    """The last renewal of any lease, and the latest outage. They are written in the opposite order."""
    last_renewal = connection.scalar(_LAST_RENEWAL)
    times = project_state.get(connection, _OUTAGE)
    return last_renewal, Outage(*map(datetime.fromisoformat, times.split())) if times else None


def record_outage(connection: Connection, outage: Outage) -> None:
    project_state.put(
        connection, _OUTAGE, f"{outage.suspected_at.isoformat()} {outage.grace_until.isoformat()}"
    )


def bring_back(connection: Connection, now: datetime) -> None:
    """After the database's clock has gone back. Or a dead node would keep its runs for as long."""
    last_renewal, outage = renewals(connection)
    if last_renewal and last_renewal > now + LEASE:
        ahead = nodes.update().where(_c.seen_at > now + LEASE)
        connection.execute(ahead.values(seen_at=now, lease_until=now + LEASE))
    if outage and outage.grace_until > now + 2 * GRACE:
        record_outage(connection, Outage(min(outage.suspected_at, now), now + GRACE))


def end_unleased(connection: Connection, now: datetime) -> None:
    connection.execute(nodes.update().where(_c.lease_until.is_(None)).values(lease_until=now))


def forget_ended(connection: Connection, before: datetime) -> None:
    connection.execute(nodes.delete().where(_c.lease_until < before))
    connection.execute(node_files.delete().where(node_files.c.node.not_in(select(_c.id))))
