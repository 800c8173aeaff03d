"""The HTTP server, in this process, under a limit of four connections."""

import asyncio
import socket
import threading
from contextlib import ExitStack, contextmanager

import pytest

from tests.support.site import Site
from tests.support.waiting import PATIENCE_SECONDS, until
from tocsin.server import connections, streams
from tocsin.server.connections import HttpServer

LIMIT = 4
HEALTH = b"GET /healthz HTTP/1.1\r\nHost: here\r\n\r\n"


class Served:
    def __init__(self, site, stack):
        self.site, self._stack = site, stack
        self.listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        self.start()

    def start(self, inherited=()):
        self.server = self._stack.enter_context(self._serving(HttpServer(self.site.app, inherited)))

    @contextmanager
    def _serving(self, server):
        async def serve():
            self.loop = asyncio.get_running_loop()
            await server.serve([self.listener.dup()])

        (thread := threading.Thread(target=asyncio.run, args=[serve()])).start()
        until(lambda: server.started)
        yield server
        server.should_exit = True
        thread.join()

    def connect(self, request=b""):
        client = socket.create_connection(self.listener.getsockname(), PATIENCE_SECONDS)
        self._stack.enter_context(client).sendall(request)
        return client

    def request(self, line, rest="\r\n"):
        token = self.site.keys.admin_token
        return f"{line} HTTP/1.1\r\nHost: here\r\nAuthorization: Bearer {token}\r\n{rest}".encode()


def read_until(client, end):
    answer = b""
    while end not in answer:
        piece = client.recv(65536)
        assert piece, answer
        answer += piece
    return answer


def is_closed(client):
    try:
        return client.makefile("rb").read() is not None
    except ConnectionResetError:
        return True


@pytest.fixture
def served(project, rig_at, monkeypatch):
    project.pipeline("etl")
    for module in (connections, streams):
        monkeypatch.setattr(module, "connection_limit", lambda: LIMIT)
    monkeypatch.setattr(connections, "SILENCE_SECONDS", 1000)
    monkeypatch.setattr(connections._ONCE_A_MINUTE, "_said_at", {})
    with ExitStack() as stack:
        yield Served(Site(rig_at()), stack)


@pytest.mark.parametrize("sent", [b"", b"GET /hea"])
def test_idle_connections_give_way_and_the_log_says_so_once(served, caplog, sent):
    idle = [served.connect(sent) for _ in range(LIMIT)]
    until(lambda: len(served.server._connections.idle) == LIMIT)
    idle += [served.connect() for _ in range(3 * LIMIT)]
    assert b"200 OK" in read_until(served.connect(HEALTH), b"}")
    assert is_closed(idle[LIMIT])
    assert len(served.server._connections.open) <= LIMIT + 1
    assert len([each for each in caplog.messages if "its limit of 4 connections" in each]) == 1


def test_a_client_that_falls_silent_is_closed_without_a_traceback(served, monkeypatch, caplog):
    monkeypatch.setattr(connections, "SILENCE_SECONDS", 0.05)
    half_a_body = served.request("POST /api/v1/runs", "Content-Length: 9\r\n\r\n{")
    assert all(is_closed(served.connect(sent)) for sent in (b"", b"GET /hea", half_a_body))
    until(lambda: not served.server.server_state.tasks)
    assert caplog.messages == []


def test_streams_leave_room_for_requests_and_a_full_server_refuses_at_once(served, monkeypatch):
    follow = served.request(f"GET /api/v1/runs/{served.site.rig.start_run('etl')}/follow")
    open_streams = [served.connect(each) for each in (served.request("GET /api/v1/changes"), follow, follow)]
    assert all(b"200 OK" in read_until(each, b"}") for each in open_streams)
    last = served.connect(follow)
    assert b"its limit of 3 open streams" in read_until(last, b"}")
    last.sendall(HEALTH)
    assert b"200 OK" in read_until(last, b'"ok"}')

    served.site.app.state.streams.limit += 1
    last.sendall(follow)
    read_until(last, b"running")
    refusal = read_until(served.connect(), b"}")
    assert (b"503" in refusal, b"its limit of 4 connections" in refusal) == (True, True)

    for each in (*open_streams, last):
        each.close()
    until(lambda: not served.site.app.state.streams._subscriptions)
    assert b"200 OK" in read_until(served.connect(HEALTH), b"}")


def test_requests_that_cannot_be_parsed_are_logged_once(served, caplog):
    for _ in range(3):
        assert b"400" in read_until(served.connect(b"\0\r\n\r\n"), b"received")
    assert caplog.messages == ["Invalid HTTP request received."]


def test_a_hand_over_finishes_what_is_in_flight_and_loses_no_connection(served):
    body = b'{"pipeline": "etl"}'
    fresh, used = served.connect(), served.connect(HEALTH)
    read_until(used, b"}")
    rest = f"Expect: 100-continue\r\nContent-Length: {len(body)}\r\n\r\n"
    read_until(busy := served.connect(served.request("POST /api/v1/runs", rest)), b"Continue")
    handing = asyncio.run_coroutine_threadsafe(served.server.hand_over(), served.loop)
    until(lambda: len(served.server._connections.handed_over or ()) == 2)
    busy.sendall(body)
    assert b"201 Created" in read_until(busy, b"}")
    descriptors = handing.result(PATIENCE_SECONDS)
    for each in (fresh, used, busy):
        each.sendall(HEALTH)
    late = served.connect(HEALTH)
    served.start(descriptors)
    assert all(b"200 OK" in read_until(each, b'"ok"}') for each in (fresh, used, busy, late))
