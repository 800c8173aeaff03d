"""What a restored database must take over from the one that it replaces, and what it must not keep."""

from collections.abc import Collection, Mapping
from datetime import datetime

from sqlalchemy import Connection, Table, func, select, text

from tocsin.model.alert import DeliveryStatus
from tocsin.model.run import UNFINISHED
from tocsin.store.schema import node_tables
from tocsin.store.schema.access_tables import audit, sessions, tokens
from tocsin.store.schema.columns import metadata
from tocsin.store.schema.tables import decisions, deliveries, pool_waiters, runs

_NUMBERED = [name for name, table in metadata.tables.items() if table.kwargs.get("sqlite_autoincrement")]


def last_ids(connection: Connection) -> dict[str, int]:
    """By table, the highest id that was ever given out."""
    query = text(
        "SELECT seq FROM sqlite_sequence WHERE name = :table"
        if connection.dialect.name == "sqlite"
        else "SELECT pg_sequence_last_value(pg_get_serial_sequence(:table, 'id'))"
    )
    return {name: connection.scalar(query, {"table": name}) or 0 for name in _NUMBERED}


def set_last_ids(connection: Connection, last: Mapping[str, int]) -> None:
    statements = (
        [
            "DELETE FROM sqlite_sequence WHERE name = :table",
            "INSERT INTO sqlite_sequence VALUES (:table, :id)",
        ]
        if connection.dialect.name == "sqlite"
        else ["SELECT setval(pg_get_serial_sequence(:table, 'id'), :id)"]
    )
    for name in filter(last.get, last):
        for statement in statements:
            connection.execute(text(statement), {"table": name, "id": last[name]})


def last_activity(connection: Connection) -> datetime | None:
    times = (runs.c.created_at, decisions.c.last_at, audit.c.at)
    found: list[datetime | None] = [connection.scalar(select(func.max(column))) for column in times]
    return max(filter(None, found), default=None)


def unfinished_runs(connection: Connection) -> list[int]:
    return list(
        connection.scalars(select(runs.c.id).where(runs.c.status.in_(UNFINISHED)).order_by(runs.c.id))
    )


def token_digests(connection: Connection) -> set[str]:
    return set(connection.scalars(select(tokens.c.digest)))


def revoke_tokens(connection: Connection, digests: Collection[str]) -> None:
    for digest in digests:
        connection.execute(tokens.delete().where(tokens.c.digest == digest))


def forget_what_was_under_way(connection: Connection) -> None:
    """Its nodes and logins have ended since, and its alerts were sent."""
    of_nodes = [each for each in vars(node_tables).values() if isinstance(each, Table)]
    for table in reversed(metadata.sorted_tables):
        if table in (*of_nodes, sessions, pool_waiters):
            connection.execute(table.delete())
    unsent = deliveries.update().where(deliveries.c.status == DeliveryStatus.PENDING)
    connection.execute(
        unsent.values(
            status=DeliveryStatus.SKIPPED, error="restored from a backup", due_at=None, is_sending=False
        )
    )
