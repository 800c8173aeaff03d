"""Hearing of the other nodes' commits. A notice only wakes a loop, so a lost one costs time and no work."""

import selectors
import socket
import threading
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import psycopg

from tocsin.store.db.backend import BUSY_TIMEOUT_SECONDS

CHANNEL = "tocsin"
_RECONNECT_SECONDS = 0.5


class Listener:
    def __init__(
        self, options: Mapping[str, Any], sender: str, signals: Mapping[str, threading.Event]
    ) -> None:
        self.heard = 0
        self._options = options
        self._sender = sender
        self._signals = signals
        self._is_closed = threading.Event()
        self._closing, self._closer = socket.socketpair()
        self._has_tried = threading.Event()
        threading.Thread(target=self._run, name="tocsin-listener", daemon=True).start()
        self._has_tried.wait(BUSY_TIMEOUT_SECONDS)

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
                    self._hear(self._signals)  # Anything may have happened while we were not listening.
                    self._has_tried.set()
                    self._relay(connection)
                self._is_closed.wait(_RECONNECT_SECONDS)

    def _relay(self, connection: "psycopg.Connection[Any]") -> None:
        with selectors.DefaultSelector() as selector:
            for source in (connection.fileno(), self._closing):
                selector.register(source, selectors.EVENT_READ)
            while not self._is_closed.is_set():
                for notice in connection.notifies(timeout=0):
                    sender, *names = notice.payload.split(" ")
                    if sender != self._sender:
                        self._hear(names)
                selector.select()

    def _hear(self, names: Iterable[str]) -> None:
        self.heard += 1
        # Last to first: a loop's flags are declared after its wakeup, and must be up when it wakes.
        for name in reversed(list(names)):
            if signal := self._signals.get(name):
                signal.set()
