"""Packs the project's files for the machines that execute its blocks."""

import io
import os
import stat
import tarfile
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import PurePath
from typing import NamedTuple

from tocsin.project.layout import SETTINGS_FILE
from tocsin.runner.channel import Message
from tocsin.runner.pinned import Version
from tocsin.sources.code.folder import ENVIRONMENT_MARKS
from tocsin.sources.code.ignoring import Ignoring

MAX_FILES = 50_000
_NEVER = {".git", ".tocsin", "__pycache__", "node_modules"}
_ENV_FILES = (".env", ".env.*", ".envrc")
_CLOCK_GRAIN_NS = 2 * 10**9


class ShippingError(Exception):
    """The project cannot be shipped."""


class Entry(NamedTuple):
    name: str
    mode: int
    size: int
    changed_at: int
    inode: int


def survey(
    root: str, state: Collection[str], exclude: Collection[str], limit: int, include: Collection[str] = ()
) -> list[Entry]:
    """What would be shipped. It gives up as soon as that is too much."""
    entries, total = [], 0
    try:
        for entry in _Walk(root, exclude, include).entries(os.path.realpath(root), "", {*state}, None):
            entries.append(entry)
            total += entry.size
            if total > limit or len(entries) > MAX_FILES:
                largest = max(entries, key=lambda each: each.size).name
                excess = (
                    f"is larger than ray.max_project_size, {limit:,} bytes (largest so far: {largest})"
                    if total > limit
                    else f"has more than {MAX_FILES:,} files (the last: {entry.name})"
                )
                raise ShippingError(f"the project {excess}; leave some out with ray.exclude")
    except OSError as error:
        raise _unreadable(error) from None
    return entries


def version_of(root: str, code: Message | None) -> Version | None:
    """`code` is a job's."""
    if code and "error" in code:
        raise ShippingError(code["error"])
    try:
        return Version([root], code) if code else None
    except OSError as error:
        raise ShippingError(
            f"the run's code cannot be read from {error.filename}: {error.strerror}"
        ) from None


def is_settled(entries: list[Entry]) -> bool:
    """Whether another edit is sure to change the survey. File times are coarse."""
    return all(entry.changed_at < time.time_ns() - _CLOCK_GRAIN_NS for entry in entries)


def pack(
    root: str, entries: list[Entry], version: Version | None = None, exclude: Collection[str] = ()
) -> bytes:
    """With a version, the code is that and not the folder's."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for entry in _as_in(version, root, entries, exclude) if version else entries:
            member, content = tarfile.TarInfo(entry.name), b""
            member.mode, member.mtime = stat.S_IMODE(entry.mode), entry.changed_at // 10**9
            try:
                if stat.S_ISDIR(entry.mode):
                    member.type = tarfile.DIRTYPE
                elif version and (code := version.read(os.path.join(root, entry.name))) is not None:
                    content = code
                else:
                    with open(os.path.join(root, entry.name), "rb") as file:
                        content = file.read()
            except FileNotFoundError:
                continue
            except OSError as error:
                raise _unreadable(error) from None
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()


def _as_in(version: Version, root: str, entries: list[Entry], exclude: Collection[str]) -> Iterator[Entry]:
    """Less the code that has come since, and with the code that has gone."""
    gone = set(version.archive.paths())
    for entry in entries:
        with suppress(FileNotFoundError):
            if entry.name in gone or stat.S_ISDIR(entry.mode) or version.admits(f"{root}/{entry.name}"):
                yield entry
        gone.discard(entry.name)
    for name in sorted(gone):
        if not any(_matches(str(each), exclude) for each in (name, *PurePath(name).parents[:-1])):
            yield Entry(name, stat.S_IFREG | 0o755, 0, 0, 0)


class _Walk:
    def __init__(self, root: str, exclude: Collection[str], include: Collection[str]) -> None:
        self._exclude = exclude
        self._include = include
        self._git = Ignoring(root)

    def entries(self, folder: str, prefix: str, closed: set[str], is_wanted: bool | None) -> Iterator[Entry]:
        """Links are followed, as their targets are not on the other machine. `closed` ends loops.

        `is_wanted` is True in a folder that was named, and False in one that is ignored.
        """
        names = sorted(os.listdir(folder))
        if prefix and ENVIRONMENT_MARKS.intersection(names):
            return
        if prefix and is_wanted is not False:
            yield Entry(prefix.rstrip("/"), stat.S_IFDIR | 0o755, 0, 0, 0)
        self._git.enter(prefix, folder)
        for name in names:
            path, shipped = os.path.join(folder, name), prefix + name
            if name in _NEVER or shipped == SETTINGS_FILE or _matches(shipped, self._exclude):
                continue
            path = os.path.realpath(path) if os.path.islink(path) else path
            if path in closed or path == folder or not os.path.exists(path):
                continue
            try:
                status = os.stat(path)
                verdict = self._verdict(shipped, stat.S_ISDIR(status.st_mode), is_wanted)
                if stat.S_ISDIR(status.st_mode):
                    if verdict is not False or self._may_hold_wanted(shipped):
                        yield from self.entries(path, f"{shipped}/", closed | {folder}, verdict)
                elif stat.S_ISREG(status.st_mode) and verdict is not False:
                    yield Entry(shipped, status.st_mode, status.st_size, status.st_ctime_ns, status.st_ino)
            except FileNotFoundError:
                continue

    def _verdict(self, path: str, is_folder: bool, of_parent: bool | None) -> bool | None:
        if _matches(path, self._include):
            return True
        if _matches(path, _ENV_FILES):
            return False
        if of_parent or path in self._git.tracked:
            return True
        return False if self._git.ignores(f"{path}/" if is_folder else path) else of_parent

    def _may_hold_wanted(self, folder: str) -> bool:
        return bool(self._include) or folder in self._git.with_tracked


def _matches(path: str, patterns: Collection[str]) -> bool:
    """As in .gitignore, a pattern without a slash inside it matches at any depth."""
    name = path.rpartition("/")[2]
    return any(
        fnmatchcase(path if "/" in pattern.rstrip("/") else name, pattern.removeprefix("./").strip("/"))
        for pattern in patterns
    )


def _unreadable(error: OSError) -> ShippingError:
    return ShippingError(f"cannot read {error.filename}: {error.strerror}; leave it out with ray.exclude")
