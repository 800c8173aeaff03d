"""The dispatcher's view of the queued runs, lane by lane. The database stays the truth."""

from collections import deque
from collections.abc import Callable

from tocsin.rules.turns import Turns
from tocsin.services.starting import limit_in_the_way
from tocsin.store import leases
from tocsin.store.database import Connection
from tocsin.store.leases import QueuedRun


class RunQueue:
    def __init__(self, turns: Turns, is_ours: Callable[[QueuedRun], bool]) -> None:
        self._turns = turns
        self._is_ours = is_ours
        self._lanes: dict[str, deque[QueuedRun]] = {}
        self._at_limit: dict[str, dict[str, None]] = {}  # By pipeline, the lanes that wait for a run to end.
        self._last_seen = 0

    def __bool__(self) -> bool:
        return bool(self._lanes)

    def read(self, connection: Connection, from_the_start: bool) -> None:
        if from_the_start:
            for pipeline in list(self._at_limit):
                self.on_run_ended(pipeline)
            self._lanes, self._last_seen = {}, 0
        for run in leases.queued(connection, self._last_seen):
            self._last_seen = run.id
            if self._is_ours(run):
                self._lanes.setdefault(run.lane, deque()).append(run)
                self._turns.join(run.lane)

    def pop(self, connection: Connection, lane: str) -> QueuedRun | None:
        """The lane's oldest run, if its limits let it start."""
        if not (waiting := self._lanes.get(lane)):
            return None
        if limit_in_the_way(connection, waiting[0]):
            self._at_limit.setdefault(waiting[0].pipeline, {})[lane] = None
            return None
        if len(waiting) == 1:
            del self._lanes[lane]
        return waiting.popleft()

    def on_run_ended(self, pipeline: str) -> None:
        for lane in self._at_limit.pop(pipeline, ()):
            self._turns.join(lane)
