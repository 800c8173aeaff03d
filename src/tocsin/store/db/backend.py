"""All that differs between the two databases: locking, time and notification."""

import threading
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from datetime import datetime
from typing import Protocol

from sqlalchemy import Connection

BUSY_TIMEOUT_SECONDS = 10


class Commits(Protocol):
    def mark(self) -> int:
        """It moves whenever any process commits a change."""

    def close(self) -> None: ...


class Backend(Protocol):
    """Making one brings the database to the declared schema. `Database` says what the methods do."""

    write_lock: threading.Lock

    def write(self) -> AbstractContextManager[Connection]: ...

    def write_out_of_turn(self) -> AbstractContextManager[Connection]: ...

    def read(self) -> AbstractContextManager[Connection]: ...

    def time(self, connection: Connection) -> datetime: ...

    def notify(self, connection: Connection, names: Sequence[str]) -> None:
        """The last statement of a write."""

    def listen(self, signals: Mapping[str, threading.Event]) -> None: ...

    def commits(self) -> Commits: ...

    def close(self) -> None: ...
