"""The ledger of inputs: what there is to process, and how far each item has come."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from tocsin.model.fields import Choice
from tocsin.model.run import RunDate, RunStatus

ENDS_APART = "ends apart"  # A range after which come rows that have been processed. No later one joins it.
NOBODY = 0  # In place of a run's or a trigger's id. A NULL would escape the unique key.


class InputKind(Choice):
    FILE = "file"
    RANGE = "range"
    UPSTREAM_RUN = "upstream_run"
    SLOT = "slot"
    EVENT = "event"


DATA_KINDS = (InputKind.FILE, InputKind.RANGE)


class InputState(Choice):
    PENDING = "pending"
    RESERVED = "reserved"
    DONE = "done"
    OWED = "owed"
    DISMISSED = "dismissed"


class Credit(NamedTuple):
    """Which slots a change can satisfy. Without a slot, any."""

    slot: datetime | None = None
    counts_until: datetime | None = None
    is_late: bool = False  # That slot had been decided when the change came.

    def counts_for(self, slot: datetime | None) -> bool:
        return not (slot and self.slot and self.counts_until) or self.slot <= slot <= self.counts_until

    def is_due_by(self, slot: datetime | None) -> bool:
        """Whether that slot's run is told of the change."""
        return slot is None or self.slot is None or self.slot <= slot


@dataclass(frozen=True, kw_only=True)
class Input:
    """One item, for one trigger and one run.

    | kind         | source          | item           | rank              | meets              |
    |--------------|-----------------|----------------|-------------------|--------------------|
    | file         | location's id   | path           | modification time | conditions' keys   |
    | range        | table's key     | where it began | where it ends     |                    |
    | upstream_run | its pipeline    | run and retry  | its id            | its status         |
    | slot         | variables' hash |                |                   |                    |
    | event        |                 | its key        |                   |                    |

    A slot with no run is a missing one that a person has dismissed.
    """

    id: int = 0
    kind: InputKind
    state: InputState = InputState.PENDING
    pipeline: str
    trigger_id: int = NOBODY
    source: str = ""
    item: str = ""
    run_id: int = NOBODY
    superseded_by: int | None = None  # A later run that has completed it, or has taken it over.
    arrived_at: datetime
    reserved_at: datetime | None = None
    rank: int = 0
    meets: str = ""
    details: dict[str, Any] = field(default_factory=dict)
    date: datetime | None = None  # Of a slot, or of an upstream run that has one of its own.
    date_end: datetime | None = None  # The end of a slot's interval; of an upstream run's, or else its date.
    slot: datetime | None = None
    counts_until: datetime | None = None
    is_late: bool = False
    # Not a file that is gone or growing, an upstream run that a failure has withdrawn, or an owed range
    # of which some may have been processed.
    is_ready: bool = True
    # Not a file before its marker, a dismissed one that its run's retry has left out, or an upstream run
    # whose own date has failed since.
    is_released: bool = True
    is_exclusive: bool = False  # No two such runs hold one slot of a pipeline at once.

    @property
    def credit(self) -> Credit:
        return Credit(self.slot, self.counts_until, self.is_late)


class Feed(NamedTuple):
    """The inputs that one condition gets from one place."""

    kind: InputKind
    source: str | None = None  # Any.
    meets: str = ""


class Precedent(NamedTuple):
    """When a feed first had something for a slot."""

    slot: datetime
    arrived_at: datetime


@dataclass(frozen=True, kw_only=True)
class Ending:
    """An upstream run, as a trigger that follows it has heard of it."""

    id: int = 0  # In the ledger.
    run_id: int
    pipeline: str
    status: RunStatus
    date: RunDate
    finished_at: datetime
    causes: tuple[str, ...] = ()  # The pipelines whose runs led to it, its own included.
    skipped: tuple[str, ...] = ()  # Its blocks that raised Skip.
    is_pending: bool = True
    is_withdrawn: bool = False

    @property
    def kind(self) -> tuple[str, RunStatus, bool]:
        """All that decides which conditions it meets."""
        return self.pipeline, self.status, self.is_withdrawn


@dataclass
class Account:
    """What one run, or all runs of a trigger, have left open."""

    owed: Counter[InputKind] = field(default_factory=Counter)
    superseded: Counter[InputKind] = field(default_factory=Counter)
    superseded_by: int | None = None
