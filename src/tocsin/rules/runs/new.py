"""What a new run is made of, whatever starts it."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from enum import Enum, auto
from functools import lru_cache
from typing import Any

from tocsin.model.pipeline import Pipeline
from tocsin.model.reasons import Kind, joined, mention
from tocsin.model.run import Origin, Run, RunDate, queue_of
from tocsin.model.trigger import Trigger, TriggerDefinition, TriggerSettings
from tocsin.rules.runs.admission import key_of
from tocsin.rules.runs.variables import variables_of
from tocsin.rules.triggers.schedule import Slot
from tocsin.rules.triggers.timetable import TICK, in_zone, is_recurring, timetable, timetable_of
from tocsin.schedules import Schedule
from tocsin.schedules.working_days import MAX_MOVE_DAYS

MAX_CHAIN_DEPTH = 10
_NO_SETTINGS = TriggerSettings()
_LONGEST_MOVE = timedelta(days=MAX_MOVE_DAYS + 1)  # A calendar may have moved a slot from so far back.


class Admit(Enum):
    UNLESS_SKIPPED = auto()  # Its trigger fires it, so every limit counts.
    UNLESS_FULL = auto()  # Only a full queue refuses it.
    ALWAYS = auto()  # It has been promised already.


@dataclass(frozen=True, kw_only=True)
class RunOrder:
    origin: Origin
    date: RunDate
    admit: Admit = Admit.UNLESS_FULL
    trigger: Trigger | None = None
    key: str | None = None
    queue: str | None = None  # That of its backfill, trigger or origin, unless given.
    variables: dict[str, Any] = field(default_factory=dict)
    event: dict[str, Any] = field(default_factory=dict)
    secrets: tuple[str, ...] = field(default=(), repr=False)
    has_downstream: bool = True
    sla_from: datetime | None = None  # Creation, unless given.
    backfill_id: int | None = None
    parent_run_id: int | None = None
    parent_block: str | None = None
    least_priority: int | None = None  # A parent's, which would otherwise wait behind what it outranks.

    def queue_in(self, pipeline: str) -> str:
        trigger_id = self.trigger.id if self.trigger else None
        return self.queue or queue_of(pipeline, self.origin, trigger_id, self.backfill_id)


@lru_cache(maxsize=1024)  # The triggers that are due together mostly ask the same.
def date_of_slot(schedule: Schedule, slot: datetime, zone: str) -> RunDate:
    slot = slot.astimezone(UTC)
    return RunDate(slot, zone, True, schedule.last_before(slot), schedule.next_after(slot))


def date_on_request(
    trigger: Trigger | None, asked: datetime | None, now: datetime, default_zone: str = "UTC"
) -> RunDate:
    """A date that is one of the trigger's slots has that slot's interval."""
    zone = trigger.zone if trigger else default_zone
    if asked is None:
        return RunDate(now, zone)
    moment = in_zone(asked, zone)
    if trigger and trigger.definition and is_recurring(trigger.definition):
        anchor = trigger.first_enabled_at or trigger.created_at
        schedule = timetable(trigger.definition, anchor, reaching_back_to=moment - _LONGEST_MOVE).schedule
        if schedule.next_after(moment - TICK) == moment:
            return date_of_slot(schedule, moment, zone)
    return RunDate(moment, zone, is_dated=True)


def order_for_slot(trigger: Trigger, slot: Slot) -> RunOrder:
    recurs, zone = trigger.definition is not None and is_recurring(trigger.definition), trigger.zone
    return RunOrder(
        origin=Origin.SCHEDULE,
        date=date_of_slot(timetable_of(trigger).schedule, slot.at, zone)
        if recurs
        else RunDate(slot.at, zone),
        admit=Admit.UNLESS_SKIPPED,
        trigger=trigger,
        key=slot.at.isoformat() if recurs else f"version {trigger.version}",
        sla_from=slot.at if slot.is_punctual else None,
    )


def priority_of(pipeline: Pipeline, definition: TriggerDefinition | None, least: int | None = None) -> int:
    chosen = definition.settings.priority if definition else None
    priority = pipeline.priority if chosen is None else chosen
    return priority if least is None else max(priority, least)


def new_run(order: RunOrder, name: str, graph_id: str, pipeline: Pipeline, now: datetime) -> Run:
    """It raises VariablesError."""
    trigger = order.trigger
    definition = trigger.definition if trigger else None
    settings = definition.settings if definition else _NO_SETTINGS
    sla = definition.sla if definition else 0
    variables = variables_of(pipeline, definition, order.variables).require()
    return Run(
        pipeline=name,
        graph_id=graph_id,
        origin=order.origin,
        queue=order.queue_in(name),
        priority=priority_of(pipeline, definition, order.least_priority),
        key=order.key,
        concurrency_key=key_of(definition.concurrency, variables, order.event) if definition else None,
        trigger_id=trigger.id if trigger else None,
        trigger_name=trigger.name if trigger else None,
        backfill_id=order.backfill_id,
        parent_run_id=order.parent_run_id,
        parent_block=order.parent_block,
        **order.date._asdict(),
        has_downstream=order.has_downstream,
        variables=variables,
        event=order.event,
        secrets=order.secrets,
        allow_blocks_to_fail=settings.allow_blocks_to_fail,
        timeout=settings.timeout,
        timeout_status=settings.timeout_status,
        sla_at=(order.sla_from or now) + timedelta(seconds=sla) if sla else None,
        created_at=now,
    )


def chain_refusal(ancestors: list[str], child: str) -> str | None:
    """Why a run of `child` may not start under these pipelines, outermost first."""
    if child in ancestors:
        return cycle_message([*ancestors, child])
    if len(ancestors) >= MAX_CHAIN_DEPTH:
        return f"a chain holds at most {MAX_CHAIN_DEPTH} pipelines: " + _in_a_row([*ancestors, child])
    return None


def cycle_message(chain: list[str]) -> str:
    return "pipelines may not start each other in a cycle: " + _in_a_row(chain)


def _in_a_row(pipelines: list[str]) -> str:
    return joined(" -> ", (mention(Kind.NAME, name) for name in pipelines))
