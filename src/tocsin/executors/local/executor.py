"""Executes blocks on this machine, in workers that a fork-server starts.

A fork-server never changes. To preload a library or change the interpreter, a successor warms up
beside it and then takes the new work, so no run waits for an import.
"""

import logging
import os
import sys
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from tocsin.executors.local.forkserver_handle import ForkServerHandle, Recipe
from tocsin.executors.messages import Orders, as_data, event_of, from_data
from tocsin.executors.protocol import Event, ExecutorSetup, Exited
from tocsin.model.resources import Reservation
from tocsin.model.settings import Settings, StartMethod
from tocsin.model.webhook import SECRET_PREFIX
from tocsin.project.settings import VARIABLES, interpreter
from tocsin.runner.channel import Message

log = logging.getLogger(__name__)

_NOT_INHERITED = {*VARIABLES, "TOCSIN_TOKEN", "TOCSIN_URL"}


def inherited_environment() -> dict[str, str]:
    """The server's, less Tocsin's own settings."""
    return {
        name: value
        for name, value in os.environ.items()
        if name not in _NOT_INHERITED and not name.startswith(("TOCSIN_VAR_", SECRET_PREFIX))
    }


class LocalExecutor(Orders):
    """Only one thread may call this. `wake` is called from others, when there are events to take."""

    def __init__(self, setup: ExecutorSetup) -> None:
        super().__init__()
        self._root = setup.root
        self._settings = setup.settings
        self._wake = setup.wake
        self._numbers = setup.numbers
        self._inbox: deque[tuple[ForkServerHandle, Message]] = deque()
        self._events: list[Event] = []
        self._unused: set[int] = set()  # Reserved, and not yet run.
        self._handles: set[ForkServerHandle] = set()
        self._seen_imported: set[str] = set()
        self._failed: set[Recipe] = set()
        self._recipe_for: tuple[Settings, Recipe] | None = None
        self._successor: ForkServerHandle | None = None
        self._current: ForkServerHandle | None = None
        self._lease_until: float | None = None
        self._usable()  # So that a fork-server is ready before the first run needs one.

    def blocked_reason(self, reservation: Reservation) -> str | None:
        return None

    def reserve(self, reservation: Reservation) -> int:
        self._unused.add(process := next(self._numbers))
        return process

    def run(self, process: int, job: dict[str, Any], log_file: str) -> None:
        is_fresh = process not in self._homes
        if is_fresh:
            # A block that is lost again and again may be what kills the fork-server, so it gets its own.
            self._homes[process] = self._start(self._plain_recipe()) if job["is_suspect"] else self._usable()
            self._homes[process].processes.add(process)
            self._unused.discard(process)
        limit = self._settings().max_log_bytes
        self._send(process, {"op": "run", "fresh": is_fresh, "job": job, "log": log_file, "log_limit": limit})

    def stop(self, process: int) -> None:
        super().stop(process)
        if process in self._unused:
            self._unused.remove(process)
            self._events.append(Exited(process, "the block was stopped before it began"))
            self._wake()

    def extend_lease(self, until: float) -> None:
        self._lease_until = until
        for handle in list(self._handles):
            handle.extend_lease(until)

    def take_events(self) -> list[Event]:
        for _ in range(len(self._inbox)):
            self._events += self._translate(*self._inbox.popleft())
        events, self._events = self._events, []
        return events

    def outlives_restart(self, process: int) -> bool:
        return True

    def hand_over(self) -> Message:
        for handle in [each for each in self._handles if not each.processes]:
            self._handles.remove(handle)
            handle.close(wait=True)
        states = {handle: handle.hand_over() for handle in self._handles}
        events = self.take_events()
        return {
            "fork_servers": [
                state | {"processes": sorted(handle.processes)} for handle, state in states.items() if state
            ],
            "events": list(map(as_data, events)),
            "imported": sorted(self._seen_imported),
        }

    def take_over(self, state: Message) -> None:
        """Those fork-servers are of the earlier version, so they end with the blocks that they have."""
        self._events += map(from_data, state["events"])
        self._seen_imported.update(state["imported"])
        for each in state["fork_servers"]:
            python, start_method, preload = each["recipe"]
            recipe = Recipe(python, start_method, tuple(preload))
            self._handles.add(handle := ForkServerHandle(recipe, self._root, {}, self._deliver, each))
            handle.processes.update(each["processes"])
            self._homes |= dict.fromkeys(each["processes"], handle)

    def maintain(self) -> None:
        wanted = self._warm_recipe()
        if (
            self._current
            and not self._successor
            and self._current.recipe != wanted
            and wanted not in self._failed
        ):
            self._successor = self._start(wanted)
        for handle in self._handles - {self._current, self._successor}:
            if not handle.processes:
                self._handles.remove(handle)
                handle.close()

    def close(self) -> None:
        for handle in self._handles:
            handle.close(wait=True)
        self._handles.clear()
        self._homes.clear()
        for collection in (self._inbox, self._events, self._unused):
            collection.clear()
        self._current = self._successor = None

    def _usable(self) -> ForkServerHandle:
        plain, current = self._plain_recipe(), self._current
        if current is None or replace(current.recipe, preload=()) != plain or current.is_outdated():
            current = self._current = self._start(plain)
            self._successor = None
        return current

    def _plain_recipe(self) -> Recipe:
        settings = self._settings()
        if self._recipe_for is None or self._recipe_for[0] is not settings:
            # System libraries on macOS are not safe to use after a fork.
            method = settings.start_method or (
                StartMethod.FORK if sys.platform == "linux" else StartMethod.SPAWN
            )
            python = interpreter(self._root, settings) or str(settings.python)
            self._recipe_for = (settings, Recipe(python, method))
        return self._recipe_for[1]

    def _warm_recipe(self) -> Recipe:
        plain, asked = self._plain_recipe(), self._settings().preload
        if plain.start_method == StartMethod.SPAWN:
            return plain
        return replace(plain, preload=tuple(sorted(self._seen_imported)) if asked is None else asked)

    def _start(self, recipe: Recipe) -> ForkServerHandle:
        environment = inherited_environment()
        if self._settings().python:  # So that a command finds the programs installed beside that Python.
            environment["PATH"] = os.pathsep.join([os.path.dirname(recipe.python), *os.get_exec_path()])
        handle = ForkServerHandle(recipe, self._root, environment, self._deliver)
        self._handles.add(handle)
        handle.extend_lease(self._lease_until)
        return handle

    def _deliver(self, sender: ForkServerHandle, message: Message) -> None:
        self._inbox.append((sender, message))
        self._wake()

    def _translate(self, sender: ForkServerHandle, message: Message) -> Iterator[Event]:
        if sender not in self._handles:
            return
        process = message.get("process", 0)
        match message["event"]:
            case "ready":
                sender.note_ready(message["files"])
                if sender is self._successor:
                    self._current, self._successor = sender, None
            case "gone":
                yield from self._lose(sender, message["cause"])
            case "exited":
                sender.processes.discard(process)
                self._homes.pop(process, None)
                yield event_of(message)
            case _:
                try:
                    self._seen_imported.update(message.get("imported", ()))
                    event = event_of(message)
                except (LookupError, TypeError, ValueError, AttributeError):
                    self._send(process, {"op": "stop", "garbled": True})
                else:
                    yield event

    def _lose(self, handle: ForkServerHandle, cause: str) -> Iterator[Event]:
        log.warning("Blocks lost their parent process: %s", cause)
        if not handle.is_ready:
            self._failed.add(handle.recipe)
        if handle is self._current:
            self._current = None
        if handle is self._successor:
            self._successor = None
        for process in sorted(handle.processes):
            del self._homes[process]
            yield Exited(process, cause, is_our_fault=not handle.could_not_start())
        handle.processes.clear()
