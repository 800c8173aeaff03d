"""Making a new project from one that ships with Tocsin."""

import shutil
from pathlib import Path
from typing import Literal

from tocsin.model.errors import ConflictError, TocsinError

_TEMPLATES = Path(__file__).with_name("shipped")


def create_project(folder: Path, template: Literal["starter", "demo"]) -> list[Path]:
    """Returns the files that it wrote. It overwrites nothing."""
    source = _TEMPLATES / template
    files = sorted(
        path.relative_to(source) for path in source.rglob("*.*") if "__pycache__" not in path.parts
    )
    if taken := [file for file in files if (folder / file).exists()]:
        raise ConflictError(f"{folder / taken[0]} already exists; nothing was written")
    try:
        for file in files:
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source / file, folder / file)
    except OSError as error:
        raise TocsinError(f"cannot write {error.filename}: {error.strerror}") from None
    return files
