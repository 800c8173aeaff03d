"""What is stored ahead of a clock that has gone back."""

import json
from datetime import datetime, timedelta

from sqlalchemy import BigInteger, Connection, select, type_coerce

from tocsin.model.run import Origin
from tocsin.model.times import MICROSECOND
from tocsin.model.trigger import Trigger
from tocsin.rules.clock_jumps import Position
from tocsin.store import project_state
from tocsin.store.db.sql import columns_of, fetch
from tocsin.store.schema.tables import deliveries, runs, triggers
from tocsin.store.schema.watch_tables import data_states

_POSITIONS = "rewound"
# Waits count from these.
_PAST_EVENTS = ("first_change_at", "last_change_at", "last_run_ended_at", "last_fired_at", "window_began_at")


def positions(connection: Connection) -> list[Position]:
    stored = json.loads(project_state.get(connection, _POSITIONS) or "[]")
    return [Position(trigger_id, *map(datetime.fromisoformat, times)) for trigger_id, *times in stored]


def save_positions(connection: Connection, kept: list[Position]) -> None:
    project_state.put(connection, _POSITIONS, json.dumps(kept, default=datetime.isoformat))


def cursors_after(connection: Connection, time: datetime) -> list[Trigger]:
    query = select(*columns_of(triggers, Trigger)).where(triggers.c.deleted_at.is_(None))
    return fetch(connection, Trigger, query.where(triggers.c.cursor > time))


def free_slots(connection: Connection, trigger_id: int, now: datetime, late_by: timedelta | None) -> None:
    """Let the slots ahead fire again, all or those whose runs were made that late. Their runs stay."""
    c = runs.c
    statement = runs.update().where(
        c.trigger_id == trigger_id, c.origin == Origin.SCHEDULE, c.execution_date > now, c.created_at > now
    )
    if late_by is not None:
        statement = statement.where(
            type_coerce(c.created_at - c.execution_date, BigInteger) > late_by // MICROSECOND
        )
    connection.execute(statement.values(key=None))


def bring_waits_back(connection: Connection, now: datetime, after: datetime) -> set[int]:
    """Data triggers' events that lie past `after` happened now. Gives those triggers."""
    return {
        trigger_id
        for name in _PAST_EVENTS
        for trigger_id in connection.scalars(
            data_states.update()
            .where(data_states.c[name] > after)
            .values({name: now})
            .returning(data_states.c.trigger_id)
        )
    }


def bring_deliveries_back(connection: Connection, now: datetime, after: datetime) -> None:
    connection.execute(deliveries.update().where(deliveries.c.due_at > after).values(due_at=now))
