"""Executes blocks in the caller's own process and thread, one at a time, so that a test's patches reach them.

It calls what a worker calls. While a block waits for a child run, the child's execute within that wait.
"""

import itertools
import logging
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from io import TextIOBase
from typing import Any, TextIO, cast

from tocsin.executors.messages import event_of
from tocsin.executors.protocol import Event, ExecutorSetup, Exited, Reconsider
from tocsin.executors.variables import filled_env
from tocsin.model.errors import TocsinError
from tocsin.model.resources import Reservation
from tocsin.project.settings import is_inherited
from tocsin.runner import ending, masking, outputs, secrets, state, worker
from tocsin.runner.calls import Link
from tocsin.runner.channel import Message, decode, encode
from tocsin.runner.errors import BlockError
from tocsin.runner.log_file import LogFile

NAME = "in_process"
Env = tuple[tuple[str, str], ...]
Variables = dict[str, str | None]
Compute = Callable[[Message, outputs.Store, int], Any]

_INTERRUPT = signal.SIGURG  # Ignored by default, so one that comes late does no harm.
_DEBUGGERS = ("bdb", "pydevd", "_pydevd_bundle", "debugpy")
_REPLACED_BY_A_TASK = ("__main__", "databricks.sdk.runtime", "pyspark.dbutils")


class InProcessExecutor:
    """The dispatcher's thread gives it jobs, and the thread that calls `serve` executes them."""

    environment_keys = ("env", "python", "requirements")  # Its caller has chosen to do without the last two.

    def __init__(self, compute: Compute) -> None:
        self._compute = compute
        self._change = threading.Condition()
        self._jobs: deque[_Call] = deque()
        self._stack: list[_Call] = []  # Each but the last waits for a child run.
        self._reserved: dict[int, Reservation] = {}
        self._events: deque[Event] = deque()
        self._escaped: BaseException | None = None

    def open(self, setup: ExecutorSetup) -> "InProcessExecutor":
        self._setup = setup
        return self

    def serve(self, is_over: Callable[[], bool]) -> None:
        """`nudge` makes it ask again. What ends a test, such as Ctrl-C, goes on up from a block."""
        while True:
            with self._change:
                self._change.wait_for(lambda: self._escaped or is_over() or self._may_begin())
                if self._escaped:
                    raise self._escaped
                if is_over():
                    return
                self._stack.append(call := self._jobs.popleft())
            self._execute(call)

    def nudge(self) -> None:
        with self._change:
            self._change.notify_all()

    def is_being_debugged(self) -> bool:
        with self._change:
            frame = sys._current_frames().get(self._stack[-1].thread) if self._stack else None
        while frame and frame.f_globals.get("__name__", "").partition(".")[0] not in _DEBUGGERS:
            frame = frame.f_back
        return frame is not None

    def blocked_reason(self, reservation: Reservation) -> str | None:
        """Only the dispatcher's own calls make it blocked, so a block that was let through can start."""
        with self._change:
            waiting = {each.process for each in self._stack if each.waits or each is not self._stack[-1]}
            return "another block is executing" if self._reserved.keys() - waiting else None

    def reserve(self, reservation: Reservation) -> int:
        with self._change:
            self._reserved[process := next(self._setup.numbers)] = reservation
        return process

    def run(self, process: int, job: dict[str, Any], log_file: str) -> None:
        with self._change:
            env = self._reserved[process].environment.env
            self._jobs.append(_Call(self, process, decode(encode(job).decode()), log_file, env))
            self._change.notify_all()

    def reply(self, process: int, call: int, answer: dict[str, Any]) -> None:
        with self._change:
            for each in self._stack:
                if each.process == process:
                    each.answers[call] = decode(encode(answer).decode())
                    each.waits.discard(call)
            self._change.notify_all()

    def release(self, process: int) -> None:
        with self._change:
            self._reserved.pop(process, None)
        self._tell(Exited(process, "the block was stopped"), Reconsider())

    def stop(self, process: int) -> None:
        with self._change:
            self._jobs = deque(each for each in self._jobs if each.process != process)
            if (call := next((each for each in self._stack if each.process == process), None)) is None:
                self.release(process)
                return
            call.is_stopped = True
            if call.thread == threading.main_thread().ident and call is self._stack[-1] and not call.waits:
                signal.pthread_kill(call.thread, _INTERRUPT)
            call.waits.clear()
            self._change.notify_all()

    def extend_lease(self, until: float) -> None:
        """Its blocks cannot outlive this process."""

    def take_events(self) -> list[Event]:
        return [self._events.popleft() for _ in range(len(self._events))]

    def maintain(self) -> None:
        """It keeps nothing up."""

    def close(self) -> None:
        self._jobs.clear()

    def ask(self, call: "_Call", request: Message) -> Message:
        number = request["call"]

        def has_ended() -> bool:
            return (number in call.answers or call.is_stopped) and self._stack[-1] is call

        event = event_of({**request, "process": call.process})
        if request["event"] == "wait":
            with self._change:
                call.waits.add(number)
            self._tell(event, Reconsider())
            self.serve(has_ended)
        else:
            self._tell(event)
            with self._change:
                self._change.wait_for(lambda: number in call.answers or call.is_stopped)
        if call.is_stopped:
            raise worker.Stopped("the block was stopped")
        return call.answers.pop(number)

    def _may_begin(self) -> bool:
        return bool(self._jobs and (not self._stack or self._stack[-1].waits))

    def _tell(self, *events: Event) -> None:
        self._events += events
        self._setup.wake()

    def _execute(self, call: "_Call") -> None:
        job, report, call.thread = call.job, None, threading.get_ident()
        log = LogFile(call.log_file, self._setup.settings().max_log_bytes, job["is_continued"])

        def compute(job: Message, store: outputs.Store, lifeline: int) -> Any:
            try:
                with variables_set_by(lambda: _enter_environment(call)) as replaced, _interruptible(call):
                    call.replaced_variables = replaced
                    return self._compute(job, store, lifeline)
            except BaseException as error:
                if _ends_the_test(error):
                    self._escaped = self._escaped or error
                raise

        try:
            with _as_a_worker(call), _logging_to(log), suppress(worker.Stopped):
                root = os.path.realpath(job["built_ins"]["repo_path"])
                report = worker.execute(job, root, outputs.Store(), -1, compute)
        finally:
            log.close()
            with self._change:
                self._stack.remove(call)
                self._change.notify_all()
            if report is None or call.is_stopped:
                self.release(call.process)
            elif not self._escaped:
                finished = {"event": "finished", "process": call.process, **report}
                self._tell(event_of(decode(encode(finished).decode())))


