"""File arrival and table update triggers: what they are set to, and what they keep between runs."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from tocsin.model.catalog import TableName
from tocsin.model.fields import Choice, Count, OneOrMany, Seconds, SecondsOrZero, Section

MAX_FILES_PER_RUN = 100_000
PollSeconds = Annotated[Seconds, Field(ge=0.1)]
Pattern = Annotated[str, Field(min_length=1, max_length=500)]
Patterns = Annotated[tuple[Pattern, ...], OneOrMany, Field(max_length=100)]


def _file_name(name: str) -> str:
    if not name or any(character in name for character in "/*?"):
        raise ValueError("must be a plain file name, such as _SUCCESS")
    return name


def _some_tables(names: tuple[str, ...]) -> tuple[str, ...]:
    if not names:
        raise ValueError("needs at least one table")
    return tuple(dict.fromkeys(names))


class WatchSettings(Section):
    poll_seconds: PollSeconds | None = None
    rescan_seconds: PollSeconds = 60
    timeout_seconds: Seconds = 60
    max_tables: Count = 25
    max_firings_per_minute: Count = 60


class Timers(Section):
    wait_after_last_change_seconds: SecondsOrZero = 0
    min_time_between_triggers_seconds: SecondsOrZero = 0
    max_wait_seconds: Seconds | None = None
    poll_seconds: PollSeconds | None = None


class FileArrival(Timers):
    url: str
    include: Patterns = ()
    ignore: Patterns = ()
    on_change: bool = True
    marker: Annotated[str, AfterValidator(_file_name)] | None = None
    max_files_per_run: Annotated[Count, Field(le=MAX_FILES_PER_RUN)] = MAX_FILES_PER_RUN


class Condition(Choice):
    ANY_UPDATED = "ANY_UPDATED"
    ALL_UPDATED = "ALL_UPDATED"


class TableUpdate(Timers):
    table_names: Annotated[tuple[TableName, ...], OneOrMany, AfterValidator(_some_tables)]
    condition: Condition = Condition.ANY_UPDATED


@dataclass(frozen=True, kw_only=True)
class DataState:
    trigger_id: int
    since: datetime  # What was there before this is the baseline.
    error: str | None = None  # Why it cannot see, or may not.
    is_denied: bool = False  # Its grants are missing or unknown, so even what it has seen must wait.
    waiting_for: str | None = None
    first_change_at: datetime | None = None  # Of the changes that no run holds yet.
    last_change_at: datetime | None = None
    last_run_ended_at: datetime | None = None
    last_fired_at: datetime | None = None
    window_began_at: datetime | None = None  # For the rate guard.
    firings_in_window: int = 0
    backoff_seconds: float = 0
    heard_at: datetime | None = None  # When something last came, or it was last enabled.
    is_silent: bool = False  # The silence since then has had its alert.
    awaits_first_look: bool = False  # After downtime, so nothing may be called late yet.
    open_slot: datetime | None = None  # The slot that waits for its conditions.
    alerted_slot: datetime | None = None  # The last whose deadline had an alert.
    held_until: datetime | None = None  # When it was last paused or on hold. Until then no input waited.
    backlog_alerted_at: datetime | None = None  # What had come by then has had its alert.


@dataclass(frozen=True, kw_only=True)
class TableWatch:
    """One trigger's position in one table that stores data."""

    trigger_id: int
    source: str  # Equal for all watches of the same storage.
    name: str
    via: list[str]  # Those of the trigger's `table_names` that stand for it: itself, or views.
    cursor: dict[str, Any] | None = None  # None until the first poll.
    version: int | None = None
    previous_version: int | None = None  # Where its last range in the ledger ends, or else the baseline.
    changes: int = 0  # The same, as a count that a replaced table does not start afresh.
    was_replaced: bool = False  # Since then.
    has_existed: bool = False
