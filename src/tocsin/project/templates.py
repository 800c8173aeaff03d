"""Making a new project from one that ships with Tocsin."""

from pathlib import Path
from typing import Literal

from tocsin.model.errors import ConflictError, TocsinError
from tocsin.project.env_file import keep_out_of_git
from tocsin.project.layout import SCHEMA_FILES

Template = Literal["starter_python", "starter_yaml", "demo", "demo_week"]
_TEMPLATES = Path(__file__).with_name("shipped")


def create_project(folder: Path, template: Template) -> list[Path]:
    """Returns the files that it wrote. It overwrites nothing, and may add a line to `.gitignore`."""
    contents, is_starter = _files_of(template), template.startswith("starter")
    if is_starter:  # Its YAML files name their schemas in their first lines.
        contents |= _files_of("starter") | _schemas()
    _refuse_taken(folder, contents)
    if is_starter and (ignored := keep_out_of_git(folder)):
        contents[Path(".gitignore")] = ignored
    return _write(folder, contents)


def require_room(folder: Path, template: Template) -> None:
    _refuse_taken(folder, _files_of(template))


def write_schemas(root: Path) -> list[Path]:
    return _write(root, _schemas())


def _refuse_taken(folder: Path, contents: dict[Path, bytes]) -> None:
    if taken := [file for file in contents if (folder / file).exists()]:
        raise ConflictError(f"{folder / taken[0]} already exists; nothing was written")


def _files_of(template: str) -> dict[Path, bytes]:
    source = _TEMPLATES / template
    paths = sorted(path for path in source.rglob("*.*") if "__pycache__" not in path.parts)
    return {path.relative_to(source): path.read_bytes() for path in paths}


def _schemas() -> dict[Path, bytes]:
    from tocsin.project.json_schema import schema_text

    return {Path(file): schema_text(kind).encode() for kind, file in SCHEMA_FILES.items()}


def _write(folder: Path, contents: dict[Path, bytes]) -> list[Path]:
    try:
        for file, content in contents.items():
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            (folder / file).write_bytes(content)
    except OSError as error:
        raise TocsinError(f"cannot write {error.filename or folder / file}: {error.strerror}") from None
    return list(contents)
