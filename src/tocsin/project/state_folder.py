"""Where a project's state is kept: in its folder, unless that is read-only or is one release of many."""

import fcntl
import hashlib
import os
import shutil
from contextlib import suppress
from pathlib import Path

from tocsin.model.errors import ConflictError, TocsinError
from tocsin.project import layout
from tocsin.project.releases import Release, release_of
from tocsin.project.server_file import running_server

_DEFAULT, _BESIDE = ".tocsin", ".tocsin-"
_SIGNS_OF_USE = ("tocsin.db", "admin-token", "runs")


def state_folder(root: Path, state_dir: str | None) -> Path:
    """Where it is now. Nothing is made or moved."""
    return _places(root, state_dir)[0]


def make_state_folder(root: Path, state_dir: str | None) -> Path:
    """State that was left in a release is moved out of it, unless a server is still using it there."""
    folder, lasting = _places(root, state_dir)
    try:
        if folder != lasting and not running_server(folder):
            _move(folder, lasting)
            folder = lasting
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not any(folder.iterdir()):
            (folder / ".gitignore").write_text("*\n")
    except OSError as error:
        raise TocsinError(f"cannot keep state in {folder}: {error.strerror}; set state_dir") from None
    if folder == lasting and release_of(root):
        _point(root / _name(root, state_dir), folder)
    return folder


def _name(root: Path, state_dir: str | None) -> str:
    """From the project, if it is in there."""
    return os.path.expanduser(state_dir or _DEFAULT).removeprefix(f"{root}/")


def _was_used(folder: Path) -> bool:
    return any(os.path.exists(folder / name) for name in _SIGNS_OF_USE)


def _places(root: Path, state_dir: str | None) -> tuple[Path, Path]:
    """Where the state is, and where it belongs."""
    name = _name(root, state_dir)
    release = None if os.path.isabs(name) else release_of(root)
    if release is None:
        inside = root / name
        folder = inside if state_dir or os.path.lexists(inside) else _unless_read_only(inside, _outside(root))
        return folder, folder
    parts = [*release.below.parts, *(Path(name).parts if name != _DEFAULT else ())]
    beside = release.link.with_name("+".join([_BESIDE + release.link.name, *parts]))
    lasting = _unless_read_only(beside, _outside(release.link / release.below / (name if state_dir else "")))
    if os.path.lexists(lasting):
        return lasting, lasting
    own = (release.project / name).resolve()
    if own.is_relative_to(release.folder) or _is_another_links(own, lasting):
        return _left_behind(release, name, lasting) or lasting, lasting
    if os.path.islink(release.project / name) and not own.exists():
        raise TocsinError(
            f"the project's state was in {own}, which is gone; make that folder to start afresh"
        )
    return own, own  # The deployment has put it outside its releases.


def _is_another_links(folder: Path, lasting: Path) -> bool:
    """As when `staging` has run a release before `current` does."""
    return folder.name.startswith(_BESIDE) and folder.name != lasting.name


def _outside(root: Path) -> Path:
    home = Path(os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state"))
    return home / "tocsin" / f"{root.name}-{hashlib.sha256(os.fsencode(root)).hexdigest()[:12]}"


def _unless_read_only(usual: Path, outside: Path) -> Path:
    """Whichever exists is kept, so that a change of permissions never hides the history."""
    is_possible = os.path.lexists(usual) or os.access(usual.parent, os.W_OK)
    return usual if is_possible and not outside.exists() else outside


def _pipelines_in(project: Path) -> set[str]:
    """As far as the names of files tell."""
    return {*layout.pipeline_folders(project), *(Path(file).stem for file in layout.python_files(project))}


def _left_behind(release: Release, name: str, lasting: Path) -> Path | None:
    """The state in this release, or else in the one other release that has any."""

    def states_of(each: Release) -> list[Path]:
        used = [path.resolve() for path in (each.project / name, _outside(each.project)) if _was_used(path)]
        return [path for path in used if not _is_another_links(path, lasting)]

    if own := states_of(release):
        return own[0]
    ours = _pipelines_in(release.project)
    found = {
        path: other
        for other in release.others()
        for path in states_of(other)
        if release.is_conventional or ours & _pipelines_in(other.project)
    }
    if len(found) > 1 or (found and not release.is_conventional):
        raise ConflictError(
            f"{release.link} has no state, but folders beside its target have: {', '.join(map(str, found))}. "
            f"Move the one to go on with to {lasting}, or make that folder to start afresh."
        )
    return next(iter(found), None)


def _move(source: Path, target: Path) -> None:
    """It appears whole or not at all, and of two processes only one moves it."""
    target.parent.mkdir(parents=True, exist_ok=True)
    turn = os.open(target.parent, os.O_RDONLY)
    try:
        fcntl.flock(turn, fcntl.LOCK_EX)
        if target.exists():
            return
        try:
            source.rename(target)
        except OSError:  # Another file system, or a release that is read-only.
            draft = target.with_name(f"{target.name}.partial")
            shutil.rmtree(draft, ignore_errors=True)
            shutil.copytree(source, draft, symlinks=True)
            for file in filter(Path.is_file, draft.iterdir()):
                with file.open("rb") as copy:
                    os.fsync(copy.fileno())
            draft.rename(target)
            shutil.rmtree(source, ignore_errors=True)
        _point(source, target)
    finally:
        os.close(turn)


def _point(link: Path, folder: Path) -> None:
    """So that the state is found by a release's own path too, unless the release is read-only."""
    with suppress(OSError):
        link.symlink_to(os.path.relpath(folder.resolve(), link.parent.resolve()))
