"""Keeps the database and the settings in step with the project's files.

It compares file stamps a few times a second. Unlike file events, that also works on network
mounts, in containers, and when a deployment swaps a link.
"""

import logging
from collections import deque
from collections.abc import Hashable, Iterable
from datetime import datetime, timedelta
from functools import partial

from tocsin.core.alert_outbox import raise_alert
from tocsin.core.context import Context
from tocsin.core.grants import sync_grants
from tocsin.core.hold import hold_other_jobs
from tocsin.engine.loader.triggers import sync_triggers, with_trigger_variables
from tocsin.engine.loader.versions import VersionSelector
from tocsin.model.access import digest_of
from tocsin.model.alert import Alert, AlertKind
from tocsin.model.errors import Problem, TocsinError, error_text
from tocsin.model.settings import RESTART_KEYS, Settings
from tocsin.project import layout
from tocsin.project.folder_source import open_source
from tocsin.project.pipelines import PipelineFile
from tocsin.project.settings import read_settings
from tocsin.project.source import stamp_of
from tocsin.project.triggers import TriggersFile
from tocsin.store import pipelines
from tocsin.store.db.database import Connection
from tocsin.store.db.locks import failure_of
from tocsin.store.db.signals import Reach, send

log = logging.getLogger(__name__)

# Scans grow rarer with the number of files, so that watching costs the same share of a core at any size.
_SHORTEST_PAUSE, _PAUSE_PER_FILE = timedelta(seconds=0.3), timedelta(milliseconds=1)
# An editor may empty a file before it writes it. A change counts once it has held still this long.
_SETTLE = timedelta(seconds=0.06)
# One commit serves this many pipelines and triggers. More would keep the scheduler waiting for too long.
_PIPELINES_PER_BATCH, _TRIGGERS_PER_BATCH = 50, 500
_STALE = object()  # Equals no revision, so what has it is read again.

_Files = tuple[PipelineFile | None, TriggersFile]


