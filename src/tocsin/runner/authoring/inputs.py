"""What a pipeline's file read while it was imported, so that it is read again when one of those changes."""

from __future__ import annotations

import hashlib
import os
import stat
import sys
from typing import Any

from tocsin.runner.code_archive import holds_no_code

_MAX_HASHED_BYTES = 16 * 2**20
_MAX_INPUTS = 5000
_open, _listdir = open, os.listdir


def fingerprint(path: str) -> str:
    """Of a file's content, as a version of the code has it, or of a folder's names. Empty if it is absent."""
    try:
        status = os.stat(path)
        if stat.S_ISDIR(status.st_mode):
            content = ascii(
                sorted(each for each in _listdir(path) if not each.startswith((".", "__")))
            ).encode()
        elif stat.S_ISREG(status.st_mode) and status.st_size <= _MAX_HASHED_BYTES:
            with _open(path, "rb") as stream:
                content = stream.read()
        else:
            return f"{status.st_size}:{status.st_mtime_ns}"
    except (OSError, ValueError):
        return ""
    return hashlib.sha256(content).hexdigest()[:32]


class Inputs:
    """For the rest of the process's life. Paths are from the project folder."""

    def __init__(self, root: str) -> None:
        self._root = root
        self._found: dict[str, str] = {}
        self._written: set[str] = set()
        self._is_noting = False
        sys.addaudithook(self._on_event)
        sys.meta_path.append(self)

    def fingerprints(self) -> dict[str, str]:
        return {path: digest for path, digest in self._found.items() if path not in self._written}

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        """Asked last, so only for a module that is nowhere. It may be about to be added."""
        stem = name.rpartition(".")[2]
        for folder in path or [self._root]:
            self._note(f"{folder}/{stem}.py")
            self._note(f"{folder}/{stem}/__init__.py")

    def _on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            self._note(arguments[0], is_written=bool(arguments[2] & (os.O_WRONLY | os.O_RDWR)))
        elif event in ("os.listdir", "os.scandir"):
            caller = sys._getframe(1).f_globals.get("__name__", "")
            # The import system lists every folder that it searches.
            if not caller.startswith(("importlib", "_frozen", "tocsin.")):
                self._note(arguments[0] or ".")

    def _note(self, file: Any, is_written: bool = False) -> None:
        if self._is_noting or isinstance(file, int) or len(self._found) >= _MAX_INPUTS:
            return
        whole = os.path.abspath(os.fsdecode(file))
        if not f"{whole}/".startswith(f"{self._root}/") or whole.startswith(f"{sys.prefix}/lib"):
            return
        path = whole[len(self._root) + 1 :] or "."
        if is_written:
            self._written.add(path)
        elif path not in self._found and not any(map(holds_no_code, path.split("/")[:-1])):
            self._is_noting = True
            try:
                self._found[path] = fingerprint(whole)
            finally:
                self._is_noting = False
