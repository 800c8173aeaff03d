"""Which pipelines depend on which, and the slots that they would have had if they had always been on."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cached_property

from tocsin.model.backfill import MAX_STEPS, BackfillRequest
from tocsin.model.errors import InvalidError
from tocsin.model.pipeline import Pipeline
from tocsin.model.run import RunDate
from tocsin.model.status import Row, Slot, SlotState
from tocsin.model.times import EPOCH
from tocsin.model.trigger import Trigger
from tocsin.rules.runs.backfills import Range, range_of
from tocsin.rules.status.following import Following, Source, in_dependency_order, upstreams_of
from tocsin.rules.status.scheduled import Span
from tocsin.rules.triggers import run_after
from tocsin.rules.triggers.joining import REACH
from tocsin.rules.triggers.timetable import TICK, is_recurring

_MAX_SLOTS = 2 * MAX_STEPS  # Of one trigger. Not all that are looked at become steps.


class Dependencies:
    """By `run_after`, and by the blocks that run other pipelines."""

    def __init__(self, pipelines: Mapping[str, Pipeline], triggers: Iterable[Trigger]) -> None:
        self.triggers: dict[str, list[Trigger]] = {name: [] for name in pipelines}
        self.parents: dict[str, list[str]] = {name: [] for name in pipelines}
        for name, children in run_after.starts(pipelines, ()).items():
            for child in self.parents.keys() & children:
                self.parents[child].append(name)
        self._above = {name: list(parents) for name, parents in self.parents.items()}
        for trigger in triggers:
            if trigger.definition and trigger.active and trigger.pipeline in pipelines:
                self.triggers[trigger.pipeline].append(trigger)
                self._above[trigger.pipeline] += pipelines.keys() & upstreams_of(trigger.definition)

    def in_order(self, names: Collection[str]) -> list[str]:
        return [name for name in in_dependency_order(self._above) if name in names]

    def with_dependants(self, names: Iterable[str]) -> set[str]:
        below = defaultdict(list)
        for name, above in self._above.items():
            for each in above:
                below[each].append(name)
        return _reached(names, below)

    def with_upstreams(self, names: Iterable[str]) -> set[str]:
        return _reached(names, self._above)

    def reach(self, names: Collection[str], span: Span, now: datetime) -> Span:
        """Where the slots can lie that depend on those of `span`: Tuesday's counts for next Monday's."""
        spans: dict[str, Span] = {}
        for name in self.in_order(names):
            above = [spans[each] for each in self._above[name] if each in spans]
            start, end = _hull([span, *above])
            around = (_slots_around(each, (start, end)) for each in self.triggers[name] if above)
            spans[name] = _hull([(start, end), *around])
        start, end = _hull([span, *spans.values()])
        return start - REACH, min(end, now) + REACH


class Imagined(Source):
    """Every one of its slots is one to follow."""

    @cached_property
    def planned(self) -> list[Slot]:
        return [each.slot for each in self.slots]


def following_of(trigger: Trigger | None, sources: Mapping[str, Source], now: datetime) -> Following | None:
    """A slot that runs `only_if` an upstream has run reads that run too."""
    if not (trigger and trigger.definition and trigger.definition.needs.runs):
        return None
    if condition := trigger.definition.only_if:
        trigger = replace(trigger, definition=trigger.definition.model_copy(update={"when": condition}))
    return Following(trigger, sources, {}, now)


def imagined_rows(
    dependencies: Dependencies, names: Collection[str], given: Row | None, span: Span, now: datetime
) -> dict[str, list[Row]]:
    """Of these pipelines and their upstreams, as a backfill sees them. `given` stands for its pipeline's."""
    rows: dict[str, list[Row]] = {}
    sources: dict[str, Source] = {}
    for name in dependencies.in_order(dependencies.with_upstreams(names)):
        if given and name == given.pipeline:
            rows[name] = [given]
        else:
            rows[name] = [_imagined_row(each, sources, span, now) for each in dependencies.triggers[name]]
            parents = (sources[each] for each in dependencies.parents[name] if each in sources)
            rows[name] += [Row(name, None, parent.planned) for parent in parents]
        sources[name] = Imagined(name, rows[name])
    return rows


def row_of(pipeline: str, trigger: Trigger | None, dates: Iterable[RunDate]) -> Row:
    once = {date.execution_date: date for date in dates}
    return Row(pipeline, trigger, [Slot(once[time], SlotState.MISSING) for time in sorted(once)])


def too_many_steps() -> InvalidError:
    return InvalidError.at(
        "start_datetime", f"a plan has at most {MAX_STEPS:,} steps; take a shorter range, or fewer pipelines"
    )


def _imagined_row(trigger: Trigger, sources: Mapping[str, Source], span: Span, now: datetime) -> Row:
    assert trigger.definition is not None
    if not is_recurring(trigger.definition):
        following = following_of(replace(trigger, first_enabled_at=EPOCH), sources, now)
        return row_of(trigger.pipeline, trigger, following.dates() if following else ())
    slots = _range_of(trigger, span)
    if slots.total > _MAX_SLOTS:
        raise too_many_steps()
    dates = [slots.date_of(slot) for slot in slots if slot <= now]
    if dates and trigger.first_enabled_at:  # A periodic schedule counts from there.
        earliest = dates[0].previous_slot or dates[0].execution_date
        trigger = replace(trigger, first_enabled_at=min(trigger.first_enabled_at, earliest))
    return row_of(trigger.pipeline, trigger, dates)


def _range_of(trigger: Trigger, span: Span) -> Range:
    request = BackfillRequest(start_datetime=span[0], end_datetime=span[1])
    return range_of(request, trigger.definition, trigger.first_enabled_at or trigger.created_at)


def _slots_around(trigger: Trigger, span: Span) -> Span:
    if not (trigger.definition and trigger.definition.needs.runs and is_recurring(trigger.definition)):
        return span
    schedule = _range_of(trigger, span).schedule
    return schedule.last_before(span[0] + TICK) or span[0], schedule.next_after(span[1]) or span[1]


def _hull(spans: Sequence[Span]) -> Span:
    return min(start for start, _ in spans), max(end for _, end in spans)


def _reached(names: Iterable[str], edges: Mapping[str, Sequence[str]]) -> set[str]:
    found, unread = set(names), list(names)
    while unread:
        new = set(edges.get(unread.pop(), ())) - found
        found |= new
        unread += new
    return found
