"""The process that reads pipeline files for the server: each in a fork of its own, with a time limit.

It takes one order on its socket, answers with a line for each file, and ends when the socket closes.
"""

from __future__ import annotations

import contextlib
import gc
import importlib
import io
import os
import select
import signal
import sys
import tempfile
import time
from collections import deque
from typing import Any, NoReturn

from tocsin.runner import process_tree, project_imports
from tocsin.runner.authoring.inputs import Inputs
from tocsin.runner.authoring.reading import Interrupted, is_the_projects, report_of
from tocsin.runner.channel import Message, decode, encode
from tocsin.runner.command_block import describe_exit
from tocsin.runner.state import state
from tocsin.runner.worker import preloadable

_LOOK_SECONDS = 0.25
_SPINNING_SECONDS = 2  # Of CPU time. A file that has used more may never end.
_MAX_SPINNING = 2  # So many are left out of the count of busy files.
_MAX_AT_ONCE = 32
_GRACE_SECONDS = 2  # Past the time limit, for a file to say where it stands.
_MAX_PRINTED = 2**20
_MAX_REPORT_BYTES = 64 * 2**20


class _Fork:
    def __init__(self, order: Message, file: str, inherited: list[int]) -> None:
        self.file = file
        self.started = time.monotonic()
        self._report = tempfile.TemporaryFile()  # noqa: SIM115
        self.ended, ending = os.pipe()
        lifeline, self.lifeline = os.pipe()
        self._pid = os.fork()
        if not self._pid:
            for each in (*inherited, self.ended, self.lifeline):
                os.close(each)
            _read(order, file, self._report, ending, lifeline)
        os.close(ending)
        os.close(lifeline)

    def cpu_seconds_if_busy(self) -> float | None:
        """None if it waits for something, or the system does not say."""
        if time.monotonic() < self.started + _LOOK_SECONDS:
            return 0
        with contextlib.suppress(OSError), open(f"/proc/{self._pid}/stat", "rb") as file:
            fields = file.read().rpartition(b") ")[2].split()
            if fields[0] in (b"R", b"D"):
                return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
        return None

    def finish(self, overdue: str | None) -> Message:
        """Whatever the file has started ends with it."""
        for kill in (os.killpg, os.kill):
            with contextlib.suppress(OSError):
                kill(self._pid, signal.SIGKILL)
        status = os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
        os.close(self.ended)
        os.close(self.lifeline)
        with self._report:
            self._report.seek(0)
            text = self._report.read(_MAX_REPORT_BYTES)
        if text.endswith(b"\n"):
            report: Message = decode(text.decode())
            return report
        cause = "its definitions are too large" if text else f"reading it ended: {describe_exit(status)}"
        return {"error": {"message": overdue or cause}, "is_transient": bool(overdue) or status < 0}


def read_files(channel: int) -> None:
    with open(channel, "rb", closefd=False) as lines:
        order = decode(lines.readline().decode())
    waiting, forks = deque(order["files"]), list[_Fork]()
    tried: set[str] = set()
    with open(channel, "wb") as answers, contextlib.suppress(OSError):
        while waiting or forks:
            if waiting and _has_room(forks):
                inherited = [channel, *(fd for each in forks for fd in (each.ended, each.lifeline))]
                forks.append(_Fork(order, waiting.popleft(), inherited))
                continue
            ready = select.select([channel, *(each.ended for each in forks)], [], [], _LOOK_SECONDS)[0]
            if channel in ready:
                break
            for fork in list(forks):
                is_overdue = time.monotonic() > fork.started + order["timeout"] + _GRACE_SECONDS
                if fork.ended in ready or is_overdue:
                    forks.remove(fork)
                    report = fork.finish(None if fork.ended in ready else _too_slow(order))
                    answers.write(encode({**report, "file": fork.file}))
                    answers.flush()
                    if waiting and order["preloads"]:
                        _preload(set(report.get("imported", ())) - tried, order["root"], tried)
    for fork in forks:
        fork.finish(None)


def _has_room(forks: list[_Fork]) -> bool:
    """Files that share the cores would use up each other's time. One that hangs must not keep its turn."""
    busy = [seconds for each in forks if (seconds := each.cpu_seconds_if_busy()) is not None]
    spinning = min(_MAX_SPINNING, sum(seconds > _SPINNING_SECONDS for seconds in busy))
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return len(busy) - spinning < cores and len(forks) < _MAX_AT_ONCE


def _preload(names: set[str], root: str, tried: set[str]) -> None:
    """The next files are likely to import the same slow libraries."""
    tried.update(names)
    if names and not project_imports.own_modules(root, set(getattr(sys, "stdlib_module_names", ()))):
        for name in sorted(names):
            with contextlib.suppress(Exception):
                importlib.import_module(name)
        gc.freeze()  # Or each fork's collector would copy all of their pages.


def _too_slow(order: Message) -> str:
    return f"was not read within {order['timeout']:g} s (definition_timeout); move slow work into a block"


class _Printed(io.TextIOWrapper):
    """Drops what is written, and notes the first line of the project that wrote."""

    def __init__(self, root: str) -> None:
        super().__init__(open(os.devnull, "wb"), encoding="utf-8")  # noqa: SIM115
        self.place: tuple[str, int] | None = None
        self._root = root
        self._count = 0

    def write(self, text: str) -> int:
        caller = sys._getframe(1)
        if self.place is None and is_the_projects(caller.f_code.co_filename, self._root):
            self.place = caller.f_code.co_filename, caller.f_lineno
        self._count += len(text)
        if self._count > _MAX_PRINTED:
            raise Interrupted(f"printed more than {_MAX_PRINTED:,} characters while it was read")
        return len(text)


def _read(order: Message, file: str, answer: Any, ending: int, lifeline: int) -> NoReturn:
    pid, root, is_late = os.getpid(), os.path.realpath(order["root"]), []

    def interrupt(*_: Any) -> None:
        is_late.append(True)
        raise Interrupted(_too_slow(order))

    try:
        os.setpgid(0, 0)
        process_tree.die_with(lifeline)
        os.dup2(1, 2)
        os.chdir(root)
        project_imports.install(root, order["root"], None, project_imports.loaded_modules())
        inputs = Inputs(root)
        state.refuse("tocsin.state can be used only in a block, and not while a pipeline is defined")
        sys.stdout = sys.stderr = printed = _Printed(root)
        signal.signal(signal.SIGALRM, interrupt)
        signal.setitimer(signal.ITIMER_REAL, order["timeout"])
        report = report_of(root, file)
        signal.setitimer(signal.ITIMER_REAL, 0)
        report.update(inputs=inputs.fingerprints(), printed=printed.place, imported=preloadable())
        if os.getpid() == pid:  # The file may have forked.
            answer.write(encode({**report, "is_transient": bool(is_late)}))
            answer.flush()
            os.write(ending, b".")
    finally:
        os._exit(1)
