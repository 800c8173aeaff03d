"""The orders that read the same wherever a worker runs."""

from typing import Any

from tocsin.executors.local.forkserver_handle import ForkServerHandle
from tocsin.runner.channel import Message


class Orders:
    def __init__(self) -> None:
        self._homes: dict[int, ForkServerHandle] = {}  # By living process.

    def reply(self, process: int, call: int, answer: dict[str, Any]) -> None:
        self._send(process, {"op": "reply", "call": call, **answer})

    def release(self, process: int) -> None:
        self._send(process, {"op": "release"})

    def stop(self, process: int) -> None:
        self._send(process, {"op": "stop"})

    def _send(self, process: int, message: Message) -> None:
        if home := self._homes.get(process):
            home.send({**message, "process": process})
