"""The rows of Mage's database that an import takes. Times are in UTC, and words in lower case."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any


@dataclass(frozen=True, kw_only=True)
class MageTrigger:
    id: int
    source_key: str
    pipeline: str
    name: str
    repo_path: str | None
    token: str | None
    keys: dict[str, Any]  # Those that triggers.yaml has too, unchecked.
    tags: list[str]
    event_matchers: list[dict[str, Any]]
    is_of_backfill: bool
    has_runs: bool
    has_unfinished_run: bool
    latest_dates: list[datetime]  # Of its runs, latest first.


@dataclass(frozen=True, kw_only=True)
class MageBlockRun:
    block: str
    status: str
    started_at: datetime | None
    finished_at: datetime | None
    error: str | None


@dataclass(frozen=True, kw_only=True)
class MageRun:
    id: int
    source_key: str
    trigger_id: int | None
    is_of_backfill: bool
    pipeline: str
    status: str
    execution_date: datetime
    variables: dict[str, Any]
    event: dict[str, Any]
    missed_sla: bool
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime
    blocks: list[MageBlockRun]
