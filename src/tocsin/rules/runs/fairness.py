"""Whose work gets the next free worker."""

from collections import OrderedDict

# A backfill gives way to other work, but only this many times in a row, so it never stands still.
MAX_TIMES_PASSED = 3


class Turns:
    """Queues that have work waiting take turns, one block each."""

    def __init__(self) -> None:
        # Sets that keep their order. A plain dictionary gets slower with each entry taken from its front.
        self._live: OrderedDict[str, None] = OrderedDict()
        self._backfills: OrderedDict[str, None] = OrderedDict()
        self._times_passed = 0

    def __bool__(self) -> bool:
        return bool(self._live or self._backfills)

    def join(self, queue: str) -> None:
        """Go to the back of the line, unless already in it."""
        self._line_of(queue).setdefault(queue)

    def take(self) -> str:
        """The queue whose turn it is. It leaves the line."""
        is_backfills_turn = self._backfills and (not self._live or self._times_passed >= MAX_TIMES_PASSED)
        queue, _ = (self._backfills if is_backfills_turn else self._live).popitem(last=False)
        return queue

    def put_back(self, queues: list[str]) -> None:
        """These were taken but not served, so they keep their places."""
        for queue in reversed(queues):
            self.join(queue)
            self._line_of(queue).move_to_end(queue, last=False)

    def served(self, queue: str) -> None:
        """The queue used its turn, and may have more work."""
        if self._line_of(queue) is self._backfills:
            self._times_passed = 0
        elif self._backfills:
            self._times_passed += 1
        self.join(queue)

    def _line_of(self, queue: str) -> OrderedDict[str, None]:
        return self._backfills if queue.startswith("backfill:") else self._live
