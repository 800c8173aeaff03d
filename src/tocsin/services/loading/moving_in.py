"""Whether a project starts on hold, and what `validate` says about that."""

import os
from pathlib import Path

from tocsin.model.errors import Problem
from tocsin.model.settings import Settings
from tocsin.project import layout
from tocsin.store import facts
from tocsin.store.database import Connection

MOVING_IN = "the project came from another scheduler and is on hold until `tocsin release`"
_AS_ASKED = "the project is on hold (start_held) until `tocsin release`"


def first_hold(root: Path, settings: Settings) -> str | None:
    """The reason for which a new database is on hold."""
    if settings.start_held is not None:
        return _AS_ASKED if settings.start_held else None
    is_untouched = not (root / layout.SETTINGS_FILE).exists()
    return MOVING_IN if is_untouched and layout.is_foreign(root, settings.bundle) else None


def hold_other_jobs(
    connection: Connection, root: Path, settings: Settings, file: str, target: str | None
) -> None:
    """A release was for the jobs of then. One given for `dev` must not let `prod` fire."""
    jobs = os.path.normpath(file) + (f", target {target}" if target else "")
    earlier = facts.ensure(connection, "jobs", jobs)
    if earlier != jobs:
        facts.put(connection, "jobs", jobs)
        if first_hold(root, settings) and not facts.hold_reason(connection):
            reason = f"the project last ran {earlier}, and is on hold again until `tocsin release`"
            facts.set_hold(connection, reason)


def advice(root: Path, settings: Settings, problems: list[Problem]) -> str | None:
    """Writing tocsin.yaml, which many messages ask for, must not lift the hold unnoticed."""
    if settings.start_held is not None or not layout.is_foreign(root, settings.bundle):
        return None
    if not settings.db and layout.state_folder(root, settings.state_dir).exists():
        return None  # The first start is over.
    file = layout.SETTINGS_FILE
    if (root / file).exists():
        return (
            f"with a {file}, triggers fire from the first start; "
            "add `start_held: true` to it to wait for `tocsin release`, or `start_held: false`"
        )
    if any(file in problem.message for problem in problems):
        return f"put `start_held: true` in the {file} that you write, or triggers fire from the first start"
    return None
