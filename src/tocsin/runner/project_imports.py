"""Importing the project's own modules, always from their source, and in the run's version.

An import finds what it would in a new interpreter, whatever this process has loaded for itself.
"""

from __future__ import annotations

import ast
import os
import sys
from collections.abc import Container, Iterator
from importlib import machinery
from types import CodeType
from typing import Any

from tocsin.runner import block_modules, compiled, pinned, pinned_files
from tocsin.runner.channel import Message
from tocsin.runner.mage import layout, stand_in

_PLACE_VARIABLE = "TOCSIN_BLOCK_CODE"  # For the interpreters that `multiprocessing` starts.
_get_cached_code = machinery.SourceFileLoader.get_code


class _SourceOnlyLoader(machinery.SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        return compiled.code_of(self.path)

    def get_data(self, path: str) -> bytes:
        return super().get_data(path) if str(path).endswith(".ipynb") else pinned.read(str(path))


def _get_code(loader: machinery.SourceFileLoader, fullname: str) -> CodeType | None:
    """For a file that is loaded by its path, as a plugin is, or a package that is installed as editable."""
    if type(loader) is machinery.SourceFileLoader and pinned.version and pinned.version.has(loader.path):
        return compiled.code_of(str(loader.path))
    return _get_cached_code(loader, fullname)


_LOADERS = (
    (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
    (_SourceOnlyLoader, machinery.SOURCE_SUFFIXES),
)


class _VersionFinder:
    """Finds what one folder had in the run's version, and what it has now that is no part of any."""

    def __init__(self, path: str, version: pinned.Version) -> None:
        self.path = path
        self._version = version
        self._folder: machinery.FileFinder | None = None

    def find_spec(self, name: str, target: object = None) -> machinery.ModuleSpec | None:
        version, stem = self._version, f"{self.path}/{name.rpartition('.')[2]}"
        for base, locations in ((f"{stem}/__init__", [stem]), (stem, None)):
            if version.has(file := f"{base}.py") and not _has_extension(base):
                spec = machinery.ModuleSpec(name, _SourceOnlyLoader(name, file), origin=file)
                spec.submodule_search_locations, spec.has_location = locations, True
                return spec
        self._folder = self._folder or machinery.FileFinder(self.path, *_LOADERS)
        found = self._folder.find_spec(name)
        if found and (found.origin is None or version.admits(found.origin)):
            return found
        if not any(version.below(stem)):
            return None
        namespace = machinery.ModuleSpec(name, None)
        namespace.submodule_search_locations = [stem]
        return namespace

    def iter_modules(self, prefix: str = "") -> Iterator[tuple[str, bool]]:
        """For `pkgutil`."""
        names = {path.partition("/")[0] for path in self._version.below(self.path)}
        names.update(os.listdir(self.path) if os.path.isdir(self.path) else ())
        for name in sorted({each.partition(".")[0] for each in names} - {"", "__init__"}):
            if (spec := self.find_spec(name)) and spec.origin:
                yield prefix + name, spec.submodule_search_locations is not None

    def invalidate_caches(self) -> None:
        self._folder = None


def _has_extension(base: str) -> bool:
    """A compiled module comes before the source beside it."""
    return any(os.access(base + suffix, os.F_OK) for suffix in machinery.EXTENSION_SUFFIXES)


def prepare() -> None:
    """Once in an interpreter, and so not in each of its forks. It has no effect until `install`."""
    pinned_files.install()
    machinery.SourceFileLoader.get_code = _get_code  # type: ignore[method-assign, assignment]


def install_as_parent_did() -> None:
    prepare()
    install(*ast.literal_eval(os.environ[_PLACE_VARIABLE]), loaded=loaded_modules())  # type: ignore[misc]


def install(root: str, link: str, code: Message | None, loaded: Container[str]) -> None:
    """`link` leads to `root`, or did. `code` is the job's, and `loaded` is what `loaded_modules` says."""
    os.environ[_PLACE_VARIABLE] = ascii([root, link, code])
    version = pinned.version = pinned.Version([root, link], code) if code else None
    parent = os.path.dirname(root) if layout.is_mage_project(root) else None
    if not parent and (own := own_modules(root, loaded)):
        for name in [name for name in sys.modules if name.partition(".")[0] in own]:
            del sys.modules[name]
    finder_for = machinery.FileFinder.path_hook(*_LOADERS)
    # With those of the environment that this one is built over, which may be in the project's folder too.
    beneath = [entry for entry in sys.path if str(entry).endswith("/site-packages")]
    libraries = (f"{sys.prefix}/lib", f"{sys.base_prefix}/lib", *beneath)

    def hook(path: str) -> Any:
        folder = path if path == root else os.path.abspath(path)
        is_inside = f"{folder}/".startswith((f"{root}/", f"{link}/")) and not folder.startswith(libraries)
        if path != parent and not is_inside:
            raise ImportError("not the project's own code")
        if version and (path == root or os.path.isdir(folder) or any(version.below(folder))):
            return _VersionFinder(folder, version)
        return finder_for(path)

    sys.path_hooks.insert(0, hook)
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
        entries = os.listdir(root) + (pinned.version.archive.top_modules() if pinned.version else [])
    except OSError:
        return set()
    names = [name for entry in entries if (name := entry.partition(".")[0]) in among]
    if not names or layout.is_mage_project(root):
        return set()
    finder = _VersionFinder(root, pinned.version) if pinned.version else machinery.FileFinder(root, *_LOADERS)
    # A folder without `__init__.py` has no origin, and hides nothing.
    return {name for name in names if (spec := finder.find_spec(name)) and spec.origin}
