"""Single values that hold for the whole project."""

from sqlalchemy import Connection, bindparam, select

from tocsin.store.db.sql import insert_if_new, upsert
from tocsin.store.schema.tables import facts

_GET = select(facts.c.value).where(facts.c.name == bindparam("name"))


def get(connection: Connection, name: str) -> str | None:
    value: str | None = connection.scalar(_GET, {"name": name})
    return value


def ensure(connection: Connection, name: str, first_value: str) -> str:
    """The fact's value, which is `first_value` if it had none."""
    connection.execute(insert_if_new(facts), {"name": name, "value": first_value})
    return str(get(connection, name))


def put(connection: Connection, name: str, value: str) -> None:
    connection.execute(upsert(facts), {"name": name, "value": value})


def hold_reason(connection: Connection) -> str | None:
    return get(connection, "hold") or None


def set_hold(connection: Connection, reason: str | None) -> None:
    put(connection, "hold", reason or "")
