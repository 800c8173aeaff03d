"""The steps of a plan: the chosen slots and all that depend on them, date by date in dependency order."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from tocsin.model.backfill import MAX_STEPS, Cause, Step, StepState
from tocsin.model.run import Origin
from tocsin.model.status import GIVEN_UP, WRONG, Row, Slot, SlotState
from tocsin.rules.repair.dependants import Dependencies, following_of, too_many_steps
from tocsin.rules.repair.turn import behind
from tocsin.rules.status.following import Following, Source
from tocsin.rules.status.state import held_up
from tocsin.rules.triggers.timetable import is_recurring

Choice = Callable[[Row, Slot], Cause | None]


@dataclass(eq=False)
class _Draft:
    step: Step
    upstream: list["_Draft"]
    downstream: list["_Draft"] = field(default_factory=list)
    turn: float = 0  # Its date, or a later one if it has to wait for that.


@dataclass(frozen=True, kw_only=True)
class Planner:
    dependencies: Dependencies
    rows: Mapping[str, Sequence[Row]]  # By pipeline.
    choose: Choice
    downstream: bool
    is_newest_first: bool = False
    is_imagined: bool = False  # The rows say which slots there are, and not how they stand.
    now: datetime

    def steps(self) -> list[Step]:
        sources = {name: Source(name, rows) for name, rows in self.rows.items()}
        # By pipeline and date: the steps that run it, themselves or as a child.
        making: dict[str, dict[datetime, list[_Draft]]] = defaultdict(lambda: defaultdict(list))
        drafts: list[_Draft] = []
        for name in self.dependencies.in_order(self.rows):
            for parent in self.dependencies.parents[name]:
                for date, above in making[parent].items():
                    making[name][date] += above
            own = [each for row in self.rows[name] for each in self._of_row(row, sources, making)]
            self._give_turns(own)
            for draft in own:
                if draft.step.is_dated:
                    making[name][draft.step.execution_date].append(draft)
            if len(drafts := drafts + own) > MAX_STEPS:
                raise too_many_steps()
        return _numbered(sorted(drafts, key=lambda draft: draft.turn))

    def _of_row(
        self, row: Row, sources: Mapping[str, Source], making: Mapping[str, Mapping[datetime, list[_Draft]]]
    ) -> Iterator[_Draft]:
        following = following_of(row.trigger, sources, self.now)
        for slot in row.slots:
            read = following.read_by(slot.date) if following and slot.date.is_dated else []
            places = [(each.pipeline, each.slot.date.execution_date) for each in read]
            above = [draft for name, date in places for draft in making[name].get(date, ())]
            is_dependant = bool(above) and self.downstream and _is_live(row, slot)
            if not (cause := self.choose(row, slot) or (Cause.DOWNSTREAM if is_dependant else None)):
                continue
            if cause is not Cause.REQUESTED and _is_undecided(row, slot):
                continue
            if any(run.origin is Origin.DEPENDENCY for run in slot.runs):  # Its parent's step may mend it.
                above += making[row.pipeline].get(slot.date.execution_date, ())
            step = Step(
                pipeline=row.pipeline,
                trigger_id=row.trigger.id if row.trigger else None,
                **slot.date._asdict(),
                cause=cause,
            )
            if following and (reason := self._left_wrong(following, slot, making)):
                step = replace(step, state=StepState.HELD_BACK, reason=reason)
            failed = slot.run_id if slot.state in (SlotState.FAILED, SlotState.OWED) else None
            for run_id in dict.fromkeys(filter(None, (*slot.owing, failed))) or [None]:
                yield _Draft(replace(step, run_id=run_id), list(above))

    def _left_wrong(
        self, following: Following, slot: Slot, making: Mapping[str, Mapping[datetime, list[_Draft]]]
    ) -> str | None:
        """About an upstream that it needs, and that the plan does not mend."""
        awaited = [] if self.is_imagined or not slot.date.is_dated else following.awaited_by(slot.date)
        mended = {each.pipeline for each in awaited if each.slot.date.execution_date in making[each.pipeline]}
        left = [each for each in awaited if each.slot.state in WRONG and each.pipeline not in mended]
        return found.reason if (found := held_up(slot.date, left)) else None

    def _give_turns(self, own: list[_Draft]) -> None:
        """A pipeline's steps keep the order of their dates. Those of one date wait for each other's runs."""
        sign = -1 if self.is_newest_first else 1
        own.sort(key=lambda draft: sign * draft.step.execution_date.timestamp())
        before = None
        for draft in own:
            step = draft.step
            if before and step.run_id and before.step.execution_date == step.execution_date:
                is_same_work = before.step.trigger_id == step.trigger_id or before.step.run_id == step.run_id
                draft.upstream += [before] if is_same_work and step.trigger_id else []
            earlier = [*draft.upstream, *filter(None, [before])]
            draft.turn = max([sign * step.execution_date.timestamp(), *(each.turn for each in earlier)])
            before = draft


def _is_live(row: Row, slot: Slot) -> bool:
    return bool(row.trigger and row.trigger.active) and slot.state not in GIVEN_UP


def _is_undecided(row: Row, slot: Slot) -> bool:
    """Its schedule has yet to come to it, and hears of its upstreams in the usual way."""
    trigger = row.trigger
    if slot.runs or not (trigger and trigger.active and trigger.definition and trigger.cursor):
        return False
    return is_recurring(trigger.definition) and trigger.cursor < slot.date.execution_date


def _numbered(drafts: Sequence[_Draft]) -> list[Step]:
    for number, draft in enumerate(drafts, 1):
        draft.upstream = list(dict.fromkeys(draft.upstream))
        draft.step = replace(draft.step, number=number)
        for above in draft.upstream:
            above.downstream.append(draft)
        if verdict := behind(
            [each.step for each in draft.upstream if each.step.state is StepState.HELD_BACK]
        ):
            draft.step = replace(draft.step, state=verdict.state, reason=verdict.reason)
    return [
        replace(
            draft.step,
            upstream=sorted(each.step.number for each in draft.upstream),
            downstream=[each.step.number for each in draft.downstream],
        )
        for draft in drafts
    ]
