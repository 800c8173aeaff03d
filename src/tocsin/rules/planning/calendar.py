"""Which starts a day shows, and what became of a slot that has no run."""

from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import islice, takewhile

from tocsin.model.access import Changes
from tocsin.model.business_calendar import CALENDAR_KEYS
from tocsin.model.calendar import PlannedTrigger, StartStatus
from tocsin.model.trigger import TIMING_KEYS, ZONE_KEYS, Decision, Outcome
from tocsin.rules.planning.plans import Group, delay_of
from tocsin.rules.triggers.exclusions import arrival_at
from tocsin.rules.triggers.schedule import FILES_WERE_AWAY
from tocsin.rules.triggers.timetable import TICK, Timetable

Verdict = tuple[StartStatus, str | None]

_SLOT_KEYS = (
    *(".".join(map(str, path)) for path in TIMING_KEYS + ZONE_KEYS),
    *("dst", "start_time", "schedule_type", "settings.landing_time_enabled"),
    *CALENDAR_KEYS,
)


def within_limit(
    groups: Iterable[Group], start: datetime, end: datetime, limit: int
) -> Iterator[tuple[Group, PlannedTrigger, int, int]]:
    """Each trigger that has slots: how many of them are shown, and how many it has.

    The sparsest are served first, so that one trigger that fires every second hides no other.
    """
    counted = sorted(((group.count_listed(start, end), group) for group in groups), key=lambda pair: pair[0])
    for count, group in counted:
        for trigger in group.triggers if count else ():
            shown = min(count, limit)
            limit -= shown
            yield group, trigger, shown, count


def matches(trigger: PlannedTrigger, search: str, tag: str | None) -> bool:
    """`search` is text in `pipeline/name`, with or without the spaces that the page puts around the slash."""
    search = search.strip().casefold()
    return (
        not search
        or search in f"{trigger.pipeline}/{trigger.name}".casefold()
        or search in f"{trigger.pipeline} / {trigger.name}".casefold()
    ) and (tag is None or tag.casefold() in map(str.casefold, trigger.tags))


def passed_over(
    decisions: Iterable[Decision], slots: Timetable | None, day: tuple[datetime, datetime], limit: int
) -> dict[datetime, Verdict]:
    """The slots of a day that were skipped or missed, whatever the schedule is now.

    A decision names its first and last slot. Those between are known if the schedule still gives as many.
    """
    found: dict[datetime, Verdict] = {}
    for each in decisions:
        first, last = each.first_slot, each.last_slot
        if first and last and each.outcome in (Outcome.SKIPPED, Outcome.MISSED):
            known = [first, last]
            if slots and each.count > 2 and slots.count_between(first - TICK, last) == each.count:
                between = islice(slots.schedule.slots_after(max(first, day[0] - TICK)), limit)
                known += takewhile(min(last, day[1]).__gt__, between)
            found |= {slot: _passed_over(each) for slot in known if day[0] <= slot < day[1]}
    return found


@dataclass(frozen=True)
class Past:
    """What is on record about an active trigger since the day began, oldest first."""

    trigger: PlannedTrigger
    timetable: Timetable
    decisions: Sequence[Decision]  # Those that made no run.
    changes: Sequence[tuple[datetime, Changes]]
    pruned: tuple[datetime, datetime] | None = None  # The first and last slot that retention has removed.

    def verdict(self, slot: datetime, now: datetime) -> Verdict:
        trigger = self.trigger
        excluded = self.timetable.exclusion_at(slot) if self.timetable.calendar else None
        if excluded and (recorded := self._exclusion_on_record(slot)):
            return StartStatus.SKIPPED, recorded.reason
        if trigger.cursor is None or slot > trigger.cursor:
            if excluded:
                return StartStatus.SKIPPED, excluded.reason
            if slot > now - delay_of(trigger):
                return StartStatus.SCHEDULED, arrival_at(self.timetable, slot)
            waits = [each for each in self.decisions if each.outcome is Outcome.WAITING]
            return StartStatus.WAITING, waits[-1].reason if waits else None
        decision = self._decision_around(slot)
        was_away = decision is not None and decision.reason.startswith(FILES_WERE_AWAY)  # Not a pause.
        if decision and (was_away or slot in (decision.first_slot, decision.last_slot)):
            return _passed_over(decision)
        if trigger.first_enabled_at and slot <= trigger.first_enabled_at:
            return StartStatus.NOT_ENABLED, None
        if self.pruned and self.pruned[0] <= slot <= self.pruned[1]:
            return StartStatus.UNKNOWN, "retention has pruned the history of this time"
        if any(first < slot <= last for first, last in self._pauses):
            return StartStatus.PAUSED, None
        if self._retimed_at and slot <= self._retimed_at:
            return (
                StartStatus.UNCONFIRMED,
                "the schedule has been edited since; it may not have had this slot",
            )
        if excluded:
            return StartStatus.SKIPPED, excluded.reason
        if decision is None:
            return StartStatus.UNCONFIRMED, None
        if decision in self._inexact:
            return StartStatus.UNKNOWN, "only some of the slots around it are on record: " + decision.reason
        return _passed_over(decision)

    def _exclusion_on_record(self, slot: datetime) -> Decision | None:
        skips = (each for each in self.decisions if each.outcome is Outcome.SKIPPED)
        return next((each for each in skips if slot == each.first_slot == each.last_slot), None)

    def _decision_around(self, slot: datetime) -> Decision | None:
        index = bisect_right(self._ranges, slot, key=lambda each: each[0])
        return self._ranges[index - 1][2] if index and slot <= self._ranges[index - 1][1] else None

    @cached_property
    def _ranges(self) -> list[tuple[datetime, datetime, Decision]]:
        ranges = [
            (each.first_slot, each.last_slot, each)
            for each in self.decisions
            if each.first_slot
            and each.last_slot
            and each.outcome is not Outcome.WAITING
            # Excluded slots lie between those of other decisions.
            and not (self.timetable.calendar and self.timetable.exclusion_at(each.first_slot))
        ]
        return sorted(ranges, key=lambda each: each[0])

    @cached_property
    def _inexact(self) -> set[Decision]:
        """Repeats of a reason merge, even across a gap. No known change explains these."""
        return {
            decision
            for first, last, decision in self._ranges
            if first != last
            and not (self.changes and self.changes[0][0] <= last)
            and decision.count != self.timetable.count_between(first - TICK, last)
        }

    @cached_property
    def _pauses(self) -> list[tuple[datetime, datetime]]:
        """Read backwards from the present, when it is enabled and has no flag."""
        state, until, pauses = {"enabled": True, "flag": None}, None, []
        for at, changes in reversed(self.changes):
            if until:
                pauses.append((at, until))
            state |= {key: changes[key]["old"] for key in state if key in changes}
            until = None if state["enabled"] and not state["flag"] else at
        since = self.trigger.first_enabled_at
        return [*pauses, (since, until)] if since and until else pauses

    @cached_property
    def _retimed_at(self) -> datetime | None:
        edits = (at for at, changes in self.changes if any(key.startswith(_SLOT_KEYS) for key in changes))
        return max(edits, default=None)


def _passed_over(decision: Decision) -> Verdict:
    return StartStatus.SKIPPED if decision.outcome is Outcome.SKIPPED else StartStatus.MISSED, decision.reason


def count_below(links: Mapping[int, Collection[int]], run_id: int) -> int:
    """Where branches meet, a run counts once."""
    found, rest = {run_id}, [run_id]
    while rest:
        new = set(links[rest.pop()]) - found
        found |= new
        rest += new
    return len(found) - 1
