"""Runs, their logs and their lineage."""

import asyncio
import os
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import Response, StreamingResponse

from tocsin.core.context import Context
from tocsin.core.run_lifecycle import require_run
from tocsin.model.access import Caller, Level
from tocsin.model.errors import NotFoundError, UnauthorizedError, UnavailableError
from tocsin.model.replay import RunInputs
from tocsin.model.requests import (
    AgainRequest,
    BulkRequest,
    MarkRequest,
    RetryRequest,
    RunDismissal,
    RunRequest,
)
from tocsin.model.validation import require
from tocsin.operations import bulk, marks, run_inputs
from tocsin.operations.access import authorization
from tocsin.operations.runs import cancel, dismiss, retry, run_again, start_manual
from tocsin.queries import build, logs, redact
from tocsin.queries.action_views import BulkOutcome
from tocsin.queries.lineage import lineage
from tocsin.queries.views import (
    AttemptEnd,
    Dismissal,
    LineageView,
    LogView,
    Page,
    RunDetail,
    RunUpdate,
    RunView,
)
from tocsin.server.auth import Bearer, Cookie, ThisCaller, authenticate, on
from tocsin.server.inputs import (
    MAX_PAGE,
    FilteredRuns,
    Id,
    IdempotencyKey,
    IdFilter,
    JsonBody,
    Paged,
    ThisContext,
    engine_of,
    takes,
)
from tocsin.server.streams import RunNews
from tocsin.store.runs import run_filters, runs

router = APIRouter(prefix="/runs", tags=["Runs"])
WithEvent = Annotated[bool, Query(description="False leaves `event` empty. It can list 100,000 files.")]
_VIEWERS, _RUNNERS = on("run", Level.CAN_VIEW), on("run", Level.CAN_MANAGE_RUN)
_MANAGERS = on("run", Level.CAN_MANAGE)


@router.get("")
def list_runs(context: ThisContext, caller: ThisCaller, paging: Paged, wanted: FilteredRuns) -> Page[RunView]:
    """Newest first. `since` and `until` are about the execution date, and are included."""
    with context.db.read() as connection:
        if redact.hides_run(connection, caller, wanted.parent_run_id):
            return Page(items=[])
        rows = runs.matching(connection, wanted, paging.number, paging.limit + 1, caller.viewer)
        return paging.page(
            rows, lambda shown: redact.run_list(connection, caller, build.run_views(connection, shown))
        )


@router.get("/pipelines")
def list_pipelines_with_runs(context: ThisContext, caller: ThisCaller) -> Page[str]:
    """The names that `pipeline` can filter by, those of removed pipelines too."""
    with context.db.read() as connection:
        return Page(items=list(filter(caller.level_on, run_filters.pipeline_names(connection))))


@router.post("", status_code=201, openapi_extra=takes(RunRequest))
def start_run(
    request: Request, context: ThisContext, caller: ThisCaller, body: JsonBody, key: IdempotencyKey = None
) -> RunDetail:
    wanted = require(RunRequest, body)
    authorization.require_on_pipeline(context, caller, Level.CAN_MANAGE_RUN, wanted.pipeline)
    engine_of(request).sync.refresh(wanted.pipeline, context.clock())
    return get_run(context, caller, start_manual(context, wanted, key or None, actor=caller.name).id)


@router.post("/bulk", openapi_extra=takes(BulkRequest))
def act_on_runs(
    request: Request, context: ThisContext, caller: ThisCaller, body: JsonBody, key: IdempotencyKey = None
) -> BulkOutcome:
    """With a result for each run. One that is refused does not stop the others."""
    wanted, sync = require(BulkRequest, body), engine_of(request).sync
    return bulk.act(context, caller, wanted, key, lambda name: sync.refresh(name, context.clock()))


@router.get("/{run_id}", dependencies=_VIEWERS)
def get_run(context: ThisContext, caller: ThisCaller, run_id: Id, event: WithEvent = True) -> RunDetail:
    with context.db.read() as connection:
        detail = build.run_detail(connection, require_run(connection, run_id, event))
        return redact.run_list(connection, caller, [detail])[0]


@router.post("/{run_id}/cancel", dependencies=_RUNNERS)
def cancel_run(context: ThisContext, caller: ThisCaller, run_id: Id) -> RunDetail:
    """It reaches the run's children too. The status becomes `cancelled` once every process is dead."""
    return get_run(context, caller, cancel(context, run_id, caller.name).id)


@router.post("/{run_id}/retry", dependencies=_RUNNERS, openapi_extra=takes(RetryRequest))
def retry_run(
    request: Request,
    context: ThisContext,
    caller: ThisCaller,
    run_id: Id,
    body: JsonBody,
    key: IdempotencyKey = None,
) -> RunDetail:
    """The same run goes back to the queue."""
    wanted = require(RetryRequest, body)
    engine_of(request).sync.refresh(get_run(context, caller, run_id).pipeline, context.clock())
    return get_run(context, caller, retry(context, run_id, wanted, caller.name, key).id)


@router.post("/{run_id}/again", status_code=201, dependencies=_RUNNERS, openapi_extra=takes(AgainRequest))
def start_run_again(
    request: Request,
    context: ThisContext,
    caller: ThisCaller,
    run_id: Id,
    body: JsonBody,
    key: IdempotencyKey = None,
) -> RunDetail:
    """A new run with this one's date, event and input, and its variables but for those given."""
    wanted, pipeline = require(AgainRequest, body), get_run(context, caller, run_id, event=False).pipeline
    engine_of(request).sync.refresh(pipeline, context.clock())
    return get_run(context, caller, run_again(context, pipeline, [run_id], wanted, caller.name, key)[0].id)


