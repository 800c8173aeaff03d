"""The memory that this machine's blocks have reserved, and the line of those that wait for it."""

from collections.abc import Callable

from tocsin.executors.local.demand import Demand
from tocsin.model.settings import Settings
from tocsin.rules.runs import memory
from tocsin.runner import machine_memory
from tocsin.runner.channel import Message


class MemoryLedger:
    def __init__(self, settings: Callable[[], Settings]) -> None:
        self.line = Demand[int]()
        self._settings = settings
        self._machine: int | None = None
        self._held: dict[int, int] = {}  # By process.
        self._awaiting: dict[int, dict[int, int]] = {}  # By process and call: its use as it began to wait.

    def limit_of(self, process: int) -> int:
        return self._held.get(process, 0)

    def refusal(self, wanted: int) -> str | None:
        return memory.refusal(wanted, self._total())

    def reason_to_wait(self, wanted: int) -> str | None:
        held, line = sum(self._held.values()), list(self.line)
        if self._held and self._held.keys() <= self._awaiting.keys():
            # All of them wait for child runs, so nothing would come free. They lend what they do not use.
            held, line = sum(max(calls.values()) for calls in self._awaiting.values()), []
        if reason := memory.reason_to_wait(wanted, self._total(), held, line):
            self.line.ask(wanted)
        return reason

    def take(self, process: int, wanted: int) -> bool:
        """Whether the line has moved."""
        self._held[process] = wanted
        return self.line.drop(wanted)

    def give_back(self, process: int) -> bool:
        """Whether a block that waits may now fit."""
        self._awaiting.pop(process, None)
        return bool(self._held.pop(process, None) and self.line)

    def on_wait(self, process: int, call: int, used: int) -> None:
        if process in self._held:
            self._awaiting.setdefault(process, {})[call] = min(used, self._held[process])

    def on_reply(self, process: int, call: int) -> None:
        if (calls := self._awaiting.get(process)) and calls.pop(call, None) is not None and not calls:
            del self._awaiting[process]

    def measure_again(self) -> None:
        """A container's limit can be changed while it runs."""
        self._machine = None

    def hand_over(self) -> Message:
        awaiting = [(process, *call) for process, calls in self._awaiting.items() for call in calls.items()]
        return {"held": list(self._held.items()), "awaiting": awaiting, "line": list(self.line)}

    def take_over(self, state: Message) -> None:
        self._held |= state.get("held", ())
        for each in state.get("awaiting", ()):
            self.on_wait(*each)
        for wanted in state.get("line", ()):
            self.line.ask(wanted)

    def _total(self) -> int:
        self._machine = self._machine or machine_memory.total()
        return self._settings().max_memory or self._machine
