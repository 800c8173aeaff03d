"""Importing the project's own modules, always from their source.

An import finds what it would in a new interpreter, whatever this process has loaded for itself.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Container
from importlib import machinery
from types import CodeType

from tocsin.runner import block_modules, compiled
from tocsin.runner.mage import layout, stand_in

ROOT_VARIABLE = "TOCSIN_BLOCK_ROOT"  # For the interpreters that `multiprocessing` starts.


class _SourceOnlyLoader(machinery.SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        return compiled.code_of(self.path)


_LOADERS = (
    (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
    (_SourceOnlyLoader, machinery.SOURCE_SUFFIXES),
)


def install(root: str, loaded: Container[str]) -> None:
    """`loaded` is what `loaded_modules` says."""
    os.environ[ROOT_VARIABLE] = root
    parent = os.path.dirname(root) if layout.is_mage_project(root) else None
    if not parent and (own := own_modules(root, loaded)):
        for name in [name for name in sys.modules if name.partition(".")[0] in own]:
            del sys.modules[name]
    finder_for = machinery.FileFinder.path_hook(*_LOADERS)
    libraries = (f"{sys.prefix}/lib", f"{sys.base_prefix}/lib")

    def hook(path: str) -> object:
        if path != parent and (not f"{path}/".startswith(f"{root}/") or path.startswith(libraries)):
            raise ImportError("not the project's own code")
        return finder_for(path)

    sys.path_hooks.insert(0, hook)  # type: ignore[arg-type]
    # These were seen before the hook, or before they were made. Listing the libraries again would be slow.
    for entry in (*sys.path, root, parent):
        if not str(entry).startswith(libraries):
            sys.path_importer_cache.pop(entry or root, None)
    sys.meta_path[:0] = [stand_in.Finder(), block_modules.Finder(root)]
    if parent:
        # Last, or the project's `transformers` folder would hide the library of that name.
        sys.path += [parent, root]
        sys.meta_path.append(layout.FormerNames(root))
    else:
        sys.path.insert(0, root)


def loaded_modules() -> set[str]:
    """The top-level ones, less those that every program has before its first line."""
    names = list(sys.modules)
    later = names[names.index("site") :] if "site" in names else names
    return {name for name in later if "." not in name} - {"site", "tocsin"}


def own_modules(root: str, among: Container[str]) -> set[str]:
    """Those of these names for which an import would find a file of the project first."""
    try:
        names = [name for entry in os.listdir(root) if (name := entry.partition(".")[0]) in among]
    except OSError:
        return set()
    if not names or layout.is_mage_project(root):
        return set()
    finder = machinery.FileFinder(root, *_LOADERS)
    # A folder without `__init__.py` has no origin, and hides nothing.
    return {name for name in names if (spec := finder.find_spec(name)) and spec.origin}
