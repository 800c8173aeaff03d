"""Projects that are deployed by swapping a link, such as `current -> releases/42`."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tocsin.model.errors import NotFoundError

_CURRENT, _RELEASES = "current", "releases"


@dataclass(frozen=True)
class Release:
    link: Path
    folder: Path  # The link's target, or another release beside that.
    below: Path  # From there to the project.

    @property
    def project(self) -> Path:
        return self.folder / self.below

    @property
    def is_conventional(self) -> bool:
        """Whether its names leave no doubt that the folders beside it are releases of the same project."""
        return self.link.name == _CURRENT or self.folder.parent.name == _RELEASES

    def others(self) -> list["Release"]:
        """Less those that another link beside ours names: they are another deployment's."""
        with suppress(OSError):
            taken = {self.folder, *(_real(each) for each in self.link.parent.iterdir() if each.is_symlink())}
            found = {each for each in self.folder.parent.iterdir() if not each.is_symlink()}
            return [Release(self.link, each, self.below) for each in sorted(found - taken)]
        return []


def release_link(path: Path) -> Path | None:
    """The link on a path that a deployment may swap. One that only leads to another disk is not such."""
    for link in filter(os.path.islink, (path, *path.parents)):
        target = _real(link)
        is_near = link == path or (link.parent != Path("/") and target.is_relative_to(_real(link.parent)))
        if (
            link.name == _CURRENT
            or _RELEASES in target.parts[-3:-1]
            or (is_near and link.name != target.name)
        ):
            return link
    return None


def release_of(root: Path) -> Release | None:
    """Whether it is reached through the link, or by its own path."""
    if link := release_link(root):
        return Release(link, _real(link), root.relative_to(link))
    for folder in (root, *root.parents):
        for link in filter(os.path.islink, (folder.parent / _CURRENT, folder.parent.parent / _CURRENT)):
            real, target = _real(folder), _real(link)
            if real == target or (real.parent == target.parent and real.parent.name == _RELEASES):
                return Release(link, real, root.relative_to(folder))
    return None


def absolute(given: Path) -> Path:
    """From the working directory as it was entered. The kernel knows only the release that it was then."""
    if given.is_absolute():
        return Path(os.path.abspath(given))
    entered = Path(os.environ.get("PWD", ""))
    link = release_link(entered) if entered.is_absolute() else None
    try:
        here = Path.cwd()
    except FileNotFoundError:
        if link is None:
            raise NotFoundError("the working directory has been deleted; go to the project again") from None
        return Path(os.path.normpath(entered / given))
    if ".." not in given.parts:
        if link and _is_in_a_release(here, link, entered.relative_to(link)):
            here = entered
        # A service manager sets no PWD.
        elif (release := release_of(here)) and release.folder == _real(release.link):
            here = release.link / release.below
    return Path(os.path.normpath(here / given))


def _is_in_a_release(folder: Path, link: Path, below: Path) -> bool:
    """PWD may be left from a parent process that was somewhere else."""
    releases = _real(link).parent
    return (
        folder.is_relative_to(releases)
        and folder != releases
        and (folder.relative_to(releases).parts[1:] == below.parts)
    )


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))
