"""PostgreSQL: one database for any number of nodes, whose writes take turns on an advisory lock."""

import logging
import secrets
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

import psycopg
from psycopg.abc import Buffer
from psycopg.types.string import StrDumperUnknown
from sqlalchemy import URL, Connection, Engine, create_engine, event, exc, text

from tocsin.model.errors import UnavailableError
from tocsin.store.db.backend import BUSY_TIMEOUT_SECONDS
from tocsin.store.db.migrate import REVISIONS, migrate
from tocsin.store.db.postgres_connection import WatchfulConnection
from tocsin.store.db.postgres_listener import CHANNEL, Listener
from tocsin.store.db.savepoints import is_fault_of_the_statement

log = logging.getLogger(__name__)

WRITE_LOCK = int.from_bytes(b"tocsin")
# A node that holds the lock and sends nothing for this long is frozen or cut off.
SILENCE_SECONDS = 5
_LOCK_WAIT_SECONDS = 2
_READERS = 8
_START_PATIENCE_SECONDS = 600  # Another node may be migrating.
# The URL's own options come first. These keep a lost network from hanging a thread for minutes.
_CONNECT = {
    "application_name": "tocsin",
    "client_encoding": "UTF8",
    "connect_timeout": "5",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "keepalives_count": "3",
    "tcp_user_timeout": "10000",
}
_SESSION = f"""
    SET lock_timeout = '{_LOCK_WAIT_SECONDS}s'; SET idle_in_transaction_session_timeout = '10min';
    SET tcp_keepalives_idle = 60; SET jit = off
"""

_LOCK = text(f"SELECT pg_advisory_xact_lock({WRITE_LOCK})")
_EVICT = text(f"""
    SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND granted AND (classid::bigint << 32 | objid::bigint) = {WRITE_LOCK}
      AND datname = current_database() AND wait_event_type = 'Client'
      AND state_change < clock_timestamp() - make_interval(secs => :seconds)
""")
# A transaction has an id only once it has changed something.
_NOTIFY = text(f"""
    SELECT version_num,
      CASE WHEN :has_signals OR pg_current_xact_id_if_assigned() IS NOT NULL
      THEN pg_notify('{CHANNEL}', :payload) END
    FROM alembic_version
""")
_REVISION = text("SELECT version_num FROM alembic_version")
_TIME = text("SELECT clock_timestamp()")


