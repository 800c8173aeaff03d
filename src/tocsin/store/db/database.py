"""Opening the database, and its transactions.

Write transactions take turns, on either database and across all nodes. So what one has read cannot
change before it commits, and ids are committed in the order in which they were drawn.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from datetime import datetime
from pathlib import Path
from threading import Event

from sqlalchemy import URL, Connection, make_url
from sqlalchemy.exc import ArgumentError

from tocsin.model.errors import InvalidError, TocsinError
from tocsin.store.db.backend import Backend, Commits
from tocsin.store.db.sqlite import Sqlite

__all__ = ["Connection", "Database", "Location", "after_commit", "location_of", "tell_others"]

Location = Path | URL  # A SQLite file, or a PostgreSQL database.

_POSTGRES = ("postgresql", "postgres")


def location_of(url: str, root: Path) -> Location:
    """What a `db` setting names. Errors leave the URL out, since it may hold a password."""
    try:
        parsed = make_url(url)
    except (ArgumentError, ValueError):
        raise InvalidError.at(
            "db",
            "not a database URL; write sqlite:///relative.db, sqlite:////absolute.db "
            "or postgresql://user:password@host/database",
        ) from None
    if parsed.get_backend_name() in _POSTGRES:
        if url.count("@") > 1:  # The rest of the password would be taken for the host, and shown as that.
            raise InvalidError.at("db", "write an @ in the user's name or password as %40")
        return parsed.set(drivername="postgresql+psycopg")
    if parsed.get_backend_name() != "sqlite":
        raise InvalidError.at("db", f"Tocsin stores in SQLite or PostgreSQL, not {parsed.get_backend_name()}")
    if parsed.database in (None, "", ":memory:"):
        raise InvalidError.at("db", "name a file; a database in memory would lose every run")
    return root / str(parsed.database)


class Database:
    """Every commit is on disk before it returns, and readers never wait.

    A write that sets one of `signals` after its commit sets that of the same name on the other nodes too.
    """

    def __init__(self, location: Location, signals: Mapping[str, Event] | None = None) -> None:
        self.file = location if isinstance(location, Path) else None
        self.is_shared = self.file is None  # Whether several servers may use it.
        self._signals = signals or {}
        self._backend = Sqlite(location) if isinstance(location, Path) else _postgres(location)

    @contextmanager
    def write(self) -> Iterator[Connection]:
        callbacks: dict[Callable[[], None], None] = {}
        with self._backend.write() as connection:
            connection.info.update(after_commit=callbacks, tell_others=(told := set[Event]()))
            yield connection
            if self.is_shared:
                self._backend.notify(
                    connection,
                    [name for name, each in self._signals.items() if each in told or each.set in callbacks],
                )
        for callback in callbacks:
            callback()

    def read(self) -> AbstractContextManager[Connection]:
        """A consistent snapshot."""
        return self._backend.read()

    def write_out_of_turn(self) -> AbstractContextManager[Connection]:
        """For renewing a lease, which must not wait for other writers. Nothing that it reads holds still."""
        return self._backend.write_out_of_turn()

    def between_writes(self) -> AbstractContextManager[bool]:
        """Keeps this process's transactions out, without beginning one."""
        return self._backend.write_lock

    def time(self, connection: Connection) -> datetime:
        """On the one clock that all nodes can read."""
        return self._backend.time(connection)

    def listen(self) -> None:
        """Hear the other nodes' signals from now on."""
        self._backend.listen(self._signals)

    def commits(self) -> Commits:
        self.listen()
        return self._backend.commits()

    def close(self) -> None:
        self._backend.close()


def after_commit(connection: Connection, callback: Callable[[], None]) -> None:
    """Call this once the write transaction is on disk, and not at all if it fails."""
    connection.info["after_commit"][callback] = None


def tell_others(connection: Connection, signal: Event) -> None:
    """Set a signal on every node but this one, once the write transaction is on disk."""
    connection.info["tell_others"].add(signal)


def _postgres(url: URL) -> Backend:
    try:
        from tocsin.store.db.postgres import Postgres
    except ImportError:
        raise TocsinError("db: PostgreSQL needs its driver: pip install 'tocsin[postgres]'") from None
    return Postgres(url)
