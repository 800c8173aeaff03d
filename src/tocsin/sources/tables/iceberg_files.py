"""How pyiceberg reads metadata files for us. Importing this loads pyiceberg."""

import io
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NoReturn

from pyiceberg.io import PY_IO_IMPL, FileIO, InputFile, load_file_io
from pyiceberg.io.fsspec import FsspecFileIO

from tocsin.project.locations import is_in_object_store
from tocsin.sources.object_stores import open_store, options_for, storage_errors

_ROOT, _STORAGE = "tocsin.root", "tocsin.storage"
_SCHEME = re.compile(r"[A-Za-z][\w+.-]*://")


def file_properties(root: Path, storage: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    return {PY_IO_IMPL: f"{__name__}.{ProjectFiles.__name__}", _ROOT: str(root), _STORAGE: dict(storage)}


class ProjectFiles(FileIO):
    """Starts relative paths at the project, as the blocks that wrote them did, and honours `storage`."""

    def new_input(self, location: str) -> InputFile:
        path = re.sub(r"^file:(//)?", "", location)
        if not _SCHEME.match(path):
            return FsspecFileIO({}).new_input(str(Path(self.properties[_ROOT], path)))
        if is_in_object_store(location) and (options := options_for(location, self.properties[_STORAGE])):
            return _StoredObject(location, options)
        own = {key: value for key, value in self.properties.items() if key != PY_IO_IMPL}
        return load_file_io(own, location).new_input(location)

    def new_output(self, location: str) -> NoReturn:
        raise PermissionError("a watched table is only read")

    def delete(self, location: object) -> NoReturn:
        raise PermissionError("a watched table is only read")


class _StoredObject(InputFile):
    def __init__(self, location: str, options: Mapping[str, str]) -> None:
        super().__init__(location)
        folder, _, name = location.rpartition("/")
        with storage_errors(folder, options):
            self._content = bytes(open_store(folder, options).get(name).bytes())

    def __len__(self) -> int:
        return len(self._content)

    def exists(self) -> bool:
        return True

    def open(self, seekable: bool = True) -> io.BytesIO:
        return io.BytesIO(self._content)
