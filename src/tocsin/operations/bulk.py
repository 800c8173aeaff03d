"""Retrying, cancelling or dismissing many runs. Each is a transaction of its own, and has its own result."""

from collections.abc import Callable, Sequence

from tocsin.core import audit
from tocsin.core.context import Context
from tocsin.core.ledger_entries import refusal_of_retry
from tocsin.model.access import Action, Caller, Level
from tocsin.model.errors import ConflictError, InvalidError, TocsinError, UnavailableError
from tocsin.model.requests import MAX_BULK_RUNS, BulkAction, BulkRequest, RetryScope, RunFilter
from tocsin.model.run import SETTLED, UNFINISHED, Run, RunStatus
from tocsin.operations import runs as one
from tocsin.operations.access import authorization
from tocsin.queries import redact
from tocsin.queries.action_views import BulkOutcome, BulkResult
from tocsin.rules.ledger import in_words
from tocsin.store.db.database import Connection
from tocsin.store.inputs import ledger
from tocsin.store.runs import attempts, runs

_UNSUCCESSFUL = (RunStatus.FAILED, RunStatus.CANCELLED)


def act(
    context: Context, caller: Caller, request: BulkRequest, key: str | None, refresh: Callable[[str], None]
) -> BulkOutcome:
    """Oldest first. `refresh` reads a pipeline's files again, so that a retry gets an edit just made."""
    with context.db.read() as connection:
        found, absent = _chosen(connection, caller, request)
        by_id = {run.id: run for run in found}
        results = {
            run.id: _planned(context, connection, caller, request, key, run, by_id) for run in found
        } | absent
    due = [by_id[each.id] for each in results.values() if each.ok]
    if request.expected is not None and request.expected != len(due):
        raise ConflictError(f"expected: it would now {request.action} {len(due):,} runs; nothing was done")
    if not request.dry_run:
        for name in {run.pipeline for run in due if request.action is BulkAction.RETRY}:
            refresh(name)
        results |= {run.id: _carried_out(context, caller, request, key, run) for run in due}
    listed = [results[run_id] for run_id in sorted(results)]
    return BulkOutcome(
        action=request.action, dry_run=request.dry_run, count=sum(each.ok for each in listed), results=listed
    )


def _chosen(
    connection: Connection, caller: Caller, request: BulkRequest
) -> tuple[list[Run], dict[int, BulkResult]]:
    """With the refusals of the ids that are not among them."""
    wanted, ids = request.filter or RunFilter(), request.ids
    if redact.hides_run(connection, caller, wanted.parent_run_id):
        found = []
    elif ids is not None:
        found = runs.matching(connection, wanted, None, MAX_BULK_RUNS, caller.viewer, ids=ids)
    else:
        statuses, is_owing = _statuses(request), request.action is BulkAction.DISMISS
        found = runs.matching(
            connection, wanted, None, MAX_BULK_RUNS + 1, caller.viewer, statuses=statuses, is_owing=is_owing
        )
    if len(found) > MAX_BULK_RUNS:
        raise InvalidError.at("filter", f"more than {MAX_BULK_RUNS:,} runs match; narrow it, as by date")
    absent = set(ids or ()).difference(run.id for run in found)
    seen = {run_id for run_id, name in runs.pipelines_of(connection, absent).items() if caller.level_on(name)}
    return found[::-1], {
        each: BulkResult(
            id=each,
            ok=False,
            reason=f"run {each} does not match the filter" if each in seen else f"there is no run {each}",
        )
        for each in absent
    }


def _statuses(request: BulkRequest) -> Sequence[RunStatus]:
    """A completed run is retried only when that is asked for: someone may have mended it since the count."""
    if request.action is BulkAction.CANCEL:
        return UNFINISHED
    takes_completed = request.blocks is RetryScope.ALL or request.from_block is not None
    return (*_UNSUCCESSFUL, RunStatus.COMPLETED) if takes_completed else _UNSUCCESSFUL


def _planned(
    context: Context,
    connection: Connection,
    caller: Caller,
    request: BulkRequest,
    key: str | None,
    run: Run,
    chosen: dict[int, Run],
) -> BulkResult:
    try:
        authorization.require_on_pipeline(context, caller, Level.CAN_MANAGE_RUN, run.pipeline)
    except TocsinError as error:
        return _result(caller, run, False, str(error))
    is_retry = request.action is BulkAction.RETRY
    own_key = audit.scoped(key, Action.RETRIED, run.id) if is_retry and run.retries else None
    if audit.done_before(connection, caller.name, own_key):
        return _result(caller, run, True)
    refusal = _refusal_by_status(request, run)
    if is_retry and not refusal:
        refusal = _left_to_parent(connection, request, run, chosen)
        refusal = refusal or (None if request.force else refusal_of_retry(connection, run))
    elif request.action is BulkAction.DISMISS and not refusal:
        owed = ledger.accounts(connection, [run.id])[run.id].owed
        return _result(caller, run, bool(owed), f"owes {in_words(owed) or 'nothing'}")
    return _result(caller, run, not refusal, refusal)


def _refusal_by_status(request: BulkRequest, run: Run) -> str | None:
    if run.status in _statuses(request):
        return None
    if not run.status.ended:
        return f"run {run.id} is still {run.status}"
    hint = "; to run it again, ask for all blocks" if request.action is BulkAction.RETRY else ""
    return f"run {run.id} has already ended ({run.status}){hint}"


def _left_to_parent(
    connection: Connection, request: BulkRequest, run: Run, chosen: dict[int, Run]
) -> str | None:
    """Retrying both would do the child's work twice."""
    if not (parent := chosen.get(run.parent_run_id or 0)) or _refusal_by_status(request, parent):
        return None
    stands = any(
        each.block == run.parent_block and each.status in SETTLED and not each.superseded
        for each in attempts.of_run(connection, parent.id)
    )
    is_asked_again = request.blocks is RetryScope.ALL or request.from_block is not None
    return (
        None if stands and not is_asked_again else f"the retry of its parent, run {parent.id}, starts it anew"
    )


def _carried_out(
    context: Context, caller: Caller, request: BulkRequest, key: str | None, run: Run
) -> BulkResult:
    try:
        if request.action is BulkAction.DISMISS:
            dismissed = one.dismiss(context, run.id, caller.name)
            return _result(caller, run, bool(dismissed), f"dismissed {in_words(dismissed) or 'nothing'}")
        if request.action is BulkAction.CANCEL:
            return _result(caller, one.cancel(context, run.id, caller.name), True)
        return _result(
            caller, one.retry(context, run.id, request.retry, caller.name, key, _statuses(request)), True
        )
    except UnavailableError:  # Each of the rest would wait for the database in turn.
        raise
    except TocsinError as error:
        return _result(caller, run, False, str(error))


def _result(caller: Caller, run: Run, ok: bool, reason: str | None = None) -> BulkResult:
    shown = reason and redact.reason(caller, reason)
    return BulkResult(id=run.id, pipeline=run.pipeline, status=run.status, ok=ok, reason=shown)
