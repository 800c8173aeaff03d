"""What becomes of a step when its turn comes, and when its run ends."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from tocsin.model.backfill import UNSUCCESSFUL_STEPS, Cause, Step, StepState
from tocsin.model.ledger import DATA_KINDS, Account, InputKind
from tocsin.model.reasons import Kind, mention
from tocsin.model.run import Run, RunStatus
from tocsin.model.status import GIVEN_UP, Slot, SlotState, Upstream
from tocsin.rules import words
from tocsin.rules.ledger import in_words, is_superseded
from tocsin.rules.status.state import held_up

_HOW = {StepState.FAILED: "failed", StepState.CANCELLED: "was cancelled", StepState.HELD_BACK: "is held back"}
_BY_UPSTREAM = {SlotState.MISSING: StepState.HELD_BACK, SlotState.WAITING: StepState.WAITING}


class Verdict(NamedTuple):
    state: StepState
    reason: str | None = None
    run_id: int | None = None  # With STARTED, the run to retry. Without one it gets a new run.


@dataclass(frozen=True, kw_only=True)
class Situation:
    """How a step's slot stands now."""

    slot: Slot | None = None  # None if its trigger has never had it.
    started_at: datetime | None = None  # Of the run that shows the slot's state.
    read: Sequence[Upstream] = ()
    awaited: Sequence[Upstream] = ()
    upstream_steps_done_at: datetime | None = None

    @property
    def upstream_done_at(self) -> datetime | None:
        times = (self.upstream_steps_done_at, *(each.slot.completed_at for each in self.read))
        return max(filter(None, times), default=None)

    @property
    def is_fresh(self) -> bool:
        """A run that began before an upstream's end may have read its old data, whenever it ended itself."""
        began, ended = self.started_at, self.slot and self.slot.completed_at
        if not (began and ended):
            return False
        return began >= (self.upstream_done_at or began) and ended != self.upstream_steps_done_at


def behind(upstream: Sequence[Step]) -> Verdict | None:
    """None once the steps that it depends on let it go."""
    for step in upstream:
        if step.state in UNSUCCESSFUL_STEPS:
            when = words.moment(step.execution_date, step.zone)
            what = f"it needs step {step.number}, " + mention(Kind.PIPELINE, step.pipeline)
            return Verdict(StepState.HELD_BACK, what + f" for {when}, which {_HOW[step.state]}")
    is_early = any(step.state in (StepState.WAITING, StepState.STARTED) for step in upstream)
    return Verdict(StepState.WAITING) if is_early else None


def at_its_turn(step: Step, seen: Situation, owing_run: int | None, is_repair: bool) -> Verdict:
    """`owing_run` is the step's own, if that still owes something."""
    slot = seen.slot
    if step.cause is Cause.REQUESTED:
        return Verdict(StepState.STARTED, run_id=owing_run)
    if slot and slot.state is SlotState.RUNNING:
        return busy(slot.run_id)
    if not owing_run and slot and slot.state is SlotState.COMPLETED and seen.is_fresh:
        return Verdict(StepState.PASSED_OVER, f"run {slot.run_id} has completed it meanwhile")
    if not owing_run and slot and slot.state in GIVEN_UP and is_repair:
        return Verdict(StepState.PASSED_OVER, slot.reason or f"it is {slot.state}")
    if above := held_up(step.date, seen.awaited):
        if above.state in _BY_UPSTREAM:
            return Verdict(_BY_UPSTREAM[above.state], above.reason)
        if above.state is SlotState.SKIPPED and not (slot and slot.runs):
            return Verdict(StepState.PASSED_OVER, above.reason)
    failed = slot.run_id if slot and slot.state is SlotState.FAILED else None
    if not (owing_run or failed or step.is_dated):
        return Verdict(StepState.PASSED_OVER, "its run owes nothing any more")
    return Verdict(StepState.STARTED, run_id=owing_run or failed)


def busy(run_id: int | None) -> Verdict:
    return Verdict(StepState.WAITING, f"waiting for run {run_id}, which is working on the same date or input")


def refusal_of_retry(run: Run, account: Account, is_untouched: bool) -> Verdict | None:
    """One whose date is superseded still starts afresh for its data, unless it may have loaded rows."""
    owed = {kind: account.owed[kind] for kind in DATA_KINDS if account.owed[kind]}
    if not is_superseded(account) or (owed and (is_untouched or InputKind.RANGE not in owed)):
        return None
    taken = f"run {account.superseded_by} has taken over from run {run.id}"
    if not owed:
        return Verdict(StepState.PASSED_OVER, taken)
    advice = "Part of that may be loaded: retry it with --force, or dismiss it"
    return Verdict(StepState.HELD_BACK, f"{taken}, which still owes {in_words(owed)}. {advice}")


def at_its_end(run: Run, account: Account) -> Verdict:
    if run.status is RunStatus.COMPLETED:
        return Verdict(StepState.COMPLETED)
    if is_superseded(account) and not any(account.owed[kind] for kind in DATA_KINDS):
        return Verdict(StepState.PASSED_OVER, f"run {account.superseded_by} has taken over from run {run.id}")
    return Verdict(StepState.FAILED if run.status is RunStatus.FAILED else StepState.CANCELLED, run.reason)


def outcome(counts: Mapping[StepState, int]) -> tuple[RunStatus, str | None]:
    """Of the whole plan, once no step is left."""
    remarks = [
        f"{words.counted(counts[state], 'step')} {state.replace('_', ' ')}"
        for state in UNSUCCESSFUL_STEPS
        if counts.get(state)
    ]
    return (RunStatus.FAILED, ", ".join(remarks)) if remarks else (RunStatus.COMPLETED, None)
