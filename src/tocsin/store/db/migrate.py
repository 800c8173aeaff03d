"""Bringing a database to the declared schema. Migrations go forward only, and leave older nodes working."""

from pathlib import Path

from sqlalchemy import Column, Connection, MetaData, String, Table, inspect, select

from tocsin.model.errors import TocsinError
from tocsin.store import project_state
from tocsin.store.schema import (
    access_tables,
    code_tables,
    dbt_tables,
    history_tables,
    identity_tables,
    ledger_tables,
    node_tables,
    rename_tables,
    state_tables,
    tables,
    watch_tables,
)
from tocsin.store.schema.columns import metadata

DECLARED_IN = (
    tables,
    node_tables,
    history_tables,
    watch_tables,
    ledger_tables,
    access_tables,
    identity_tables,
    code_tables,
    dbt_tables,
    rename_tables,
    state_tables,
)  # Importing these fills `metadata`.
MIGRATIONS = Path(__file__).parents[1] / "migrations"
REVISIONS = sorted(path.name[:4] for path in (MIGRATIONS / "versions").glob("[0-9]*.py"))
# Versions of Tocsin with this schema or a later one still work on the newest, as a rolling upgrade needs.
OLDEST_COMPATIBLE = "0018"
COMPATIBLE_FROM = "compatible_from"  # The fact that tells them so.

_version = Table("alembic_version", MetaData(), Column("version_num", String(32), primary_key=True))


def migrate(connection: Connection) -> None:
    """Call it in a write transaction, which is the lock."""
    if (revision := stored_revision(connection)) is None:
        # Alembic is slow to import, and a test holds that its migrations arrive at this same schema.
        metadata.create_all(connection, checkfirst=False)
        _version.create(connection)
        connection.execute(_version.insert().values(version_num=REVISIONS[-1]))
    elif revision < REVISIONS[-1]:
        upgrade(connection)
        project_state.put(connection, COMPATIBLE_FROM, OLDEST_COMPATIBLE)


def is_usable(connection: Connection, revision: str) -> bool:
    """Whether this version can work on that schema as it is."""
    own = REVISIONS[-1]
    return revision == own or (project_state.get(connection, COMPATIBLE_FROM) or revision) <= own < revision


def stored_revision(connection: Connection) -> str | None:
    """None for an empty database. One that this version cannot open is refused."""
    if not (existing := inspect(connection).get_table_names()):
        return None
    if _version.name not in existing or tables.facts.name not in existing:
        raise TocsinError("the database holds another program's tables; give Tocsin a database of its own")
    revision = str(connection.scalar(select(_version)))
    if revision not in REVISIONS and not is_usable(connection, revision):
        raise TocsinError(f"the database was written by a newer Tocsin (schema {revision}); upgrade Tocsin")
    return revision


def upgrade(connection: Connection, revision: str = "head") -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, revision)
