"""A worker ends as a Python program does: threads are joined, exit handlers run, objects are finalized."""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import gc
import os
import sys
import threading
import time
from collections.abc import Callable
from importlib.machinery import ExtensionFileLoader
from itertools import islice
from os import _exit  # A block may patch what `os` has.
from types import ModuleType
from typing import Any, NoReturn

from tocsin.runner import process_tree

_SILENT_SECONDS = 10
_SETTLING_SECONDS = 0.5
_flush_c_streams = ctypes.CDLL(None).fflush
_exit_interpreter = ctypes.pythonapi.Py_Exit

diverted: Callable[[str], object] | None = None  # Takes the notes, where descriptor 2 is not the log.


def finish_work() -> None:
    """Wait for the threads, pools and child processes that Python waits for, and run the exit handlers."""
    reminder = threading.Timer(_SILENT_SECONDS, _name_threads) if threading.active_count() > 1 else None
    if reminder:
        reminder.daemon = True
        reminder.start()
    threading._shutdown()  # type: ignore[attr-defined]
    if reminder:
        reminder.cancel()
        reminder.join()
    atexit._run_exitfuncs()


def _name_threads() -> None:
    others = (each for each in threading.enumerate() if each is not threading.main_thread())
    note(f"[tocsin] Waiting for these threads: {', '.join(each.name for each in others if not each.daemon)}")


def leave(code: int, inherited_modules: int) -> NoReturn:
    """Tearing the interpreter down takes longer than most blocks, so it is skipped where it would do nothing.

    Objects from before the block are frozen, and so are not looked at.
    """
    flush()
    if (
        threading.active_count() > 1
        or any(_may_have_exit_handlers(*each) for each in _modules_after(inherited_modules))
        or _has_finalizers()
    ):
        _let_native_threads_settle()
        gc.unfreeze()
        _exit_interpreter(code)
    # What the project's modules hold may have a destructor in a preloaded library's compiled code.
    for namespace, loader in _modules_after(inherited_modules):
        if loader.__module__.startswith("tocsin."):
            namespace.clear()
    vars(sys.modules["__main__"]).clear()
    gc.collect()
    _exit(code)


def _let_native_threads_settle() -> None:
    """Arrow's may still be letting go of Python objects, and abort the process if that meets the teardown."""
    until, calm_looks = time.monotonic() + _SETTLING_SECONDS, 0
    while calm_looks < 2 and time.monotonic() < until:
        time.sleep(0.001)  # They need the GIL.
        calm_looks = 0 if process_tree.has_busy_threads() else calm_looks + 1


def _has_finalizers() -> bool:
    objects = gc.get_objects()
    kinds = {kind for kind in set(map(type, objects)) if hasattr(kind, "__del__")}
    try:
        return any(kind.__module__ != "_io" for kind in kinds) or (
            bool(kinds) and any(type(each) in kinds and not each.closed for each in objects)
        )
    except ValueError:  # A stream that was detached cannot say whether it is closed.
        return True


def _may_have_exit_handlers(namespace: dict[str, Any], loader: type) -> bool:
    """Compiled code may register them with the C library. The standard library's does not."""
    return loader is ExtensionFileLoader and "/lib-dynload/" not in namespace["__loader__"].path


def _modules_after(count: int) -> list[tuple[dict[str, Any], type]]:
    """The namespace of each, and the type of its loader."""
    new = list(islice(reversed(sys.modules.values()), max(0, len(sys.modules) - count)))
    return [(vars(each), type(vars(each).get("__loader__"))) for each in new if type(each) is ModuleType]


def flush() -> None:
    for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
        with contextlib.suppress(Exception):
            stream.flush()  # type: ignore[union-attr]
    _flush_c_streams(None)


def note(text: str) -> None:
    """Add a line to the log, wherever the block has pointed its streams."""
    flush()
    if diverted:
        diverted(f"{text}\n")
        return
    with contextlib.suppress(OSError):
        os.write(2, f"{text}\n".encode(errors="backslashreplace"))
