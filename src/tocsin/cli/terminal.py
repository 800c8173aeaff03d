"""Lending this command's terminal to the blocks that stop in a debugger, one at a time."""

import contextlib
import json
import os
import selectors
import signal
import socket
import stat
import sys
import termios
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from tempfile import TemporaryDirectory, gettempdir
from typing import Any

from tocsin.cli import output
from tocsin.engine.dispatcher.dispatcher import Dispatcher
from tocsin.executors.protocol import Event, Exited, Finished
from tocsin.model.run import Summary
from tocsin.operations.local_run import Hook
from tocsin.runner import process_tree

# A block that steps keeps its turn this long. A step may wait for a child run that has a breakpoint too.
_STEP_SECONDS = 5
_LONGEST_FOLDER = 70  # A socket's whole path holds about 100 bytes.


class QuitError(KeyboardInterrupt):
    """The user has quit the debugger, which ends the run as Ctrl-C does."""


@dataclass(eq=False)
class _Session:
    connection: socket.socket
    unparsed: bytes = b""
    prompt: dict[str, Any] = field(default_factory=dict)  # Its latest request.
    is_asking: bool = False


def _can_be_typed_at(takes_a_pipe: bool) -> bool:
    try:
        return os.isatty(0) or (takes_a_pipe and not stat.S_ISCHR(os.fstat(0).st_mode))
    except OSError:
        return False


