"""Which slot a change counts for, under a schedule whose slots wait for conditions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from itertools import pairwise

from tocsin import schedules
from tocsin.model.conditions import seconds_in
from tocsin.model.ledger import Credit, Ending, Precedent
from tocsin.model.trigger import Trigger, TriggerDefinition
from tocsin.rules.triggers.timers import deadline_of, ends_of_wait
from tocsin.rules.triggers.timetable import TICK, is_recurring, timetable_of, timing_of

HISTORY = 8  # Slots.
# As shares of the usual time between two slots. For a daily one: within 3 hours, and within 8.
_SAME_TIME = 1 / 8
_SOON_AFTER = 1 / 3
_EVENING = time(16)
_ENOUGH_LATE_ONES = 2
_DAY = timedelta(days=1)


def waits_for_fresh_data(definition: TriggerDefinition | None) -> bool:
    return bool(definition and definition.when and is_recurring(definition))


def basis_of(definition: TriggerDefinition | None) -> object:
    """Equal for two definitions that credit a change alike."""
    if not (definition and waits_for_fresh_data(definition)):
        return None
    return timing_of(definition), definition.fresh_within, definition.deadline


def arrival_time(stated: datetime | None, watching_since: datetime, now: datetime) -> datetime:
    """The storage's own time, so that downtime moves nothing to a later slot. Unless it cannot be true."""
    return stated if stated and watching_since <= stated <= now else now


@dataclass(frozen=True)
class _Gap:
    """The time between the two slots on either side of a moment."""

    earlier: datetime
    later: datetime
    moment: datetime
    pace: timedelta  # Its length, less any weekend or holiday in it.

    @property
    def offset(self) -> timedelta:
        return self.moment - self.earlier

    @property
    def is_first_half(self) -> bool:
        return self.offset < self.later - self.moment

    def is_alike(self, other: "_Gap") -> bool:
        """At about the same time after the earlier slot, or before the later one."""
        after, before = self.offset - other.offset, (self.later - self.moment) - (other.later - other.moment)
        return min(abs(after), abs(before)) <= min(self.pace, other.pace) * _SAME_TIME


