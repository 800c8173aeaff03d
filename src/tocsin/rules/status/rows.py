"""A pipeline's rows: each trigger's slots, with the runs that have done their work."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property

from tocsin.model.pipeline import Pipeline
from tocsin.model.run import Origin, RunDate, RunStatus
from tocsin.model.status import Row, Slot, SlotState, Work
from tocsin.model.trigger import Flag, Trigger
from tocsin.rules.ledger import variables_digest
from tocsin.rules.runs.variables import variables_of
from tocsin.rules.status import state
from tocsin.rules.status.following import Credited, Following, Source, are_alike
from tocsin.rules.status.scheduled import PRUNED, Era, Span
from tocsin.rules.triggers.joining import REACH, is_daily, span_of
from tocsin.rules.triggers.timetable import is_recurring

MAX_SLOTS = 25_000  # Of a row, and runs of a pipeline.


@dataclass(frozen=True)
class Record:
    """What is on record about one pipeline, for a span of dates."""

    name: str
    pipeline: Pipeline
    triggers: Sequence[Trigger]
    span: Span
    runs: Sequence[Work]  # Oldest date first.
    eras: Mapping[int, Sequence[Era]] = field(default_factory=dict)  # By trigger, as the next two.
    cuts: Mapping[int, datetime] = field(default_factory=dict)
    heard: Mapping[int, Collection[tuple[str, datetime]]] = field(default_factory=dict)  # Pending upstreams.
    cut_before: datetime | None = None  # Of its runs.
    pruned: Span | None = None
    dismissed: Mapping[int, Mapping[datetime, str]] = field(default_factory=dict)  # By whom.


def rows_of(record: Record, sources: Mapping[str, Source], credited: Credited, now: datetime) -> list[Row]:
    """`sources` are the pipelines upstream of it."""
    runs, rows = _Runs(record.runs), []
    for trigger in record.triggers:
        if trigger.definition and trigger.flag is not Flag.OTHER_ENVIRONMENT:
            following = Following(trigger, sources, credited, now) if trigger.definition.needs.runs else None
            slots = _Series(record, trigger, runs, following, now).slots()
            cut = max(filter(None, (record.cut_before, record.cuts.get(trigger.id))), default=None)
            rows.append(Row(record.name, trigger, slots, cut))
    others: dict[object, list[Work]] = defaultdict(list)
    for run in record.runs:
        if run.run_id not in runs.placed:
            date = run.date
            others[(date.execution_date, date.next_slot, run.digest) if date.is_dated else run].append(run)
    if others:
        slots = [state.of_runs(same[0].date, tuple(same)) for same in others.values()]
        rows.append(Row(record.name, None, slots, record.cut_before))
    return rows


class _Runs:
    def __init__(self, runs: Sequence[Work]) -> None:
        self._all = runs
        self.placed: set[int] = set()
        self.by_time: dict[datetime, list[Work]] = defaultdict(list)
        self.plain: dict[int | None, list[Work]] = defaultdict(list)
        for run in runs:
            if run.origin is Origin.BACKFILL and _ran_early(run):
                continue
            if run.date.is_dated:
                self.by_time[run.date.execution_date].append(run)
            if run.is_plain:
                self.plain[run.trigger_id].append(run)

    def of_slot(self, date: RunDate, trigger_id: int, digest: str) -> tuple[Work, ...]:
        """As in the ledger: the same date and variables, whatever started them, and no shorter interval."""
        near = self.by_time.get(date.execution_date, [])
        if self._bare and is_daily(date):
            near = near + [run for run in self._bare if _is_its_day(run.date, date)]
        if len(near) == 1 and near[0].is_plain and near[0].trigger_id == trigger_id:  # Nearly every slot.
            return (near[0],)
        own = [run for run in near if run.is_plain and run.trigger_id == trigger_id]
        digests = {digest, *(run.digest for run in own)}
        end = min(filter(None, (date.next_slot, *(run.date.next_slot for run in own))), default=None)
        return tuple(
            run
            for run in near
            if run in own or (run.digest in digests and not (end and (run.date.next_slot or end) < end))
        )

    def adding_up_to(self, date: RunDate, digest: str) -> Work | None:
        """The last to end of shorter runs that have completed the whole interval between them."""
        reached, parts = date.execution_date, []
        while date.next_slot and reached < date.next_slot:
            done = (
                (run.date.next_slot, run)
                for run in self.by_time.get(reached, ())
                if run.status is RunStatus.COMPLETED and run.digest == digest and run.date.next_slot
            )
            if (longest := max(done, key=lambda pair: pair[0], default=None)) is None:
                return None
            reached = longest[0]
            parts.append(longest[1])
        return max(parts, key=lambda run: run.finished_at or reached, default=None)

    @cached_property
    def _bare(self) -> list[Work]:
        dates = (run for run in self._all if run.date.is_dated and not run.date.next_slot)
        return [run for run in dates if span_of(run.date)[1] > run.date.execution_date]


def _is_its_day(bare: RunDate, slot: RunDate) -> bool:
    if not bare.execution_date < slot.execution_date < bare.execution_date + REACH:
        return False
    return bare.zone == slot.zone and slot.execution_date < span_of(bare)[1]


def _ran_early(run: Work) -> bool:
    """On no data, as the backfills of Mage and of earlier versions could."""
    return run.finished_at is not None and run.finished_at < run.date.execution_date


def _not_joined(expected: Iterable[RunDate], ran: Mapping[datetime, RunDate]) -> dict[datetime, RunDate]:
    """A follower's dates, less those that it has joined into a run with a partner's date."""
    dates = {date.execution_date: date for date in expected}
    unexpected = [ran[time] for time in ran.keys() - dates.keys()]
    for time in dates.keys() - ran.keys():
        if any(
            abs(each.execution_date - time) < REACH and are_alike(dates[time], each) for each in unexpected
        ):
            del dates[time]
    return dates


class _Series:
    """One trigger's row."""

    def __init__(
        self, record: Record, trigger: Trigger, runs: _Runs, following: Following | None, now: datetime
    ) -> None:
        assert trigger.definition is not None
        self._record, self._trigger, self._runs = record, trigger, runs
        self._following, self._now = following, now
        self._recurs = is_recurring(trigger.definition)
        values = variables_of(record.pipeline, trigger.definition, {}).values
        self._digest = variables_digest(values, record.pipeline.variables, {})

    def slots(self) -> list[Slot]:
        record, own = self._record, self._runs.plain.get(self._trigger.id, [])
        since = max(record.span[0], record.cut_before or record.span[0])
        eras = record.eras.get(self._trigger.id, ())
        ran = {run.date.execution_date: run.date for run in own if run.date.is_dated}
        dates = ran | {date.execution_date: date for era in eras for date in era.dates()}
        if self._following:
            dates |= _not_joined(self._following.dates(), ran)
        slots = [self._slot(date) for time, date in dates.items() if since <= time <= record.span[1]]
        for era in eras:
            slots += [each for each in era.days_off(MAX_SLOTS) if each.date.execution_date not in dates]
        for run in own:
            if not run.date.is_dated:
                self._runs.placed.add(run.run_id)
                slots.append(state.of_runs(run.date, (run,)))
        return sorted(slots, key=lambda slot: slot.date.execution_date)

    def _slot(self, date: RunDate) -> Slot:
        runs = self._runs.of_slot(date, self._trigger.id, self._digest)
        if not runs and (last := self._runs.adding_up_to(date, self._digest)):
            runs = (last,)
        for run in runs:
            self._runs.placed.add(run.run_id)
        slot = state.of_runs(date, runs) if runs else self._without_run(date)
        if self._following:
            slot.above = self._following.read_by(date)
            slot = state.freshness(slot, slot.above)
            if slot.state is SlotState.STALE and self._trigger.active and self._will_follow(date):
                return replace(slot, state=SlotState.WAITING, reason="it is about to follow a new run")
        return slot

    def _without_run(self, date: RunDate) -> Slot:
        slot = self._why_no_run(date)
        by = self._record.dismissed.get(self._trigger.id, {}).get(date.execution_date)
        if by and slot.state is not SlotState.WAITING:
            return Slot(date, SlotState.DISMISSED, f"it was missing, and {by} dismissed it")
        return slot

    def _why_no_run(self, date: RunDate) -> Slot:
        for era in self._record.eras.get(self._trigger.id, ()):
            if era.span[0] <= date.execution_date <= era.span[1]:
                return self._scheduled(date, era)
        return self._not_followed(date)

    def _scheduled(self, date: RunDate, era: Era) -> Slot:
        slot = era.without_run(date, self._record.pruned, self._now)
        if self._following and slot.state is SlotState.MISSING:
            above = state.held_up(date, self._following.awaited_by(date))
            if above and above.state in (SlotState.MISSING, SlotState.SKIPPED):
                return above
        return slot

    def _not_followed(self, date: RunDate) -> Slot:
        assert self._following is not None
        pruned = self._record.pruned
        if pruned and pruned[0] <= date.execution_date <= pruned[1]:
            return Slot(date, SlotState.UNKNOWN, PRUNED)
        if not self._trigger.enabled:
            return Slot(date, SlotState.PAUSED, "the trigger is off")
        if slot := state.held_up(date, self._following.awaited_by(date)):
            return slot
        if self._will_follow(date):
            return Slot(date, SlotState.WAITING, "its upstream has run, and it is about to follow")
        return Slot(date, SlotState.MISSING, "its upstream has run for this date, but did not start it")

    def _will_follow(self, date: RunDate) -> bool:
        """Whether the ledger has an upstream run for that date pending, and nothing else holds it up."""
        assert self._following is not None
        heard = self._record.heard.get(self._trigger.id)
        if self._recurs or not heard or self._following.awaited_by(date):
            return False
        read = self._following.read_by(date)
        return any((each.pipeline, each.slot.date.execution_date) in heard for each in read)
