"""Mage's pipeline runs and block runs."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request
from pydantic import Field

from tocsin.core.context import Context
from tocsin.core.run_lifecycle import require_run
from tocsin.core.trigger_changes import require_trigger
from tocsin.model.access import Caller, Level
from tocsin.model.errors import InvalidError
from tocsin.model.fields import Section
from tocsin.model.requests import RetryRequest, RetryScope, RunOptions
from tocsin.model.run import Origin, RunStatus
from tocsin.model.validation import require
from tocsin.operations import runs
from tocsin.operations.access import authorization
from tocsin.queries import build, redact
from tocsin.server.auth import ThisCaller, on
from tocsin.server.inputs import (
    MAX_ID,
    MAX_PAGE,
    Id,
    IdempotencyKey,
    IdFilter,
    JsonBody,
    ThisContext,
    engine_of,
)
from tocsin.server.mage import shapes
from tocsin.server.mage.inputs import Window, Windowed, any_of, on_pipeline, unwrapped
from tocsin.server.mage.shapes import Shape
from tocsin.server.routes.runs import get_run
from tocsin.store.runs import lists

router = APIRouter()
_STATUSES = {shapes.status_word(status): status for status in RunStatus}
# What a client may send back of a run that it has read.
_SHOWN_KEYS = frozenset(
    "backfill_id block_runs block_runs_count completed_at completed_block_runs_count created_at "  # noqa: SIM905
    "event_variables execution_date executor_type id metrics passed_sla pipeline_schedule_id "
    "pipeline_schedule_name pipeline_uuid started_at status updated_at variables".split()
)


class _NewRun(RunOptions):
    ignored_keys = frozenset({"pipeline_schedule_id", "pipeline_uuid"})


class _RunChange(Section):
    ignored_keys = _SHOWN_KEYS

    status: str | None = None
    pipeline_run_action: Literal["retry_blocks"] | None = None
    from_block_uuid: str | None = None
    force: bool = False


class _NamedRun(Section):
    ignored_keys = _SHOWN_KEYS

    id: int = Field(ge=0, le=MAX_ID)


class _PipelineChange(Section):
    status: Literal["retry"]
    pipeline_runs: tuple[_NamedRun, ...] = Field(min_length=1, max_length=MAX_PAGE)


@router.get("/pipeline_runs")
def mage_list_runs(
    request: Request, context: ThisContext, caller: ThisCaller, window: Windowed, backfill_id: IdFilter = None
) -> Shape:
    """By `pipeline_uuid` and `status`. Latest execution date first."""
    return _listed(request, context, caller, window, backfill_id=[] if backfill_id is None else [backfill_id])


@router.get("/pipeline_schedules/{trigger_id}/pipeline_runs", dependencies=on("trigger", Level.CAN_VIEW))
def mage_list_runs_of_schedule(
    request: Request, context: ThisContext, caller: ThisCaller, window: Windowed, trigger_id: Id
) -> Shape:
    with context.db.read() as connection:
        require_trigger(connection, trigger_id)
    return _listed(request, context, caller, window, trigger_id=[trigger_id])


@router.post(
    "/pipeline_schedules/{trigger_id}/pipeline_runs", dependencies=on("trigger", Level.CAN_MANAGE_RUN)
)
def mage_start_run(
    context: ThisContext, caller: ThisCaller, trigger_id: Id, body: JsonBody, key: IdempotencyKey = None
) -> Shape:
    """It works on a disabled trigger too, and leaves it disabled."""
    run = runs.run_once(
        context, trigger_id, require(_NewRun, unwrapped(body, "pipeline_run")), caller.name, key or None
    )
    return mage_get_run(context, caller, run.id)


@router.get("/pipeline_runs/{run_id}", dependencies=on("run", Level.CAN_VIEW))
def mage_get_run(context: ThisContext, caller: ThisCaller, run_id: Id) -> Shape:
    run = get_run(context, caller, run_id)
    return {"pipeline_run": shapes.counted_run(run) | {"block_runs": shapes.block_runs(run, " ")}}


@router.put("/pipeline_runs/{run_id}", dependencies=on("run", Level.CAN_MANAGE_RUN))
def mage_change_run(
    request: Request,
    context: ThisContext,
    caller: ThisCaller,
    run_id: Id,
    body: JsonBody,
    key: IdempotencyKey = None,
) -> Shape:
    """Cancel it, or run its unfinished blocks again."""
    wanted = require(_RunChange, unwrapped(body, "pipeline_run"))
    if wanted.pipeline_run_action:
        engine_of(request).sync.refresh(
            get_run(context, caller, run_id, event=False).pipeline, context.clock()
        )
        retry = RetryRequest(blocks=RetryScope.FAILED, from_block=wanted.from_block_uuid, force=wanted.force)
        runs.retry(context, run_id, retry, caller.name, key)
    elif wanted.status == RunStatus.CANCELLED:
        runs.cancel(context, run_id, caller.name)
    else:
        raise InvalidError.at("pipeline_run", "give status: cancelled, or pipeline_run_action: retry_blocks")
    return mage_get_run(context, caller, run_id)


@router.put("/pipelines/{pipeline}", dependencies=on_pipeline(Level.CAN_MANAGE_RUN))
def mage_run_again(
    context: ThisContext, caller: ThisCaller, pipeline: str, body: JsonBody, key: IdempotencyKey = None
) -> Shape:
    """With `status: retry`, each of `pipeline_runs` gets a new run of the same date."""
    wanted = require(_PipelineChange, unwrapped(body, "pipeline"))
    made = runs.run_again(
        context, pipeline, [each.id for each in wanted.pipeline_runs], actor=caller.name, key=key
    )
    shown = [shapes.counted_run(get_run(context, caller, run.id)) for run in made]
    return {"pipeline": {"uuid": pipeline, "name": pipeline, "pipeline_runs": shown}}


@router.get("/block_runs")
def mage_list_block_runs(
    context: ThisContext,
    caller: ThisCaller,
    window: Windowed,
    pipeline_run_id: Annotated[int, Query(ge=0, le=MAX_ID)],
) -> Shape:
    authorization.require_on(context, caller, Level.CAN_VIEW, "run", pipeline_run_id)
    blocks = shapes.block_runs(get_run(context, caller, pipeline_run_id, event=False), "T")
    return window.answer("block_runs", blocks[window.part], len(blocks))


def _listed(request: Request, context: Context, caller: Caller, window: Window, **wanted: list[Any]) -> Shape:
    wanted["pipeline"] = any_of(request, "pipeline_uuid")
    wanted["status"] = [_STATUSES[word] for word in any_of(request, "status", _STATUSES)]
    with context.db.read() as connection:
        ids, count = lists.run_ids(connection, wanted, caller.viewer, window.offset, window.limit)
        details = []
        for run_id in ids:
            run = require_run(connection, run_id, with_event=False)
            # Only a request's event is sure to be small: that of a file trigger may list 100,000 files.
            run = require_run(connection, run_id) if run.origin is Origin.API else run
            details.append(build.run_detail(connection, run))
        shown = redact.run_list(connection, caller, details)
    return window.answer("pipeline_runs", list(map(shapes.counted_run, shown)), count)
