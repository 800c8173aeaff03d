"""Which upstream runs a trigger without a schedule follows next, and which of them belong together."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime, time, timedelta, tzinfo

from tocsin import schedules
from tocsin.model.conditions import ConditionTree, Need
from tocsin.model.ledger import Ending
from tocsin.model.run import RunDate
from tocsin.model.trigger import ZONE_KEYS, Trigger
from tocsin.rules.triggers.conditions import (
    ConditionState,
    PendingChanges,
    condition_state,
    is_met,
    met_by,
    met_by_ending,
)

DAY = timedelta(days=1)
REACH = 2 * DAY  # Two runs of one date, in any two zones, lie no further apart.
SHORTEST_DAY = timedelta(hours=22)
_NO_TIME = timedelta(0)

Arrivals = tuple[datetime, datetime]


@dataclass(frozen=True)
class Join:
    """The runs that the conditions are judged by. If those are met, the ones that the new run follows."""

    endings: list[Ending] = field(default_factory=list)
    date: RunDate | None = None  # Theirs, if they have one of their own.
    takes_data: bool = True  # Files and ranges are today's, so a run for a date takes them only if it must.
    merged: list[Ending] = field(default_factory=list)  # It is told of these too.

    def date_of_follower(self, trigger: Trigger, has_data: bool, now: datetime) -> RunDate:
        """A run that data starts is of the present, unless the runs that it follows have a date."""
        newest = max(self.endings, key=_start).date if self.endings and not has_data else None
        found = self.date or newest or RunDate(now, trigger.zone)
        has_zone = trigger.definition and trigger.definition.given(ZONE_KEYS)
        return found._replace(zone=trigger.zone) if has_zone else found


def span_of(when: RunDate) -> tuple[datetime, datetime]:
    """Its interval. A bare date stands for its day, and any other time for just that moment."""
    start = when.execution_date
    if when.next_slot:
        return start, when.next_slot
    local = start.astimezone(schedules.zone(when.zone))
    return start, (local + DAY).astimezone(
        start.tzinfo
    ) if when.is_dated and local.time() == time() else start


def is_of_whole_days(when: RunDate) -> bool:
    return _length(when) >= SHORTEST_DAY


def is_daily(when: RunDate) -> bool:
    """Its interval may hold a weekend, but no week."""
    return when.next_slot is not None and SHORTEST_DAY <= _length(when) < 6 * DAY


def belong_together(one: RunDate, other: RunDate) -> bool:
    """Of two daily runs an hour apart, today's overlaps yesterday's too. So days are compared as dates."""
    short, long = sorted((one, other), key=_length)
    (start, end), (long_start, long_end) = span_of(short), span_of(long)
    if is_of_whole_days(long) and (is_of_whole_days(short) or start == end):
        zone = schedules.zone(long.zone)
        first, stop = _days(long_start, long_end, zone)
        own_first, own_stop = _days(start, end, schedules.zone(short.zone) if short.is_dated else zone)
        return max(first, own_first) < min(stop, own_stop)
    if start == end:
        return long_start == start or long_start <= start < long_end
    return 2 * (min(end, long_end) - max(start, long_start)) >= end - start


def judge(
    needs: ConditionTree, data: PendingChanges, arrivals: Arrivals | None, heard: Sequence[Ending]
) -> tuple[ConditionState, Join]:
    """`heard` holds the pending runs, and those already followed that could be their partners.

    `data` is about files and tables, and `arrivals` says when the first and the last of those came.
    """
    join = _choose(needs, met_by(needs, data), arrivals, heard)
    useless = [each for each in heard if each.is_pending and not met_by_ending(needs, *each.kind)]
    kinds = {each.kind for each in (*join.endings, *useless)}
    data = data if join.takes_data else replace(data, with_files=(), changed=())
    return condition_state(needs, replace(data, endings=kinds, date=join.date)), join


def reach_of(pending: Sequence[Ending]) -> tuple[datetime, datetime] | None:
    """Their partners end no earlier than the first of these, and begin no later than the second."""
    dates = [each.date for each in pending if each.date.is_dated]
    starts = [each.execution_date - (REACH if is_of_whole_days(each) else _NO_TIME) for each in dates]
    return (min(starts), max(span_of(each)[1] for each in dates) + REACH) if dates else None


def _choose(
    needs: ConditionTree, by_data: Collection[Need], arrivals: Arrivals | None, heard: Sequence[Ending]
) -> Join:
    def suffice(endings: Iterable[Ending], also: Collection[Need] = ()) -> bool:
        kinds = {each.kind for each in endings}
        return is_met(needs, frozenset(also).union(*(met_by_ending(needs, *kind) for kind in kinds)))

    usable = [each for each in heard if met_by_ending(needs, *each.kind)]
    pending = [each for each in usable if each.is_pending]
    undated = [each for each in pending if not each.date.is_dated]
    partners, unmatched = _Partners(usable), []
    for same in _by_date(pending):
        when = same[0].date
        if suffice(same):
            return Join(same, when, takes_data=False)
        if suffice(group := same + partners.of(same)):
            return Join(group, _date_of(group), False, _before(when, undated, group))
        unmatched.append((when, group))
    if suffice(undated, by_data):
        return Join(undated)
    # One delivery of data can serve only one run. That is the latest, and one of the data's own date.
    unmatched.sort(key=lambda each: each[0].execution_date, reverse=True)
    for when, group in unmatched if by_data and arrivals else ():
        assert arrivals is not None
        is_its_date = not (_is_over(when, arrivals[0]) or _has_not_begun(when, arrivals[1]))
        if is_its_date and suffice(group, by_data):
            return Join(group, _date_of(group), True, _before(when, pending, group))
    if not unmatched:
        return Join(undated)
    when, group = unmatched[0]
    if by_data and arrivals and _is_over(when, arrivals[0]) and not _has_not_begun(when, arrivals[1]):
        return Join(undated)
    return Join(group, when, takes_data=not (arrivals and _has_not_begun(when, arrivals[1])))


def _by_date(pending: Sequence[Ending]) -> Iterator[list[Ending]]:
    """The most frequent upstream first, since each of its runs needs a follower. Then oldest first."""
    groups: dict[tuple[datetime, datetime], list[Ending]] = defaultdict(list)
    pace: dict[str, timedelta] = {}
    for each in (each for each in pending if each.date.is_dated):
        groups[span_of(each.date)].append(each)
        length = min(_length(each.date) or DAY, SHORTEST_DAY)
        pace[each.pipeline] = min(pace.get(each.pipeline, length), length)
    for _, same in sorted(groups.items(), key=lambda pair: (min(pace[e.pipeline] for e in pair[1]), pair[0])):
        yield sorted(same, key=lambda each: each.date.next_slot is None)


class _Partners:
    def __init__(self, endings: Sequence[Ending]) -> None:
        self._by_pipeline: dict[str, list[Ending]] = defaultdict(list)
        for each in sorted(endings, key=lambda each: (_start(each), each.finished_at)):
            self._by_pipeline[each.pipeline].append(each)
        self._longest = {
            name: max((each.date for each in found), key=_length) for name, found in self._by_pipeline.items()
        }

    def of(self, same: Sequence[Ending]) -> list[Ending]:
        """From each other upstream: the pending runs that belong with these, or else the last followed."""
        when, own, found = same[0].date, {each.pipeline for each in same}, []
        start, end = span_of(when)
        for name, endings in self._by_pipeline.items():
            if name in own:
                continue
            longest = self._longest[name]
            slack = REACH if is_of_whole_days(when) or is_of_whole_days(longest) else _NO_TIME
            first = bisect_left(endings, start - _length(longest) - slack, key=_start)
            near = endings[first : bisect_right(endings, end + slack, key=_start)]
            fitting = [each for each in near if belong_together(when, each.date)]
            found += [each for each in fitting if each.is_pending] or fitting[-1:]
        return found


def _date_of(group: Sequence[Ending]) -> RunDate:
    """The same whichever ends last: the latest with the first one's pace, if possible with an interval."""
    first = group[0].date
    alike = [
        each.date
        for each in group
        if each.date.is_dated
        and (
            abs(_length(each.date) - _length(first)) <= _length(first) / 10
            or (each.date.next_slot and not first.next_slot and is_of_whole_days(each.date))
        )
    ]
    return max(alike, key=lambda each: (each.next_slot is not None, each.execution_date))


def _before(when: RunDate, endings: Sequence[Ending], group: Sequence[Ending]) -> list[Ending]:
    taken = {each.id for each in group}
    return [each for each in endings if _start(each) < when.execution_date and each.id not in taken]


def _is_over(when: RunDate, moment: datetime) -> bool:
    return moment > when.execution_date and not belong_together(when, RunDate(moment))


def _has_not_begun(when: RunDate, moment: datetime) -> bool:
    return (
        is_of_whole_days(when) and moment < when.execution_date and not belong_together(when, RunDate(moment))
    )


def _days(start: datetime, end: datetime, zone: tzinfo) -> tuple[date, date]:
    first = start.astimezone(zone).date()
    return first, max(end.astimezone(zone).date(), first + DAY)


def _length(when: RunDate) -> timedelta:
    start, end = span_of(when)
    return end - start


def _start(ending: Ending) -> datetime:
    return ending.date.execution_date