@router.post("/{run_id}/dismiss", dependencies=_RUNNERS, openapi_extra=takes(RunDismissal))
def dismiss_run(context: ThisContext, caller: ThisCaller, run_id: Id, body: JsonBody) -> Dismissal:
    """Give up the files, ranges and slot that a failed or cancelled run owes."""
    return Dismissal(dismissed=dismiss(context, run_id, caller.name, require(RunDismissal, body).files))


@router.post(
    "/{run_id}/blocks/{block:path}/mark",
    dependencies=_RUNNERS,
    openapi_extra=takes(MarkRequest),
)
def mark_block(
    context: ThisContext,
    caller: ThisCaller,
    run_id: Id,
    block: str,
    body: JsonBody,
    key: IdempotencyKey = None,
) -> RunDetail:
    """A block that is executing is stopped first. The run then goes on as if it had ended so."""
    marks.mark(context, run_id, block, require(MarkRequest, body), caller.name, key)
    return get_run(context, caller, run_id)


@router.get("/{run_id}/lineage", dependencies=_VIEWERS)
def get_lineage(
    context: ThisContext,
    caller: ThisCaller,
    run_id: Id,
    limit: Annotated[int, Query(ge=1, le=MAX_PAGE)] = 200,
) -> LineageView:
    with context.db.read() as connection:
        return lineage(connection, require_run(connection, run_id), limit, caller)


@router.get("/{run_id}/logs", dependencies=_VIEWERS)
def get_logs(
    context: ThisContext, run_id: Id, paging: Paged, block: str | None = None, attempt: IdFilter = None
) -> Page[LogView]:
    """Each attempt's output so far, oldest first. A long log goes on over several pages."""
    position, offset = paging.numbers(2) if paging.cursor else (0, 0)
    items, rest = logs.read_page(
        context, logs.LogChoice(run_id, block, attempt), (position, offset), paging.limit
    )
    return Page(items=items, next_cursor=rest and f"{rest[0]}.{rest[1]}")


@router.get("/{run_id}/inputs", dependencies=_MANAGERS)
def get_inputs(
    context: ThisContext, caller: ThisCaller, run_id: Id, outputs_of: Annotated[tuple[str, ...], Query()] = ()
) -> RunInputs:
    """What its blocks were given, with no secret masked, for `tocsin run --block --from-run`."""
    return run_inputs.inputs_of(context, caller, run_id, outputs_of)


@router.get("/{run_id}/output", dependencies=_MANAGERS, response_class=Response)
def get_output(context: ThisContext, run_id: Id, block: str, attempt: IdFilter = None) -> Response:
    """What a block returned, as the pickle that is stored."""
    found, kind = run_inputs.open_output(context, run_id, block, attempt), "application/octet-stream"
    if isinstance(found, bytes):
        return Response(found, media_type=kind)

    def pieces() -> Iterator[bytes]:
        with found:
            yield from iter(partial(found.read, logs.PAGE_BYTES), b"")

    size = os.fstat(found.fileno()).st_size
    return StreamingResponse(pieces(), media_type=kind, headers={"Content-Length": str(size)})


@router.get("/{run_id}/follow", dependencies=_VIEWERS, response_class=StreamingResponse)
async def follow_run(
    request: Request,
    context: ThisContext,
    caller: ThisCaller,
    bearer: Bearer,
    cookie: Cookie,
    run_id: Id,
    subscription: RunNews,
    block: str | None = None,
    attempt: IdFilter = None,
    since_retry: bool = False,
    event: WithEvent = True,
) -> StreamingResponse:
    """One JSON object a line until the run ends. Its `type` is `log`, `attempt` (one ended) or `run`."""
    follower = logs.Follower(context, logs.LogChoice(run_id, block, attempt), since_retry, event)
    first = await run_in_threadpool(
        _news, context, caller, follower, run_id
    )  # Here, while a 404 can still be sent.

    async def lines() -> AsyncIterator[str]:
        news = first
        with suppress(UnauthorizedError, NotFoundError, UnavailableError):
            while True:
                if news:
                    yield "".join(f"{each.model_dump_json()}\n" for each in news)
                if follower.is_done or request.app.state.is_closing:
                    return
                await asyncio.sleep(follower.pause)
                is_due = follower.is_behind or await subscription.wait()
                # A stream can last for hours, and must not outlast the right to read it.
                reader = await authenticate(request, bearer, cookie)
                news = []
                if is_due:
                    news = await run_in_threadpool(_news, context, reader, follower, run_id)
                elif not reader.admin:
                    await run_in_threadpool(_require_view, context, reader, run_id)

    return StreamingResponse(lines(), media_type="application/x-ndjson", headers={"X-Accel-Buffering": "no"})


def _require_view(context: Context, caller: Caller, run_id: int) -> None:
    authorization.require_on(context, caller, Level.CAN_VIEW, "run", run_id)


def _news(
    context: Context, caller: Caller, follower: logs.Follower, run_id: int
) -> list[LogView | AttemptEnd | RunUpdate]:
    _require_view(context, caller, run_id)
    news = follower.poll()
    for index, each in enumerate(() if caller.admin else news):
        if isinstance(each, AttemptEnd):
            news[index] = redact.attempt(caller, each)
        elif isinstance(each, RunUpdate):
            with context.db.read() as connection:
                news[index] = RunUpdate(run=redact.run_list(connection, caller, [each.run])[0])
    return news
