"""What the watcher needs of a location or a table."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Protocol

from tocsin.model.trigger import Trigger


@dataclass
class Report:
    """Filled in as a look goes, so that what it stored counts even if it then fails."""

    progress: Callable[[], None]
    changed: set[int] = field(default_factory=set)  # Triggers that have something new to consider.
    has_events: bool = False  # Whether changes will wake it, so that looks are only a safety net.
    recheck_at: datetime | None = None
    error: str | None = None
    was_cut_short: bool = False  # By our own database, which says nothing about the source.


class Source(Protocol):
    name: str

    def look(self, watchers: Mapping[int, Trigger], now: datetime, full: bool, report: Report) -> None:
        """Blocks. Stores what it finds, and raises WatchError if it cannot see."""

    def close(self) -> None: ...
