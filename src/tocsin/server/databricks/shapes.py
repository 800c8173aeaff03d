"""Pipelines and runs in the shapes of Databricks' Jobs API."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from tocsin.model.access import Caller
from tocsin.model.pipeline import Pipeline
from tocsin.model.run import BlockStatus, Origin, RunStatus
from tocsin.model.trigger import ALWAYS_ON, QUARTZ_KEYS, Trigger, TriggerType
from tocsin.operations.runs import SKIPPED
from tocsin.project.databricks.names import job_id, parameter_for
from tocsin.queries import redact
from tocsin.queries.views import RunBlockView, RunDetail, RunView
from tocsin.runner.tasks.references import as_text

Shape = dict[str, Any]

_TRIGGERS = {
    Origin.SCHEDULE: "PERIODIC",
    Origin.FILE_ARRIVAL: "FILE_ARRIVAL",
    Origin.TABLE_UPDATE: "TABLE",
    Origin.DEPENDENCY: "RUN_JOB_TASK",
}
_RUN_STATES = {
    RunStatus.QUEUED: ("QUEUED", None),
    RunStatus.RUNNING: ("RUNNING", None),
    RunStatus.COMPLETED: ("TERMINATED", "SUCCESS"),
    RunStatus.FAILED: ("TERMINATED", "FAILED"),
    RunStatus.CANCELLED: ("TERMINATED", "CANCELED"),
}
_TASK_STATES = {
    BlockStatus.PENDING: ("BLOCKED", None),
    BlockStatus.COMPLETED: ("TERMINATED", "SUCCESS"),
    BlockStatus.FAILED: ("TERMINATED", "FAILED"),
    BlockStatus.CANCELLED: ("TERMINATED", "CANCELED"),
    BlockStatus.UPSTREAM_FAILED: ("SKIPPED", "UPSTREAM_FAILED"),
    BlockStatus.EXCLUDED: ("SKIPPED", "EXCLUDED"),
    BlockStatus.SKIPPED: ("SKIPPED", "EXCLUDED"),
    BlockStatus.CONDITION_FAILED: ("SKIPPED", "EXCLUDED"),
}


def job(
    caller: Caller, name: str, pipeline: Pipeline, with_tasks: bool, triggers: Sequence[Trigger] = ()
) -> Shape:
    tasks = [
        {
            "task_key": block.uuid,
            "depends_on": [{"task_key": upstream} for upstream in block.upstream_blocks],
            "run_if": block.run_if,
        }
        for block in (pipeline.blocks if with_tasks else ())
    ]
    settings = {
        "name": pipeline.name or name,
        "description": pipeline.description,
        "tags": dict(tag.partition(":")[::2] for tag in pipeline.tags),
        "parameters": _parameters(redact.data(caller, name, pipeline.variables), "default"),
        "max_concurrent_runs": pipeline.concurrency_config.pipeline_run_limit_all_triggers,
        "timeout_seconds": int(pipeline.timeout or 0),
        "tasks": tasks or None,
    } | _switches(triggers)
    return _given({"job_id": job_id(name), "run_as_user_name": pipeline.run_as, "settings": _given(settings)})


def _switches(triggers: Sequence[Trigger]) -> Shape:
    """A job has one trigger of each kind, so the oldest stands for it. An operator's pause shows here."""
    shown: Shape = {}
    for trigger in triggers:
        definition = trigger.definition
        if definition is None or trigger.flag or definition.type in (TriggerType.API, TriggerType.EVENT):
            continue
        switch = {"pause_status": "UNPAUSED" if trigger.enabled else "PAUSED"}
        if quartz := definition.first(QUARTZ_KEYS):
            shown.setdefault(
                "schedule", {"quartz_cron_expression": quartz, "timezone_id": trigger.zone} | switch
            )
        else:
            shown.setdefault("continuous" if definition.preset == ALWAYS_ON else "trigger", switch)
    return shown


def run(view: RunView, site: str) -> Shape:
    life_cycle, result = _RUN_STATES[view.status]
    if view.status is RunStatus.COMPLETED and view.reason:
        result = "SUCCESS_WITH_FAILURES"
    elif view.status is RunStatus.FAILED and view.timed_out:
        result = "TIMEDOUT"
    elif view.status is RunStatus.CANCELLED and (view.reason or "").startswith(SKIPPED):
        life_cycle, result = "SKIPPED", "MAXIMUM_CONCURRENT_RUNS_REACHED"
    return _given(
        {
            "run_id": view.id,
            "job_id": job_id(view.pipeline),
            "run_name": view.pipeline,
            "run_type": "JOB_RUN",
            "trigger": _TRIGGERS.get(view.origin, "ONE_TIME"),
            "state": _state(life_cycle, result, view.reason),
            "job_parameters": _parameters(view.variables, "value"),
            "start_time": _milliseconds(view.started_at or view.created_at),
            "end_time": _milliseconds(view.finished_at),
            "run_page_url": f"{site}/runs/{view.id}",
            "tasks": list(map(_task, view.blocks)) if isinstance(view, RunDetail) else None,
        }
    )


def _task(block: RunBlockView) -> Shape:
    last = block.attempts[-1] if block.attempts else None
    life_cycle, result = _TASK_STATES.get(block.status, ("RUNNING", None))
    return _given(
        {
            "task_key": block.name,
            "state": _state(life_cycle, result, last.error if last else None),
            "attempt_number": last.number - 1 if last else None,
            "start_time": _milliseconds(last.started_at if last else None),
            "end_time": _milliseconds(last.finished_at if last else None),
        }
    )


def _state(life_cycle: str, result: str | None, message: str | None) -> Shape:
    return _given({"life_cycle_state": life_cycle, "result_state": result, "state_message": message or ""})


def _parameters(variables: dict[str, Any], key: str) -> list[Shape]:
    return [{"name": parameter_for(name), key: as_text(value)} for name, value in variables.items()]


def _milliseconds(moment: datetime | None) -> int:
    return int(moment.timestamp() * 1000) if moment else 0


def _given(shape: Shape) -> Shape:
    return {key: value for key, value in shape.items() if value is not None}
