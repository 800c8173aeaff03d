"""The project's modules that no import can reach, because Python finds another of that name first."""

import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path

from tocsin.model.errors import Problem
from tocsin.model.pipeline import Pipeline
from tocsin.model.settings import Settings
from tocsin.project.settings import interpreter
from tocsin.runner.mage.layout import is_mage_project

# What is built in differs from one interpreter to the next, so the project's own is asked.
_FIND_TAKEN = """
import sys
taken = {*sys.modules, "tocsin", "mage_ai"} - {"__main__"}
del sys.path[0]
from importlib.machinery import BuiltinImporter, FrozenImporter, PathFinder
root, is_last, *names = sys.argv[1:]
sys.path[:] = [entry for entry in sys.path if entry != root]
for name in names:
    specs = (each.find_spec(name) for each in [BuiltinImporter, FrozenImporter] + [PathFinder] * int(is_last))
    if name in taken or any(spec and spec.origin for spec in specs):
        print(name)
"""


def problems(root: Path, settings: Settings, pipelines: Iterable[Pipeline | None]) -> Iterator[Problem]:
    """Only warnings: nothing may be meant to import such a file."""
    is_mage = is_mage_project(root)
    files = {path.parent.name: path for path in root.glob("*/__init__.py")}
    if is_mage:  # Its folders, such as `transformers`, are imported through the project's name.
        blocks = (block for pipeline in pipelines if pipeline for block in pipeline.blocks)
        named = {block.function.replace(":", ".").split(".")[0] for block in blocks if block.function}
        files = {name: path for name, path in files.items() if name in named}
    files |= {path.stem: path for path in root.glob("*.py")}
    names = [name for name in files if name.isidentifier()]
    if not names or not (python := interpreter(root, settings)):
        return
    command = [python, "-c", _FIND_TAKEN, str(root), str(int(is_mage)), *names]
    try:
        said = subprocess.run(command, capture_output=True, check=True, timeout=60, stdin=subprocess.DEVNULL)
    except (OSError, subprocess.SubprocessError):
        yield Problem("tocsin.yaml", None, "python", f"{python} does not run Python")
        return
    for name in files.keys() & said.stdout.decode(errors="replace").split():
        message = f"`import {name}` gives another module, never this one; rename it"
        yield Problem(str(files[name].relative_to(root)), None, "", message, "warning")
