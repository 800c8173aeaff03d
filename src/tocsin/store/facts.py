"""Single values that hold for the whole project."""

from sqlalchemy import Connection, bindparam, select

from tocsin.store.rows import insert_if_new
from tocsin.store.schema.tables import facts

_GET = select(facts.c.value).where(facts.c.name == bindparam("name"))


def ensure(connection: Connection, name: str, first_value: str) -> str:
    """The fact's value, which is `first_value` if it had none."""
    connection.execute(insert_if_new(facts), {"name": name, "value": first_value})
    return str(connection.scalar(_GET, {"name": name}))


def put(connection: Connection, name: str, value: str) -> None:
    connection.execute(facts.update().where(facts.c.name == name).values(value=value))


def hold_reason(connection: Connection) -> str | None:
    return connection.scalar(_GET, {"name": "hold"}) or None


def set_hold(connection: Connection, reason: str | None) -> None:
    put(connection, "hold", reason or "")
