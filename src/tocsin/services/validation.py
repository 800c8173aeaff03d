"""Checking a project's files without running or storing anything."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from tocsin.model.alert import AlertSettings
from tocsin.model.data_trigger import WatchSettings
from tocsin.model.errors import Fault, Problem, suggestion
from tocsin.model.pipeline import Pipeline
from tocsin.model.trigger import DATA_KEYS
from tocsin.project import layout, yaml_file
from tocsin.project.pipelines import read_pipeline
from tocsin.project.settings import read_settings
from tocsin.project.triggers import TriggersFile, read_triggers
from tocsin.rules.timetable import is_recurring, timetable
from tocsin.services import notifier
from tocsin.services.resolving import resolve
from tocsin.watch.catalog import Catalog


@dataclass(frozen=True)
class Report:
    pipelines: int
    triggers: int
    problems: list[Problem]

    @property
    def is_valid(self) -> bool:
        return all(problem.severity != "error" for problem in self.problems)


def validate(root: Path, now: datetime) -> Report:
    settings, problems = read_settings(root, {})
    if settings:
        problems += _located(root, layout.SETTINGS_FILE, list(_alert_faults(settings.alerts)))
    problems += _misplaced_files(root)
    watch = settings.watch if settings else WatchSettings()
    # A catalog server is not asked: checking files must work anywhere.
    catalog = Catalog(settings.catalog, root) if settings and not settings.catalog.unity else None
    found: dict[str, Pipeline | None] = {}
    trigger_count = 0
    for name in layout.pipeline_folders(root):
        metadata, triggers = read_pipeline(root, name), read_triggers(root, name, watch.max_tables)
        if metadata:
            found[name] = metadata.pipeline
            problems += metadata.problems
        elif triggers.text is not None:
            problems.append(
                Problem(layout.metadata_file(name), None, "", "is missing, so its triggers cannot fire")
            )
        run_as = metadata.pipeline.run_as if metadata and metadata.pipeline else None
        faults = [*_ended(triggers, now), *(_unresolved(triggers, catalog, run_as) if catalog else ())]
        problems += triggers.problems + _located(root, layout.triggers_file(name), faults)
        problems += _misnamed_files(root, name)
        trigger_count += len(triggers.entries)
    for name, pipeline in found.items():
        if pipeline:
            faults = [*_alert_faults(pipeline.alerts), *_unknown_children(pipeline, found)]
            problems += _located(root, layout.metadata_file(name), faults)
    problems += _cycle(found)
    return Report(len(found), trigger_count, sorted(problems, key=lambda each: (each.file, each.line or 0)))


def _located(root: Path, file: str, faults: list[Fault]) -> list[Problem]:
    document = faults and (yaml_file.read(root, file) or yaml_file.parse(file, ""))
    return document.problems(faults) if document else []


def _alert_faults(settings: AlertSettings) -> Iterator[Fault]:
    for index, url in enumerate(settings.urls):
        if fault := notifier.fault_in(url):
            # Only a warning: the variables in it may be set where the server runs, and not here.
            yield Fault(("alerts", "urls", index), fault, "warning" if "${" in url else "error")


def _ended(file: TriggersFile, now: datetime) -> Iterator[Fault]:
    for entry in file.entries.values():
        definition = entry.definition
        if definition and is_recurring(definition) and timetable(definition, now).next_after(now) is None:
            yield Fault(entry.path, f"trigger '{entry.name}' will never fire: it has no slot left", "warning")


def _unresolved(file: TriggersFile, catalog: Catalog, run_as: str | None) -> Iterator[Fault]:
    for entry in file.entries.values():
        if (definition := entry.definition) and definition.timers:
            [key] = definition.given(DATA_KEYS)
            for error in resolve(catalog, definition, run_as).errors:
                # Only a warning: the server may be given another catalog, as TOCSIN_CATALOG.
                yield Fault(entry.path + key, error, "warning")


def _misnamed_files(root: Path, pipeline: str) -> Iterator[Problem]:
    for path in (root / layout.PIPELINES_FOLDER / pipeline).glob("*.y*ml"):
        if path.name not in ("metadata.yaml", "triggers.yaml") and (
            hint := suggestion(path.name, ["metadata.yaml", "triggers.yaml"])
        ):
            yield Problem(str(path.relative_to(root)), None, "", f"is not read{hint}", "warning")


def _misplaced_files(root: Path) -> Iterator[Problem]:
    if (root / "tocsin.yml").is_file():
        yield Problem(
            "tocsin.yml", None, "", f"is not read; did you mean '{layout.SETTINGS_FILE}'?", "warning"
        )
    for path in (root / layout.PIPELINES_FOLDER).glob("*.y*ml"):
        place = layout.triggers_file if path.stem == "triggers" else layout.metadata_file
        message = f"is not read; each pipeline has a folder, as in {place('<name>')}"
        yield Problem(str(path.relative_to(root)), None, "", message, "warning")


def _unknown_children(pipeline: Pipeline, found: dict[str, Pipeline | None]) -> Iterator[Fault]:
    for index, block in enumerate(pipeline.blocks):
        if (child := block.run_pipeline) is not None and child not in found:
            yield Fault(
                ("blocks", index, "run_pipeline"), f"no pipeline is named '{child}'{suggestion(child, found)}"
            )


def _cycle(found: dict[str, Pipeline | None]) -> Iterator[Problem]:
    children = {
        name: [block.run_pipeline for block in pipeline.blocks if block.run_pipeline]
        for name, pipeline in found.items()
        if pipeline
    }
    try:
        TopologicalSorter(children).prepare()
    except CycleError as error:
        chain = error.args[1][::-1]
        message = f"pipelines may not start each other in a cycle: {' -> '.join(chain)}"
        yield Problem(layout.metadata_file(chain[0]), None, "run_pipeline", message)
