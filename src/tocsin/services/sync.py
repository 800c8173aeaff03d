"""Keeps the database and the settings in step with the project's files.

It compares file stamps a few times a second. Unlike file events, that also works on network
mounts, in containers, and when a deployment swaps a link.
"""

import logging
import os
from collections.abc import Iterable
from datetime import datetime, timedelta

from tocsin.model.errors import Problem, UnavailableError, error_text
from tocsin.model.settings import RESTART_KEYS
from tocsin.project import layout
from tocsin.project.pipelines import PipelineFile, read_pipeline
from tocsin.project.settings import read_settings
from tocsin.project.triggers import TriggersFile, read_triggers
from tocsin.services.grant_changes import sync_grants
from tocsin.services.node import Node
from tocsin.services.trigger_sync import sync_triggers
from tocsin.store import pipelines

log = logging.getLogger(__name__)

_LOOK_EVERY = timedelta(seconds=0.3)
# An editor may empty a file before it writes it. A change counts once it has held still this long.
_SETTLE = timedelta(seconds=0.06)
_SETTINGS = ""  # Stands among the pipelines' names for tocsin.yaml.

Stamps = tuple[tuple[int, int, int] | None, ...]


class ProjectSync:
    def __init__(self, node: Node, with_triggers: bool = True) -> None:
        self._node = node
        self._with_triggers = with_triggers
        self._loaded: dict[str, Stamps] = {}
        self._unsettled: dict[str, Stamps] = {}
        self._missing_files: dict[str, list[str]] = {}

    def load_all(self, now: datetime) -> None:
        with self._node.db.read() as connection:
            known = pipelines.names(connection)
        for name in [_SETTINGS, *sorted({*layout.pipeline_folders(self._node.root), *known})]:
            self._load(name, self._stamps(name), now)

    def step(self, now: datetime) -> datetime:
        earlier, self._unsettled = self._unsettled, {}
        if self._project_is_gone():
            return now + _LOOK_EVERY
        for name in dict.fromkeys([*self._loaded, *layout.pipeline_folders(self._node.root)]):
            stamps = self._stamps(name)
            if stamps == self._loaded.get(name):
                continue
            if stamps == earlier.get(name):
                self._load(name, stamps, now)
            else:
                self._unsettled[name] = stamps
        return now + (_SETTLE if self._unsettled else _LOOK_EVERY)

    def refresh(self, pipeline: str, now: datetime) -> None:
        """Read a pipeline now if it has changed, so that a run asked for just after an edit gets the edit."""
        is_known = pipeline in self._loaded or pipeline in layout.pipeline_folders(self._node.root)
        is_changed = is_known and self._stamps(pipeline) != self._loaded.get(pipeline)
        if pipeline != _SETTINGS and is_changed and layout.is_project(self._node.root):
            self._load_pipeline(pipeline, now)

    def _project_is_gone(self) -> bool:
        """As in the middle of a deployment, or with a lost mount. That is a fault, and removes nothing."""
        node = self._node
        if layout.is_project(node.root):
            return False
        message = f"the project is gone from {node.root}; its last good definitions stay in use"
        if node.settings_error != message:
            log.error("%s", message)
            node.settings_error = message
            self._loaded[_SETTINGS] = ()  # Reading them again clears the error.
        return True

    def _stamps(self, name: str) -> Stamps:
        if name == _SETTINGS:
            return (self._stamp(layout.SETTINGS_FILE),)
        files = [layout.metadata_file(name), layout.triggers_file(name), *self._missing_files.get(name, ())]
        return tuple(map(self._stamp, files))

    def _stamp(self, file: str) -> tuple[int, int, int] | None:
        try:
            status = os.stat(f"{self._node.root}/{file}")
        except (OSError, ValueError):
            return None
        return status.st_ctime_ns, status.st_size, status.st_ino

    def _load(self, name: str, stamps: Stamps, now: datetime) -> None:
        """`stamps` are from before the reading, so a change during it is seen by the next step."""
        if name == _SETTINGS:
            self._load_settings()
        else:
            self._load_pipeline(name, now)
        self._loaded[name] = stamps

    def _load_settings(self) -> None:
        node, before = self._node, self._node.settings
        settings, problems = read_settings(node.root, node.overrides)
        _report(problems)
        node.settings_error = error_text(problems)
        if settings is None or settings == before:
            return
        for key in RESTART_KEYS:
            if getattr(settings, key) != getattr(before, key):
                log.warning("The new value of %s takes effect at the next start", key)
        node.settings = settings.model_copy(update={key: getattr(before, key) for key in RESTART_KEYS})
        node.wakeups.dispatcher.set()
        node.wakeups.watcher.set()
        if (settings.retry_config, settings.watch.max_tables) != (
            before.retry_config,
            before.watch.max_tables,
        ):
            self._loaded = dict.fromkeys(self._loaded, ())  # These bear on how every pipeline is read.

    def _load_pipeline(self, name: str, now: datetime) -> None:
        node = self._node
        with node.files_lock:
            try:
                self._store(
                    name,
                    read_pipeline(node.root, name),
                    read_triggers(node.root, name, node.settings.watch.max_tables),
                    now,
                )
            except UnavailableError:
                raise
            except (
                Exception
            ) as error:  # A fault of ours in one pipeline must not keep the others from loading.
                log.exception("Pipeline %s cannot be loaded", name)
                problem = Problem(
                    layout.metadata_file(name), None, "", f"cannot be loaded: {type(error).__name__}"
                )
                self._store(name, PipelineFile(None, [problem]), TriggersFile(error=str(problem)), now)

    def _store(self, name: str, metadata: PipelineFile | None, triggers: TriggersFile, now: datetime) -> None:
        node = self._node
        problems = [*(metadata.problems if metadata else ()), *triggers.problems]
        self._missing_files[name] = metadata.missing_files if metadata else []
        with node.db.write() as connection:
            if metadata is None:
                pipelines.remove(connection, name)
                sync_grants(connection, name, {}, now)
            else:
                pipeline = metadata.pipeline and metadata.pipeline.with_retry_defaults(
                    node.settings.retry_config
                )
                pipelines.save(connection, name, pipeline, error_text(metadata.problems), problems)
                if pipeline:
                    sync_grants(connection, name, pipeline.permissions, now)
            if self._with_triggers:
                sync_triggers(node, connection, name, triggers, metadata is not None, now)
            node.wakeups.recheck(connection, node.wakeups.queue_changed)
            node.wakeups.rewatch(connection)  # Its run_as may be another now.
        if self._with_triggers:
            _report(problems)


def _report(problems: Iterable[Problem]) -> None:
    for problem in problems:
        log.log(logging.ERROR if problem.severity == "error" else logging.WARNING, "%s", problem)
