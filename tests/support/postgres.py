"""A real PostgreSQL on a free loopback port: one for each test process, and a database for each test."""

import itertools
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from tests.support.waiting import until

PASSWORD = "pg-secret-4f1c"
# The tests end processes, never the machine, so nothing has to reach the disk.
_SETTINGS = {
    "listen_addresses": "127.0.0.1",
    "unix_socket_directories": "",
    "fsync": "off",
    "shared_buffers": "32MB",
    "max_connections": "200",
}
# The servers refuse to run as root.
_USER = {"user": "postgres", "group": "postgres"} if os.geteuid() == 0 else {}
_EMPTY = """
    SET session_replication_role = replica;
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND pid != pg_backend_pid();
    SELECT setval(oid, 1, false) FROM pg_class WHERE relkind = 'S';
    DO $$ DECLARE each text; BEGIN
        FOR each IN SELECT tablename FROM pg_tables
            WHERE schemaname = 'public' AND tablename != 'alembic_version'
        LOOP EXECUTE format('DELETE FROM %I', each); END LOOP;
    END $$
"""


def program(name):
    installed = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    found = installed[-1] if installed else shutil.which(name)
    assert found, "the tests need PostgreSQL's programs: apt-get install postgresql"
    return found


class Postgres:
    def __init__(self, standby_of=None, **settings):
        self._settings = _SETTINGS | settings
        self._numbers = itertools.count(1)
        self._process = self._reused = None
        self._folder, self.port = _folder_and_port()
        (self._folder / "password").write_text(PASSWORD)
        options = [
            "--username=tocsin",
            "--pwfile=password",
            "--auth=password",
            "--encoding=UTF8",
            "--no-sync",
        ]
        # As on most servers, text does not sort by its bytes.
        options += ["--locale=C", "--locale-provider=icu", "--icu-locale=en-US"]
        command = ["initdb", *options]
        if standby_of:
            command = [
                "pg_basebackup",
                "-d",
                standby_of.url("postgres"),
                "-R",
                "--no-sync",
                "--checkpoint=fast",
            ]
        assert self._launch(*command).wait() == 0, self.log
        self.start()

    @property
    def log(self):
        return (self._folder / "log").read_text()

    @property
    def pid(self):
        return self._process.pid

    def url(self, database):
        return f"postgresql://tocsin:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        """The URL of an empty database."""
        name = f"test_{next(self._numbers)}"
        self.query(f"CREATE DATABASE {name} STRATEGY file_copy")
        return self.url(name)

    def emptied_database(self):
        """Always the same one, without its rows: several times quicker than a new one and its tables."""
        self._reused = self._reused or self.new_database()
        self.query(_EMPTY, self._reused)
        return self._reused

    def drop(self, url):
        self.query(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")

    def query(self, sql, url=None):
        import psycopg

        with psycopg.connect(url or self.url("postgres"), autocommit=True) as connection:
            cursor = connection.execute(sql)
            return cursor.fetchall() if cursor.description else None

    def start(self):
        """On the same port and with the same data as before. It does nothing to a running server."""
        if self._process is None:
            settings = [f"--{name}={value}" for name, value in self._settings.items()]
            self._process = self._launch("postgres", "-p", str(self.port), *settings)
            until(self._answers, "PostgreSQL's start")

    def stop(self, *, crash=False):
        """Either way its clients are cut off. After a crash, the next start has to recover."""
        if self._process is not None:
            self._process.send_signal(signal.SIGQUIT if crash else signal.SIGINT)
            self._process.wait()
            self._process = None

    def promote(self):
        assert self.query("SELECT pg_promote()") == [(True,)]

    def demote(self):
        """It comes back as a standby, which follows nobody."""
        self.stop()
        (self._folder / "data/standby.signal").touch()
        self.start()

    @contextmanager
    def frozen(self):
        """It answers nothing, and its connections stay open."""
        main = psutil.Process(self.pid)
        main.suspend()
        until(lambda: main.status() == psutil.STATUS_STOPPED, "PostgreSQL's halt")
        processes = [*main.children(), main]
        try:
            _signal(processes, signal.SIGSTOP)
            yield
        finally:
            _signal(processes, signal.SIGCONT)

    def close(self):
        self.stop(crash=True)
        shutil.rmtree(self._folder)

    def _launch(self, name, *arguments):
        with (self._folder / "log").open("ab") as log:
            return subprocess.Popen(
                [program(name), "-D", "data", *arguments],
                cwd=self._folder,
                stdout=log,
                stderr=log,
                **_USER,
            )

    def _answers(self):
        import psycopg

        assert self._process.poll() is None, self.log
        try:
            return self.query("SELECT 1")
        except psycopg.OperationalError:
            return None


class PgBouncer:
    """In front of all of a server's databases. But for its mode, it is as installed."""

    def __init__(self, postgres, mode="transaction", **settings):
        found = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
        assert found, "the tests need PgBouncer: apt-get install pgbouncer"
        self._to_port = postgres.port
        self._folder, self.port = _folder_and_port()
        settings |= {"pool_mode": mode, "listen_addr": "127.0.0.1", "listen_port": self.port}
        settings |= {"unix_socket_dir": "", "auth_file": "users", "logfile": "log"}
        lines = ["[databases]", f"* = host=127.0.0.1 port={postgres.port}", "[pgbouncer]"]
        lines += [f"{name} = {value}" for name, value in settings.items()]
        (self._folder / "pgbouncer.ini").write_text("\n".join([*lines, ""]))
        (self._folder / "users").write_text(f'"tocsin" "{PASSWORD}"\n')
        (self._folder / "log").touch()
        (self._folder / "log").chmod(0o666)
        self._process = subprocess.Popen([found, "--quiet", "pgbouncer.ini"], cwd=self._folder, **_USER)
        until(lambda: "process up" in self.log, "PgBouncer's start")

    @property
    def log(self):
        return (self._folder / "log").read_text()

    def rerouted(self, url):
        return url.replace(f":{self._to_port}/", f":{self.port}/")

    def close(self):
        self._process.kill()
        self._process.wait()
        shutil.rmtree(self._folder)


def _folder_and_port():
    """The servers' user cannot enter pytest's folders."""
    folder = Path(tempfile.mkdtemp(prefix="tocsin-postgres-"))
    if _USER:
        shutil.chown(folder, **_USER)
    with socket.create_server(("127.0.0.1", 0)) as free:
        return folder, free.getsockname()[1]


def _signal(processes, number):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)


@pytest.fixture(scope="session")
def postgres():
    server = Postgres()
    yield server
    server.close()


@pytest.fixture
def postgres_url(postgres):
    url = postgres.new_database()
    yield url
    postgres.start()  # The test may have stopped it.
    postgres.drop(url)


@pytest.fixture
def pgbouncer(postgres):
    with closing(PgBouncer(postgres)) as pooler:
        yield pooler


@pytest.fixture
def on_postgres(postgres, monkeypatch):
    """Projects that are opened in this process store in PostgreSQL. Gives the URL."""
    monkeypatch.setenv("TOCSIN_DB", url := postgres.emptied_database())
    yield url
    postgres.start()


@pytest.fixture(params=["sqlite", "postgres"])
def on_each_database(request):
    if request.param == "postgres":
        request.getfixturevalue("on_postgres")
    return request.param
