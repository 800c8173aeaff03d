"""Copying Mage's runs, a bounded batch to a transaction, so that a running server's writes go between."""

from dataclasses import replace

from tocsin.core import enqueue
from tocsin.core.context import Context
from tocsin.mage_import.report import RunResults
from tocsin.mage_import.source import translation
from tocsin.mage_import.source.records import MageRun
from tocsin.mage_import.source.translation import attempts_of
from tocsin.mage_import.triggers import Handling
from tocsin.model.errors import ConflictError, NotFoundError
from tocsin.model.ledger import InputState
from tocsin.model.run import Attempt, Run, RunStatus
from tocsin.rules.ledger import slot_of
from tocsin.store import imports, pipelines
from tocsin.store.db.database import Connection
from tocsin.store.imports import ImportedRun
from tocsin.store.inputs import ledger
from tocsin.store.runs import runs

RUNS_PER_BATCH = 200
_ENDING = ("status", "reason", "sla_missed", "started_at", "finished_at")


class HistoryImport:
    def __init__(self, context: Context, handling: dict[int, Handling], dry_run: bool) -> None:
        self._context = context
        self._handling = handling
        self._dry_run = dry_run
        self._targets: dict[str, enqueue.Runnable | str] = {}
        self.results = RunResults()

    def take(self, batch: list[MageRun]) -> None:
        with self._context.db.read() as connection:
            known = imports.runs_among(connection, [old.source_key for old in batch])
            drafts = [
                (old, run)
                for old in batch
                if (run := self._draft(connection, old, known.get(old.source_key)))
            ]
        if drafts and not self._dry_run:
            with self._context.db.write() as connection:
                _store(connection, drafts)

    def _draft(self, connection: Connection, old: MageRun, earlier: ImportedRun | None) -> Run | None:
        """Counts the run. None if there is nothing to write for it."""
        results, handling = self.results, self._handling.get(old.trigger_id or -1)
        if earlier and not (translation.has_ended(old) and _awaits_its_end(connection, earlier)):
            results.unchanged += 1
            return None
        target = self._target(connection, old.pipeline)
        if isinstance(target, str):
            results.left[target] += 1
            return None
        if handling and handling.why_left:
            results.left[handling.why_left] += 1
            return None
        if earlier:
            results.updated += 1
        else:
            results.imported += 1
            results.unfinished += not translation.has_ended(old)
        trigger, name = (handling.trigger, handling.name) if handling else (None, None)
        return translation.run_of(old, trigger, name, target.graph_id, target.pipeline)

    def _target(self, connection: Connection, pipeline: str) -> enqueue.Runnable | str:
        if pipeline not in self._targets:
            try:
                self._targets[pipeline] = enqueue.runnable(connection, pipeline)
            except (ConflictError, NotFoundError) as error:
                self._targets[pipeline] = str(error)
        return self._targets[pipeline]


def _awaits_its_end(connection: Connection, earlier: ImportedRun) -> Run | None:
    """The stored run, if it had not ended in Mage and nobody has retried it here."""
    run = runs.get(connection, earlier.run_id, with_event=False) if earlier.was_unfinished else None
    return run if run and run.retries == 0 else None


def _store(connection: Connection, drafts: list[tuple[MageRun, Run]]) -> None:
    known = imports.runs_among(connection, [old.source_key for old, _ in drafts])  # Again, under the lock.
    marks: list[ImportedRun] = []
    tried: list[Attempt] = []
    for old, draft in drafts:
        if earlier := known.get(old.source_key):
            run = _awaits_its_end(connection, earlier)
            run = run and runs.update(connection, run, **{key: getattr(draft, key) for key in _ENDING})
        else:  # Mage's retry is a second run of the same slot.
            run = runs.insert(connection, draft) or runs.insert(connection, replace(draft, key=None))
        if run and run.is_dated:  # What failed in Mage is not owed here.
            slot = slot_of(run, pipelines.graph(connection, run.graph_id))
            ledger.forget_slot(connection, run.id)
            state = InputState.DONE if run.status is RunStatus.COMPLETED else InputState.DISMISSED
            ledger.add(connection, replace(slot, state=state))
        if run:
            marks.append(ImportedRun(old.source_key, run.id, not translation.has_ended(old)))
            tried += attempts_of(old, run.id, pipelines.graph(connection, run.graph_id))
    imports.save_runs(connection, marks, tried)
