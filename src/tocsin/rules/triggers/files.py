"""Which files a trigger takes."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import translate
from functools import lru_cache

from tocsin.model.conditions import FileNeed
from tocsin.model.data_trigger import FileArrival
from tocsin.model.observations import FileInfo

_SEPARATOR = re.compile(r"[,;](?![^\[]*\]|[^{]*\})")
_CHOICES = re.compile(r"([^{]*)\{([^{},]*,[^{}]*)\}([^{]*)")

# Hidden files, markers, and what uploaders and editors write before they rename.
DEFAULT_IGNORES = (
    ".*",
    "_*",
    "~$*",
    "*~",
    "*.tmp",
    "*.temp",
    "*.part",
    "*.partial",
    "*.filepart",
    "*.crdownload",
    "*.swp",
    "*._COPYING_",
    "*_$folder$",
)
_IGNORED = "files were left out by include, ignore or the default ignores"
_REPEATED = "files came again with the same content; to load one again, give it another name"
_OVERWRITTEN = "files were overwritten, and on_change is off"
_Test = Callable[[str], object]


@dataclass(frozen=True)
class Sighting:
    """A finished file that a poll found new or changed, and what was known of its path before."""

    file: FileInfo
    before: FileInfo | None = None
    was_gone: bool = False

    @property
    def has_same_content(self) -> bool:
        file, before = self.file, self.before
        if before is None or before.size != file.size:
            return False
        if file.size == 0 or not self.was_written:
            return True
        # Crosswise too, because many an ETag is a digest.
        return bool({file.stamp, file.digest} & {before.stamp, before.digest} - {""})

    @property
    def was_written(self) -> bool:
        """Or touched: it is not just as it was."""
        file, before = self.file, self.before
        if before is None or (before.size, before.modified_ns) != (file.size, file.modified_ns):
            return True
        return before.stamp not in ("", file.stamp)

    @property
    def has_returned(self) -> bool:
        """What had gone is back, as when a mount returns."""
        if self.before is None or not (self.was_gone and self.has_same_content):
            return False
        # An empty file is a flag, and one that is made again is a new signal.
        return self.file.size > 0 or self.file.modified_ns == self.before.modified_ns

    @property
    def is_arrival(self) -> bool:
        if self.before is None or self.was_gone:
            return not self.has_returned
        return self.before.size == 0 < self.file.size  # Some writers make the file first and fill it later.

    @property
    def is_repeat(self) -> bool:
        return self.has_same_content and not self.is_arrival

    @property
    def is_replacement(self) -> bool:
        """New content under a known name."""
        return self.before is not None and not self.has_same_content


@dataclass
class Sorted:
    taken: list[FileInfo] = field(default_factory=list)
    markers: list[FileInfo] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)
    repeated: list[str] = field(default_factory=list)
    overwritten: list[FileInfo] = field(default_factory=list)


def sort_out(sightings: list[Sighting], wanted: FileArrival, baseline_ns: int | None) -> Sorted:
    """What had arrived by `baseline_ns` was there before the trigger."""
    found, takes = Sorted(), filter_of(wanted)
    for sighting in sightings:
        file = sighting.file
        if baseline_ns is not None and file.arrived_ns <= baseline_ns:
            continue
        if file.path.rpartition("/")[2] == wanted.marker:
            found.markers += [file] * sighting.was_written
        elif not takes(file.path):
            found.ignored += [file.path] * sighting.is_arrival
        elif sighting.is_repeat:
            found.repeated.append(file.path)
        elif sighting.is_arrival or wanted.on_change:
            found.taken.append(file)
        else:
            found.overwritten.append(file)
    return found


@dataclass
class Intake:
    """What all of a trigger's conditions on one location make of some sightings."""

    taken: dict[FileInfo, list[str]] = field(default_factory=dict)  # With the keys of those that it meets.
    replaced: set[str] = field(default_factory=set)  # Those taken that are new content under a known name.
    unreleased: set[str] = field(default_factory=set)
    releases: list[tuple[FileNeed, str]] = field(default_factory=list)  # By folder.
    left_out: Counter[str] = field(default_factory=Counter)  # By reason.


