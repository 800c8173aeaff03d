"""One step of the dispatcher."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from typing import Any

from tocsin.model.run import Attempt, Run
from tocsin.store.db.database import Connection
from tocsin.store.runs import attempts

Subject = Run | str  # Or a queue, before its run is known.


@dataclass
class Transaction:
    """Processes hear of it only after it is committed."""

    connection: Connection
    now: datetime
    is_careful: bool = False  # It writes each attempt by itself, so that a failure can be traced to its run.
    locked: set[int] = field(default_factory=set)  # The runs that are sure to stay ours until the commit.
    claimed: list[int] = field(default_factory=list)
    reserved: list[int] = field(default_factory=list)  # Processes, to give back if it fails.
    failed: tuple[Subject | None, Exception] | None = None
    _subject: Subject | None = None
    _orders: list[tuple[Subject | None, Callable[[], None]]] = field(default_factory=list)
    _unwritten: dict[tuple[int, str, int], Attempt] = field(default_factory=dict)

    @contextmanager
    def about(self, subject: Subject) -> Iterator[None]:
        """An error within is that run's or that queue's, unless it is the database's."""
        outer, self._subject = self._subject, subject
        try:
            yield
        except Exception as error:
            if self.failed is None or self.failed[1] is not error:
                self.failed = subject, error
            raise
        finally:
            self._subject = outer

    def save(self, attempt: Attempt) -> None:
        self._unwritten[attempt.run_id, attempt.block, attempt.number] = attempt
        if self.is_careful:
            self.write_attempts()

    def write_attempts(self) -> None:
        """All in one round trip. Call it before anything reads them."""
        try:
            attempts.save(self.connection, self._unwritten.values())
        except Exception as error:
            if not self.is_careful:  # Whichever run's turn it is, they are of many.
                self.failed = None, error
            raise
        self._unwritten.clear()

    def order(self, action: Callable[..., None], *arguments: Any) -> None:
        self._orders.append((self._subject, partial(action, *arguments)))

    def give_orders(self) -> list[tuple[Subject | None, Exception]]:
        """Returns those that failed."""
        failures = []
        for subject, order in self._orders:
            try:
                order()
            except Exception as error:
                failures.append((subject, error))
        return failures
