"""A worker: one process that executes a chain of one run's blocks, and then exits."""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import faulthandler
import gc
import importlib
import io
import os
import signal
import socket
import sys
import threading
import traceback
from typing import Any, NoReturn

from tocsin.runner import command_block, context, items, outputs, process_tree, project_imports, python_blocks
from tocsin.runner.calls import Link
from tocsin.runner.channel import Message
from tocsin.runner.errors import BlockError
from tocsin.runner.idle_spare import take_pages_ahead

# Libraries that are slow to import and safe to fork once imported.
PRELOADABLE: tuple[str, ...] = ("numpy", "pandas", "pyarrow", "requests", "scipy", "sklearn", "sqlalchemy")
# And parts of them that load only when they are first used.
PRELOADABLE += ("pandas.io.formats.csvs", "pyarrow.pandas_compat", "pyarrow.parquet", "scipy.stats")
_MAX_ERROR_LENGTH = 2000
_HERE = os.path.dirname(__file__)
_flush_c_streams = ctypes.CDLL(None).fflush


class Stopped(BaseException):
    """Raised in a block that is cancelled or timed out, so that its `finally` clauses run."""


def work(channel: int, output: int, lifeline: int) -> NoReturn:
    # A group, not a session: Linux may share the cores by session, which would leave the server next to none.
    os.setpgid(0, 0)
    process_tree.die_with(lifeline)
    process_tree.adopt_orphans()
    _redirect_output(output)
    faulthandler.enable(2)  # A segmentation fault leaves its traceback in the log.
    os.set_inheritable(channel, False)
    os.set_inheritable(lifeline, True)
    signal.signal(signal.SIGTERM, _raise_stopped)
    os.register_at_fork(after_in_child=lambda: signal.signal(signal.SIGTERM, signal.SIG_DFL))
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed()  # Or every run would draw the fork-server's numbers.
    root, pid = None, os.getpid()
    link = Link.open(socket.socket(fileno=channel))
    store = outputs.Store()
    try:
        take_pages_ahead(channel)
        while (message := link.next_order()) and message["op"] == "run":
            root = root or _enter_project(message["job"]["built_ins"]["repo_path"])
            report = _execute(message["job"], root, store, lifeline)
            _flush()
            if os.getpid() != pid:
                os._exit(0)  # The block forked, and this is the copy.
            link.send({"event": "finished", "imported": _preloadable(), **report})
        del store
        _shut_down()
    except Stopped as stop:
        _print_traceback(stop)
        os.kill(os.getpid(), signal.SIGTERM)  # So that the exit status tells the cause.
    except Exception as error:
        _print_traceback(error)
        os._exit(1)
    finally:
        _flush()
        os._exit(0)


def _enter_project(path: str) -> str:
    """Not done ahead of the first block: a deployment may have replaced the folder, or the link to it."""
    root = os.environ["PWD"] = os.path.realpath(path)
    project_imports.install(root)
    return root


def _execute(job: Message, root: str, store: outputs.Store, lifeline: int) -> Message:
    try:
        os.chdir(root)
    except OSError as error:
        return {"error": f"cannot enter the project folder {root}: {error.strerror}"}
    try:
        context.take_items(job, store)
        kind = job["block"]["kind"]
        if kind == "command":
            value = command_block.run(job, store, lifeline)
        elif kind == "function":
            value = python_blocks.run_function(job, store)
        elif kind == "runner":
            value = importlib.import_module(f"tocsin.runner.{job['block']['runner']['module']}").run(
                {**job, "lifeline": lifeline}, store
            )
        else:
            value = python_blocks.run_mage_block(job, store)
        return _report(job, store, value)
    except Stopped:
        raise
    except BlockError as error:
        cause = str(error)
        _note(cause)
    except BaseException as error:
        if isinstance(error, SystemExit) and error.code in (0, None):
            return _report(job, store, [] if job["block"]["max_items"] else None)
        _print_traceback(error)
        cause = "".join(traceback.format_exception_only(type(error), error)).strip()
    return {"error": cause[:_MAX_ERROR_LENGTH]}


def _report(job: Message, store: outputs.Store, value: Any) -> Message:
    """Store the value, and sum up for the server what it needs to know of it."""
    block = job["block"]
    summary: Message = {"outcome": bool(value)} if block["has_outcome"] else {}
    if block["is_sensor"] and not summary["outcome"]:
        return {"summary": summary}
    is_mage, limit = block["kind"] == "mage", block["max_items"]
    if not limit:
        output = store.save(job, None if is_mage and block["is_sensor"] else value)
        return {"output": output, "summary": summary or None}
    found = (
        items.of_mage_outputs(python_blocks.mage_outputs(value), limit)
        if is_mage
        else items.of_output(value, limit)
    )
    # Each item is also stored alone, so that the block that takes it need not load them all.
    output = store.save(job, value, ((item.value, item.keywords) for item in found))
    summary["items"] = [(item.label, offset) for item, offset in zip(found, store.offsets)]
    return {"output": output, "summary": summary}


def _raise_stopped(*_: Any) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    raise Stopped("the process received SIGTERM")


def _redirect_output(output: int) -> None:
    """Both streams go down one pipe, so that the log keeps their order."""
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.close(output)
    sys.stdout = sys.__stdout__ = _text_stream(1)  # type: ignore[misc]
    sys.stderr = sys.__stderr__ = _text_stream(2)  # type: ignore[misc]


def _text_stream(descriptor: int) -> io.TextIOWrapper:
    return open(descriptor, "w", buffering=1, encoding="utf-8", errors="backslashreplace", closefd=False)


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
        with contextlib.suppress(Exception):
            stream.flush()  # type: ignore[union-attr]
    _flush_c_streams(None)


def _note(text: str) -> None:
    _flush()
    with contextlib.suppress(OSError):
        os.write(2, f"{text}\n".encode(errors="backslashreplace"))


def _print_traceback(error: BaseException) -> None:
    """Show the user's frames, without ours and the import system's around them."""
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [
        frame
        for frame in report.stack
        if not frame.filename.startswith((_HERE, "<frozen importlib")) and frame.name != "import_module"
    ]
    _note("".join(report.format()).replace(f"{__name__}.Stopped:", "[tocsin] Stopped:").rstrip())


def _preloadable() -> list[str]:
    return [
        name for name in PRELOADABLE if "-packages" in str(getattr(sys.modules.get(name), "__file__", ""))
    ]


def _shut_down() -> None:
    """What an interpreter does for user code at exit, without the slow teardown of every library."""
    threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()
    project_imports.unload()
    gc.collect()  # Files that the project's modules left open get flushed.
