"""Copying a SQLite database into an empty PostgreSQL one. Import it on first use: it needs the driver."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import psycopg
from sqlalchemy import URL, Connection, Table, exc, func, inspect, select, text

from tocsin.model.errors import ConflictError, TocsinError
from tocsin.store.db.migrate import REVISIONS, migrate, stored_revision
from tocsin.store.db.postgres import WRITE_LOCK
from tocsin.store.db.postgres_connection import cause_of
from tocsin.store.db.postgres_pools import Pools
from tocsin.store.schema import node_tables
from tocsin.store.schema.columns import metadata

# What they say of nodes would be untrue in the new database.
LEFT_EMPTY = [table for table in vars(node_tables).values() if isinstance(table, Table)]
_LAST_ID = text("SELECT seq FROM sqlite_sequence WHERE name = :table")
_SET_LAST_ID = text("SELECT setval(pg_get_serial_sequence(:table, 'id'), :last)")


def copy_all(source: Connection, url: URL) -> dict[str, int]:
    """In one transaction, the schema included. Returns how many rows each table has."""
    if stored_revision(source) != REVISIONS[-1]:  # What that one added would be left behind.
        raise TocsinError("nothing was copied: a newer Tocsin has upgraded the database; copy it with that")
    with _transaction(url) as target:
        target.execute(select(func.pg_advisory_xact_lock(WRITE_LOCK)))  # A node that starts now must wait.
        if existing := inspect(target).get_table_names():
            raise ConflictError(
                f"the target is not empty: it has a table '{min(existing)}'. Give a newly created database"
            )
        migrate(target)
        counts = {
            table.name: _copy(table, source, target)
            for table in metadata.sorted_tables
            if table not in LEFT_EMPTY
        }
        target.exec_driver_sql("ANALYZE " + ", ".join(f'"{name}"' for name in counts))
        return counts


def _copy(table: Table, source: Connection, target: Connection) -> int:
    # As stored, not as the model's values: an old row need not be valid by today's rules to be moved.
    columns = ", ".join(f'"{column.name}"' for column in table.c)
    driver: Any = target.connection.driver_connection
    with driver.cursor() as cursor, cursor.copy(f'COPY "{table.name}" ({columns}) FROM STDIN') as copy:
        for row in source.exec_driver_sql(f'SELECT {columns} FROM "{table.name}"'):
            copy.write_row(row)
    # Not the highest id that is left: those of deleted rows stand in URLs and folder names too.
    if last := source.scalar(_LAST_ID, {"table": table.name}):
        target.execute(_SET_LAST_ID, {"table": table.name, "last": last})
    had, has = (
        each.execute(select(func.count()).select_from(table)).scalar_one() for each in (source, target)
    )
    if had != has:
        raise TocsinError(f"nothing was copied: {table.name} has {had:,} rows, and {has:,} arrived")
    return has


@contextmanager
def _transaction(url: URL) -> Iterator[Connection]:
    try:
        with closing(Pools(url)) as pools, pools.open(1).begin() as connection:
            connection.exec_driver_sql("BEGIN")
            yield connection
    except (exc.DBAPIError, psycopg.Error) as error:
        raise TocsinError(f"nothing was copied: {cause_of(error)}") from None
