"""Whose work gets the next free worker, or the next free slot of a pool."""

from collections import Counter, OrderedDict
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from datetime import datetime
from functools import cache

from tocsin.model.run import PoolWaiter

# Work gives way only this many times in a row, so none stands still.
MOST_PASSED_BY_PRIORITY = 9
MOST_PASSED_AS_BACKFILL = 3

# A set that keeps its order. A plain dictionary gets slower with each entry taken from its front.
_Line = OrderedDict[str, None]


def room_for(held: int, free: int, kept_free: int) -> int:
    """How many more workers a pipeline may take. Of the last few: while it holds fewer than are free."""
    return max(free - kept_free, (free - held + 1) // 2, 0)


class Turns:
    """Queues that have work waiting take turns, one block each. Without room, one keeps its place."""

    def __init__(self) -> None:
        self._priorities: OrderedDict[str, int] = OrderedDict()  # The one that has waited longest is first.
        self._pipelines: dict[str, str] = {}
        self._queues_of: Counter[str] = Counter()
        self._lines: dict[tuple[int, bool], _Line] = {}  # By priority, and whether they are backfills.
        self._oldest_passed = self._backfills_passed = 0
        self._is_oldests_turn = False

    def __len__(self) -> int:
        return len(self._priorities)

    def __contains__(self, queue: str) -> bool:
        return queue in self._priorities

    def has_any(self, room: Callable[[str], int]) -> bool:
        return any(map(room, self._queues_of))

    def join(self, queue: str, priority: int, pipeline: str) -> None:
        """Go to the back of the line, unless already in it with that priority or more."""
        if queue in self._pipelines:
            self._forget_pipeline(queue)  # It may have been renamed.
        self._pipelines[queue] = pipeline
        self._queues_of[pipeline] += 1
        if (earlier := self._priorities.get(queue)) is not None:
            if earlier >= priority:
                return
            self._leave_line(queue, earlier)
        self._priorities[queue] = priority
        self._lines.setdefault((priority, _is_backfill(queue)), OrderedDict())[queue] = None

    def take(self, room: Callable[[str], int]) -> tuple[str, str]:
        """The queue whose turn it is, and its pipeline. It leaves the line. Ask `has_any` first."""
        room = cache(room)

        def first(line: Iterable[str]) -> str | None:
            return next((queue for queue in line if room(self._pipelines[queue])), None)

        oldest = first(self._priorities)
        assert oldest is not None
        heads = {key: head for key, line in self._lines.items() if (head := first(line))}
        top = max(heads)[0]
        self._is_oldests_turn = (
            self._priorities[oldest] < top and self._oldest_passed >= MOST_PASSED_BY_PRIORITY
        )
        live, backfill = heads.get((top, False)), heads.get((top, True))
        head = (
            backfill if backfill and self._backfills_passed >= MOST_PASSED_AS_BACKFILL else live or backfill
        )
        queue = head if head and not self._is_oldests_turn else oldest
        self._leave_line(queue, self._priorities.pop(queue))
        return queue, self._forget_pipeline(queue)

    def served(self, queue: str, priority: int) -> None:
        """The queue that was taken last has used its turn."""
        has_passed = next(iter(self._priorities.values()), priority) < priority and not self._is_oldests_turn
        self._oldest_passed = self._oldest_passed + 1 if has_passed else 0
        if _is_backfill(queue):
            self._backfills_passed = 0
        elif (priority, True) in self._lines:
            self._backfills_passed += 1

    def _forget_pipeline(self, queue: str) -> str:
        self._queues_of[pipeline := self._pipelines.pop(queue)] -= 1
        if not self._queues_of[pipeline]:
            del self._queues_of[pipeline]
        return pipeline

    def _leave_line(self, queue: str, priority: int) -> None:
        del (line := self._lines[priority, _is_backfill(queue)])[queue]
        if not line:
            del self._lines[priority, _is_backfill(queue)]


def first_in_line(waiters: Collection[PoolWaiter], free: int) -> list[PoolWaiter]:
    """Those for whom the `free` slots of a pool are."""
    if free <= 0 or not (waiters := [each for each in waiters if not each.is_absent]):
        return []
    oldest = min(waiters, key=_age)
    overdue = oldest if oldest.times_passed >= MOST_PASSED_BY_PRIORITY else None
    return sorted(waiters, key=lambda each: (each is not overdue, -each.priority, _age(each)))[:free]


def passed_by(taker: PoolWaiter, waiters: Collection[PoolWaiter]) -> PoolWaiter | None:
    """The one that has waited longest, as it stands once another has taken a slot before it."""
    oldest = min((each for each in waiters if not each.is_absent), key=_age)
    return None if oldest.run_id == taker.run_id else replace(oldest, times_passed=oldest.times_passed + 1)


def _age(waiter: PoolWaiter) -> tuple[datetime, int]:
    return waiter.since, waiter.run_id


def _is_backfill(queue: str) -> bool:
    return queue.startswith("backfill:")
