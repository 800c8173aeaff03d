import re
import sqlite3
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import create_engine

from tocsin.model.errors import TocsinError
from tocsin.store.db.database import Database
from tocsin.store.db.migrate import REVISIONS, upgrade
from tocsin.store.schema.tables import metadata


def execute(file, *statements):
    with closing(sqlite3.connect(file)) as connection, connection:
        return [connection.execute(statement).fetchall() for statement in statements][-1]


def schema(file):
    """Each table's and index's definition, in no particular order: a column that is added goes last."""
    rows = execute(
        file, "SELECT name, sql FROM sqlite_master WHERE sql NOT NULL AND name != 'alembic_version'"
    )
    return {name: sorted(filter(None, map(str.strip, re.split(r"[,()]", sql)))) for name, sql in rows}


def migrated(file, revision):
    engine = create_engine(f"sqlite:///{file}")
    with engine.begin() as connection:
        upgrade(connection, revision)
        differences = compare_metadata(MigrationContext.configure(connection), metadata)
    engine.dispose()
    return differences


def test_the_migrations_arrive_at_the_declared_schema(tmp_path):
    assert migrated(tmp_path / "migrated.db", "head") == []


@pytest.mark.parametrize("revision", REVISIONS)
def test_an_opened_database_of_any_age_is_like_a_new_one(tmp_path, revision):
    old, new = tmp_path / "old.db", tmp_path / "new.db"
    migrated(old, revision)
    for file in (old, new):
        Database(file).close()
        assert execute(file, "SELECT * FROM alembic_version") == [(REVISIONS[-1],)]
    assert schema(old) == schema(new)


def newer(file):
    Database(file).close()
    execute(file, "UPDATE alembic_version SET version_num = '9999'")


def foreign(file):
    execute(file, "CREATE TABLE orders (id)")


def foreign_with_migrations(file):
    foreign(file)
    execute(file, "CREATE TABLE alembic_version (version_num)", "INSERT INTO alembic_version VALUES ('0001')")


def corrupt(file):
    Database(file).close()
    file.write_bytes(file.read_bytes()[:100] + b"\xff" * 20_000)


def not_a_database(file):
    file.write_text("id,amount\n" * 100)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (newer, "newer Tocsin"),
        (foreign, "another program's tables"),
        (foreign_with_migrations, "another program's tables"),
        (corrupt, "cannot be used"),
        (not_a_database, "cannot be used"),
    ],
)
def test_a_database_that_is_not_for_this_version_is_refused_untouched(tmp_path, make, cause):
    file = tmp_path / "given.db"
    make(file)
    before = file.read_bytes()

    with pytest.raises(TocsinError, match=cause):
        Database(file)
    assert file.read_bytes() == before
