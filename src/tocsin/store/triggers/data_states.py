"""What data triggers keep between runs."""

from collections.abc import Collection
from datetime import datetime

from sqlalchemy import Connection, bindparam, func, select

from tocsin.model.data_trigger import DataState
from tocsin.model.trigger import Trigger
from tocsin.store.db.sql import columns_of, fetch, fetch_one, upsert
from tocsin.store.schema.tables import triggers
from tocsin.store.schema.watch_tables import data_states, location_watches, table_watches

_GET = select(data_states).where(data_states.c.trigger_id == bindparam("id"))
_WAKE = (
    triggers.update()
    .where(
        triggers.c.id == bindparam("row_id"),
        triggers.c.enabled,
        triggers.c.flag.is_(None),
        triggers.c.deleted_at.is_(None),
    )
    .values(version=triggers.c.version + 1)
)


def get(connection: Connection, trigger_id: int) -> DataState | None:
    return fetch_one(connection, DataState, _GET, {"id": trigger_id})


def of_triggers(connection: Connection, trigger_ids: Collection[int]) -> dict[int, DataState]:
    query = select(data_states).where(data_states.c.trigger_id.in_(trigger_ids))
    return {state.trigger_id: state for state in fetch(connection, DataState, query)}


def save(connection: Connection, state: DataState) -> None:
    connection.execute(upsert(data_states), vars(state))


def forget(connection: Connection, trigger_id: int) -> None:
    for table in (location_watches, table_watches, data_states):
        connection.execute(table.delete().where(table.c.trigger_id == trigger_id))


def forget_locations(connection: Connection, trigger_id: int) -> None:
    connection.execute(location_watches.delete().where(location_watches.c.trigger_id == trigger_id))


def data_triggers(connection: Connection) -> list[Trigger]:
    query = select(*columns_of(triggers, Trigger)).join(
        data_states, data_states.c.trigger_id == triggers.c.id
    )
    return fetch(connection, Trigger, query)


def count_sources(connection: Connection) -> int:
    """How many folders and tables are watched."""
    columns = (location_watches.c.location_id, table_watches.c.source)
    return sum(connection.scalar(select(func.count(column.distinct()))) or 0 for column in columns)


def make_due(connection: Connection, trigger_id: int, now: datetime) -> None:
    """Have the scheduler look at the trigger, if it is active."""
    connection.execute(_WAKE, {"row_id": trigger_id, "due_at": now})


def make_none_due(connection: Connection) -> None:
    connection.execute(data_states.update().values(awaits_first_look=True))
    is_data_trigger = triggers.c.id.in_(select(data_states.c.trigger_id))
    connection.execute(
        triggers.update().where(is_data_trigger, triggers.c.due_at.is_not(None)).values(due_at=None)
    )
