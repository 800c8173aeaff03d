"""Notices when a block starts another program, which reads the project folder and not the run's version."""

from __future__ import annotations

import _posixsubprocess
import functools
import os
import subprocess
import sys
from collections.abc import Callable
from typing import Any

_BOOT = sys.modules["__main__"]
_started: list[object] = []


def watch() -> None:
    subprocess.Popen.__init__, os.system, _posixsubprocess.fork_exec = _WATCHED  # type: ignore[method-assign]


def take() -> bool:
    """Whether there has been one since the last call."""
    has_any = bool(_started)
    _started.clear()
    return has_any


def _noting(start: Callable[..., Any]) -> Any:
    @functools.wraps(start)
    def noting(*arguments: Any, **options: Any) -> Any:
        # A child of `multiprocessing` imports the main module, and ours gives it the version.
        caller = sys._getframe(1).f_globals.get("__name__")
        if not _started and (caller != "multiprocessing.util" or sys.modules["__main__"] is not _BOOT):
            _started.append(start)
        return start(*arguments, **options)

    return noting


_WATCHED = _noting(subprocess.Popen.__init__), _noting(os.system), _noting(_posixsubprocess.fork_exec)
