"""PostgreSQL: one database for any number of nodes.

Every write holds one advisory lock: shared, unless it is rare work that must be alone. A transaction is
begun and ended by one round trip each, and leaves nothing in its session, which a pooler may hand on.
"""

import logging
import secrets
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Any

import psycopg
from sqlalchemy import URL, Connection, Engine, event, exc, text

from tocsin.model.errors import UnavailableError
from tocsin.store.db.backend import BUSY_TIMEOUT_SECONDS, Notice, Writer
from tocsin.store.db.locks import WAIT_AS_A_LOOP, WAIT_AS_USUAL, is_busy, is_fault_of_the_statement
from tocsin.store.db.migrate import is_usable, migrate
from tocsin.store.db.postgres_connection import Hosts, cause_of
from tocsin.store.db.postgres_listener import CHANGES_TOLD_EVERY, Listener, notify_statements
from tocsin.store.db.postgres_pools import Pools
from tocsin.store.db.signals import Signal

log = logging.getLogger(__name__)

WRITE_LOCK = int.from_bytes(b"tocsin")
# A node that is in a write and sends nothing for this long is frozen or cut off.
SILENCE_SECONDS = 5
_AT_WORK_SECONDS = 0.5  # A shorter silence is no sign of that.
_LONGEST_QUEUEING_SECONDS = 6  # Those behind it must not run out of patience.
_PAUSE_SECONDS = 0.1
# On a schema that is too new for it, a node keeps its lease, and so its blocks, while it awaits its restart.
UPGRADE_ALLOWANCE_SECONDS = 600
_START_PATIENCE_SECONDS = 600  # Another node may be migrating.
_MIGRATION_PAUSE_SECONDS = 1
# Less than the second after which PostgreSQL would end a deadlock, perhaps at the reader's cost.
_WAIT_AS_A_MIGRATION = "SET LOCAL lock_timeout = '250ms'"

_SETTINGS = f"{WAIT_AS_USUAL}; SET LOCAL jit = off; SET LOCAL idle_in_transaction_session_timeout = '10min'"
_BEGIN_READ = f"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {_SETTINGS}"
# Each statement must see what a lock's last holder committed, whatever the server's default is.
_BEGIN = f"BEGIN ISOLATION LEVEL READ COMMITTED; {_SETTINGS}"
_REVISION = "SELECT version_num, pg_backend_pid() FROM alembic_version"
_SHARING = f"{_BEGIN}; SELECT pg_advisory_xact_lock_shared({WRITE_LOCK})"
_BEGIN_BESIDE_OTHERS = {
    Writer.REQUEST: f"{_SHARING}; {_REVISION}",
    Writer.LOOP: f"{_SHARING}; {WAIT_AS_A_LOOP}; {_REVISION}",
}
_TRY_ALONE = f"{_BEGIN}; SELECT pg_try_advisory_xact_lock({WRITE_LOCK})"
_QUEUE_ALONE = f"SET LOCAL lock_timeout = {{:.0f}}; SELECT pg_advisory_xact_lock({WRITE_LOCK}); {_SETTINGS}"
_SILENT = f"""
    FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND granted AND (classid::bigint << 32 | objid::bigint) = {WRITE_LOCK}
      AND datname = current_database() AND wait_event_type = 'Client'
      AND state_change < clock_timestamp() - make_interval(secs => :seconds)
"""
_FIND_SILENT = text(f"SELECT pid {_SILENT}")
_EVICT = text(f"SELECT pg_terminate_backend(pid) {_SILENT} AND pid = ANY(:pids)")
_TIME = text("SELECT clock_timestamp()")


