"""Going on with the same blocks after a step has failed, or after the server's process was replaced.

Either way memory is rebuilt from the database and a checkpoint of the little that only memory held.
"""

import logging
from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Annotated, Any, NamedTuple

from pydantic import PlainSerializer, PlainValidator, TypeAdapter

from tocsin.engine.dispatcher.transaction import Subject
from tocsin.executors import messages
from tocsin.executors.protocol import Event, Exited
from tocsin.model import reasons
from tocsin.model.run import BlockStatus
from tocsin.store.db import locks

log = logging.getLogger(__name__)

SET_ASIDE_FOR = timedelta(seconds=5)

_Reason = Annotated[str, PlainSerializer(reasons.as_data), PlainValidator(reasons.from_data)]


class Process(NamedTuple):
    """One that executes an attempt."""

    block: str
    attempt: int
    deadline: datetime | None
    calls: dict[str, int]
    awaited: dict[int, int]
    verdict: tuple[BlockStatus, _Reason] | None
    keeps_process: bool
    takes_followers: bool


class Claim(NamedTuple):
    """A run that this node holds."""

    deadline: datetime | None
    processes: dict[int, Process]


_Runs = tuple[dict[int, Claim], dict[int, _Reason]]


@dataclass
class Checkpoint:
    """As of the last commit."""

    claims: dict[int, Claim] = field(default_factory=dict)
    events: list[Event] = field(default_factory=list)  # Of those processes, and not yet stored.
    to_cancel: dict[int, str] = field(default_factory=dict)

    def has(self, process: int) -> bool:
        return any(process in claim.processes for claim in self.claims.values())

    def living(self, run_id: int) -> set[int]:
        """The run's processes that have not been seen to exit."""
        dead = {event.process for event in self.events if isinstance(event, Exited)}
        return self.claims[run_id].processes.keys() - dead if run_id in self.claims else set()

    def take(self, run_id: int) -> tuple[Claim, list[Event]]:
        claim = self.claims.pop(run_id)
        events = [event for event in self.events if event.process in claim.processes]
        self.events = [event for event in self.events if event.process not in claim.processes]
        return claim, events

    def as_data(self) -> Any:
        """For the server after a restart, whose blocks must get its own version and settings."""
        for claim in self.claims.values():
            claim.processes.update(
                {key: each._replace(takes_followers=False) for key, each in claim.processes.items()}
            )
        runs = TypeAdapter(_Runs).dump_python((self.claims, self.to_cancel), mode="json")
        return {"runs": runs, "events": list(map(messages.as_data, self.events))}

    @staticmethod
    def from_data(data: Any) -> "Checkpoint":
        claims, to_cancel = TypeAdapter(_Runs).validate_python(data["runs"])
        return Checkpoint(claims, list(map(messages.from_data, data["events"])), to_cancel)


class Faults:
    """The runs that made a step fail. One that met a locked row is set aside for a while. Any other fails."""

    def __init__(self) -> None:
        self.causes: dict[int, str] = {}  # Of the runs that are to fail.
        self._aside_until: dict[int | str, datetime] = {}
        self._careful_until: datetime | None = None

    def is_careful(self, now: datetime) -> bool:
        return self._careful_until is not None and now < self._careful_until

    def is_set_aside(self, run_or_queue: int | str) -> bool:
        return run_or_queue in self._aside_until

    def runs_set_aside(self) -> Iterator[int]:
        return (each for each in self._aside_until if isinstance(each, int))

    def shift(self, by: timedelta) -> None:
        self._aside_until = {key: until + by for key, until in self._aside_until.items()}
        self._careful_until = self._careful_until and self._careful_until + by

    def expire(self, now: datetime, pending: Container[int]) -> None:
        if not self.is_careful(now):  # Another node has the others, or they were cancelled.
            self.causes = {run_id: cause for run_id, cause in self.causes.items() if run_id in pending}
        self._aside_until = {key: until for key, until in self._aside_until.items() if until > now}

    def note(self, subject: Subject | None, error: Exception, was_ours: bool, now: datetime) -> bool:
        """False if no run or queue can be blamed for the error."""
        is_repeated, self._careful_until = self.is_careful(now), now + 2 * SET_ASIDE_FOR
        if subject is None or (locks.is_fault_of_the_database(error) and not locks.is_busy(error)):
            return False
        name = f"The queue {subject}" if isinstance(subject, str) else f"Run {subject.id}"
        if not (isinstance(subject, str) or locks.is_busy(error) or subject.id in self.causes):
            log.error("%s fails, since it cannot be handled", name, exc_info=error)
            self.causes[subject.id] = (
                f"Tocsin could not handle it ({type(error).__name__}); see the server's log"
            )
            return True
        if not is_repeated:
            why = "a row that it needs is locked" if locks.is_busy(error) else "it cannot be handled"
            log.warning("%s is set aside: %s", name, why, exc_info=None if locks.is_busy(error) else error)
        if not isinstance(subject, str):
            self._aside_until[subject.id] = now + SET_ASIDE_FOR
        if not was_ours:  # It would be the next to be claimed.
            self._aside_until[subject if isinstance(subject, str) else subject.queue] = now + SET_ASIDE_FOR
        return True
