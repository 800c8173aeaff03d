"""One version of the project's code as a file, in which a worker finds a path without reading the rest.

It has a count, a record for each file in the order of the paths, and then the paths and the contents.
"""

from __future__ import annotations

import bisect
import mmap
import os
import struct
import zlib
from collections.abc import Iterator, Mapping
from typing import BinaryIO

SUFFIXES = (".py", ".sql", ".ipynb")
# Beside the archives: an empty file, under its path in the project, for each that a block has written.
GENERATED = "generated"
_COUNT = struct.Struct("<Q")
_RECORD = struct.Struct("<QII")  # Where the path begins, its length, and that of the content after it.


def holds_no_code(folder: str) -> bool:
    """By its name: hidden folders, caches, and partitions of data such as `2027` and `day=3`."""
    return (
        folder.startswith(".")
        or folder in ("__pycache__", "node_modules", "site-packages", "_delta_log")
        or "=" in folder
        or not any(map(str.isalpha, folder))
    )


def write(file: BinaryIO, compressed: Mapping[str, bytes]) -> None:
    entries = sorted((os.fsencode(path), content) for path, content in compressed.items())
    file.write(_COUNT.pack(len(entries)))
    offset = _COUNT.size + _RECORD.size * len(entries)
    for path, content in entries:
        file.write(_RECORD.pack(offset, len(path), len(content)))
        offset += len(path) + len(content)
    file.writelines(path + content for path, content in entries)


class Archive:
    """Paths are from the project folder. Once open, it outlives the removal of its file."""

    def __init__(self, file: str) -> None:
        descriptor = os.open(file, os.O_RDONLY)
        try:
            self._data = mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ)
        finally:
            os.close(descriptor)
        self._count: int = _COUNT.unpack_from(self._data)[0]

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: int) -> bytes:
        start, length, _ = self._record(index)
        return self._data[start : start + length]

    def __contains__(self, path: str) -> bool:
        return next(self.paths(path), None) == path

    def paths(self, prefix: str = "") -> Iterator[str]:
        wanted = os.fsencode(prefix)
        for index in range(bisect.bisect_left(self, wanted), self._count):
            if not (path := self[index]).startswith(wanted):
                return
            yield os.fsdecode(path)

    def compressed(self, path: str) -> bytes | None:
        index = bisect.bisect_left(self, wanted := os.fsencode(path))
        if index == self._count or self[index] != wanted:
            return None
        start, length, size = self._record(index)
        return self._data[start + length : start + length + size]

    def read(self, path: str) -> bytes | None:
        content = self.compressed(path)
        return content and zlib.decompress(content)

    def _record(self, index: int) -> tuple[int, ...]:
        return _RECORD.unpack_from(self._data, _COUNT.size + _RECORD.size * index)
