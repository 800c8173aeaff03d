"""Telling and hearing of commits. A notice only wakes a loop, so a lost one costs time and no work."""

import json
import logging
import secrets
import selectors
import socket
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing, suppress
from typing import Any

import psycopg
from psycopg import sql
from sqlalchemy import URL

from tocsin.model.errors import TocsinError, UnavailableError
from tocsin.store.db.backend import BUSY_TIMEOUT_SECONDS, Notice
from tocsin.store.db.postgres_connection import Hosts, Link, cause_of
from tocsin.store.db.signals import Signal

log = logging.getLogger(__name__)

CHANNEL = "tocsin"
# A notice also stands for the changes that its node makes in this many seconds after it.
CHANGES_TOLD_EVERY = 0.25
_RECONNECT_SECONDS = 0.5
_CHECK_AFTER_SECONDS = 10.0  # Of silence, which may be that of a host that hangs or has been replaced.
_ARRIVAL_SECONDS = 2.0
_POLL_SECONDS = 1
_POLLS_BEFORE_A_NEW_TRY = 30
_NO_SESSION = "set db_direct to the same database as db, without a pooler or with one in session mode"
_MOST_BYTES = 7900  # Of one notice.


def notify_statements(sender: str, notices: Sequence[Notice]) -> list[str]:
    payloads = [payload for name, subjects in notices for payload in _payloads(sender, name, subjects)]
    return [f"NOTIFY {CHANNEL}, {sql.quote(each)}" for each in payloads or _payloads(sender, "", ())]


def _payloads(sender: str, name: str, subjects: Sequence[str]) -> list[str]:
    if len(payload := json.dumps([sender, name, *subjects])) <= _MOST_BYTES:
        return [payload]
    half = len(subjects) // 2
    return _payloads(sender, name, subjects[:half]) + _payloads(sender, name, subjects[half:]) if half else []


def session_options(url: URL, direct: URL | None) -> Mapping[str, Any]:
    """libpq's options for a connection to the database that keeps one session. A standby will do."""
    try:
        with Hosts(url).connect(or_standby=True) as usual:
            if not usual.is_pooled:
                return usual.options
            with Hosts(direct or url).connect() as link:
                if _is_reached(link, "tocsin_session", usual.execute):
                    return link.options
    except psycopg.Error as error:
        raise UnavailableError(f"the database cannot be used: {cause_of(error)}") from None
    raise TocsinError(f"this needs a session of its own: {_NO_SESSION}")


def _is_reached(link: Link, channel: str, execute: Callable[[str], object]) -> bool:
    """By a notice from elsewhere. A pooler in transaction mode has nobody to give it to."""
    with link.promptly():
        link.execute(f"LISTEN {channel}")
    execute(f"NOTIFY {channel}, '{(payload := secrets.token_hex(8))}'")
    with closing(link.notifies(timeout=_ARRIVAL_SECONDS)) as notices:
        return any(notice.payload == payload for notice in notices)


class Listener:
    """It listens at `hosts`, and checks that by sending itself notices with `execute`, as writes do."""

    def __init__(
        self, hosts: Hosts, execute: Callable[[str], object], sender: str, signals: Mapping[str, Signal]
    ) -> None:
        self._heard, self._heard_at = 0, float("-inf")
        self._hosts, self._execute = hosts, execute
        self._is_polling = False
        self._sender, self._own_channel = sender, f"{CHANNEL}_{sender}"
        self._signals = signals
        self._is_closed = threading.Event()
        self._closing, self._closer = socket.socketpair()
        self._has_tried = threading.Event()
        threading.Thread(target=self._run, name="tocsin-listener", daemon=True).start()
        self._has_tried.wait(BUSY_TIMEOUT_SECONDS)

    def mark(self) -> int:
        """It moves with each notice, and once more when the changes that it stands for are made."""
        return 2 * self._heard + (time.monotonic() - self._heard_at > 2 * CHANGES_TOLD_EVERY)

    def close(self) -> None:
        self._is_closed.set()
        self._closer.close()

    def _run(self) -> None:
        with self._closing:
            while not self._is_closed.is_set():
                with suppress(UnavailableError, psycopg.Error):  # The loops report an outage.
                    self._execute("SELECT")
                    if obstacle := self._listen():
                        self._poll(obstacle)
                self._is_closed.wait(_RECONNECT_SECONDS)

    def _listen(self) -> str | None:
        """Until the notices stop. If they never begin, it says why."""
        try:
            link = self._hosts.connect()
        except psycopg.Error as error:
            return cause_of(error)
        with closing(link):
            if not _is_reached(link, self._own_channel, self._execute):
                return _NO_SESSION
            with link.promptly():
                # The database keeps notices until every listener has them, so it must drop a frozen one.
                link.execute(f"SET tcp_user_timeout = '1min'; LISTEN {CHANNEL}")
            if self._is_polling:
                self._is_polling = False
                log.info("Notifications arrive again")
            self._hear_everything()
            self._relay(link)
        return None

    def _relay(self, link: Link) -> None:
        with selectors.DefaultSelector() as selector:
            for source in (link.fileno(), self._closing):
                selector.register(source, selectors.EVENT_READ)
            while not self._is_closed.is_set():
                for notice in link.notifies(timeout=0):
                    with suppress(ValueError, TypeError):  # A check, or one from an older node.
                        sender, name, *subjects = json.loads(notice.payload)
                        if sender != self._sender:
                            self._hear(name, subjects)
                if not selector.select(_CHECK_AFTER_SECONDS):
                    self._execute(f"NOTIFY {self._own_channel}")
                    if not selector.select(_ARRIVAL_SECONDS):
                        return

    def _poll(self, obstacle: str) -> None:
        if not self._is_polling:
            self._is_polling = True
            log.warning("Notifications do not arrive, so this node polls every second: %s", obstacle)
        for _ in range(_POLLS_BEFORE_A_NEW_TRY):
            self._hear_everything()
            if self._is_closed.wait(_POLL_SECONDS):
                return

    def _hear_everything(self) -> None:
        """Anything may have happened while nobody listened."""
        for name in self._signals or [""]:
            self._hear(name, ())
        self._has_tried.set()

    def _hear(self, name: str, subjects: Iterable[str]) -> None:
        self._heard, self._heard_at = self._heard + 1, time.monotonic()
        if signal := self._signals.get(name):
            signal.set(subjects)
