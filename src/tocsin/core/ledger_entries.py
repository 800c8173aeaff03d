"""What becomes of the ledger's inputs when a run ends or is retried, and when a trigger stops watching."""

from collections.abc import Collection
from dataclasses import replace
from datetime import datetime
from typing import Any

from tocsin.core.backfill_state import reopen_for_superseded
from tocsin.core.context import Context
from tocsin.core.recording import record
from tocsin.model.errors import ConflictError
from tocsin.model.ledger import DATA_KINDS, Input, InputKind, InputState
from tocsin.model.run import Run, RunStatus
from tocsin.model.trigger import Decision, Outcome, Trigger
from tocsin.rules import words
from tocsin.rules.ledger import in_words, is_superseded, may_hold_inputs, retry_refusal
from tocsin.rules.triggers.joining import is_daily, span_of
from tocsin.store.db.database import Connection
from tocsin.store.db.locks import failure_of
from tocsin.store.inputs import ledger
from tocsin.store.runs import attempts, runs


def settle(connection: Connection, run: Run) -> None:
    """In the transaction that ends the run."""
    if not may_hold_inputs(run):
        return
    if run.status is not RunStatus.COMPLETED:
        ledger.fail(connection, run.id, is_untouched=not attempts.has_completed_any(connection, run.id))
        return
    held = ledger.complete(connection, run.id)
    if InputKind.FILE in held:
        ledger.supersede_files(connection, run.id)
    if InputKind.SLOT in held:
        earlier = {
            run_id
            for date, end in _slots_covered_by(connection, run)
            for run_id in ledger.supersede_slot(
                connection, run.id, run.pipeline, date, end, held[InputKind.SLOT]
            )
        }
        if earlier:
            _supersede_upstream_runs(connection, earlier, run)
            reopen_for_superseded(connection, earlier, run)


def _slots_covered_by(connection: Connection, run: Run) -> set[tuple[datetime, datetime | None]]:
    """Its own. A run for a bare date also stands for that day's daily slot."""
    start, end = span_of(run.date)
    same_day = runs.between(connection, run.pipeline, start, end) if end > start and not run.next_slot else []
    return {(start, run.next_slot)} | {
        (each.execution_date, each.next_slot)
        for each in same_day
        if each.zone == run.zone and is_daily(each.date)
    }


def _supersede_upstream_runs(connection: Connection, earlier: Collection[int], run: Run) -> None:
    """Not one that did other work for that date than any which this run has followed."""

    def followed_by(run_id: int) -> list[Input]:
        return ledger.of_run(connection, run_id, ledger.is_kind(InputKind.UPSTREAM_RUN))

    def work_of(row: Input) -> object:
        return row.source, row.details.get("variables")

    done = set(map(work_of, followed_by(run.id)))
    covered = [row for run_id in earlier for row in followed_by(run_id) if not done or work_of(row) in done]
    ledger.supersede(connection, covered, run.id)
    ledger.forget_settled(connection, earlier)


def refusal_of_retry(connection: Connection, run: Run) -> str | None:
    """Why only a forced retry may go ahead."""
    account = ledger.accounts(connection, [run.id])[run.id]
    return retry_refusal(run.id, account, ledger.later_run_in_progress(connection, run.id))


def refusal_of_run_again(connection: Connection, run: Run) -> str | None:
    """A new run has no old outputs to hand on, so only its files and rows can stand in the way."""
    account = ledger.accounts(connection, [run.id])[run.id]
    if not (is_superseded(account) and any(account.superseded[kind] for kind in DATA_KINDS)):
        return None
    return f"run {run.id} is superseded: run {account.superseded_by} has taken over its input"


def refusal_of_mark(connection: Connection, run: Run) -> str | None:
    """The blocks that follow would go on from outputs that still hold what a later run has taken over."""
    account = ledger.accounts(connection, [run.id])[run.id]
    if later := account.superseded_by or ledger.later_run_in_progress(connection, run.id):
        return (
            f"run {later} has taken on input or the date of run {run.id}, and going on from a mark "
            "could undo that work. To mark it all the same, force it (--force)"
        )
    return None


def without_lost_data(
    connection: Connection, run: Run, keeps_superseded: bool = False
) -> dict[str, Any] | None:
    """For a run of which a part was dismissed, or taken over by later ones: its event, less that part.

    That part leaves it. A run that has lost all keeps all, since it would be retried for nothing otherwise.
    """
    account = ledger.accounts(connection, [run.id])[run.id]
    is_partly_taken = bool(account.superseded) and not (keeps_superseded or is_superseded(account))
    gone = ledger.release_superseded(connection, run.id) if is_partly_taken else []
    gone += ledger.leave_out_dismissed(connection, run.id) if account.owed else []
    if not (gone or is_partly_taken):
        return None
    event = dict(run.event)
    for key, kind, name in (("files", InputKind.FILE, "url"), ("tables", InputKind.RANGE, "name")):
        if left_out := {each.details[name] for each in gone if each.kind is kind}:
            event[key] = [each for each in event[key] if each[name] not in left_out]
    return event


def reserve_again(connection: Connection, run: Run) -> None:
    """In the transaction that sends the run back to the queue."""
    if may_hold_inputs(run) and failure_of(connection, lambda: ledger.reserve_again(connection, run.id)):
        raise slot_is_taken(run)


def slot_is_taken(run: Run) -> ConflictError:
    slot = words.moment(run.execution_date, run.zone)
    return ConflictError(f"another backfill is running {slot} of pipeline '{run.pipeline}'")


def take_over(connection: Connection, old: Run, new: Run) -> None:
    """For a new run with an old one's event: that one's input is the new one's. Its date it has already."""
    held = [
        row for row in ledger.of_run(connection, old.id, ledger.IS_GIVEN) if row.kind is not InputKind.SLOT
    ]
    taken = ledger.take_over(connection, held, new.id)
    ledger.put(connection, [replace(row, state=InputState.RESERVED, run_id=new.id) for row in taken])


def drop_unwatched(
    context: Context,
    connection: Connection,
    trigger: Trigger,
    kind: InputKind,
    kept: Collection[str],
    now: datetime,
) -> None:
    """The pending input of that kind from other sources than `kept`. Someone's edit has given it up."""
    if dropped := ledger.drop_pending(connection, trigger.id, kind, kept):
        reason = f"it no longer watches where {in_words(dropped)} came from, so no run gets that"
        record(context, connection, trigger, Decision(Outcome.SKIPPED, reason, count=dropped.total()), now)
