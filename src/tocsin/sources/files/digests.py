"""Takes the digests of files a chunk at a time, so that a poll can stop anywhere and the next go on."""

import hashlib
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from tocsin.model.observations import FileInfo

# Some 10 ms of hashing, for which a new file may have to wait.
BYTES_PER_POLL = 8 * 2**20
_OVERHEADS_PER_FAILURE = 8  # It may have been a timeout.


class ReadError(Exception):
    """A file has changed, or cannot be read."""

    def __init__(self, is_lasting: bool) -> None:
        self.is_lasting = is_lasting


class Reading(NamedTuple):
    algorithm: str
    chunk_bytes: int
    overhead_bytes: int  # What could be read in the time that it takes to ask.
    largest_file: float = float("inf")


class Readable(Protocol):
    @property
    def reading(self) -> Reading: ...

    def read(self, file: FileInfo, start: int, end: int) -> bytes:
        """Raises ReadError unless the bytes are of this very version."""


class Digest:
    """Of one version of a file, or of its first bytes, as far as it has been read. It keeps nothing open."""

    __slots__ = ("done", "file", "hash", "length")

    def __init__(self, file: FileInfo, length: int | None = None) -> None:
        self.file = file
        self.length = length or file.size
        self.done = 0
        self.hash: Any = None


class Reader:
    """One poll's share of the reading."""

    def __init__(self, location: Readable, progress: Callable[[], None]) -> None:
        self._location = location
        self._progress = progress
        self._left = BYTES_PER_POLL

    @property
    def is_spent(self) -> bool:
        return self._left <= 0

    def read_chunk(self, digest: Digest) -> FileInfo | None:
        """After the last chunk, gives the file with its digest."""
        file, reading = digest.file, self._location.reading
        end = min(digest.done + reading.chunk_bytes, digest.length)
        self._left -= end - digest.done + reading.overhead_bytes
        self._progress()
        try:
            data = self._location.read(file, digest.done, end)
        except ReadError:
            self._left -= _OVERHEADS_PER_FAILURE * reading.overhead_bytes
            raise
        if not data:
            raise ReadError(is_lasting=True)  # It holds less than its size says.
        digest.hash = digest.hash or hashlib.new(reading.algorithm, usedforsecurity=False)
        digest.hash.update(data)
        digest.done += len(data)
        return file.with_digest(digest.hash.hexdigest()[:32]) if digest.done == digest.length else None
