"""The server process: from the first lock to the last drained run."""

import asyncio
import gc
import logging
import os
import socket
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import ExitStack, closing
from pathlib import Path
from types import FrameType
from typing import Any

import uvicorn

from tocsin.core.context import Context, database_file, make_state_folder
from tocsin.engine.engine import Engine
from tocsin.model.errors import TocsinError
from tocsin.project.server_file import ServerAddress, announce, sole_server
from tocsin.project.settings import require_settings
from tocsin.server import server_log
from tocsin.server.app import create_app
from tocsin.server.auth import Keys
from tocsin.server.middleware import LastAnswers

log = logging.getLogger(__name__)

_ANY_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "::1"}


class _Server(uvicorn.Server):
    """After a signal it answers on until the engine has drained, so requests are still stored."""

    def __init__(self, engine: Engine, keys: Keys) -> None:
        self._engine = engine
        self._app = create_app(engine, keys)
        self._signals = 0
        self._drained: Future[None] = Future()
        # No access log: a trigger's URL holds its token.
        options: dict[str, Any] = {
            "log_config": None,
            "log_level": "warning",
            "access_log": False,
            "server_header": False,
            # Longer than clients and proxies keep an idle connection, or it may close as one reuses it.
            "timeout_keep_alive": 75,
        }
        super().__init__(
            uvicorn.Config(
                LastAnswers(self._app), lifespan="off", ws="none", timeout_graceful_shutdown=2, **options
            )
        )

    async def main_loop(self) -> None:
        """uvicorn's own looks for the end ten times a second, which is half of an idle server's CPU."""
        drained = asyncio.wrap_future(self._drained)
        while not await self.on_tick(0):  # That renews the Date header.
            await asyncio.wait([drained], timeout=1)

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self._signals += 1
        action = self._drain if self._signals == 1 else self._engine.hurry
        threading.Thread(target=action, name="tocsin-drain", daemon=True).start()

    def _drain(self) -> None:
        try:
            self._engine.drain()
        finally:
            self._app.state.is_closing = self.should_exit = True
            self._drained.set_result(None)


def serve(root: Path, overrides: Mapping[str, Any], on_ready: Callable[[Engine, Keys], None]) -> None:
    settings = require_settings(root, overrides, despite_slips=True)
    server_log.set_up(settings.log_format)
    state_folder = make_state_folder(root, settings)
    with ExitStack() as stack:
        stack.enter_context(sole_server(state_folder, database_file(root, settings)))
        listener = stack.enter_context(_listen(settings.host, settings.port))
        context = stack.enter_context(closing(Context(root, settings, overrides)))
        host, port = listener.getsockname()[:2]
        host = _ANY_ADDRESS.get(host, host)
        context.url = f"http://{f'[{host}]' if ':' in host else host}:{port}"
        engine, keys = stack.enter_context(closing(Engine(context))), Keys(context)
        server = _Server(engine, keys)
        with server.capture_signals():
            engine.start()
            announce(state_folder, ServerAddress(context.url, os.getpid(), keys.command_token))
            on_ready(engine, keys)
            gc.freeze()  # All that is loaded by now stays, so no collection need pause a run to look at it.
            server.run([listener])
    log.info("Stopped")


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        raise TocsinError(
            f"cannot listen on {host}:{port}: {cause}. Choose another with --host and --port."
        ) from None
    # Connections inherit this. Without it, a reply sent in two writes waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
