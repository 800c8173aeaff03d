"""Executes blocks on this machine, in workers that fork-servers start: one for each environment in use.

A fork-server never changes. To preload a library, a successor warms up beside it and then takes the
new work, so no run waits for an import.
"""

import logging
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

from tocsin.executors.local.demand import ROUND_SECONDS
from tocsin.executors.local.forkserver_handle import ForkServerHandle, Recipe
from tocsin.executors.local.interpreters import Interpreter, Interpreters, Pending
from tocsin.executors.local.memory import MemoryLedger
from tocsin.executors.local.virtualenvs import BuildError
from tocsin.executors.messages import Orders, as_data, event_of, from_data, storable
from tocsin.executors.protocol import Event, ExecutorSetup, Exited, Reconsider
from tocsin.executors.variables import filled_env, with_programs_of
from tocsin.model.environment import KEYS, PROJECT_ENVIRONMENT, Environment
from tocsin.model.errors import TocsinError
from tocsin.model.resources import Reservation
from tocsin.model.settings import StartMethod
from tocsin.project.settings import inherited_environment
from tocsin.runner.channel import Message
from tocsin.runner.log_file import LogFile

log = logging.getLogger(__name__)

IDLE_SECONDS = 600
MOST_IDLE = 8
_REVIEW_SECONDS = 1
_Key = tuple[Interpreter, tuple[tuple[str, str], ...]] | None  # With its variables. None is the project's.


@dataclass
class _Warm:
    """The fork-servers of one environment."""

    interpreter: Interpreter
    variables: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    current: ForkServerHandle | None = None
    successor: ForkServerHandle | None = None
    imported: set[str] = field(default_factory=set)
    failed: set[Recipe] = field(default_factory=set)
    used_at: float = 0