class ProjectSync:
    def __init__(self, context: Context, with_triggers: bool = True) -> None:
        self.bundle: str | None = None  # The file that the jobs come from, once they are loaded.
        self.target: str | None = None
        self._context = context
        self._with_triggers = with_triggers
        self._versions = VersionSelector(context)
        self._source = open_source(context.root, lambda: context.settings)
        self._loaded: dict[str, Hashable] = {}
        self._unsettled: dict[str, Hashable] = {}
        self._missing_files: dict[str, list[str]] = {}
        self._reported: dict[str, list[Problem]] = {}
        self._settings_stamp: Hashable = _STALE
        self._unsettled_settings: Hashable = _STALE
        self._settings_problems: list[Problem] = []
        self._shared_problems: tuple[Problem, ...] = ()
        self._unsettled_problems: tuple[Problem, ...] = ()

    def load_all(self, now: datetime) -> None:
        with self._context.db.read() as connection:
            known = pipelines.names(connection)
        self._load_settings(self._stamp_settings(), now)
        listing = self._source.scan()
        self.bundle, self.target = listing.bundle, listing.target
        if not listing.revisions and (error := error_text(listing.problems)):
            raise TocsinError(error)
        if listing.bundle and self._with_triggers:
            context = self._context
            with context.db.write() as connection:
                hold_other_jobs(connection, context.root, context.settings, listing.bundle, listing.target)
        self._show(listing.problems)
        self._load({name: listing.revisions.get(name) for name in sorted({*listing.revisions, *known})}, now)

    def step(self, now: datetime) -> datetime:
        earlier, self._unsettled = self._unsettled, {}
        if self._project_is_gone():
            return now + _SHORTEST_PAUSE
        if (stamp := self._stamp_settings()) != self._settings_stamp:
            if stamp == self._unsettled_settings:
                self._load_settings(stamp, now)
            self._unsettled_settings = stamp
        self._loaded.update(dict.fromkeys(self._versions.answered(now), _STALE))
        listing, settled = self._source.scan(), {}
        self.target = listing.target or self.target
        if listing.problems == self._unsettled_problems:
            self._show(listing.problems)
        self._unsettled_problems = listing.problems
        for name in {**self._loaded, **listing.revisions}:
            revision = listing.revisions.get(name)
            if (state := self._state(name, revision)) == self._loaded.get(name):
                continue
            if state == earlier.get(name):
                settled[name] = revision
            else:
                self._unsettled[name] = state
        self._load(settled, now)
        if self._unsettled or stamp != self._settings_stamp:
            return now + _SETTLE
        return now + max(_SHORTEST_PAUSE, _PAUSE_PER_FILE * listing.files)

    def refresh(self, pipeline: str, now: datetime) -> None:
        """Read a pipeline now if it has changed, so that a run asked for just after an edit gets the edit."""
        revision = self._source.revision(pipeline)
        is_known = revision is not None or pipeline in self._loaded
        is_changed = is_known and self._state(pipeline, revision) != self._loaded.get(pipeline)
        if is_changed and self._source.is_there():
            self._load({pipeline: revision}, now)

    def _project_is_gone(self) -> bool:
        """As in the middle of a deployment, or with a lost mount. That is a fault, and removes nothing."""
        context = self._context
        if self._source.is_there():
            return False
        message = f"the project is gone from {context.root}; its last good definitions stay in use"
        if context.settings_error != message:
            log.error("%s", message)
            context.settings_error = message
            self._settings_stamp = _STALE  # Reading them again clears the error.
        return True

    def _stamp(self, file: str) -> Hashable:
        return stamp_of(f"{self._context.root}/{file}")

    def _stamp_settings(self) -> Hashable:
        return self._stamp(layout.SETTINGS_FILE), self._stamp(layout.MAGE_SETTINGS_FILE)

    def _state(self, name: str, revision: Hashable) -> Hashable:
        missing = self._missing_files.get(name)
        return revision, tuple(map(self._stamp, missing)) if missing else None

    def _show(self, problems: tuple[Problem, ...]) -> None:
        told = set(self._shared_problems)
        _report(problem for problem in problems if problem not in told and self._with_triggers)
        self._shared_problems = problems
        self._context.settings_error = error_text([*self._settings_problems, *problems])

    def _load_settings(self, stamp: Hashable, now: datetime) -> None:
        context, before = self._context, self._context.settings
        settings, self._settings_problems = read_settings(context.root, context.overrides)
        self._settings_stamp = stamp
        _report(self._settings_problems)
        self._show(self._shared_problems)
        if self._with_triggers and (error := error_text(self._settings_problems)):
            with context.db.write() as connection:
                self._alert(connection, "", "The settings have an error", f"{error}; those in use stay", now)
        if settings is None or settings == before:
            return
        for key in RESTART_KEYS:
            if getattr(settings, key) != getattr(before, key):
                log.warning("The new value of %s takes effect at the next start", key)
        settings = settings.model_copy(update={key: getattr(before, key) for key in RESTART_KEYS})
        context.credentials.note_settings(settings)
        context.settings = settings
        context.wakeups.rescan.set()
        context.wakeups.watcher.set()
        if _settings_for_pipelines(settings) != _settings_for_pipelines(before):
            self._loaded = dict.fromkeys(self._loaded, _STALE)

    def _load(self, revisions: dict[str, Hashable], now: datetime) -> None:
        """The revisions are from before the reading, so a change during it is seen by the next step."""
        context, names = self._context, deque(revisions)
        while names:
            with context.files_lock:
                states, read, triggers = {}, dict[str, _Files](), 0
                while names and len(read) < _PIPELINES_PER_BATCH and triggers < _TRIGGERS_PER_BATCH:
                    name = names.popleft()
                    states[name], read[name] = self._state(name, revisions[name]), self._read(name)
                    triggers += len(read[name][1].entries)
                with context.db.write() as connection:
                    for name, files in read.items():
                        if error := failure_of(
                            connection, partial(self._store, connection, name, files, now)
                        ):
                            self._store(connection, name, self._unloadable(name, error), now)
                    send(connection, context.wakeups.rescan, to=Reach.ALL_NODES)
                    send(
                        connection, context.wakeups.watches_changed, to=Reach.ALL_NODES
                    )  # A run_as may be another now.
                self._loaded.update(states)

    def _read(self, name: str) -> _Files:
        try:
            definition = self._source.read(name)
        except Exception as error:
            return self._unloadable(name, error)
        if definition.metadata and definition.metadata.pipeline:
            self._context.credentials.note_pipeline(name, definition.metadata.pipeline)
        return definition.metadata, definition.triggers

    def _unloadable(self, name: str, error: Exception) -> _Files:
        """A fault of ours in one pipeline must not keep the others from loading."""
        log.error("Pipeline %s cannot be loaded", name, exc_info=error)
        problem = Problem(self._source.file_of(name), None, "", f"cannot be loaded: {type(error).__name__}")
        return PipelineFile(None, [problem]), TriggersFile(error=str(problem))

    def _store(self, connection: Connection, name: str, files: _Files, now: datetime) -> None:
        context, (metadata, triggers), in_bundle = self._context, files, self.bundle is not None
        problems = [*(metadata.problems if metadata else ()), *triggers.problems]
        if metadata and metadata.missing_files:
            self._missing_files[name] = metadata.missing_files
        else:
            self._missing_files.pop(name, None)
        if not self._versions.admits(connection, name, metadata, triggers):
            return
        if metadata is None:
            pipelines.remove(connection, name)
            sync_grants(connection, name, {}, now, in_bundle)
        else:
            pipeline = metadata.pipeline and metadata.pipeline.with_retry_defaults(
                context.settings.retry_config
            )
            pipeline = pipeline and with_trigger_variables(connection, name, pipeline, triggers)
            error = error_text(metadata.problems)
            pipelines.save(connection, name, pipeline, error, problems)
            # Its triggers would go on in silence. An error in their own file is alerted as theirs.
            if (
                error
                and self._with_triggers
                and not triggers.error
                and pipelines.last_good(connection, name).blocks
            ):
                cause = f"{error}; the last good definition stays in use"
                self._alert(connection, name, f"{name}: the pipeline has an error", cause, now)
            if pipeline:
                sync_grants(connection, name, pipeline.permissions, now, in_bundle)
        if self._with_triggers:
            sync_triggers(context, connection, name, triggers, metadata is not None, now, in_bundle)
            told = {*self._shared_problems, *self._reported.get(name, ())}
            _report(problem for problem in problems if problem not in told)
            self._reported[name] = problems

    def _alert(self, connection: Connection, pipeline: str, title: str, cause: str, now: datetime) -> None:
        """At most once a day, however many nodes read the file, and however often."""
        key = f"file:{now.date()}:{digest_of(pipeline + cause)}"
        raise_alert(
            self._context, connection, Alert(AlertKind.TRIGGER_ERROR, key, pipeline, title, cause), now
        )


def _settings_for_pipelines(settings: Settings) -> object:
    return (
        settings.retry_config,
        settings.watch.max_tables,
        settings.task_commands,
        settings.destinations,
        settings.calendars,
        set(settings.pools),
    )


def _report(problems: Iterable[Problem]) -> None:
    for problem in problems:
        log.log(logging.ERROR if problem.severity == "error" else logging.WARNING, "%s", problem)
