"""Starting, cancelling and retrying runs on request."""

import hmac
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from tocsin.core import admission, audit, enqueue, ledger_entries, recording
from tocsin.core.backfill_state import reopen_for_run
from tocsin.core.context import Context
from tocsin.core.run_lifecycle import cancel_family, requeue, require_run
from tocsin.core.trigger_changes import require_definition, require_trigger
from tocsin.model.access import ADMIN, Subject, digest_of
from tocsin.model.errors import (
    ConflictError,
    InvalidError,
    NotFoundError,
    QueueFullError,
    TocsinError,
    UnauthorizedError,
    suggestion,
)
from tocsin.model.ledger import InputKind
from tocsin.model.pipeline import OnLimit
from tocsin.model.requests import DismissRequest, RetryRequest, RetryScope, RunOptions, RunRequest
from tocsin.model.run import UNFINISHED, Origin, Run, RunStatus, queue_of, trigger_queue
from tocsin.model.trigger import Decision, Outcome, Trigger, TriggerType
from tocsin.model.webhook import Signature, SignatureNeededError
from tocsin.rules.runs import admission as limits
from tocsin.rules.runs.new import RunOrder, date_on_request
from tocsin.rules.triggers.calendars import closure_at
from tocsin.store import imports, pipelines
from tocsin.store.db.database import Connection, after_commit
from tocsin.store.inputs import ledger
from tocsin.store.retention import pruned
from tocsin.store.runs import runs
from tocsin.store.triggers import data_states, triggers

SKIPPED = "skipped: "  # Begins the reason of a run that was made only to be skipped.


def start_manual(
    context: Context, request: RunRequest, key: str | None = None, on_limit: OnLimit | None = OnLimit.WAIT
) -> Run:
    """`on_limit` is for when the pipeline's runs are at their limit. None leaves it to the pipeline."""
    now = context.clock()
    with context.db.write() as connection:
        queue = queue_of(request.pipeline, Origin.MANUAL, None)
        if key and (earlier := runs.by_key(connection, queue, Origin.MANUAL, key)):
            return earlier
        pruned.refuse_used_key(connection, queue, Origin.MANUAL, key)
        # Triggers go on with the last good definition, but someone who has just edited wants the edit.
        if (row := pipelines.get(connection, request.pipeline)) and row.error:
            raise ConflictError(f"pipeline '{row.name}' is invalid: {row.error}")
        run = _create(
            context, connection, request.pipeline, _order(Origin.MANUAL, request, now, key=key), now
        )
        return run if on_limit is OnLimit.WAIT else _skipped_at_limit(connection, run, on_limit, now)


def run_once(context: Context, trigger_id: int, options: RunOptions) -> Run:
    """With the trigger's variables and settings, whether it is enabled or not. Its cursor does not move."""
    now = context.clock()
    with context.db.write() as connection:
        trigger = require_trigger(connection, trigger_id)
        require_definition(trigger)
        run = _create(
            context, connection, trigger.pipeline, _order(Origin.MANUAL, options, now, trigger=trigger), now
        )
        recording.record(
            context, connection, trigger, Decision(Outcome.FIRED, "run once, on request", run_id=run.id), now
        )
        return run


def authenticate(connection: Connection, trigger_id: int, token: str) -> Trigger:
    trigger = triggers.get(connection, trigger_id)
    if trigger and hmac.compare_digest(token.encode(errors="replace"), trigger.token.encode()):
        return trigger
    # An alias may have the id of another trigger, so the token says which is meant.
    for alias in imports.aliases_for(connection, trigger_id, digest_of(token)):
        meant = triggers.get(connection, alias.trigger_id)
        if meant and digest_of(meant.token) == alias.own_token_digest:
            return meant
    if trigger or imports.has_alias(connection, trigger_id):
        raise UnauthorizedError("token: wrong token for this trigger")
    raise NotFoundError(f"there is no trigger {trigger_id}")