class _Call(Link):
    """A job, and the link that its block finds."""

    def __init__(
        self, executor: InProcessExecutor, process: int, job: Message, log_file: str, env: Env
    ) -> None:
        self.pid, self.job, self.stored_secrets = os.getpid(), job, {}
        self.process, self.log_file, self.env = process, log_file, env
        self.outer: Link | None = None
        self.replaced_variables = Variables()
        self.answers: dict[int, Message] = {}
        self.waits: set[int] = set()  # Its calls that wait for a child run.
        self.thread = 0
        self.is_stopped = False
        self._executor = executor
        self._call_numbers = itertools.count(1)

    def send(self, message: Message) -> None:
        """Only secrets to mask come this way, and this process knows them already."""

    def call(self, request: Message) -> Message:
        # A block that waits for children in several threads goes on asking while the first child executes.
        if isinstance(self.outer, _Call) and self.outer.thread != self.thread != threading.get_ident():
            return self.outer.call(request)
        if request["event"] == "mask":
            return {}
        request = decode(encode({**request, "call": next(self._call_numbers)}).decode())
        return self._executor.ask(self, request)


def _ends_the_test(error: BaseException) -> bool:
    """Ctrl-C, quitting a debugger, and `pytest.fail` or a timeout of pytest's are no failure to retry."""
    packages = {kind.__module__.partition(".")[0] for kind in type(error).__mro__}
    return isinstance(error, KeyboardInterrupt) or not packages.isdisjoint(("_pytest", "bdb"))


