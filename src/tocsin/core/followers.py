"""Telling the triggers that follow a pipeline of a run's end, in the transaction that ends it."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from tocsin.core.backfill_state import require_backfill
from tocsin.core.context import Context
from tocsin.core.crediting import Credits
from tocsin.core.recording import record
from tocsin.model.backfill import StepState
from tocsin.model.ledger import Ending
from tocsin.model.run import Origin, Run, RunStatus
from tocsin.model.trigger import Trigger
from tocsin.rules.triggers import run_after, timers
from tocsin.store.db.database import Connection
from tocsin.store.db.signals import send
from tocsin.store.inputs import run_endings
from tocsin.store.renames import names
from tocsin.store.runs import runs, steps
from tocsin.store.triggers import data_states


def tell_followers(
    context: Context,
    connection: Connection,
    run: Run,
    locked: Sequence[Trigger],
    now: datetime,
    skipped: Sequence[str],
) -> None:
    """Paused ones too: like any change, it waits until a run holds it."""
    followers = [(each, name) for each in locked if (name := _name_for(connection, each, run.pipeline))]
    if not followers:
        return
    family = [*runs.ancestors(connection, run), run]
    is_of_the_past = family[0].backfill_id is not None  # So it says nothing of other dates' data.
    ending = replace(ending_of(connection, family, now), skipped=tuple(skipped))
    is_for_all, planned = _left_to_triggers(connection, family)
    for trigger, upstream in followers:
        if not (trigger.definition and (state := data_states.get(connection, trigger.id))):
            continue
        if run.status is RunStatus.COMPLETED:
            run_endings.restore(connection, trigger.id, upstream, run.date, is_of_the_past)
        elif run.started_at:  # It may have left half-written data.
            run_endings.withdraw(connection, trigger.id, upstream, run.date, is_of_the_past)
        data_states.make_due(connection, trigger.id, now)
        counts = run_after.counts_for(trigger.definition, upstream, run.status)
        if trigger.id in planned or not (is_for_all and counts and run.has_downstream):
            continue
        if not (refusal := run_after.loop_refusal(trigger, run.pipeline, ending.causes)):
            heard = replace(ending, pipeline=upstream)
            credit = Credits(connection, trigger, state, now).of_ending(heard)
            run_endings.add(connection, trigger, heard, run, credit)
            data_states.save(connection, timers.changed(state, now))
        elif trigger.active:
            record(context, connection, trigger, refusal, now)
    send(connection, context.wakeups.scheduler)


def ending_of(connection: Connection, family: Sequence[Run], finished_at: datetime) -> Ending:
    """Of the last of these runs, each of which is the parent of the next."""
    run, causes = family[-1], {each.pipeline for each in family}
    if family[0].origin is not Origin.SCHEDULE:
        causes |= run_endings.causes_of(connection, family[0].id)
    return Ending(
        run_id=run.id,
        pipeline=run.pipeline,
        status=run.status,
        date=run.date,
        finished_at=finished_at,
        causes=tuple(sorted(causes)),
    )


def _left_to_triggers(connection: Connection, family: Sequence[Run]) -> tuple[bool, set[int | None]]:
    """Whether triggers are to follow the run at all, and those whose run for it is a step of a plan."""
    suspects = [each.id for each in family if each.backfill_id or each.retries]
    own = steps.in_progress_with(connection, suspects) if suspects else []
    if not own:
        return family[0].backfill_id is None, set()
    if not all(require_backfill(connection, step.backfill_id).request.downstream for step in own):
        return False, set()
    if family[-1].status is not RunStatus.COMPLETED:
        return True, set()
    below = (each for step in own for each in steps.numbered(connection, step.backfill_id, step.downstream))
    return True, {each.trigger_id for each in below if each.state in (StepState.WAITING, StepState.HELD_BACK)}


def _name_for(connection: Connection, trigger: Trigger, pipeline: str) -> str | None:
    """The name under which the trigger follows that pipeline, if it does. Its file may have a former one."""
    upstreams = trigger.definition.needs.upstreams if trigger.definition else ()
    if pipeline in upstreams:
        return pipeline
    return next((name for name in upstreams if names.current(connection, name) == pipeline), None)
