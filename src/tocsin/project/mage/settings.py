"""A Mage project's own `metadata.yaml`, and the `notification_config` there and in its pipelines."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import Field

from tocsin.model.errors import Fault, Problem, TocsinError, error_text
from tocsin.model.fields import Count, Section
from tocsin.model.mage_notifications import NotificationConfig
from tocsin.model.pipeline import RetryConfig
from tocsin.model.placeholders import UnsetVariableError, filled_in
from tocsin.model.validation import check
from tocsin.project import yaml_file
from tocsin.project.layout import metadata_file
from tocsin.runner.mage.layout import PROJECT_FILE, is_mage_project
from tocsin.runner.mage.templating import NOT_YAML, TemplateError, Templates
from tocsin.runner.secrets import unset_secret

_KEY = "notification_config"


class _Queue(Section):
    ignored_keys = frozenset({"queue_type", "process_queue_config"})

    concurrency: Count | None = None


class _Project(Section):
    """The keys that bear on runs. The others set up Mage's editor and its clusters."""

    project_type: str = "standalone"
    features: dict[str, bool | None] = Field(default_factory=dict)
    queue_config: _Queue = Field(default_factory=_Queue)
    retry_config: RetryConfig = Field(default_factory=RetryConfig)
    notification_config: NotificationConfig = Field(default_factory=NotificationConfig)


def settings_in(root: Path) -> tuple[dict[str, Any] | None, list[Problem]]:
    """What the file says, as keys of tocsin.yaml. None if it is broken."""
    if not is_mage_project(root):
        return {}, []
    project, problems = _read_project(root)
    if project is None:
        return None, problems
    settings = {
        "retry_config": project.retry_config.written(),
        "concurrency": project.queue_config.concurrency,
        "display_local_timezone": project.features.get("display_local_timezone"),
        "alerts": {"channels": project.notification_config.outline()},
    }
    return {key: value for key, value in settings.items() if value}, problems


def adapt_notifications(data: dict[Any, Any]) -> list[Fault]:
    """Put the outline of a pipeline's `notification_config` in its place."""
    if not (written := data.pop(_KEY, None)):
        return []
    config, faults = _pipeline_config(written)
    if config and isinstance(alerts := data.get("alerts") or {}, dict):
        data["alerts"] = alerts | {"channels": config.outline()}
    return faults


def notifications(root: Path, pipeline: str | None) -> NotificationConfig:
    """The project's under the pipeline's, as their files and the environment are now."""
    project, problems = _read_project(root) if is_mage_project(root) else (_Project(), [])
    if project is None:
        raise TocsinError(error_text(problems))
    if pipeline is None:
        return project.notification_config
    document = yaml_file.read(root, metadata_file(pipeline))
    own, faults = _pipeline_config(document.data.get(_KEY) or {} if document else {})
    if own is None:
        raise TocsinError(f"{metadata_file(pipeline)}: {faults[0]}")
    return project.notification_config.overlaid(own)


def _read_project(root: Path) -> tuple[_Project | None, list[Problem]]:
    """A slip is among the problems and leaves the rest readable, so that the alert about it can be sent."""
    templates = Templates(in_run=False)
    try:
        document = _rendered(root, templates)
    except yaml_file.UnreadableError as error:
        return None, [error.problem]
    project, faults = check(_Project, document.data, despite_slips=True)
    faults = [fault for fault in faults if fault.severity == "error" or len(fault.path) > 1]
    faults += _unset_secrets(templates)
    if project:
        faults += _without_effect(root, project)
    problems = document.problems(faults) + document.own_problems
    return project, [replace(each, message=templates.hidden(each.message)) for each in problems]


def _rendered(root: Path, templates: Templates) -> yaml_file.Document:
    written = yaml_file.read_text(root, PROJECT_FILE) or ""
    try:
        text = templates.render(PROJECT_FILE, written)
    except TemplateError as error:
        raise yaml_file.UnreadableError(Problem(PROJECT_FILE, error.line, "", error.cause)) from None
    try:
        return yaml_file.parse(PROJECT_FILE, text)
    except yaml_file.UnreadableError as error:
        if not templates.has_secrets:
            raise
        raise yaml_file.UnreadableError(replace(error.problem, field="", message=NOT_YAML)) from None


def _pipeline_config(written: object) -> tuple[NotificationConfig | None, list[Fault]]:
    templates, faults = Templates(in_run=False), []

    def filled(value: Any, path: tuple[str, ...]) -> Any:
        if isinstance(value, dict) and path != ("message_templates",):
            return {key: filled(inner, (*path, str(key))) for key, inner in value.items()}
        if isinstance(value, list):
            return [filled(item, path) for item in value]
        try:
            return filled_in(templates.render("", value), os.environ) if isinstance(value, str) else value
        except UnsetVariableError as error:
            faults.append(Fault(path, f"{error}, so nothing is sent there", "warning"))
        except TemplateError as error:
            faults.append(Fault(path, error.cause, "warning"))
        return ""

    config, found = check(NotificationConfig, filled(written, ()), despite_slips=True)
    faults += [*found, *_unset_secrets(templates)]
    return config, [
        Fault((_KEY, *each.path), templates.hidden(each.message), each.severity) for each in faults
    ]


def _unset_secrets(templates: Templates) -> Iterator[Fault]:
    for name in dict.fromkeys(templates.unset_secrets):
        yield Fault((), unset_secret(name), "warning")


def _without_effect(root: Path, project: _Project) -> Iterator[Fault]:
    if project.project_type == "main" or (root / "settings.yaml").is_file():
        yield Fault(("project_type",), "projects inside this one are not read: start each one", "warning")
    if project.features.get("global_hooks") and (root / "global_hooks.yaml").is_file():
        yield Fault(("features", "global_hooks"), "the hooks in global_hooks.yaml do not run", "warning")
