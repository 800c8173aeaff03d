"""The stream that keeps pages current. All of a browser's windows share one."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Collection
from contextlib import ExitStack, nullcontext, suppress
from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from pydantic import Field

from tocsin.core.context import Context
from tocsin.model.access import Caller
from tocsin.model.errors import UnauthorizedError, UnavailableError
from tocsin.queries.change_watch import ChangeWatch
from tocsin.server.auth import Bearer, Cookie, ThisCaller, authenticate
from tocsin.server.inputs import MAX_ID, ThisContext
from tocsin.server.streams import RECHECK_SECONDS, ProjectNews, Subscription, streams_of
from tocsin.store.runs import runs

router = APIRouter(tags=["Project"])
_PAUSE_SECONDS = 0.5
_MOST_RUNS = 50
_RunIds = Annotated[
    tuple[Annotated[int, Field(ge=0, le=MAX_ID)], ...], Query(alias="run", max_length=_MOST_RUNS)
]


@router.get("/changes", response_class=StreamingResponse)
async def follow_changes(
    request: Request,
    context: ThisContext,
    caller: ThisCaller,
    bearer: Bearer,
    cookie: Cookie,
    subscription: ProjectNews,
    run_ids: _RunIds = (),
) -> StreamingResponse:
    """Server-sent events: `change` when it is time to read again, and `alive` in between.

    `logs` lists those of the runs named by `run` whose logs may have grown.
    """
    streams, watch = streams_of(request), ChangeWatch(context)

    async def has_changed() -> bool:
        async with streams.turn() if watch.is_selective else nullcontext():
            reader = await authenticate(request, bearer, cookie)
            return await run_in_threadpool(watch.has_changed_for, reader)

    async def next_events(of_runs: dict[int, Subscription], alive_at: float) -> str:
        text = _event("change") if subscription.take() and await has_changed() else ""
        if due := [run_id for run_id, each in of_runs.items() if each.take()]:
            reader = await authenticate(request, bearer, cookie)
            if due := await run_in_threadpool(_seen, context, reader, due):
                text += _event("logs", runs=due)
        if not text and time.monotonic() >= alive_at:
            await authenticate(request, bearer, cookie)
            return _event("alive")
        return text

    async def events() -> AsyncIterator[str]:
        alive_at = time.monotonic() + RECHECK_SECONDS
        with suppress(UnauthorizedError, UnavailableError), ExitStack() as stack:
            seen = await run_in_threadpool(_seen, context, caller, run_ids) if run_ids else []
            of_runs = {each: stack.enter_context(streams.subscribe(each, subscription)) for each in seen}
            while True:
                await subscription.wait(alive_at - time.monotonic())
                if request.app.state.is_closing:
                    return
                if text := await next_events(of_runs, alive_at):
                    alive_at = time.monotonic() + RECHECK_SECONDS
                    yield text
                await asyncio.sleep(_PAUSE_SECONDS)

    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    return StreamingResponse(events(), media_type="text/event-stream", headers=headers)


def _seen(context: Context, caller: Caller, run_ids: Collection[int]) -> list[int]:
    with context.db.read() as connection:
        pipelines = runs.pipelines_of(connection, run_ids)
    return sorted(run_id for run_id, pipeline in pipelines.items() if caller.level_on(pipeline))


def _event(name: str, **data: object) -> str:
    return f"event: {name}\ndata: {json.dumps(data)}\n\n"
