"""Messages between the server, the fork-server and its workers: one JSON object a line."""

from __future__ import annotations

import json
import os
import time
from typing import Any

Message = dict[str, Any]

# Bound now, since a block may patch `json`.
_encode = json.JSONEncoder(separators=(",", ":")).encode
decode = json.JSONDecoder().decode


def shared_clock() -> float:
    """Seconds that mean the same to every process here, which `time.monotonic` does not promise."""
    return time.clock_gettime(time.CLOCK_MONOTONIC)


def encode(message: Message) -> bytes:
    return _encode(message).encode() + b"\n"


class Channel:
    """The fork-server's end of a socket. It never blocks, so that one stuck peer stalls no other."""

    def __init__(self, descriptor: int) -> None:
        os.set_blocking(descriptor, False)
        self.descriptor = descriptor
        self.is_open = True
        self.unsent = bytearray()
        self._unparsed = bytearray()

    def send(self, message: Message) -> None:
        self.unsent += encode(message)
        self.flush()

    def flush(self) -> None:
        try:
            while self.unsent:
                del self.unsent[: os.write(self.descriptor, self.unsent)]
        except BlockingIOError:
            pass
        except OSError:
            self.unsent.clear()  # The peer is gone, and the next read will say so.

    def receive(self) -> list[Message]:
        """The messages that have arrived whole."""
        messages = []
        while self.is_open:
            try:
                data = os.read(self.descriptor, 65536)
            except BlockingIOError:
                break
            except OSError:
                data = b""
            self.is_open = bool(data)
            self._unparsed += data
            if b"\n" in data:
                *lines, self._unparsed = self._unparsed.split(b"\n")
                messages += [json.loads(line) for line in lines]
        return messages
