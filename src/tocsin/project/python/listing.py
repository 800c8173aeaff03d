"""The pipelines of a project's Python files by name, beside those that have a folder."""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from tocsin.model.errors import Problem
from tocsin.model.settings import Settings
from tocsin.project import layout
from tocsin.project.python.definitions import definition_of, problem_of
from tocsin.project.python.files import File
from tocsin.project.source import Definition, PythonRevision, stamp_of

_PRINTS = (
    "prints as the file is read, and not once in each run; what should happen in a run belongs in a block"
)


class PythonListing:
    """A file that cannot be imported stands for what it defined before, or else for its own name."""

    def __init__(self, root: Path, files: Iterable[File] = ()) -> None:
        self.files: dict[str, list[File]] = {}  # By pipeline. More than one is an error.
        self.problems: list[Problem] = []  # Of files that stand for no pipeline.
        self.pending: set[str] = set()
        self._root = root
        for file in sorted(files, key=lambda each: not each.is_good):
            names = file.names if file.is_good else self._claimed_by(file)
            for name in names:
                self.files.setdefault(name, []).append(file)
            if file.is_pending:
                stem = Path(file.path).stem
                self.pending.update(file.names or ([] if self._is_defined(stem) and not names else [stem]))
            elif file.reading and not (names or file.is_good):
                self.problems.append(problem_of(root, file.path, file.reading.report["error"]))

    def revision(self, name: str) -> PythonRevision:
        readings = [file.reading for file in self.files[name] if file.reading]
        inputs = [item for each in readings for item in each.inputs.items()]
        return PythonRevision(
            tuple(each.serial for each in readings),
            name in self.pending,
            tuple(stamp_of(f"{self._root}/{file}") for file in _yaml_files(name)),
            tuple(inputs),
        )

    def definition(self, name: str, settings: Settings) -> Definition:
        root, (file, *_) = self._root, self.files[name]
        if file.reading is None:
            return Definition.broken(file.path, [Problem(file.path, None, "", "has not been read yet")])
        report = file.reading.report
        if "error" in report:
            return Definition.broken(file.path, [problem_of(root, file.path, report["error"])])
        first, *others = (
            described
            for each in self.files[name]
            for described in (each.reading.report.get("pipelines", ()) if each.reading else ())
            if described["name"] == name
        )
        here = problem_of(root, file.path, {"place": first["place"], "message": ""})
        if message := self._clash(
            name, [problem_of(root, "", each | {"message": ""}) for each in others], here
        ):
            return Definition.broken(file.path, [replace(here, message=message)])
        definition = replace(definition_of(root, settings, file.path, first), inputs=file.reading.inputs)
        if report.get("printed") and definition.metadata and name == file.names[0]:
            printed = problem_of(root, file.path, {"place": report["printed"], "message": _PRINTS})
            definition.metadata.problems.append(replace(printed, severity="warning"))
        return definition

    def _clash(self, name: str, others: list[Problem], here: Problem) -> str | None:
        metadata, triggers = _yaml_files(name)
        if others and others[0] == here:
            return f"makes several pipelines named '{name}'; give each its own, with name=..."
        if others or os.path.isfile(self._root / metadata):
            return f"the pipeline '{name}' is also defined in {others[0] if others else metadata}; keep one"
        if os.path.isfile(self._root / triggers):
            return f"{triggers} is not read for a pipeline in Python; move it into triggers=[...]"
        return None

    def _claimed_by(self, file: File) -> list[str]:
        names = file.names or ([Path(file.path).stem] if file.reading else [])
        return [name for name in names if not self._is_defined(name)]

    def _is_defined(self, name: str) -> bool:
        return name in self.files or os.path.isfile(self._root / layout.metadata_file(name))


def _yaml_files(name: str) -> tuple[str, str]:
    return layout.metadata_file(name), layout.triggers_file(name)
