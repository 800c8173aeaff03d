"""While a block draws its graph again, the project's files are as they were when the run's was drawn."""

from __future__ import annotations

import binascii
import errno
import os
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from tocsin.runner import ending, pinned, pinned_files
from tocsin.runner.authoring.inputs import EXISTS, FOLDER, fingerprint, is_listed, names_in, replace_in_os

_listdir, _scandir, _stat = os.listdir, os.scandir, os.stat


def packed(content: bytes) -> str:
    return binascii.b2a_base64(zlib.compress(content), newline=False).decode()


@contextmanager
def restored(roots: Sequence[str], drawn_from: Mapping[str, Sequence[Any]]) -> Iterator[None]:
    """`roots` are the project folder, and any link to it. Nothing is replaced unless a file has changed."""
    changed = {
        path: each for path, each in drawn_from.items() if fingerprint(f"{roots[0]}/{path}") != each[0]
    }
    if not changed:
        yield
        return
    earlier = _Earlier(roots, changed)
    pinned_files.earlier = earlier.content
    before = {name: getattr(os, name) for name in ("listdir", "scandir", "stat", "lstat")}
    for name in before:
        replace_in_os(name, getattr(earlier, name))
    try:
        yield
    finally:
        pinned_files.earlier = None
        for name, real in before.items():
            replace_in_os(name, real)
        earlier.end()


class _Earlier:
    def __init__(self, roots: Sequence[str], changed: Mapping[str, Sequence[Any]]) -> None:
        self._prefixes = [os.path.join(root, "") for root in roots]
        self._absent = {path.removesuffix(EXISTS) for path, (digest, _) in changed.items() if not digest}
        self._unanswered = {path for path in changed if not path.endswith(EXISTS)} - self._absent
        self._kinds = {path: kind for path, (kind, _) in changed.items() if path.endswith(EXISTS)}
        self._files: dict[str, bytes] = {}
        self._folders: dict[str, dict[str, bool]] = {}  # Whether each entry is a folder.
        for path, (_, text) in changed.items():
            if text is not None:
                content = zlib.decompress(binascii.a2b_base64(text))
                if content.startswith(FOLDER):
                    self._folders[path] = names_in(content)
                else:
                    self._files[path] = content

    def end(self) -> None:
        """A module that was imported meanwhile may have kept our functions."""
        self._prefixes = []
        if self._unanswered:
            pinned.changed_files.update(self._unanswered)
            ending.note(
                f"[tocsin] Changed since the run's graph was drawn: {', '.join(sorted(self._unanswered))}. "
                "The run has no copy, so this block may differ from those before it."
            )

    def content(self, file: str) -> bytes | None:
        if (path := self._path(file)) not in self._files:
            return None
        self._unanswered.discard(path)
        return self._files[path]

    def listdir(self, folder: Any = ".") -> Any:
        names = self._names(folder)
        return _listdir(folder) if names is None else list(names)

    def scandir(self, folder: Any = ".") -> Any:
        if (names := self._names(folder)) is None:
            return _scandir(folder)
        return _Entries(_Entry(os.fspath(folder), name, is_dir) for name, is_dir in names.items())

    def stat(self, file: Any, **options: Any) -> os.stat_result:
        """For what is gone, that of something of its kind."""
        path = "" if options.get("dir_fd") else self._path(file)
        try:
            return _stat(file, **options)
        except FileNotFoundError:
            folder, _, name = path.rpartition("/")
            entries = self._folders.get(folder or ".", {})
            if not ((kind := self._kinds.get(path + EXISTS)) or name in entries):
                raise
            return _stat(os.sep if kind == "folder" or entries.get(name) else __file__)

    def lstat(self, file: Any, **options: Any) -> os.stat_result:
        return self.stat(file, follow_symlinks=False, **options)

    def _names(self, folder: Any) -> dict[str, bool] | None:
        """What is still there keeps the system's order, as it had when the graph was drawn."""
        if (path := self._path(folder)) not in self._folders:
            return None
        self._unanswered.discard(path)
        before, now = self._folders[path], {}
        with suppress(OSError), _scandir(folder) as entries:
            now = {each.name: each.is_dir() for each in entries}
        return {name: each for name, each in now.items() if name in before or not is_listed(name)} | before

    def _path(self, file: Any) -> str:
        """Empty for what is not the project's. It raises for what did not exist."""
        name = os.fspath(file) if isinstance(file, os.PathLike) else file
        whole = os.path.join(os.path.abspath(name), "") if isinstance(name, str) else ""
        path = next((whole[len(each) : -1] or "." for each in self._prefixes if whole.startswith(each)), "")
        if path in self._absent:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), name)
        return path


class _Entry:
    """As `os.DirEntry`, which cannot be made."""

    def __init__(self, folder: str, name: str, is_dir: bool) -> None:
        self.name, self.path, self._is_dir = name, os.path.join(folder, name), is_dir

    def __fspath__(self) -> str:
        return self.path

    def is_dir(self, follow_symlinks: bool = True) -> bool:
        return self._is_dir and (follow_symlinks or not self.is_symlink())

    def is_file(self, follow_symlinks: bool = True) -> bool:
        return not self._is_dir and (follow_symlinks or not self.is_symlink())

    def is_symlink(self) -> bool:
        return os.path.islink(self.path)

    def is_junction(self) -> bool:
        return False

    def stat(self, follow_symlinks: bool = True) -> os.stat_result:
        return os.stat(self.path, follow_symlinks=follow_symlinks)


class _Entries:
    """As what `os.scandir` returns."""

    def __init__(self, entries: Iterator[_Entry]) -> None:
        self._entries = entries

    def __iter__(self) -> _Entries:
        return self

    def __next__(self) -> _Entry:
        return next(self._entries)

    def __enter__(self) -> _Entries:
        return self

    def close(self, *_: object) -> None:
        self._entries = iter(())

    __exit__ = close
