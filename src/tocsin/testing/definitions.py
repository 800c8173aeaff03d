"""Reading pipelines in the test's own process, which has already imported what they import."""

import inspect
import os
import sys
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any, cast

from tocsin.model.errors import InvalidError
from tocsin.model.settings import Settings
from tocsin.project import layout
from tocsin.project.folder_source import open_source
from tocsin.project.python.definitions import definition_of
from tocsin.project.python.files import PythonFiles
from tocsin.project.source import Definition, Listing, Source
from tocsin.runner.authoring.api import REGISTRY, PipelineFunction
from tocsin.runner.authoring.reading import described
from tocsin.runner.channel import Message

_MODULE = "pipelines_of_the_test"


@contextmanager
def read_here(
    pipeline: str | PipelineFunction, root: Path, settings: Callable[[], Settings], is_isolated: bool = False
) -> Iterator[Source]:
    """A function may be defined anywhere, as in the test. Its blocks then find it in a module of ours."""
    source = open_source(root, settings, PythonFiles(root, settings, in_process=not is_isolated))
    if isinstance(pipeline, str):
        yield source
        return
    file = os.path.relpath(os.path.realpath(pipeline.file), folder := os.path.realpath(root))
    own = _with_its_neighbours(pipeline)
    if is_isolated and not (file in layout.python_files(root) and pipeline in _top_level_of(pipeline)):
        place = layout.python_file("<name>")
        raise InvalidError.at("isolated", f"another process can run only a pipeline that is in {place}")
    if not is_isolated:
        module = sys.modules[_MODULE] = ModuleType(_MODULE)
        vars(module).update({REGISTRY: list(own.values()), "__file__": f"{folder}/{_MODULE}.py"})

    def read(each: PipelineFunction) -> Definition:
        return definition_of(root, settings(), file, described(each, folder, file))

    try:
        yield cast(Source, _WithFunctions(source, own, read))
    finally:
        sys.modules.pop(_MODULE, None)


def found_here(job: Message) -> Message:
    """The job, with our module in place of its file if its pipeline was given as a function."""
    block, own = job["block"], getattr(sys.modules.get(_MODULE), REGISTRY, ())
    if not (block["runner"] and any(each.name == job["built_ins"]["pipeline_uuid"] for each in own)):
        return job
    is_python = block["runner"]["module"] == "authoring.execution"
    return (
        job | {"block": block | {"runner": block["runner"] | {"file": f"{_MODULE}.py"}}} if is_python else job
    )


def _top_level_of(pipeline: PipelineFunction) -> list[PipelineFunction]:
    modules = (vars(each) for each in list(sys.modules.values()) if type(each) is ModuleType)
    return next((list(names[REGISTRY]) for names in modules if pipeline in names.get(REGISTRY, ())), [])


def _with_its_neighbours(pipeline: PipelineFunction) -> dict[str, PipelineFunction]:
    """Those of its file and of the function around it, which it may have as children."""
    found, unvisited = {each.name: each for each in _top_level_of(pipeline)}, [pipeline]
    while unvisited:
        each = unvisited.pop()
        found[each.name] = each
        near = inspect.getclosurevars(each.function).nonlocals.values()
        unvisited += [
            other for other in near if isinstance(other, PipelineFunction) and other not in found.values()
        ]
    return found


class _WithFunctions:
    def __init__(
        self, source: Source, own: dict[str, PipelineFunction], read: Callable[[PipelineFunction], Definition]
    ) -> None:
        self._source, self._own, self._read = source, own, read

    def scan(self) -> Listing:
        listing = self._source.scan()
        return replace(listing, revisions={**listing.revisions, **self._own})

    def revision(self, name: str) -> Hashable:
        return self._own.get(name) or self._source.revision(name)

    def read(self, name: str) -> Definition:
        return self._read(self._own[name]) if name in self._own else self._source.read(name)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._source, name)
