"""Searching, downloading and polling logs."""

import asyncio
from typing import Annotated
from weakref import WeakKeyDictionary

from fastapi import APIRouter, FastAPI, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from tocsin.model.access import Level
from tocsin.model.errors import UnavailableError
from tocsin.queries import log_search, redact
from tocsin.queries.log_news import LogNews, log_news
from tocsin.queries.log_search import LogMatches
from tocsin.queries.log_text import log_text
from tocsin.queries.logs import LogChoice
from tocsin.queries.views import AttemptEnd
from tocsin.server.auth import ThisCaller, on
from tocsin.server.inputs import FilteredRuns, Id, IdFilter, Paged, ThisContext

router = APIRouter(tags=["Runs"])
_VIEWERS = on("run", Level.CAN_VIEW)
_QUEUE_SECONDS = 10
_TURNS: WeakKeyDictionary[FastAPI, asyncio.Lock] = WeakKeyDictionary()


@router.get("/logs")
async def search_logs(
    request: Request,
    context: ThisContext,
    caller: ThisCaller,
    paging: Paged,
    wanted: FilteredRuns,
    grep: Annotated[str, Query(min_length=1, max_length=log_search.MAX_PATTERN_LENGTH)],
    literal: Annotated[bool, Query(description="`grep` is plain text, and no regular expression.")] = False,
    ignore_case: bool = False,
    block: str | None = None,
) -> LogMatches:
    """The lines that match, newest run first. It stops after 2 s or at `limit`, and `next_cursor` goes on."""
    start = log_search.Place(*paging.numbers(4)) if paging.cursor else None
    pattern = log_search.Pattern(grep, literal, ignore_case)
    # One at a time, and the others wait without a thread. So searches take at most one core.
    turn = _TURNS.setdefault(request.app, asyncio.Lock())
    try:
        async with asyncio.timeout(_QUEUE_SECONDS):
            await turn.acquire()
    except TimeoutError:
        raise UnavailableError("the server is busy with other searches of logs; try again") from None
    try:
        return await run_in_threadpool(
            log_search.search, context, pattern, wanted, block, caller, start, paging.limit
        )
    finally:
        turn.release()


@router.get("/runs/{run_id}/logs/download", dependencies=_VIEWERS, response_class=StreamingResponse)
def download_logs(
    context: ThisContext, caller: ThisCaller, run_id: Id, block: str | None = None, attempt: IdFilter = None
) -> StreamingResponse:
    """One text file, with a heading for each attempt."""
    headers = {
        "Content-Disposition": f'attachment; filename="run-{run_id}.log"',
        "X-Content-Type-Options": "nosniff",
    }
    text = log_text(context, caller, LogChoice(run_id, block, attempt))
    return StreamingResponse(text, media_type="text/plain", headers=headers)


@router.get("/runs/{run_id}/logs/news", dependencies=_VIEWERS)
def get_log_news(
    context: ThisContext,
    caller: ThisCaller,
    run_id: Id,
    block: str | None = None,
    attempt: IdFilter = None,
    cursor: str | None = None,
) -> LogNews:
    """What `follow` would have sent of logs since `cursor`. `/changes` says when to ask again."""
    news = log_news(context, LogChoice(run_id, block, attempt), cursor)
    news.items = [
        redact.attempt(caller, each) if isinstance(each, AttemptEnd) else each for each in news.items
    ]
    return news
