"""What a new run is made of, whatever starts it."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any

from tocsin.model.pipeline import Pipeline
from tocsin.model.run import Origin, Run, lane_of
from tocsin.model.trigger import Trigger, TriggerSettings
from tocsin.rules.firing import Slot
from tocsin.rules.keyed import key_of
from tocsin.rules.timetable import is_recurring, timetable_of
from tocsin.schedules import Schedule

MAX_CHAIN_DEPTH = 10
_NO_SETTINGS = TriggerSettings()


@dataclass(frozen=True, kw_only=True)
class RunOrder:
    origin: Origin
    execution_date: datetime
    trigger: Trigger | None = None
    key: str | None = None
    lane: str | None = None  # That of its backfill, trigger or origin, unless given.
    variables: dict[str, Any] = field(default_factory=dict)
    event: dict[str, Any] = field(default_factory=dict)
    schedule: Schedule | None = None  # Gives the slots on either side of the execution date.
    previous_slot: datetime | None = None  # For a schedule that begins at the execution date.
    sla_from: datetime | None = None  # Creation, unless given.
    backfill_id: int | None = None
    parent_run_id: int | None = None
    parent_block: str | None = None


def order_for_slot(trigger: Trigger, slot: Slot) -> RunOrder:
    recurs = trigger.definition is not None and is_recurring(trigger.definition)
    return RunOrder(
        origin=Origin.SCHEDULE,
        execution_date=slot.at,
        trigger=trigger,
        key=slot.at.isoformat() if recurs else f"version {trigger.version}",
        schedule=timetable_of(trigger).schedule if recurs else None,
        sla_from=slot.at if slot.is_punctual else None,
    )


def variables_of(order: RunOrder, pipeline: Pipeline) -> dict[str, Any]:
    definition = order.trigger.definition if order.trigger else None
    return pipeline.variables | (definition.variables if definition else {}) | order.variables


def new_run(order: RunOrder, name: str, graph_id: str, pipeline: Pipeline, now: datetime) -> Run:
    trigger, schedule = order.trigger, order.schedule
    definition = trigger.definition if trigger else None
    settings = definition.settings if definition else _NO_SETTINGS
    sla = definition.sla if definition else 0
    variables = variables_of(order, pipeline)
    moment = order.execution_date.astimezone(UTC)
    previous_slot, next_slot = _slots_around(schedule, moment) if schedule else (None, None)
    return Run(
        pipeline=name,
        graph_id=graph_id,
        origin=order.origin,
        lane=order.lane or lane_of(name, order.origin, trigger.id if trigger else None, order.backfill_id),
        key=order.key,
        concurrency_key=key_of(definition.concurrency, variables, order.event) if definition else None,
        trigger_id=trigger.id if trigger else None,
        trigger_name=trigger.name if trigger else None,
        backfill_id=order.backfill_id,
        parent_run_id=order.parent_run_id,
        parent_block=order.parent_block,
        execution_date=order.execution_date,
        previous_slot=previous_slot or order.previous_slot,
        next_slot=next_slot,
        variables=variables,
        event=order.event,
        allow_blocks_to_fail=settings.allow_blocks_to_fail,
        timeout=settings.timeout,
        timeout_status=settings.timeout_status,
        sla_at=(order.sla_from or now) + timedelta(seconds=sla) if sla else None,
        created_at=now,
    )


@lru_cache(maxsize=1024)
def _slots_around(schedule: Schedule, moment: datetime) -> tuple[datetime | None, datetime | None]:
    """The triggers that are due together mostly ask the same."""
    return schedule.last_before(moment), schedule.next_after(moment)


def chain_refusal(ancestors: list[str], child: str) -> str | None:
    """Why a run of `child` may not start under these pipelines, outermost first."""
    chain = " -> ".join([*ancestors, child])
    if child in ancestors:
        return f"pipelines may not start each other in a cycle: {chain}"
    if len(ancestors) >= MAX_CHAIN_DEPTH:
        return f"a chain holds at most {MAX_CHAIN_DEPTH} pipelines: {chain}"
    return None
