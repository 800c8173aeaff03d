"""How an input moves between the ledger's states, and what that means for a run."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from enum import Enum, auto
from typing import Any

from tocsin.model.errors import InvalidError, suggestion
from tocsin.model.ledger import DATA_KINDS, NOBODY, Account, Input, InputKind, InputState
from tocsin.model.pipeline import Pipeline
from tocsin.model.run import Origin, Run, RunDate
from tocsin.model.times import as_nanoseconds
from tocsin.model.trigger import Trigger
from tocsin.rules import words

_NOUNS = {
    InputKind.FILE: "file",
    InputKind.RANGE: "table range",
    InputKind.UPSTREAM_RUN: "upstream run",
    InputKind.SLOT: "slot",
    InputKind.EVENT: "event",
}


class Happening(Enum):
    TAKEN = auto()
    COMPLETED = auto()
    FAILED = auto()  # Or cancelled.
    RETRIED = auto()
    DISMISSED = auto()
    SUPERSEDED = auto()


def after(state: InputState, happening: Happening, is_superseded: bool) -> InputState | None:
    """None if that cannot happen to an input in this state. What is superseded is never owed."""
    match happening, state:
        case Happening.TAKEN, InputState.PENDING:
            return InputState.RESERVED
        case Happening.COMPLETED, InputState.RESERVED:
            return InputState.DONE
        case Happening.FAILED, InputState.RESERVED:
            return InputState.DISMISSED if is_superseded else InputState.OWED
        case Happening.RETRIED, InputState.OWED | InputState.DONE | InputState.DISMISSED:
            return InputState.RESERVED
        case Happening.DISMISSED | Happening.SUPERSEDED, InputState.OWED:
            return InputState.DISMISSED
        case Happening.SUPERSEDED, InputState.RESERVED | InputState.DONE | InputState.DISMISSED:
            return state
    return None


def may_hold_inputs(run: Run) -> bool:
    return run.is_dated or run.origin in (Origin.FILE_ARRIVAL, Origin.TABLE_UPDATE, Origin.RUN_AFTER)


def slot_of(run: Run, pipeline: Pipeline, run_id: int | None = None) -> Input:
    """A dated run's hold on its date. A request's payload makes it another piece of work."""
    payload = run.event if run.origin is Origin.API else {}
    return Input(
        kind=InputKind.SLOT,
        state=InputState.RESERVED,
        pipeline=run.pipeline,
        trigger_id=run.trigger_id or NOBODY,
        source=variables_digest(run.variables, pipeline.variables, payload),
        run_id=run_id or run.id,
        arrived_at=run.created_at,
        reserved_at=run.created_at,
        date=run.execution_date,
        date_end=run.next_slot,
        is_exclusive=run.backfill_id is not None,
    )


def dismissed_slot(trigger: Trigger, date: RunDate, actor: str, now: datetime) -> Input:
    return Input(
        kind=InputKind.SLOT,
        state=InputState.DISMISSED,
        pipeline=trigger.pipeline,
        trigger_id=trigger.id,
        source=f"trigger {trigger.id}",  # So that the key stays unique when two triggers are merged.
        item=str(as_nanoseconds(date.execution_date)),
        arrived_at=now,
        details={"by": actor},
        date=date.execution_date,
        date_end=date.next_slot,
    )


def variables_digest(
    variables: Mapping[str, object], defaults: Mapping[str, object], payload: Mapping[str, object]
) -> str:
    """Of those that differ from the pipeline's, so that a new default leaves past slots as they are."""
    own = {
        name: value for name, value in variables.items() if name not in defaults or defaults[name] != value
    }
    if not (own or payload):
        return ""
    return hashlib.sha256(json.dumps([own, payload], sort_keys=True).encode()).hexdigest()[:32]


def in_words(counts: Mapping[Any, int]) -> str:
    """`2 files and 1 slot`."""
    parts = [words.counted(counts[kind], noun) for kind, noun in _NOUNS.items() if counts.get(kind)]
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def named_files(rows: Sequence[Input], names: Sequence[str]) -> list[Input]:
    """Each is a file's URL, or its path in the watched folder. A name that fits no row is refused."""
    by_name = defaultdict(list)
    for row in rows:
        for name in {row.details["url"], row.details["path"]}:
            by_name[name].append(row)
    for name in names:
        if name not in by_name:
            raise InvalidError.at("files", f"no owed file is named {name!r:.200}{suggestion(name, by_name)}")
        if len({row.source for row in by_name[name]}) > 1:
            raise InvalidError.at("files", f"{name!r:.200} is in several watched folders; give its URL")
    return list({row.id: row for name in names for row in by_name[name]}.values())


def is_superseded(account: Account) -> bool:
    """As a whole: its date is, or some of its data is and it owes no other."""
    owes_data = any(account.owed[kind] for kind in DATA_KINDS)
    return bool(account.superseded[InputKind.SLOT] or (account.superseded and not owes_data))


def retry_refusal(run_id: int, account: Account, later_in_progress: int | None) -> str | None:
    """Why only a forced retry may go ahead."""
    if is_superseded(account):
        data = {kind: account.superseded[kind] for kind in DATA_KINDS}
        what = f"its input ({in_words(data)})" if any(data.values()) else "its date"
        rest = f"; it still owes {in_words(account.owed)}" if account.owed else ""
        return (
            f"run {run_id} is superseded: run {account.superseded_by} has taken over {what}, "
            f"and a retry could undo that work{rest}. To retry it all the same, force it (--force)"
        )
    if later_in_progress:
        return (
            f"run {later_in_progress} is working on the same input or date, and will supersede run {run_id} "
            "if it completes. Wait for it, or force the retry (--force)"
        )
    return None
