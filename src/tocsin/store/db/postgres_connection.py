"""A connection that gives up on a database that hangs.

TCP cannot tell: the machine of a stopped or stuck server still acknowledges all that is sent. Nor can a
time limit on statements, since a migration may take minutes. So a long silence is checked with a new
connection, which a server that is only busy answers.
"""

import time
from collections.abc import Generator, Mapping
from functools import partial
from typing import Any, Self

import psycopg
from psycopg.abc import Buffer
from psycopg.types.string import StrDumperUnknown
from sqlalchemy import URL, Engine, create_engine

from tocsin.store.db.backend import BUSY_TIMEOUT_SECONDS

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
_ASK_AFTER_SECONDS = 3  # Longer than a wait for a lock.


def open_engine(url: URL, size: int) -> Engine:
    """A pool of up to `size` connections. They begin no transaction by themselves, and may turn out dead."""
    return create_engine(
        url,
        creator=partial(_connect, listener_options(url)),
        isolation_level="AUTOCOMMIT",
        hide_parameters=True,
        pool_size=size,
        max_overflow=0,
        pool_timeout=BUSY_TIMEOUT_SECONDS,
        pool_use_lifo=True,
        use_native_hstore=False,
    )


def listener_options(url: URL) -> Mapping[str, Any]:
    """The URL as libpq's options."""
    _, options = url.get_dialect()().create_connect_args(_with_defaults(url))
    return options


def _with_defaults(url: URL) -> URL:
    return url.set(query={**_CONNECT, **url.query})


def _connect(options: Mapping[str, Any]) -> "WatchfulConnection":
    connection = WatchfulConnection.open(options)
    connection.adapters.register_dumper(str, _TextWithoutNul)
    return connection


class _TextWithoutNul(StrDumperUnknown):
    """PostgreSQL's text cannot hold NUL, and a block's error or a name in a request may."""

    def dump(self, obj: str) -> Buffer | None:
        return super().dump(obj.replace("\0", "\N{REPLACEMENT CHARACTER}"))


class WatchfulConnection(psycopg.Connection[Any]):
    _options: Mapping[str, Any]

    @classmethod
    def open(cls, options: Mapping[str, Any]) -> Self:
        connection = cls.connect(**options)
        info = connection.info  # The URL may name several hosts.
        connection._options = {**options, "host": info.host, "hostaddr": info.hostaddr, "port": info.port}
        return connection

    def wait(self, gen: Generator[Any, Any, Any], *arguments: Any, **keywords: Any) -> Any:
        return super().wait(self._watched(gen), *arguments, **keywords)

    def _watched(self, exchange: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        """The driver resumes an exchange several times a second, with nothing ready if nothing has come."""
        ready, heard_at = None, time.monotonic()
        while True:
            try:
                wanted = exchange.send(ready)
            except StopIteration as done:
                return done.value
            if ready := (yield wanted):
                heard_at = time.monotonic()
            elif time.monotonic() - heard_at > _ASK_AFTER_SECONDS:
                self._require_signs_of_life()
                heard_at = time.monotonic()

    def _require_signs_of_life(self) -> None:
        try:
            psycopg.connect(**self._options).close()
        except psycopg.errors.ConnectionTimeout:
            self.pgconn.finish()
            raise psycopg.OperationalError("it has stopped answering") from None
        except psycopg.OperationalError:
            pass  # A refusal, such as for too many connections, is an answer.
