"""Approval blocks: what one asks, who may decide, and what it holds back."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from datetime import datetime, timedelta

from tocsin.model.access import Caller, Level
from tocsin.model.alert import Alert, AlertKind
from tocsin.model.pipeline import Block, Pipeline, RunIf
from tocsin.model.run import Approval, Attempt, BlockStatus, Run, Summary
from tocsin.rules import words
from tocsin.rules.alerts import about_run
from tocsin.rules.runs.instances import Instance, Instances
from tocsin.rules.runs.run_if import FAILURES

_WAITING = "waiting for approval of "
_HANDLES_FAILURE = (RunIf.AT_LEAST_ONE_FAILED, RunIf.ALL_FAILED)


def asked(block: Block, now: datetime) -> Approval:
    expires_at = (now + timedelta(seconds=block.timeout)).isoformat() if block.timeout else None
    return Approval(
        question=str(block.approval), approvers=list(block.approvers or ()), expires_at=expires_at
    )


def approval_of(attempt: Attempt) -> Approval:
    """Empty for another kind of block."""
    return (attempt.summary or {}).get("approval", {})


def expiry_of(attempt: Attempt) -> datetime | None:
    return datetime.fromisoformat(text) if (text := approval_of(attempt).get("expires_at")) else None


def denial(caller: Caller, pipeline: str, attempt: Attempt) -> str | None:
    """Why someone who may view the pipeline may not decide. Named approvers bind admins too."""
    if approvers := approval_of(attempt)["approvers"]:
        return (
            None
            if caller.principals.intersection(approvers)
            else f"only {' or '.join(approvers)} may decide this"
        )
    if caller.may(Level.CAN_MANAGE_RUN, pipeline):
        return None
    return f"deciding this takes {Level.CAN_MANAGE_RUN} on pipeline '{pipeline}'"


def decided(
    attempt: Attempt,
    is_approved: bool,
    by: str,
    note: str | None,
    now: datetime,
    as_output: Callable[[object], bytes],
) -> Attempt:
    summary = Summary(approval=approval_of(attempt) | Approval(decided_by=by, note=note))
    attempt = replace(attempt, finished_at=now, summary=summary)
    if not is_approved:
        return replace(
            attempt, status=BlockStatus.FAILED, error=f"rejected by {by}" + (f": {note}" if note else "")
        )
    output = as_output({"approved_by": by, "note": note, "at": now.isoformat()})
    return replace(
        attempt, status=BlockStatus.COMPLETED, output=output, summary=summary | Summary(outcome=True)
    )


def reason_to_wait(blocks: Collection[str]) -> str | None:
    more = f" and {len(blocks) - 1:,} more" if len(blocks) > 1 else ""
    return f"{_WAITING}'{next(iter(blocks))}'{more}" if blocks else None


def is_reason(text: str | None) -> bool:
    return (text or "").startswith(_WAITING)


def alert_for(run: Run, attempt: Attempt) -> Alert:
    approval, expiry = approval_of(attempt), expiry_of(attempt)
    who = " or ".join(approval["approvers"]) or "whoever may manage its runs"
    until = f", by {words.moment(expiry, run.zone)}" if expiry else ""
    cause = f"{approval['question']}\nBlock '{attempt.block}' waits for {who}{until}."
    alert = about_run(AlertKind.APPROVAL, run, cause)
    return replace(alert, key=f"{alert.key}:{attempt.number}:{attempt.block}")


class Unapproved:
    """What must not run for want of an approval, whatever its `run_if` would allow.

    Callbacks and the blocks that run only after a failure are there for this case, and are not held back.
    """

    def __init__(self, instances: Instances) -> None:
        self._instances = instances
        self._barred: set[Instance | str] = set()  # With the names of their blocks.

    def bars(self, instance: Instance) -> bool:
        """Ask about each instance as it becomes due."""
        if instance.block.watches or instance.block.run_if in _HANDLES_FAILURE:
            return False
        needed = list(self._instances.needed_by(instance))
        failed = [each for each in self._approvals_among(needed) if each.status in FAILURES]
        # One that was never asked stops only its own followers. Further on it is a failure like any other.
        if any(each.latest for each in failed) or not self._barred.isdisjoint(needed):
            self._barred |= {instance, instance.block.uuid}
            return True
        return bool(failed)

    def _approvals_among(self, needed: Iterable[Instance | str]) -> Iterable[Instance]:
        for each in needed:
            if isinstance(each, Instance):
                yield from [each] if each.block.approval else []
            elif each in self._instances.pipeline.approvals:
                yield from self._instances.of_block(each)


def outdated(pipeline: Pipeline, recomputed: Collection[str]) -> set[str]:
    """The approvals that let a block run whose data would now come, past them, from a `recomputed` one."""
    found = set()
    for approval in pipeline.approvals:
        after = _with_all_after(pipeline, {approval})
        if after & _with_all_after(pipeline, set(recomputed) - after):
            found.add(approval)
    return found


def _with_all_after(pipeline: Pipeline, names: set[str]) -> set[str]:
    for name in pipeline.order:
        if not names.isdisjoint(pipeline.by_name[name].needs):
            names.add(name)
    return names
