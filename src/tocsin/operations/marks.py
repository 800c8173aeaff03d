"""Marking a block as completed or failed."""

from collections.abc import Collection
from datetime import datetime

from tocsin.core import audit, ledger_entries
from tocsin.core.backfill_state import reopen_for_run
from tocsin.core.context import Context
from tocsin.core.enqueue import Runnable
from tocsin.core.marks import store_marks
from tocsin.core.run_lifecycle import end_run, requeue, require_run
from tocsin.model.access import ADMIN, Action
from tocsin.model.errors import ConflictError
from tocsin.model.requests import MarkRequest
from tocsin.model.run import Mark, Run, RunStatus
from tocsin.queries.secret_data import masked_text
from tocsin.rules.runs.marks import chosen, is_under_way, undone_by
from tocsin.rules.runs.progress import Progress
from tocsin.store import imports, pipelines
from tocsin.store.db.database import Connection
from tocsin.store.db.signals import Reach, send
from tocsin.store.runs import attempts, runs


def mark(
    context: Context,
    run_id: int,
    block: str,
    request: MarkRequest,
    actor: str = ADMIN,
    key: str | None = None,
) -> Run:
    """The run goes on from there with the code that it has, which a retry would replace."""
    now, key = context.clock(), audit.scoped(key, Action.MARKED, run_id, block)
    note = masked_text(request.note) if request.note else None
    wanted = Mark(status=request.status, by=actor, note=note, output=request.output)
    with context.db.write() as connection:
        run = require_run(connection, run_id)
        if audit.done_before(connection, actor, key):
            return run
        _require_open_to_marks(connection, run)
        pipeline, tried = pipelines.graph(connection, run.graph_id), attempts.of_run(connection, run_id)
        progress = Progress(pipeline, run.allow_blocks_to_fail, tried)
        instances = chosen(progress, block, wanted)
        by_name = {each.name: wanted for each in instances}
        if run.status is RunStatus.RUNNING:
            if ended := next((each for each in instances if not is_under_way(progress, each)), None):
                raise ConflictError(
                    f"block '{ended.name}' has ended and run {run_id} has not; wait for the run, or cancel it"
                )
            if waiting := sorted(by_name.keys() & (run.marks or {}).keys()):
                raise ConflictError(f"block '{waiting[0]}' has just been marked, and is being stopped")
            runs.update(connection, run, marks=(run.marks or {}) | by_name)
            send(connection, context.wakeups.run_changed, str(run_id), to=Reach.ALL_NODES)
        else:
            undone = undone_by(progress, tried, by_name)
            if run.status.ended and request.status == "completed":
                run = _resumed(context, connection, run, undone, request.force, now)
            else:
                attempts.supersede(connection, run_id, undone)
            store_marks(connection, run, by_name, now)
            if run.status is RunStatus.COMPLETED:
                _fail(context, connection, run, now)
        items = None if block in by_name else len(by_name)
        audit.about_run(
            connection,
            actor,
            Action.MARKED,
            run,
            now,
            key=key,
            block=block,
            status=request.status,
            note=note,
            items=items,
        )
        return require_run(connection, run_id)


def _require_open_to_marks(connection: Connection, run: Run) -> None:
    if run.stop_status:
        raise ConflictError(f"run {run.id} is stopping; mark it once it has ended")
    if run.status is RunStatus.QUEUED and not run.retries:
        raise ConflictError(f"run {run.id} has not started")
    if run.retries == 0 and imports.is_imported(connection, run.id):
        raise ConflictError(f"run {run.id} was imported without its outputs; retry all of its blocks")


def _resumed(
    context: Context, connection: Connection, run: Run, undone: Collection[str], force: bool, now: datetime
) -> Run:
    if pipelines.get(connection, run.pipeline) is None:
        raise ConflictError(f"pipeline '{run.pipeline}' has been removed, so its runs cannot go on")
    if not force and (refusal := ledger_entries.refusal_of_mark(connection, run)):
        raise ConflictError(refusal)
    if (event := ledger_entries.without_lost_data(connection, run, keeps_superseded=True)) is not None:
        run = runs.update(connection, run, event=event)
    reopen_for_run(connection, run)
    own = Runnable(run.pipeline, run.graph_id, pipelines.graph(connection, run.graph_id))
    return requeue(context, connection, run, own, set(), now, undone=undone)


def _fail(context: Context, connection: Connection, run: Run, now: datetime) -> None:
    """A completed run, which then owes its input. Nothing is executed."""
    pipeline = pipelines.graph(connection, run.graph_id)
    progress = Progress(pipeline, run.allow_blocks_to_fail, attempts.of_run(connection, run.id))
    if not progress.causes:  # A callback cannot change a result.
        return
    reopen_for_run(connection, run)
    ledger_entries.reserve_again(connection, run)
    # Alerts and followers tell a run's endings apart by this count.
    again = runs.update(connection, run, retries=run.retries + 1)
    failed = end_run(context, connection, again, RunStatus.FAILED, progress.cause, now)
    runs.update(connection, failed, finished_at=run.finished_at)  # It took no longer than it did.
