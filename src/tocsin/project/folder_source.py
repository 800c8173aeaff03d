"""Opening a project's pipelines: from a folder each, as Tocsin and Mage keep them, or from a bundle."""

from collections.abc import Callable, Hashable, Iterator
from functools import partial
from pathlib import Path

from tocsin.model.errors import Problem, suggestion
from tocsin.model.settings import Settings
from tocsin.project import layout, yaml_file
from tocsin.project.pipelines import read_pipeline
from tocsin.project.source import Definition, Listing, Revision, Source, stamp_of
from tocsin.project.triggers import read_triggers

_FILES = ("metadata.yaml", "triggers.yaml")


class FolderSource:
    def __init__(self, root: Path, settings: Callable[[], Settings]) -> None:
        self._root = root
        self._prefix = f"{root}/"
        self._settings = settings

    def is_there(self) -> bool:
        return layout.is_project(self._root)

    def scan(self) -> Listing:
        revisions = {name: self._stamps(name) for name in layout.pipeline_folders(self._root)}
        stray = Problem("target", None, "", "has no effect: the project is not a bundle", "warning")
        return Listing(revisions, len(_FILES) * len(revisions), (stray,) if self._settings().target else ())

    def revision(self, name: str) -> Hashable:
        return self._stamps(name) if layout.is_pipeline_folder(self._root, name) else None

    def read(self, name: str) -> Definition:
        return Definition(
            read_pipeline(self._root, name, self._settings().pools),
            read_triggers(self._root, name, self._settings().watch.max_tables, self._settings().calendars),
            partial(yaml_file.located, self._root, layout.metadata_file(name)),
            partial(yaml_file.located, self._root, layout.triggers_file(name)),
        )

    def file_of(self, name: str) -> str:
        return layout.metadata_file(name)

    def strays(self) -> list[Problem]:
        return [Problem(file, None, "", f"is not read{why}", "warning") for file, why in self._unread()]

    def _stamps(self, name: str) -> Hashable:
        return Revision(
            stamp_of(self._prefix + layout.metadata_file(name)),
            stamp_of(self._prefix + layout.triggers_file(name)),
        )

    def _unread(self) -> Iterator[tuple[str, str]]:
        root, folder = self._root, self._root / layout.PIPELINES_FOLDER
        if bundle := layout.bundle_in(root):
            yield bundle, f", since the project has pipelines of its own; set `bundle: {bundle}` to run it"
        for path in folder.glob("*.y*ml"):
            place = layout.triggers_file if path.stem == "triggers" else layout.metadata_file
            yield str(path.relative_to(root)), f"; each pipeline has a folder, as in {place('<name>')}"
        for name in layout.pipeline_folders(root):
            for path in (folder / name).glob("*.y*ml"):
                if path.name not in _FILES and (hint := suggestion(path.name, _FILES)):
                    yield str(path.relative_to(root)), hint


def open_source(root: Path, settings: Callable[[], Settings]) -> Source:
    if (bundle := layout.bundle_file(root, settings().bundle)) is None:
        return FolderSource(root, settings)
    from tocsin.project.databricks.source import BundleSource

    return BundleSource(root, bundle, settings)