def start_by_api(
    context: Context,
    trigger_id: int,
    token: str,
    options: RunOptions,
    event: dict[str, Any],
    key: str | None,
    passed: Signature | None = None,
) -> Run:
    """When this returns, the run is on disk. A refusal is recorded as a decision before it is raised."""
    now = context.clock()

    def store(connection: Connection) -> Run | TocsinError:
        trigger = authenticate(connection, trigger_id, token)
        if trigger.definition and trigger.definition.signature not in (None, passed):
            raise SignatureNeededError("signature: the trigger's has just changed; send the request again")
        if key and (earlier := runs.by_key(connection, trigger_queue(trigger.id), Origin.API, key)):
            if passed:
                repeat = Decision(Outcome.SKIPPED, "a delivery came again, and already has its run")
                recording.record(context, connection, trigger, repeat, now, from_anyone=True)
            return earlier
        pruned.refuse_used_key(connection, trigger_queue(trigger.id), Origin.API, key)
        order = _order(Origin.API, options, now, trigger=trigger, key=key, event=event)
        try:
            target = target_of_request(context, connection, trigger, TriggerType.API)
            admission.require_room_for_key(context, connection, target, order)
        except (ConflictError, QueueFullError) as refusal:
            recording.record(context, connection, trigger, Decision(Outcome.SKIPPED, str(refusal)), now)
            return refusal
        run = enqueue.create_run(context, connection, target, order, now)
        assert run is not None
        fired = Decision(Outcome.FIRED, "API request", run_id=run.id)
        recording.record(context, connection, trigger, fired, now)
        return run

    if isinstance(outcome := context.errands.write(store), TocsinError):
        raise outcome
    return outcome


def cancel(context: Context, run_id: int) -> Run:
    with context.db.write() as connection:
        run = require_run(connection, run_id)
        if run.status in (RunStatus.COMPLETED, RunStatus.FAILED):
            raise ConflictError(f"run {run_id} has already {run.status}")
        cancel_family(context, connection, run, "cancelled on request", context.clock())
        return require_run(connection, run_id)


def abort(context: Context, run_id: int) -> None:
    """Cancel whatever is left of a run's family, even if the run itself has ended."""
    with context.db.write() as connection:
        cancel_family(
            context,
            connection,
            require_run(connection, run_id),
            "its command was interrupted",
            context.clock(),
        )


def retry(context: Context, run_id: int, request: RetryRequest) -> Run:
    """The run keeps its id, execution date, variables and event. Earlier attempts keep their logs.

    If later runs have taken over a part of its data, it starts afresh with the rest.
    """
    with context.db.write() as connection:
        run = require_run(connection, run_id)
        if not run.status.ended:
            raise ConflictError(f"run {run_id} is still {run.status}; cancel it first")
        target = enqueue.runnable(connection, run.pipeline)
        blocks = target.pipeline.by_name
        if request.from_block is not None:
            if request.from_block not in blocks:
                hint = suggestion(request.from_block, blocks)
                raise InvalidError.at("from_block", f"no block is named {request.from_block!r:.100}{hint}")
            redo = {request.from_block}
        elif run.status is RunStatus.COMPLETED and request.blocks is RetryScope.FAILED:
            raise ConflictError(f"run {run_id} completed: no block of it failed")
        else:
            redo = set(blocks) if run.status is RunStatus.COMPLETED else set()
        if run.retries == 0 and imports.is_imported(connection, run.id):
            if request.from_block is not None or request.blocks is RetryScope.FAILED:
                raise ConflictError(f"run {run_id} was imported without its outputs; retry all of its blocks")
            redo = set(blocks)
        if not request.force:
            if refusal := ledger_entries.refusal_of_retry(connection, run):
                raise ConflictError(refusal)
            if (event := ledger_entries.without_superseded_data(connection, run)) is not None:
                run, redo = runs.update(connection, run, event=event), set(blocks)
        admission.require_queue_room(context, connection, run.pipeline)
        reopen_for_run(connection, run)
        return requeue(
            context,
            connection,
            run,
            target,
            set(blocks) if request.blocks is RetryScope.ALL else redo,
            context.clock(),
        )


def dismiss(context: Context, run_id: int, actor: str = ADMIN) -> Counter[InputKind]:
    """Give up what the run owes, and count it. A retry can still process it."""
    with context.db.write() as connection:
        run = require_run(connection, run_id, with_event=False)
        if not run.status.ended:
            raise ConflictError(f"run {run_id} is still {run.status}, and owes nothing yet")
        dismissed = ledger.dismiss(connection, run_id, None)
        audit.dismissed(connection, actor, Subject.RUN, str(run_id), run.pipeline, dismissed, context.clock())
        return dismissed


