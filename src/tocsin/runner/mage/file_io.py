"""Frames to and from local files."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from tocsin.runner.mage.libraries import library

__all__ = ["FileIO"]

# Each format or file ending, with the word in the name of the method that reads or writes it.
_METHODS = {
    **{name: name for name in ("csv", "json", "parquet", "xml")},
    **dict.fromkeys(("excel", "xls", "xlsx"), "excel"),
    "hdf5": "hdf",
}


class FileIO:
    def __init__(self, verbose: bool = False) -> None:
        self.verbose = verbose

    def load(
        self,
        filepath: Any = None,
        format: str | None = None,
        file_directories: list[str] | None = None,
        limit: int | None = None,  # Mage takes it, and reads every row all the same.
        **options: Any,
    ) -> Any:
        pandas = library("pandas")
        if not file_directories:
            return getattr(pandas, f"read_{_method(filepath, format)}")(filepath, **options)
        files = [file for folder in file_directories for file in sorted(Path(folder).rglob("*"))]
        frames = [self.load(file, format, **options) for file in files if file.is_file()]
        return pandas.concat(frames, ignore_index=True)

    def export(self, df: Any, filepath: Any, format: str | None = None, **options: Any) -> None:
        method = _method(filepath, format)
        if type(df).__module__.startswith("polars"):
            getattr(df, f"write_{method}")(filepath, **options)
            return
        if method == "hdf":
            options.setdefault("key", Path(filepath).stem)
        elif method == "parquet" and "coerce_timestamps" not in options:
            options.update(coerce_timestamps="ms", allow_truncated_timestamps=True)
        getattr(df, f"to_{method}")(filepath, **options)

    def exists(self, filepath: str) -> bool:
        return os.path.exists(filepath)


def _method(filepath: Any, format: str | None) -> str:
    wanted = getattr(format, "value", format) or Path(filepath).suffix[1:].lower()
    if wanted not in _METHODS:
        raise ValueError(f"the format of {filepath} is not known: give one of {', '.join(_METHODS)}")
    return _METHODS[wanted]
