"""What a pipeline's file read while it was imported, so that it is read again when one of those changes."""

from __future__ import annotations

import hashlib
import os
import stat
import sys
from contextlib import suppress
from functools import partial
from traceback import walk_stack
from typing import Any

from tocsin.runner.code_archive import holds_no_code

_MAX_HASHED_BYTES = 16 * 2**20
_MAX_INPUTS = 5000
_NOT_THE_USERS = ("importlib", "_frozen", "tocsin.")
FOLDER = b"\0folder"  # What a folder's content begins with. The names follow, a folder's with a slash.
EXISTS = "/?"  # After a path of which only that was asked. Its fingerprint is `file`, `folder` or empty.
_open, _scandir = open, os.scandir
# Where the pathlib of some Pythons keeps the functions of `os` that it found.
_HOLDERS = (("pathlib", "_NormalAccessor"), ("glob", "_StringGlobber"))


def replace_in_os(name: str, function: Any) -> None:
    before = getattr(os, name)
    for module, kind in _HOLDERS:
        if getattr(holder := getattr(sys.modules.get(module), kind, None), name, None) is before:
            setattr(holder, name, staticmethod(function))
    for supported in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
        if before in supported:
            supported.add(function)
    setattr(os, name, function)


def fingerprint(path: str) -> str:
    """Of a file's content, as a version of the code has it, or of a folder's names. Empty if it is absent."""
    if path.endswith(EXISTS):
        path = path.removesuffix(EXISTS)
        return "folder" if os.path.isdir(path) else "file" if os.path.exists(path) else ""
    if (content := content_of(path, _MAX_HASHED_BYTES)) is not None:
        return digest_of(content)
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return ""
    return f"{status.st_size}:{status.st_mtime_ns}"


def content_of(path: str, most_bytes: int) -> bytes | None:
    """None for a file that is larger, or special, or cannot be read."""
    with suppress(OSError, ValueError):
        status = os.stat(path)
        if stat.S_ISDIR(status.st_mode):
            with _scandir(path) as entries:
                names = sorted(each.name + "/" * each.is_dir() for each in entries if is_listed(each.name))
            return b"\0".join([FOLDER, *map(os.fsencode, names)])
        if stat.S_ISREG(status.st_mode) and status.st_size <= most_bytes:
            with _open(path, "rb") as stream:
                return stream.read()
    return None


def names_in(content: bytes) -> dict[str, bool]:
    """From a folder's content: whether each is a folder."""
    return {name.rstrip("/"): name.endswith("/") for name in os.fsdecode(content).split("\0")[2:]}


def is_listed(name: str) -> bool:
    return not name.startswith((".", "__"))


def digest_of(content: bytes) -> str:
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
        for name in ("stat", "lstat"):  # They raise no audit event.
            replace_in_os(name, partial(self._stat, getattr(os, name)))

    def fingerprints(self) -> dict[str, str]:
        """Less what the file has written or made itself."""
        self._is_noting = True
        return {
            path: digest
            for path, digest in self._found.items()
            if path.removesuffix(EXISTS) not in self._written
            and not (path.endswith(EXISTS) and fingerprint(f"{self._root}/{path}") != digest)
        }

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        """Asked last, so only for a module that is nowhere. It may be about to be added."""
        stem = name.rpartition(".")[2]
        for folder in path or [self._root]:
            self._note(f"{folder}/{stem}.py")
            self._note(f"{folder}/{stem}/__init__.py")

    def _stat(self, real: Any, path: Any, **options: Any) -> Any:
        names = (frame.f_globals.get("__name__", "") for frame, _ in walk_stack(sys._getframe(1)))
        caller = next(
            (name for name in names if not name.startswith(("genericpath", "posixpath", "pathlib"))), ""
        )
        if options.get("dir_fd") is None and not caller.startswith((*_NOT_THE_USERS, "linecache", "inspect")):
            self._note(path, suffix=EXISTS)
        return real(path, **options)

    def _on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            self._note(arguments[0], is_written=bool(arguments[2] & (os.O_WRONLY | os.O_RDWR)))
        elif event in ("os.listdir", "os.scandir"):
            caller = sys._getframe(1).f_globals.get("__name__", "")
            # The import system lists every folder that it searches.
            if not caller.startswith(_NOT_THE_USERS):
                self._note(arguments[0] or ".")

    def _note(self, file: Any, is_written: bool = False, suffix: str = "") -> None:
        if self._is_noting or isinstance(file, int) or len(self._found) >= _MAX_INPUTS:
            return
        whole = os.path.abspath(os.fsdecode(file))
        if not f"{whole}/".startswith(f"{self._root}/") or whole.startswith(f"{sys.prefix}/lib"):
            return
        path = whole[len(self._root) + 1 :] or "."
        if is_written:
            self._written.add(path)
        elif path + suffix not in self._found and not any(map(holds_no_code, path.split("/")[:-1])):
            self._is_noting = True
            try:
                self._found[path + suffix] = fingerprint(whole + suffix)
            finally:
                self._is_noting = False
