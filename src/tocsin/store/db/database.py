"""Opening the database, and its transactions.

On SQLite all writes take turns. On PostgreSQL only `write` has the database to itself: the work of every
day uses `write_rows`, and locks what it concerns (`locks`).
"""

import itertools
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from datetime import datetime
from pathlib import Path

from sqlalchemy import URL, Connection, make_url
from sqlalchemy.exc import ArgumentError

from tocsin.model.errors import InvalidError, TocsinError
from tocsin.store.db.backend import Backend, Commits, Notice, Writer
from tocsin.store.db.signals import Reach, Signal
from tocsin.store.db.sqlite import Sqlite

__all__ = [
    "Connection",
    "Database",
    "Location",
    "after_commit",
    "direct_url",
    "location_of",
    "needing_the_driver",
]

Location = Path | URL  # A SQLite file, or a PostgreSQL database.

_POSTGRES = ("postgresql", "postgres")
_SEVERAL_HOSTS = re.compile(r"(postgres[\w+]*://(?:[^@]*@)?)([^@/?]*,[^@/?]*)((?:[/?][^@]*)?)")
_HOST = re.compile(r"(?:\[([^]]+)\]|([^:]+))(?::(\d+))?")


def location_of(url: str, root: Path, key: str = "db") -> Location:
    """What a `db` setting names. Errors leave the URL out, since it may hold a password."""
    try:
        parsed = _parsed(url)
    except (ArgumentError, ValueError):
        raise InvalidError.at(
            key,
            "not a database URL; write sqlite:///relative.db, sqlite:////absolute.db "
            "or postgresql://user:password@host/database",
        ) from None
    if parsed.get_backend_name() in _POSTGRES:
        if url.count("@") > 1:  # The rest of the password would be taken for the host, and shown as that.
            raise InvalidError.at(key, "write an @ in the user's name or password as %40")
        return parsed.set(drivername="postgresql+psycopg")
    if parsed.get_backend_name() != "sqlite":
        raise InvalidError.at(key, f"Tocsin stores in SQLite or PostgreSQL, not {parsed.get_backend_name()}")
    if parsed.database in (None, "", ":memory:"):
        raise InvalidError.at(key, "name a file; a database in memory would lose every run")
    return root / str(parsed.database)


def direct_url(url: str | None) -> URL | None:
    """What a `db_direct` setting names."""
    if url and not url.startswith(_POSTGRES):
        raise InvalidError.at("db_direct", "write postgresql://user:password@host/database")
    location = location_of(url, Path(), "db_direct") if url else None
    return location if isinstance(location, URL) else None


def _parsed(url: str) -> URL:
    """SQLAlchemy takes libpq's `first:5432,second:5432` only as options."""
    if not (parts := _SEVERAL_HOSTS.fullmatch(url)):
        return make_url(url)
    hosts = [found for host in parts[2].split(",") if (found := _HOST.fullmatch(host))]
    if len(hosts) <= parts[2].count(","):
        raise ValueError
    names, ports = (each[1] or each[2] for each in hosts), (each[3] or "" for each in hosts)
    return make_url(parts[1] + parts[3]).update_query_dict({"host": ",".join(names), "port": ",".join(ports)})


class Database:
    """Every commit is on disk before it returns, and readers never wait."""

    def __init__(
        self, location: Location, signals: Mapping[str, Signal] | None = None, direct: URL | None = None
    ) -> None:
        self.file = location if isinstance(location, Path) else None
        self.is_shared = self.file is None  # Whether several servers may use it.
        self.is_at_work = False  # Whether this process's loops take on new work.
        self._signals = signals or {}
        self._backend = Sqlite(location) if isinstance(location, Path) else _postgres(location, direct)

    @property
    def why_outdated(self) -> str | None:
        """Why it writes no more, once it has found that the database's schema is too new for it."""
        return self._backend.why_outdated

    def write(self) -> AbstractContextManager[Connection]:
        """For rare work. No other write is in progress on any node, so what it reads holds still."""
        return self._write(Writer.ALONE)

    def write_rows(self, is_loop: bool = False) -> AbstractContextManager[Connection]:
        """Beside other such writes. Only what `write` alone changes holds still, such as definitions.

        Loops have connections of their own, which requests that wait for a lock cannot use up.
        """
        return self._write(Writer.LOOP if is_loop else Writer.REQUEST)

    @contextmanager
    def _write(self, writer: Writer) -> Iterator[Connection]:
        callbacks: list[Callable[[], None]] = []
        sent: list[tuple[Signal, Reach, tuple[str, ...]]] = []
        signals: dict[tuple[Signal, Reach], list[str]] = {}
        notices: list[Notice] = []
        with self._backend.write(writer, notices) as connection:
            connection.info.update(after_commit=callbacks, signals=sent, savepoints=itertools.count())
            yield connection
            for signal, to, about in sent:
                signals.setdefault((signal, to), []).extend(about)
            for (signal, to), subjects in signals.items():
                if not (to is Reach.ANY_NODE and self.is_at_work):
                    notices.append((signal.name, subjects))
        for callback in callbacks:
            callback()
        for (signal, to), subjects in signals.items():
            if to is not Reach.OTHER_NODES:
                signal.set(subjects)

    def read(self) -> AbstractContextManager[Connection]:
        """A consistent snapshot."""
        return self._backend.read()

    def write_out_of_turn(self) -> AbstractContextManager[Connection]:
        """For renewing a lease, which must not wait for other writers. Nothing that it reads holds still."""
        return self._backend.write_out_of_turn()

    def evict_frozen(self) -> None:
        """End the write transactions of other processes that have fallen silent, to free their locks."""
        self._backend.evict_frozen()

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
    connection.info["after_commit"].append(callback)


@contextmanager
def needing_the_driver() -> Iterator[None]:
    """Around an import. The driver is an extra, and slow to load."""
    try:
        yield
    except ImportError:
        raise TocsinError("db: PostgreSQL needs its driver: pip install 'tocsin[postgres]'") from None


def _postgres(url: URL, direct: URL | None) -> Backend:
    with needing_the_driver():
        from tocsin.store.db.postgres import Postgres
    return Postgres(url, direct)
