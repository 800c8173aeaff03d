"""pdb in a block. A worker has no terminal, so for each prompt it borrows that of `tocsin run`.

Without one to borrow, as under a server, a breakpoint is passed over. Left alone, pdb would read the end of
its input and quit, which a block may swallow, and which some versions of Python report as success.
"""

from __future__ import annotations

import contextlib
import os
import socket
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import FrameType, ModuleType, TracebackType
from typing import Any

from tocsin.runner import ending, masking, raised
from tocsin.runner.channel import Message, encode
from tocsin.runner.errors import Skip

_OURS = (os.path.dirname(os.path.dirname(__file__)) + os.sep, "<frozen ")
_MAX_SHOWN = 2000
_STANDARD = os.path.dirname(os.__file__) + os.sep

_job: Message = {}  # The one in progress, if someone attends it.
_sessions: dict[tuple[int, int], _Session] = {}  # By process and thread.
_passed_over: set[tuple[str, int]] = set()


def watch() -> None:
    """Importing pdb takes longer than most blocks, so it is adapted only once something does."""
    if "pdb" in sys.modules:
        _adapt(sys.modules["pdb"])
    else:
        sys.meta_path.insert(0, _Finder())


def attended(compute: Callable[..., Any]) -> Callable[..., Any]:
    """For a job whose `debugger` says where to ask for the terminal."""

    def compute_attended(job: Message, *others: Any) -> Any:
        _job.update(job)
        pid = os.getpid()
        try:
            value = compute(job, *others)
        except (Exception, SystemExit) as error:
            is_skip = isinstance(raised.asked_for(error), Skip)
            if job["debugger"]["on_error"] and os.getpid() == pid and not is_skip:
                _post_mortem(error)
            raise
        finally:
            _end_session()
            _job.clear()
        if job["debugger"].get("shows_output") and value is not None:
            with contextlib.suppress(Exception):  # Its class may have a broken `__repr__`.
                ending.note(f"[tocsin] It returned {_shortened(masking.known.text(repr(value)))}")
        return value

    return compute_attended


def _shortened(text: str) -> str:
    return text if len(text) <= _MAX_SHOWN else f"{text[:_MAX_SHOWN]}... ({len(text):,} characters)"


class _Session:
    """Lasts from a first prompt until the block goes on without stepping."""

    def __init__(self) -> None:
        self._socket = socket.socket(socket.AF_UNIX)
        try:
            self._socket.settimeout(None)  # Whatever default the block has set.
            self._socket.connect(_job["debugger"]["address"])
        except OSError:
            self._socket.close()
            raise

    @contextlib.contextmanager
    def terminal(self) -> Iterator[None]:
        """Waits for its turn. Meanwhile the standard streams are the terminal's."""
        ending.flush()
        self.say(
            "prompt",
            block=_job["built_ins"]["block_uuid"],
            run=_job["debugger"]["run"],
            pid=os.getpid(),
            is_main_thread=threading.current_thread() is threading.main_thread(),
        )
        keyboard, screen = socket.recv_fds(self._socket, 1, 2)[1]
        streams, own = (sys.stdin, sys.stdout, sys.stderr), [os.dup(number) for number in range(3)]
        _point_streams([keyboard, screen, os.dup(screen)])
        sys.stdin, sys.stdout, sys.stderr = _unbuffered_input(), sys.__stdout__, sys.__stderr__
        try:
            yield
        finally:
            ending.flush()
            sys.stdin, sys.stdout, sys.stderr = streams
            _point_streams(own)

    def say(self, event: str, **details: Any) -> None:
        self._socket.sendall(encode({"event": event, **details}))

    def quit(self) -> None:
        """The run is cancelled, and until that arrives no more of the block may run."""
        self.say("quit")
        threading.Event().wait()

    def close(self) -> None:
        with self._socket, contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)  # A process that the block has forked may hold a copy.


def _point_streams(descriptors: list[int]) -> None:
    for number, descriptor in enumerate(descriptors):
        os.dup2(descriptor, number)
        os.close(descriptor)


def _unbuffered_input() -> Any:
    """Of commands that are piped in, those for a later prompt must stay in the pipe."""
    stream: Any = open(0, encoding="utf-8", errors="replace", closefd=False)  # noqa: SIM115
    stream._CHUNK_SIZE = 1
    return stream


def _session() -> _Session | None:
    key = os.getpid(), threading.get_ident()
    if key not in _sessions and _job and _job["debugger"]["address"]:
        with contextlib.suppress(OSError):  # It runs on another machine.
            _sessions[key] = _Session()
    return _sessions.get(key)


