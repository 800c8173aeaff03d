"""The routes of Databricks' Jobs API that its SDK needs to list, start, follow and cancel runs."""

import json
from collections.abc import Callable, Coroutine, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute
from pydantic import Field
from starlette.exceptions import HTTPException

from tocsin.core.context import Context
from tocsin.core.run_lifecycle import require_run
from tocsin.model.access import Caller, Level
from tocsin.model.errors import ConflictError, InvalidError, NotFoundError, TocsinError, suggestion
from tocsin.model.fields import Section
from tocsin.model.pipeline import OnLimit, Pipeline
from tocsin.model.requests import RunRequest
from tocsin.model.run import RunStatus
from tocsin.model.validation import require
from tocsin.operations.access import authorization
from tocsin.operations.runs import cancel, start_manual
from tocsin.project.databricks.names import job_id, parameter_for, variable_for
from tocsin.queries import build, redact
from tocsin.server.auth import ThisCaller, authenticate
from tocsin.server.databricks import shapes
from tocsin.server.databricks.shapes import Shape
from tocsin.server.inputs import MAX_ID, IdFilter, JsonBody, ThisContext, base_url, engine_of
from tocsin.store import pipelines
from tocsin.store.db.database import Connection
from tocsin.store.renames import names
from tocsin.store.runs import runs
from tocsin.store.triggers import triggers

_ERROR_CODES = {
    400: "INVALID_PARAMETER_VALUE",
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "RESOURCE_DOES_NOT_EXIST",
    409: "RESOURCE_CONFLICT",
    429: "REQUEST_LIMIT_EXCEEDED",
    503: "TEMPORARILY_UNAVAILABLE",
}
# Passing over one of these would give a list that looks filtered and is not.
_UNSUPPORTED_FILTERS = ("offset", "run_type", "start_time_from", "start_time_to")

QueryId = Annotated[int, Query(ge=0, le=MAX_ID)]
BodyId = Annotated[int, Field(ge=0, le=MAX_ID)]


class _Queue(Section):
    enabled: bool


class _RunNow(Section):
    ignored_keys = frozenset({"performance_target"})
    mistaken_keys = dict.fromkeys(
        ("notebook_params", "python_params", "python_named_params"), "use job_parameters"
    )

    job_id: BodyId
    job_parameters: dict[str, str] = Field(default_factory=dict)
    idempotency_token: Annotated[str, Field(max_length=64)] = ""
    queue: _Queue | None = None


class _Cancel(Section):
    run_id: BodyId


class _WithJobsErrors(APIRoute):
    """Tocsin's own refusals, in the shape that the SDK makes typed exceptions of."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_or_refuse(request: Request) -> Response:
            try:
                return await handle(request)
            except (TocsinError, RequestValidationError, HTTPException) as error:
                ours = await request.app.exception_handlers[TocsinError](request, error)
            body = {
                "error_code": _ERROR_CODES.get(ours.status_code, "BAD_REQUEST"),
                "message": json.loads(ours.body)["error"]["message"],
            }
            headers = {name: value for name, value in ours.headers.items() if name != "content-length"}
            return JSONResponse(body, ours.status_code, headers)

        return handle_or_refuse


async def _supported_filters(request: Request) -> None:
    for name in filter(request.query_params.__contains__, _UNSUPPORTED_FILTERS):
        raise InvalidError.at(name, "is not supported")


router = APIRouter(tags=["Databricks Jobs"])
_jobs = APIRouter(
    prefix="/api/2.2/jobs",
    route_class=_WithJobsErrors,
    dependencies=[Depends(authenticate), Depends(_supported_filters)],
)


@router.get("/.well-known/databricks-config")
async def databricks_config() -> Shape:
    """The SDK asks for this before anything else, without a token."""
    return {}


@_jobs.get("/list")
def list_jobs(
    context: ThisContext,
    caller: ThisCaller,
    name: str | None = None,
    limit: Annotated[int, Query(ge=1, le=100)] = 20,
    page_token: str | None = None,
    expand_tasks: bool = False,
) -> Shape:
    """`name` is a job's name or its key, in any letter case."""

    def matching(connection: Connection) -> Iterator[tuple[str, Pipeline]]:
        after = page_token
        while rows := pipelines.page(connection, after, 100, caller.viewer):
            for row in rows:
                pipeline = pipelines.last_good(connection, row.name)
                if not name or name.casefold() in (row.name.casefold(), (pipeline.name or "").casefold()):
                    yield row.name, pipeline
            after = rows[-1].name

    with context.db.read() as connection:
        found = list(islice(matching(connection), limit + 1))
    jobs = [shapes.job(caller, key, pipeline, expand_tasks) for key, pipeline in found[:limit]]
    return _page("jobs", jobs, found[limit - 1][0] if len(found) > limit else None)


