"""The server process: from the first lock to the last drained run, or to its restart."""

import asyncio
import gc
import logging
import os
import signal
import socket
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from tocsin import __version__
from tocsin.core.context import Context, database_file, make_state_folder
from tocsin.engine.engine import Engine
from tocsin.engine.loop import patiently
from tocsin.model.errors import TocsinError, UnavailableError
from tocsin.model.settings import Settings
from tocsin.project.server_file import ServerAddress, sole_server
from tocsin.project.settings import require_settings
from tocsin.server import restart, server_log
from tocsin.server.app import create_app
from tocsin.server.auth import Keys
from tocsin.server.connections import HttpServer
from tocsin.server.lifecycle import Lifecycle
from tocsin.server.restart import Handover, Successor, Verdict

log = logging.getLogger(__name__)

T = TypeVar("T")
_ANY_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "::1"}


class _Server(HttpServer):
    """After a signal it answers on until the engine has drained, so requests are still stored."""

    def __init__(self, engine: Engine, keys: Keys, lifecycle: Lifecycle, inherited: list[int]) -> None:
        self.idle_connections: list[int] = []
        self._app = create_app(engine, keys)
        self._lifecycle = lifecycle
        super().__init__(self._app, inherited)

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield

    async def main_loop(self) -> None:
        """uvicorn's own looks for the end ten times a second, which is half of an idle server's CPU."""
        ending = asyncio.wrap_future(self._lifecycle.ending)
        while not ending.done():
            await self.on_tick(0)  # That renews the Date header.
            await asyncio.wait([ending], timeout=1)
        self._app.state.is_closing = True
        if self._lifecycle.restarts:
            self.idle_connections = await self.hand_over()


def serve(root: Path, overrides: Mapping[str, Any], on_ready: Callable[[Engine, Keys], None]) -> None:
    lifecycle = Lifecycle()
    handover, successor = restart.take_handover(), Successor(root, overrides)
    for number in handover.signals if handover else ():
        lifecycle.on_signal(number)
    if handover:
        settings = restart.settings_after(handover, root, overrides)
    else:
        settings = require_settings(root, overrides, despite_slips=True)
    server_log.set_up(settings.log_format)
    state_folder = make_state_folder(root, settings)
    fingerprint = restart.fingerprint_of(root, settings)
    if handover and handover.work and handover.fingerprint != fingerprint:
        raise TocsinError(
            "another version was installed during the restart, which cannot take the blocks over"
        )

    def persist(action: Callable[[], T]) -> T:
        return patiently(action, gives_up=lambda: not handover or lifecycle.is_to_stop)

    with ExitStack() as stack:
        held = sole_server(state_folder, database_file(root, settings), handover.locks if handover else None)
        locks = stack.enter_context(held)
        listener = stack.enter_context(_listener(settings, handover))
        context = stack.enter_context(
            closing(persist(partial(Context, root, settings, overrides, is_checked=bool(handover))))
        )
        context.url = _url_of(listener)
        engine = stack.enter_context(closing(persist(partial(Engine, context))))
        keys = persist(partial(Keys, context, handover.command_token if handover else None))
        server = _Server(engine, keys, lifecycle, handover.connections if handover else [])
        watching_since = datetime.fromisoformat(handover.watching_since) if handover else None
        engine.start(watching_since, handover and handover.work, lambda: lifecycle.is_to_stop)
        restarts = handover.restarts if handover else 0
        address = ServerAddress(
            context.url, os.getpid(), keys.command_token, socket.gethostname(), __version__, restarts
        )
        lifecycle.begin(engine, address, lambda: successor.check((settings.host, settings.port)), fingerprint)
        with suppress(OSError, UnavailableError):  # Blocks may be running, and it is only a banner.
            on_ready(engine, keys)
        gc.freeze()  # All that is loaded by now stays, so no collection need pause a run to look at it.
        gc.set_threshold(20_000)  # At the usual 700, collecting is a quarter of a large page's time.
        server.run([listener.dup()])  # Which it closes.
        if lifecycle.restarts and lifecycle.verdict:
            work = engine.hand_over() if lifecycle.keeps_blocks else None
            if work is None:
                engine.close()
            context.close()
            successor.replace_this_process(
                Handover(
                    listener=listener.fileno(),
                    listening_on=[settings.host, settings.port],
                    connections=server.idle_connections,
                    locks=locks,
                    command_token=keys.command_token,
                    restarts=restarts + 1,
                    watching_since=engine.watching_since.isoformat(),
                    signals=[signal.SIGTERM] * lifecycle.stops,
                    fingerprint=fingerprint,
                    work=work,
                    settings=lifecycle.verdict.settings,
                )
            )
    log.info("Stopped")


def check_restart(root: Path, overrides: Mapping[str, Any], listening_on: str) -> Verdict:
    """In the new version, for a server that listens on that host and port."""
    settings = require_settings(root, overrides, despite_slips=True)
    if listening_on != f"{settings.host}:{settings.port}":
        is_same_port = listening_on.endswith(f":{settings.port}")  # Which is taken until the restart.
        _listen(settings.host, 0 if is_same_port else settings.port).close()
    return restart.try_start(root, overrides, settings)


def _listener(settings: Settings, handover: Handover | None) -> socket.socket:
    if handover and handover.listening_on == [settings.host, settings.port]:
        return socket.socket(fileno=handover.listener)
    if handover:
        os.close(handover.listener)
    return _listen(settings.host, settings.port)


def _url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = _ANY_ADDRESS.get(host, host)
    return f"http://{f'[{host}]' if ':' in host else host}:{port}"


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
