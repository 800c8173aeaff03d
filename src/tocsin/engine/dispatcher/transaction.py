"""One step of the dispatcher."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime

from tocsin.model.run import Attempt
from tocsin.store.db.database import Connection
from tocsin.store.runs import attempts


@dataclass
class Transaction:
    """Processes hear of it only after it is committed."""

    connection: Connection
    now: datetime
    orders: list[Callable[[], None]] = field(default_factory=list)
    locked: set[int] = field(default_factory=set)  # The runs that are sure to stay ours until the commit.
    _unwritten: dict[tuple[int, str, int], Attempt] = field(default_factory=dict)

    def save(self, attempt: Attempt) -> None:
        self._unwritten[attempt.run_id, attempt.block, attempt.number] = attempt

    def write_attempts(self) -> None:
        """All in one round trip. Call it before anything reads them."""
        attempts.save(self.connection, self._unwritten.values())
        self._unwritten.clear()
