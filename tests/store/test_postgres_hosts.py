"""Reaching the database through PgBouncer, and finding its primary after a failover."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import psycopg
import pytest

from tests.support.postgres import PASSWORD, PgBouncer, Postgres, program
from tests.support.project import gated
from tests.support.server import Server
from tests.support.waiting import until
from tocsin.model.errors import TocsinError, UnavailableError
from tocsin.store import project_state
from tocsin.store.db.database import Database, direct_url, location_of
from tocsin.store.db.migrate import REVISIONS
from tocsin.store.db.signals import Reach, Signal, send

HASTY = "?connect_timeout=2"


@pytest.fixture
def keep():
    with ExitStack() as stack:
        yield lambda thing: stack.enter_context(closing(thing))


@pytest.fixture
def opened(keep, monkeypatch):
    monkeypatch.setattr("tocsin.store.db.postgres_pools._ASK_AFTER_SECONDS", 0.2)
    monkeypatch.setattr("tocsin.store.db.postgres_listener._CHECK_AFTER_SECONDS", 0.2)
    monkeypatch.setattr("tocsin.store.db.postgres_listener._ARRIVAL_SECONDS", 1)

    def open_one(url, direct=None):
        signal = Signal("news")
        database = keep(Database(location_of(url, Path()), {"news": signal}, direct_url(direct)))
        database.news = signal
        return database

    return open_one


def put(database, value):
    with database.write_rows() as connection:
        project_state.put(connection, "value", value)


def get(database):
    with database.read() as connection:
        return project_state.get(connection, "value")


def is_stored(database, value):
    try:
        put(database, value)
    except UnavailableError:
        return False
    return True


def hears(listening, telling):
    """By a notice, since polling gives no subject."""
    with telling.write_rows() as connection:
        send(connection, telling.news, "told", to=Reach.OTHER_NODES)
    return "told" in (listening.news.take() or ())


def at_both(first, second, name):
    return f"postgresql://tocsin:{PASSWORD}@127.0.0.1:{first.port},127.0.0.1:{second.port}/{name}{HASTY}"


@pytest.mark.parametrize("is_pooled", [False, True])
def test_a_slow_database_is_waited_for_and_one_that_hangs_is_given_up(
    on_postgres, postgres, keep, opened, is_pooled
):
    db = opened((keep(PgBouncer(postgres)).rerouted(on_postgres) if is_pooled else on_postgres) + HASTY)

    def hang_within_a_write():
        with db.write() as connection:
            project_state.put(connection, "value", "abandoned")
            frozen.enter_context(postgres.frozen())
            connection.exec_driver_sql("SELECT 1")

    with db.read() as connection:
        assert connection.exec_driver_sql("SELECT 1 FROM pg_sleep(0.6)").scalar() == 1
    with ExitStack() as frozen:
        with pytest.raises(UnavailableError, match="it has stopped answering"):
            hang_within_a_write()
        if is_pooled:  # Where a new login succeeds.
            with pytest.raises(UnavailableError, match="it has stopped answering"):
                get(db)
    assert get(db) is None
    put(db, "later")


def test_a_request_does_not_wait_in_a_poolers_queue_for_a_database_that_is_away(
    on_postgres, postgres, pgbouncer, opened
):
    db = opened(pgbouncer.rerouted(on_postgres) + HASTY)
    get(db)
    postgres.stop()
    with pytest.raises(UnavailableError) as refusal:
        get(db)
    assert "query_wait_timeout" not in f"{refusal.value} {pgbouncer.log}"


def test_a_pooler_that_takes_no_more_clients_is_no_reason_to_give_a_statement_up(
    on_postgres, postgres, keep, opened
):
    pooler = keep(PgBouncer(postgres, max_client_conn=1))
    with opened(pooler.rerouted(on_postgres)).write() as connection:
        assert connection.exec_driver_sql("SELECT 1 FROM pg_sleep(0.6)").scalar() == 1
    assert "no more connections allowed" in pooler.log


def test_statements_are_prepared_only_where_the_session_is_the_nodes_own(on_postgres, pgbouncer, opened):
    def prepared(db):
        for _ in range(10):
            get(db)
        with db.read() as connection:
            return connection.exec_driver_sql("SELECT count(*) FROM pg_prepared_statements").scalar()

    assert (prepared(opened(on_postgres)) > 0, prepared(opened(pgbouncer.rerouted(on_postgres)))) == (True, 0)


def test_nodes_start_together_behind_a_pooler_and_leave_nothing_in_its_sessions(
    postgres, postgres_url, keep, opened
):
    url = keep(PgBouncer(postgres, default_pool_size=3)).rerouted(postgres_url)

    def work(number):
        (db := opened(url)).listen()
        for _ in range(10):
            put(db, str(number))

    with ThreadPoolExecutor() as threads:
        list(threads.map(work, range(2)))

    assert postgres.query("SELECT * FROM alembic_version", postgres_url) == [(REVISIONS[-1],)]
    left = """
        SELECT name FROM pg_settings WHERE source = 'session' AND name != 'application_name'
        UNION SELECT name FROM pg_prepared_statements
        UNION SELECT each FROM pg_listening_channels() each WHERE each = 'tocsin'
    """
    for session in [keep(psycopg.connect(url)) for _ in range(3)]:  # Each stays in its transaction.
        assert session.execute(left).fetchall() == []


def test_behind_a_pooler_notices_come_by_db_direct_or_the_node_polls_and_says_so(
    on_postgres, postgres, pgbouncer, keep, opened, caplog
):
    url, in_session_mode = pgbouncer.rerouted(on_postgres), keep(PgBouncer(postgres, "session"))
    telling = opened(url)
    for db in (opened(url, on_postgres), opened(in_session_mode.rerouted(on_postgres))):
        db.listen()
        until(lambda db=db: hears(db, telling), "a notice")
    assert not caplog.text

    for direct, advice in [
        (None, "set db_direct"),
        (postgres.url("postgres"), "the same database"),
        (on_postgres.replace(PASSWORD, f"{PASSWORD}x"), "password authentication failed"),
    ]:
        caplog.clear()
        commits = (db := opened(url, direct)).commits()
        [warning] = caplog.messages
        assert ("Notifications do not arrive" in warning, advice in warning) == (True, True)
        assert PASSWORD not in warning
    mark = commits.mark()
    db.news.take()
    until(lambda: db.news.is_set() and commits.mark() > mark, "the next poll")


def test_real_nodes_work_and_are_backed_up_behind_a_pooler(
    project, postgres, postgres_url, pgbouncer, keep, tmp_path
):
    url, dump = pgbouncer.rerouted(postgres_url), tmp_path / "dump"
    project.pipeline("etl", gated("slow"))
    keep(Database(project.root / "old.db")).close()
    copied = project.cli("db", "copy", url, "--db", "sqlite:///old.db")
    assert copied.returncode == 0, copied.stderr

    def start(name, **environment):
        return keep(Server(project, tmp_path / f"{name}.log", TOCSIN_DB=url, **environment))

    deaf = start("deaf")
    run_id = deaf.start_run("etl")
    project.wait_for_file("slow.started")
    other = start("other", TOCSIN_DB_DIRECT=postgres_url)
    other.post(f"/runs/{run_id}/cancel")
    assert other.ended(run_id)["status"] == "cancelled"
    project.write("slow.go", "")
    runs = [node.start_run("etl") for node in (deaf, other) * 4]
    assert {deaf.ended(each)["status"] for each in runs} == {"completed"}
    assert [node.log.count("Notifications do not arrive") for node in (deaf, other)] == [1, 0]

    refused = project.cli("db", "backup", dump, TOCSIN_DB=url)
    assert ("set db_direct" in refused.stderr, dump.exists()) == (True, False)
    assert project.cli("db", "backup", dump, TOCSIN_DB=url, TOCSIN_DB_DIRECT=postgres_url).returncode == 0
    subprocess.run([program("pg_restore"), "--dbname", restored := postgres.new_database(), dump], check=True)
    assert postgres.query("SELECT count(*) FROM runs", restored) == [(9,)]


@pytest.fixture
def primary(keep):
    return keep(Postgres())


def test_a_node_and_its_listener_follow_the_primary(primary, keep, opened):
    standby = keep(Postgres(standby_of=primary))
    # A pooler goes on saying at a login what it heard at its first.
    poolers = [keep(PgBouncer(each, "session")) for each in (standby, primary)]
    nodes = [opened(at_both(*hosts, "postgres")) for hosts in [(primary, standby), poolers]]
    for db in nodes:
        db.listen()
        put(db, "before")
    until(lambda: standby.query("SELECT 1 FROM pg_tables WHERE tablename = 'facts'"), "the tables")
    until(lambda: standby.query("SELECT 1 FROM facts WHERE value = 'before'"), "the replication")

    with primary.frozen(), ThreadPoolExecutor() as threads:
        for refusal in [threads.submit(get, db) for db in nodes]:
            with pytest.raises(UnavailableError, match="is read-only"):
                refusal.result()
        standby.promote()
        assert list(threads.map(get, nodes)) == ["before", "before"]
        for listening, telling in (nodes, nodes[::-1]):
            until(lambda db=telling: is_stored(db, "after"), "a write")
            until(lambda pair=(listening, telling): hears(*pair), "a notice")


def test_a_node_leaves_a_pooler_whose_server_has_become_a_standby(primary, keep, opened, monkeypatch):
    monkeypatch.setattr("tocsin.store.db.postgres_pools._ASK_AFTER_SECONDS", 60)  # Nothing hangs here.
    standby = keep(Postgres(standby_of=primary))
    db = opened(at_both(keep(PgBouncer(primary)), keep(PgBouncer(standby)), "postgres"))
    put(db, "before")
    get(db)

    primary.demote()
    standby.promote()

    assert [is_stored(db, "after") for _ in range(2)] == [False, True]
    assert get(db) == "after"


@pytest.mark.parametrize(
    ("hosts", "options"),
    [
        ("a:1,b:2/name", {"host": "a,b", "port": "1,2"}),
        ("a,[::1]:2/name?sslmode=require", {"host": "a,::1", "port": ",2", "sslmode": "require"}),
        ("a,b/name", {"host": "a,b", "port": ","}),
    ],
)
def test_several_hosts_are_written_as_for_libpq(hosts, options):
    url = location_of(f"postgresql://me:a,b%40c@{hosts}", Path())
    assert (url.username, url.password, url.database, url.query) == ("me", "a,b@c", "name", options)
    assert url.get_dialect()().create_connect_args(url)[1].items() >= options.items()


@pytest.mark.parametrize(
    "url", ["sqlite:///a.db", "postgresql://me:secret@a:x,b/name", "postgresql://me:secret@a,/"]
)
def test_a_wrong_db_direct_is_explained_without_its_password(url):
    with pytest.raises(TocsinError, match="db_direct") as refusal:
        direct_url(url)
    assert "secret" not in str(refusal.value)
