"""Planned starts, as the calendar and the load view see them."""

import json
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, lru_cache
from typing import Any, Literal, NamedTuple

from pydantic import Field

from tocsin.model.business_calendar import CALENDAR_KEYS
from tocsin.model.fields import Choice, Section
from tocsin.model.trigger import TIMING_KEYS, ZONE_KEYS, Flag, TriggerDefinition

_PLAN_KEYS = sorted(
    {str(path[0]) for path in TIMING_KEYS + ZONE_KEYS} | {"dst", "start_time", "spread", *CALENDAR_KEYS}
)

Standing = Literal["inactive", "deleted"]  # Of a trigger that no longer fires.


class ScheduleDraft(Section):
    """Beside this stand the keys of an entry of triggers.yaml."""

    trigger_id: int | None = Field(default=None, ge=0, lt=2**63, description="If the draft is an edit.")


class StartStatus(Choice):
    """What became of a slot. The first five are its run's status."""

    QUEUED = "queued"
    RUNNING = "running"
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELLED = "cancelled"
    SCHEDULED = "scheduled"
    WAITING = "waiting"
    SKIPPED = "skipped"
    MISSED = "missed"
    PAUSED = "paused"
    NOT_ENABLED = "not_enabled"
    UNCONFIRMED = "unconfirmed"
    UNKNOWN = "unknown"


@dataclass(frozen=True, eq=False)
class Plan:
    """The keys of a definition that decide its slots. Triggers that agree on them share one plan."""

    definition: TriggerDefinition

    @cached_property
    def frequency(self) -> str | None:
        return self.definition.frequency

    @cached_property
    def zone(self) -> str:
        return self.definition.zone


class PlannedTrigger(NamedTuple):
    """As much of a schedule trigger as a view of thousands of them needs."""

    id: int
    pipeline: str
    name: str
    flag: Flag | None
    first_enabled_at: datetime | None
    cursor: datetime | None
    next_at: datetime | None
    has_pipeline: bool  # Whether its pipeline has ever had a good definition.
    plan: Plan | None  # None if it has never had a good definition itself, or is no longer a schedule.
    tags: tuple[str, ...]


def plan_of(written: dict[str, Any]) -> Plan:
    keys = {key: written[key] for key in _PLAN_KEYS if key in written}
    lands = written.get("settings", {}).get("landing_time_enabled", False)
    return _plan(json.dumps(keys | {"name": "plan", "settings": {"landing_time_enabled": lands}}))


@lru_cache(maxsize=10_000)
def _plan(keys: str) -> Plan:
    return Plan(TriggerDefinition.model_validate(json.loads(keys)))
