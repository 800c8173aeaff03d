"""A project's files as they were at a git revision."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tocsin.model.errors import InvalidError


@contextmanager
def checked_out(root: Path, revision: str) -> Iterator[Path]:
    """A temporary copy of the project's folder. The repository and its index are left as they are."""
    with tempfile.TemporaryDirectory(prefix="tocsin-") as scratch:
        index, copy = Path(scratch, "index"), Path(scratch, "files")

        def git(*arguments: str) -> str:
            try:
                return subprocess.run(
                    ["git", "-C", root, *arguments],
                    env=os.environ | {"GIT_INDEX_FILE": str(index)},
                    capture_output=True,
                    text=True,
                    errors="replace",
                    check=True,
                ).stdout.removesuffix("\n")
            except FileNotFoundError:
                raise InvalidError.at("--diff", "needs git, which is not installed") from None
            except subprocess.CalledProcessError as error:
                raise InvalidError.at("--diff", f"git says: {error.stderr.strip()}") from None

        git("read-tree", "--end-of-options", revision)
        # Within a folder of the repository, git writes out that folder alone, under its whole path.
        git("checkout-index", "--all", "--ignore-skip-worktree-bits", f"--prefix={copy}/")
        (folder := copy / git("rev-parse", "--show-prefix")).mkdir(parents=True, exist_ok=True)
        yield folder
