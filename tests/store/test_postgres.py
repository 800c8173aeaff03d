import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta
from itertools import chain, repeat
from pathlib import Path

import psycopg
import pytest

from tests.support.postgres import PASSWORD
from tests.support.project import command, schedule
from tests.support.rig import at
from tests.support.waiting import until
from tocsin.core.clock import DatabaseClock
from tocsin.model.errors import TocsinError, UnavailableError
from tocsin.model.requests import RunRequest
from tocsin.operations import runs
from tocsin.store import project_state
from tocsin.store.db.database import Database, location_of
from tocsin.store.db.migrate import metadata


def opened(url):
    return closing(Database(location_of(url, Path())))


def test_a_writer_that_falls_silent_loses_the_lock_and_commits_nothing(on_postgres, monkeypatch):
    monkeypatch.setattr("tocsin.store.db.postgres.SILENCE_SECONDS", 0)

    def freeze_within_a_write():
        with frozen.write() as connection:
            project_state.ensure(connection, "winner", "frozen")
            with other.write() as theirs:
                project_state.ensure(theirs, "winner", "other")

    with opened(on_postgres) as frozen, opened(on_postgres) as other:
        with pytest.raises(UnavailableError):
            freeze_within_a_write()
        with frozen.write() as connection:
            assert project_state.ensure(connection, "winner", "nobody") == "other"


def test_tocsin_run_needs_no_server(on_postgres, postgres, project):
    project.pipeline("etl", command("greet", "echo hello"))
    result = project.cli("run", "etl", TOCSIN_DB=on_postgres)

    assert (result.returncode, "hello" in result.stdout) == (0, True), result.stderr
    assert postgres.query("SELECT status, owner FROM runs", on_postgres) == [("completed", None)]
    assert postgres.query("SELECT has_stopped FROM nodes", on_postgres) == [(True,)]


def test_writes_that_must_be_alone_take_turns_and_are_heard_of(on_postgres):
    def count(database):
        for _ in range(25):
            with database.write() as connection:
                project_state.set_hold(connection, project_state.ensure(connection, "hold", "") + "x")

    with opened(on_postgres) as first, opened(on_postgres) as second, opened(on_postgres) as reader:
        commits = reader.commits()
        before = commits.mark()
        with ThreadPoolExecutor() as threads:
            list(threads.map(count, [first, second]))
        until(lambda: commits.mark() != before, "a notice")
        with reader.read() as connection:
            assert project_state.hold_reason(connection) == "x" * 50


def test_a_notice_counts_again_for_the_changes_that_followed_it_untold(on_postgres, monkeypatch):
    span = "tocsin.store.db.postgres_listener.CHANGES_TOLD_EVERY"
    monkeypatch.setattr(span, 3600)
    with opened(on_postgres) as reader:
        commits = reader.commits()
        within = commits.mark()
        monkeypatch.setattr(span, -1)
        assert commits.mark() != within


def test_rows_that_another_session_has_locked_hold_up_nothing_else(on_postgres, project, rig_at):
    project.pipeline("etl")
    project.triggers("etl", schedule("locked", "@hourly"), schedule("free", "@hourly"))
    rig = rig_at("09:59:59")
    runs.start_manual(rig.context, RunRequest(pipeline="etl"))

    with psycopg.connect(on_postgres) as session:
        session.execute("SELECT FROM runs, triggers WHERE name = 'locked' FOR UPDATE")
        rig.advance("10:00")
        assert (rig.executing, rig.run(2).trigger_name) == ([(2, "only")], "free")
    rig.advance("10:00:05")

    assert (len(rig.executing), rig.run(3).execution_date) == (3, at("10:00"))


def test_a_newer_database_is_refused_untouched_and_stops_a_running_nodes_writes(postgres, postgres_url):
    def write():
        with running.write() as connection:
            project_state.ensure(connection, "written", "yes")

    with opened(postgres_url) as running:
        postgres.query("UPDATE alembic_version SET version_num = '9999'", postgres_url)
        with pytest.raises(TocsinError, match="written by a newer Tocsin"):
            opened(postgres_url)
        with pytest.raises(UnavailableError, match="upgrade this node"):
            write()
    assert postgres.query("SELECT * FROM alembic_version LEFT JOIN facts ON true", postgres_url) == [
        ("9999", None, None)
    ]


