"""The dispatcher's view of the queued runs, queue by queue. The database stays the truth."""

from collections import deque
from collections.abc import Callable

from tocsin.core.admission import limits_of_queue
from tocsin.engine.dispatcher.reservations import Reservations
from tocsin.rules.runs.fairness import Turns
from tocsin.store.db.database import Connection
from tocsin.store.runs import claims
from tocsin.store.runs.claims import QueuedRun


class RunQueue:
    def __init__(
        self, turns: Turns, reservations: Reservations, is_ours: Callable[[QueuedRun], bool], is_shared: bool
    ) -> None:
        self._turns = turns
        self._reservations = reservations
        self._is_ours = is_ours
        self._is_shared = is_shared
        self._queues: dict[str, deque[QueuedRun]] = {}
        self._at_limit: dict[str, dict[str, None]] = {}  # By pipeline, the queues that wait for a run to end.
        self._last_seen = 0

    def __bool__(self) -> bool:
        return bool(self._queues)

    def __contains__(self, queue: str) -> bool:
        return queue in self._queues

    def count(self) -> int:
        return sum(map(len, self._queues.values()))

    def read(self, connection: Connection, from_the_start: bool) -> None:
        if from_the_start:
            for pipeline in list(self._at_limit):
                self.on_run_ended(pipeline)
            self._queues, self._last_seen = {}, 0
        for run in claims.queued(connection, self._last_seen):
            self._last_seen = run.id
            if self._is_ours(run):
                self._queues.setdefault(run.queue, deque()).append(run)
                self._turns.join(run.queue)

    def pop(self, connection: Connection, queue: str) -> QueuedRun | None:
        """The queue's oldest run that its limits let start. It may pass the runs of other keys."""
        if self._is_shared and queue in self._queues:
            self._drop_taken(connection, queue)
        if not (waiting := self._queues.get(queue)):
            return None
        found = limits_of_queue(connection, waiting[0])
        full = found.full_keys()
        free = (each for each in waiting if each.concurrency_key not in full)
        if found.reached or not (run := self._reservations.first_admitted(connection, free)):
            self._at_limit.setdefault(waiting[0].pipeline, {})[queue] = None
            return None
        if len(waiting) == 1:
            del self._queues[queue]
        waiting.remove(run)
        return run

    def on_run_ended(self, pipeline: str) -> None:
        for queue in self._at_limit.pop(pipeline, ()):
            self._turns.join(queue)

    def _drop_taken(self, connection: Connection, queue: str) -> None:
        """All that other nodes have claimed, at the cost of one query."""
        waiting, oldest = self._queues[queue], claims.oldest_queued(connection, queue)
        while waiting and (oldest is None or waiting[0].id < oldest):
            waiting.popleft()
        if not waiting:
            del self._queues[queue]
