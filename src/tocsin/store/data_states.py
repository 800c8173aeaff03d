"""What data triggers keep between runs, and their positions in tables."""

from collections.abc import Collection
from datetime import datetime

from sqlalchemy import Connection, bindparam, func, select

from tocsin.model.data_trigger import DataState, TableWatch
from tocsin.model.trigger import Trigger
from tocsin.store.rows import columns_of, fetch, fetch_one, upsert
from tocsin.store.schema.tables import triggers
from tocsin.store.schema.watch_tables import data_states, location_watches, pending_files, table_watches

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
_t = table_watches.c
_OF_TRIGGER = select(table_watches).where(_t.trigger_id == bindparam("id")).order_by(_t.name)
_OF_SOURCE = select(table_watches).where(_t.source == bindparam("source"))


def get(connection: Connection, trigger_id: int) -> DataState | None:
    return fetch_one(connection, DataState, _GET, {"id": trigger_id})


def of_triggers(connection: Connection, trigger_ids: Collection[int]) -> dict[int, DataState]:
    query = select(data_states).where(data_states.c.trigger_id.in_(trigger_ids))
    return {state.trigger_id: state for state in fetch(connection, DataState, query)}


def save(connection: Connection, state: DataState) -> None:
    connection.execute(upsert(data_states), vars(state))


def forget(connection: Connection, trigger_id: int) -> None:
    forget_files(connection, trigger_id)
    for table in (table_watches, data_states):
        connection.execute(table.delete().where(table.c.trigger_id == trigger_id))


def forget_files(connection: Connection, trigger_id: int) -> None:
    for table in (pending_files, location_watches):
        connection.execute(table.delete().where(table.c.trigger_id == trigger_id))


def data_triggers(connection: Connection) -> list[Trigger]:
    query = select(*columns_of(triggers, Trigger)).join(
        data_states, data_states.c.trigger_id == triggers.c.id
    )
    return fetch(connection, Trigger, query)


def count_sources(connection: Connection) -> int:
    """How many folders and tables are watched."""
    columns = (location_watches.c.location_id, _t.source)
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


def table_watches_of(connection: Connection, trigger_id: int) -> list[TableWatch]:
    return fetch(connection, TableWatch, _OF_TRIGGER, {"id": trigger_id})


def table_watches_on(connection: Connection, source: str) -> list[TableWatch]:
    return fetch(connection, TableWatch, _OF_SOURCE, {"source": source})


def save_table_watch(connection: Connection, watch: TableWatch) -> None:
    connection.execute(upsert(table_watches), vars(watch))


def drop_table_watches(connection: Connection, trigger_id: int, kept_sources: Collection[str]) -> None:
    connection.execute(
        table_watches.delete().where(_t.trigger_id == trigger_id, _t.source.not_in(kept_sources))
    )
