"""Who did what to a run, as the audit log has it."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from tocsin.model.access import Action, AuditEntry
from tocsin.model.run import Run
from tocsin.store.access import audit
from tocsin.store.db.database import Connection
from tocsin.store.runs import attempts


def of_runs(connection: Connection, shown: Sequence[Run]) -> dict[int, dict[str, Any]]:
    """By run, the fields `started_by`, `marked` and `actions` of its view."""
    of_backfill = defaultdict(list)
    for run in (each for each in shown if each.backfill_id):
        of_backfill[run.backfill_id].append(run.id)
    entries: dict[int, list[AuditEntry]] = {run.id: [] for run in shown}
    for entry in audit.about(connection, entries, list(filter(None, of_backfill))):
        for run_id in [entry.run_id] if entry.run_id else of_backfill[entry.backfill_id]:
            entries[run_id].append(entry)
    return {
        run_id: {
            "started_by": next((each.actor for each in own if each.action == Action.STARTED), None),
            "marked": _marked(connection, run_id)
            if any(each.action == Action.MARKED for each in own)
            else [],
            "actions": [vars(each) | {"details": _details(each)} for each in own],
        }
        for run_id, own in entries.items()
    }


def _marked(connection: Connection, run_id: int) -> list[str]:
    """Less those that a retry has run again."""
    tried = attempts.of_run(connection, run_id)
    return [each.block for each in tried if "marked" in (each.summary or {}) and not each.superseded]


def _details(entry: AuditEntry) -> dict[str, Any]:
    return {key: each["old"] if each["new"] is None else each["new"] for key, each in entry.changes.items()}
