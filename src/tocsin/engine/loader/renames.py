"""Noticing that a pipeline was renamed, before its new name is loaded as a pipeline of its own."""

import logging
import os
from collections.abc import Collection, Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial

from tocsin.core.context import Context
from tocsin.core.renames import move_some_history, release_name, rename_pipeline
from tocsin.engine.loader import agreement, rename_hints
from tocsin.model.access import BUNDLE, METADATA_FILE
from tocsin.model.times import EPOCH
from tocsin.model.trigger import JUST_GONE
from tocsin.project.source import Source
from tocsin.rules import renames
from tocsin.rules.renames import Outline
from tocsin.store import pipelines
from tocsin.store.cluster import nodes
from tocsin.store.db.database import Connection
from tocsin.store.db.locks import failure_of
from tocsin.store.renames import names
from tocsin.store.renames.names import Gone
from tocsin.store.triggers import triggers

log = logging.getLogger(__name__)

_LOOK_FOR_HISTORY_EVERY = timedelta(minutes=1)  # The node that was moving it may have died.


@dataclass
class _Changes:
    """How this node's files differ from what is stored."""

    gone: list[str] = field(default_factory=list)
    come: list[str] = field(default_factory=list)
    aliases: dict[str, str] = field(default_factory=dict)
    agreed: renames.Renames = field(default_factory=dict)
    waiting: renames.Renames = field(default_factory=dict)


