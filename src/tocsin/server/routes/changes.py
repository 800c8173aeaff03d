"""The stream that keeps pages current."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import closing, suppress

from fastapi import APIRouter, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from tocsin.model.errors import UnauthorizedError, UnavailableError
from tocsin.queries.change_watch import ChangeWatch
from tocsin.server.auth import Bearer, Cookie, authenticate
from tocsin.server.inputs import ThisContext

router = APIRouter(tags=["Project"])

_PAUSE_SECONDS = 0.5
_PAUSES_PER_SIGN_OF_LIFE = 30


@router.get("/changes", response_class=StreamingResponse)
async def follow_changes(
    request: Request, context: ThisContext, bearer: Bearer, cookie: Cookie
) -> StreamingResponse:
    """Server-sent events without content: `change` when it is time to read again, and `alive` in between."""

    async def events() -> AsyncIterator[str]:
        with suppress(UnauthorizedError, UnavailableError), closing(ChangeWatch(context)) as watch:
            quiet_pauses = 0
            while True:
                if await run_in_threadpool(watch.may_have_changed):
                    caller = await authenticate(request, bearer, cookie)
                    if await run_in_threadpool(watch.has_changed_for, caller):
                        quiet_pauses = 0
                        yield _event("change")
                if (quiet_pauses := quiet_pauses + 1) > _PAUSES_PER_SIGN_OF_LIFE:
                    await authenticate(request, bearer, cookie)  # A login expires without a write.
                    quiet_pauses = 0
                    yield _event("alive")
                if request.app.state.is_closing:
                    return
                await asyncio.sleep(_PAUSE_SECONDS)

    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    return StreamingResponse(events(), media_type="text/event-stream", headers=headers)


def _event(name: str) -> str:
    return f"event: {name}\ndata: {{}}\n\n"
