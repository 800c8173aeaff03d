"""A loopback port that passes connections on to another: at once, late, or not at all."""

import select
import socket
import threading
import time
from collections import deque
from contextlib import contextmanager, suppress


class Relay:
    def __init__(self, to_port, delay=0):
        """Each round trip takes `delay` seconds more."""
        self._to_port, self._delay = to_port, delay
        self._connections = []
        self._is_open = threading.Event()
        self._is_open.set()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        _in_background(self._accept)

    @property
    def round_trips(self):
        return sum(each.round_trips for each in self._connections)

    def rerouted(self, url):
        return url.replace(f":{self._to_port}/", f":{self.port}/")

    @contextmanager
    def cut(self):
        """Neither side hears anything, not even a close. What was sent arrives afterwards."""
        self._is_open.clear()
        try:
            yield
        finally:
            self._is_open.set()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                _in_background(self._join, self._listener.accept()[0])

    def _join(self, near):
        self._is_open.wait()
        with suppress(OSError), near, socket.create_connection(("127.0.0.1", self._to_port)) as far:
            for each in (near, far):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._connections.append(turns := _Turns())
            answers = _in_background(self._pass_on, _received(far, self._delay), near, turns.answer)
            self._pass_on(_received(near, 0), far, turns.ask)
            answers.join()

    def _pass_on(self, pieces, target, note):
        with suppress(OSError):
            for data in pieces:
                self._is_open.wait()
                note()
                target.sendall(data)
        self._is_open.wait()
        with suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)


class _Turns:
    """What a client sends before it has heard anything new belongs to one round trip."""

    def __init__(self):
        self.round_trips, self._is_answered = 0, True

    def ask(self):
        self.round_trips += self._is_answered
        self._is_answered = False

    def answer(self):
        self._is_answered = True


def _received(source, delay):
    """Each piece `delay` after it came. It reads on meanwhile, so that delays do not add up."""
    held = deque()
    while True:
        if held and not select.select([source], [], [], max(0, held[0][0] - time.monotonic()))[0]:
            yield held.popleft()[1]
        elif not (data := source.recv(65536)):
            yield from (data for _, data in held)
            return
        elif delay:
            held.append((time.monotonic() + delay, data))
        else:
            yield data


def _in_background(work, *arguments):
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread
