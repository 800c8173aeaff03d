"""Where a block executes, and what it asks for there."""

import re
from typing import Annotated, Any, NamedTuple, Protocol

from pydantic import AfterValidator, BeforeValidator, Field

from tocsin.model.environment import (
    PROJECT_ENVIRONMENT,
    Environment,
    HasEnvironment,
    HasLists,
    environment_of,
)
from tocsin.model.fields import OneOrMany, Seconds, Section

_UNITS = {"b": 1} | {
    f"{letter}{suffix}": base**power
    for power, letter in enumerate("kmgt", 1)
    for suffix, base in {"b": 1000, "": 1000, "ib": 1024, "i": 1024}.items()
}
_MOST_BYTES = 2**48
_SMALLEST_SHARE = 0.001


def _bytes(value: Any) -> int:
    parts = re.fullmatch(r"(\d{1,15}(?:\.\d+)?) ?([a-z]*)", str(value).strip().lower())
    if parts is None or (parts[2] and parts[2] not in _UNITS):
        raise ValueError(f"{value!r:.40} is not a size such as 512MB or 4GiB")
    size = int(float(parts[1]) * _UNITS.get(parts[2], 1))
    if size < 1000:
        raise ValueError(f"{value!r:.40} is less than a kilobyte; give a unit, as in 512MB or 4GiB")
    if size > _MOST_BYTES:
        raise ValueError(f"{value!r:.40} is more than 256 TiB")
    return size


def _share(value: Any) -> float:
    if isinstance(value, bool) or not re.fullmatch(r"\d{1,6}(\.\d+)?", str(value)):
        raise ValueError(f"{value!r:.40} is not a number such as 0.5 or 4")
    amount = float(value)
    if 0 < amount < _SMALLEST_SHARE or (amount > 1 and not amount.is_integer()):
        raise ValueError(f"must be a whole number, or a fraction between {_SMALLEST_SHARE} and 1")
    return amount


def _address(text: str) -> str:
    # Given `local` or nothing, Ray would start a cluster of its own.
    parts = re.fullmatch(r"(?:[\w.-]+|\[[0-9a-fA-F:]+\]):(\d{1,5})", text)
    if parts is None or not 0 < int(parts[1]) < 65536:
        raise ValueError("must be the host and port of the cluster's head, as in head.internal:6379")
    return text


def size_text(size: float, like: float | None = None) -> str:
    """In the kind of unit that it was written in, or that `like` was."""
    written = like or size
    base, unit = (1000, "B") if written % 10**6 == 0 and written % 2**20 else (1024, "iB")
    return f"{size / base**3:.4g} G{unit}" if size >= base**3 else f"{size / base**2:.4g} M{unit}"


Size = Annotated[int, BeforeValidator(_bytes)]
Share = Annotated[float, BeforeValidator(_share)]


class Resources(Section):
    mistaken_keys = {"num_cpus": "did you mean 'cpu'?", "num_gpus": "did you mean 'gpu'?"}  # noqa: RUF012

    cpu: Share | None = None
    gpu: Share | None = None
    memory: Size | None = None


class RaySettings(Section):
    address: Annotated[str, AfterValidator(_address)] | None = None
    python: str | None = None
    environment: Annotated[tuple[str, ...], OneOrMany] = ()
    exclude: Annotated[tuple[str, ...], OneOrMany] = ()
    include: Annotated[tuple[str, ...], OneOrMany] = ()
    max_project_size: Size = 100 * 2**20
    timeout_seconds: Seconds = Field(default=20, ge=4)


class Reservation(NamedTuple):
    """What a block holds while it executes. Memory is in bytes.

    The next block of a chain may keep the process number if its reservation is equal.
    """

    executor: str
    cpu: float = 1
    gpu: float = 0
    memory: int = 0
    environment: Environment = PROJECT_ENVIRONMENT

    @property
    def amounts(self) -> tuple[float, float, int]:
        return self.cpu, self.gpu, self.memory

    def __str__(self) -> str:
        size = size_text(self.memory)
        parts = [f"{self.cpu:g} CPU", self.gpu and f"{self.gpu:g} GPU", self.memory and f"{size} of memory"]
        return ", ".join(part for part in parts if part)


LOCAL = Reservation("local")  # Of a block that asks this machine for nothing.


class Placed(Protocol):
    @property
    def executor(self) -> str | None: ...

    @property
    def resources(self) -> Resources | None: ...


class Defined(Placed, HasEnvironment, Protocol):
    """A block."""


class Whole(Placed, HasLists, Protocol):
    """A pipeline."""


def reservation_of(block: Defined, pipeline: Whole, settings: Placed) -> Reservation:
    """Key by key, the nearest level that speaks decides."""
    executor = block.executor or pipeline.executor or settings.executor or LOCAL.executor
    asked: dict[str, Any] = {}
    meant_for = LOCAL.executor
    for level in (settings, pipeline, block):
        meant_for = level.executor or meant_for
        # What was asked of a cluster is no limit for a block that stays on this machine.
        if level.resources and (executor != LOCAL.executor or meant_for == executor):
            asked |= level.resources.model_dump(exclude_none=True)
    environment = environment_of(block, pipeline)
    if executor == LOCAL.executor:  # It sets only memory aside.
        return Reservation(executor, memory=asked.get("memory", 0), environment=environment)
    return Reservation(executor, **asked, environment=environment)
