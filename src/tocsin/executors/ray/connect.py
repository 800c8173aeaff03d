"""The gateway's start, given DESCRIPTOR ADDRESS TIMEOUT. Ray is slow to import, so that comes last."""

import importlib.util
import logging
import os
import signal
import socket
import sys
import threading
from typing import NoReturn

import tocsin
from tocsin.runner.channel import encode

_PROBE_SECONDS = 5
_LONGEST_CAUSE = 300


def main(server: socket.socket, address: str, timeout: float) -> NoReturn:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # Draining is for the server to lead.
    os.chdir("/")  # Ray hands its driver's folder on to the workers' import path.
    threading.Thread(target=_end_with, args=[server], daemon=True).start()
    try:
        _join(address)
        from tocsin.executors.ray.gateway import Gateway

        Gateway(server, timeout).run()
    except Exception as error:
        cause = error.strerror.lower() if isinstance(error, OSError) and error.strerror else str(error)
        cause = " ".join(cause.split())[:_LONGEST_CAUSE] or type(error).__name__
        server.sendall(encode({"event": "failure", "cause": cause}))
    finally:
        os._exit(0)


def _end_with(server: socket.socket) -> None:
    """Joining can hang. The server says nothing until it is done, so what comes before that is its end."""
    if not server.recv(1, socket.MSG_PEEK):
        os._exit(0)


def _join(address: str) -> None:
    if importlib.util.find_spec("ray") is None:
        raise RuntimeError("the ray extra is not installed: pip install 'tocsin[ray]'")
    host, _, port = address.rpartition(":")
    # Ray itself would try in silence for minutes.
    socket.create_connection((host.strip("[]"), int(port)), _PROBE_SECONDS).close()
    import ray

    ray.init(
        address=address,
        runtime_env={"py_modules": [tocsin], "excludes": ["__pycache__", "static", "shipped"]},
        log_to_driver=False,
        logging_level=logging.ERROR,
    )
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # Ray has just set its own handler.


if __name__ == "__main__":
    main(socket.socket(fileno=int(sys.argv[1])), sys.argv[2], float(sys.argv[3]))
