"""A backfill's slots, how far other runs cover them, and opening it again."""

from collections.abc import Collection
from dataclasses import replace

from tocsin import schedules
from tocsin.model.access import ADMIN, Action
from tocsin.model.backfill import Backfill, StepState
from tocsin.model.errors import NotFoundError
from tocsin.model.pipeline import Pipeline
from tocsin.model.run import Run, RunDate, RunStatus
from tocsin.model.trigger import Trigger
from tocsin.rules.runs.backfills import Range, range_of
from tocsin.rules.runs.coverage import Coverage, coverage_of
from tocsin.rules.triggers.timetable import TICK
from tocsin.store.access import audit
from tocsin.store.db.database import Connection
from tocsin.store.inputs import slot_runs
from tocsin.store.retention import pruned
from tocsin.store.runs import backfills, steps
from tocsin.store.triggers import triggers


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


def is_missing(connection: Connection, backfill: Backfill, pipeline: Pipeline, date: RunDate) -> bool:
    """For one slot of a backfill that has steps. Without `only_missing`, any slot is."""
    if not backfill.request.only_missing:
        return True
    slot = date.execution_date
    length = max(1, int(((date.next_slot or slot) - slot).total_seconds()))
    one = Range(schedules.periodic(length, "second", slot, "UTC"), slot, slot, date.zone, False)
    found = coverage(connection, backfill, pipeline, one)
    return not (slot in found.done or found.is_unknown(slot))


def trigger_of(connection: Connection, backfill: Backfill) -> Trigger | None:
    """As it was defined when the backfill was made, even if it has since been deleted."""
    trigger_id, definition = backfill.request.trigger_id, backfill.definition
    if trigger_id is None or definition is None:
        return None
    trigger = triggers.get(connection, trigger_id) or Trigger(
        id=trigger_id, pipeline=backfill.pipeline, name=definition.name, token="", created_at=backfill.anchor
    )
    return replace(trigger, definition=definition)


def starter_of(connection: Connection, backfill: Backfill) -> str:
    """Who has last started or retried it."""
    entries = reversed(audit.about(connection, (), [backfill.id]))
    return next((each.actor for each in entries if each.action in (Action.STARTED, Action.RETRIED)), ADMIN)


def reopen_for_run(connection: Connection, run: Run) -> None:
    """When one of a finished backfill's runs is retried, the backfill's result is open again."""
    reopen_for_runs(connection, [run.id])


def reopen_for_runs(connection: Connection, run_ids: Collection[int], with_plans: bool = True) -> bool:
    """The same, also for runs that are superseded. A plan goes on with what those had held back.

    Says whether any backfill is concerned.
    """
    if not run_ids:
        return False
    failed = steps.failed_with(connection, run_ids) if with_plans else []
    plans = {step.backfill_id for step in failed}
    concerned = backfills.lock(connection, plans | backfills.plain_ones_of(connection, run_ids))
    for backfill in (each for each in concerned if each.status is not RunStatus.CANCELLED):
        for step in (each for each in failed if each.backfill_id == backfill.id):
            steps.save(connection, replace(step, state=StepState.STARTED, reason=None))
        if backfill.has_steps:
            steps.release_held_back(connection, backfill.id)
        if backfill.status.ended:
            backfills.save(connection, reopened(backfill))
    return bool(concerned)


def reopen_for_superseded(connection: Connection, earlier: Collection[int], by: Run) -> None:
    """A plan that takes over from another leaves that one closed until it has ended itself."""
    reopen_for_runs(connection, earlier, with_plans=not steps.in_progress_with(connection, [by.id]))


def reopened(backfill: Backfill) -> Backfill:
    return replace(backfill, status=RunStatus.RUNNING, reason=None, finished_at=None)
