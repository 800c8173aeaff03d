"""A server's executor: it hands each block to the one that it names, opened when a block first asks."""

import itertools
import logging
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tocsin.executors.messages import as_data, from_data
from tocsin.executors.protocol import Event, Executor, ExecutorSetup, Exited, Reconsider, Restartable
from tocsin.executors.secrets import SecretRequests
from tocsin.executors.storage.run_files import RunFiles
from tocsin.model.errors import TocsinError
from tocsin.model.resources import LOCAL, Reservation
from tocsin.model.settings import Settings
from tocsin.project import plugins
from tocsin.runner import masking
from tocsin.runner.channel import Message

log = logging.getLogger(__name__)

RETRY_SECONDS = 5.0


@dataclass(eq=False)
class _Opened:
    name: str
    options: object  # As written. When they change, another is opened, and this one finishes its blocks.
    executor: Executor | None = None
    failure: str | None = None
    may_retry: bool = False


def unsupported(executor: object, reservation: Reservation) -> dict[str, str]:
    """By key of the environment, why this executor, or its class, cannot take the block."""
    keys = reservation.environment.keys_outside(getattr(executor, "environment_keys", ()))
    return {key: f"the executor '{reservation.executor}' does not support `{key}`" for key in keys}


class Router:
    """An executor that cannot be opened, or that raises, costs only its own blocks."""

    def __init__(
        self,
        root: Path,
        settings: Callable[[], Settings],
        files: RunFiles,
        wake: Callable[[], None],
        built_in: Mapping[str, Callable[[ExecutorSetup], Executor]] | None = None,
        environments: Path | None = None,
    ) -> None:
        self._built_in = built_in or {}
        self._setup = ExecutorSetup(
            root, None, itertools.count(1), wake, settings, files.folder, environments
        )
        self._secrets = SecretRequests(settings, wake)
        self._current: dict[str, _Opened] = {}
        self._opened: list[_Opened] = []
        self._homes: dict[int, _Opened] = {}
        self._refused: list[Event] = []
        self._lease_until: float | None = None

    def blocked_reason(self, reservation: Reservation) -> str | None:
        home = self._named(reservation.executor)
        if home.executor and unsupported(home.executor, reservation):
            return None  # It fails at once.
        return self._call(home, "blocked_reason", reservation) or home.failure

    def reserve(self, reservation: Reservation) -> int:
        reason, home = self.blocked_reason(reservation), self._current[reservation.executor]
        if home.executor and (refusals := unsupported(home.executor, reservation)):
            reason = "; ".join(refusals.values())
        process: int | None = None if reason else self._call(home, "reserve", reservation)
        if process is None:
            process = next(self._setup.numbers)
            self._refused.append(Exited(process, f"the block could not start: {reason or home.failure}"))
            self._setup.wake()
        else:
            self._homes[process] = home
        return process

    def run(self, process: int, job: dict[str, Any], log_file: str) -> None:
        if home := self._homes.get(process):  # It may have died between two blocks of a chain.
            self._call(home, "run", process, self._secrets.begin(process, job), log_file)

    def reply(self, process: int, call: int, answer: dict[str, Any]) -> None:
        self._call(self._homes.get(process), "reply", process, call, answer)

    def release(self, process: int) -> None:
        self._call(self._homes.get(process), "release", process)

    def stop(self, process: int) -> None:
        self._call(self._homes.get(process), "stop", process)

    def extend_lease(self, until: float) -> None:
        self._lease_until = until
        for home in list(self._opened):
            self._call(home, "extend_lease", until)

    def take_events(self) -> list[Event]:
        for answer in self._secrets.take_answers():
            self.reply(*answer)
        events, self._refused = self._refused, []
        for home in list(self._opened):
            events += self._call(home, "take_events") or ()
            if home.failure:
                self._close(home)
                events += [Exited(process, home.failure) for process, at in self._homes.items() if at is home]
        for name, home in list(self._current.items()):
            if self._is_outdated(home) or home.may_retry:
                del self._current[name]
                events.append(Reconsider())
        for event in events:
            if isinstance(event, Exited):
                self._homes.pop(event.process, None)
        return [event for event in events if not self._secrets.takes(event)]

    def maintain(self) -> None:
        for home in list(self._opened):
            if self._current.get(home.name) is home or home in self._homes.values():
                self._call(home, "maintain")
            else:
                self._close(home)

    def close(self) -> None:
        for home in list(self._opened):
            self._close(home)
        for collection in (self._current, self._homes, self._refused, self._secrets):
            collection.clear()

    def outlives_restart(self, process: int) -> bool:
        home = self._homes.get(process)
        return home is None or (
            isinstance(home.executor, Restartable) and home.executor.outlives_restart(process)
        )

    def hand_over(self) -> Message:
        handed = []
        for home in list(self._opened):
            processes = [process for process, at in self._homes.items() if at is home]
            state = self._call(home, "hand_over") if isinstance(home.executor, Restartable) else None
            if state is None:
                self._close(home)
                self._refused += [
                    Exited(each, "the server restarted", is_our_fault=True) for each in processes
                ]
            else:
                handed.append(
                    {"name": home.name, "options": home.options, "processes": processes, "state": state}
                )
        return {
            "next_number": next(self._setup.numbers),
            "executors": handed,
            "events": list(map(as_data, self._refused)),
            "secrets": self._secrets.hand_over(),
        }

    def take_over(self, state: Message) -> None:
        """Before any other call."""
        self._setup = self._setup._replace(numbers=itertools.count(state["next_number"]))
        self._refused += map(from_data, state["events"])
        for each in state["executors"]:
            home = self._open(each["name"], each["options"])
            self._call(home, "take_over", each["state"])
            if home.executor is None:
                self._refused += [Exited(process, str(home.failure)) for process in each["processes"]]
            self._homes |= dict.fromkeys(each["processes"], home)
        self._secrets.take_over(state["secrets"])

    def _named(self, name: str) -> _Opened:
        if (home := self._current.get(name)) and not self._is_outdated(home):
            return home
        if home:
            self._refused.append(Reconsider())  # What the last one said of a block no longer holds.
        return self._open(name, self._options(name))

    def _open(self, name: str, given: dict[str, Any]) -> _Opened:
        home = self._current[name] = _Opened(name, given)
        with self._guarding(home):
            if name in self._built_in:
                home.executor = self._built_in[name](self._setup)
            else:
                setup = self._setup._replace(options=plugins.options_of(plugins.Kind.EXECUTOR, name, given))
                home.executor = plugins.load(plugins.Kind.EXECUTOR, name)(setup)
            self._opened.append(home)
        if self._lease_until is not None:
            self._call(home, "extend_lease", self._lease_until)
        return home

    def _is_outdated(self, home: _Opened) -> bool:
        return home.options != self._options(home.name)

    def _options(self, name: str) -> dict[str, Any]:
        """The local executor takes none, and must not be stopped by any."""
        return {} if name == LOCAL.executor else self._setup.settings().executor_options.get(name, {})

    def _call(self, home: _Opened | None, method: str, *arguments: Any) -> Any:
        if home and not home.failure:
            with self._guarding(home):
                return getattr(home.executor, method)(*arguments)
        return None

    def _close(self, home: _Opened) -> None:
        assert home.executor is not None
        self._opened.remove(home)
        with self._guarding(home):
            home.executor.close()

    @contextmanager
    def _guarding(self, home: _Opened) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if home.name == LOCAL.executor:
                raise  # That is the dispatcher's to deal with: closing this one would kill every block.
            if isinstance(error, plugins.PluginError):
                failure = str(error)
            else:
                log.exception("The executor %s failed", home.name)
                cause = (
                    error
                    if isinstance(error, TocsinError)
                    else f"{type(error).__name__}; see the server's log"
                )
                failure = masking.known.text(f"the executor '{home.name}' failed: {cause}")
            home.failure = home.failure or failure
            timer = threading.Timer(RETRY_SECONDS, self._allow_retry, [home])
            timer.daemon = True
            timer.start()
            self._setup.wake()

    def _allow_retry(self, home: _Opened) -> None:
        home.may_retry = True
        self._setup.wake()


def open_executor(
    root: Path,
    settings: Callable[[], Settings],
    files: RunFiles,
    wake: Callable[[], None],
    inherited: Message | None = None,
) -> Restartable:
    """Its first fork-server is already starting, so it must be closed."""
    executor: Restartable = Router(root, settings, files, wake)
    if files.bucket is not None:
        from tocsin.executors.storage.sync import BucketBacked

        executor = BucketBacked(executor, files, files.bucket, wake)
    if inherited:
        executor.take_over(inherited)
    executor.blocked_reason(LOCAL)
    return executor