class Postgres:
    def __init__(self, url: URL) -> None:
        self.write_lock = threading.Lock()
        self._url = url.set(query={**_CONNECT, **url.query})
        self._sender = secrets.token_hex(8)
        self._listener: Listener | None = None
        self._listening = threading.Lock()
        self._is_closed = False
        self._own_changes = 0
        # Each statement must see what the lock's last holder committed, whatever the server's default is.
        self._writer = self._engine("READ COMMITTED", 1)
        self._readers = self._engine("REPEATABLE READ", _READERS).execution_options(postgresql_readonly=True)
        self._renewer = self._engine("AUTOCOMMIT", 1)
        try:
            with self._connection(self._writer) as connection:
                self._take_turn(connection, time.monotonic() + _START_PATIENCE_SECONDS)
                connection.exec_driver_sql("SET LOCAL lock_timeout = 0")
                migrate(connection)
                connection.commit()
        except BaseException:
            self.close()
            raise

    @contextmanager
    def write(self) -> Iterator[Connection]:
        deadline = time.monotonic() + BUSY_TIMEOUT_SECONDS
        if not self.write_lock.acquire(timeout=BUSY_TIMEOUT_SECONDS):
            raise _busy()
        try:
            with self._connection(self._writer) as connection:
                self._take_turn(connection, deadline)
                yield connection
                connection.commit()
                self._own_changes += connection.info.pop("has_notified", False)
        finally:
            self.write_lock.release()

    @contextmanager
    def write_out_of_turn(self) -> Iterator[Connection]:
        """Each statement commits by itself, so a node that freezes here holds no row."""
        with self._connection(self._renewer) as connection:
            _require_our_schema(connection.scalar(_REVISION))
            yield connection

    @contextmanager
    def read(self) -> Iterator[Connection]:
        with self._connection(self._readers) as connection:
            yield connection
            connection.commit()  # At a rollback the driver would forget its prepared statements.

    def time(self, connection: Connection) -> datetime:
        moment: datetime = connection.scalar(_TIME)
        return moment.astimezone(UTC)

    def notify(self, connection: Connection, names: Sequence[str]) -> None:
        values = {"has_signals": bool(names), "payload": " ".join([self._sender, *names])}
        revision, notice = connection.execute(_NOTIFY, values).one()
        _require_our_schema(revision)
        connection.info["has_notified"] = notice is not None

    def listen(self, signals: Mapping[str, threading.Event]) -> None:
        with self._listening:
            if self._listener is None:
                _, options = self._writer.dialect.create_connect_args(self._url)
                self._listener = Listener(options, self._sender, signals)

    def commits(self) -> "_Notices":
        listener = self._listener
        assert listener is not None
        return _Notices(lambda: listener.heard + self._own_changes)

    def close(self) -> None:
        self._is_closed = True
        if self._listener:
            self._listener.close()
        for engine in (self._writer, self._readers, self._renewer):
            engine.dispose()

    def _engine(self, isolation: str, size: int) -> Engine:
        engine = create_engine(
            self._url,
            isolation_level=isolation,
            hide_parameters=True,
            pool_size=size,
            max_overflow=0,
            pool_timeout=BUSY_TIMEOUT_SECONDS,
            pool_pre_ping=True,
            pool_use_lifo=True,
            use_native_hstore=False,
        )
        event.listen(engine, "do_connect", _connect)
        event.listen(engine, "connect", _prepare)
        return engine

    @contextmanager
    def _connection(self, engine: Engine) -> Iterator[Connection]:
        if self._is_closed:
            raise UnavailableError("the database is closed")
        try:
            with engine.connect() as connection:
                yield connection
        except exc.TimeoutError:
            raise _busy() from None
        except exc.DBAPIError as error:
            if error.statement and is_fault_of_the_statement(error):
                raise
            cause = str(error.orig).strip().partition("\n")[0]
            raise UnavailableError(f"the database cannot be used: {cause}") from error

    def _take_turn(self, connection: Connection, deadline: float) -> None:
        """The lock is the transaction's own: a node that has lost it can commit nothing."""
        while True:
            asked_at = time.monotonic()
            try:
                connection.execute(_LOCK)
                return
            except exc.OperationalError as error:
                if not isinstance(error.orig, psycopg.errors.LockNotAvailable):
                    raise
            connection.rollback()
            # If the answer was late, the database hung, and the holder's silence may be no fault of its own.
            is_prompt = time.monotonic() - asked_at < _LOCK_WAIT_SECONDS + 1
            if is_prompt and connection.scalar(_EVICT, {"seconds": SILENCE_SECONDS}):
                log.warning("A node fell silent in the middle of a write; its transaction was ended")
            elif time.monotonic() > deadline:
                raise _busy()


class _Notices:
    def __init__(self, count: Callable[[], int]) -> None:
        self._count = count

    def mark(self) -> int:
        return self._count()

    def close(self) -> None:
        """The listener is the database's."""


class _TextWithoutNul(StrDumperUnknown):
    """PostgreSQL's text cannot hold NUL, and a block's error or a name in a request may."""

    def dump(self, obj: str) -> Buffer | None:
        return super().dump(obj.replace("\0", "\N{REPLACEMENT CHARACTER}"))


def _connect(
    _dialect: object, _record: object, _arguments: object, options: Mapping[str, Any]
) -> WatchfulConnection:
    return WatchfulConnection.open(options)


def _prepare(connection: "psycopg.Connection[Any]", _record: object) -> None:
    connection.adapters.register_dumper(str, _TextWithoutNul)
    connection.execute(_SESSION)
    connection.commit()


def _require_our_schema(revision: str | None) -> None:
    if revision != REVISIONS[-1]:
        raise UnavailableError(
            f"a newer Tocsin has upgraded the database (schema {revision}); upgrade this node"
        )


def _busy() -> UnavailableError:
    return UnavailableError(f"the database had no time for this node in {BUSY_TIMEOUT_SECONDS} s")
