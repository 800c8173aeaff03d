"""The Ray driver. To the server it looks like a fork-server: it takes orders, and writes logs and outputs."""

import json
import math
import os
import socket
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from tocsin.executors.ray import packaging
from tocsin.executors.ray.exchange import Exchange, first_line
from tocsin.executors.ray.host import beat_seconds, host
from tocsin.executors.ray.remote_process import NODE_DIED, RemoteProcess
from tocsin.runner import masking
from tocsin.runner.channel import Message, encode, shared_clock

# A host that hears nothing kills its block this much sooner than the gateway gives the host up.
_LEASE_SHARE = 0.75
_MOST_CALLS = 100_000
_FAREWELL_SECONDS = 3


class Gateway:
    def __init__(self, server: socket.socket, timeout: float) -> None:
        self.timeout = timeout
        self._server = server
        self._sending = threading.Lock()
        self._lease_until = math.inf
        self._head_asked_at = math.inf  # While its answer is awaited.
        self._processes: dict[int, RemoteProcess] = {}
        self._packing = threading.Lock()
        self._packed: tuple[object, Any] | None = None
        self._node = ray.get_runtime_context().get_node_id()
        here = NodeAffinitySchedulingStrategy(self._node, soft=False)
        actor: Any = ray.remote(Exchange)
        self.exchange = actor.options(
            num_cpus=0, max_concurrency=_MOST_CALLS, scheduling_strategy=here
        ).remote()
        self.host: Any = ray.remote(max_retries=0)(host)

    def run(self) -> NoReturn:
        self.in_background(self._obey)
        self.in_background(self._listen)
        known = None
        while True:
            for process in ray.get(self.exchange.pulse.remote(self.lease(), self.timeout)):
                if remote := self._processes.get(process):
                    remote.lose(f"its Ray worker was silent for {self.timeout:g} s")
            nodes = self._living_nodes()
            self.tell({"event": "beat"} if nodes == known else {"event": "nodes", "nodes": nodes})
            known = nodes
            time.sleep(beat_seconds(self.timeout))

    def lease(self) -> float:
        """A duration, since other machines have other clocks."""
        return min(self._lease_until - shared_clock(), _LEASE_SHARE * self.timeout)

    def is_held_up_by_the_head(self) -> bool:
        """Then no lease is extended, though the server renews its own."""
        return time.monotonic() - self._head_asked_at > self.timeout / 2

    def tell(self, message: Message) -> None:
        with self._sending, suppress(OSError):  # The reader sees that the server is gone.
            self._server.sendall(encode(message))

    def forget(self, process: int) -> bool:
        """True for the first caller."""
        self.exchange.close.remote(process)
        return self._processes.pop(process, None) is not None

    def project(self, wanted: Message, code: Message | None) -> Any:
        """The project as it is now, with the run's version of its code, in Ray's object store."""
        with self._packing:
            entries = packaging.survey(**wanted)
            key = entries, code and code.get("archive")
            if self._packed and self._packed[0] == key:
                return self._packed[1]
            is_settled = packaging.is_settled(entries)
            version = packaging.version_of(wanted["root"], code)
            packed = ray.put(packaging.pack(wanted["root"], entries, version, wanted["exclude"]))
            self._packed = (key, packed) if is_settled else None
            return packed

    def in_background(self, work: Callable[[], None]) -> None:
        """A failure ends the gateway. The server then restarts its blocks, through a new one."""

        def guarded() -> None:
            try:
                work()
            except Exception as error:
                if not isinstance(error, ray.exceptions.RayError):
                    traceback.print_exc()
                self.tell({"event": "failure", "cause": first_line(error)})
                os._exit(1)

        threading.Thread(target=guarded, daemon=True).start()

    def _living_nodes(self) -> list[list[float]]:
        """Their sizes. Workers can outlive their node, and Ray then does not fail their tasks."""
        self._head_asked_at = time.monotonic()
        nodes = ray.nodes()  # type: ignore[no-untyped-call]
        self._head_asked_at = math.inf
        dead = {node["NodeID"] for node in nodes if not node["Alive"]}
        if self._node in dead:
            raise RuntimeError("the Ray node on the server's machine died")
        for remote in list(self._processes.values()):
            if remote.node in dead:
                remote.lose(NODE_DIED)
        sizes = [node["Resources"] for node in nodes if node["Alive"]]
        return sorted([size.get(name, 0) for name in ("CPU", "GPU", "memory")] for size in sizes)

    def _obey(self) -> None:
        with suppress(OSError), self._server.makefile("rb") as lines:
            for order in map(json.loads, lines):
                if order["op"] == "vouch":
                    self._lease_until = order["until"]
                elif order["op"] == "mask":  # They stay on this machine, where the logs are written.
                    masking.known.add(order["secrets"])
                elif order["op"] == "reserve":
                    remote = self._processes[order["process"]] = RemoteProcess(
                        self, order["process"], order["resources"]
                    )
                    self.in_background(remote.serve)
                elif order["process"] in self._processes:
                    with suppress(KeyError):
                        self._processes[order["process"]].orders.put(order)
        self._leave()

    def _leave(self) -> NoReturn:
        """The server is gone. Ray would end the hosts of a dead driver too, but without waiting for them."""
        remotes = list(self._processes.values())
        self.exchange.close.remote(*(remote.process for remote in remotes))
        if tasks := [remote.task for remote in remotes if remote.node]:
            ray.wait(tasks, num_returns=len(tasks), timeout=_FAREWELL_SECONDS)
        os._exit(0)

    def _listen(self) -> None:
        while True:
            for report in ray.get(self.exchange.take_reports.remote()):
                if remote := self._processes.get(report["process"]):
                    remote.hear(report)
