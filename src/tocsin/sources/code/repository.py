"""What git has checked out, read from its files: that is quick enough to ask at every look."""

import os
import re
import time
from pathlib import Path

from tocsin.project.source import Stamp, stamp_of

_COMMIT = re.compile(r"[0-9a-f]{40,64}")
_STALE_LOCK_SECONDS = 60


class Repository:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._shared = folder / _text(folder / "commondir")  # A worktree keeps its branches in the main one.
        self._stamps: dict[str, Stamp] = {}
        self._commit: str | None = None

    def commit(self) -> str | None:
        if not self._stamps or any(stamp_of(file) != stamp for file, stamp in self._stamps.items()):
            self._stamps = {}
            head = self._read(self._folder / "HEAD")
            if (branch := head.removeprefix("ref: ")) != head:
                head = self._read(self._shared / branch) or self._packed(branch)
            self._commit = head if _COMMIT.fullmatch(head) else None
        return self._commit

    def is_busy(self) -> bool:
        """Git holds this lock for as long as it writes files of the working tree."""
        stamp = stamp_of(f"{self._folder}/index.lock")
        return stamp is not None and time.time() - stamp[0] / 1e9 < _STALE_LOCK_SECONDS

    def _packed(self, branch: str) -> str:
        lines = self._read(self._shared / "packed-refs").splitlines()
        return next((line.partition(" ")[0] for line in lines if line.endswith(f" {branch}")), "")

    def _read(self, file: Path) -> str:
        self._stamps[str(file)] = stamp_of(str(file))
        return _text(file)


def find_repository(root: str) -> Repository | None:
    start = Path(os.path.realpath(root))
    for folder in (start, *start.parents):
        if os.path.exists(mark := folder / ".git"):  # In a worktree or a submodule, a file that names it.
            return Repository(folder / (_text(mark).removeprefix("gitdir: ") or ".git"))
    return None


def _text(file: Path) -> str:
    try:
        return os.fsdecode(file.read_bytes()).strip()
    except (OSError, ValueError):
        return ""
