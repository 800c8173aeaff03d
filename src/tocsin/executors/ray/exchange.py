"""The actor through which the gateway and its hosts talk. It lives and ends beside the gateway."""

import asyncio
import time
from dataclasses import dataclass, field

from tocsin.runner.channel import Message

PIECE_BYTES = 2**20
_MOST_WAITING = 16  # Messages in one direction. A sender waits, so a large file takes little memory.


@dataclass
class _Box:
    orders: list[Message] = field(default_factory=list)
    beat_at: float | None = None
    rests_ended: int = 0


class Exchange:
    def __init__(self) -> None:
        self._boxes: dict[int, _Box] = {}
        self._reports: list[Message] = []
        self._lease_until = 0.0
        self._changed = asyncio.Condition()

    async def open(self, process: int, lease: float) -> None:
        self._extend(lease)
        self._boxes[process] = _Box()

    async def close(self, *processes: int) -> None:
        """Their hosts kill what they run, and end."""
        async with self._changed:
            for process in processes:
                self._boxes.pop(process, None)
            self._changed.notify_all()

    async def pulse(self, lease: float, patience: float) -> list[int]:
        """The gateway extends the lease, and learns which hosts have fallen silent."""
        self._extend(lease)
        since = time.monotonic() - patience
        return [process for process, box in self._boxes.items() if box.beat_at and box.beat_at < since]

    async def beat(self, process: int) -> float | None:
        """For how many seconds a host's block may go on. None once its box is closed."""
        if (box := self._boxes.get(process)) is None:
            return None
        box.beat_at = time.monotonic()
        return self._lease_until - box.beat_at

    async def order(self, process: int, message: Message) -> None:
        async with self._changed:
            await self._changed.wait_for(lambda: len(self._box(process).orders) < _MOST_WAITING)
            self._box(process).orders.append(message)
            self._changed.notify_all()

    async def take_orders(self, process: int) -> list[Message]:
        """Empty once the box is closed."""
        async with self._changed:
            await self._changed.wait_for(lambda: process not in self._boxes or self._box(process).orders)
            box = self._box(process)
            orders, box.orders = box.orders, []
            self._changed.notify_all()
            return orders

    async def report(self, process: int, message: Message) -> None:
        async with self._changed:
            await self._changed.wait_for(lambda: len(self._reports) < _MOST_WAITING)
            if process in self._boxes:
                self._reports.append(message | {"process": process})
                self._changed.notify_all()

    async def take_reports(self) -> list[Message]:
        async with self._changed:
            await self._changed.wait_for(lambda: self._reports)
            reports, self._reports = self._reports, []
            self._changed.notify_all()
            return reports

    async def rest(self, process: int, count: int) -> None:
        """Returns once `end_rest` has been called that many times."""
        async with self._changed:
            await self._changed.wait_for(
                lambda: process not in self._boxes or self._box(process).rests_ended >= count
            )

    async def end_rest(self, process: int) -> None:
        async with self._changed:
            self._box(process).rests_ended += 1
            self._changed.notify_all()

    def _box(self, process: int) -> _Box:
        return self._boxes.get(process) or _Box()

    def _extend(self, lease: float) -> None:
        self._lease_until = max(self._lease_until, time.monotonic() + lease)


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0][:300] or type(error).__name__
