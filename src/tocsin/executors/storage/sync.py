"""Keeps a bucket in step with what blocks write and read, in threads that the dispatcher never waits for.

Workers know only files. A log is uploaded as it grows, an output before its block is reported as
finished, and an input is downloaded when a block asks for it.
"""

import logging
import os
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from tocsin.executors.messages import as_data, from_data
from tocsin.executors.protocol import Event, Exited, Finished, InputWanted, Restartable
from tocsin.executors.storage.bucket import Bucket, StorageError
from tocsin.executors.storage.log_uploads import LogUploads
from tocsin.executors.storage.run_files import RunFiles
from tocsin.model.resources import Reservation
from tocsin.runner.channel import Message

log = logging.getLogger(__name__)

PATIENCE_SECONDS = 60.0
_PAUSE_SECONDS = 1.0
_Order = Callable[[], None]


@dataclass
class _Process:
    folder: str = ""  # Its run's.
    log_file: str = ""
    is_logging: bool = False
    in_transit: list[Event] = field(
        default_factory=list
    )  # Taken from the inner executor, and not dealt with.
    output_file: str = ""
    chores: SimpleQueue[Callable[[], None] | None] = field(default_factory=SimpleQueue)
    is_stopping: bool = False
    deferred: dict[str, Any] | None = None  # A job that waits for its log.
    news: threading.Condition = field(default_factory=threading.Condition)


