"""What git ignores in a project, also in a copy of it that has no repository."""

import os
import re
import subprocess
from pathlib import Path, PurePath

from pathspec import GitIgnoreSpec

from tocsin.sources.code.repository import find_repository

_GIT_SECONDS = 30


class Ignoring:
    """Folders must be entered from the top down. A folder's path ends in a slash, and the root's is empty."""

    def __init__(self, root: str) -> None:
        self._root = root
        self._rules: dict[str, GitIgnoreSpec] = {}
        self.ask_git()

    def ask_git(self) -> None:
        """Only git knows the rules from outside the project, and the files that were added despite a rule."""
        listed = _matching_a_rule(self._root) if find_repository(self._root) else []
        self._ignored = {entry[2:] for entry in listed if entry.startswith("?")}
        self.is_all_ignored = "./" in self._ignored  # Then the project is no part of that repository.
        if self.is_all_ignored:
            self._ignored.clear()
        self.tracked = {entry[2:] for entry in listed if not entry.startswith("?")}
        self.with_tracked = {str(above) for file in self.tracked for above in PurePath(file).parents}

    def enter(self, path: str, folder: str) -> None:
        if (file := Path(folder, ".gitignore")).is_file():
            lines = file.read_text(encoding="utf-8-sig", errors="surrogateescape").splitlines()
            self._rules[path] = GitIgnoreSpec.from_lines(filter(_is_valid, lines))

    def ignores(self, path: str) -> bool:
        if path in self._ignored:
            return True
        for above in reversed(self._rules):  # The nearest file that speaks decides.
            if path.startswith(above):
                verdict = self._rules[above].check_file(path.removeprefix(above)).include
                if verdict is not None:
                    return verdict
        return False


def _is_valid(rule: str) -> bool:
    """To git, a malformed rule matches nothing."""
    try:
        GitIgnoreSpec.from_lines([rule])
    except (ValueError, re.error):
        return False
    return True


def _matching_a_rule(root: str) -> list[str]:
    listing = "git ls-files -z -t --cached --others --ignored --exclude-standard --directory"
    try:
        answer = subprocess.run(listing.split(), cwd=root, capture_output=True, timeout=_GIT_SECONDS)
    except FileNotFoundError:
        return []
    except subprocess.TimeoutExpired:
        raise TimeoutError(None, "git does not say which files it ignores", root) from None
    return os.fsdecode(answer.stdout).split("\0")[:-1]
