"""Requests' writes that the dispatcher does for them, so that one commit stores a run and starts it."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from threading import Event
from typing import Any, TypeVar

from tocsin.store.db.database import Connection, Database
from tocsin.store.db.savepoints import failure_of

T = TypeVar("T")

PATIENCE_SECONDS = 0.25  # After this a request writes for itself, so a stalled dispatcher refuses nothing.


@dataclass
class _Errand:
    action: Callable[[Connection], Any]
    answer: Future[Any] = field(default_factory=Future)
    result: Any = None
    failure: Exception | None = None

    def do(self, connection: Connection) -> None:
        self.result = self.action(connection)


class Errands:
    def __init__(self, db: Database, dispatcher: Event) -> None:
        self.are_taken = False  # Until a dispatcher's loop runs.
        self._db = db
        self._dispatcher = dispatcher
        self._offered: deque[_Errand] = deque()

    def __bool__(self) -> bool:
        return bool(self._offered)

    def write(self, action: Callable[[Connection], T]) -> T:
        """Do all of the action or none, and return once it is on disk."""
        if self.are_taken:
            self._offered.append(errand := _Errand(action))
            self._dispatcher.set()
            if wait([errand.answer], PATIENCE_SECONDS).done or not errand.answer.cancel():
                result: T = errand.answer.result()
                return result
        with self._db.write() as connection:
            return action(connection)

    @contextmanager
    def answering(self) -> Iterator[Callable[[Connection], None]]:
        """Gives what does the errands in a transaction. Leave it after the commit: that answers them."""
        taken: list[_Errand] = []
        try:
            yield partial(self._do, taken)
        except Exception as error:
            for errand in taken:
                errand.failure = error
            raise
        finally:
            for errand in taken:
                if errand.failure:
                    errand.answer.set_exception(errand.failure)
                else:
                    errand.answer.set_result(errand.result)

    def _do(self, taken: list[_Errand], connection: Connection) -> None:
        for _ in range(len(self._offered)):
            if (errand := self._offered.popleft()).answer.set_running_or_notify_cancel():
                taken.append(errand)
                errand.failure = failure_of(connection, partial(errand.do, connection))