class Postgres:
    def __init__(self, url: URL, direct: URL | None) -> None:
        self.why_outdated: str | None = None
        self._direct = Hosts(direct) if direct else None
        self._pools = pools = Pools(url)
        self._sender = secrets.token_hex(8)
        self._listener: Listener | None = None
        self._listening = threading.Lock()
        self._alone = threading.Lock()
        self._is_closed = False
        self._own_changes = 0
        self._was_current_at = time.monotonic()
        self._change_told_at = float("-inf")
        self._own_pids: set[int] = set()
        self._readers, self._renewer = pools.open(6), pools.open(1)
        requests, loops = pools.open(4), pools.open(3)
        self._writers = {Writer.ALONE: requests, Writer.REQUEST: requests, Writer.LOOP: loops}
        for engine in (requests, loops):
            event.listen(engine, "after_cursor_execute", _note_change)
        try:
            self._migrate()
        except BaseException:
            self.close()
            raise

    def _migrate(self) -> None:
        """It gives way to whoever reads a table that it alters: all writes wait meanwhile, on every node."""
        deadline = time.monotonic() + _START_PATIENCE_SECONDS
        while True:
            with self._begun_alone(_START_PATIENCE_SECONDS) as connection:
                _exchange(connection, _WAIT_AS_A_MIGRATION)
                try:
                    migrate(connection)
                    _exchange(connection, "COMMIT")
                    return
                except exc.DBAPIError as error:
                    if not is_busy(error) or time.monotonic() > deadline:
                        raise
                    connection.rollback()
            log.info("The migration waits for a table that is being read, as by a backup")
            time.sleep(_MIGRATION_PAUSE_SECONDS)

    @contextmanager
    def write(self, writer: Writer, notices: Sequence[Notice]) -> Iterator[Connection]:
        with self._begun_write(writer) as (connection, (revision, pid)):
            if refusal := self._note_schema(connection, revision):
                raise UnavailableError(refusal)
            connection.info["has_changed"] = False
            self._own_pids.add(pid)
            try:
                yield connection
            finally:
                self._own_pids.discard(pid)
            has_changed, now = connection.info["has_changed"], time.monotonic()
            is_news = has_changed and now - self._change_told_at >= CHANGES_TOLD_EVERY
            # After the commit: within it, NOTIFY would make all commits on all nodes take turns.
            told = notify_statements(self._sender, notices) if notices or is_news else []
            _exchange(connection, "; ".join(["COMMIT", *told]))
            self._own_changes += has_changed
            if told:
                self._change_told_at = now

    @contextmanager
    def write_out_of_turn(self) -> Iterator[Connection]:
        """Each statement commits by itself, so a node that freezes here holds no row."""
        with self._connection(self._renewer, _REVISION) as (connection, (revision, _)):
            if not (refusal := self._note_schema(connection, revision)):
                self._was_current_at = time.monotonic()
            elif time.monotonic() > self._was_current_at + UPGRADE_ALLOWANCE_SECONDS:
                raise UnavailableError(refusal)
            yield connection

    @contextmanager
    def read(self) -> Iterator[Connection]:
        with self._connection(self._readers, _BEGIN_READ) as (connection, _):
            yield connection
            connection.commit()  # At a rollback the driver would forget its prepared statements.

    def evict_frozen(self) -> None:
        with self.write_out_of_turn() as connection:
            self._evict(connection)

    def time(self, connection: Connection) -> datetime:
        moment: datetime = connection.scalar(_TIME)
        return moment.astimezone(UTC)

    def listen(self, signals: Mapping[str, Signal]) -> None:
        with self._listening:
            if self._listener is None:
                self._listener = Listener(
                    self._direct or self._pools.hosts, self._execute, self._sender, signals
                )

    def commits(self) -> "_Notices":
        listener = self._listener
        assert listener is not None
        return _Notices(lambda: listener.mark() + self._own_changes)

    def close(self) -> None:
        self._is_closed = True
        if self._listener:
            self._listener.close()
        self._pools.close()

    def _execute(self, statement: str) -> None:
        with self._connection(self._readers, statement):
            pass

    @contextmanager
    def _connection(self, engine: Engine, first: str) -> Iterator[tuple[Connection, Any]]:
        """With the row that `first` gives. That is also the test of a connection that lay in the pool."""
        if self._is_closed:
            raise UnavailableError("the database is closed")
        link: Any = None
        try:
            with engine.connect() as connection:
                try:
                    row = _first_exchange(connection, first)
                    link = connection.connection.driver_connection
                    yield connection, row
                except BaseException:
                    _roll_back(connection)
                    raise
        except exc.TimeoutError:
            raise _busy() from None
        except (exc.DBAPIError, psycopg.Error) as error:
            if isinstance(error, exc.DBAPIError) and error.statement and is_fault_of_the_statement(error):
                raise
            cause = (link and link.why_cut) or cause_of(error)
            if link and isinstance(getattr(error, "orig", error), psycopg.errors.ReadOnlySqlTransaction):
                self._pools.cut_if_unfit(link)  # A connection to a pooler outlasts its server's demotion.
            raise UnavailableError(f"the database cannot be used: {cause}") from error

    @contextmanager
    def _begun_write(self, writer: Writer) -> Iterator[tuple[Connection, Any]]:
        if writer is Writer.ALONE:
            with self._begun_alone(BUSY_TIMEOUT_SECONDS) as connection:
                yield connection, _exchange(connection, _REVISION)
        else:
            with self._connection(self._writers[writer], _BEGIN_BESIDE_OTHERS[writer]) as begun:
                yield begun

    @contextmanager
    def _begun_alone(self, patience: float) -> Iterator[Connection]:
        """All writes wait for one that queues for the lock, so it queues only behind nodes at work."""
        asked_at = time.monotonic()
        if not self._alone.acquire(timeout=patience):
            raise _busy()
        try:
            with self._connection(self._writers[Writer.ALONE], _TRY_ALONE) as (connection, (is_alone,)):
                while not is_alone:
                    # Slow nodes have long writes and long silences, so it grows more patient with both.
                    waited = min(time.monotonic() - asked_at, _LONGEST_QUEUEING_SECONDS)
                    if (
                        connection.scalar(_FIND_SILENT, {"seconds": max(_AT_WORK_SECONDS, waited / 2)})
                        is None
                    ):
                        with suppress(psycopg.errors.LockNotAvailable):
                            _exchange(
                                connection,
                                _QUEUE_ALONE.format(1000 * min(1 + waited, _LONGEST_QUEUEING_SECONDS)),
                            )
                            break
                    connection.rollback()
                    self._evict(connection)
                    if time.monotonic() > asked_at + patience:
                        raise _busy()
                    time.sleep(_PAUSE_SECONDS)
                    (is_alone,) = _exchange(connection, _TRY_ALONE)
                yield connection
        finally:
            self._alone.release()

    def _note_schema(self, connection: Connection, revision: str) -> str | None:
        refusal = f"a newer Tocsin has upgraded the database (schema {revision}); upgrade this node"
        self.why_outdated = None if is_usable(connection, revision) else refusal
        return self.why_outdated

    def _evict(self, connection: Connection) -> None:
        """A node that has lost its transaction can commit nothing of it."""
        silent = set(connection.scalars(_FIND_SILENT, {"seconds": SILENCE_SECONDS})) - self._own_pids
        if silent:
            time.sleep(_PAUSE_SECONDS)  # If it was the database that hung, they speak again now.
            if connection.scalar(_EVICT, {"seconds": SILENCE_SECONDS, "pids": list(silent)}):
                log.warning("A node fell silent in the middle of a write; its transaction was ended")


