"""Where a project's pipelines come from. The server and `validate` read every kind through this."""

import os
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from tocsin.model.errors import Fault, Problem
from tocsin.project.pipelines import PipelineFile
from tocsin.project.triggers import TriggersFile

Stamp = tuple[int, int, int] | None
Locator = Callable[[list[Fault]], list[Problem]]


@dataclass(frozen=True)
class Definition:
    """One pipeline as its files give it, and the way from a fault in it to a file and a line."""

    metadata: PipelineFile | None  # None if there is no such pipeline.
    triggers: TriggersFile
    in_pipeline: Locator
    in_triggers: Locator


class Revision(NamedTuple):
    """Of a pipeline that keeps its triggers in a file of their own."""

    graph: Stamp
    triggers: Stamp


@dataclass(frozen=True)
class Listing:
    revisions: Mapping[str, Hashable]  # By pipeline: a value that changes when it must be read again.
    files: int  # How many were looked at.
    problems: tuple[Problem, ...] = ()  # Those that belong to no one pipeline.
    bundle: str | None = None
    target: str | None = None


class Source(Protocol):
    def is_there(self) -> bool: ...

    def scan(self) -> Listing: ...

    def revision(self, name: str) -> Hashable:
        """What a scan would say of this pipeline now. None if it would leave it out."""

    def read(self, name: str) -> Definition: ...

    def file_of(self, name: str) -> str: ...

    def strays(self) -> list[Problem]:
        """What looks meant for Tocsin and has no effect."""


def stamp_of(path: str) -> Stamp:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return status.st_ctime_ns, status.st_size, status.st_ino
