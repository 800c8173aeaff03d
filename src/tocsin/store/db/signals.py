"""Waking a loop, here or on other nodes. The database has the work, so a lost signal costs only time."""

import threading
from collections.abc import Iterable
from enum import Enum, auto

from sqlalchemy import Connection


class Reach(Enum):
    ANY_NODE = auto()  # This process, and the other nodes too unless it is a server at work.
    ALL_NODES = auto()
    OTHER_NODES = auto()


class Signal(threading.Event):
    """It may say what it is about. With `wakes`, it is one of several that a loop listens to."""

    def __init__(self, name: str, wakes: "Signal | None" = None) -> None:
        super().__init__()
        self.name = name
        self._wakes = wakes
        self._subjects: dict[str, None] = {}
        self._taking = threading.Lock()

    def set(self, subjects: Iterable[str] = ()) -> None:
        with self._taking:
            self._subjects.update(dict.fromkeys(subjects))
            super().set()
        if self._wakes:
            self._wakes.set()

    def take(self) -> list[str] | None:
        """Its subjects, in order, or None if it was not set."""
        with self._taking:
            was_set, subjects, self._subjects = self.is_set(), self._subjects, {}
            self.clear()
        return list(subjects) if was_set else None


def send(connection: Connection, signal: Signal, *subjects: str, to: Reach = Reach.ANY_NODE) -> None:
    """Once the write transaction is on disk, and not at all if it fails."""
    connection.info["signals"].append((signal, to, subjects))
