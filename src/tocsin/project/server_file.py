"""How a SQLite project has one server at a time, and how commands find a server."""

import fcntl
import json
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass
from itertools import chain, count, takewhile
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
    host: str | None = None  # None for a version that cannot restart.
    version: str = ""
    restarts: int = 0
    refusals: int = 0  # Of restarts.
    news: str = ""  # Why the last was refused, or what one waits for.


@contextmanager
def sole_server(
    state_folder: Path, database: Path | None, inherited: Mapping[str, int] | None = None
) -> Iterator[dict[str, int]]:
    """The kernel releases the locks however the process ends, so none is ever stale.

    Without a SQLite file to guard, a node that finds the folder's lock taken makes one of its own.
    It gives the locks' descriptors by their files, which a restart keeps open and passes as `inherited`.
    """
    spare, locks = dict(inherited or {}), {}
    with ExitStack() as stack:

        def take(path: Path) -> bool:
            try:
                lock = stack.enter_context(open(spare.pop(str(path), path), "a"))
            except OSError as error:
                raise TocsinError(f"cannot use {path.parent}: {error.strerror}") from None
            # A command that is looking for the server holds the lock for an instant.
            if is_taken := any(_try_lock(lock, fcntl.LOCK_EX, pause) for pause in (0, 0.05, 0.2)):
                locks[str(path)] = lock.fileno()
            return is_taken

        if database is None:
            own = [
                Path(path)
                for path in spare
                if Path(path).parent == state_folder and Path(path).stem.startswith("server")
            ]
            held = next(path for path in chain(own, _lock_files(state_folder)) if take(path))
        elif not (take(held := state_folder / _LOCK) and take(_lock_of(database))):
            other = _read(held)
            where = f" at {other.url} (process {other.pid})" if other else ""
            raise TocsinError(
                f"Tocsin is already running on this project's database{where}. "
                "A SQLite database takes one server: use that one, or stop it first."
            )
        address = _addresses[state_folder] = held.with_suffix(".json")
        if str(held) not in (inherited or ()):
            address.unlink(missing_ok=True)
        stack.callback(address.unlink, missing_ok=True)
        for descriptor in spare.values():
            os.close(descriptor)
        yield locks


def announce(state_folder: Path, address: ServerAddress) -> None:
    """Within `sole_server`."""
    write_secret(_addresses[state_folder], json.dumps(asdict(address)))


def running_server(state_folder: Path) -> ServerAddress | None:
    """Of several nodes, any."""
    return next(running_servers(state_folder), None)


def running_servers(state_folder: Path) -> Iterator[ServerAddress]:
    for path in takewhile(os.path.exists, _lock_files(state_folder)):
        with suppress(OSError), path.open() as lock:
            if not _try_lock(lock, fcntl.LOCK_SH) and (address := _read(path)):
                yield address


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
