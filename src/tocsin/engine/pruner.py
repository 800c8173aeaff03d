"""Removes the history that `retention` no longer keeps, and tallies the rest, a small batch at each step."""

import logging
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from tocsin.core.context import Context
from tocsin.core.trigger_changes import delete_pruned
from tocsin.engine import retention_delay
from tocsin.model.errors import TocsinError
from tocsin.model.operating import RetentionSettings
from tocsin.rules import words
from tocsin.rules.runs import retention
from tocsin.rules.runs.retention import Limits, PastRun, Policy
from tocsin.store.db.database import Connection
from tocsin.store.retention import old_records, old_runs, pruned
from tocsin.store.runs import run_totals

log = logging.getLogger(__name__)

BATCH = 200
TALLY_BATCH = 5000
AFTER_START = timedelta(seconds=2)  # The runs that a restart resumes go first.
BETWEEN_PASSES = timedelta(minutes=10)
BETWEEN_BATCHES = timedelta(milliseconds=50)  # Other writers go first.
_FILES_TIME_PER_STEP = timedelta(seconds=1)

Batches = Iterator[None]  # Each `yield` ends a step. No transaction is open across one.


class Pruner:
    """Any number of nodes may prune at once: whoever comes second finds the rows gone."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._settings = context.settings.retention
        self._pass: Batches | None = None
        self._due_at = context.clock() + AFTER_START
        self._removed = 0
        self._files_failure: Exception | None = None
        retention_delay.begin(context)

    def step(self, now: datetime) -> datetime | None:
        if self._settings != self._context.settings.retention:
            self._settings, self._pass, self._due_at = self._context.settings.retention, None, now
        if retention_delay.is_suspended(self._context):
            self._pass, self._due_at = None, now
            return None
        if now < self._due_at <= now + BETWEEN_PASSES:
            return self._due_at
        batches, self._pass = self._pass or self._whole_pass(self._settings, now), None
        try:
            next(batches)
        except StopIteration:
            self._due_at = now + BETWEEN_PASSES
        else:
            self._pass, self._due_at = batches, self._context.clock() + BETWEEN_BATCHES
        return self._due_at

    def _whole_pass(self, settings: RetentionSettings, now: datetime) -> Batches:
        self._removed, self._files_failure = 0, None
        # First what a crash has left, and even if retention has been turned off since.
        yield from self._delete_files()
        if (policy := retention_delay.policy_in_force(self._context, settings, now)) and settings.is_on:
            for pipeline in self._pipelines():
                yield from self._prune_runs(pipeline, policy, now)
                yield
            for records in old_records.HISTORY:
                yield from self._prune_records(records, policy.history_begins())
            for records in old_records.LONG_LIVED:
                yield from self._prune_records(records, policy.records_begin())
        while delete_pruned(self._context, now):
            yield
        yield from self._prune_graphs()
        self._context.code.prune(self._context.db)
        yield
        yield from self._tally()
        if self._removed:
            log.info("Retention removed %s", words.counted(self._removed, "run"))
        if self._files_failure:
            log.warning(
                "Retention cannot delete some runs' files, and will try again: %s", self._files_failure
            )

    def _pipelines(self) -> Iterator[str]:
        name = ""
        while True:
            with self._context.db.read() as connection:
                following = old_runs.pipeline_after(connection, name)
            if following is None:
                return
            yield (name := following)

    def _prune_runs(self, pipeline: str, policy: Policy, now: datetime) -> Batches:
        db, settings, after = self._context.db, policy.settings, 0
        with db.read() as connection:
            surplus = settings.max_runs and old_runs.last_surplus_id(connection, pipeline, settings.max_runs)
        limits = Limits(policy.runs_begin(), surplus)
        while True:
            with db.read() as connection:
                page = old_runs.oldest(connection, pipeline, after, BATCH)
                if not any(map(limits.may_reach, page)):
                    return
                prunable, after = _prunable(connection, page, limits, now)
            if prunable:
                with db.write() as connection:
                    if not old_runs.are_unchanged(connection, prunable):
                        return  # Another node is at work here, or a run was retried. The next pass sees.
                    pruned.remember(connection, prunable, now)
                    run_totals.mark_pruned(connection, prunable)
                    old_runs.delete(connection, prunable)
                self._removed += len(prunable)
                if not self._files_failure:  # Else each batch would try all that failed before it.
                    yield from self._delete_files()
            yield

    def _prune_records(self, records: old_records.Records, before: datetime) -> Batches:
        db, after = self._context.db, 0
        while True:
            with db.read() as connection:
                if not (page := records.page(connection, before, after, BATCH)):
                    return
                expired, after = records.expired(connection, page, before), page[-1]
            if expired:
                with db.write() as connection:
                    records.delete(
                        connection, records.expired(connection, expired, before), self._context.clock()
                    )
            yield

    def _prune_graphs(self) -> Batches:
        while True:
            with self._context.db.read() as connection:
                if not (unused := old_records.unused_graphs(connection, BATCH)):
                    return
            with self._context.db.write() as connection:
                old_records.delete_graphs_if_unused(connection, unused)
            yield

    def _tally(self) -> Batches:
        while True:
            with self._context.db.read() as connection:
                if not (until := run_totals.batch_end(connection, TALLY_BATCH)):
                    return
            with self._context.db.write() as connection:
                run_totals.tally(connection, until)
            yield

    def _delete_files(self) -> Batches:
        """A run is struck off the list only once its files are gone, so a crash leaves none behind."""
        context, after = self._context, 0
        while True:
            with context.db.read() as connection:
                if not (run_ids := pruned.with_files_left(connection, after, BATCH)):
                    break
            gone, until = [], context.clock() + _FILES_TIME_PER_STEP
            for after in run_ids:
                try:
                    context.files.delete_run(after)
                    gone.append(after)
                except (OSError, TocsinError) as error:
                    self._files_failure = error
                if context.clock() > until:
                    break
            if not gone and context.clock() > until:
                break  # The storage does not answer.
            with context.db.write() as connection:
                pruned.files_are_gone(connection, gone)
            yield


def _prunable(
    connection: Connection, page: Sequence[PastRun], limits: Limits, now: datetime
) -> tuple[list[PastRun], int]:
    """The runs to delete, and the id up to which the page has been dealt with."""
    roots = [run for run in page if run.parent_run_id is None and limits.may_reach(run)]
    families, size, until = [], 0, page[-1].id
    for family in old_runs.families(connection, roots):
        families.append(family)
        if (size := size + len(family)) >= BATCH:
            until = family[0].id
            break
    needed = old_runs.in_use(connection, [run for family in families for run in family])
    families = [family for family in families if retention.may_prune(family, limits, needed, now)]
    for pipeline in {run.pipeline for family in families for run in family}:
        history = old_runs.landing_history(connection, pipeline)
        families = [family for family in families if history.isdisjoint(run.id for run in family)]
    return [run for family in families for run in family], until