class Terminal(Hook):
    """While any block is in a debugger, the run's clocks stand still, and no other's failure stops it."""

    def __init__(self, on_error: bool, takes_a_pipe: bool, screen: int, wake: Callable[[], None]) -> None:
        self._on_error = on_error
        self._screen = screen
        self._wake = wake
        is_short = len(os.fsencode(gettempdir())) < _LONGEST_FOLDER
        # Only this user may enter it.
        self._folder = TemporaryDirectory(prefix="tocsin-", dir=None if is_short else "/tmp")
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(f"{self._folder.name}/debugger")
        self._listener.listen(socket.SOMAXCONN)
        self._address = self._listener.getsockname() if _can_be_typed_at(takes_a_pipe) else None
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._listener, selectors.EVENT_READ)
        self._sessions: list[_Session] = []
        self._holder: _Session | None = None
        self._held_until = 0.0
        self._has_quit = self._is_let_go = False
        self._lock = threading.Lock()  # For what follows, which the dispatcher's thread uses too.
        self._still_since: float | None = None
        self._stood_still = 0.0
        self._last_run = 0  # The newest that is being debugged.
        self._runs: dict[int, int] = {}  # By process.
        self._held_back: list[Event] = []

    def close(self) -> None:
        self._selector.close()
        self._listener.close()
        for session in self._sessions:
            session.connection.close()
        self._folder.cleanup()

    def on_job(self, process: int, job: dict[str, Any]) -> dict[str, Any]:
        run = self._runs[process] = job["built_ins"]["pipeline_run_id"]
        return job | {"debugger": {"address": self._address, "on_error": self._on_error, "run": run}}

    def on_events(self, events: list[Event]) -> list[Event]:
        events, self._held_back, passed = self._held_back + events, [], list[Event]()
        for event in events:
            has_failed = isinstance(event, Exited) or (
                isinstance(event, Finished) and event.error is not None
            )
            # A later run may be a child that the block in the debugger waits for.
            if has_failed and not self._is_let_go and 0 < self._runs.get(event.process, 0) <= self._last_run:
                self._held_back.append(event)
            elif has_failed and self._has_quit and isinstance(event, Finished):
                passed.append(replace(event, summary=(event.summary or Summary()) | Summary(is_final=True)))
            else:
                passed.append(event)
        return passed

    def step(
        self, dispatcher: Dispatcher, now: datetime, step: Callable[[datetime], datetime | None]
    ) -> datetime | None:
        self._count_time()
        with self._lock:
            seconds, self._stood_still = self._stood_still, 0.0
        if seconds:
            dispatcher.on_jump(timedelta(seconds=seconds))
        return step(now)

    def is_wanted(self, seconds: float) -> bool:
        """Waits that long, at most, for a block whose turn it is to ask."""
        if self._next() is None:
            self._listen(seconds)
        return self._next() is not None

    def lend(self) -> None:
        """Returns when the block has left its prompt."""
        if (session := self._next()) is None:
            return
        if self._has_quit:
            raise QuitError
        if session is not self._holder:
            output.say(output.text(f"Debugging {session.prompt['block']}", "bold"), stderr=self._screen == 2)
        self._holder, self._held_until, session.is_asking = session, float("inf"), False
        sys.stdout.flush()
        with _modes_restored(), _signals_passed_to(session.prompt), contextlib.suppress(ConnectionError):
            socket.send_fds(session.connection, [b"."], [0, self._screen])
            while self._held_until == float("inf") and self._holder:
                self._listen(None)

    def let_go(self) -> None:
        """The run is being cancelled, so nothing may be held back."""
        self._is_let_go = True

    def _next(self) -> _Session | None:
        holder = self._holder
        if holder and (holder.is_asking or time.monotonic() < self._held_until):
            return holder if holder.is_asking else None
        return next((each for each in self._sessions if each.is_asking), None)

    def _listen(self, seconds: float | None) -> None:
        for key, _ in self._selector.select(seconds):
            if key.data:
                self._receive(key.data)
            else:
                self._sessions.append(session := _Session(self._listener.accept()[0]))
                self._selector.register(session.connection, selectors.EVENT_READ, session)
        self._count_time()

    def _receive(self, session: _Session) -> None:
        data = b""
        with contextlib.suppress(ConnectionError):
            data = session.connection.recv(65536)
        *lines, session.unparsed = (session.unparsed + data).split(b"\n")
        for message in map(json.loads, lines):
            if message["event"] == "prompt":
                session.prompt, session.is_asking = message, True
            elif message["event"] == "stepping":
                self._held_until = time.monotonic() + _STEP_SECONDS
            elif message["event"] == "quit":
                raise QuitError
            else:
                self._has_quit = True
        if not data:
            self._selector.unregister(session.connection)
            session.connection.close()
            self._sessions.remove(session)
            self._holder = None if session is self._holder else self._holder
            self._count_time()
            self._wake()

    def _count_time(self) -> None:
        with self._lock:
            now = time.monotonic()
            self._stood_still += now - (self._still_since or now)
            self._still_since = now if self._sessions else None
            self._last_run = max((each.prompt.get("run", 0) for each in self._sessions), default=0)


@contextlib.contextmanager
def _modes_restored() -> Iterator[None]:
    """A block that is killed at its prompt leaves the terminal without its echo."""
    if not os.isatty(0):
        yield
        return
    modes = termios.tcgetattr(0)
    termios.tcsetattr(0, termios.TCSANOW, modes)  # Which stops a job in the background until its `fg`.
    try:
        yield
    finally:
        with contextlib.suppress(termios.error):
            termios.tcsetattr(0, termios.TCSANOW, modes)


@contextlib.contextmanager
def _signals_passed_to(prompt: dict[str, Any]) -> Iterator[None]:
    """The terminal sends Ctrl-C and Ctrl-Z to this process alone."""

    def interrupt(*_: object) -> None:
        if prompt["is_main_thread"]:  # Only that one would hear it.
            process_tree.send(prompt["pid"], signal.SIGINT)

    def suspend(*_: object) -> None:
        process_tree.send(prompt["pid"], signal.SIGSTOP)
        with _modes_restored():
            signal.raise_signal(signal.SIGSTOP)
        process_tree.send(prompt["pid"], signal.SIGCONT)

    usual = {signal.SIGINT: signal.signal(signal.SIGINT, interrupt)}
    usual[signal.SIGTSTP] = signal.signal(signal.SIGTSTP, suspend)
    try:
        yield
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)
