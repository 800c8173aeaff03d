"""What commands do in a project whose server is not running."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import httpx

from tocsin.cli.asking import Asker
from tocsin.cli.terminal import Terminal
from tocsin.core.context import Context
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

    with closing(opened(root, overrides)) as context:
        return asyncio.run(send(context))


def follow_here(
    context: Context, run_id: int, terminal: Terminal | None = None, asker: Asker | None = None
) -> Iterator[dict[str, Any]]:
    """Gives the same news as a server's `follow` route, and the prompts of the blocks that ask for one."""
    follower, pause = logs.Follower(context, logs.LogChoice(run_id)), logs.FIRST_PAUSE_SECONDS
    is_wanted = False
    while True:
        news = follower.poll()
        yield from (each.model_dump(mode="json") for each in news)
        if follower.is_done:
            return
        if asker and not follower.is_behind:
            yield from asker.prompts()
        pause = logs.next_pause(pause, bool(news))
        if terminal and is_wanted and not follower.is_behind:  # After all that the block has printed.
            yield {"type": "prompt", "lend": terminal.lend}
            is_wanted = False
        elif terminal and not is_wanted:
            if is_wanted := terminal.is_wanted(pause):
                time.sleep(logs.FIRST_PAUSE_SECONDS)  # For its last lines to reach its log.
        else:
            time.sleep(pause)


def opened(root: Path, overrides: dict[str, Any]) -> Context:
    return Context(root, require_settings(root, overrides, despite_slips=True), overrides)
