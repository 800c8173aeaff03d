"""Opening the database, and its transactions."""

import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from sqlalchemy import URL, Connection, create_engine, make_url
from sqlalchemy.exc import ArgumentError, DatabaseError, IntegrityError, ProgrammingError

from tocsin.model.errors import InvalidError, TocsinError, UnavailableError
from tocsin.store.migrate import migrate

__all__ = ["Connection", "Database", "after_commit", "sqlite_file"]

_BUSY_TIMEOUT_SECONDS = 10


def sqlite_file(url: str, root: Path) -> Path:
    """The file that a `db` setting names. Errors leave the URL out, since it may hold a password."""
    try:
        parsed = make_url(url)
    except (ArgumentError, ValueError):
        raise InvalidError.at(
            "db", "not a database URL; write sqlite:///relative.db or sqlite:////absolute.db"
        ) from None
    if parsed.get_backend_name() != "sqlite":
        raise InvalidError.at(
            "db", f"this version of Tocsin stores in SQLite only, not {parsed.get_backend_name()}"
        )
    if parsed.database in (None, "", ":memory:"):
        raise InvalidError.at("db", "name a file; a database in memory would lose every run")
    return root / str(parsed.database)


class Database:
    """SQLite with one writer: every commit is on disk before it returns, and readers never wait."""

    def __init__(self, file: Path) -> None:
        self.file = file
        try:
            if (
                not file.exists()
            ):  # Closing a file that this process has open would drop SQLite's locks on it.
                file.touch(mode=0o600)  # It holds the triggers' tokens.
            self._inode = file.stat().st_ino
        except OSError as error:
            raise TocsinError(f"db: cannot make {file}: {error.strerror}") from None
        self._engine = create_engine(
            URL.create("sqlite", database=str(file)),
            creator=self._connect,
            hide_parameters=True,
            max_overflow=-1,
        )
        self._write_lock = threading.Lock()
        with self._errors():
            self._writer = self._engine.connect()
        try:
            with self.write() as connection:
                migrate(connection)
            # Only now that the database is known to be ours, since this is written into the file.
            with self._errors(), self._writer.begin():
                self._writer.exec_driver_sql("PRAGMA journal_mode=WAL")
        except BaseException:
            self.close()
            raise

    @contextmanager
    def write(self) -> Iterator[Connection]:
        self._require_same_file()
        callbacks: dict[Callable[[], None], None] = {}
        with self._write_lock, self._errors(), self._writer.begin():
            self._writer.info["after_commit"] = callbacks
            # Immediate, so that what a transaction has read cannot change before it writes.
            self._writer.exec_driver_sql("BEGIN IMMEDIATE")
            yield self._writer
        for callback in callbacks:
            callback()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A consistent snapshot."""
        self._require_same_file()
        with self._errors(), self._engine.connect() as connection:
            connection.exec_driver_sql("BEGIN")
            yield connection

    def between_writes(self) -> AbstractContextManager[bool]:
        """Keeps this process's transactions out, without beginning one."""
        return self._write_lock

    def close(self) -> None:
        with self._write_lock:
            self._writer.close()
        self._engine.dispose()

    def _require_same_file(self) -> None:
        """SQLite would go on committing to a deleted file, which nobody will ever read."""
        with suppress(OSError):
            if self.file.stat().st_ino == self._inode:
                return
        raise UnavailableError(f"the database {self.file.name} was deleted or replaced; restart Tocsin")

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            self.file, timeout=_BUSY_TIMEOUT_SECONDS, isolation_level=None, check_same_thread=False
        )
        for pragma in ("synchronous=FULL", "fullfsync=ON", "foreign_keys=ON"):
            connection.execute(f"PRAGMA {pragma}")
        return connection

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (IntegrityError, ProgrammingError):
            raise
        except DatabaseError as error:
            raise UnavailableError(f"the database {self.file.name} cannot be used: {error.orig}") from error


def after_commit(connection: Connection, callback: Callable[[], None]) -> None:
    """Call this once the write transaction is on disk, and not at all if it fails."""
    connection.info["after_commit"][callback] = None