class LocalExecutor(Orders):
    """Only one thread may call this. `wake` is called from others, when there are events to take."""

    environment_keys: ClassVar[tuple[str, ...]] = KEYS

    def __init__(self, setup: ExecutorSetup) -> None:
        super().__init__()
        self._root = setup.root
        self._settings = setup.settings
        self._wake = setup.wake
        self._numbers = setup.numbers
        self._inbox: deque[tuple[ForkServerHandle, Message]] = deque()
        self._events: list[Event] = []
        self._unused: dict[int, tuple[Environment, Interpreter | TocsinError]] = {}  # Reserved, not yet run.
        self._handles: dict[ForkServerHandle, _Warm | None] = {}  # None for one of the earlier version.
        self._interpreters = Interpreters(setup)
        self._memory = MemoryLedger(setup.settings)
        self._project = _Warm(self._interpreters.of_project())
        self._warm: dict[_Key, _Warm] = {None: self._project}
        self._lease_until: float | None = None
        self._round: threading.Timer | None = None
        self._is_round_due = False
        self._review_at = 0.0
        self._usable(self._project)  # So that a fork-server is ready before the first run needs one.

    def blocked_reason(self, reservation: Reservation) -> str | None:
        """One that can never start is let through, to fail with the cause."""
        environment, memory = reservation.environment, reservation.memory
        if memory and self._memory.refusal(memory):
            return None
        answer = self._interpreters.ask(environment) if environment.requirements else None
        if isinstance(answer, Pending):
            return answer.reason
        return self._memory.reason_to_wait(memory) if memory and not isinstance(answer, TocsinError) else None

    def reserve(self, reservation: Reservation) -> int:
        process, environment, memory = next(self._numbers), reservation.environment, reservation.memory
        refusal = self._memory.refusal(memory) if memory else None
        found = TocsinError(refusal) if refusal else self._interpreters.take(environment)
        self._unused[process] = environment, found
        if memory and isinstance(found, Interpreter) and self._memory.take(process, memory):
            self._tell(Reconsider())
        return process

    def run(self, process: int, job: dict[str, Any], log_file: str) -> None:
        is_fresh, limit = process not in self._homes, self._settings().max_log_bytes
        if is_fresh:
            try:
                self._homes[process] = self._home_for(
                    job, *self._unused.pop(process, (PROJECT_ENVIRONMENT, None))
                )
            except TocsinError as error:
                if isinstance(error, BuildError) and error.said:
                    (written := LogFile(log_file, limit, job["is_continued"])).write(error.said.encode())
                    written.close()
                self._tell(Exited(process, storable(str(error))))
                return
            self._homes[process].processes.add(process)
        if own := dict(self._homes[process].recipe.variables):  # These no longer hold the server's values.
            job = job | {"withheld": [name for name in job["withheld"] if name not in own]}
        order = {"op": "run", "fresh": is_fresh, "job": job, "log": log_file, "log_limit": limit}
        self._send(process, order | {"memory_limit": self._memory.limit_of(process)})

    def reply(self, process: int, call: int, answer: dict[str, Any]) -> None:
        self._memory.on_reply(process, call)
        super().reply(process, call, answer)

    def stop(self, process: int) -> None:
        super().stop(process)
        if self._unused.pop(process, None):
            self._tell(Exited(process, "the block was stopped before it began"))

    def extend_lease(self, until: float) -> None:
        self._lease_until = until
        for handle in list(self._handles):
            handle.extend_lease(until)

    def take_events(self) -> list[Event]:
        for _ in range(len(self._inbox)):
            self._events += self._translate(*self._inbox.popleft())
        events, self._events = self._events, []
        changes = [self._memory.give_back(each.process) for each in events if isinstance(each, Exited)]
        changes += [self._interpreters.take_news(), self._next_round()]
        return [*events, Reconsider()] if any(changes) else events

    def outlives_restart(self, process: int) -> bool:
        return True

    def hand_over(self) -> Message:
        """A build that is under way begins again, from what uv has cached."""
        self._interpreters.close()
        for handle in [each for each in self._handles if not each.processes]:
            del self._handles[handle]
            handle.close(wait=True)
        states = {handle: handle.hand_over() for handle in self._handles}
        events = self.take_events()
        return {
            "fork_servers": [
                state | {"processes": sorted(handle.processes)} for handle, state in states.items() if state
            ],
            "events": list(map(as_data, events)),
            "imported": sorted(self._project.imported),
            "memory": self._memory.hand_over(),
        }

    def take_over(self, state: Message) -> None:
        """Those fork-servers are of the earlier version, so they end with the blocks that they have."""
        self._events += map(from_data, state["events"])
        self._project.imported.update(state["imported"])
        self._memory.take_over(state.get("memory", {}))
        for each in state["fork_servers"]:
            python, start_method, preload = each["recipe"]
            variables = tuple((name, "") for name in each.get("variables", ()))
            recipe = Recipe(python, start_method, tuple(preload), variables)
            self._handles[handle := ForkServerHandle(recipe, self._root, {}, self._deliver, each)] = None
            handle.processes.update(each["processes"])
            self._homes |= dict.fromkeys(each["processes"], handle)

    def maintain(self) -> None:
        self._interpreters.end_step()
        if (now := time.monotonic()) >= self._review_at:
            self._review_at = now + _REVIEW_SECONDS
            self._memory.measure_again()
            self._end_idle(now)
        self._project.interpreter = self._interpreters.of_project()
        for warm in self._warm.values():
            wanted = self._warm_recipe(warm)
            if warm.current and not warm.successor and wanted not in (warm.current.recipe, *warm.failed):
                warm.successor = self._start(warm, wanted)
        for handle, owner in list(self._handles.items()):
            if not handle.processes and not (owner and handle in (owner.current, owner.successor)):
                del self._handles[handle]
                handle.close()
        if self._round is None and (self._memory.line or self._interpreters.demand):
            self._round = threading.Timer(ROUND_SECONDS, self._on_round_due)
            self._round.daemon = True
            self._round.start()

    def close(self) -> None:
        self._interpreters.close()
        if self._round:
            self._round.cancel()
        for handle in self._handles:
            handle.close(wait=True)
        for collection in (self._handles, self._homes, self._inbox, self._events, self._unused):
            collection.clear()
        for warm in self._warm.values():
            warm.current = warm.successor = None

    def _tell(self, event: Event) -> None:
        self._events.append(event)
        self._wake()

    def _on_round_due(self) -> None:
        self._is_round_due = True
        self._wake()

    def _next_round(self) -> bool:
        """Asking again shows which blocks still wait. A cancelled one loses its place, and its build."""
        if not self._is_round_due:
            return False
        self._round, self._is_round_due = None, False
        self._memory.line.next_round()
        self._interpreters.next_round()
        return True

    def _home_for(
        self, job: Message, environment: Environment, found: Interpreter | TocsinError | None
    ) -> ForkServerHandle:
        if isinstance(found, TocsinError):
            raise found
        self._project.interpreter, warm = self._interpreters.of_project(), self._project
        if found and environment != PROJECT_ENVIRONMENT:
            # Python and many libraries read theirs only as they load, so these are set before either does.
            variables = tuple(filled_env(environment.env, job["withheld"]).items())
            warm = self._warm.setdefault((found, variables), _Warm(found, variables))
            warm.used_at = time.monotonic()
        # A block that is lost again and again may be what kills the fork-server, so it gets its own.
        return self._start(warm, self._plain_recipe(warm)) if job["is_suspect"] else self._usable(warm)

    def _end_idle(self, now: float) -> None:
        for handle, owner in self._handles.items():
            if owner and handle.processes:
                owner.used_at = now
                if owner.interpreter.virtualenv:
                    owner.interpreter.virtualenv.is_ready()  # Which keeps it from being removed.
        idle = [key for key, warm in self._warm.items() if key and warm.used_at < now]
        for place, key in enumerate(sorted(idle, key=lambda each: -self._warm[each].used_at)):
            if place >= MOST_IDLE or now - self._warm[key].used_at >= IDLE_SECONDS:
                ended = self._warm.pop(key)
                ended.current = ended.successor = None

    def _usable(self, warm: _Warm) -> ForkServerHandle:
        plain, current = self._plain_recipe(warm), warm.current
        if current is None or replace(current.recipe, preload=()) != plain or current.is_outdated():
            current = warm.current = self._start(warm, plain)
            warm.successor = None
        return current

    def _plain_recipe(self, warm: _Warm) -> Recipe:
        # System libraries on macOS are not safe to use after a fork.
        usual = StartMethod.FORK if sys.platform == "linux" else StartMethod.SPAWN
        return Recipe(warm.interpreter.python, self._settings().start_method or usual, (), warm.variables)

    def _warm_recipe(self, warm: _Warm) -> Recipe:
        plain, asked = self._plain_recipe(warm), self._settings().preload
        if plain.start_method == StartMethod.SPAWN:
            return plain
        if asked is None:
            return replace(plain, preload=tuple(sorted(warm.imported)))
        # Another interpreter may lack what the project lists.
        is_projects = self._project.interpreter.python in (plain.python, *warm.interpreter.on_path)
        return replace(plain, preload=tuple(name for name in asked if is_projects or name in warm.imported))

    def _start(self, warm: _Warm, recipe: Recipe) -> ForkServerHandle:
        own = dict(recipe.variables)
        if paths := own.get("PYTHONPATH"):  # Python would resolve them once, to one release's folder.
            own["PYTHONPATH"] = os.pathsep.join(str(self._root / each) for each in paths.split(os.pathsep))
        environment = with_programs_of(warm.interpreter.on_path, inherited_environment() | own)
        handle = ForkServerHandle(recipe, self._root, environment, self._deliver)
        self._handles[handle] = warm
        handle.extend_lease(self._lease_until)
        return handle

    def _deliver(self, sender: ForkServerHandle, message: Message) -> None:
        self._inbox.append((sender, message))
        self._wake()

    def _translate(self, sender: ForkServerHandle, message: Message) -> Iterator[Event]:
        if sender not in self._handles:
            return
        process, warm = message.get("process", 0), self._handles[sender]
        match message["event"]:
            case "ready":
                sender.note_ready(message["files"])
                if warm and sender is warm.successor:
                    warm.current, warm.successor = sender, None
            case "gone":
                yield from self._lose(sender, warm, message["cause"])
            case "exited":
                sender.processes.discard(process)
                self._homes.pop(process, None)
                yield event_of(message)
            case _:
                try:
                    if warm:
                        warm.imported.update(message.get("imported", ()))
                    event = event_of(message)
                    if message["event"] == "wait" and self._memory.limit_of(process):
                        self._memory.on_wait(process, message["call"], message["memory"])
                        yield Reconsider()
                except (LookupError, TypeError, ValueError, AttributeError):
                    self._send(process, {"op": "stop", "garbled": True})
                else:
                    yield event

    def _lose(self, handle: ForkServerHandle, warm: _Warm | None, cause: str) -> Iterator[Event]:
        log.warning("Blocks lost their parent process: %s", cause)
        if warm is not self._project and handle.could_not_start():
            cause += "; `python` must be Python 3.9 or newer, and start with this `env`. See the server's log"
        if warm and not handle.is_ready:
            warm.failed.add(handle.recipe)
        if warm and handle is warm.current:
            warm.current = None
        if warm and handle is warm.successor:
            warm.successor = None
        for process in sorted(handle.processes):
            del self._homes[process]
            yield Exited(process, cause, is_our_fault=not handle.could_not_start())
        handle.processes.clear()
