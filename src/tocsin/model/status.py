"""Pipelines against their slots: what each slot has come to."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from tocsin.model.fields import Choice
from tocsin.model.ledger import InputState
from tocsin.model.run import Origin, RunDate, RunStatus
from tocsin.model.trigger import Trigger

YEARS = range(1971, 9000)  # In which slots can be looked for.


class SlotState(Choice):
    """The gravest first: several slots together show as the first of their states."""

    FAILED = "failed"
    MISSING = "missing"
    OWED = "owed"
    STALE = "stale"
    RUNNING = "running"
    WAITING = "waiting"
    COMPLETED = "completed"
    UNKNOWN = "unknown"
    DISMISSED = "dismissed"
    SKIPPED = "skipped"
    PAUSED = "paused"


WRONG = (SlotState.FAILED, SlotState.MISSING, SlotState.OWED, SlotState.STALE)  # These need a person.
GIVEN_UP = (SlotState.DISMISSED, SlotState.SKIPPED, SlotState.PAUSED)  # On purpose.


class Work(NamedTuple):
    """A run, with what the ledger says of its hold on its date."""

    run_id: int
    trigger_id: int | None
    date: RunDate
    origin: Origin | None  # None, like the status, if only its debt has outlived retention.
    status: RunStatus | None
    has_started: bool
    finished_at: datetime | None
    is_plain: bool  # Its trigger's own work: nobody gave it variables.
    digest: str = ""  # Of its variables, as in the ledger.
    held: InputState | None = None  # None without a date of its own.
    superseded_by: int | None = None
    owes: str = ""  # In words. Of a run with a date, only its files and ranges.


@dataclass(slots=True)  # Not frozen: a grid has tens of thousands, and that would slow it by a third.
class Slot:
    """A date that a pipeline had to run for, or did. A run that data started is a slot of its own."""

    date: RunDate
    state: SlotState
    reason: str | None = None
    run_id: int | None = None  # The run that shows the state. None if there is none, or it has been pruned.
    completed_at: datetime | None = None  # If its last run completed.
    owing: tuple[int, ...] = ()  # Runs whose input no new run is given: only their retry processes it.
    upstream: str | None = None  # The pipeline that has made it stale, or that holds it up.
    runs: tuple[Work, ...] = ()  # All that it has had.
    above: Sequence["Upstream"] = field(default=(), repr=False, compare=False)

    @property
    def reads(self) -> tuple[tuple[str, datetime], ...]:
        """The pipeline and date of each slot upstream of it."""
        return tuple((pipeline, slot.date.execution_date) for pipeline, slot in self.above)


class Upstream(NamedTuple):
    """A slot of another pipeline that this one reads."""

    pipeline: str
    slot: Slot


@dataclass(frozen=True)
class Row:
    """The slots of one trigger, oldest first. Without a trigger, the pipeline's other runs for a date."""

    pipeline: str
    trigger: Trigger | None
    slots: list[Slot] = field(default_factory=list)
    cut_before: datetime | None = None  # It has too many slots, and those before this are left out.
