"""Where things are in a project."""

import hashlib
import os
from pathlib import Path

from tocsin.model.errors import NotFoundError

SETTINGS_FILE = "tocsin.yaml"
PIPELINES_FOLDER = "pipelines"


def metadata_file(pipeline: str) -> str:
    return f"{PIPELINES_FOLDER}/{pipeline}/metadata.yaml"


def triggers_file(pipeline: str) -> str:
    return f"{PIPELINES_FOLDER}/{pipeline}/triggers.yaml"


def is_project(folder: Path) -> bool:
    return (folder / SETTINGS_FILE).is_file() or (folder / PIPELINES_FOLDER).is_dir()


def find_project(given: Path | None, advice: str = "Make one with `tocsin init DIR`.") -> Path:
    """The given folder, or else the project that the working directory is in."""
    start = Path(os.path.abspath(given or "."))
    for folder in [start] if given else [start, *start.parents]:
        if is_project(folder):
            return folder
    raise NotFoundError(
        f"{start} is not a project: it has no {SETTINGS_FILE} and no {PIPELINES_FOLDER} folder. {advice}"
    )


def pipeline_folders(root: Path) -> list[str]:
    try:
        with os.scandir(root / PIPELINES_FOLDER) as entries:
            names = [entry.name for entry in entries if entry.is_dir()]
    except (FileNotFoundError, NotADirectoryError):
        return []
    return sorted(name for name in names if not name.startswith((".", "__")) and name.isprintable())


def is_moving_in(root: Path) -> bool:
    """Whether the folder is another scheduler's project, which may still be running its triggers."""
    return (root / "metadata.yaml").is_file() and not (root / SETTINGS_FILE).exists()


def state_folder(root: Path, state_dir: str | None) -> Path:
    """`.tocsin`, unless a setting moves it or the project is read-only."""
    if state_dir:
        return root / os.path.expanduser(state_dir)
    inside = root / ".tocsin"
    home = Path(os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state"))
    outside = home / "tocsin" / f"{root.name}-{hashlib.sha256(os.fsencode(root)).hexdigest()[:12]}"
    # Whichever exists is kept, so that a change of permissions never hides the history.
    return inside if inside.exists() or (os.access(root, os.W_OK) and not outside.exists()) else outside