@contextmanager
def _interruptible(call: _Call) -> Iterator[None]:
    """Only the main thread can be interrupted. In another, a timeout takes effect once the block returns."""

    def interrupt(*_: object) -> None:
        if call.is_stopped:
            raise worker.Stopped("the block was stopped")

    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            usual = signal.signal(_INTERRUPT, interrupt)
            stack.callback(signal.signal, _INTERRUPT, usual or signal.SIG_DFL)
        interrupt()
        yield


@contextmanager
def variables_set_by(change: Callable[[], object]) -> Iterator[Variables]:
    """Gives what they were, and puts only those back: a module may set others once, as it is imported."""
    before, undo = dict(os.environ), Variables()
    try:
        try:
            change()
        finally:
            names = {*before, *os.environ}
            undo |= {name: before.get(name) for name in names if before.get(name) != os.environ.get(name)}
        yield undo
    finally:
        _set_variables(undo)


def _set_variables(values: Variables) -> None:
    for name, value in values.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


def _enter_environment(call: _Call) -> None:
    """A child's block starts from the test's variables, and not from those of the blocks that wait."""
    waiting = call.outer
    while isinstance(waiting, _Call):
        _set_variables(waiting.replaced_variables)
        waiting = waiting.outer
    try:
        own = filled_env(call.env, call.job["withheld"])
    except TocsinError as error:
        raise BlockError(str(error)) from None
    _set_variables({name: None for name in os.environ if not is_inherited(name)})
    secrets.withhold(call.job)
    os.environ.update(own)
    state.keep_from_programs()


@contextmanager
def _as_a_worker(call: _Call) -> Iterator[None]:
    """What Tocsin changes of a block's process, since that is usually the block's own, is put back."""
    folder, arguments, path = os.getcwd(), sys.argv, list(sys.path)
    is_task = (call.job["block"]["runner"] or {}).get("module") == "tasks.kinds"
    modules = {name: sys.modules.get(name) for name in (_REPLACED_BY_A_TASK if is_task else ())}
    view = dict(vars(state.state))  # Of the block that waits for this one.
    call.outer, Link.current, sys.argv = Link.current, call, arguments[:1]
    try:
        yield
    finally:
        Link.current, sys.argv, sys.path[:] = call.outer, arguments, path if is_task else sys.path
        for name, module in modules.items():
            sys.modules.update({name: module}) if module else sys.modules.pop(name, None)
        vars(state.state).update(view)
        os.chdir(folder)


class _Tee(TextIOBase):
    """Writes to the log, and to where the caller's output goes. A logging handler may keep it for longer."""

    encoding = "utf-8"

    def __init__(self, log: LogFile, stream: TextIO) -> None:
        self.log: LogFile | None = log
        self._stream: TextIO = stream._stream if isinstance(stream, _Tee) else stream
        self._lock = threading.RLock()
        self.buffer = _Bytes(self)

    def write(self, text: str) -> int:
        with self._lock:
            if self.log:
                self.log.write(text.encode(errors="backslashreplace"))
        with suppress(ValueError):  # pytest has closed it.
            self._stream.write(masking.known.text(text))
        return len(text)

    def flush(self) -> None:
        with suppress(ValueError):
            self._stream.flush()

    def fileno(self) -> int:
        return self._stream.fileno()


class _Bytes:
    def __init__(self, stream: _Tee) -> None:
        self._stream = stream
        self.flush = stream.flush

    def write(self, data: bytes) -> int:
        self._stream.write(bytes(data).decode(errors="backslashreplace"))
        return len(data)


@contextmanager
def _logging_to(log: LogFile) -> Iterator[None]:
    out, errors = _Tee(log, sys.stdout), _Tee(log, sys.stderr)
    logger, notes = logging.getLogger("tocsin.block"), ending.diverted
    handlers, handler = logger.handlers, logging.StreamHandler(errors)
    handler.setFormatter(logging.Formatter("%(levelname)s %(message)s"))
    logger.handlers, ending.diverted = [handler], errors.write
    logger.setLevel(logging.INFO)
    try:
        with redirect_stdout(cast(TextIO, out)), redirect_stderr(cast(TextIO, errors)):
            yield
    finally:
        logger.handlers, ending.diverted = handlers, notes
        out.log = errors.log = None
