"""Deciding an approval block. Any node can, and so can a command while no server runs."""

from contextlib import suppress
from datetime import datetime

from tocsin.core import audit
from tocsin.core.context import Context
from tocsin.core.run_lifecycle import require_run
from tocsin.model.access import BUILT_IN_ADMIN, Action, Caller
from tocsin.model.approval import Verdict
from tocsin.model.errors import ConflictError, ForbiddenError, NotFoundError
from tocsin.model.run import Attempt, BlockStatus, Run, RunStatus
from tocsin.rules import words
from tocsin.rules.runs.approvals import approval_of, decided, denial, expiry_of
from tocsin.rules.runs.replay import block_named, no_such_block
from tocsin.runner import masking
from tocsin.runner.preview.trailer import with_preview
from tocsin.store import pipelines
from tocsin.store.db.database import Connection
from tocsin.store.db.signals import Reach, send
from tocsin.store.runs import approvals, attempts, runs


def decide(
    context: Context,
    caller: Caller,
    run_id: int,
    block: str,
    is_approved: bool,
    verdict: Verdict,
    checks_who: bool = True,
) -> Attempt:
    """The first decision stands. The same person may send it again, which changes nothing."""
    with context.db.write_rows() as connection:
        run = runs.lock(connection, run_id) or require_run(connection, run_id)
        attempt, now = _asked(connection, run, block), context.clock()
        if checks_who and (refusal := denial(caller, run.pipeline, attempt)):
            raise ForbiddenError(refusal)
        if verdict.attempt not in (None, attempt.number):
            raise ConflictError(f"attempt: block '{block}' has asked again since; look at the run once more")
        if by := approval_of(attempt).get("decided_by"):
            was_approved = attempt.status is BlockStatus.COMPLETED
            if (by, was_approved) == (caller.name, is_approved):
                return attempt
            raise ConflictError(f"{by} has already {_action(was_approved)} block '{block}'")
        _require_open(run, attempt, now)
        note = masking.known.text((verdict.note or "").strip()) or None
        attempts.save(
            connection, [attempt := decided(attempt, is_approved, caller.name, note, now, with_preview)]
        )
        audit.about_run(connection, caller.name, _action(is_approved), run, now, block=block, note=note)
        send(connection, context.wakeups.run_changed, str(run.id), to=Reach.ALL_NODES)
        return attempt


def decide_in_scratch(context: Context, attempt: Attempt, is_approved: bool, verdict: Verdict) -> None:
    """Scratch state has no users, so whoever runs the code stands in for the approvers."""
    with suppress(ConflictError):  # It timed out, or its run was stopped.
        decide(context, BUILT_IN_ADMIN, attempt.run_id, attempt.block, is_approved, verdict, checks_who=False)


def _action(is_approved: bool) -> Action:
    return Action.APPROVED if is_approved else Action.REJECTED


def _asked(connection: Connection, run: Run, name: str) -> Attempt:
    pipeline = pipelines.graph(connection, run.graph_id)
    if not name.isprintable() or (block := block_named(pipeline, name)) is None:
        raise NotFoundError(no_such_block(pipeline, run.pipeline, name))
    if not block.approval:
        raise ConflictError(f"block '{name}' is not an approval")
    attempt = approvals.latest(connection, run.id, name)
    if attempt is None or attempt.superseded or not approval_of(attempt):
        waiting = [each.block for each in approvals.waiting(connection, run_id=run.id)]
        others = f"; these have: {', '.join(waiting[:10])}" if waiting else ""
        raise ConflictError(f"block '{name}' of run {run.id} has not asked for a decision{others}")
    return attempt


def _require_open(run: Run, attempt: Attempt, now: datetime) -> None:
    """The run's node may not have got to a cancel or a timeout yet."""
    closed = f"block '{attempt.block}' no longer waits: "
    if attempt.status is not BlockStatus.WAITING:
        raise ConflictError(closed + str(attempt.error))
    if run.status is not RunStatus.RUNNING or run.stop_status:
        raise ConflictError(closed + f"run {run.id} is being stopped")
    if (expiry := expiry_of(attempt)) and expiry <= now:
        raise ConflictError(closed + f"its time ran out at {words.moment(expiry, run.zone)}")