class BucketBacked:
    """An executor around another. Each process has a thread that passes its events on, in order."""

    def __init__(self, inner: Restartable, files: RunFiles, bucket: Bucket, wake: Callable[[], None]) -> None:
        self._inner = inner
        self._files = files
        self._bucket = bucket
        self._wake = wake
        self._logs = LogUploads(files, bucket)
        self._processes: dict[int, _Process] = {}
        self._copies: dict[str, set[str]] = {}  # By run folder, the files that are also in the bucket.
        self._ready: deque[tuple[int, Event | _Order]] = deque()

    def run(self, process: int, job: dict[str, Any], log_file: str) -> None:
        if (state := self._processes.get(process)) is None:
            return
        if not state.folder:
            state.folder = os.path.dirname(log_file)
            self._copies.setdefault(state.folder, set())
        state.log_file, state.output_file, state.is_logging = log_file, job["output_file"], True
        self._logs.begin(log_file)
        state.deferred = job | {"inputs": [source | {"is_remote": True} for source in job["inputs"]]}
        if job.get("is_continued") and not os.path.exists(log_file):
            state.chores.put(partial(self._bring_log_back, process, state))
        else:
            self._begin(process, state)

    def stop(self, process: int) -> None:
        if state := self._processes.get(process):
            self._begin(process, state)
            _give_up(state)
        self._inner.stop(process)

    def take_events(self) -> list[Event]:
        events = []
        for event in self._inner.take_events():
            if state := self._processes.get(event.process):
                self._take_in(state, event)
            else:
                events.append(event)
        for process, item in (self._ready.popleft() for _ in range(len(self._ready))):
            if process not in self._processes:
                continue
            if callable(item):
                item()
                continue
            events.append(item)
            self._processes[process].in_transit.pop(0)
            if isinstance(item, Exited):
                self._forget(process)
        return events

    def close(self) -> None:
        self._inner.close()
        for process in list(self._processes):
            self._forget(process)
        self._logs.flush()

    def blocked_reason(self, reservation: Reservation) -> str | None:
        return self._inner.blocked_reason(reservation)

    def reserve(self, reservation: Reservation) -> int:
        return self._follow(self._inner.reserve(reservation))

    def reply(self, process: int, call: int, answer: dict[str, Any]) -> None:
        self._inner.reply(process, call, answer)

    def release(self, process: int) -> None:
        self._inner.release(process)

    def extend_lease(self, until: float) -> None:
        self._inner.extend_lease(until)

    def maintain(self) -> None:
        self._inner.maintain()

    def outlives_restart(self, process: int) -> bool:
        return self._inner.outlives_restart(process)

    def hand_over(self) -> Message:
        """Transfers that are under way are made again."""
        self._logs.flush()
        processes = [
            {"process": process, "log": state.log_file, "output": state.output_file, "job": state.deferred}
            | {"in_transit": list(map(as_data, state.in_transit))}
            for process, state in self._processes.items()
        ]
        copies = {folder: list(files) for folder, files in self._copies.items()}
        return {"inner": self._inner.hand_over(), "processes": processes, "copies": copies}

    def take_over(self, state: Message) -> None:
        self._inner.take_over(state["inner"])
        self._copies = {folder: set(files) for folder, files in state["copies"].items()}
        for each in state["processes"]:
            followed = self._processes[self._follow(process := each["process"])]
            followed.log_file, followed.output_file = each["log"], each["output"]
            followed.folder, followed.is_logging = os.path.dirname(each["log"]), bool(each["log"])
            if each["job"]:
                self.run(process, each["job"], each["log"])
            elif each["log"]:
                self._logs.begin(each["log"])
            for event in map(from_data, each["in_transit"]):
                self._take_in(followed, event)

    def _take_in(self, state: _Process, event: Event) -> None:
        state.in_transit.append(event)
        state.chores.put(partial(self._pass_on, state, event))

    def _begin(self, process: int, state: _Process) -> None:
        if job := state.deferred:
            state.deferred = None
            self._inner.run(process, job, state.log_file)

    def _answer(self, state: _Process, event: InputWanted, error: str | None) -> None:
        state.in_transit.pop(0)
        self._inner.reply(event.process, event.call, {"error": error})

    def _follow(self, process: int) -> int:
        state = self._processes[process] = _Process()
        threading.Thread(target=_do_chores, args=[state], name="tocsin-bucket", daemon=True).start()
        return process

    def _forget(self, process: int) -> None:
        state = self._processes.pop(process)
        _give_up(state)
        if all(other.folder != state.folder for other in self._processes.values()):
            state.chores.put(partial(_delete, self._copies.pop(state.folder, set())))
        if state.is_logging:
            self._logs.end(state.log_file)
        state.chores.put(None)

    def _deliver(self, process: int, item: Event | _Order) -> None:
        self._ready.append((process, item))
        self._wake()

    def _bring_log_back(self, process: int, state: _Process) -> None:
        self._insist(state, partial(self._bucket.download, self._files.key(state.log_file), state.log_file))
        self._deliver(process, partial(self._begin, process, state))

    def _pass_on(self, state: _Process, event: Event) -> None:
        if isinstance(event, InputWanted):
            download = partial(self._bucket.download, self._files.key(event.file), event.file)
            error = self._transfer(state, event.file, download)
            self._deliver(event.process, partial(self._answer, state, event, error))
            return
        if isinstance(event, Finished | Exited) and state.is_logging:
            state.is_logging = False
            uploaded = self._logs.end(state.log_file)
            if isinstance(event, Finished):
                event = self._with_output_stored(state, event, state.output_file)
            uploaded()
        self._deliver(event.process, event)

    def _with_output_stored(self, state: _Process, event: Finished, file: str) -> Finished:
        if event.error is not None or event.output is not None or not os.path.exists(file):
            return event
        if error := self._transfer(state, file, partial(self._bucket.put, self._files.key(file), Path(file))):
            return replace(event, error=f"its output cannot be stored: {error}", summary=None)
        return event

    def _transfer(self, state: _Process, file: str, request: Callable[[], None]) -> str | None:
        self._copies.get(state.folder, set()).add(file)
        return self._insist(state, request)

    def _insist(self, state: _Process, request: Callable[[], None]) -> str | None:
        """What went wrong, if the request still fails after a while. A stop does not wait for it."""
        outcome: list[str | None] = []

        def try_for_a_while() -> None:
            deadline, error = time.monotonic() + PATIENCE_SECONDS, None
            while not state.is_stopping:
                try:
                    request()
                except StorageError as failure:
                    if error != str(failure):
                        log.warning("A block is waiting for storage: %s", failure)
                    error = str(failure)
                else:
                    error = None
                if error is None or time.monotonic() >= deadline:
                    break
                time.sleep(_PAUSE_SECONDS)
            with state.news:
                outcome.append(error)
                state.news.notify_all()

        threading.Thread(target=try_for_a_while, name="tocsin-bucket", daemon=True).start()
        with state.news:
            state.news.wait_for(lambda: outcome or state.is_stopping)
        return "the block was stopped" if state.is_stopping else outcome[0]


def _do_chores(state: _Process) -> None:
    while chore := state.chores.get():
        chore()


def _give_up(state: _Process) -> None:
    with state.news:
        state.is_stopping = True
        state.news.notify_all()


def _delete(files: set[str]) -> None:
    for file in files:
        with suppress(OSError):
            os.unlink(file)
            os.rmdir(os.path.dirname(file))