class Crediting:
    """For one trigger, as it stands at `now`. It has watched its sources from `since`."""

    def __init__(self, trigger: Trigger, since: datetime, now: datetime) -> None:
        assert trigger.definition is not None
        self._trigger, self._definition, self._since, self._now = trigger, trigger.definition, since, now
        self._slots = timetable_of(trigger) if waits_for_fresh_data(trigger.definition) else None
        within = trigger.definition.fresh_within
        self._fresh = timedelta(seconds=seconds_in(within) or 0) if within else None

    def of_change(
        self, at: datetime, history: Callable[[], Sequence[Precedent]], may_be_older: bool = False
    ) -> Credit:
        """`history` is of the same feed, for its latest slots. `at` may be only when the change was seen."""
        slot = self._slot_of(at, lambda gap: self._is_for_later(gap, history, may_be_older))
        return self._credit(slot, at + self._fresh if self._fresh else slot)

    def of_ending(self, ending: Ending, history: Callable[[], Sequence[Precedent]]) -> Credit:
        """A run with a date of its own goes by that, whenever it ends."""
        if not ending.date.is_dated:
            return self.of_change(ending.finished_at, history)
        moment = ending.date.execution_date
        slot = self._slot_of(moment, lambda gap: self._is_run_for_later(gap, ending.date.next_slot))
        if not (slot and self._fresh):
            return self._credit(slot, slot)
        return self._credit(slot, min(ending.finished_at + self._fresh, max(slot, moment + self._fresh)))

    def _credit(self, slot: datetime | None, until: datetime | None) -> Credit:
        if slot is None:
            return Credit()
        cursor = self._trigger.cursor
        return Credit(slot, until, cursor is not None and slot <= cursor and self._is_its_own(slot))

    def _slot_of(self, moment: datetime, is_for_later: Callable[[_Gap], bool]) -> datetime | None:
        if self._slots is None:
            return None
        if gap := self._gap_at(moment):
            return gap.later if is_for_later(gap) else gap.earlier
        return self._slots.schedule.next_after(moment) or self._slots.schedule.last_before(moment + TICK)

    def _gap_at(self, moment: datetime) -> _Gap | None:
        assert self._slots is not None
        schedule = self._slots.schedule
        if not ((earlier := schedule.last_before(moment + TICK)) and (later := schedule.next_after(moment))):
            return None
        pace = later - earlier
        if pace > _DAY:
            around = filter(None, (schedule.last_before(earlier), earlier, later, schedule.next_after(later)))
            pace = max(_DAY, min(end - start for start, end in pairwise(around)))
        return _Gap(earlier, later, moment, pace)

    def _is_run_for_later(self, gap: _Gap, next_run: datetime | None) -> bool:
        """Not Sunday's for Monday, if the upstream has one for Monday too."""
        if self._goes_with_earlier(gap):
            return False
        if next_run is None or 2 * (next_run - gap.moment) <= gap.pace:
            return True
        following = self._gap_at(next_run)
        is_next_for_it = following and following.earlier == gap.later and self._goes_with_earlier(following)
        return next_run > gap.later and not is_next_for_it

    def _is_for_later(
        self, gap: _Gap, history: Callable[[], Sequence[Precedent]], may_be_older: bool
    ) -> bool:
        is_awaited = self._still_waits(gap)
        if self._fresh:
            # A window that reaches back over the earlier slot must not starve that one.
            is_needed = is_awaited and (self._fresh >= gap.later - gap.earlier or self._is_by_deadline(gap))
            return gap.later - gap.moment <= self._fresh and not is_needed
        known = [(each, self._gap_at(each.arrived_at)) for each in history() if each.arrived_at < gap.earlier]
        ahead = [then for each, then in known if then and each.arrived_at < each.slot]
        behind = [then for each, then in known if then and each.arrived_at >= each.slot]
        if not (known or is_awaited or (self._is_its_own(gap.earlier) and gap.earlier >= self._since)):
            # That slot never looked for it. A wrong guess here would put every later slot behind.
            earlier, day, later = self._days_of(gap)
            is_doubtful = gap.is_first_half and earlier == day < later
            return self._is_far_too_late(gap) if is_doubtful else not self._goes_with_earlier(gap)
        if self._is_usual_for_later(gap, ahead, behind):
            return True
        comes_after_its_slot = len(behind) > len(ahead)
        is_near_later = 2 * (gap.later - gap.moment) <= gap.pace
        if is_awaited:  # Unless it is only a little early for the later one.
            leads = ((then.offset + gap.later - gap.moment) / gap.pace for then in behind)
            return is_near_later and 2 * sum(lead <= _SAME_TIME for lead in leads) > len(known)
        if gap.is_first_half or self._is_by_deadline(gap):
            return False
        is_as_usual = 2 * sum(map(gap.is_alike, behind)) > len(known)
        return not comes_after_its_slot or (is_near_later and not (is_as_usual or may_be_older))

    def _is_usual_for_later(self, gap: _Gap, ahead: Sequence[_Gap], behind: Sequence[_Gap]) -> bool:
        """Whether the feed usually comes at this time, for the slot after.

        So does one that has always come then, and far too late for the slot before. A feed that has
        come in time lately, or that misses its deadline by a little, is only late, however often.
        """
        early = [then for then in ahead if not self._is_soon_after(then) or self._is_past_deadline(then)]
        meant = sum(map(gap.is_alike, early))
        overdue = sum(gap.is_alike(then) and self._is_far_too_late(then) for then in behind)
        if meant:
            return 2 * (meant + overdue) >= len(ahead) + len(behind)
        return not ahead and overdue == len(behind) >= _ENOUGH_LATE_ONES

    def _goes_with_earlier(self, gap: _Gap) -> bool:
        return self._is_soon_after(gap) or self._is_by_deadline(gap)

    def _is_soon_after(self, gap: _Gap) -> bool:
        """Not on the later slot's own day, if that is another."""
        earlier, day, later = self._days_of(gap)
        return gap.offset <= gap.pace * _SOON_AFTER and not earlier < day == later

    def _is_far_too_late(self, gap: _Gap) -> bool:
        """Without a deadline to go by, that is in the evening, with the next slot on another day."""
        local = self._local(gap.moment)
        is_evening = local.time() >= _EVENING and local.date() < self._local(gap.later).date()
        return not self._is_soon_after(gap) and (
            self._is_past_deadline(gap) if self._deadline(gap) else is_evening
        )

    def _is_by_deadline(self, gap: _Gap) -> bool:
        return (deadline := self._deadline(gap)) is not None and gap.moment <= deadline

    def _is_past_deadline(self, gap: _Gap) -> bool:
        return (deadline := self._deadline(gap)) is not None and gap.moment > deadline

    def _deadline(self, gap: _Gap) -> datetime | None:
        deadline = deadline_of(self._definition, gap.earlier)
        return deadline if deadline and deadline < gap.later else None

    def _still_waits(self, gap: _Gap) -> bool:
        trigger = self._trigger
        if not (trigger.active and trigger.cursor and trigger.cursor < gap.earlier and self._now < gap.later):
            return False
        last_call = ends_of_wait(trigger, gap.earlier)[1]
        return self._is_its_own(gap.earlier) and (last_call is None or gap.moment <= last_call)

    def _is_its_own(self, slot: datetime) -> bool:
        """And not one from before the trigger began, or after its end."""
        assert self._slots is not None
        trigger = self._trigger
        is_undecided = trigger.cursor is not None and trigger.cursor < slot
        has_begun = is_undecided or (trigger.first_enabled_at is not None and trigger.first_enabled_at < slot)
        return has_begun and self._slots.next_after(slot - TICK) == slot

    def _days_of(self, gap: _Gap) -> list[date]:
        return [self._local(each).date() for each in (gap.earlier, gap.moment, gap.later)]

    def _local(self, moment: datetime) -> datetime:
        return moment.astimezone(schedules.zone(self._definition.zone))
