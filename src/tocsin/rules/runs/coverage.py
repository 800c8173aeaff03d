"""Which of a backfill's slots other runs have completed, or are working on."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import islice

from tocsin.model.backfill import Backfill, SlotRun
from tocsin.model.ledger import InputState
from tocsin.model.pipeline import Pipeline
from tocsin.model.run import Origin
from tocsin.rules.ledger import variables_digest
from tocsin.rules.runs.backfills import Range
from tocsin.rules.runs.variables import variables_of
from tocsin.rules.triggers.timetable import TICK


@dataclass(frozen=True)
class Coverage:
    """Where history has been pruned, a slot with no run may have had one."""

    busy: Mapping[datetime, int]  # By a run in progress, with any variables.
    # The rest is only for `only_missing`, and of runs with the same variables.
    done: Mapping[datetime, int] = field(default_factory=dict)
    in_progress: Set[datetime] = frozenset()
    failed: Set[datetime] = frozenset()
    pruned: tuple[datetime, datetime] | None = None

    def is_unknown(self, slot: datetime) -> bool:
        is_pruned = self.pruned is not None and self.pruned[0] <= slot <= self.pruned[1]
        return is_pruned and not any(slot in each for each in (self.done, self.in_progress, self.failed))

    def count_unknown(self, slots: Range) -> int:
        if self.pruned is None:
            return 0
        within = replace(slots, start=self.pruned[0], end=self.pruned[1])
        return within.total - sum(map(within.holds, {*self.done, *self.in_progress, *self.failed}))

    def first_missing(self, slots: Range, limit: int) -> list[datetime]:
        """It leaps over the pruned span, which may hold millions of slots."""
        parts, covered = [slots], {*self.done, *self.in_progress}
        if self.pruned:
            parts = [replace(slots, end=self.pruned[0] - TICK), replace(slots, start=self.pruned[1] + TICK)]
        found = set(filter(slots.holds, self.failed - covered))
        for part in parts:
            found.update(islice((slot for slot in part if slot not in covered), limit))
        return sorted(found, reverse=slots.is_newest_first)[:limit]


def coverage_of(
    backfill: Backfill,
    pipeline: Pipeline,
    slots: Range,
    history: Sequence[SlotRun],
    pruned: tuple[datetime, datetime] | None,
) -> Coverage:
    busy = {run.date: run.run_id for run in history if run.state is InputState.RESERVED}
    if not backfill.request.only_missing:
        return Coverage(busy)
    same = _with_the_same_variables(backfill, pipeline, history)
    completed = [run for run in same if run.state is InputState.DONE]
    done = _completed(slots, [run for run in completed if not _ran_early(run)])
    ended_badly = (run for run in same if run.state in (InputState.OWED, InputState.DISMISSED))
    failed = [*(run for run in ended_badly if not run.superseded_by), *filter(_ran_early, completed)]
    span = pruned and (max(pruned[0], slots.start), min(pruned[1], slots.end))
    return Coverage(
        busy,
        done,
        {run.date for run in same if run.state is InputState.RESERVED} - done.keys(),
        {run.date for run in failed},
        span if span and span[0] <= span[1] else None,
    )


def _with_the_same_variables(
    backfill: Backfill, pipeline: Pipeline, history: Sequence[SlotRun]
) -> list[SlotRun]:
    """What the request gives must match. What it leaves to the pipeline or trigger may have been edited."""
    wanted = variables_of(pipeline, backfill.definition, backfill.request.variables).values
    given = {name: wanted[name] for name in backfill.request.variables}
    trigger_id = backfill.request.trigger_id
    digest = variables_digest(wanted, pipeline.variables, {})

    def matches(run: SlotRun) -> bool:
        if run.variables is not None and not given.items() <= run.variables.items():
            return False
        if run.digest == digest or (run.variables == wanted and run.origin is not Origin.API):  # No payload.
            return True
        is_plain = run.origin is Origin.SCHEDULE or (run.request is not None and not run.request.variables)
        return is_plain and run.trigger_id == trigger_id and not given

    return list(filter(matches, history))


def _ran_early(run: SlotRun) -> bool:
    """On no data, as the backfills of Mage and of earlier versions could."""
    return run.origin is Origin.BACKFILL and run.started_at is not None and run.started_at < run.date


def _completed(slots: Range, completed: Sequence[SlotRun]) -> dict[datetime, int]:
    """An hour does not stand in for the day that begins with it, but all of the day's hours do."""
    done, reach = {}, dict[datetime, datetime]()
    for run in sorted(completed, key=lambda run: run.date, reverse=True):
        if end := run.date_end:
            reach[run.date] = max(reach.get(run.date, end), reach.get(end, end))
        if end is None or reach[run.date] >= (slots.schedule.next_after(run.date) or end):
            done[run.date] = run.run_id
    return done
