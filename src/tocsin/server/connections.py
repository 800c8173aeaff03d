"""The HTTP server, and what keeps its clients from using up the process's open files."""

import asyncio
import logging
import os
import resource
import select
import socket
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from tocsin.server.errors import error_response
from tocsin.server.middleware import LastAnswers

log = logging.getLogger(__name__)

MOST_CONNECTIONS = 10_000
SILENCE_SECONDS = 15  # Before a connection's first request, and within any.
# Between requests. Longer than clients and proxies keep an idle connection, or it may close as one reuses it.
KEEP_ALIVE_SECONDS = 75
_HAND_OVER_SECONDS = 30
_UNREAD_AT_HAND_OVER_SECONDS = 2
_REPEAT_WARNINGS_AFTER_SECONDS = 60
_PAUSE_WITHOUT_FILES_SECONDS = 0.05


def connection_limit() -> int:
    """The other half of the open files is for the database, logs, watches and the fork-server."""
    files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return MOST_CONNECTIONS if files == resource.RLIM_INFINITY else min(files // 2, MOST_CONNECTIONS)


class HttpServer(uvicorn.Server):
    """It accepts on copies of the sockets that it is given, so closing its `servers` leaves those open."""

    def __init__(self, app: ASGIApp, inherited: Sequence[int] = ()) -> None:
        """`inherited` is what the `hand_over` of the server before it gave."""
        self._inherited = inherited
        self._connections = _Connections(connection_limit())
        protocol: Any = partial(_Protocol, self._connections)
        config = uvicorn.Config(
            LastAnswers(app),
            http=protocol,
            loop="asyncio",  # uvloop would not call the listener's `accept`.
            ws="none",
            lifespan="off",
            log_config=None,
            log_level="warning",
            access_log=False,  # A trigger's URL holds its token.
            server_header=False,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=2,
        )
        super().__init__(config)
        for logger in (log, logging.getLogger("uvicorn.error")):
            logger.addFilter(_ONCE_A_MINUTE)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup([_Listener(each, self._connections) for each in sockets or ()])
        loop = asyncio.get_running_loop()
        shared = {"config": self.config, "server_state": self.server_state, "app_state": self.lifespan.state}
        for descriptor in self._inherited:
            client = socket.socket(fileno=descriptor)
            client.set_inheritable(False)
            if len(self._connections.open) >= self._connections.limit:
                client.close()
                continue
            self._connections.open.add(descriptor)
            protocol = partial(_Protocol, self._connections, was_in_use=True, **shared)
            await loop.connect_accepted_socket(protocol, client)

    async def hand_over(self) -> list[int]:
        """Stop accepting and finish the requests in flight. Gives the connections, still open and unread.

        Closing an idle one could lose a request that is on its way.
        """
        connections, began = self._connections, time.monotonic()
        connections.handed_over = handed_over = list[int]()
        for server in self.servers:
            server.close()
        while connections.open and (waited := time.monotonic() - began) < _HAND_OVER_SECONDS:
            for each in list(connections.idle):
                if each.flow.write_paused and waited > _UNREAD_AT_HAND_OVER_SECONDS:
                    each.transport.abort()
                each.hand_over_if_asked()
            await asyncio.sleep(0.01)
        return handed_over


class _Connections:
    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.open: set[int] = set()  # Their descriptors.
        self.idle: dict[_Protocol, None] = {}  # Those that wait for their clients, the longest first.
        self.arriving: set[int] = set()  # Accepted, and not yet given to a protocol.
        self.handed_over: list[int] | None = None  # A list once that has begun.
        answer = error_response(503, f"the server has its limit of {limit:,} connections; try again")
        self.refusal = (
            b"HTTP/1.1 503 Service Unavailable\r\ncontent-type: application/json\r\nretry-after: 1\r\n"
            b"connection: close\r\ncontent-length: %d\r\n\r\n%b" % (len(answer.body), bytes(answer.body))
        )


class _Listener(socket.socket):
    """asyncio accepts until this raises BlockingIOError, and only then makes the protocols."""

    def __init__(self, original: socket.socket, connections: _Connections) -> None:
        super().__init__(fileno=os.dup(original.fileno()))
        self._connections = connections

    def accept(self) -> tuple[socket.socket, Any]:
        connections = self._connections
        is_full = len(connections.open) >= connections.limit
        if is_full and connections.arriving:
            raise BlockingIOError  # They may prove idle.
        accepted, address = self._next()
        if is_full:
            log.warning(
                "The server has its limit of %d connections, so it closes idle ones and then refuses new "
                "ones. Raise the limit of open files (ulimit -n) to allow more",
                connections.limit,
            )
            if not any(each.evict() for each in connections.idle):
                _refuse(accepted, connections.refusal)
                raise BlockingIOError  # So that a flood of these leaves time for requests.
        connections.open.add(accepted.fileno())
        connections.arriving.add(accepted.fileno())
        return accepted, address

    def _next(self) -> tuple[socket.socket, Any]:
        try:
            return super().accept()
        except (BlockingIOError, ConnectionError):
            raise
        except OSError as error:  # asyncio would log a traceback for each place in the backlog.
            log.warning("A connection cannot be accepted: %s", error.strerror)
            if not any(each.evict() for each in self._connections.idle):
                time.sleep(_PAUSE_WITHOUT_FILES_SECONDS)  # It stays ready, and would be tried without end.
            raise BlockingIOError from None


def _refuse(client: socket.socket, answer: bytes) -> None:
    with client, suppress(OSError):
        client.setblocking(False)
        client.send(answer)
        client.recv(65536)  # Closing with a request unread resets the connection, which may lose the answer.


class _Protocol(HttpToolsProtocol):
    """uvicorn's own waits for ever for a first request, and for the rest of any."""

    def __init__(self, connections: _Connections, was_in_use: bool = False, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._all = connections
        self._was_in_use = was_in_use
        self._is_receiving = False

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._descriptor: int = transport.get_extra_info("socket").fileno()
        self._all.arriving.discard(self._descriptor)
        self._wait_for_more()

    def connection_lost(self, exc: Exception | None) -> None:
        self._all.open.discard(self._descriptor)
        self._all.idle.pop(self, None)
        self._unset_keepalive_if_required()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._all.idle.pop(self, None)
        super().data_received(data)
        if (self._is_receiving and not self.pipeline) or not self._is_answering:
            self._wait_for_more()

    def on_message_begin(self) -> None:
        self._is_receiving = self._was_in_use = True
        super().on_message_begin()

    def on_message_complete(self) -> None:
        self._is_receiving = False
        super().on_message_complete()

    def on_response_complete(self) -> None:
        super().on_response_complete()
        if not self._is_answering:
            self._all.idle[self] = None
            self.hand_over_if_asked()  # Before its client can send the next.

    def pause_writing(self) -> None:
        super().pause_writing()
        self._all.idle[self] = None

    def resume_writing(self) -> None:
        super().resume_writing()
        if self._is_answering and not self._is_receiving:
            self._all.idle.pop(self, None)

    def hand_over_if_asked(self) -> None:
        transport, handed_over = self.transport, self._all.handed_over
        is_busy = self._is_receiving or self._is_answering or transport.get_write_buffer_size()
        if handed_over is not None and not (is_busy or transport.is_closing()):
            handed_over.append(os.dup(self._descriptor))
            transport.abort()  # The copy keeps the connection open.

    def evict(self) -> bool:
        """False if it is not idle after all, and only the server has yet to read what came."""
        unread = select.poll()
        unread.register(self._descriptor, select.POLLIN)
        if unread.poll(0) and not (self.flow.write_paused or self.transport.is_closing()):
            return False
        if not self._was_in_use or (self._is_answering and not self.cycle.response_started):
            self.transport.write(self._all.refusal)  # Its request may be on the way.
        self.transport.abort()
        return True

    @property
    def _is_answering(self) -> bool:
        return self.cycle is not None and not self.cycle.response_complete

    def _wait_for_more(self) -> None:
        seconds = KEEP_ALIVE_SECONDS if self._was_in_use and not self._is_receiving else SILENCE_SECONDS
        self._all.idle[self] = None
        self._unset_keepalive_if_required()
        self.timeout_keep_alive_task = self.loop.call_later(seconds, self._on_silence)

    def _on_silence(self) -> None:
        if self.flow.read_paused or (self._is_answering and self.cycle.response_started):
            self._wait_for_more()  # It is the server that has not asked for more.
        else:
            self.transport.close()


class _OnceAMinute(logging.Filter):
    """A client can cause these warnings as often as it can connect."""

    def __init__(self) -> None:
        super().__init__()
        self._said_at: dict[tuple[str, int], float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno != logging.WARNING:
            return True
        place, now = (record.pathname, record.lineno), time.monotonic()
        if now < self._said_at.get(place, float("-inf")) + _REPEAT_WARNINGS_AFTER_SECONDS:
            return False
        self._said_at[place] = now
        return True


_ONCE_A_MINUTE = _OnceAMinute()
