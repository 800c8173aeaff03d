"""The dispatcher's view of the queued runs, lane by lane. The database stays the truth."""

from collections import deque
from collections.abc import Callable

from tocsin.core.admission import limits_of_lane
from tocsin.engine.dispatcher.reservations import Reservations
from tocsin.rules.runs.fairness import Turns
from tocsin.store.db.database import Connection
from tocsin.store.runs import queue
from tocsin.store.runs.queue import QueuedRun


class RunQueue:
    def __init__(
        self, turns: Turns, reservations: Reservations, is_ours: Callable[[QueuedRun], bool], is_shared: bool
    ) -> None:
        self._turns = turns
        self._reservations = reservations
        self._is_ours = is_ours
        self._is_shared = is_shared
        self._lanes: dict[str, deque[QueuedRun]] = {}
        self._at_limit: dict[str, dict[str, None]] = {}  # By pipeline, the lanes that wait for a run to end.
        self._last_seen = 0

    def __bool__(self) -> bool:
        return bool(self._lanes)

    def __contains__(self, lane: str) -> bool:
        return lane in self._lanes

    def count(self) -> int:
        return sum(map(len, self._lanes.values()))

    def read(self, connection: Connection, from_the_start: bool) -> None:
        if from_the_start:
            for pipeline in list(self._at_limit):
                self.on_run_ended(pipeline)
            self._lanes, self._last_seen = {}, 0
        for run in queue.queued(connection, self._last_seen):
            self._last_seen = run.id
            if self._is_ours(run):
                self._lanes.setdefault(run.lane, deque()).append(run)
                self._turns.join(run.lane)

    def pop(self, connection: Connection, lane: str) -> QueuedRun | None:
        """The lane's oldest run that its limits let start. It may pass the runs of other keys."""
        if self._is_shared and lane in self._lanes:
            self._drop_taken(connection, lane)
        if not (waiting := self._lanes.get(lane)):
            return None
        found = limits_of_lane(connection, waiting[0])
        full = found.full_keys()
        free = (each for each in waiting if each.concurrency_key not in full)
        if found.reached or not (run := self._reservations.first_admitted(connection, free)):
            self._at_limit.setdefault(waiting[0].pipeline, {})[lane] = None
            return None
        if len(waiting) == 1:
            del self._lanes[lane]
        waiting.remove(run)
        return run

    def on_run_ended(self, pipeline: str) -> None:
        for lane in self._at_limit.pop(pipeline, ()):
            self._turns.join(lane)

    def _drop_taken(self, connection: Connection, lane: str) -> None:
        """All that other nodes have claimed, at the cost of one query."""
        waiting, oldest = self._lanes[lane], queue.oldest_queued(connection, lane)
        while waiting and (oldest is None or waiting[0].id < oldest):
            waiting.popleft()
        if not waiting:
            del self._lanes[lane]
