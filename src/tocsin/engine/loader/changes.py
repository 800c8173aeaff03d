"""Watches all of a project's files, and says when what has changed in them is whole.

Definitions are compared by stamps. Unlike file events, that also works on network mounts, in containers,
and when a deployment swaps a link.
"""

import logging
import time
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from tocsin.core.context import Context
from tocsin.project import layout
from tocsin.project.source import BLANK_SECONDS, Listing, PythonRevision, Source, stamp_of
from tocsin.rules import settling
from tocsin.rules.settling import Settling
from tocsin.sources.files.linux import has_writer
from tocsin.store.triggers import triggers

log = logging.getLogger(__name__)

_THOROUGH_SECONDS = 10
_BLANK_BYTES = 4096
_GIT_SECONDS = 0.1
_SETTINGS_FILES = (layout.SETTINGS_FILE, layout.MAGE_SETTINGS_FILE)


class _Key(NamedTuple):
    kind: str  # settings, problems, pipeline or code.
    name: str = ""


@dataclass(frozen=True)
class Sight:
    listing: Listing
    settings: Hashable
    states: dict[str, Hashable]  # By pipeline.


class Changes:
    """One thread at a time may use it, `is_code_behind` apart."""

    def __init__(
        self, context: Context, source: Source, state_of: Callable[[str, Hashable], Hashable]
    ) -> None:
        self.sight = Sight(Listing({}, 0), None, {})
        self._context = context
        self._source = source
        self._state_of = state_of
        self._settling = Settling[_Key]()
        self._unapplied_code: set[str] = set()
        self._has_new_code = False
        self._thorough_at = 0.0
        self._blank_since: dict[Hashable, float] = {}  # By file and stamp.

    def first_look(self, has_anything_to_lose: bool) -> None:
        """A start may fall into a deployment too. Only the files' own times can tell."""
        context = self._context
        context.code.look()
        context.code.take_changes()
        self.sight, self._thorough_at = self._see(), context.ticks() + _THOROUGH_SECONDS
        if has_anything_to_lose:
            keys = [_Key("settings"), *(_Key("pipeline", name) for name in self.sight.states)]
            stamps = [stamp for key in keys for file in self._files(key) if (stamp := self.stamp(file))]
            written_at = max(context.code.written_at(), max(stamps, default=(0,))[0])
            if 0 <= (age := time.time() - written_at / 1e9) < settling.SECONDS:
                self._settling.note(keys, context.ticks() - age)

    def look(self) -> bool:
        """Whether anything has changed since the last look, restless files aside."""
        code, now, before = self._context.code, self._context.ticks(), self.sight
        if is_thorough := now >= self._thorough_at or bool(self._settling.wait(now)):
            self._thorough_at = now + _THOROUGH_SECONDS
        changed = set()
        if code.look(is_thorough):
            self._has_new_code = True  # Before they are taken, so that no request finds neither.
            self._unapplied_code |= (paths := code.take_changes())
            changed |= {_Key("code", path) for path in paths}
        self.sight = sight = self._see()
        if sight.states != before.states:
            names = {*sight.states, *before.states}
            changed |= {
                _Key("pipeline", name)
                for name in names
                if _what_settles(sight.states.get(name)) != _what_settles(before.states.get(name))
            }
        if sight.settings != before.settings:
            changed.add(_Key("settings"))
        if sight.listing.problems != before.listing.problems:
            changed.add(_Key("problems"))
        restless = self._settling.restless
        changed.update(filter(self._is_open_for_writing, self._settling.moving - changed - restless))
        self._settling.note(changed, self._context.ticks())
        for key in self._settling.restless - restless:
            log.warning(
                "%s has not stopped changing, and holds up other edits no longer", key.name or key.kind
            )
        is_waiting = self.wait() > 0
        self._has_new_code = bool(self._unapplied_code) and (is_waiting or self.has_settled_code())
        return bool(changed) and (is_waiting or not self._settling.moving)

    def wait(self) -> float:
        """How many seconds, at least, until the project may be read."""
        git = _GIT_SECONDS if self._context.code.is_being_checked_out() else 0
        return max(git, self._settling.wait(self._context.ticks()))

    def is_code_behind(self) -> bool:
        """Whether the folder has code that is yet to be applied. It is quick."""
        return self._context.code.look() or self._has_new_code

    def moving(self, kind: str) -> set[str]:
        """Once there is no more to wait for: the pipelines, or the code files, that change all the same."""
        return {key.name for key in self._settling.moving if key.kind == kind}

    def has_settled_code(self) -> bool:
        return bool(self._unapplied_code - self.moving("code"))

    def on_code_applied(self) -> None:
        self._unapplied_code &= self.moving("code")
        self._has_new_code = False

    def is_newly_blank(self, file: str) -> bool:
        context, stamp = self._context, self.stamp(file)
        with suppress(OSError):
            if stamp and stamp[1] < _BLANK_BYTES and not (context.root / file).read_bytes().strip():
                age = max(0, time.time() - stamp[0] / 1e9)
                since = self._blank_since.setdefault((file, stamp), context.ticks() - age)
                return context.ticks() < since + BLANK_SECONDS
        return False

    def emptied(self, names: Iterable[str]) -> set[str]:
        """Those of these pipelines that have triggers to lose to a file that has only just become blank."""
        context = self._context
        if not (young := [name for name in names if self.is_newly_blank(layout.triggers_file(name))]):
            return set()
        with context.db.read() as connection:
            return {
                name
                for name in young
                if any(each.in_code and not each.flag for each in triggers.of_pipeline(connection, name))
            }

    def stamp(self, file: str) -> tuple[int, int, int] | None:
        return stamp_of(f"{self._context.root}/{file}")

    def stamp_settings(self) -> Hashable:
        return tuple(map(self.stamp, _SETTINGS_FILES))

    def _see(self) -> Sight:
        settings, listing = self.stamp_settings(), self._source.scan()
        return Sight(
            listing, settings, {name: self._state_of(name, each) for name, each in listing.revisions.items()}
        )

    def _is_open_for_writing(self, key: _Key) -> bool:
        return any(has_writer(f"{self._context.root}/{file}") for file in self._files(key))

    def _files(self, key: _Key) -> Iterable[str]:
        if key.kind == "pipeline":
            return self._source.file_of(key.name), layout.triggers_file(key.name)
        return {"settings": _SETTINGS_FILES, "code": (key.name,)}.get(key.kind, ())


def _what_settles(state: Hashable) -> Hashable:
    """Python files settle as code. That the reading of one has ended is no edit to wait for."""
    match state:
        case (PythonRevision(inputs=inputs, yaml_files=yaml_files), missing):
            data = tuple(each for each in inputs if not each[0].endswith(".py"))
            return (data, yaml_files, missing) if data or any(yaml_files) or missing else None
    return state
