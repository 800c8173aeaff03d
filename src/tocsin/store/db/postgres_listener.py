"""Telling and hearing of commits. A notice only wakes a loop, so a lost one costs time and no work."""

import json
import selectors
import socket
import threading
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import psycopg
from psycopg import sql

from tocsin.store.db.backend import BUSY_TIMEOUT_SECONDS, Notice
from tocsin.store.db.signals import Signal

CHANNEL = "tocsin"
# A notice also stands for the changes that its node makes in this many seconds after it.
CHANGES_TOLD_EVERY = 0.25
_RECONNECT_SECONDS = 0.5
_MOST_BYTES = 7900  # Of one notice.


def notify_statements(sender: str, notices: Sequence[Notice]) -> list[str]:
    payloads = [payload for name, subjects in notices for payload in _payloads(sender, name, subjects)]
    return [f"NOTIFY {CHANNEL}, {sql.quote(each)}" for each in payloads or _payloads(sender, "", ())]


def _payloads(sender: str, name: str, subjects: Sequence[str]) -> list[str]:
    if len(payload := json.dumps([sender, name, *subjects])) <= _MOST_BYTES:
        return [payload]
    half = len(subjects) // 2
    return _payloads(sender, name, subjects[:half]) + _payloads(sender, name, subjects[half:]) if half else []


class Listener:
    def __init__(self, options: Mapping[str, Any], sender: str, signals: Mapping[str, Signal]) -> None:
        self._heard, self._heard_at = 0, float("-inf")
        self._options = options
        self._sender = sender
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
                # The loops report an outage.
                with suppress(psycopg.Error), psycopg.connect(**self._options, autocommit=True) as connection:
                    # The database keeps notices until every listener has them, so it must drop a frozen one.
                    connection.execute(f"SET tcp_user_timeout = '1min'; LISTEN {CHANNEL}")
                    for name in self._signals or [""]:  # Anything may have happened meanwhile.
                        self._hear(name, ())
                    self._has_tried.set()
                    self._relay(connection)
                self._is_closed.wait(_RECONNECT_SECONDS)

    def _relay(self, connection: "psycopg.Connection[Any]") -> None:
        with selectors.DefaultSelector() as selector:
            for source in (connection.fileno(), self._closing):
                selector.register(source, selectors.EVENT_READ)
            while not self._is_closed.is_set():
                for notice in connection.notifies(timeout=0):
                    with suppress(ValueError, TypeError):  # Such as one from an older node.
                        sender, name, *subjects = json.loads(notice.payload)
                        if sender != self._sender:
                            self._hear(name, subjects)
                selector.select()

    def _hear(self, name: str, subjects: Iterable[str]) -> None:
        self._heard, self._heard_at = self._heard + 1, time.monotonic()
        if signal := self._signals.get(name):
            signal.set(subjects)
