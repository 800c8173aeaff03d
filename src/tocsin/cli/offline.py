"""What commands do in a project whose server is not running."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx

from tocsin.core.context import Context
from tocsin.model.requests import RunRequest
from tocsin.model.validation import require
from tocsin.operations.local_run import solo_run
from tocsin.project.settings import require_settings
from tocsin.queries import logs


def request_without_server(
    root: Path, overrides: dict[str, Any], method: str, path: str, options: dict[str, Any], token: str | None
) -> httpx.Response:
    """Put the request through the server's own routes, with none of its loops running."""
    from tocsin.engine.engine import Engine
    from tocsin.server.app import create_app
    from tocsin.server.auth import Keys

    async def send(context: Context) -> httpx.Response:
        keys = Keys(context)
        transport = httpx.ASGITransport(create_app(Engine(context), keys))
        headers = {"Authorization": f"Bearer {token or keys.command_token}"}
        async with httpx.AsyncClient(transport=transport, base_url=context.url, headers=headers) as client:
            return await client.request(method, path, **options)

    with closing(_opened(root, overrides)) as context:
        return asyncio.run(send(context))


@contextmanager
def run_here(
    root: Path,
    request: dict[str, Any],
    overrides: dict[str, Any] | None = None,
    with_scratch_state: bool = False,
) -> Iterator[Iterator[dict[str, Any]]]:
    """Execute a run in this process's own engine. Gives the same news as a server's `follow` route."""
    wanted = require(RunRequest, request)
    with ExitStack() as stack:
        if with_scratch_state:
            folder = stack.enter_context(TemporaryDirectory(prefix="tocsin-", ignore_cleanup_errors=True))
            overrides = (overrides or {}) | {"state_dir": folder, "db": None, "storage_url": None}
        context = stack.enter_context(closing(_opened(root, overrides or {})))
        yield follow_here(context, stack.enter_context(solo_run(context, wanted)).id)


def follow_here(context: Context, run_id: int) -> Iterator[dict[str, Any]]:
    follower, pause = logs.Follower(context, logs.LogChoice(run_id)), logs.FIRST_PAUSE_SECONDS
    while True:
        news = follower.poll()
        yield from (each.model_dump(mode="json") for each in news)
        if follower.is_done:
            return
        time.sleep(pause := logs.next_pause(pause, bool(news)))


def _opened(root: Path, overrides: dict[str, Any]) -> Context:
    return Context(root, require_settings(root, overrides, despite_slips=True), overrides)
