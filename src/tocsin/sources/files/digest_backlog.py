"""The known files that have no digest yet. Nothing waits for these: they are read when a location is idle."""

from collections import OrderedDict
from collections.abc import Callable, Sequence
from contextlib import suppress

from tocsin.model.observations import FileInfo
from tocsin.sources.files.digests import Digest, Reader, ReadError

MOST_IN_MEMORY = 10_000

# The stored files that follow a path, each with whether it has gone. None follow the last.
Page = Callable[[str], Sequence[tuple[FileInfo, bool]]]


class DigestBacklog:
    """Recent arrivals are queued. A pass over what is stored finds the rest."""

    def __init__(self, page: Page) -> None:
        self._page = page
        self._queue: OrderedDict[str, Digest] = OrderedDict()
        self._passed: str | None = None  # How far the pass has come, while there is one.
        self._has_missed_some = True

    def __bool__(self) -> bool:
        return bool(self._queue) or self._passed is not None

    def add(self, file: FileInfo) -> None:
        if len(self._queue) < MOST_IN_MEMORY:
            self._queue[file.path] = Digest(file)
            self._queue.move_to_end(file.path, last=False)
        else:
            self._has_missed_some = True

    def discard(self, path: str) -> None:
        self._queue.pop(path, None)

    def widen(self) -> None:
        """More files may be wanted, or readable, than before."""
        self._has_missed_some = True

    def begin_pass_if_needed(self) -> None:
        if self._has_missed_some and self._passed is None:
            self._passed, self._has_missed_some = "", False

    def work(self, reader: Reader, is_wanted: Callable[[FileInfo], bool]) -> list[FileInfo]:
        """Gives the files whose digests are complete. Large ones take turns with the others."""
        if not self._queue and self._passed is not None:
            rows = self._page(self._passed)
            self._passed = rows[-1][0].path if rows else None
            self._queue.update(
                (file.path, Digest(file)) for file, is_gone in rows if not is_gone and is_wanted(file)
            )
        done = []
        while self._queue and not reader.is_spent:
            path, digest = self._queue.popitem(last=False)
            with suppress(ReadError):  # If it has changed, a poll will give it again.
                if file := reader.read_chunk(digest):
                    done.append(file)
                else:
                    self._queue[path] = digest
        return done
