"""Keeping track of everything that a block starts.

A process group holds most of it. On Linux we also follow what leaves the group, such as a daemon.
"""

from __future__ import annotations

import contextlib
import ctypes
import fcntl
import glob
import os
import signal
import sys
from collections.abc import Iterable

_PR_SET_CHILD_SUBREAPER = 36
_prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else None


def adopt_orphans() -> None:
    """Become the parent of any descendant whose own parent ends."""
    if _prctl:
        _prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def die_with(lifeline: int, group: int | None = None) -> None:
    """Have the kernel kill this process group, or that one, once the other end of the pipe closes."""
    if sys.platform == "linux":
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, -(group or os.getpgrp()))
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)


def has_children() -> bool:
    """For a process that is about to exit: it may reap them."""
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def has_busy_threads() -> bool:
    """Beside the main one, whether Python knows of them or not."""
    for path in glob.glob("/proc/self/task/*/stat"):
        with contextlib.suppress(OSError), open(path, "rb") as file:
            thread, _, rest = file.read().partition(b" ")
            if int(thread) != os.getpid() and rest.rpartition(b") ")[2][:1] in (b"R", b"D"):
                return True
    return False


def children(pid: int) -> set[int]:
    found: set[int] = set()
    with contextlib.suppress(OSError):
        for thread in os.listdir(f"/proc/{pid}/task"):
            with contextlib.suppress(OSError), open(f"/proc/{pid}/task/{thread}/children", "rb") as listing:
                found.update(map(int, listing.read().split()))
    return found


def with_descendants(pids: Iterable[int]) -> set[int]:
    found = set(pids)
    unvisited = list(found)
    while unvisited:
        new = children(unvisited.pop()) - found
        found |= new
        unvisited += new
    return found


def marked(variable: str) -> set[int]:
    """The processes that were started with this `NAME=value` in their environment."""
    found = set()
    for path in glob.glob("/proc/[0-9]*/environ"):
        with contextlib.suppress(OSError), open(path, "rb") as file:
            if variable.encode() in file.read().split(b"\0"):
                found.add(int(path.split("/")[2]))
    return found


def read_kernel_file(path: str) -> bytes:
    """Nothing, if the process has ended or the system has no such file."""
    with contextlib.suppress(OSError), open(path, "rb", buffering=0) as file:
        return file.read()
    return b""


def send(pid: int, signal_number: int) -> bool:
    """Signal a process, or the group -pid. False if there is nothing that we may signal."""
    try:
        os.kill(pid, signal_number)
    except (ProcessLookupError, PermissionError):
        return False
    return True


def group_of(pid: int) -> int | None:
    try:
        return os.getpgid(pid)
    except OSError:
        return None
