"""Whether a project starts on hold."""

import os
import re
from contextlib import suppress
from pathlib import Path

from tocsin.model.settings import Settings
from tocsin.project import layout, yaml_file
from tocsin.store import project_state
from tocsin.store.db.database import Connection

FROM_ELSEWHERE = "the project came from another scheduler and is on hold until `tocsin release`"
LOST_DATABASE = (
    "the project has had another database, and is on hold with this new one until `tocsin release`"
)
_AS_ASKED = "the project is on hold (start_held) until `tocsin release`"
_MAGE_BLOCK = re.compile(
    r"(?m)^[^#\n]*?\b(all_upstream_blocks_executed|downstream_blocks|executor_type"
    r"|type(?=\W{1,20}(data_loader|transformer|data_exporter|custom|sensor|dbt)\b))[\"']?:"
)


def first_hold(root: Path, settings: Settings) -> str | None:
    """The reason for which a new database is on hold."""
    if settings.start_held is not None:
        return _AS_ASKED if settings.start_held else None
    return FROM_ELSEWHERE if _is_foreign(root, settings) else None


def _is_foreign(root: Path, settings: Settings) -> bool:
    """Whether the folder is another scheduler's project, which may still be running its triggers."""
    if (root / layout.MAGE_SETTINGS_FILE).is_file() or layout.bundle_file(root, settings.bundle):
        return True
    for name in layout.pipeline_folders(root):
        # By its text, so that a file with an error counts too.
        with suppress(yaml_file.UnreadableError):
            if _MAGE_BLOCK.search(yaml_file.read_text(root, layout.metadata_file(name)) or ""):
                return True
    return False


def hold_other_jobs(
    connection: Connection, root: Path, settings: Settings, file: str, target: str | None
) -> None:
    """A release was for the jobs of then. One given for `dev` must not let `prod` fire."""
    jobs = os.path.normpath(file) + (f", target {target}" if target else "")
    earlier = project_state.ensure(connection, "jobs", jobs)
    if earlier != jobs:
        project_state.put(connection, "jobs", jobs)
        if first_hold(root, settings) and not project_state.hold_reason(connection):
            reason = f"the project last ran {earlier}, and is on hold again until `tocsin release`"
            project_state.set_hold(connection, reason)
