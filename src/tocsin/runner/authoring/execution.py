"""Executing a block that is written in Python: its file is imported, and its graph is drawn again.

That finds the very function and constants of the call, which no name or JSON could carry.
"""

from __future__ import annotations

import importlib
import inspect
import logging
import os
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from io import StringIO
from typing import Any

from tocsin.runner import context, python_blocks
from tocsin.runner.authoring import as_read
from tocsin.runner.authoring.annotations import annotation_of, converted
from tocsin.runner.authoring.api import REGISTRY, PipelineFunction
from tocsin.runner.authoring.drawing import Call
from tocsin.runner.authoring.references import DefinitionError, Reference, is_output, replaced
from tocsin.runner.channel import Message
from tocsin.runner.errors import BlockError
from tocsin.runner.outputs import Store
from tocsin.runner.parameters import finished


def pipelines_in(root: str, file: str) -> list[PipelineFunction]:
    """Import a file of the project, and return the pipelines that its top level made."""
    module = importlib.import_module(name := file.removesuffix(".py").replace("/", "."))
    found = getattr(module, "__file__", None) or ""
    if os.path.realpath(found) != os.path.realpath(os.path.join(root, file)):
        raise DefinitionError(f"`import {name}` finds {found or 'a folder'} instead; rename one of them")
    return list(vars(module).get(REGISTRY, ()))


def run(job: Message, store: Store) -> Any:
    runner = job["block"]["runner"]
    with as_read.restored([root := os.getcwd(), job["built_ins"]["repo_path"]], job.get("drawn_from", {})):
        pipeline, call = _find(root, runner["file"], job["block"]["uuid"], runner["options"])
    with pipeline.scope.restored(), call.scope.restored(), _info_logged():
        bound = _Arguments(job, store, pipeline, call).bound()
        return finished(call.function(*bound.args, **bound.kwargs))


@contextmanager
def _info_logged() -> Iterator[None]:
    """For `logging.getLogger(__name__)`. It adds no handler, so `logging.basicConfig` still has its say."""
    own, fallback = logging.getLogger("pipelines"), logging.lastResort or logging.NullHandler()
    before = own.level, fallback.level
    if not own.level and logging.root.level == logging.WARNING:
        own.setLevel(logging.INFO)
        fallback.setLevel(logging.INFO)
    try:
        yield
    finally:
        own.setLevel(before[0])
        fallback.setLevel(before[1])


def _find(root: str, file: str, name: str, options: Message) -> tuple[PipelineFunction, Call]:
    for pipeline in pipelines_in(root, file):
        if pipeline.name != options["pipeline"]:
            continue
        with redirect_stdout(StringIO()):  # What the pipeline's function prints is no part of this block.
            calls = [each for each in pipeline.draw() if each.identity == options["call"] and each.function]
        for call in sorted(calls, key=lambda each: each.name != name):
            if sorted(each.call.identity for each in call.inputs) == sorted(i for i, _ in options["inputs"]):
                return pipeline, call
    raise BlockError(
        f"{file} no longer makes the call '{name}' of {options['pipeline']} as it did when it was read. Its "
        "graph depends on something that changes, such as the time, a database or the environment. Work "
        "that out in a block, or give each call a name with `.with_options(name=...)`"
    )


class _Arguments:
    def __init__(self, job: Message, store: Store, pipeline: PipelineFunction, call: Call) -> None:
        self._job, self._store, self._call = job, store, call
        self._values = python_blocks.function_keywords(job, store, call.function)
        self._declared = pipeline.annotations()
        self._signature = inspect.signature(call.function)
        self._inputs = iter(call.inputs)
        self._names: dict[str, deque[str]] = {}  # In the stored graph, by identity.
        for identity, name in job["block"]["runner"]["options"]["inputs"]:
            self._names.setdefault(identity, deque()).append(name)
        self._upstreams = {each["block"]: each for each in job["arguments"]}

    def bound(self) -> inspect.BoundArguments:
        bound, call = self._signature.bind_partial(), self._call
        given = replaced(call.arguments, self._resolved)
        for name, parameter in self._signature.parameters.items():
            if parameter.kind is parameter.VAR_KEYWORD and call.takes_context:
                others = (each for each in self._values if each not in self._signature.parameters)
                given[name] = {**{each: self._variable(each) for each in others}, **given.get(name, {})}
            elif name in given:
                written = call.arguments[name]
                if isinstance(written, Reference) and not is_output(written):
                    given[name] = self._as_annotated(given[name], parameter)
            elif parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                continue
            elif name in self._values:
                given[name] = self._as_annotated(self._variable(name), parameter)
            elif parameter.default is parameter.empty:
                raise BlockError(f"nothing gives '{name}' a value: the run has no variable of that name")
            elif parameter.kind is parameter.POSITIONAL_ONLY:
                given[name] = parameter.default
        bound.arguments.update(given)
        return bound

    def _resolved(self, reference: Reference) -> Any:
        if is_output(reference):
            name = self._names[next(self._inputs).call.identity].popleft()
            value = context.value_of(self._job, self._store, self._upstreams[name])
        else:
            value = self._variable(reference._source_)
        for key in reference._path_:
            try:
                value = value[key]
            except (LookupError, TypeError):
                raise BlockError(f"{reference._what_}, a {type(value).__name__}, has no [{key!r}]") from None
        return value

    def _variable(self, name: str) -> Any:
        if name not in self._values:
            raise BlockError(f"the run has no variable '{name}'")
        return self._converted(name, self._values[name], self._declared.get(name, Any))

    def _as_annotated(self, value: Any, parameter: inspect.Parameter) -> Any:
        try:
            annotation = annotation_of(self._call.function, parameter, self._call.scope.values())
        except Exception:  # It may name what is imported only for a type checker.
            return value
        return self._converted(parameter.name, value, annotation)

    def _converted(self, name: str, value: Any, annotation: Any) -> Any:
        try:
            return converted(value, annotation, self._values["execution_date"].tzinfo)
        except ValueError as error:
            raise BlockError(f"'{name}' is not what its annotation says: {error}") from None
