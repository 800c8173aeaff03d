"""The folder that holds a run's logs and outputs."""

from __future__ import annotations

import contextlib
import os

_LEVELS_BELOW_STATE = 3  # runs/<database>/<run>


def make_folder_for(file: str, levels: int = _LEVELS_BELOW_STATE) -> None:
    """Never the state folder or above: a run must not bring back a project that was moved or deleted."""
    folder = os.path.dirname(file)
    if levels > 1 and not os.path.isdir(folder):
        make_folder_for(folder, levels - 1)
    with contextlib.suppress(FileExistsError):
        os.mkdir(folder)
