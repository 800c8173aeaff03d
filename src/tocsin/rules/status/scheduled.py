"""The slots that a schedule has had, through its edits, and why one of them has no run."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property, lru_cache
from itertools import islice, takewhile
from typing import Any

from tocsin.model.access import Changes
from tocsin.model.business_calendar import CALENDAR_KEYS
from tocsin.model.calendar import PlannedTrigger, StartStatus, plan_of
from tocsin.model.conditions import AtDeadline
from tocsin.model.run import RunDate
from tocsin.model.status import Slot, SlotState
from tocsin.model.trigger import TIMING_KEYS, ZONE_KEYS, Decision, Trigger, TriggerDefinition
from tocsin.rules.planning.calendar import Past
from tocsin.rules.runs.new import date_of_slot
from tocsin.rules.triggers.data import is_for_lack_of_data
from tocsin.rules.triggers.exclusions import excluded_slots
from tocsin.rules.triggers.schedule import MAX_LATENESS
from tocsin.rules.triggers.spread import delay_of
from tocsin.rules.triggers.timetable import TICK, Timetable, is_recurring, timetable

Span = tuple[datetime, datetime]  # Both ends are included.
History = Sequence[tuple[datetime, Changes]]  # From the audit log, oldest first.

_TIMING = {str(path[0]) for path in TIMING_KEYS + ZONE_KEYS} | {"dst", "start_time", *CALENDAR_KEYS}
_FEW = 400
_LANDING = "settings.landing_time_enabled"
_STATES = {
    StartStatus.SKIPPED: SlotState.SKIPPED,
    StartStatus.MISSED: SlotState.MISSING,
    StartStatus.WAITING: SlotState.WAITING,
    StartStatus.SCHEDULED: SlotState.WAITING,
    StartStatus.PAUSED: SlotState.PAUSED,
    StartStatus.NOT_ENABLED: SlotState.PAUSED,
    StartStatus.UNCONFIRMED: SlotState.MISSING,
    StartStatus.UNKNOWN: SlotState.UNKNOWN,
}
PRUNED = "retention has pruned the history of this time"


@dataclass(frozen=True)
class Era:
    """A time in which a trigger kept one schedule."""

    trigger: Trigger
    definition: TriggerDefinition
    timetable: Timetable
    span: Span
    decisions: Sequence[Decision]  # Those that made no run.
    history: History

    def dates(self) -> tuple[RunDate, ...]:
        few = _count(self.timetable, *self.span) <= _FEW
        return (_few_dates if few else _dates)(self.timetable, self.definition.zone, *self.span)

    def days_off(self, limit: int) -> Iterator[Slot]:
        """The slots that its calendar left out."""
        excluded = excluded_slots(self.timetable, self.span[0] - TICK, self.span[1])
        for slot, exclusion in islice(excluded, limit):
            state = SlotState.UNKNOWN if exclusion.is_error else SlotState.SKIPPED
            yield Slot(RunDate(slot, self.definition.zone, is_dated=True), state, exclusion.reason)

    def without_run(self, date: RunDate, pruned: Span | None, now: datetime) -> Slot:
        slot = date.execution_date
        status, reason = self._past.verdict(slot, now)
        state = _STATES[status]
        if status is StartStatus.WAITING and not reason:
            if now - slot - delay_of(self.trigger) > MAX_LATENESS:
                state, reason = SlotState.MISSING, "it is overdue, and no scheduler has decided it"
        elif status is StartStatus.UNCONFIRMED:
            # Its decision may have gone before the runs around it.
            state, reason = (SlotState.UNKNOWN, PRUNED) if pruned else (state, "no run is on record")
        elif status is StartStatus.SKIPPED and reason and self._was_let_down(reason):
            state = SlotState.MISSING
        elif state is SlotState.PAUSED:
            reason = "the trigger was off"
        if state is SlotState.MISSING and pruned and pruned[0] <= slot <= pruned[1]:
            state, reason = SlotState.UNKNOWN, PRUNED  # A run that made up for it may be gone.
        return Slot(date, state, reason)

    def _was_let_down(self, reason: str) -> bool:
        """Its data never came, and nobody has written that such a slot is to be skipped."""
        definition = self.trigger.definition
        assert definition is not None
        is_meant = definition.when is None or AtDeadline.SKIP in definition.at_deadline
        return not is_meant and is_for_lack_of_data(reason)

    @cached_property
    def _past(self) -> Past:
        trigger, cursor = self.trigger, self.trigger.cursor
        history = [(at, {key: each[key] for key in each if not _is_timing(key)}) for at, each in self.history]
        if not trigger.enabled:  # A `Past` is of a trigger that is on: as if it had just been enabled.
            cursor = datetime.max.replace(tzinfo=UTC)
            history.append((cursor, {"enabled": {"old": False, "new": True}}))
        first = trigger.first_enabled_at
        planned = PlannedTrigger(
            trigger.id,
            trigger.pipeline,
            trigger.name,
            None,
            first and min(first, self.span[0] - TICK),
            cursor,
            trigger.next_at,
            True,
            plan_of(self.definition.written()),
            (),
        )
        return Past(planned, self.timetable, self.decisions, history)


def eras(trigger: Trigger, span: Span, decisions: Sequence[Decision], history: History) -> list[Era]:
    """Newest first, from when it was first enabled. An edit is undone from what the audit log says of it."""
    anchor, definition = trigger.first_enabled_at, trigger.definition
    if anchor is None or definition is None:
        return []
    start, end = max(span[0], anchor + TICK), span[1]
    if trigger.flag:
        end = min(end, trigger.away_since or trigger.cursor or anchor)
    found = []
    edits = [each for each in reversed(history) if any(map(_is_timing, each[1]))]
    try:
        for at, changes in [*edits, (start - TICK, {})]:
            if (first := max(start, at + TICK)) <= end and is_recurring(definition):
                slots = timetable(definition, anchor)
                found.append(Era(trigger, definition, slots, (first, end), decisions, history))
            if at < start:
                break
            definition, end = _before(definition, changes), min(end, at)
    except ValueError:  # A zone that this machine lacks, or keys that an older version took.
        pass
    return found


def within_limit(found: Sequence[Era], limit: int) -> tuple[list[Era], datetime | None]:
    """The newest `limit` slots or so, and where they begin if there are more."""
    for index, era in enumerate(found):
        (start, end), slots = era.span, era.timetable
        if (count := _count(slots, start, end)) > limit:
            while slots.count_between(start - TICK, end) > limit:
                start += (end - start) / 10 + TICK
            return [*found[:index], replace(era, span=(start, end))], start
        limit -= count
    return list(found), None


@lru_cache(maxsize=1024)
def _count(slots: Timetable, start: datetime, end: datetime) -> int:
    return slots.count_between(start - TICK, end)


def _dates(slots: Timetable, zone: str, start: datetime, end: datetime) -> tuple[RunDate, ...]:
    end = min(end, slots.end or end)
    later = slots.schedule.slots_after(max(start, slots.start or start) - TICK)
    times = [each.astimezone(UTC) for each in takewhile(lambda each: each <= end, later)]
    if not times:
        return ()
    before = date_of_slot(slots.schedule, times[0], zone).previous_slot
    after = date_of_slot(slots.schedule, times[-1], zone).next_slot
    return tuple(
        RunDate(slot, zone, True, previous, following)
        for previous, slot, following in zip([before, *times], times, [*times[1:], after], strict=False)
    )


_few_dates = lru_cache(maxsize=256)(_dates)  # Many triggers have the same schedule.


def _is_timing(key: str) -> bool:
    return key == _LANDING or (key.partition(".")[0] in _TIMING and not key.endswith("pause_status"))


def _before(definition: TriggerDefinition, changes: Changes) -> TriggerDefinition:
    """Only the keys that decide its slots."""
    written = plan_of(definition.written()).definition.written() if is_recurring(definition) else {}
    for key in filter(_is_timing, changes):
        *parents, name = key.split(".")
        section = written
        for parent in parents:
            if not isinstance(section.get(parent), dict):
                section[parent] = {}
            section = section[parent]
        if (old := changes[key]["old"]) is not None:
            section[name] = old
        elif not isinstance(section.get(name), dict):
            section.pop(name, None)
    return plan_of(_without_empty_sections(written)).definition


def _without_empty_sections(section: dict[str, Any]) -> dict[str, Any]:
    kept = {k: _without_empty_sections(v) if isinstance(v, dict) else v for k, v in section.items()}
    return {key: value for key, value in kept.items() if value != {}}