@_jobs.get("/get")
def get_job(context: ThisContext, caller: ThisCaller, job_id: QueryId) -> Shape:
    name = _pipeline_of(context, caller, job_id)
    with context.db.read() as connection:
        pipeline, own = pipelines.last_good(connection, name), triggers.of_pipeline(connection, name)
        return shapes.job(caller, name, pipeline, with_tasks=True, triggers=own)


@_jobs.post("/run-now")
def run_job_now(request: Request, context: ThisContext, caller: ThisCaller, body: JsonBody) -> Shape:
    """`{job_id, job_parameters, idempotency_token}`. A token counts for its job only."""
    wanted, sync = require(_RunNow, body), engine_of(request).sync
    name = _pipeline_of(context, caller, wanted.job_id)
    authorization.require_on_pipeline(context, caller, Level.CAN_MANAGE_RUN, name)
    sync.refresh(name, context.clock())
    if sync.bundle:  # A job takes only the parameters that it declares. Other pipelines take any variable.
        _require_declared(context, name, wanted.job_parameters)
    variables = {variable_for(parameter): value for parameter, value in wanted.job_parameters.items()}
    key = f"jobs/{wanted.idempotency_token}" if wanted.idempotency_token else None
    on_limit = (OnLimit.WAIT if wanted.queue.enabled else OnLimit.SKIP) if wanted.queue else None
    run = start_manual(
        context,
        require(RunRequest, {"pipeline": name, "variables": variables}),
        key,
        on_limit,
        actor=caller.name,
    )
    return {"run_id": run.id, "number_in_job": run.id}


@_jobs.get("/runs/get")
def get_job_run(request: Request, context: ThisContext, caller: ThisCaller, run_id: QueryId) -> Shape:
    authorization.require_on(context, caller, Level.CAN_VIEW, "run", run_id)
    with context.db.read() as connection:
        detail = build.run_detail(connection, require_run(connection, run_id, False))
        return shapes.run(redact.run_list(connection, caller, [detail])[0], base_url(request))


@_jobs.post("/runs/cancel")
def cancel_job_run(context: ThisContext, caller: ThisCaller, body: JsonBody) -> Shape:
    """`{run_id}`. A run that has ended stays as it is."""
    run_id = require(_Cancel, body).run_id
    authorization.require_on(context, caller, Level.CAN_MANAGE_RUN, "run", run_id)
    with suppress(ConflictError):
        cancel(context, run_id, caller.name)
    return {}


@_jobs.get("/runs/list")
def list_job_runs(
    request: Request,
    context: ThisContext,
    caller: ThisCaller,
    job_id: IdFilter = None,
    active_only: bool = False,
    completed_only: bool = False,
    limit: Annotated[int, Query(ge=0, le=25)] = 20,
    page_token: IdFilter = None,
    expand_tasks: bool = False,
) -> Shape:
    """Newest first."""
    if active_only and completed_only:
        raise InvalidError.at("completed_only", "cannot be combined with active_only")
    name, limit = None if job_id is None else _pipeline_of(context, caller, job_id), limit or 25
    statuses = [each for each in RunStatus if (completed_only if each.ended else active_only)]
    filters = [runs.RunFilter(pipeline=name, status=each) for each in statuses] or [
        runs.RunFilter(pipeline=name)
    ]
    with context.db.read() as connection:
        pages = (runs.matching(connection, each, page_token, limit + 1, caller.viewer) for each in filters)
        found = sorted(chain(*pages), key=lambda run: -run.id)
        views = build.run_views(connection, found[:limit])
        if expand_tasks:
            views = [build.run_detail(connection, run) for run in found[:limit]]
        shown = [shapes.run(view, base_url(request)) for view in redact.run_list(connection, caller, views)]
    return _page("runs", shown, str(found[limit - 1].id) if len(found) > limit else None)


def _pipeline_of(context: Context, caller: Caller, wanted: int) -> str:
    with context.db.read() as connection:
        # A job's id comes from its name, and callers keep it across a rename.
        known = {name: name for name in pipelines.names(connection)} | names.aliases(connection)
        for name, current in known.items():
            if caller.level_on(current) and job_id(name) == wanted:
                return current
    raise NotFoundError(f"there is no job {wanted}")


def _require_declared(context: Context, name: str, given: dict[str, str]) -> None:
    with context.db.read() as connection:
        pipeline = pipelines.last_good(connection, name)
    declared = list(map(parameter_for, pipeline.variables))
    # A job that cannot run has a better refusal coming.
    for parameter in (each for each in given if pipeline.blocks and each not in declared):
        message = f"the job has no parameter {parameter!r:.100}{suggestion(parameter, declared)}"
        raise InvalidError.at("job_parameters", message)


def _page(key: str, items: list[Shape], token: str | None) -> Shape:
    """The SDK goes on for as long as there is a token, even an empty one."""
    return {key: items, "has_more": bool(token)} | ({"next_page_token": token} if token else {})


router.include_router(_jobs)
