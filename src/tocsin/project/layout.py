"""Where things are in a project."""

import os
import re
from pathlib import Path
from typing import Any

from tocsin.model.errors import NotFoundError
from tocsin.project import releases

SETTINGS_FILE = "tocsin.yaml"
MAGE_SETTINGS_FILE = "metadata.yaml"
PIPELINES_FOLDER = "pipelines"
BUNDLE_FILES = ("databricks.yml", "databricks.yaml")
SCHEMA_FILES = {kind: f".schemas/{kind}.json" for kind in ("tocsin", "metadata", "triggers")}
_MAX_PYTHON_BYTES = 16 * 2**20
# Other files in the folder may be anything, such as scripts, and are never imported.
_OF_PIPELINES = re.compile(
    rb"@tocsin\.|\btocsin\.(pipeline|block)\b"
    rb"|\bfrom\s+tocsin\s+import\s+(\*|(\([^)]{0,999}|[^\n(]{0,999})\b(pipeline|block)\b)"
)
_ALIAS = re.compile(rb"\bimport\s+tocsin\s+as\s+(\w+)")


def metadata_file(pipeline: str) -> str:
    return f"{PIPELINES_FOLDER}/{pipeline}/metadata.yaml"


def triggers_file(pipeline: str) -> str:
    return f"{PIPELINES_FOLDER}/{pipeline}/triggers.yaml"


def is_project(folder: Path) -> bool:
    markers = (SETTINGS_FILE, *BUNDLE_FILES)
    return (folder / PIPELINES_FOLDER).is_dir() or any((folder / name).is_file() for name in markers)


def bundle_in(folder: Path) -> str | None:
    return next((name for name in BUNDLE_FILES if (folder / name).is_file()), None)


def bundle_file(root: Path, setting: str | None) -> str | None:
    """The file that the project's jobs come from. None if it has pipelines of its own instead."""
    if setting:
        return setting
    found = bundle_in(root)
    # A bundle may keep code in a folder named `pipelines`, so only what is written for Tocsin counts.
    has_own = found and (
        any((root / metadata_file(name)).is_file() for name in pipeline_folders(root))
        or any(speaks_of_pipelines(root / file) for file in python_files(root))
    )
    return None if has_own else found


def job_file(given: Path | None) -> str | None:
    """The file's name, if a bundle's or a job's file was given in place of a project's folder."""
    is_one = given and given.suffix.lower() in (".yml", ".yaml", ".json") and given.is_file()
    return given.name if given and is_one and given.name not in (SETTINGS_FILE, MAGE_SETTINGS_FILE) else None


def find_project(given: Path | None, advice: str = "Make one with `tocsin init DIR`.") -> Path:
    """The given folder, or else the project that the working directory is in."""
    start = releases.absolute(given or Path())
    if job_file(given):
        return start.parent
    for folder in [start] if given else [start, *start.parents]:
        if is_project(folder):
            return folder
    if start.is_file():
        raise NotFoundError(f"{start} is a file; give the folder of its project")
    # Mage is run from the folder above its project.
    below = sorted(file.parent for file in start.glob(f"*/{MAGE_SETTINGS_FILE}") if is_project(file.parent))
    if len(below) == 1:
        return below[0]
    if below:
        raise NotFoundError(
            f"{start} holds several projects; name one: {', '.join(each.name for each in below)}"
        )
    raise NotFoundError(
        f"{start} is not a project: it has no {SETTINGS_FILE}, no {PIPELINES_FOLDER} folder "
        f"and no {BUNDLE_FILES[0]}. {advice}"
    )


def pipeline_folders(root: Path) -> list[str]:
    try:
        with os.scandir(root / PIPELINES_FOLDER) as entries:
            names = [entry.name for entry in entries if entry.is_dir()]
    except (FileNotFoundError, NotADirectoryError):
        return []
    return sorted(filter(may_name_a_pipeline, names))


def python_file(stem: str) -> str:
    return f"{PIPELINES_FOLDER}/{stem}.py"


def python_files(root: Path) -> list[str]:
    """Those that may define pipelines."""
    try:
        with os.scandir(root / PIPELINES_FOLDER) as entries:
            stems = [entry.name[:-3] for entry in entries if entry.name.endswith(".py") and entry.is_file()]
    except (FileNotFoundError, NotADirectoryError):
        return []
    return [python_file(stem) for stem in sorted(stems) if may_name_a_pipeline(stem) and "." not in stem]


def speaks_of_pipelines(file: Path) -> bool:
    try:
        with open(file, "rb") as stream:
            text = stream.read(_MAX_PYTHON_BYTES)
    except OSError:
        return False
    for alias in set(_ALIAS.findall(text)):
        text = re.sub(rb"\b%s\." % alias, b"tocsin.", text)
    return bool(_OF_PIPELINES.search(text))


def is_pipeline_folder(root: Path, name: str) -> bool:
    return may_name_a_pipeline(name) and os.path.isdir(f"{root}/{PIPELINES_FOLDER}/{name}")


def may_name_a_pipeline(name: str) -> bool:
    return bool(name) and not name.startswith((".", "__")) and name.isprintable() and "/" not in name


def overrides_for(project: Path | None, **options: Any) -> dict[str, Any]:
    """The settings that a command line gives."""
    given = {"bundle": job_file(project)} | options
    return {name: value for name, value in given.items() if value is not None}
