"""Named times, of which the earliest is cheap to find however many there are."""

import heapq
from collections.abc import Iterator
from datetime import datetime, timedelta


class Deadlines:
    def __init__(self) -> None:
        self._by_name: dict[str, datetime] = {}
        self._heap: list[tuple[datetime, str]] = []  # Keeps what was dropped until it comes to the top.

    def __bool__(self) -> bool:
        return bool(self._by_name)

    def get(self, name: str) -> datetime | None:
        return self._by_name.get(name)

    def set(self, name: str, at: datetime) -> None:
        self._by_name[name] = at
        heapq.heappush(self._heap, (at, name))

    def drop(self, name: str) -> None:
        self._by_name.pop(name, None)

    def shift(self, by: timedelta) -> None:
        self._by_name = {name: at + by for name, at in self._by_name.items()}
        self._heap = [(at + by, name) for at, name in self._heap]

    def earliest(self) -> datetime | None:
        while self._heap and self._by_name.get(self._heap[0][1]) != self._heap[0][0]:
            heapq.heappop(self._heap)
        return self._heap[0][0] if self._heap else None

    def take_due(self, now: datetime) -> Iterator[str]:
        while (at := self.earliest()) and at <= now:
            name = heapq.heappop(self._heap)[1]
            del self._by_name[name]
            yield name
