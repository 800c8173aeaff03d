"""`tocsin import-mage`: taking over the triggers and the history in a Mage server's database."""

from tocsin.core.context import Context
from tocsin.engine.loader.loader import ProjectSync
from tocsin.mage_import.history import RUNS_PER_BATCH, HistoryImport
from tocsin.mage_import.report import Report
from tocsin.mage_import.source.reader import opened
from tocsin.mage_import.source.records import MageTrigger
from tocsin.mage_import.triggers import TriggerImport
from tocsin.model.errors import InvalidError
from tocsin.store import pipelines, project_state


def import_mage(
    context: Context,
    address: str,
    *,
    repo_path: str | None = None,
    dry_run: bool = False,
    has_server: bool = False,
) -> Report:
    """Without a server to have done so, it reads the project's files first."""
    with opened(address) as source:
        found = source.triggers()
        if not has_server:
            ProjectSync(context, with_triggers=False).load_all(context.clock())
        with context.db.read() as connection:
            names, is_held = (
                set(pipelines.names(connection)),
                project_state.hold_reason(connection) is not None,
            )
        repo_path = _chosen_project(found, names, repo_path)
        triggers = TriggerImport(
            context, repo_path, is_held=is_held, dry_run=dry_run, reads_files=not has_server
        )
        results = triggers.take(found)
        history = HistoryImport(context, triggers.handling, dry_run)
        for batch in source.runs(RUNS_PER_BATCH):
            history.take(batch)
        return Report(
            dry_run, is_held, results, history.results, source.backfill_names(), source.secret_names()
        )


def _chosen_project(found: list[MageTrigger], pipelines: set[str], wanted: str | None) -> str | None:
    """Several projects may share a database, and a project that moved leaves its old triggers behind."""
    paths = sorted({each.repo_path for each in found if each.repo_path and each.pipeline in pipelines})
    if wanted is None and len(paths) <= 1:
        return None
    for path in paths:
        if wanted is not None and path.rstrip("/") == wanted.rstrip("/"):
            return path
    choices = ", ".join(paths) or "none"
    raise InvalidError.at(
        "--repo-path", f"name the Mage project to import; with these pipelines there are: {choices}"
    )