class Renames:
    def __init__(self, context: Context, source: Source) -> None:
        self._context = context
        self._source = source
        self._actor = METADATA_FILE
        self._revisions: Mapping[str, Hashable] = {}
        self._outlines: dict[str, tuple[Hashable, Outline | None]] = {}
        self._waiting: renames.Renames = {}
        self._loading: set[str] = set()
        self._come: list[str] = []
        self._has_any_gone = False
        self._history_at = EPOCH

    def before_loading(self, settled: Collection[str], now: datetime) -> set[str]:
        """Returns the names that are not to be loaded now, but offered again."""
        self._loading, self._come, self._has_any_gone = set(), [], False
        if not settled:
            return set()
        with self._context.files_lock:
            listing = self._source.scan()
            self._revisions, self._actor = listing.revisions, BUNDLE if listing.bundle else METADATA_FILE
            with self._context.db.read() as connection:
                if not self._may_rename(connection):
                    return set()
                changes = self._changes(connection, settled, now)
                untold = [
                    old for old in changes.waiting if agreement.is_untold(self._context, connection, old)
                ]
            changes.agreed = {old: new for old, new in changes.agreed.items() if self._commit(old, new, now)}
            self._note(changes, untold, settled, now)
            withheld = self._withheld(changes, settled)
        self._loading = {name for name in settled if name not in withheld}
        return withheld

    def after_loading(self, now: datetime) -> None:
        """Renames that are declared late, and those that only look like one."""
        if now >= self._history_at and not move_some_history(self._context):
            self._history_at = now + _LOOK_FOR_HISTORY_EVERY
        if not self._loading:
            return
        context = self._context
        with context.files_lock:
            with context.db.read() as connection:
                is_due = self._has_any_gone or self._come or self._declared_late(connection)
            if is_due:
                with context.db.write() as connection:
                    for old, new in self._declared_late(connection).items():
                        self._rename(connection, old, new, now)
                    rename_hints.report(context, connection, self._come, now)

    def _may_rename(self, connection: Connection) -> bool:
        """Someone's working copy never renames what running servers have."""
        context = self._context
        is_guest = context.db.is_shared and not context.is_server
        return not (is_guest and nodes.live_servers(connection, context.judging_time(connection)))

    def _changes(self, connection: Connection, settled: Collection[str], now: datetime) -> _Changes:
        stored = names.stored(connection)
        found = _Changes(
            gone=[name for name in stored if not self._is_there(name)],
            come=[name for name in self._revisions if not stored.get(name) and self._is_there(name)],
        )
        if not (found.come and (stored or names.has_history(connection))):
            return found
        found.aliases = names.aliases(connection)
        for old, new in self._pairs(connection, found, now).items():
            goes_back = found.aliases.get(new) == old
            is_agreed = old not in stored or agreement.is_agreed(self._context, connection, old, goes_back)
            (found.agreed if is_agreed and new in settled else found.waiting)[old] = new
        return found

    def _pairs(self, connection: Connection, changes: _Changes, now: datetime) -> renames.Renames:
        come = {name: outline for name in changes.come if (outline := self._outline(name))}
        found = self._declared(connection, {name: each.pipeline.renamed_from for name, each in come.items()})
        lately = {each.name: each for each in names.gone_since(connection, now - JUST_GONE)}
        lately |= {name: Gone(name, pipelines.last_good(connection, name), now) for name in changes.gone}
        lately = {
            name: each for name, each in lately.items() if name not in found and not self._is_there(name)
        }
        taken = set(found.values())
        going_back = {name: changes.aliases.get(name) for name in changes.come if name not in taken}
        found |= renames.declared(going_back, lately.__contains__)
        taken = set(found.values())
        gone = {
            name: Outline.of_stored(
                each.definition, triggers.of_pipeline(connection, name, with_pruned=True), each.gone_at
            )
            for name, each in lately.items()
            if name not in found
        }
        # One that has triggers already is back, and was not made of another.
        new = {
            name: each
            for name, each in come.items()
            if gone
            and name not in taken
            and not any(t.definition for t in triggers.of_pipeline(connection, name))
        }
        known = {
            name: found.get(target, target) for name, target in changes.aliases.items() if name not in taken
        }
        return found | renames.same_pipelines(gone, new, known | found)

    def _declared(self, connection: Connection, claims: Mapping[str, str | None]) -> renames.Renames:
        """Each counts once: a later pipeline of the old name is another."""
        found = renames.declared(
            claims, lambda old: names.is_in_use(connection, old) and not self._is_there(old)
        )
        return {
            old: new
            for old, new in found.items()
            if names.current(connection, old) == old and not names.was_named(connection, new, old)
        }

    def _declared_late(self, connection: Connection) -> renames.Renames:
        loaded = pipelines.last_good_of(connection, self._loading)
        if not (self._has_any_gone or any(each.renamed_from for each in loaded.values())):
            return {}
        stored = pipelines.last_good_of(connection, pipelines.names(connection))
        claims = {name: each.renamed_from for name, each in stored.items()}
        return {old: new for old, new in self._declared(connection, claims).items() if old not in stored}

    def _commit(self, old: str, new: str, now: datetime) -> bool:
        """Each by itself, so that renaming every pipeline at once keeps no request waiting for long."""
        with self._context.db.write() as connection:
            is_done = names.current(connection, old) != old  # Another node has come first.
            if is_done := is_done or self._rename(connection, old, new, now):
                agreement.tell(self._context, connection, old, is_renamed=True)
            return is_done

    def _note(self, changes: _Changes, untold: list[str], settled: Collection[str], now: datetime) -> None:
        """What is not renamed now."""
        gone, self._come = _unpaired(changes, settled)
        self._has_any_gone, reused = bool(gone), changes.aliases.keys() & self._come
        if not (untold or gone or reused):
            return
        with self._context.db.write() as connection:
            for name in untold:
                agreement.tell(self._context, connection, name, is_renamed=False)
            for name in gone:
                names.save_gone(connection, Gone(name, pipelines.last_good(connection, name), now))
            for name in reused:
                release_name(connection, name)

    def _rename(self, connection: Connection, old: str, new: str, now: datetime) -> bool:
        """A fault of ours leaves the two apart, and keeps no pipeline from loading."""
        work = partial(rename_pipeline, self._context, connection, self._actor, old, new, now)
        if error := failure_of(connection, work):
            log.error("Pipeline %s cannot be renamed to %s", old, new, exc_info=error)
        else:
            log.info("Pipeline %s was renamed to %s", old, new)
            self._history_at = EPOCH
        return not error

    def _withheld(self, changes: _Changes, settled: Collection[str]) -> set[str]:
        """With those that already speak of a new name. An old one that has not settled is read again."""
        for old, new in changes.waiting.items() - self._waiting.items():
            if new in settled:
                log.warning("Pipeline %s keeps its name until every live node has it as %s", old, new)
        self._waiting = {old: new for old, new in changes.waiting.items() if new in settled}
        awaited = set(changes.waiting.values())
        others = {
            name
            for name in (settled if awaited else ())
            if (outline := self._outline(name)) and awaited & renames.named_in(outline)
        }
        if not awaited:
            self._outlines.clear()
        return {*changes.waiting, *awaited, *others, *(old for old in changes.agreed if old not in settled)}

    def _is_there(self, name: str) -> bool:
        """Also if it may be in a file that cannot be read."""
        if name in self._revisions and os.path.isfile(f"{self._context.root}/{self._source.file_of(name)}"):
            return True
        try:
            return self._source.read(name).metadata is not None
        except Exception:
            return True

    def _outline(self, name: str) -> Outline | None:
        """None if its metadata is not valid. The loader reports that."""
        revision, settings = self._revisions.get(name), self._context.settings
        if name not in self._outlines or self._outlines[name][0] != (revision, settings):
            outline = None
            with suppress(Exception):
                files = self._source.read(name)
                if files.metadata and (pipeline := files.metadata.pipeline):
                    # Its runs may go on under the old name, which this node's loader never reads.
                    self._context.credentials.note_pipeline(name, pipeline)
                    definitions = [
                        each.definition for each in files.triggers.entries.values() if each.definition
                    ]
                    outline = Outline(pipeline.with_retry_defaults(settings.retry_config), definitions)
            self._outlines[name] = (revision, settings), outline
        return self._outlines[name][1]


def _unpaired(changes: _Changes, settled: Collection[str]) -> tuple[list[str], list[str]]:
    """Of the settled ones, those that have gone and those that have come."""
    paired = {name for pair in (changes.agreed | changes.waiting).items() for name in pair}
    gone, come = (
        [name for name in side if name in settled and name not in paired]
        for side in (changes.gone, changes.come)
    )
    return gone, come
