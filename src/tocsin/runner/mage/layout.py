"""Mage runs beside a project, not in it: blocks open and import things through the project's name."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator
from functools import cached_property
from importlib.machinery import ModuleSpec
from types import FrameType

PROJECT_FILE = "metadata.yaml"
_CODE_FOLDERS = (
    "callbacks",
    "conditionals",
    "custom",
    "data_exporters",
    "data_loaders",
    "sensors",
    "transformers",
    "utils",
)
_IMPORT = r"(?m)^[ \t]*(?:from[ \t]+([\w.]+)[ \t]+import[ \t]*\(?\s*(\w*)|import[ \t]+([\w.]+))"


def is_mage_project(root: str | os.PathLike[str]) -> bool:
    return os.path.isfile(os.path.join(root, PROJECT_FILE))


def enter(root: str) -> None:
    """Go where a Mage block's relative paths start."""
    if is_mage_project(root):
        os.chdir(os.path.normpath(os.path.join(root, os.environ.get("TOCSIN_MAGE_WORKDIR") or "..")))


def former_names(root: str) -> set[str]:
    """The first parts of those imports whose other parts lead to a file of the project."""
    names = set()
    for source in _sources(root):
        for module, member, plain in re.findall(_IMPORT, source):
            name, *rest = (module or plain).split(".")
            path = os.path.join(root, *rest)
            files = [f"{path}.py", f"{path}/{member}.py"] if rest else []
            if name and (any(map(os.path.isfile, files)) or (rest and _defines(path, member))):
                names.add(name)
    return names


def _defines(package: str, member: str) -> bool:
    return bool(member) and member in re.findall(r"\w+", _text(f"{package}/__init__.py"))


def _sources(root: str) -> Iterator[str]:
    for top in _CODE_FOLDERS:
        for folder, _, files in os.walk(os.path.join(root, top)):
            yield from (_text(os.path.join(folder, file)) for file in files if file.endswith(".py"))


def _text(path: str) -> str:
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            return file.read()
    except OSError:
        return ""


class FormerNames:
    """The last finder asked: it gives the project under the name that its code still calls it by."""

    def __init__(self, root: str) -> None:
        self._root = root

    @cached_property
    def _names(self) -> set[str]:
        return former_names(self._root)

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if path is not None or _is_asked_by_library(sys._getframe(1)) or name not in self._names:
            return None
        spec = ModuleSpec(name, None, is_package=True)
        spec.submodule_search_locations = [self._root]
        return spec


def _is_asked_by_library(frame: FrameType | None) -> bool:
    """Libraries try many imports that fail, and none of those is worth a search of the project."""
    while frame and frame.f_globals.get("__name__", "").startswith(("importlib", "_frozen_importlib")):
        frame = frame.f_back
    if frame is None or frame.f_globals.get("__name__", "").startswith("tocsin."):
        return False  # An output that is read back may hold one of the project's classes.
    file = frame.f_code.co_filename
    return "-packages/" in file or file.startswith(os.path.dirname(os.__file__))
