"""Importing the project's own modules, always from their source.

Python's bytecode cache goes by whole seconds and file size, so it can miss a quick edit. It would
also write into the project's folders.
"""

from __future__ import annotations

import sys
from importlib import machinery
from types import CodeType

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

    def hook(path: str) -> object:
        if not f"{path}/".startswith(f"{root}/") or path.startswith(libraries):
            raise ImportError("not the project's own code")
        return finder_for(path)

    sys.path_hooks.insert(0, hook)  # type: ignore[arg-type]
    sys.path_importer_cache.clear()  # The fork-server's listings may be days old.
    sys.path.insert(0, root)


def unload() -> None:
    for name in reversed(_loaded):
        namespace = getattr(sys.modules.pop(name, None), "__dict__", {})
        for key in reversed(list(namespace)):
            namespace[key] = None
