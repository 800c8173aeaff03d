"""A server's executor: this machine, and a Ray cluster once a block asks for one."""

import itertools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tocsin.executors.local.executor import LocalExecutor
from tocsin.executors.protocol import Backend, Event, Executor, Exited
from tocsin.executors.storage.run_files import RunFiles
from tocsin.model.resources import LOCAL, Reservation
from tocsin.model.settings import Settings

if TYPE_CHECKING:
    from tocsin.executors.ray.executor import RayBackend


class Router:
    """Only one thread may call this, `vouch` apart. `wake` is called when there are events to take."""

    def __init__(
        self, root: Path, settings: Callable[[], Settings], files: RunFiles, wake: Callable[[], None]
    ) -> None:
        self._root = root
        self._settings = settings
        self._files = files
        self._wake = wake
        self._numbers = itertools.count(1)
        self._local = LocalExecutor(root, settings, wake)
        self._ray: RayBackend | None = None
        self._backends: list[Backend] = [self._local]
        self._homes: dict[int, Backend] = {}
        self._lease_until: float | None = None

    def warm_up(self) -> None:
        self._local.warm_up()

    def blocked_reason(self, reservation: Reservation) -> str | None:
        return None if reservation == LOCAL else self._cluster().blocked_reason(reservation)

    def reserve(self, reservation: Reservation) -> int:
        if reservation == LOCAL:
            self._homes[process := next(self._numbers)] = self._local
        else:
            self._homes[process := self._cluster().reserve(reservation)] = self._cluster()
        return process

    def run(self, process: int, job: dict[str, Any], log_file: str) -> None:
        if home := self._homes.get(process):  # It may have died between two blocks of a chain.
            home.run(process, job, log_file)

    def reply(self, process: int, call: int, answer: dict[str, Any]) -> None:
        if home := self._homes.get(process):
            home.reply(process, call, answer)

    def release(self, process: int) -> None:
        if home := self._homes.get(process):
            home.release(process)

    def stop(self, process: int) -> None:
        if home := self._homes.get(process):
            home.stop(process)

    def extend_lease(self, until: float) -> None:
        self._lease_until = until
        for backend in self._backends:
            backend.extend_lease(until)

    def take_events(self) -> list[Event]:
        events = [event for backend in self._backends for event in backend.take_events()]
        for event in events:
            if isinstance(event, Exited):
                self._homes.pop(event.process, None)
        return events

    def maintain(self) -> None:
        for backend in self._backends:
            backend.maintain()

    def close(self) -> None:
        for backend in self._backends:
            backend.close()
        self._homes.clear()

    def _cluster(self) -> "RayBackend":
        if self._ray is None:
            from tocsin.executors.ray.executor import RayBackend

            self._ray = RayBackend(self._root, self._settings, self._files, self._numbers, self._wake)
            self._backends.append(self._ray)
            if self._lease_until is not None:
                self._ray.extend_lease(self._lease_until)
        return self._ray


def open_executor(
    root: Path, settings: Callable[[], Settings], files: RunFiles, wake: Callable[[], None]
) -> Executor:
    """Its first fork-server is already starting, so it must be closed."""
    router = Router(root, settings, files, wake)
    router.warm_up()
    if files.bucket is None:
        return router
    from tocsin.executors.storage.sync import BucketBacked

    return BucketBacked(router, files, files.bucket, wake)