def _end_session() -> None:
    if session := _sessions.pop((os.getpid(), threading.get_ident()), None):
        session.close()


class _Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name) if name == "pdb" else None
        if spec is None or spec.loader is None or not str(spec.origin).startswith(_STANDARD):
            return None
        execute = spec.loader.exec_module

        def execute_and_adapt(module: ModuleType) -> None:
            execute(module)
            _adapt(module)

        spec.loader.exec_module = execute_and_adapt  # type: ignore[method-assign]
        return spec


def _adapt(pdb: Any) -> None:
    """The class itself, so that debuggers which build on it, such as ipdb, follow."""
    set_trace, interaction, stop_here = pdb.Pdb.set_trace, pdb.Pdb.interaction, pdb.Pdb.stop_here

    def set_trace_if_attended(self: Any, frame: FrameType | None = None, **options: Any) -> None:
        frame = frame or sys._getframe(1)
        if _has_own_streams(self) or _session():
            set_trace(self, frame, **options)
        else:
            _pass_over(frame)

    def interact_on_terminal(self: Any, frame: FrameType | None, traceback: Any) -> None:
        if _has_own_streams(self):
            interaction(self, frame, traceback)
        elif session := _session():
            with session.terminal():
                self.stdin, self.stdout = sys.stdin, sys.stdout
                self._user_requested_quit = False
                try:
                    interaction(self, frame, traceback)
                except SystemExit:  # How Python 3.14 quits.
                    self._user_requested_quit = True
                except ValueError:
                    if not self.stdin.closed:  # By `exit()` at the prompt.
                        raise
                    self._user_requested_quit = True
            if self._user_requested_quit and frame:
                session.quit()
            elif self._user_requested_quit:
                session.say("quit after failure")
            if frame is None or (self.stoplineno == -1 and self.returnframe is None):
                _end_session()
            else:
                session.say("stepping")
        elif frame:
            self.set_continue()

    def stop_in_users_code(self: Any, frame: FrameType) -> bool:
        """A step past the block's last line does not lead into the worker."""
        return bool(stop_here(self, frame)) and not _is_ours(frame) and any(map(_is_users, _stack(frame)))

    pdb.Pdb.set_trace, pdb.Pdb.interaction = set_trace_if_attended, interact_on_terminal
    pdb.Pdb.stop_here = stop_in_users_code


def _has_own_streams(debugger: Any) -> bool:
    """As a debugger that listens on a port has."""
    return debugger.stdin not in (sys.stdin, sys.__stdin__) and getattr(debugger.stdin, "name", None) != 0


def _pass_over(frame: FrameType) -> None:
    if (place := (frame.f_code.co_filename, frame.f_lineno)) not in _passed_over:
        _passed_over.add(place)
        ending.note(
            f"[tocsin] The breakpoint at {place[0]}:{place[1]} is passed over, since this block has no "
            "terminal. `tocsin run --local` stops there."
        )


def _post_mortem(error: BaseException) -> None:
    """In the project's innermost frame. Those of the libraries below it are a `down` away."""
    if isinstance(error, SystemExit) and error.code in (0, None):
        return
    first: TracebackType | None = error.__traceback__
    while first and not _is_users(first.tb_frame):
        first = first.tb_next
    if first is None or _session() is None:
        return
    import pdb
    import traceback

    class PostMortem(pdb.Pdb):
        def get_stack(self, *where: Any) -> tuple[list[tuple[FrameType, int]], int]:
            stack = list(traceback.walk_tb(first))
            return stack, max(range(len(stack)), key=lambda place: (_is_in_project(stack[place][0]), place))

        def print_stack_entry(self, *entry: Any, **options: Any) -> None:
            if lines:
                self.message(lines.pop())
            super().print_stack_entry(*entry, **options)

    lines = ["".join(traceback.format_exception(type(error), error, first)).rstrip()]
    debugger = PostMortem()
    debugger.reset()
    debugger.interaction(None, first)
    sys.settrace(None)


def _stack(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back


def _is_ours(frame: FrameType) -> bool:
    return frame.f_code.co_filename.startswith(_OURS)


def _is_users(frame: FrameType) -> bool:
    file = frame.f_code.co_filename
    return not _is_ours(frame) and ("-packages/" in file or not file.startswith(_STANDARD))


def _is_in_project(frame: FrameType) -> bool:
    file, root = frame.f_code.co_filename, _job["built_ins"]["repo_path"]
    return "-packages/" not in file and file.startswith((f"{root}/", f"{os.path.realpath(root)}/"))
