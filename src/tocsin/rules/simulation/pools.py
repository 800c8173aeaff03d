"""The pools of a simulation. A queue stands in line for the run at its front."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from itertools import count, islice
from typing import Protocol

from tocsin.model.run import PoolWaiter
from tocsin.model.settings import Settings
from tocsin.rules.runs.admission import pool_is_full
from tocsin.rules.runs.fairness import Turns, first_in_line, passed_by

_HOLDERS_NAMED = 3


class Source(Protocol):
    name: str
    label: str
    pipeline: str
    priority: int
    pools: tuple[str, ...]  # By name. All take theirs in that order, so no two wait for each other.


class Pools:
    def __init__(self, settings: Settings, turns: Turns) -> None:
        self._settings, self._turns, self._tickets = settings, turns, count()
        self._holders: dict[str, Counter[str]] = defaultdict(Counter)  # By pool, then by label.
        self._lines: dict[str, dict[str, PoolWaiter]] = defaultdict(dict)  # By pool, then by queue.
        self._pipelines: dict[str, str] = {}  # By queue.
        self._taken: Counter[str] = Counter()  # By queue: of how many pools its next run has a slot.

    def is_in_line(self, queue: Source) -> bool:
        places = (self._lines[pool].get(queue.name) for pool in queue.pools)
        return any(each and not each.is_absent for each in places)

    def acquire(self, queue: Source, now: datetime) -> str | None:
        """Why its next run waits, if it does. The queue is then given a turn when a slot is free for it."""
        self._pipelines[queue.name] = queue.pipeline
        for pool in queue.pools[self._taken[queue.name] :]:
            line = self._lines[pool]
            new = PoolWaiter(
                pool=pool, run_id=next(self._tickets), block=queue.name, priority=queue.priority, since=now
            )
            waiter = line[queue.name] = replace(line.get(queue.name, new), is_absent=False)
            if waiter not in self._first(pool):
                return self._reason(pool)
            if passed := passed_by(waiter, line.values()):
                line[passed.block] = passed
            del line[queue.name]
            self._holders[pool][queue.label] += 1
            self._taken[queue.name] += 1
            self._call(pool)
        del self._taken[queue.name]
        return None

    def leave(self, queue: Source) -> None:
        """For a queue that a run limit holds back. It is passed over until it next asks."""
        for pool in queue.pools:
            if waiter := self._lines[pool].get(queue.name):
                self._lines[pool][queue.name] = replace(waiter, is_absent=True)
                self._call(pool)
        self.release(queue, queue.pools[: self._taken.pop(queue.name, 0)])

    def release(self, queue: Source, pools: Iterable[str]) -> None:
        for pool in pools:
            self._holders[pool] -= Counter([queue.label])
            self._call(pool)

    def _first(self, pool: str) -> list[PoolWaiter]:
        free = self._settings.pools[pool] - self._holders[pool].total()
        return first_in_line(self._lines[pool].values(), free)

    def _call(self, pool: str) -> None:
        for waiter in self._first(pool):
            self._turns.join(waiter.block, waiter.priority, self._pipelines[waiter.block])

    def _reason(self, pool: str) -> str:
        """A slot that is free is kept for one further up the line."""
        holders = self._holders[pool]
        named = ", ".join(islice(holders, _HOLDERS_NAMED)) + (
            ", ..." if len(holders) > _HOLDERS_NAMED else ""
        )
        return pool_is_full(self._settings, pool) + (f", held by {named}" if named else "")
