"""Packs the project's files for the machines that execute its blocks."""

import io
import os
import stat
import tarfile
import time
from collections.abc import Collection, Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple

from tocsin.project.layout import SETTINGS_FILE

MAX_FILES = 50_000
_NEVER = {".git", ".tocsin", "__pycache__", "node_modules"}
_ENVIRONMENT_MARKS = {"pyvenv.cfg", "conda-meta"}
_CLOCK_GRAIN_NS = 2 * 10**9


class ShippingError(Exception):
    """The project cannot be shipped."""


class Entry(NamedTuple):
    name: str
    mode: int
    size: int
    changed_at: int
    inode: int


def survey(root: str, state: Collection[str], exclude: Collection[str], limit: int) -> list[Entry]:
    """What would be shipped. It gives up as soon as that is too much."""
    entries, total = [], 0
    try:
        for entry in _walk(os.path.realpath(root), "", {*state}, exclude):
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


def is_settled(entries: list[Entry]) -> bool:
    """Whether another edit is sure to change the survey. File times are coarse."""
    return all(entry.changed_at < time.time_ns() - _CLOCK_GRAIN_NS for entry in entries)


def pack(root: str, entries: list[Entry]) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for entry in entries:
            member, content = tarfile.TarInfo(entry.name), b""
            member.mode, member.mtime = stat.S_IMODE(entry.mode), entry.changed_at // 10**9
            try:
                if stat.S_ISDIR(entry.mode):
                    member.type = tarfile.DIRTYPE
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


def _walk(folder: str, prefix: str, closed: set[str], exclude: Collection[str]) -> Iterator[Entry]:
    """Links are followed, as their targets are not on the other machine. `closed` ends loops."""
    names = sorted(os.listdir(folder))
    if prefix and _ENVIRONMENT_MARKS.intersection(names):
        return
    if prefix:
        yield Entry(prefix.rstrip("/"), stat.S_IFDIR | 0o755, 0, 0, 0)
    for name in names:
        path, shipped = os.path.join(folder, name), prefix + name
        if name in _NEVER or shipped == SETTINGS_FILE or _is_excluded(shipped, name, exclude):
            continue
        path = os.path.realpath(path) if os.path.islink(path) else path
        if path in closed or path == folder or not os.path.exists(path):
            continue
        try:
            status = os.stat(path)
            if stat.S_ISDIR(status.st_mode):
                yield from _walk(path, f"{shipped}/", closed | {folder}, exclude)
            elif stat.S_ISREG(status.st_mode):
                yield Entry(shipped, status.st_mode, status.st_size, status.st_ctime_ns, status.st_ino)
        except FileNotFoundError:
            continue


def _is_excluded(path: str, name: str, patterns: Collection[str]) -> bool:
    """As in .gitignore, a pattern without a slash inside it matches at any depth."""
    return any(
        fnmatchcase(path if "/" in pattern.rstrip("/") else name, pattern.removeprefix("./").strip("/"))
        for pattern in patterns
    )


def _unreadable(error: OSError) -> ShippingError:
    return ShippingError(f"cannot read {error.filename}: {error.strerror}; leave it out with ray.exclude")
