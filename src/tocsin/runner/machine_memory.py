"""How much memory the machine or its container has, and whom the kernel kills for lack of it."""

from __future__ import annotations

import os
import re
import time
from collections import deque
from collections.abc import Iterator

from tocsin.runner.process_tree import read_kernel_file

root = ""  # Where /proc and /sys are.

_LOOK_SECONDS = 0.25
_RECENT_SECONDS = 5.0  # From a kill to the end of the block that it was part of.
_KILLS = re.compile(rb"^oom_kill (\d+)$", re.MULTILINE)


def total() -> int:
    """In bytes: the machine's, or the lowest limit of the control groups that this process is in."""
    limits = [
        int(text)
        for folder in _control_groups()
        for name in ("memory.max", "memory.limit_in_bytes")
        if (text := read_kernel_file(f"{folder}/{name}").strip()).isdigit()
    ]
    return min([os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *limits])


class KernelKills:
    """The kernel counts its kills, and names the victims only to root.

    So each kill is put down to one SIGKILL that follows it closely, in a block that was executing then.
    """

    def __init__(self) -> None:
        names = ("memory.events", "memory.oom_control")
        files = [*(f"{each}/{name}" for each in _control_groups() for name in names), f"{root}/proc/vmstat"]
        self._file = next((file for file in files if _KILLS.search(read_kernel_file(file))), None)
        self._count = self._counted() or 0
        self._looked_at = time.monotonic()
        self._seen_at: deque[float] = deque(maxlen=100)

    def keep_up(self, now: float) -> None:
        if now - self._looked_at >= _LOOK_SECONDS:
            self._look(now)

    def claim(self, since: float) -> bool:
        self._look(now := time.monotonic())
        for seen_at in self._seen_at:
            if seen_at > max(since, now - _RECENT_SECONDS):
                self._seen_at.remove(seen_at)
                return True
        return False

    def _look(self, now: float) -> None:
        count = self._counted() or self._count
        self._seen_at.extend([now] * (count - self._count))
        self._count, self._looked_at = count, now

    def _counted(self) -> int | None:
        found = _KILLS.search(read_kernel_file(self._file)) if self._file else None
        return int(found[1]) if found else None


def _control_groups() -> Iterator[str]:
    """From this process's own up to the mount, which in a container may be all that there is."""
    for line in os.fsdecode(read_kernel_file(f"{root}/proc/self/cgroup")).splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or "memory" in controllers.split(","):
            parts = [part for part in path.split("/") if part]
            for depth in range(len(parts), -1, -1):
                yield os.path.join(f"{root}/sys/fs/cgroup", controllers, *parts[:depth])
