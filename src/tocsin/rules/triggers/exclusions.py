"""Excluded and moved slots, as the day calendar, `why` and `validate` tell of them."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from heapq import merge
from itertools import islice, takewhile

from tocsin.rules import words
from tocsin.rules.triggers.timetable import TICK, Timetable
from tocsin.schedules.calendar_schedule import Exclusion
from tocsin.schedules.local_days import bounds_of, day_of

_NOTICE = timedelta(days=366)


def listed_slots(timetable: Timetable, start: datetime, count: int) -> list[datetime]:
    """The first slots from `start` on, whether they count or are excluded."""
    after = max(start, timetable.start or start) - TICK
    excluded = (slot for slot, _ in excluded_slots(timetable, after, None))
    return list(islice(merge(timetable.schedule.slots_after(after), excluded), count))


def exclusion_near(timetable: Timetable, at: datetime) -> tuple[datetime, Exclusion] | None:
    """The excluded slot that a question about `at` is most likely about.

    That is the last before it on its day, unless one that counts came since. On a day with no slot
    that counts it may be a later one, so that a bare date finds its holiday.
    """
    if (calendar := timetable.calendar) is None:
        return None
    start, end = bounds_of(day_of(at, calendar.zone), calendar.zone)
    counted = timetable.last_up_to(at)
    if earlier := list(timetable.exclusions(max(start - TICK, counted or start - TICK), at)):
        return earlier[-1].last, earlier[-1]
    if timetable.count_between(start - TICK, end - TICK):
        return None
    return next(((each.first, each) for each in timetable.exclusions(at, end - TICK)), None)


def in_words(timetable: Timetable, slot: datetime, exclusion: Exclusion, now: datetime) -> str:
    assert timetable.calendar is not None
    time = words.local_time(slot, timetable.calendar.zone)
    return f"It {'will not' if slot > now else 'did not'} run at {time}: {exclusion.reason}."


def arrival_at(timetable: Timetable, slot: datetime) -> str | None:
    return timetable.calendar.arrival(slot) if timetable.calendar else None


def warning_about(timetable: Timetable, now: datetime) -> str | None:
    """What a calendar will do that nobody can have meant."""
    if (calendar := timetable.calendar) is None:
        return None
    now = max(now, timetable.start or now)
    if timetable.end and timetable.end <= now:
        return None
    days, horizon = calendar.days, now + _NOTICE
    is_covered = not days or not any(days.why_unknown(day_of(each, calendar.zone)) for each in (now, horizon))
    errors = (each for each in timetable.exclusions(now, horizon) if each.is_error)
    if not is_covered and (unknown := next(errors, None)):
        return f"will not fire from {words.local_time(unknown.first, calendar.zone)}: {unknown.reason}"
    if calendar.next_after(now) is None and calendar.base.next_after(now):
        first = next(timetable.exclusions(now, None), None)
        example = f" ({first.reason})" if first else ""
        return f"will never fire: its calendar excludes every slot{example}"
    return None


def excluded_slots(
    timetable: Timetable, after: datetime, until: datetime | None
) -> Iterator[tuple[datetime, Exclusion]]:
    for each in timetable.exclusions(after, until):
        assert timetable.calendar is not None
        for slot in takewhile(each.last.__ge__, timetable.calendar.base.slots_after(each.first - TICK)):
            yield slot, each
