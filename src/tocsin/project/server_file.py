"""How a SQLite project has one server at a time, and how commands find a server."""

import fcntl
import json
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass
from itertools import count, takewhile
from pathlib import Path
from typing import IO

from tocsin.model.errors import TocsinError

_LOCK = "server.lock"
_addresses: dict[Path, Path] = {}  # By state folder, the file in which this process announces itself.


@dataclass(frozen=True)
class ServerAddress:
    url: str
    pid: int
    token: str  # Good for as long as that server runs.


@contextmanager
def sole_server(state_folder: Path, database: Path | None) -> Iterator[None]:
    """The kernel releases the locks however the process ends, so none is ever stale.

    Without a SQLite file to guard, a node that finds the folder's lock taken makes one of its own.
    """
    with ExitStack() as stack:

        def take(path: Path) -> bool:
            try:
                lock = stack.enter_context(path.open("a"))
            except OSError as error:
                raise TocsinError(f"cannot use {path.parent}: {error.strerror}") from None
            # A command that is looking for the server holds the lock for an instant.
            return any(_try_lock(lock, fcntl.LOCK_EX, pause) for pause in (0, 0.05, 0.2))

        if database is None:
            held = next(path for path in _lock_files(state_folder) if take(path))
        elif not (take(held := state_folder / _LOCK) and take(_lock_of(database))):
            other = _read(held)
            where = f" at {other.url} (process {other.pid})" if other else ""
            raise TocsinError(
                f"Tocsin is already running on this project's database{where}. "
                "A SQLite database takes one server: use that one, or stop it first."
            )
        address = _addresses[state_folder] = held.with_suffix(".json")
        address.unlink(missing_ok=True)
        stack.callback(address.unlink, missing_ok=True)
        yield


def announce(state_folder: Path, address: ServerAddress) -> None:
    """Within `sole_server`."""
    write_secret(_addresses[state_folder], json.dumps(asdict(address)))


def running_server(state_folder: Path) -> ServerAddress | None:
    """Of several nodes, any."""
    for path in takewhile(os.path.exists, _lock_files(state_folder)):
        with suppress(OSError), path.open() as lock:
            if not _try_lock(lock, fcntl.LOCK_SH) and (address := _read(path)):
                return address
    return None


def is_served(database: Path) -> bool:
    with _lock_of(database).open("a") as lock:
        return not _try_lock(lock, fcntl.LOCK_SH)


def write_secret(path: Path, text: str) -> None:
    """Readable by its owner only, from the first byte, and never seen half written."""
    draft = path.with_suffix(f".{os.getpid()}.new")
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


def _lock_of(database: Path) -> Path:
    return database.with_name(f"{database.name}.lock")


def _lock_files(state_folder: Path) -> Iterator[Path]:
    yield state_folder / _LOCK
    yield from (state_folder / f"server-{number}.lock" for number in count(2))


def _read(lock_file: Path) -> ServerAddress | None:
    with suppress(OSError):
        return ServerAddress(**json.loads(lock_file.with_suffix(".json").read_bytes()))
    return None
