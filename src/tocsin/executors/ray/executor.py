"""The server's end of Ray. A block is given an attempt only once the cluster has made its reservation.

So time in Ray's queue is not the block's, and an autoscaler sees what is wanted.
"""

import logging
import operator
import os
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, ClassVar

from tocsin.executors.local.forkserver_handle import ForkServerHandle, Recipe
from tocsin.executors.messages import Orders, event_of
from tocsin.executors.protocol import Event, ExecutorSetup, Exited, Reconsider
from tocsin.executors.variables import filled_env
from tocsin.model.environment import PROJECT_ENVIRONMENT, Environment
from tocsin.model.errors import TocsinError
from tocsin.model.resources import Reservation
from tocsin.project.settings import inherited_environment
from tocsin.project.state_folder import state_folder
from tocsin.runner import masking
from tocsin.runner.channel import Message

log = logging.getLogger(__name__)

_CONNECT_SECONDS = 120
_LONGEST_PAUSE_SECONDS = 15
_RECONSIDER_SECONDS = 3
_UNUSED_SECONDS = 1
_UNWANTED_SECONDS = 15
_IDLE_SECONDS = 600
_MOST_ASKED = 16
_ALWAYS_FORWARDED = ("TOCSIN_SECRET_*", "ENV")


def gateway_environment() -> dict[str, str]:
    """Under `uv run`, Ray would ship the driver's working folder, and start its workers through uv."""
    return inherited_environment() | {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0"}


class _Gateway(ForkServerHandle):
    def __init__(
        self, place: tuple[str, float], root: Path, deliver: Callable[[ForkServerHandle, Message], None]
    ) -> None:
        self.place = place  # The address, and how long silence is put up with.
        self.nodes: list[Reservation] = []
        self.failure: str | None = None
        self.heard_at = time.monotonic()
        super().__init__(Recipe(sys.executable, ""), root, gateway_environment(), deliver)

    def _command(self, descriptor: int) -> list[str]:
        return [sys.executable, "-P", "-m", f"{__package__}.connect", *map(str, (descriptor, *self.place))]


@dataclass
class _Demand:
    """The reservations of one size."""

    asked_at: float = 0
    coming: set[int] = field(default_factory=set)
    free: dict[int, float] = field(default_factory=dict)  # Since when.
    pace: int = 1  # How many to ask for at once. It grows while each one taken leaves a block waiting.
    was_just_taken: bool = False


class RayExecutor(Orders):
    environment_keys: ClassVar[tuple[str, ...]] = ("python", "env")

    def __init__(self, setup: ExecutorSetup) -> None:
        super().__init__()
        self._root = setup.root
        self._settings = setup.settings
        self._runs_folder = setup.runs_folder
        self._numbers = setup.numbers
        self._wake = setup.wake
        self._inbox: deque[tuple[_Gateway, Message]] = deque()
        self._gateways: set[_Gateway] = set()  # After a change of address, the old one finishes its blocks.
        self._current: _Gateway | None = None
        self._demands: dict[Reservation, _Demand] = {}
        self._environments: dict[int, Environment] = {}  # By process.
        self._refused: list[Event] = []
        self._lease_until: float | None = None
        self._trouble: str | None = None
        self._pause = self._retry_at = self._reconsider_at = self._used_at = 0.0
        self._is_awaited = False

    def blocked_reason(self, reservation: Reservation) -> str | None:
        self._used_at = now = time.monotonic()
        demand = self._demands.get(reservation)
        if demand and demand.free:
            return None
        self._is_awaited = True
        if (address := self._settings().ray.address) is None:
            return "its block executes on Ray, and the setting ray.address is missing"
        gateway = self._connected(address, now)
        if gateway is None or not gateway.is_ready:
            return self._trouble or f"connecting to the Ray cluster at {address}"
        demand = self._demands.setdefault(reservation, _Demand())
        if demand.was_just_taken:
            demand.pace = min(demand.pace + 1, _MOST_ASKED)
        elif not demand.coming:
            demand.pace = 1
        demand.asked_at, demand.was_just_taken = now, False
        while len(demand.coming) < demand.pace:
            demand.coming.add(process := next(self._numbers))
            gateway.processes.add(process)
            gateway.send({"op": "reserve", "process": process, "resources": reservation.amounts})
        if any(all(map(operator.le, reservation.amounts, node.amounts)) for node in gateway.nodes):
            return self._trouble or f"the Ray cluster has no room yet for {reservation}"
        nodes = gateway.nodes or [Reservation("ray", 0)]
        largest = max(nodes, key=lambda node: (min(node.gpu, reservation.gpu), node))
        return f"no node of the Ray cluster has {reservation}; the largest has {largest}"

    def reserve(self, reservation: Reservation) -> int:
        demand = self._demands[reservation]
        del demand.free[process := next(iter(demand.free))]
        demand.was_just_taken = True
        assert self._current is not None
        self._homes[process], self._environments[process] = self._current, reservation.environment
        return process

    def run(self, process: int, job: dict[str, Any], log_file: str) -> None:
        settings = self._settings()
        ray, forwarded = settings.ray, (*_ALWAYS_FORWARDED, *settings.ray.environment)
        named = {*ray.environment, *(job["secrets"] or ())}
        withheld, job = job["withheld"], job | {"withheld": []}  # The worker's own variables are its own.
        environment = {
            name: value
            for name, value in inherited_environment().items()
            if name in named or (name not in withheld and any(fnmatchcase(name, each) for each in forwarded))
        }
        own = self._environments.get(process, PROJECT_ENVIRONMENT)
        try:
            environment |= filled_env(own.env, withheld)
        except TocsinError as error:
            self._send(process, {"op": "leave"})
            for gateway in self._gateways:
                self._forget(gateway, process)
            self._refused.append(Exited(process, str(error)))
            self._wake()
            return
        state = [state_folder(self._root, settings.state_dir), self._runs_folder.parent]
        if settings.db and settings.db.startswith("sqlite:"):
            database = self._root / settings.db.partition(":///")[2]
            state += [Path(f"{database}{suffix}") for suffix in ("", "-wal", "-shm")]
        project = {
            "root": str(self._root),
            "state": [os.path.realpath(path) for path in state],
            "exclude": ray.exclude,
            "include": ray.include,
            "limit": ray.max_project_size,
        }
        order = {"op": "run", "job": job, "log": log_file, "log_limit": settings.max_log_bytes}
        python = own.python or ray.python
        self._send(process, order | {"project": project, "python": python, "environment": environment})

    def extend_lease(self, until: float) -> None:
        self._lease_until = until
        for gateway in list(self._gateways):
            gateway.extend_lease(until)

    def take_events(self) -> list[Event]:
        events = [event for _ in range(len(self._inbox)) for event in self._translate(*self._inbox.popleft())]
        events, self._refused = [*self._refused, *events], []
        if self._is_awaited and (now := time.monotonic()) >= self._reconsider_at:
            self._is_awaited, self._reconsider_at = False, now + _RECONSIDER_SECONDS
            events.append(Reconsider())
        return events

    def maintain(self) -> None:
        now = time.monotonic()
        for reservation, demand in list(self._demands.items()):
            demand.was_just_taken = False
            unwanted = [process for process, since in demand.free.items() if now - since > _UNUSED_SECONDS]
            if now - demand.asked_at > _UNWANTED_SECONDS:
                unwanted += demand.coming
                if not demand.free:
                    del self._demands[reservation]
            for process in unwanted:
                demand.pace = 1
                self._give_back(process)
        if self._current and not self._current.processes and now - self._used_at > _IDLE_SECONDS:
            self._current = None
        for gateway in list(self._gateways):
            patience = gateway.place[1] if gateway.is_ready else _CONNECT_SECONDS
            if gateway is not self._current and not gateway.processes:
                self._gateways.remove(gateway)
                gateway.close()
            elif now - gateway.heard_at > patience:
                gateway.failure = f"it has not answered for {patience:g} s"
                gateway.kill()

    def close(self) -> None:
        for gateway in self._gateways:
            gateway.close(wait=True)
        for collection in (self._gateways, self._homes, self._demands, self._inbox, self._environments):
            collection.clear()
        self._current = None

    def _connected(self, address: str, now: float) -> _Gateway | None:
        place = (address, self._settings().ray.timeout_seconds)
        if self._current and self._current.place != place:
            for demand in self._demands.values():
                for process in [*demand.coming, *demand.free]:
                    self._give_back(process)
            self._current, self._trouble, self._retry_at = None, None, 0
        if self._current is None and now >= self._retry_at:
            self._current = _Gateway(place, self._root, self._deliver)
            self._gateways.add(self._current)
            self._current.extend_lease(self._lease_until)
        return self._current

    def _give_back(self, process: int) -> None:
        assert self._current is not None
        self._current.send({"op": "leave", "process": process})
        self._forget(self._current, process)

    def _forget(self, gateway: _Gateway, process: int) -> None:
        gateway.processes.discard(process)
        self._homes.pop(process, None)
        self._environments.pop(process, None)
        for demand in self._demands.values():
            demand.coming.discard(process)
            demand.free.pop(process, None)

    def _deliver(self, sender: ForkServerHandle, message: Message) -> None:
        assert isinstance(sender, _Gateway)
        sender.heard_at = time.monotonic()
        if message["event"] != "beat":
            self._inbox.append((sender, message))
        if self._inbox or any(demand.free for demand in list(self._demands.values())):
            self._wake()  # An unused reservation must soon be given back.

    def _translate(self, sender: _Gateway, message: Message) -> Iterator[Event]:
        kind, process = message["event"], message.get("process", 0)
        if sender not in self._gateways:
            return
        if kind == "nodes":
            if not sender.is_ready:
                log.info("Connected to the Ray cluster at %s", sender.place[0])
                sender.is_ready, self._trouble, self._pause = True, None, 0
            sender.nodes, self._reconsider_at = [Reservation("ray", *node) for node in message["nodes"]], 0
        elif kind == "failure":
            sender.failure = masking.known.text(message["cause"])
        elif kind == "gone":
            yield from self._lose(sender, sender.failure or "the process that talks to it ended")
        elif process in self._homes:
            if kind == "exited":
                self._forget(sender, process)
            yield event_of(message)
        elif process in sender.processes and kind == "reserved":
            demand = next(demand for demand in self._demands.values() if process in demand.coming)
            demand.coming.remove(process)
            demand.free[process] = time.monotonic()
            self._trouble, self._reconsider_at = None, 0
        elif process in sender.processes:
            # A reservation was lost. Not asking again at once keeps that from looping.
            self._trouble = masking.known.text(message["lost"])
            self._forget(sender, process)

    def _lose(self, gateway: _Gateway, cause: str) -> Iterator[Event]:
        trouble = f"the Ray cluster at {gateway.place[0]} cannot be used: {cause}"
        if gateway is self._current:
            if trouble != self._trouble:
                log.warning("Blocks are waiting: %s", trouble)
                self._reconsider_at = 0
            self._pause = min(2 * self._pause or 1, _LONGEST_PAUSE_SECONDS)
            self._current, self._trouble, self._retry_at = None, trouble, time.monotonic() + self._pause
        for process in sorted(gateway.processes):
            if process in self._homes:
                yield Exited(process, trouble, is_our_fault=True)
            self._forget(gateway, process)
