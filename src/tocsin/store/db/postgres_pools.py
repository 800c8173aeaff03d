"""Pools of connections, and a watchdog that cuts those to a host that hangs or takes no more writes.

TCP cannot tell a hang: the machine of a stuck server still acknowledges all that is sent. Nor can a time
limit on statements, since a migration may take minutes. So when a connection has been in use for long, the
watchdog tries a new one, which a server that is only busy answers.
"""

import threading
import time
from weakref import WeakKeyDictionary

import psycopg
from sqlalchemy import URL, Engine, create_engine, event

from tocsin.store.db.backend import BUSY_TIMEOUT_SECONDS
from tocsin.store.db.postgres_connection import SILENT, Hosts, Link, cause_of

_ASK_AFTER_SECONDS = 3.0
_POOLER_IS_FULL = "no more connections allowed"


class Pools:
    def __init__(self, url: URL) -> None:
        self.hosts = Hosts(url)
        self._engines: list[Engine] = []
        self._lock = threading.Lock()
        self._check_at = WeakKeyDictionary[Link, float | None]()  # None while a connection is not in use.
        self._is_closed = threading.Event()
        threading.Thread(target=self._watch, name="tocsin-database-watchdog", daemon=True).start()

    def open(self, size: int) -> Engine:
        """Its connections begin no transaction by themselves, and may turn out to be dead."""
        engine = create_engine(
            URL.create("postgresql+psycopg"),
            creator=self._connect,
            isolation_level="AUTOCOMMIT",
            hide_parameters=True,
            pool_size=size,
            max_overflow=0,
            pool_timeout=BUSY_TIMEOUT_SECONDS,
            pool_use_lifo=True,
            use_native_hstore=False,
        )
        event.listen(engine, "checkout", self._taken)
        event.listen(engine, "checkin", self._returned)
        self._engines.append(engine)
        return engine

    def cut_if_unfit(self, suspect: Link) -> None:
        """With all the others to its host, so that no request has to find the same out again."""
        fault = _fault_of_the_host(suspect)
        with self._lock:
            for link, at in self._check_at.items():
                if link.address == suspect.address and fault:
                    link.cut(fault)
                elif link.address == suspect.address and at:
                    self._check_at[link] = time.monotonic() + _ASK_AFTER_SECONDS

    def close(self) -> None:
        self._is_closed.set()
        for engine in self._engines:
            engine.dispose()

    def _connect(self) -> Link:
        self._taken(link := self.hosts.connect())  # The engine's first statements come before a checkout.
        link.add_notify_handler(lambda _: None)  # A pooler hands on other clients', which would pile up.
        return link

    def _taken(self, link: Link, *_: object) -> None:
        with self._lock:
            self._check_at[link] = time.monotonic() + _ASK_AFTER_SECONDS

    def _returned(self, link: Link | None, _record: object) -> None:
        with self._lock:
            if link is not None:
                self._check_at[link] = None

    def _watch(self) -> None:
        while not self._is_closed.wait(_ASK_AFTER_SECONDS / 3):
            with self._lock:
                now = time.monotonic()
                overdue = {
                    link.address: link
                    for link, at in self._check_at.items()
                    if at and at < now and not (link.closed or link.why_cut)
                }
            while overdue:
                self.cut_if_unfit(overdue.popitem()[1])


def _fault_of_the_host(link: Link) -> str | None:
    try:
        with Link.open(link.options) as probe:
            return "it has become read-only" if probe.is_read_only else None
    except psycopg.errors.ConnectionTimeout:
        return SILENT
    except psycopg.OperationalError as error:
        # The database's own refusal, as of too many connections, shows that it lives. A pooler refuses
        # newcomers when the database is away, and lets those wait that it has.
        return cause_of(error) if link.is_pooled and _POOLER_IS_FULL not in str(error) else None