class _Notices:
    def __init__(self, count: Callable[[], int]) -> None:
        self._count = count

    def mark(self) -> int:
        return self._count()

    def close(self) -> None:
        """The listener is the database's."""


def _exchange(connection: Connection, statements: str) -> Any:
    """Several statements in one round trip. Gives the first row of the last."""
    driver: Any = connection.connection.driver_connection
    try:
        with driver.execute(statements, prepare=False) as cursor:
            while cursor.nextset():
                pass
            return cursor.fetchone() if cursor.description else None
    except psycopg.Error:
        if driver.closed:
            connection.invalidate()
        raise


def _first_exchange(connection: Connection, statements: str) -> Any:
    try:
        return _exchange(connection, statements)
    except psycopg.Error:
        if not connection.invalidated:
            raise
    connection.engine.dispose()  # Those that lay beside it are dead too.
    return _exchange(connection, statements)


def _roll_back(connection: Connection) -> None:
    """The pool would do it too, and log a traceback if the connection has died meanwhile."""
    if not connection.invalidated:
        try:
            connection.connection.rollback()
        except psycopg.Error:
            connection.invalidate()


def _note_change(connection: Connection, cursor: Any, *_: object) -> None:
    """A transaction that has only locked rows is no news to an open page."""
    if cursor.rowcount > 0 and not (cursor.statusmessage or "").startswith("SELECT"):
        connection.info["has_changed"] = True


def _busy() -> UnavailableError:
    return UnavailableError(f"the database had no time for this node in {BUSY_TIMEOUT_SECONDS} s")
