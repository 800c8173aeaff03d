"""A backfill's slots, how far other runs cover them, and opening it again."""

from dataclasses import replace

from tocsin.model.backfill import Backfill
from tocsin.model.errors import NotFoundError
from tocsin.model.pipeline import Pipeline
from tocsin.model.run import Run, RunStatus
from tocsin.rules.runs.backfills import Range, range_of
from tocsin.rules.runs.coverage import Coverage, coverage_of
from tocsin.rules.triggers.timetable import TICK
from tocsin.store.db.database import Connection
from tocsin.store.inputs import slot_runs
from tocsin.store.retention import pruned
from tocsin.store.runs import backfills


def require_backfill(connection: Connection, backfill_id: int) -> Backfill:
    if (backfill := backfills.get(connection, backfill_id)) is None:
        raise NotFoundError(f"there is no backfill {backfill_id}")
    return backfill


def slots_of(backfill: Backfill) -> Range:
    return range_of(backfill.request, backfill.definition, backfill.anchor)


def coverage(connection: Connection, backfill: Backfill, pipeline: Pipeline, slots: Range) -> Coverage:
    last, span = slots.end, None
    if backfill.request.only_missing and (following := slots.schedule.next_after(last)):
        last = following - TICK  # Shorter slots may add up to the last one.
    history = slot_runs.between(connection, backfill.pipeline, slots.start, last)
    if backfill.request.only_missing:  # In this order: a run that is pruned meanwhile is in one of the two.
        span = pruned.span(connection, backfill.pipeline, None)
    return coverage_of(backfill, pipeline, slots, history, span)


def reopen_for_run(connection: Connection, run: Run) -> None:
    """When one of a finished backfill's runs is retried, the backfill's result is open again."""
    backfill = backfills.get(connection, run.backfill_id) if run.backfill_id else None
    if backfill and backfill.status in (RunStatus.COMPLETED, RunStatus.FAILED):
        backfills.save(connection, reopened(backfill))


def reopened(backfill: Backfill) -> Backfill:
    return replace(backfill, status=RunStatus.RUNNING, reason=None, finished_at=None)