def intake(
    sightings: list[Sighting],
    needs: Sequence[FileNeed],
    baseline_ns: int | None,
    pending_among: Callable[[list[str]], Collection[str]],
    arrivals_of: Callable[[list[str]], Mapping[str, int]],
) -> Intake:
    """`pending_among` picks the paths that no run holds yet. `arrivals_of` says when present ones came."""
    found, released, passed = Intake(), set[str](), dict[str, str]()
    for need in needs:
        marker, each = need.wanted.marker, sort_out(sightings, need.wanted, baseline_ns)
        # A file that no run holds yet is handed over as it is now, whatever on_change says.
        waiting = pending_among([file.path for file in each.overwritten])
        taken = each.taken + [file for file in each.overwritten if file.path in waiting]
        for file in taken:
            found.taken.setdefault(file, []).append(need.key)
        released.update(_released(taken, marker, arrivals_of) if marker else (file.path for file in taken))
        found.releases += [(need, file.path.rpartition("/")[0]) for file in each.markers]
        passed = dict.fromkeys(each.ignored, _IGNORED) | passed | dict.fromkeys(each.repeated, _REPEATED)
        passed |= {file.path: _OVERWRITTEN for file in each.overwritten}
        passed |= {file.path: "" for file in taken + each.markers}
    paths = {file.path for file in found.taken}
    found.replaced = paths & {each.file.path for each in sightings if each.is_replacement}
    found.unreleased = paths - released
    found.left_out.update(reason for path, reason in passed.items() if reason and path not in paths)
    return found


def _released(
    files: list[FileInfo], marker: str, arrivals_of: Callable[[list[str]], Mapping[str, int]]
) -> list[str]:
    """A listing may show a marker before a file that was written first, so earlier markers count too."""
    places = {file.path: markers_above(file.path, marker) for file in files}
    written = arrivals_of(list({path for each in places.values() for path in each}))
    return [
        file.path
        for file in files
        if any(written.get(path, -1) >= file.arrived_ns for path in places[file.path])
    ]


def markers_above(path: str, marker: str) -> list[str]:
    """Where a marker would release this file: in its folder, or any above it."""
    folders = path.split("/")[:-1]
    return ["/".join([*folders[:depth], marker]) for depth in range(len(folders) + 1)]


def takes_nothing(wanted: FileArrival) -> bool:
    """As far as the patterns plainly show."""
    ignored = {pattern.casefold() for pattern in _spelled_out(wanted.ignore)}
    asked = {pattern.casefold() for pattern in wanted.include}
    return bool(ignored & {"*", "**", "**/*"}) or bool(asked and asked <= ignored)


def filter_of(wanted: FileArrival) -> Callable[[str], bool]:
    return _filter(wanted.include, wanted.ignore)


@lru_cache(maxsize=1024)
def _filter(include: tuple[str, ...], ignore: tuple[str, ...]) -> Callable[[str], bool]:
    include, ignore = _spelled_out(include), _spelled_out(ignore)
    is_usually_ignored = _name_test("|".join(map(translate, DEFAULT_IGNORES)))
    includes = [_path_test(pattern, also_folders=False) for pattern in include]
    ignores = [_path_test(pattern, also_folders=True) for pattern in ignore]
    # Someone who asks for `_*.csv` by name means it, whatever is usually ignored.
    insisted = [
        test
        for test, pattern in zip(includes, include, strict=True)
        if any(map(is_usually_ignored, pattern.split("/")))
    ]

    def takes(path: str) -> bool:
        if any(test(path) for test in ignores) or (includes and not any(test(path) for test in includes)):
            return False
        return not any(map(is_usually_ignored, path.split("/"))) or any(test(path) for test in insisted)

    return takes


def _spelled_out(patterns: tuple[str, ...]) -> tuple[str, ...]:
    """`*.csv, *.json` and `*.{csv,json}` also stand for their parts. As one name they match nothing."""
    found = []
    for pattern in patterns:
        parts = [part.strip() for part in _SEPARATOR.split(pattern) if part.strip()]
        is_list = all(re.search(r"\w", part) and re.search(r"[*.]", part) for part in parts)
        found.append(pattern)
        for part in parts if is_list else [pattern]:
            match = _CHOICES.fullmatch(part)
            found += [match[1] + each.strip() + match[3] for each in match[2].split(",")] if match else [part]
    return tuple(dict.fromkeys(filter(None, found)))


def _name_test(expression: str) -> _Test:
    return re.compile(expression, re.IGNORECASE).match


def _path_test(pattern: str, also_folders: bool) -> _Test:
    """Without a slash a pattern is about a name, at any depth. With one, about the path from the top."""
    parts = [part for part in pattern.split("/") if part not in ("", ".")]
    if "/" not in pattern.rstrip("/"):
        parts.insert(0, "**")
    if also_folders or pattern.endswith("/"):
        parts.append("**")
    steps = [None if part == "**" else _name_test(translate(part)) for part in parts]

    def test(path: str) -> bool:
        names, reached = path.split("/"), {0}  # How many names the steps so far can have used.
        for step in steps:
            if step is None:
                reached = set(range(min(reached), len(names) + 1))
            elif not (reached := {used + 1 for used in reached if used < len(names) and step(names[used])}):
                return False
        return len(names) in reached

    return test
