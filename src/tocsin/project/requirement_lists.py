"""The `.txt` lists that `requirements` names, with the lists and wheels that those name in turn."""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

_NAMED_LIST = re.compile(r"^([ \t]*(?:-[rc]|--requirement|--constraint)[ \t=]*)(\"[^\"\n]+\"|\S+)", re.M)
_NAMED_FOLDER = re.compile(r"^([ \t]*(?:-f|--find-links)[ \t=]*)(\"[^\"\n]+\"|\S+)", re.M)
_NAMED_WHEEL = re.compile(r"^\s*([^\s#]+\.whl)\s*$", re.M)


class Listed(NamedTuple):
    path: str  # From the project folder.
    text: str  # A list's, or a wheel's stamp.
    is_kept: bool = False  # It is the run's, whatever the folder holds.
    error: str | None = None  # Why it cannot be read.


def files_in(
    root: Path, names: Iterable[str], kept: Mapping[str, str], folder: str = "", seen: set[str] | None = None
) -> Iterator[Listed]:
    """`kept` stands in for the folder's lists, except below one that uv will read from the folder."""
    seen = set() if seen is None else seen
    for name in filter(_is_a_path, names):
        if (real := os.path.realpath(root / (path := _joined(folder, name)))) in seen:
            continue
        seen.add(real)
        yield (found := Listed(path, kept[path], True) if path in kept else _from_folder(path, real))
        beside = os.path.dirname(path)
        lists = [each.strip('"') for _, each in _NAMED_LIST.findall(found.text)]
        wheels = [each for each in _NAMED_WHEEL.findall(found.text) if (root / beside / each).exists()]
        yield from files_in(root, lists + wheels, kept if found.is_kept else {}, beside, seen)


def moved(root: Path, listed: Listed, place_of: Callable[[str], Path]) -> str:
    """Its text for a copy in another folder. `place_of` says where a list is to be read."""
    beside = os.path.dirname(listed.path)

    def of_list(found: re.Match[str]) -> str:
        name = found[2].strip('"')
        return f'{found[1]}"{place_of(_joined(beside, name))}"' if _is_a_path(name) else found[0]

    def of_folder(found: re.Match[str]) -> str:
        path = root / beside / found[2].strip('"')
        return found[1] + path.absolute().as_uri() if os.path.exists(path) else found[0]

    return _NAMED_FOLDER.sub(of_folder, _NAMED_LIST.sub(of_list, listed.text))


def _is_a_path(name: str) -> bool:
    return "://" not in name and "${" not in name


def _joined(folder: str, name: str) -> str:
    return os.path.normpath(os.path.join(folder, name))


def _from_folder(path: str, real: str) -> Listed:
    try:
        status = os.stat(real)
        if path.endswith(".whl"):
            return Listed(path, f"{status.st_size} {status.st_mtime_ns}")
        return Listed(path, _text_of(real, status.st_size, status.st_ctime_ns))
    except OSError as error:
        return Listed(path, "", error=error.strerror)


@lru_cache(maxsize=256)
def _text_of(path: str, *stamp: int) -> str:
    """PowerShell writes `pip freeze > requirements.txt` in UTF-16."""
    content = Path(path).read_bytes() if os.path.isfile(path) else b""
    return "\n".join(content.decode(json.detect_encoding(content), errors="replace").splitlines())
