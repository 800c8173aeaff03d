import re
import sqlite3
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import create_engine, event

from tocsin.model.errors import TocsinError
from tocsin.store.db.database import Database
from tocsin.store.db.migrate import OLDEST_COMPATIBLE, REVISIONS, upgrade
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


def hindrances(after, until):
    """What the migrations do that could fail or mislead a version that knows nothing of them."""
    statements = []
    with create_engine("sqlite://").begin() as connection:
        upgrade(connection, after)
        event.listen(connection, "before_cursor_execute", lambda *call: statements.append(call[2]))
        upgrade(connection, until)
    statements = [" ".join(each.split()) for each in statements]
    new = "|".join(re.findall(r"CREATE TABLE (\w+)", " ".join(statements)))
    harmless = (
        r"PRAGMA |SELECT |UPDATE alembic_version |CREATE INDEX ",
        r"CREATE TABLE (?!.*REFERENCES \w+ \([^)]*\)(?! ON DELETE))",
        rf"CREATE UNIQUE INDEX \w+ ON ({new}) ",
        r"ALTER TABLE \w+ ADD COLUMN (?!.*REFERENCES)(.*DEFAULT|(?!.*NOT NULL))",
    )
    return [each for each in statements if not re.match("|".join(harmless), each)]


def test_the_migrations_leave_working_every_version_that_they_say_they_do():
    assert hindrances(OLDEST_COMPATIBLE, "head") == []
    assert hindrances("0014", "0017") == []
    assert [each[:16] for each in hindrances("0011", "0012")] == ["UPDATE audit SET"]
    assert [each[:22] for each in hindrances("0017", "0018")] == ["CREATE TABLE dbt_nodes"]


def newer(file, compatible_from="9998"):
    Database(file).close()
    execute(
        file,
        "UPDATE alembic_version SET version_num = '9999'",
        f"INSERT INTO facts VALUES ('compatible_from', '{compatible_from}')",
    )


def test_a_newer_database_that_still_suits_this_version_opens_and_stays_as_new(tmp_path):
    newer(file := tmp_path / "given.db", compatible_from=REVISIONS[-1])
    Database(file).close()
    assert execute(file, "SELECT * FROM alembic_version, facts") == [
        ("9999", "compatible_from", REVISIONS[-1])
    ]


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
