"""A loopback port that passes connections on to another, until it is told to fall silent."""

import socket
import threading
from contextlib import contextmanager, suppress


class Relay:
    def __init__(self, to_port):
        self._to_port = to_port
        self._is_open = threading.Event()
        self._is_open.set()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        _in_background(self._accept)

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
            answers = _in_background(self._pass_on, far, near)
            self._pass_on(near, far)
            answers.join()

    def _pass_on(self, source, target):
        with suppress(OSError):
            while (data := source.recv(65536)) and self._is_open.wait():
                target.sendall(data)
        self._is_open.wait()
        with suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)


def _in_background(work, *arguments):
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread
