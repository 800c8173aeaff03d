"""Whether what has come meets a trigger's conditions, and how to say what is still lacking."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from tocsin import schedules
from tocsin.model.conditions import ConditionTree, FileNeed, Need, RunNeed, RunOutcome, TableNeed
from tocsin.model.data_trigger import TableWatch
from tocsin.model.reasons import Kind, joined, mention
from tocsin.model.run import RunDate, RunStatus
from tocsin.rules import words

_STATUSES = {
    RunOutcome.SUCCESS: (RunStatus.COMPLETED,),
    RunOutcome.FAILURE: (RunStatus.FAILED,),
    RunOutcome.END: (RunStatus.COMPLETED, RunStatus.FAILED, RunStatus.CANCELLED),
}
_AWAITED = {RunOutcome.SUCCESS: "a successful", RunOutcome.FAILURE: "a failed", RunOutcome.END: "a finished"}
_VERBS = {RunOutcome.SUCCESS: "succeeds", RunOutcome.FAILURE: "fails", RunOutcome.END: "ends"}


class Counted(NamedTuple):
    """A condition's latest change, and the slot that it counted for."""

    need: Need
    at: datetime
    slot: datetime


@dataclass(frozen=True, kw_only=True)
class PendingChanges:
    """What has come and counts."""

    with_files: Collection[FileNeed] = ()
    before_marker: Collection[FileNeed] = ()  # Those whose files all wait for a marker.
    tables: Sequence[TableWatch] = ()
    changed: Collection[str] = ()  # Of those tables, by source.
    endings: Collection[tuple[str, RunStatus, bool]] = ()  # By pipeline, and whether it is withdrawn.
    date: RunDate | None = None  # The one that those are for, if others must have it too.
    counted: Sequence[Counted] = ()
    met_before: Collection[Need] = ()  # By what a slot's earlier runs have taken.


@dataclass(frozen=True)
class ConditionState:
    met: frozenset[Need]
    lacking: str | None  # None once the conditions as a whole are met.
    has_changes: bool
    counted: Sequence[Counted] = ()


def ends_as_needed(need: RunNeed, pipeline: str, status: RunStatus) -> bool:
    return need.name == pipeline and status in _STATUSES[need.outcome]


def met_by_ending(
    needs: ConditionTree, pipeline: str, status: RunStatus, is_withdrawn: bool
) -> list[RunNeed]:
    """A withdrawn success has still ended."""
    return [
        need
        for need in needs.runs
        if ends_as_needed(need, pipeline, status)
        and not (is_withdrawn and need.outcome is RunOutcome.SUCCESS)
    ]


def met_by(needs: ConditionTree, changes: PendingChanges) -> frozenset[Need]:
    """A view has changed once any table under it has."""
    changed = {
        name
        for watch in changes.tables
        if watch.source in changes.changed and watch.version is not None
        for name in watch.via
    }
    return frozenset[Need](
        [
            *changes.met_before,
            *changes.with_files,
            *(TableNeed(name) for name in needs.tables if name in changed),
            *(need for each in changes.endings for need in met_by_ending(needs, *each)),
        ]
    )


def is_met(needs: ConditionTree, met: frozenset[Need]) -> bool:
    return _unmet(needs, met) is None


def condition_state(needs: ConditionTree, changes: PendingChanges) -> ConditionState:
    existing = {name for each in changes.tables if each.has_existed or not each.cursor for name in each.via}
    withdrawn = {pipeline for pipeline, _, is_withdrawn in changes.endings if is_withdrawn}
    met, date = met_by(needs, changes), changes.date
    of_date = f" for {words.local_time(date.execution_date, schedules.zone(date.zone))}" if date else ""

    def tables(names: list[str], joint: str) -> str:
        named = (name if name in existing else f"{name} (which does not exist yet)" for name in names)
        return f"a change in {joint.join(named)}"

    def other(need: FileNeed | RunNeed) -> str:
        if isinstance(need, RunNeed):
            since = " (a later run did not complete)" if need.name in withdrawn else of_date
            return f"{_AWAITED[need.outcome]} " + run_of(need.name) + since
        if need in changes.before_marker:
            return f"the marker {need.wanted.marker} in {need.wanted.url}"
        return f"new files in {need.name}"

    rest = _unmet(needs, met)
    has_changes = bool(met or changes.before_marker or withdrawn)
    return ConditionState(met, _worded(rest, tables, other) if rest else None, has_changes, changes.counted)


def counted_in_words(counted: Counted, zone: str) -> str:
    need, at, slot = counted.need, *(words.local_time(each, schedules.zone(zone)) for each in counted[1:])
    if isinstance(need, RunNeed):
        return "the " + run_of(need.name) + f" that ended at {at} counted for the slot of {slot}"
    what = "file" if isinstance(need, FileNeed) else "change"
    return f"the {what} in {need.name} at {at} counted for the slot of {slot}"


def awaited(needs: ConditionTree) -> str:
    """These conditions in the words used for those that are lacking."""
    existing = TableWatch(trigger_id=0, source="", name="", via=list(needs.tables))
    return condition_state(needs, PendingChanges(tables=[existing])).lacking or ""


def described(needs: ConditionTree) -> str:
    """Follows `When`, `once` or `only if`."""

    def tables(names: list[str], joint: str) -> str:
        return f"{joint.join(names)} {'have changed' if joint == ' and ' and len(names) > 1 else 'changes'}"

    def other(need: FileNeed | RunNeed) -> str:
        if isinstance(need, RunNeed):
            return "a " + run_of(need.name) + f" {_VERBS[need.outcome]}"
        return f"files arrive in {need.name}"

    return _worded(needs, tables, other)


def what_came(
    files: int, tables: Sequence[str], upstreams: Sequence[str], taken_along: Sequence[int] = ()
) -> str:
    found = [f"{words.counted(files, 'file')} arrived"] if files else []
    found += [f"{', '.join(tables)} changed"] if tables else []
    found += [
        f"{words.counted(n, 'run')} of " + mention(Kind.PIPELINE, name) + " ended"
        for name, n in Counter(upstreams).items()
    ]
    found += [f"it takes along the rows of {words.runs(sorted(set(taken_along)))}"] if taken_along else []
    return joined("; ", found)


def event_of(needs: ConditionTree, files: list[Any], tables: list[Any], runs: list[Any]) -> dict[str, Any]:
    """With a list, even an empty one, for each kind of thing that the trigger watches."""
    kinds = (("files", needs.files, files), ("tables", needs.tables, tables), ("runs", needs.runs, runs))
    return {key: listed for key, is_watched, listed in kinds if is_watched}


def told_to_run(needs: ConditionTree, found: ConditionState) -> dict[str, Any]:
    listed = [{"kind": need.kind, "name": need.name, "met": need in found.met} for need in needs.leaves]
    return {"conditions": listed, "conditions_met": found.lacking is None}


def run_of(pipeline: str) -> str:
    return "run of " + mention(Kind.PIPELINE, pipeline)


def _unmet(needs: ConditionTree, met: frozenset[Need]) -> ConditionTree | None:
    parts = [
        _unmet(part, met) if isinstance(part, ConditionTree) else None if part in met else part
        for part in needs.parts
    ]
    rest = tuple(part for part in parts if part is not None)
    is_met = not rest if needs.is_all else len(rest) < len(parts)
    return None if is_met else ConditionTree(needs.is_all, rest)


def _worded(
    needs: ConditionTree, tables: Callable[[list[str], str], str], other: Callable[[FileNeed | RunNeed], str]
) -> str:
    joint = " and " if needs.is_all else " or "
    names = [part.name for part in needs.parts if isinstance(part, TableNeed)]
    phrases = [tables(names, joint)] if names else []
    for part in needs.parts:
        if isinstance(part, ConditionTree):
            inner = _worded(part, tables, other)
            phrases.append("(" + inner + ")" if len(needs.parts) > 1 and len(part.leaves) > 1 else inner)
        elif not isinstance(part, TableNeed):
            phrases.append(other(part))
    return joined(joint, phrases)
