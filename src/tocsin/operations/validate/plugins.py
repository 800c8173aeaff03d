"""Whether the plugins that a project names can be imported, and take the options that it gives them."""

from collections.abc import Iterator
from pathlib import Path

from tocsin.model.data_trigger import FileArrival
from tocsin.model.errors import Fault, KeyPath, Problem
from tocsin.model.pipeline import Pipeline
from tocsin.model.settings import Settings
from tocsin.project import layout, plugins, yaml_file
from tocsin.project.locations import canonical, is_remote
from tocsin.project.pipelines import executors_in
from tocsin.project.triggers import TriggersFile
from tocsin.sources.object_stores import prefix_for


def in_settings(root: Path, settings: Settings, known: list[Problem]) -> list[Problem]:
    """With the known problems. To a server a missing plugin is a warning, and here an error."""
    found = yaml_file.located(root, layout.SETTINGS_FILE, list(plugins.unusable(settings)))
    said = {(each.field, each.message) for each in found}
    return [each for each in known if (each.field, each.message) not in said] + found


def in_pipeline(pipeline: Pipeline, settings: Settings) -> Iterator[Fault]:
    for path, name in executors_in(pipeline):
        if name not in settings.executor_options:
            yield from _without_options(plugins.Kind.EXECUTOR, name, path)


def in_triggers(root: Path, file: TriggersFile, settings: Settings) -> Iterator[Fault]:
    for entry in file.entries.values():
        for path, source in entry.definition.sources.items() if entry.definition else ():
            is_url = isinstance(source, FileArrival) and is_remote(url := canonical(source.url, root))
            if is_url and prefix_for(url, settings.storage) is None:
                yield from _without_options(
                    plugins.Kind.FILE_SOURCE, url.partition(":")[0], (*entry.path, *path, "url")
                )


def _without_options(kind: plugins.Kind, name: str, path: KeyPath) -> Iterator[Fault]:
    try:
        plugins.options_of(kind, name, {})
    except plugins.PluginError as error:
        yield Fault(path, str(error))
