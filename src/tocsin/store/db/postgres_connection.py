"""Connecting to the primary among a URL's hosts, directly or through a pooler."""

import os
import socket
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, Self

import psycopg
from psycopg.abc import Buffer
from psycopg.types.string import StrDumperUnknown
from sqlalchemy import URL, exc

from tocsin.model.errors import InvalidError

SILENT = "it has stopped answering"
# The URL's own options come first. These keep a lost network from hanging a thread for minutes.
_DEFAULTS = {
    "application_name": "tocsin",
    "client_encoding": "UTF8",
    "connect_timeout": "5",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "keepalives_count": "3",
    "tcp_user_timeout": "10000",
}
_ADDRESS = ("host", "hostaddr", "port")
_GREETING = "SELECT pg_backend_pid(), current_setting('transaction_read_only')::boolean"


class Link(psycopg.Connection[Any]):
    """A connection that another thread can cut. It begins no transaction by itself."""

    address: tuple[str | int, ...]
    options: Mapping[str, Any]  # They lead to that very address.
    is_pooled: bool
    is_read_only: bool
    why_cut: str | None = None
    _socket: socket.socket

    @classmethod
    def open(cls, options: Mapping[str, Any]) -> Self:
        link = cls.connect(**options, autocommit=True)
        link.address = link.info.host, link.info.hostaddr, link.info.port
        link.options = {**options, **dict(zip(_ADDRESS, link.address, strict=True))}
        # The driver may close its own descriptor at any time, and the number may then be another file's.
        link._socket = socket.socket(fileno=os.dup(link.fileno()))
        try:
            # A pooler answers a login from its cache, so only a statement tells anything of the database.
            with link.promptly():
                [(pid, link.is_read_only)] = link.execute(_GREETING)
                link.is_pooled = pid != link.info.backend_pid
                if not link.is_pooled:  # So that the database closes a dead machine's connections.
                    link.execute("SET tcp_keepalives_idle = 60")
        except BaseException:
            link.close()
            raise
        if link.is_pooled:
            link.prepare_threshold = None  # The next transaction may be in another session.
        link.adapters.register_dumper(str, _TextWithoutNul)
        return link

    @contextmanager
    def promptly(self) -> Iterator[None]:
        """For statements that take no time. They get as long as a login does."""
        timer = threading.Timer(float(self.options["connect_timeout"]), self.cut, [SILENT])
        timer.daemon = True
        if timer.interval > 0:
            timer.start()
        try:
            yield
        except psycopg.OperationalError:
            if self.why_cut:
                raise psycopg.errors.ConnectionTimeout(self.why_cut) from None
            raise
        finally:
            timer.cancel()

    def cut(self, why: str) -> None:
        """What waits for an answer fails at once, and so does any later use."""
        self.why_cut = why
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        super().close()
        self._socket.close()


class Hosts:
    """libpq's own choice of a host goes by the login, which a pooler may remember from before a failover."""

    def __init__(self, url: URL) -> None:
        try:
            _, given = url.get_dialect()().create_connect_args(url)
        except exc.ArgumentError:
            raise InvalidError.at("db", "write several hosts as first:5432,second:5432") from None
        self._options = _DEFAULTS | dict(given)
        lists = {name: str(given[name]).split(",") for name in _ADDRESS if name in given}
        self._addresses = [
            {name: values[min(n, len(values) - 1)] for name, values in lists.items()}
            for n in range(max(map(len, lists.values()), default=1))
        ]

    def connect(self, *, or_standby: bool = False) -> Link:
        """To the host that takes writes. The last one that did comes first, since a dead one costs time."""
        failures, standby = dict[int, str](), None
        for n, address in enumerate(addresses := self._addresses):
            # After a standby, libpq tries the name's other addresses, or the other hosts of PGHOST.
            for further in ({}, {"target_session_attrs": "read-write"}):
                try:
                    link = Link.open(self._options | address | further)
                except psycopg.OperationalError as error:
                    failures.setdefault(n, cause_of(error))
                    break
                if not link.is_read_only:
                    self._addresses = addresses[n:] + addresses[:n]
                    return link
                failures[n], standby = f"{link.info.host}:{link.info.port} is read-only", link.options
                link.close()
        if standby and or_standby:
            return Link.open(standby)
        raise psycopg.OperationalError("; ".join(failures.values()))


def cause_of(error: BaseException) -> str:
    """The first line only: the others may quote a row, and rows hold tokens."""
    return str(getattr(error, "orig", error)).strip().partition("\n")[0]


class _TextWithoutNul(StrDumperUnknown):
    """PostgreSQL's text cannot hold NUL, and a block's error or a name in a request may."""

    def dump(self, obj: str) -> Buffer | None:
        return super().dump(obj.replace("\0", "\N{REPLACEMENT CHARACTER}"))