def test_a_migration_gives_way_to_a_reader_and_holds_up_no_write_for_it(postgres, postgres_url, monkeypatch):
    tries = []

    def migrate(connection):
        tries.append(connection.exec_driver_sql("ALTER TABLE runs ADD added integer"))
        connection.exec_driver_sql("ALTER TABLE triggers ADD added integer")

    with opened(postgres_url) as running, ThreadPoolExecutor() as threads:
        monkeypatch.setattr("tocsin.store.db.postgres.migrate", migrate)
        with running.read() as reader:
            reader.exec_driver_sql("SELECT id FROM triggers")
            migrating = threads.submit(opened, postgres_url)
            until(lambda: tries, "the migration's first lock")
            reader.exec_driver_sql("SELECT id FROM runs")
            with running.write() as connection:
                project_state.put(connection, "written", "yes")
        migrating.result().thing.close()
    assert postgres.query("SELECT runs.added, triggers.added FROM runs, triggers", postgres_url) == []


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        (PASSWORD, f"{PASSWORD}x", "password authentication failed"),
        (PASSWORD, f"a@{PASSWORD}", "as %40"),
        ("/test_", "/absent_", "does not exist"),
        ("/test_", "/x?colour=", "invalid connection option"),
        ("@127.0.0.1:", "@127.0.0.1:port", "not a database URL"),
        ("@127.0.0.1", "", "not a database URL"),
        ("postgresql:", "mysql:", "SQLite or PostgreSQL"),
    ],
)
def test_a_wrong_url_is_explained_without_its_password(postgres, right, wrong, message):
    with pytest.raises(TocsinError, match=message) as refusal:
        opened(postgres.url("test_1").replace(right, wrong))
    assert PASSWORD not in str(refusal.value)


def test_a_missing_driver_says_what_to_install(postgres, monkeypatch):
    monkeypatch.delitem(sys.modules, "tocsin.store.db.postgres", raising=False)
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(TocsinError, match=r"pip install 'tocsin\[postgres\]'"):
        opened(postgres.url("any"))


@pytest.mark.parametrize("error", [timedelta(hours=1), timedelta(hours=-1)])
def test_a_node_whose_clock_is_wrong_goes_by_the_databases(on_postgres, monkeypatch, error):
    class Wrong(datetime):
        @classmethod
        def now(cls, zone):
            return datetime.now(zone) + error

    monkeypatch.setattr("tocsin.core.clock.datetime", Wrong)
    clock = DatabaseClock()
    with opened(on_postgres) as database, database.read() as connection:
        clock.read_from(database, connection)
    assert abs(clock() - datetime.now(UTC)) < timedelta(minutes=1)


def test_an_index_that_is_partial_on_sqlite_is_partial_here_too(on_postgres):
    declared = {
        index.name
        for table in metadata.tables.values()
        for index in table.indexes
        if index.dialect_options["sqlite"]["where"] is not None
    }
    with opened(on_postgres) as db, db.read() as connection:
        partial = connection.exec_driver_sql(
            "SELECT indexname FROM pg_indexes WHERE schemaname = current_schema AND indexdef ~ ' WHERE '"
        )
        assert set(partial.scalars()) == declared != set()


def test_a_connection_that_dies_unnoticed_in_a_failed_write_logs_no_traceback(on_postgres, postgres, caplog):
    def fail():
        with db.write_rows():
            postgres.query(
                "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE state ~ 'in trans'"
            )
            raise KeyError

    with opened(on_postgres) as db, pytest.raises(KeyError):
        fail()
    assert caplog.records == []


def test_a_write_that_must_be_alone_gets_its_turn_among_long_ones_that_overlap(on_postgres):
    is_done, have_begun = threading.Event(), threading.Barrier(3)

    def write_on(first_seconds):
        for seconds in chain([first_seconds], repeat(2.6)):
            with busy.write_rows() as connection:
                if seconds == first_seconds:
                    have_begun.wait()
                for _ in range(int(seconds * 10)):
                    connection.exec_driver_sql("SELECT pg_sleep(0.1)")
                    if is_done.is_set():
                        return

    with opened(on_postgres) as busy, opened(on_postgres) as other, ThreadPoolExecutor() as threads:
        writers = [threads.submit(write_on, seconds) for seconds in (1.2, 2.5)]
        have_begun.wait()
        try:
            with other.write() as connection:
                assert project_state.ensure(connection, "winner", "other") == "other"
        finally:
            is_done.set()
    assert [each.result() for each in writers] == [None, None]
