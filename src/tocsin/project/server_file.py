"""How a project has one server at a time, and how commands find it."""

import fcntl
import json
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import IO

from tocsin.model.errors import TocsinError

_LOCK = "server.lock"
_ADDRESS = "server.json"


@dataclass(frozen=True)
class ServerAddress:
    url: str
    pid: int
    token: str  # Good for as long as that server runs.


@contextmanager
def sole_server(state_folder: Path, database: Path) -> Iterator[None]:
    """The kernel releases the locks however the process ends, so none is ever stale."""
    with ExitStack() as stack:
        for path in (state_folder / _LOCK, database.with_name(f"{database.name}.lock")):
            try:
                lock = stack.enter_context(path.open("a"))
            except OSError as error:
                raise TocsinError(f"cannot use {path.parent}: {error.strerror}") from None
            # A command that is looking for the server holds the lock for an instant.
            if not any(_try_lock(lock, fcntl.LOCK_EX, pause) for pause in (0, 0.05, 0.2)):
                other = _read(state_folder)
                where = f" at {other.url} (process {other.pid})" if other else ""
                raise TocsinError(
                    f"Tocsin is already running on this project's database{where}. "
                    "A SQLite database takes one server: use that one, or stop it first."
                )
        (state_folder / _ADDRESS).unlink(missing_ok=True)
        stack.callback((state_folder / _ADDRESS).unlink, missing_ok=True)
        yield


def announce(state_folder: Path, address: ServerAddress) -> None:
    write_secret(state_folder / _ADDRESS, json.dumps(asdict(address)))


def running_server(state_folder: Path) -> ServerAddress | None:
    with suppress(OSError), (state_folder / _LOCK).open() as lock:
        if not _try_lock(lock, fcntl.LOCK_SH):
            return _read(state_folder)
    return None


def write_secret(path: Path, text: str) -> None:
    """Readable by its owner only, from the first byte, and never seen half written."""
    draft = path.with_suffix(".new")
    with open(draft, "w", encoding="utf-8", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(text)
    draft.replace(path)


def _try_lock(file: IO[str], kind: int, pause: float = 0) -> bool:
    time.sleep(pause)
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _read(state_folder: Path) -> ServerAddress | None:
    with suppress(OSError):
        return ServerAddress(**json.loads((state_folder / _ADDRESS).read_bytes()))
    return None
