"""A backfill: runs for a range of past slots."""

from dataclasses import dataclass
from datetime import datetime

from pydantic import Field

from tocsin.model.fields import Choice, Count, Name, Section, Time, Variables
from tocsin.model.run import RunStatus
from tocsin.model.trigger import TriggerDefinition


class IntervalType(Choice):
    SECOND = "second"
    MINUTE = "minute"
    HOUR = "hour"
    DAY = "day"
    WEEK = "week"
    MONTH = "month"
    YEAR = "year"


class BackfillRequest(Section):
    """Give an interval, or a trigger whose own slots to use."""

    pipeline: str | None = None
    trigger_id: Count | None = None
    name: Name | None = None
    start_datetime: Time
    end_datetime: Time
    interval_type: IntervalType | None = None
    interval_units: Count = 1
    timezone: str | None = None
    only_missing: bool = False
    concurrency: Count = 4
    variables: Variables = Field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Backfill:
    id: int = 0
    pipeline: str
    request: BackfillRequest
    definition: TriggerDefinition | None = None  # The trigger's, when the backfill was made.
    anchor: datetime  # Where the trigger's periodic schedule counts from.
    status: RunStatus = RunStatus.RUNNING
    reason: str | None = None
    total: int
    already_done: int = 0  # Slots passed over because a run had covered them.
    cursor: datetime  # Every slot up to here has a run or was passed over.
    retry_after_run: int | None = None  # While retrying: runs up to this id have been sent back.
    retry_until_run: int | None = None
    created_at: datetime
    finished_at: datetime | None = None
