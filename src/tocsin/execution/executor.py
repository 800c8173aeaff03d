"""What the dispatcher needs of something that executes blocks."""

from dataclasses import dataclass
from typing import Any, Protocol

from tocsin.model.run import Summary


@dataclass(frozen=True)
class Finished:
    """The block returned or raised. Its process lives on until it is reused or released."""

    process: int
    output: bytes | None
    error: str | None
    summary: Summary | None = None


@dataclass(frozen=True)
class Exited:
    """The process is dead, and so is everything that it started."""

    process: int
    cause: str
    is_our_fault: bool = False  # The executor broke, not the block.


@dataclass(frozen=True)
class ChildRequested:
    process: int
    call: int
    pipeline: object
    variables: object


@dataclass(frozen=True)
class ChildAwaited:
    process: int
    call: int
    run_id: int


Event = Finished | Exited | ChildRequested | ChildAwaited


class Executor(Protocol):
    def new_process(self) -> int:
        """A number for a process that `run` will start."""

    def run(self, process: int, job: dict[str, Any], log_file: str) -> None: ...

    def reply(self, process: int, call: int, answer: dict[str, Any]) -> None: ...

    def release(self, process: int) -> None:
        """Let an idle process exit."""

    def stop(self, process: int) -> None:
        """SIGTERM to the process's tree, and SIGKILL after a grace period."""

    def vouch(self, until: float) -> None:
        """Blocks may execute until this `time.monotonic()`, and are killed then unless a later call comes.

        That needs no help from this process, which may be frozen. They exit as our fault. Before the
        first call there is no limit.
        """

    def take_events(self) -> list[Event]: ...

    def maintain(self) -> None:
        """Called often, after the urgent work, for the executor's own upkeep."""

    def close(self) -> None:
        """Kill whatever still runs, and return once it is dead."""
