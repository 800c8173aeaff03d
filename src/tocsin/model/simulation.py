"""What a simulation is given, and what it finds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple, Self

from pydantic import Field, model_validator

from tocsin.model.catalog import TableName
from tocsin.model.conditions import Need
from tocsin.model.fields import JsonObject, Name, Section, Time, Variables
from tocsin.model.ledger import Precedent
from tocsin.model.pipeline import Pipeline
from tocsin.model.settings import Settings
from tocsin.model.trigger import Outcome, Trigger

MAX_EVENTS = 100_000
_EVENT_KINDS = ("file", "table", "trigger", "pipeline")


class OutsideEvent(Section):
    """A file lands, a table changes, a trigger's URL is called, or a pipeline is run by hand."""

    at: Time
    file: str | None = None
    table: TableName | None = None
    trigger: Name | None = None
    pipeline: Name | None = None
    variables: Variables = Field(default_factory=dict)
    event: JsonObject = Field(default_factory=dict)  # A request's payload.

    @model_validator(mode="after")
    def _is_one_thing(self) -> Self:
        if sum(getattr(self, kind) is not None for kind in _EVENT_KINDS) != 1:
            raise ValueError(f"an event needs exactly one of {', '.join(_EVENT_KINDS)}")
        return self


class EventsFile(Section):
    events: tuple[OutsideEvent, ...] = Field(max_length=MAX_EVENTS)


class SimulationRequest(Section):
    start_datetime: Time
    end_datetime: Time
    timezone: str = Field(default="UTC", description="For times without an offset.")
    events: tuple[OutsideEvent, ...] = Field(default=(), max_length=MAX_EVENTS)
    only_trouble: bool = Field(default=False, description="Leave out the starts that are on time and safe.")
    limit: int = Field(default=1000, ge=0, le=10_000)


class Pace(NamedTuple):
    """How long a run takes."""

    usual: timedelta
    slow: timedelta  # On a bad day. An SLA that this would miss is at risk.
    lead: timedelta | None  # For a landing time.


@dataclass(frozen=True, kw_only=True)
class Scenario:
    start: datetime
    end: datetime  # Nothing starts at or after it.
    settings: Settings
    nodes: int = 1
    pipelines: Mapping[str, Pipeline]
    triggers: Sequence[Trigger]  # As they stand at the start, each with an id of its own.
    trigger_paces: Mapping[int, Pace] = field(default_factory=dict)
    pipeline_paces: Mapping[str, Pace] = field(default_factory=dict)
    under_views: Mapping[str, Sequence[str]] = field(default_factory=dict)  # The tables under each.
    precedents: Mapping[int, Mapping[Need, Sequence[Precedent]]] = field(default_factory=dict)  # By trigger.
    events: Sequence[OutsideEvent] = ()  # In order, with zone-aware times; a trigger as `pipeline/name`.


class Start(NamedTuple):
    pipeline: str
    trigger: str | None
    at: datetime
    run: int
    execution_date: datetime
    reason: str
    queued_seconds: float
    queued_behind: str | None
    seconds: float | None  # None if nothing says how long it takes.
    running: int  # With this one.
    sla_at_risk: bool
    pools: tuple[str, ...]  # It holds a slot of each.


class NoStart(NamedTuple):
    """A decision other than to fire."""

    pipeline: str
    trigger: str | None
    at: datetime
    outcome: Outcome
    reason: str
    slots: int


Happening = Start | NoStart


@dataclass
class Totals:
    starts: int = 0
    skips: int = 0
    queued: int = 0
    longest_queue_seconds: float = 0
    still_queued: int = 0  # At the end.
    peak_concurrency: int = 0
    peak_at: datetime | None = None
    slas_at_risk: int = 0
    starts_without_duration: int = 0
