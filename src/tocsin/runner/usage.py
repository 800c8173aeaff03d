"""The memory and CPU time of a worker and of all that it starts, as its fork-server measures them.

Memory is what the kernel cannot take back: anonymous, shared and swapped pages, each counted once.
Mapped files do not count, nor do the libraries that the fork-server preloaded.
"""

from __future__ import annotations

import contextlib
import os
import re
import resource
import sys
import time
from typing import NamedTuple

from tocsin.runner import process_tree
from tocsin.runner.channel import Message
from tocsin.runner.process_tree import read_kernel_file

CAN_SAMPLE = sys.platform == "linux"

_FIRST_SECONDS = 0.1  # Most blocks have ended by then, and are never sampled.
_SHORTEST_SECONDS, _LONGEST_SECONDS = 0.01, 1.0
_FASTEST_GROWTH = 4 * 2**30  # Bytes a second. The next sample comes before that could reach the limit.
_REST_PER_WORK = 50  # Near a limit it is a fifth of this.
_START_BYTES = 8 * 2**20  # What a worker adds to its fork-server's pages just to start a command.
_MAXRSS_UNIT = 1 if sys.platform == "darwin" else 1024
_CHILDRENS_FAULTS, _CPU_TICKS = 8, slice(11, 15)  # In /proc/PID/stat, after the name.
_KILOBYTES = re.compile(rb"^(\w+):\s+(\d+) kB$", re.MULTILINE)
_PARENT = re.compile(rb"^PPid:\s+(\d+)$", re.MULTILINE)


class Pages(NamedTuple):
    """Of one process, in bytes."""

    held: int = 0
    of_files: int = 0
    size: int = 0  # Of its address space.
    most_resident: int = 0
    parent: int = 0

    @classmethod
    def of(cls, pid: int) -> Pages:
        text = read_kernel_file(f"/proc/{pid}/status")
        sizes, parent = _sizes(text), _PARENT.search(text)
        return cls(
            sum(sizes.get(name, 0) for name in (b"RssAnon", b"RssShmem", b"VmSwap")),
            sizes.get(b"RssFile", 0),
            sizes.get(b"VmSize", 0),
            sizes.get(b"VmHWM", 0),
            int(parent[1]) if parent else 0,
        )


class Inheritance(NamedTuple):
    """What a worker has from the fork-server, in bytes."""

    preloaded: int = 0
    resident: int = 0


class Meter:
    """For one worker, which may execute several blocks in turn."""

    def __init__(self, pid: int, inherited: Inheritance) -> None:
        self.limit = 0
        self.began_at = self.sample_at = 0.0
        self.tree: set[int] = set()  # As last seen.
        self._pid = pid
        self._inherited = inherited
        self._is_command = False
        self._peak = self._of_files = self._most_resident = 0
        self._cpu = self._cpu_told = 0.0
        self._had_children = False  # In an earlier block.

    def begin(self, limit: int, is_command: bool, now: float) -> None:
        self.limit, self._is_command, self.began_at = limit, is_command, now
        self._of_files = self._most_resident = 0
        self.sample_at = now + min(_FIRST_SECONDS, self._time_to_limit(0))

    def sample(self) -> int | None:
        """What it uses, if that is past its limit."""
        cpu_before, used = time.process_time(), self.used()
        if 0 < self.limit < used:  # Processes are read one by one, and the pages of one may pass to the next.
            used = min(used, self.used())
        self._peak = max(self._peak, used)
        now, rest = time.monotonic(), _REST_PER_WORK * (time.process_time() - cpu_before)
        usual = max(rest, min(_LONGEST_SECONDS, (now - self.began_at) / 4))
        self.sample_at = now + max(_SHORTEST_SECONDS, min(usual, max(rest / 5, self._time_to_limit(used))))
        return used if 0 < self.limit < used else None

    def used(self) -> int:
        self.tree = process_tree.with_descendants([self._pid])
        seen = {pid: Pages.of(pid) for pid in self.tree}
        self._of_files = max(self._of_files, *(each.of_files for each in seen.values()))
        preloaded = self._inherited.preloaded
        own = max(0, seen[self._pid].held - preloaded)
        # Between `vfork` and `exec` a child shows its parent's very pages. A true fork maps files anew.
        others = [
            pid
            for pid, each in seen.items()
            if pid != self._pid and each.held and each[1:3] != seen.get(each.parent, Pages())[1:3]
        ]
        if not others:
            return own
        shares = sum(_share(pid, seen[pid]) for pid in others)
        return max(own, shares + max(0, _share(self._pid, seen[self._pid]) - preloaded))

    def add(self, usage: resource.struct_rusage) -> None:
        """Of a process that has ended, with the children that it waited for."""
        self._cpu += usage.ru_utime + usage.ru_stime
        if not self._had_children:  # The kernel's figure for those cannot be started afresh.
            self._most_resident = max(self._most_resident, usage.ru_maxrss * _MAXRSS_UNIT)

    def take_while_alive(self) -> Message:
        """Of a block whose worker stays for the next."""
        pages = Pages.of(self._pid)
        fields = read_kernel_file(f"/proc/{self._pid}/stat").rpartition(b") ")[2].split()
        if not fields:
            return {}
        with contextlib.suppress(OSError), open(f"/proc/{self._pid}/clear_refs", "wb", buffering=0) as file:
            file.write(b"5")  # The kernel starts its peak afresh.
        self._most_resident, self._had_children = pages.most_resident, int(fields[_CHILDRENS_FAULTS]) > 0
        usage = self._take(sum(map(int, fields[_CPU_TICKS])) / os.sysconf("SC_CLK_TCK"))
        self._peak = max(0, pages.held - self._inherited.preloaded)
        return usage

    def take(self) -> Message:
        return self._take(self._cpu) if self.began_at else {}

    def _take(self, cpu: float) -> Message:
        """The kernel knows of a peak between two samples, though only of the largest process's."""
        inherited, most = self._inherited, self._most_resident
        is_of_a_program = self._is_command and most > inherited.resident + _START_BYTES
        peak = max(self._peak, most - self._of_files - (0 if is_of_a_program else inherited.preloaded))
        spent, self._cpu_told = max(0.0, cpu - self._cpu_told), cpu
        return {"peak_memory": peak or None, "cpu_seconds": round(spent, 3)}

    def _time_to_limit(self, used: int) -> float:
        return max(_SHORTEST_SECONDS, (self.limit - used) / _FASTEST_GROWTH) if self.limit else float("inf")


def _share(pid: int, pages: Pages) -> int:
    """Its pages, each divided among the processes that have it. Reading this takes time for each."""
    sizes = _sizes(read_kernel_file(f"/proc/{pid}/smaps_rollup"))
    if not sizes:  # It has ended, or is not ours to look into.
        return Pages.of(pid).held
    if b"Pss_Anon" not in sizes:  # Before Linux 5.3.
        return min(pages.held, sizes.get(b"Pss", 0))
    return sum(sizes.get(name, 0) for name in (b"Pss_Anon", b"Pss_Shmem", b"SwapPss"))


def _sizes(text: bytes) -> dict[bytes, int]:
    return {name: 1024 * int(size) for name, size in _KILOBYTES.findall(text)}
