"""A Mage block's file is a module, which another process can import to unpickle what it defines.

Its name is no dotted path: the file may be anywhere, and `transformers` is also the name of a library.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from types import ModuleType
from typing import Any

from tocsin.runner import compiled
from tocsin.runner.decorators import DECORATORS, collecting

_PREFIX = "block:"
_DOT = "%2E"  # A real one would make Python look for a package.
_Decorated = dict[str, list[Callable[..., Any]]]
_imported: dict[str, _Decorated] = {}  # For an input's sake, before any block here had executed the file.


def execute(root: str, file: str, names: dict[str, Any]) -> _Decorated:
    """Execute the file with these globals, and return its functions by their decorators."""
    name = _PREFIX + file.replace(".", _DOT)
    if name in _imported:  # A second copy would have other classes than the input has.
        vars(sys.modules[name]).update(names)
        return _imported.pop(name)
    module = sys.modules[name] = module_from_spec(_spec(name, os.path.join(root, file)))
    return _execute(module, names)


def _spec(name: str, path: str) -> ModuleSpec:
    spec = ModuleSpec(name, _Loader(), origin=path)  # type: ignore[arg-type]
    spec.has_location = True
    return spec


def _execute(module: ModuleType, names: dict[str, Any]) -> _Decorated:
    code = compiled.code_of(str(module.__file__))
    vars(module).update(names)
    with collecting(vars(module)) as decorated:
        exec(code, vars(module))
    return decorated


class _Loader:
    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        _imported[module.__name__] = _execute(module, DECORATORS)


class Finder:
    def __init__(self, root: str) -> None:
        self._root = root

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if not name.startswith(_PREFIX):
            return None
        return _spec(name, os.path.join(self._root, name.removeprefix(_PREFIX).replace(_DOT, ".")))
