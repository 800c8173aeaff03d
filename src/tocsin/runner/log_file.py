"""An attempt's log on disk."""

from __future__ import annotations

import contextlib
import os
import sys
from typing import BinaryIO

from tocsin.runner.folders import make_folder_for

_MAX_TAIL_BYTES = 64 * 1024


class LogFile:
    """Past its limit a log keeps its start and its end, where the error usually is."""

    def __init__(self, path: str, limit: int, is_continued: bool = False) -> None:
        self._path = path
        self._file: BinaryIO | None = None
        self._is_broken = False
        self._limit = limit
        self._tail_size = min(_MAX_TAIL_BYTES, limit // 4)
        self._room = limit - self._tail_size
        self._tail = b""
        self._overflow = 0
        if is_continued:
            self._take_up()

    def write(self, data: bytes) -> None:
        head, rest = data[: self._room], data[self._room :]
        self._room -= len(head)
        self._append(head)
        self._overflow += len(rest)
        self._tail = (self._tail + rest)[-self._tail_size :]

    def close(self) -> None:
        dropped = self._overflow - len(self._tail)
        if dropped:
            note = f"\n[tocsin] {dropped:,} bytes left out here: max_log_bytes is {self._limit:,}\n"
            self._append(note.encode())
        self._append(self._tail)
        if self._file:
            self._file.close()

    def _take_up(self) -> None:
        """Go on where an earlier process of this attempt stopped, within the same limit."""
        with contextlib.suppress(OSError):  # It may have printed nothing.
            self._file = file = open(self._path, "r+b", buffering=0)  # noqa: SIM115
            kept = file.seek(min(self._room, os.fstat(file.fileno()).st_size))
            past_the_start = file.read()
            file.truncate(file.seek(kept))
            self._room -= kept
            self.write(past_the_start)

    def _append(self, data: bytes) -> None:
        if not data or self._is_broken:
            return
        try:
            if self._file is None:  # Made on first use: a silent block costs no file.
                make_folder_for(self._path)
                self._file = open(self._path, "wb", buffering=0)  # noqa: SIM115
            self._file.write(data)
        except OSError as error:
            self._is_broken = True
            print(f"tocsin: cannot write the log {self._path}: {error.strerror}", file=sys.stderr)
