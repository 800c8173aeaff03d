"""Runs, triggers and backfills, as Mage's API words them."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from tocsin.model.backfill import Backfill
from tocsin.model.pipeline import MAX_BLOCKS, MAX_ITEMS
from tocsin.model.run import BlockStatus, Run, RunStatus
from tocsin.model.trigger import Trigger, TriggerStatus, TriggerType
from tocsin.queries.views import InstanceView, RunDetail, RunView
from tocsin.rules.triggers.timetable import start_of

Shape = dict[str, Any]

# A block has no id of its own here, so it gets one from its run's and its place there.
_BLOCK_IDS_PER_RUN = MAX_BLOCKS * MAX_ITEMS
_BLOCK_STATUSES = {
    BlockStatus.PENDING: "initial",
    BlockStatus.WAITING: "running",
    BlockStatus.INTERRUPTED: "queued",
    BlockStatus.EXCLUDED: "condition_failed",
    BlockStatus.SKIPPED: "condition_failed",
}


def moment(time: datetime | None, separator: str = " ") -> str | None:
    return time.astimezone(UTC).isoformat(separator) if time else None


def status_word(status: RunStatus) -> str:
    return "initial" if status is RunStatus.QUEUED else status.value


def pipeline_run(run: Run | RunView, variables: dict[str, Any], event: dict[str, Any]) -> Shape:
    return {
        "id": run.id,
        "pipeline_schedule_id": run.trigger_id,
        "pipeline_uuid": run.pipeline,
        "status": status_word(run.status),
        "execution_date": moment(run.execution_date),
        "started_at": moment(run.started_at),
        "completed_at": moment(run.finished_at),
        "passed_sla": run.sla_missed,
        "metrics": None,
        "variables": variables,
        "event_variables": event,
        "backfill_id": run.backfill_id,
        "executor_type": "local_python",
        "created_at": moment(run.created_at),
        "updated_at": moment(run.finished_at or run.started_at or run.created_at),
    }


def counted_run(run: RunDetail) -> Shape:
    statuses = [each.status for _, each in _executed(run)]
    return pipeline_run(run, run.variables, run.event) | {
        "pipeline_schedule_name": run.trigger_name,
        "block_runs_count": len(statuses),
        "completed_block_runs_count": statuses.count(BlockStatus.COMPLETED),
    }


def block_runs(run: RunDetail, separator: str) -> list[Shape]:
    return [_block_run(run, place, block, separator) for place, block in _executed(run)]


def _executed(run: RunDetail) -> Iterator[tuple[int, InstanceView]]:
    """What would be a block run in Mage, with a number that stays the same as the run unfolds."""
    for number, block in enumerate(run.blocks):
        if block.label not in ("callback", "conditional", "removed"):
            name = f"{block.name}:{block.replicated_block}" if block.replicated_block else block.name
            for place, each in enumerate([block] if block.items is None else block.items, number * MAX_ITEMS):
                yield place, each.model_copy(update={"name": name + each.name.removeprefix(block.name)})


def _block_run(run: RunDetail, place: int, block: InstanceView, separator: str) -> Shape:
    first, last = (block.attempts[0], block.attempts[-1]) if block.attempts else (None, None)
    changed_at = (last.finished_at or last.started_at) if last else run.created_at
    has_ended = block.status not in (BlockStatus.PENDING, BlockStatus.WAITING)
    return {
        "id": run.id * _BLOCK_IDS_PER_RUN + place,
        "block_uuid": block.name,
        "pipeline_run_id": run.id,
        "pipeline_schedule_id": run.trigger_id,
        "pipeline_schedule_name": run.trigger_name,
        "status": _BLOCK_STATUSES.get(block.status, block.status.value),
        "started_at": moment(first.started_at if first else None, separator),
        "completed_at": moment(last.finished_at if last and has_ended else None, separator),
        "metrics": {"error": {"error": last.error, "message": last.error}} if last and last.error else None,
        "created_at": moment(run.created_at, separator),
        "updated_at": moment(changed_at, separator),
    }


def pipeline_schedule(trigger: Trigger, repo_path: str, with_token: bool) -> Shape:
    definition = trigger.definition
    written = definition.written() if definition else {}
    kind = definition.type if definition else None
    return {
        "id": trigger.id,
        "name": trigger.name,
        "description": written.get("description"),
        "pipeline_uuid": trigger.pipeline,
        "repo_path": repo_path,
        "schedule_type": "time" if kind is TriggerType.SCHEDULE else kind,
        "schedule_interval": definition and definition.frequency,
        "start_time": moment(start_of(definition) if definition else None),
        "status": TriggerStatus.ACTIVE if trigger.active else TriggerStatus.INACTIVE,
        "pause": trigger.pause and trigger.pause.written() | {"file_disagrees": trigger.overrules_file},
        "variables": written.get("variables", {}),
        "sla": written.get("sla") or None,
        "settings": written.get("settings", {}),
        "token": trigger.token if with_token else None,
        "tags": written.get("tags", []),
        "event_matchers": written.get("event_matchers", []),
        "last_enabled_at": None,
        "global_data_product_uuid": None,
        "next_pipeline_run_date": moment(trigger.next_at),
        "created_at": moment(trigger.created_at),
        "updated_at": None,
    }


def backfill(stored: Backfill, start: datetime, end: datetime) -> Shape:
    request, is_draft = stored.request, stored.status is RunStatus.QUEUED
    return {
        "id": stored.id,
        "name": request.name,
        "pipeline_uuid": stored.pipeline,
        "pipeline_schedule_id": request.trigger_id,
        "block_uuid": None,
        "start_datetime": moment(start),
        "end_datetime": moment(end),
        "interval_type": request.interval_type,
        "interval_units": request.interval_units,
        "variables": request.variables,
        "settings": {"pipeline_run_limit": request.concurrency},
        "status": None if is_draft else stored.status,
        "metrics": None,
        "created_at": moment(stored.created_at),
        "started_at": None if is_draft else moment(stored.created_at),
        "completed_at": moment(stored.finished_at) if stored.status is RunStatus.COMPLETED else None,
        "failed_at": moment(stored.finished_at) if stored.status is RunStatus.FAILED else None,
        "updated_at": moment(stored.finished_at or stored.created_at),
    }
