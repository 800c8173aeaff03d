"""When a jump of the clock is believed, and what becomes of a trigger that is left ahead of it."""

from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple

from tocsin.model.trigger import ALWAYS_ON, Trigger
from tocsin.rules.triggers.state import MAX_RESTART_DELAY, planned
from tocsin.rules.triggers.timetable import is_recurring, timetable_of

TOLERANCE = timedelta(seconds=2)  # A step up to this is followed at once.
SHORTEST_PROBATION = timedelta(seconds=30)
LONGEST_PROBATION = timedelta(hours=1)
# No wrong time zone explains more, and few paused machines do.
LARGE_JUMP = timedelta(days=1)
# A stored time that is less far ahead is simply waited for.
FAR_AHEAD = timedelta(minutes=1)


def probation(jump: timedelta, held_for: timedelta, corrections: timedelta) -> timedelta:
    """How long a jump must last. `held_for` is the age of the time before it, which may be a boot's guess."""
    if abs(jump + corrections) <= SHORTEST_PROBATION < abs(corrections):  # It undoes those.
        return timedelta(0)
    if abs(jump) <= LARGE_JUMP:
        return SHORTEST_PROBATION
    return min(max(held_for, SHORTEST_PROBATION), LONGEST_PROBATION)


class Position(NamedTuple):
    """Where a trigger stood before it was rewound."""

    trigger_id: int
    cursor: datetime
    first_enabled_at: datetime
    rewound_at: datetime

    def is_over(self, now: datetime) -> bool:
        """The clock is there again, or has stayed away for so long that it is taken to be right."""
        return now >= min(self.cursor, self.rewound_at + LARGE_JUMP)


def is_ahead(trigger: Trigger, now: datetime) -> bool:
    """Whether only a clock that showed a later time can have put its cursor where it is."""
    definition, latest = trigger.definition, now + FAR_AHEAD
    if definition is None or trigger.cursor is None:
        return False
    if definition.preset == ALWAYS_ON:
        latest += MAX_RESTART_DELAY
    elif is_recurring(definition) and definition.settings.landing_time_enabled:
        # It starts early, and with no history as much as a period.
        with suppress(ValueError):  # A zone that is gone from this machine: its decisions say so.
            return trigger.cursor > (timetable_of(trigger).next_after(latest) or latest)
        return False
    return trigger.cursor > latest


def refutes_the_clock(trigger: Trigger, now: datetime) -> bool:
    """It has been at work for days, and by this clock has yet to be enabled: so after a dead battery."""
    began, cursor = trigger.first_enabled_at, trigger.cursor
    return bool(began and cursor and now < began - LARGE_JUMP and cursor - began > LARGE_JUMP)


def rewound(trigger: Trigger, now: datetime, lead: timedelta | None) -> Trigger:
    """The slots before `now` were decided as the clock passed over them."""
    began, returned = trigger.first_enabled_at, trigger.returned_at
    return planned(
        replace(
            trigger,
            cursor=now,
            first_enabled_at=began and min(began, now),
            returned_at=returned and min(returned, now),
        ),
        lead,
    )


def restored(trigger: Trigger, earlier: Position, lead: timedelta | None) -> Trigger:
    """For when the clock is there again. If it jumped there, the time in between is not downtime."""
    if trigger.cursor is None or trigger.cursor >= earlier.cursor:
        return trigger
    return planned(replace(trigger, cursor=earlier.cursor, first_enabled_at=earlier.first_enabled_at), lead)