def dismiss_all(
    context: Context, trigger_id: int, request: DismissRequest, actor: str = ADMIN
) -> Counter[InputKind]:
    """The same for every run of a trigger, even those that retention has removed."""
    now = context.clock()
    with context.db.write() as connection:
        trigger = require_trigger(connection, trigger_id)
        dismissed = ledger.dismiss(connection, None, trigger_id)
        if request.waiting:
            dismissed += ledger.drop_pending(connection, trigger_id)
            if trigger.definition and trigger.definition.timers:
                data_states.make_due(connection, trigger_id, now)
                after_commit(connection, context.wakeups.scheduler.set)
        audit.dismissed(connection, actor, Subject.TRIGGER, trigger.name, trigger.pipeline, dismissed, now)
        return dismissed


def run_again(context: Context, pipeline: str, run_ids: Sequence[int]) -> list[Run]:
    """For each run, a new one with its execution date, variables and event. All are made, or none."""
    now, made = context.clock(), []
    with context.db.write() as connection:
        for run_id in dict.fromkeys(run_ids):
            old = runs.get(connection, run_id)
            if old is None or old.pipeline != pipeline:
                raise NotFoundError(f"pipeline '{pipeline}' has no run {run_id}")
            if not old.status.ended:
                raise ConflictError(f"run {run_id} is still {old.status}; cancel it first")
            if refusal := ledger_entries.refusal_of_run_again(connection, old):
                raise ConflictError(refusal)
            trigger = triggers.get(connection, old.trigger_id) if old.trigger_id else None
            order = RunOrder(
                origin=Origin.MANUAL if old.origin is Origin.DEPENDENCY else old.origin,
                queue=queue_of(pipeline, Origin.MANUAL, trigger.id if trigger else None),
                date=old.date,
                trigger=trigger,
                variables=old.variables,
                event=ledger_entries.without_superseded_data(connection, old) or old.event,
                has_downstream=old.has_downstream,
            )
            made.append(run := _create(context, connection, pipeline, order, now))
            ledger_entries.take_over(connection, old, run)
            if trigger:
                decision = Decision(Outcome.FIRED, f"run {old.id} again, on request", run_id=run.id)
                recording.record(context, connection, trigger, decision, now)
    return made


def target_of_request(
    context: Context, connection: Connection, trigger: Trigger, kind: TriggerType
) -> enqueue.Runnable:
    target = open_target(context, connection, trigger, kind)
    if reason := admission.reason_to_skip(context, connection, trigger, target):
        raise ConflictError(reason)
    admission.require_queue_room(context, connection, trigger.pipeline)
    return target


def open_target(
    context: Context, connection: Connection, trigger: Trigger, kind: TriggerType
) -> enqueue.Runnable:
    """If the trigger takes such requests at all, whatever is running."""
    if trigger.definition is None:
        raise ConflictError("the trigger is invalid; `tocsin validate` says why")
    if trigger.definition.type is not kind:
        raise ConflictError(
            f"a request came, but the trigger's type is {trigger.definition.type}, not {kind}"
        )
    if not trigger.active:
        raise ConflictError("the trigger is disabled" + (f" ({trigger.flag})" if trigger.flag else ""))
    if closed := closure_at(trigger.definition, context.clock()):
        raise ConflictError(closed.reason)
    return enqueue.runnable(connection, trigger.pipeline)


def _order(
    origin: Origin, options: RunOptions, now: datetime, trigger: Trigger | None = None, **details: Any
) -> RunOrder:
    return RunOrder(
        origin=origin,
        date=date_on_request(trigger, options.execution_date, now),
        trigger=trigger,
        variables=options.variables,
        has_downstream=options.downstream,
        **details,
    )


def _create(context: Context, connection: Connection, pipeline: str, order: RunOrder, now: datetime) -> Run:
    target = enqueue.runnable(connection, pipeline)
    admission.require_queue_room(context, connection, pipeline)
    run = enqueue.create_run(context, connection, target, order, now)
    assert run is not None
    return run


def _skipped_at_limit(connection: Connection, run: Run, on_limit: OnLimit | None, now: datetime) -> Run:
    """Ends a new run if it does not fit. As with any skip, no follower is told and no alert is raised."""
    pipeline = pipelines.graph(connection, run.graph_id)
    if (on_limit or pipeline.concurrency_config.on_pipeline_run_limit_reached) is OnLimit.WAIT:
        return run
    others = [
        each for each in runs.ids_in(connection, "pipeline", run.pipeline, UNFINISHED) if each != run.id
    ]
    if reason := limits.first_reached(limits.to_start(pipeline, None), lambda _: others):
        ending = {"status": RunStatus.CANCELLED, "reason": SKIPPED + reason, "finished_at": now}
        ledger.forget_slot(connection, run.id)
        return runs.update(connection, run, sla_at=None, **ending)
    return run
