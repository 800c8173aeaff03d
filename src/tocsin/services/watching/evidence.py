"""What has come for a trigger, as it is stored: reading it, and passing it to a run."""

from dataclasses import dataclass
from typing import Any

from tocsin.model.conditions import Needs
from tocsin.model.data_trigger import MAX_FILES_PER_RUN, TableWatch
from tocsin.model.times import from_nanoseconds
from tocsin.rules import conditions, data_firing
from tocsin.rules.conditions import Evidence
from tocsin.rules.following import MAX_ENDINGS_PER_RUN
from tocsin.store import data_states, pending_files, run_endings
from tocsin.store.database import Connection
from tocsin.store.pending_files import PendingFile
from tocsin.store.run_endings import Ending


@dataclass(frozen=True)
class Handover:
    files: list[PendingFile]
    tables: list[TableWatch]
    endings: list[Ending]
    has_more: bool

    @property
    def reason(self) -> str:
        tables, upstreams = [each.name for each in self.tables], [each.pipeline for each in self.endings]
        return conditions.what_came(len(self.files), tables, upstreams)

    def event(self, needs: Needs) -> dict[str, Any]:
        """With a list, even an empty one, for each kind of thing that the trigger watches."""
        kinds = (
            ("files", needs.files, list(map(_file, self.files))),
            ("tables", needs.tables, list(map(_table, self.tables))),
            ("runs", needs.runs, list(map(_run, self.endings))),
        )
        return {key: listed for key, is_watched, listed in kinds if is_watched}


def evidence_of(connection: Connection, trigger_id: int, needs: Needs) -> Evidence:
    ready, held = [], []
    for need in needs.files:
        key = needs.key_of(need)
        if pending_files.has_any(connection, trigger_id, released=True, key=key):
            ready.append(need)
        elif need.wanted.marker and pending_files.has_any(connection, trigger_id, released=False, key=key):
            held.append(need)
    return Evidence(
        with_files=ready,
        before_marker=held,
        tables=data_states.table_watches_of(connection, trigger_id) if needs.tables else (),
        endings=run_endings.pending_kinds(connection, trigger_id) if needs.runs else (),
    )


def hand_over(connection: Connection, trigger_id: int, needs: Needs, evidence: Evidence) -> Handover:
    """For the run that is made in this transaction, which must then be given the endings."""
    files = []
    for need in needs.files:
        files += pending_files.take(connection, trigger_id, need.wanted.max_files_per_run, needs.key_of(need))
    if len(needs.files) > 1:  # Those that came for a condition which has been edited since.
        keys = [need.key for need in needs.files]
        files += pending_files.take(connection, trigger_id, MAX_FILES_PER_RUN, other_than=keys)
    tables = list(filter(conditions.has_changed, evidence.tables))
    for watch in tables:
        data_states.save_table_watch(connection, data_firing.handed_over(watch))
    endings = (
        run_endings.oldest_pending(connection, trigger_id, MAX_ENDINGS_PER_RUN + 1) if needs.runs else []
    )
    has_more = len(endings) > MAX_ENDINGS_PER_RUN or (
        bool(files) and pending_files.has_any(connection, trigger_id, released=True)
    )
    return Handover(files, tables, endings[:MAX_ENDINGS_PER_RUN], has_more)


def _file(file: PendingFile) -> dict[str, Any]:
    from tocsin.watch.locations import file_url  # On first use, like all that reads folders.

    return {
        "path": file.path,
        "url": file_url(file.location, file.path),
        "size": file.size,
        "modified_at": from_nanoseconds(file.modified_ns).isoformat(),
    }


def _table(watch: TableWatch) -> dict[str, Any]:
    return {
        "name": watch.name,
        "version": watch.version,
        "previous_version": watch.previous_version,
        "committed_at": watch.changed_at and watch.changed_at.isoformat(),
        "replaced": watch.was_replaced,
        "via": watch.via,
    } | {key: value for key, value in (watch.cursor or {}).items() if key in ("previous_cursor", "cursor")}


def _run(ending: Ending) -> dict[str, Any]:
    return {
        "id": ending.run_id,
        "pipeline": ending.pipeline,
        "status": ending.status.value,
        "execution_date": ending.execution_date.isoformat(),
        "finished_at": ending.finished_at.isoformat(),
    }
