"""What Mage's records mean in our terms."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any

from tocsin.mage_import.source.records import MageBlockRun, MageRun, MageTrigger
from tocsin.model.fields import RESERVED_VARIABLES
from tocsin.model.pipeline import MAX_ITEMS, Pipeline
from tocsin.model.run import Attempt, BlockStatus, Origin, Run, RunDate, RunStatus, Summary
from tocsin.model.times import parse_time
from tocsin.model.trigger import Trigger, TriggerType
from tocsin.rules.runs.instances import Instance
from tocsin.rules.runs.new import RunOrder, date_of_slot, new_run
from tocsin.rules.runs.progress import Progress
from tocsin.rules.triggers.timetable import TICK, in_zone, is_recurring, timetable_of

_MADE_BY_MAGE = ("API_TRIGGER_CREATED_FROM_CODE", "GLOBAL_DATA_PRODUCT_TRIGGER", "GLOBAL_HOOK_TRIGGER")
_LANDING_PRESETS = ("@hourly", "@daily", "@weekly", "@monthly")
_ENDINGS = {
    "completed": (RunStatus.COMPLETED, None),
    "failed": (RunStatus.FAILED, "failed in Mage"),
    "cancelled": (RunStatus.CANCELLED, "cancelled in Mage"),
}
_UNFINISHED = (RunStatus.CANCELLED, "it had not ended in Mage when it was imported")
_MAX_ERROR_LENGTH = 2000
_BLOCK_ENDINGS = {
    "completed": BlockStatus.COMPLETED,
    "failed": BlockStatus.FAILED,
    "cancelled": BlockStatus.CANCELLED,
    "running": BlockStatus.CANCELLED,
}


def internal_use(trigger: MageTrigger) -> str | None:
    """Mage needs a trigger for every run, and makes some for that alone."""
    if trigger.is_of_backfill:
        return "Mage made it for a backfill"
    return "Mage made it for runs started from code" if trigger.name in _MADE_BY_MAGE else None


def entry_of(trigger: MageTrigger) -> tuple[dict[str, Any], list[str]]:
    """Its keys as triggers.yaml would have them, less what had no effect in Mage, and notes on those."""
    keys = {key: value for key, value in trigger.keys.items() if value}
    keys |= {"name": trigger.name, "status": keys.get("status", "inactive")} | supplement_of(trigger)
    if keys.get("schedule_type", "time") != "time":
        keys.pop("schedule_interval", None)
    if isinstance(settings := keys.get("settings"), dict):
        keys["settings"] = {key: value for key, value in settings.items() if value}
        if keys.get("schedule_interval") not in _LANDING_PRESETS:
            keys["settings"].pop("landing_time_enabled", None)
    if not isinstance(variables := keys.get("variables"), dict):
        return keys, []
    keys["variables"] = _own_variables(variables)
    reserved = sorted(variables.keys() & RESERVED_VARIABLES)
    return keys, [f"its variable '{name}' is left out: the name is reserved" for name in reserved]


def supplement_of(trigger: MageTrigger) -> dict[str, Any]:
    """What Mage keeps in its database alone, even for a trigger in a file."""
    keys: dict[str, Any] = {"tags": trigger.tags, "event_matchers": trigger.event_matchers}
    return {key: value for key, value in keys.items() if value}


def is_slot(trigger: Trigger, moment: datetime) -> bool:
    definition = trigger.definition
    return bool(
        definition and is_recurring(definition) and timetable_of(trigger).next_after(moment - TICK) == moment
    )


def has_ended(run: MageRun) -> bool:
    return run.status in _ENDINGS


def run_of(old: MageRun, trigger: Trigger | None, name: str | None, graph_id: str, pipeline: Pipeline) -> Run:
    """It has always ended, so that nothing takes it up. `name` is that of its trigger in Mage."""
    has_slot = trigger is not None and is_slot(trigger, old.execution_date)
    # In UTC, whatever its trigger's zone is here: that is what its blocks were told.
    date = RunDate(old.execution_date, is_dated=old.is_of_backfill)
    order = RunOrder(
        origin=_origin(old, trigger, has_slot),
        date=date_of_slot(timetable_of(trigger).schedule, old.execution_date, date.zone)
        if trigger and has_slot
        else date,
        trigger=trigger,
        queue=None if trigger else f"imported:{old.pipeline}",
        key=old.execution_date.isoformat() if has_slot else None,  # As the scheduler names that slot.
        variables=_own_variables(old.variables),
        event=old.event,
    )
    run = new_run(order, old.pipeline, graph_id, pipeline, old.created_at)
    status, reason = _ENDINGS.get(old.status, _UNFINISHED)
    if status is RunStatus.FAILED and (broken := next((each for each in old.blocks if each.error), None)):
        reason = f"block '{broken.block}' failed in Mage: {error_of(broken)}"
    return replace(
        run,
        status=status,
        reason=reason,
        trigger_name=run.trigger_name or name,
        previous_slot=run.previous_slot or _time_in(old, "interval_start_datetime_previous"),
        next_slot=run.next_slot or _time_in(old, "interval_end_datetime"),
        sla_at=None,
        sla_missed=old.missed_sla,
        started_at=old.started_at,
        finished_at=old.finished_at,
    )


def _origin(old: MageRun, trigger: Trigger | None, has_slot: bool) -> Origin:
    if old.is_of_backfill:
        return Origin.BACKFILL
    if not (definition := trigger and trigger.definition):
        return Origin.MANUAL
    if definition.type is not TriggerType.SCHEDULE:
        return Origin.API
    return Origin.SCHEDULE if has_slot or not is_recurring(definition) else Origin.MANUAL


def _own_variables(variables: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in variables.items() if name not in RESERVED_VARIABLES}


def _time_in(run: MageRun, variable: str) -> datetime | None:
    with suppress(ValueError):
        return in_zone(parse_time(run.variables.get(variable)), "UTC")
    return None


def attempts_of(old: MageRun, run_id: int, pipeline: Pipeline) -> list[Attempt]:
    """One for each block that ran and that the pipeline still has."""
    by_name = {each.block: each for each in old.blocks}
    labels = defaultdict(list)  # A dynamic block's child is named `child:label`, once for each item.
    for name in by_name:
        parent, _, label = name.rpartition(":")
        labels[parent].append(label)
    progress, attempts = Progress(pipeline, allow_blocks_to_fail=True), []
    for name in pipeline.order:
        for instance in list(progress.instances.of_block(name)):
            if found := _ending(instance, pipeline, by_name, labels):
                status, summary, part = found
                started_at = part.started_at or old.started_at or old.created_at
                attempt = Attempt(
                    run_id=run_id,
                    block=instance.name,
                    number=1,
                    status=status,
                    started_at=started_at,
                    finished_at=max(started_at, part.finished_at or old.finished_at),
                    error=error_of(part) if status is BlockStatus.FAILED else None,
                    summary=summary or None,
                )
                attempts.append(attempt)
                progress.record(attempt)
    return attempts


def error_of(part: MageBlockRun) -> str:
    text = (part.error or "Mage kept no cause").replace("\0", "")[:_MAX_ERROR_LENGTH]
    return text.encode(errors="replace").decode()


def _ending(
    instance: Instance, pipeline: Pipeline, by_name: dict[str, MageBlockRun], labels: dict[str, list[str]]
) -> tuple[BlockStatus, Summary, MageBlockRun] | None:
    block = instance.block
    place = instance.name.removeprefix(block.uuid)
    if block.uuid in pipeline.guarded:  # Mage keeps only what a condition did to the block behind it.
        gated = by_name.get(pipeline.guarded[block.uuid] + place)
        if gated and (gated.status == "condition_failed" or _has_run(gated)):
            return BlockStatus.COMPLETED, {"outcome": gated.status != "condition_failed"}, gated
        return None
    part = by_name.get(instance.name) or by_name.get(f"{block.uuid}:{block.replicated_block}{place}")
    if part is None or not _has_run(part):
        return None
    summary: Summary = {"outcome": True} if block.uuid in pipeline.questions else {}
    if part.status == "failed":
        summary["is_final"] = True  # It stands for all of Mage's tries, however many are allowed today.
    if block.dynamic:
        followers = (each.uuid for each in pipeline.blocks if block.uuid in each.upstream_blocks)
        children = (labels.get(name + place, []) for name in followers)
        summary["items"] = [(label, 0) for label in max(children, key=len, default=[])[:MAX_ITEMS]]
    return _BLOCK_ENDINGS[part.status], summary, part


def _has_run(part: MageBlockRun) -> bool:
    return part.status in _BLOCK_ENDINGS and (part.status != "cancelled" or part.started_at is not None)
