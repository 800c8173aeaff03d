"""The JSON file through which a command reads and changes its pipeline's state."""

from __future__ import annotations

import fcntl
import json
import os
import time

from tocsin.runner.errors import StateError
from tocsin.runner.state_values import Entries, Writes, document_of, entries_of, require_room, written

VARIABLE = "TOCSIN_STATE"
_MAX_FILE_BYTES = 2**22  # Whatever its indentation, a larger one holds more than the state may.


def create(path: str, entries: Entries) -> None:
    with open(path, "w", encoding="utf-8") as file:
        file.write(document_of(entries) + "\n")
    os.utime(path, (0, time.time()))  # So that a read shows.


def read_if_used(path: str, given: Entries) -> dict[str, str] | None:
    """None only if it is sure that nothing has read or changed it: not every disk keeps access times."""
    was_read = _has_been_read(path)
    entries = read(path)
    return entries if was_read or entries != given or not _has_been_read(path) else None


def read(path: str) -> dict[str, str]:
    try:
        with open(path, "rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH)
            return _parsed(file.read(_MAX_FILE_BYTES + 1))
    except OSError as error:
        raise _unusable(error) from None


def change(path: str, writes: Writes) -> None:
    """Under a lock, since the command's programs may run side by side."""
    try:
        with open(path, "r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            require_room(entries := written(_parsed(file.read(_MAX_FILE_BYTES + 1)), writes))
            file.seek(0)
            file.write(document_of(entries).encode() + b"\n")
            file.truncate()
    except OSError as error:
        raise _unusable(error) from None


def _has_been_read(path: str) -> bool:
    return os.path.exists(path) and os.path.getatime(path) > 0


def _parsed(data: bytes) -> dict[str, str]:
    if len(data) > _MAX_FILE_BYTES:
        raise StateError(f"the file {VARIABLE} is far larger than a pipeline's state may be")
    if not data.strip():
        raise StateError(
            f"the file {VARIABLE} is empty. A redirection empties it before the program reads it: "
            "write another file and move that over it. To clear the state, write {}"
        )
    try:
        values = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise StateError(f"the file {VARIABLE} is not JSON: {error}") from None
    if not isinstance(values, dict):
        raise StateError(f'the file {VARIABLE} must hold a JSON object, such as {{"since": 42}}')
    require_room(entries := entries_of(values))
    return entries


def _unusable(error: OSError) -> StateError:
    return StateError(f"the file {VARIABLE} cannot be used: {error.strerror}")
