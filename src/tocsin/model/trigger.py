"""A trigger: its definition, as `triggers.yaml` gives it, and the state that the database keeps."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from tocsin.model.business_calendar import (
    Blackouts,
    Calendar,
    CalendarOrName,
    EndTime,
    OnDayOff,
    Spread,
    WorkingDayNumbers,
)
from tocsin.model.conditions import (
    NO_CONDITIONS,
    AtDeadline,
    ConditionTree,
    Deadline,
    Duration,
    OnLateData,
    RunAfter,
    Source,
    When,
    needs_of,
)
from tocsin.model.data_trigger import FileArrival, TableUpdate, Timers
from tocsin.model.errors import Fault, KeyPath
from tocsin.model.event_matchers import EventMatcher
from tocsin.model.fields import (
    Choice,
    Count,
    Name,
    OneOrMany,
    Priority,
    Seconds,
    SecondsOrZero,
    Section,
    Tags,
    Time,
    Variables,
)
from tocsin.model.pause import Pause
from tocsin.model.pipeline import OnLimit
from tocsin.model.validation import FieldError
from tocsin.model.webhook import KeyedConcurrency, Signature

ONCE = "@once"
ALWAYS_ON = "@always_on"

# Each of these can be written in several places, since the file takes Mage's keys and Lakeflow's.
STATUS_KEYS = (("status",), ("pause_status",), ("schedule", "pause_status"), ("trigger", "pause_status"))
ZONE_KEYS = (("timezone",), ("timezone_id",), ("schedule", "timezone_id"))
UNIX_KEYS = (("schedule_interval",),)
QUARTZ_KEYS = (("quartz_cron_expression",), ("schedule", "quartz_cron_expression"))
PERIODIC_KEYS = (("periodic",), ("trigger", "periodic"))
FILE_KEYS = (("file_arrival",), ("trigger", "file_arrival"))
TABLE_KEYS = (("table_update",), ("trigger", "table_update"))
DATA_KEYS = (*FILE_KEYS, *TABLE_KEYS, ("run_after",))
CONDITION_KEYS = (("when",), ("only_if",))
TIMING_KEYS = UNIX_KEYS + QUARTZ_KEYS + PERIODIC_KEYS + DATA_KEYS
_SLOT_KEYS = ("deadline", "at_deadline", "fresh_within", "on_late_data")  # About a slot that waits.


class TriggerType(Choice):
    SCHEDULE = "schedule"
    API = "api"
    FILE_ARRIVAL = "file_arrival"
    TABLE_UPDATE = "table_update"
    RUN_AFTER = "run_after"
    CONDITIONS = "conditions"  # With no schedule. A schedule that has conditions is still a schedule.
    EVENT = "event"


class ScheduleType(Choice):
    TIME = "time"
    API = "api"
    EVENT = "event"


class TriggerStatus(Choice):
    ACTIVE = "active"
    INACTIVE = "inactive"


class PauseStatus(Choice):
    UNPAUSED = "UNPAUSED"
    PAUSED = "PAUSED"


class CatchUp(Choice):
    LATEST = "latest"
    ALL = "all"
    NONE = "none"


class DstRule(Choice):
    STANDARD = "standard"
    QUARTZ = "quartz"


class TimeoutStatus(Choice):
    FAILED = "failed"
    CANCELLED = "cancelled"
    WARNING = "warning"


class PeriodicUnit(Choice):
    MINUTES = "MINUTES"
    HOURS = "HOURS"
    DAYS = "DAYS"
    WEEKS = "WEEKS"


class TriggerSettings(Section):
    ignored_keys = frozenset({"invalid_schedule_interval"})
    mistaken_keys = dict.fromkeys(("pool", "pools"), "a pool is named by a block, in metadata.yaml")

    catch_up: CatchUp = CatchUp.LATEST
    skip_if_previous_running: bool = False
    allow_blocks_to_fail: bool = False
    create_initial_pipeline_run: bool = False
    landing_time_enabled: bool = False
    timeout: Seconds | None = None
    timeout_status: TimeoutStatus = TimeoutStatus.FAILED
    pipeline_run_limit: Count | None = None
    on_pipeline_run_limit_reached: OnLimit | None = None
    priority: Priority | None = None


class QuartzSchedule(Section):
    quartz_cron_expression: str
    timezone_id: str | None = None
    pause_status: PauseStatus | None = None


class Periodic(Section):
    interval: Annotated[Count, Field(le=1_000_000)]
    unit: PeriodicUnit


class LakeflowTrigger(Section):
    """The keys that may stand in an entry itself or under its `trigger:`."""

    pause_status: PauseStatus | None = None
    periodic: Periodic | None = None
    file_arrival: FileArrival | None = None
    table_update: TableUpdate | None = None


class TriggerDefinition(LakeflowTrigger):
    ignored_keys = frozenset({"last_enabled_at", "pipeline_uuid", "repo_path"})
    mistaken_keys = (
        dict.fromkeys(("cron", "frequency"), "did you mean 'schedule_interval'?")
        | dict.fromkeys(
            ("active", "disabled", "enabled", "paused"), "write status: active, or status: inactive"
        )
        | dict.fromkeys(("tz", "zone"), "did you mean 'timezone'?")
        | dict.fromkeys(("environment", "environments"), "did you mean 'envs'?")
        | dict.fromkeys(("alerts", "permissions", "retry_config", "run_as"), "it belongs in metadata.yaml")
        | TriggerSettings.mistaken_keys
    )

    name: Name
    description: str | None = None
    renamed_from: Name | None = None
    tags: Tags = ()
    status: TriggerStatus | None = None
    schedule_type: ScheduleType = ScheduleType.TIME
    schedule_interval: str | None = None
    quartz_cron_expression: str | None = None
    schedule: QuartzSchedule | None = None
    trigger: LakeflowTrigger | None = None
    run_after: RunAfter | None = None
    when: When | None = None
    only_if: When | None = None
    deadline: Deadline | None = None
    at_deadline: Annotated[tuple[AtDeadline, ...], OneOrMany] = ()
    fresh_within: Duration | None = None
    on_late_data: OnLateData | None = None
    alert_if_silent_for: Duration | None = None
    timezone: str | None = None
    timezone_id: str | None = None
    dst: DstRule = DstRule.STANDARD
    start_time: Time | None = None
    end_time: EndTime | None = None
    calendar: CalendarOrName | None = None
    named_calendar: Calendar | None = None  # A copy of the one that `calendar` names, which Tocsin keeps.
    on_day_off: OnDayOff = OnDayOff.SKIP
    working_day: WorkingDayNumbers = ()
    blackouts: Blackouts = ()
    spread: Spread | None = None
    variables: Variables = Field(default_factory=dict)
    sla: SecondsOrZero = 0
    envs: Annotated[tuple[str, ...], OneOrMany] = ()
    event_matchers: tuple[EventMatcher, ...] = ()
    signature: Signature | None = None
    concurrency: KeyedConcurrency | None = None
    token: str | None = Field(default=None, exclude=True, repr=False)
    settings: TriggerSettings = Field(default_factory=TriggerSettings)

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.schedule_type is not ScheduleType.TIME:
            for path in self.given(DATA_KEYS + CONDITION_KEYS):
                raise FieldError(Fault(path, f"cannot be combined with schedule_type: {self.schedule_type}"))
        else:
            timing = list(self.given(TIMING_KEYS))
            if not (timing or self.combined):
                message = (
                    "a trigger needs schedule_interval, schedule, periodic, file_arrival or table_update"
                )
                raise FieldError(Fault(("schedule_interval",), f"{message}; or set schedule_type: api"))
            if len(timing) > 1:
                hint = "; put conditions under when, or only_if" if timing[1] in DATA_KEYS else ""
                other = ".".join(map(str, timing[0]))
                raise FieldError(Fault(timing[1], f"cannot be combined with {other}{hint}"))
        for fault in self._condition_faults():
            raise FieldError(fault)
        if self.signature and self.schedule_type is not ScheduleType.API:
            raise FieldError(Fault(("signature",), "needs schedule_type: api"))
        if self.concurrency and self.schedule_type is ScheduleType.TIME:
            message = "needs schedule_type: api or event; here, use settings.pipeline_run_limit"
            raise FieldError(Fault(("concurrency",), message))
        zones, statuses = self.given(ZONE_KEYS), self.given(STATUS_KEYS)
        if len(set(zones.values())) > 1:
            raise FieldError(Fault(list(zones)[-1], "two different time zones are given; keep one"))
        if len(set(map(_means_active, statuses.values()))) > 1:
            raise FieldError(Fault(list(statuses)[-1], "status and pause_status disagree; keep one"))
        return self

    def _condition_faults(self) -> Iterator[Fault]:
        if not (self.combined or self.alert_if_silent_for or any(getattr(self, key) for key in _SLOT_KEYS)):
            return
        is_recurring = bool(self.given(UNIX_KEYS + QUARTZ_KEYS + PERIODIC_KEYS))
        for path in self.given(CONDITION_KEYS):
            for other in self.given(DATA_KEYS):
                yield Fault(other, f"cannot stand beside {path[0]}; make it one of the conditions there")
            if (self.schedule_interval or "").strip().lower() in (ONCE, ALWAYS_ON):
                yield Fault(path, f"needs a recurring schedule, not {self.schedule_interval}")
        if self.only_if:
            if self.when:
                yield Fault(("only_if",), "cannot be combined with when: only_if skips a slot, when waits")
            if not is_recurring:
                yield Fault(("only_if",), "needs a schedule whose slots it can skip; without one, write when")
            for key in sorted(self.only_if.model_fields_set & Timers.model_fields.keys() - {"poll_seconds"}):
                yield Fault(("only_if", key), "only_if never waits; use when, with a deadline")
        for key in _SLOT_KEYS:
            if getattr(self, key) and not (self.when and is_recurring):
                yield Fault((key,), "needs a schedule, and conditions under when for its slots to wait for")
        if {AtDeadline.RUN, AtDeadline.SKIP} <= set(self.at_deadline):
            yield Fault(("at_deadline",), "cannot both run and skip; keep one")
        if self.alert_if_silent_for and not self.given(DATA_KEYS + CONDITION_KEYS):
            yield Fault(("alert_if_silent_for",), "needs files, tables or pipelines to watch")

    def given(self, paths: tuple[KeyPath, ...]) -> dict[KeyPath, Any]:
        """Which of these keys have a value, and what it is."""
        found = {}
        fields: dict[Any, Any] = self.__dict__
        for path in paths:
            if fields[path[0]] is None:  # As most are, and every firing asks about dozens.
                continue
            value: Any = self
            for key in path:
                value = value and getattr(value, str(key))
            if value is not None:
                found[path] = value
        return found

    def first(self, paths: tuple[KeyPath, ...]) -> Any:
        return next(iter(self.given(paths).values()), None)

    @cached_property
    def type(self) -> TriggerType:
        if self.schedule_type is not ScheduleType.TIME:
            return TriggerType(self.schedule_type)
        if self.combined and not self.given(TIMING_KEYS):
            return TriggerType.CONDITIONS
        if self.run_after:
            return TriggerType.RUN_AFTER
        if self.files:
            return TriggerType.FILE_ARRIVAL
        return TriggerType.TABLE_UPDATE if self.tables else TriggerType.SCHEDULE

    @property
    def files(self) -> FileArrival | None:
        return self.file_arrival or (self.trigger.file_arrival if self.trigger else None)

    @property
    def tables(self) -> TableUpdate | None:
        return self.table_update or (self.trigger.table_update if self.trigger else None)

    @property
    def combined(self) -> When | None:
        return self.when or self.only_if

    @cached_property
    def timers(self) -> When | Source | None:
        """Only a trigger that watches something has them."""
        return self.combined or self.files or self.tables or self.run_after

    @cached_property
    def needs(self) -> ConditionTree:
        return needs_of(self.timers) if self.timers else NO_CONDITIONS

    @property
    def sources(self) -> dict[KeyPath, Source]:
        """All that it watches, by where that is written."""
        combined = self.given(CONDITION_KEYS).items()
        return self.given(DATA_KEYS) | dict(each for path, when in combined for each in when.sources(path))

    @property
    def zone(self) -> str:
        zone: str | None = self.first(ZONE_KEYS)
        return "UTC" if zone is None else zone

    @property
    def frequency(self) -> str | None:
        """The schedule in a few characters: an expression as typed, or `every 5 minutes`."""
        if self.type is not TriggerType.SCHEDULE:
            return None
        timing = self.first(TIMING_KEYS)
        if isinstance(timing, Periodic):
            unit = timing.unit.lower()
            return f"every {unit[:-1]}" if timing.interval == 1 else f"every {timing.interval} {unit}"
        return str(timing)

    @cached_property
    def preset(self) -> str | None:
        """`@daily`, `@once` and the like, in lower case."""
        text = (self.schedule_interval or "").strip().lower()
        return text if self.type is TriggerType.SCHEDULE and text.startswith("@") else None

    @property
    def revision(self) -> str:
        """Changes whenever the definition does."""
        return hashlib.sha256(json.dumps(self.written(), sort_keys=True).encode()).hexdigest()[:16]

    @property
    def declared_active(self) -> bool | None:
        """What the entry says about being active, if it says anything."""
        status = self.first(STATUS_KEYS)
        return None if status is None else _means_active(status)

    @property
    def starts_active(self) -> bool:
        """Without a status, Lakeflow's kinds start active and Mage's inactive, as in their homes."""
        if self.declared_active is not None:
            return self.declared_active
        return bool(self.given(QUARTZ_KEYS + PERIODIC_KEYS + DATA_KEYS + CONDITION_KEYS))


def _means_active(status: TriggerStatus | PauseStatus) -> bool:
    return status in (TriggerStatus.ACTIVE, PauseStatus.UNPAUSED)


class Flag(StrEnum):
    """Why a trigger cannot fire, whatever its switch says."""

    NOT_IN_FILE = "not in file"
    PRUNED = "pruned"  # Not in a file that says `prune: true`. It is hidden, and soon deleted.
    PIPELINE_MISSING = "pipeline missing"
    OTHER_ENVIRONMENT = "other environment"


REMOVED = (Flag.NOT_IN_FILE, Flag.PRUNED)
AWAY = (*REMOVED, Flag.PIPELINE_MISSING)  # As in the middle of a deployment: downtime, not a pause.
JUST_GONE = timedelta(minutes=1)  # For this long, that deployment may still be under way.
PRUNED_KEPT_FOR = timedelta(days=7)


@dataclass(frozen=True, kw_only=True)
class Trigger:
    id: int = 0
    version: int = 0  # Every write raises it, so a writer can tell that another came first.
    pipeline: str
    name: str
    token: str
    created_at: datetime
    definition: TriggerDefinition | None = None  # The last good one; None if there never was one.
    error: str | None = None
    flag: Flag | None = None
    in_code: bool = False
    file_token_digest: str | None = None
    enabled: bool = False
    first_enabled_at: datetime | None = None
    cursor: datetime | None = None  # Every slot up to here has been decided.
    next_at: datetime | None = None
    due_at: datetime | None = None  # When the scheduler must look again; before next_at for a landing time.
    away_since: datetime | None = None
    returned_at: datetime | None = None  # When it was last back in its file. Until then was downtime.
    spent: bool = False  # An @once trigger has had its run.
    failures: int = 0  # Of an @always_on trigger, in a row.
    # Keys that an import found and that the trigger's file does not give. They count until it does.
    supplement: dict[str, Any] | None = None
    pause: Pause | None = None  # While it has one, no file enables it.

    def supplemented(self, definition: TriggerDefinition) -> TriggerDefinition:
        """What an entry of its file defines this trigger to be."""
        if not self.supplement:
            return definition
        keys = self.supplement | definition.written() | {"token": definition.token}
        return TriggerDefinition.model_validate(keys)

    @property
    def active(self) -> bool:
        return self.enabled and self.flag is None and self.definition is not None

    def has_just_gone(self, now: datetime) -> bool:
        return self.away_since is not None and now - self.away_since <= JUST_GONE

    @property
    def overrules_file(self) -> bool:
        """Its file would have it on, and an operator's pause keeps it off."""
        is_in_file = self.in_code and self.flag is None
        return bool(self.pause and is_in_file and self.definition and self.definition.starts_active)

    @property
    def zone(self) -> str:
        return self.definition.zone if self.definition else "UTC"

    @property
    def label(self) -> str:
        return f"{self.pipeline}/{self.name}"


class Outcome(Choice):
    FIRED = "fired"
    SKIPPED = "skipped"
    MISSED = "missed"
    WAITING = "waiting"
    ERROR = "error"


@dataclass(frozen=True)
class Decision:
    """What a trigger made of a request, a slot, or `count` slots in a row."""

    outcome: Outcome
    reason: str
    first_slot: datetime | None = None
    last_slot: datetime | None = None
    count: int = 1
    run_id: int | None = None
