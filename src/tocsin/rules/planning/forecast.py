"""How many runs will start, and be in progress at once, if each takes as long as it usually does."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import accumulate, pairwise
from math import ceil, floor
from operator import mul, sub
from typing import Literal

from tocsin.model.calendar import PlannedTrigger
from tocsin.model.trigger import ALWAYS_ON
from tocsin.rules.planning.plans import Group, Grouping, delay_of, lands

Crowding = Literal["quiet", "moderate", "busy"]

ASSUMED_SECONDS = 60  # For a pipeline that has never completed a run.
MAX_SLOTS = 100_000  # Past this many, a schedule's starts are spread evenly instead of placed one by one.


@dataclass
class Window:
    start: datetime
    end: datetime
    starts: int = 0
    average: float = 0
    peak: float = 0


@dataclass(frozen=True)
class Share:
    trigger: PlannedTrigger
    starts: int
    busy_seconds: float


class Forecast:
    """For the windows between `bounds`. `durations` are in seconds, by trigger."""

    def __init__(self, planned: Grouping, durations: Mapping[int, float], bounds: Sequence[datetime]) -> None:
        self.windows = [Window(start, end) for start, end in pairwise(bounds)]
        self.shares: list[Share] = []
        self._durations = durations
        self._start, self._end = bounds[0], bounds[-1]
        self._bounds = [self._second(bound) for bound in bounds]
        self._steps: defaultdict[int, float] = defaultdict(float)  # By second: runs begun, less runs ended.
        self._capacity = MAX_SLOTS
        for group in sorted(planned.groups, key=lambda group: group.count(self._start, self._end)):
            self._add_group(group)
        for trigger in planned.others:
            self._add_other(trigger)
        self._measure()

    def _add_group(self, group: Group) -> None:
        lengths = Counter(self._length(trigger) for trigger in group.triggers)
        # A run that starts outside the windows may reach into them.
        reach, is_landing = timedelta(seconds=max(lengths)), lands(group.triggers[0])
        first, last = self._start - reach, self._end + reach if is_landing else self._end
        delays = [delay_of(trigger) for trigger in group.triggers]
        first -= (longest := max(delays))
        count = group.count(first, last)
        cost = count * len(delays) if longest else count
        if cost > self._capacity or count > (last - first) / timedelta(minutes=1) + 1:
            self._spread(group)
            return
        self._capacity -= cost
        slots = [self._second(slot) for slot in group.slots(first, count)]
        if is_landing:
            earliest = self._second(group.timetable.start or first - reach)
            for trigger in group.triggers:
                length = self._length(trigger)
                self._place([max(slot - length, earliest) for slot in slots], [trigger])
        elif longest:
            for trigger, delay in zip(group.triggers, delays, strict=True):
                self._place([slot + int(delay.total_seconds()) for slot in slots], [trigger])
        else:
            self._place(slots, group.triggers)

    def _add_other(self, trigger: PlannedTrigger) -> None:
        if trigger.plan and trigger.plan.definition.preset == ALWAYS_ON:
            self._steps[0] += 1
            self.shares.append(Share(trigger, 0, self._bounds[-1]))
        elif trigger.next_at:
            self._place([self._second(trigger.next_at)], [trigger])

    def _place(self, starts: list[int], triggers: list[PlannedTrigger]) -> None:
        steps, inside = self._steps, starts[bisect_left(starts, 0) : bisect_left(starts, self._bounds[-1])]
        for start in inside:
            self.windows[bisect_right(self._bounds, start) - 1].starts += len(triggers)
        for start in starts:
            steps[start] += len(triggers)
        for length, weight in Counter(map(self._length, triggers)).items():
            for start in starts:
                steps[start + length] -= weight
        self.shares += [Share(each, len(inside), len(inside) * self._seconds(each)) for each in triggers]

    def _spread(self, group: Group) -> None:
        seconds, total = sum(map(self._seconds, group.triggers)), 0
        for window, (first, last) in zip(self.windows, pairwise(self._bounds), strict=True):
            total += (count := group.count(window.start, window.end))
            window.starts += count * len(group.triggers)
            self._steps[first] += (level := count * seconds / (last - first))
            self._steps[last] -= level
        self.shares += [Share(each, total, total * self._seconds(each)) for each in group.triggers]

    def _measure(self) -> None:
        seconds = sorted({*self._steps, *self._bounds})
        levels = list(accumulate(map(self._steps.__getitem__, seconds)))
        lengths = list(map(sub, seconds[1:], seconds))
        for window, (first, last) in zip(self.windows, pairwise(self._bounds), strict=True):
            inside = slice(bisect_left(seconds, first), bisect_left(seconds, last))
            # Rounding leaves crumbs on either side of zero.
            window.peak = max(0, round(max(levels[inside]), 2))
            window.average = max(0, sum(map(mul, levels[inside], lengths[inside])) / (last - first))

    def _seconds(self, trigger: PlannedTrigger) -> float:
        # A clock set back during a run can record a negative duration.
        return max(self._durations.get(trigger.id, ASSUMED_SECONDS), 0)

    def _length(self, trigger: PlannedTrigger) -> int:
        return max(ceil(self._seconds(trigger)), 1)

    def _second(self, moment: datetime) -> int:
        return floor((moment - self._start).total_seconds())


def crowding(window: Window, capacity: int) -> Crowding:
    """Busy: one more run would have to wait for a worker."""
    return "busy" if window.peak >= capacity else "moderate" if window.peak >= 1 else "quiet"


def quieter(windows: Sequence[Window], chosen: Window, count: int) -> list[Window]:
    """The quietest windows, and among equals the nearest. Empty if the chosen one is quiet already."""
    better = [window for window in windows if floor(window.peak) < floor(chosen.peak)]
    return sorted(better, key=lambda window: (floor(window.peak), abs(window.start - chosen.start)))[:count]
