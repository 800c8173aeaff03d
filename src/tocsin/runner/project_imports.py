"""Importing the project's own modules, always from their source.

Python's bytecode cache goes by whole seconds and file size, so it can miss a quick edit. It would
also write into the project's folders.
"""

from __future__ import annotations

import os
import sys
from importlib import machinery
from types import CodeType

from tocsin.runner.mage import layout, stand_in

_loaded: list[str] = []


class _SourceOnlyLoader(machinery.SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        _loaded.append(fullname)
        return self.source_to_code(self.get_data(self.path), self.path)


def install(root: str) -> None:
    finder_for = machinery.FileFinder.path_hook(
        (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
        (_SourceOnlyLoader, machinery.SOURCE_SUFFIXES),
    )
    libraries = (f"{sys.prefix}/lib", f"{sys.base_prefix}/lib")
    parent = os.path.dirname(root) if layout.is_mage_project(root) else None

    def hook(path: str) -> object:
        if path != parent and (not f"{path}/".startswith(f"{root}/") or path.startswith(libraries)):
            raise ImportError("not the project's own code")
        return finder_for(path)

    sys.path_hooks.insert(0, hook)  # type: ignore[arg-type]
    # These were seen before the hook, or before they were made. Clearing all would copy much memory.
    for entry in (*sys.path, root, parent):
        sys.path_importer_cache.pop(entry or root, None)
    sys.meta_path.insert(0, stand_in.Finder())
    if parent:
        # Last, or the project's `transformers` folder would hide the library of that name.
        sys.path += [parent, root]
        sys.meta_path.append(layout.FormerNames(root))
    else:
        sys.path.insert(0, root)


def unload() -> None:
    for name in reversed(_loaded):
        namespace = getattr(sys.modules.pop(name, None), "__dict__", {})
        for key in reversed(list(namespace)):
            namespace[key] = None
