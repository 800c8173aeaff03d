"""Bringing triggers back from a time that the clock once showed, and shows no more."""

import logging
from datetime import datetime, timedelta

from tocsin.core.context import Context
from tocsin.core.trigger_changes import lead_of
from tocsin.model.trigger import Trigger
from tocsin.rules import words
from tocsin.rules.clock_jumps import (
    FAR_AHEAD,
    LARGE_JUMP,
    Position,
    is_ahead,
    refutes_the_clock,
    restored,
    rewound,
)
from tocsin.rules.triggers.timetable import is_recurring
from tocsin.store import rewinding
from tocsin.store.db.database import Connection
from tocsin.store.db.signals import send
from tocsin.store.triggers import data_states, triggers

log = logging.getLogger(__name__)

CLOCK_IS_BEHIND = "clock is behind"  # The subject of a notice.
_LONGEST_WAIT_OF_AN_ALERT = timedelta(hours=1)


def review(context: Context, now: datetime, has_gone_back: bool) -> None:
    """`has_gone_back` also at a start, since it may have while no server ran."""
    may_be_ahead = has_gone_back or context.db.is_shared or CLOCK_IS_BEHIND in context.notices
    with context.db.read() as connection:
        ahead = _ahead(connection, now) if may_be_ahead else []
        is_due = any(each.is_over(now) for each in rewinding.positions(connection))
    stuck = [each for each in ahead if refutes_the_clock(each, now)]
    if not stuck:
        context.notices.pop(CLOCK_IS_BEHIND, None)
    elif CLOCK_IS_BEHIND not in context.notices:
        context.notices[CLOCK_IS_BEHIND] = notice = (
            f"The clock says {words.moment(now)}, which is before this project's history. "
            "No schedule fires until the clock is set right"
        )
        log.error(notice)
    if is_due or (not stuck and (ahead or has_gone_back)):
        with context.db.write() as connection:
            positions = _settled(connection, rewinding.positions(connection), now)
            if not stuck:
                positions += _rewind(context, connection, now)
            rewinding.save_positions(connection, positions)


def is_back_where_it_was(connection: Connection, now: datetime) -> bool:
    """Then no trigger may fire before a review, or it would catch up on slots that it has decided."""
    return any(now >= each.cursor for each in rewinding.positions(connection))


def _ahead(connection: Connection, now: datetime) -> list[Trigger]:
    return [each for each in rewinding.cursors_after(connection, now + FAR_AHEAD) if is_ahead(each, now)]


def _settled(connection: Connection, positions: list[Position], now: datetime) -> list[Position]:
    """Those that are left."""
    for position in positions:
        if position.is_over(now) and (trigger := triggers.get(connection, position.trigger_id)):
            if now >= position.cursor:
                triggers.save(connection, restored(trigger, position, lead_of(connection, trigger)))
            else:
                rewinding.free_slots(connection, trigger.id, now, late_by=None)
    return [each for each in positions if not each.is_over(now)]


def _rewind(context: Context, connection: Connection, now: datetime) -> list[Position]:
    positions, woken = [], rewinding.bring_waits_back(connection, now, now + FAR_AHEAD)
    for trigger in (ahead := _ahead(connection, now)):
        assert trigger.definition is not None
        assert trigger.cursor is not None
        triggers.save(connection, rewound(trigger, now, lead_of(connection, trigger)))
        if trigger.definition.timers:
            woken.add(trigger.id)
        if is_recurring(trigger.definition):
            positions.append(Position(trigger.id, trigger.cursor, trigger.first_enabled_at or now, now))
            if trigger.cursor - now > LARGE_JUMP:  # What it caught up on in the jump had yet to happen.
                rewinding.free_slots(connection, trigger.id, now, late_by=FAR_AHEAD)
    for trigger_id in woken:
        data_states.make_due(connection, trigger_id, now)
    rewinding.bring_deliveries_back(connection, now, now + _LONGEST_WAIT_OF_AN_ALERT + FAR_AHEAD)
    send(connection, context.wakeups.alerts)
    if ahead:
        log.warning("The clock has gone back: rewound %s to now", words.counted(len(ahead), "trigger"))
    return positions
