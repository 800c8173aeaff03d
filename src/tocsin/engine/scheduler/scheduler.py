"""Fires the triggers that are due. Cursor, run and decision are one transaction."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import groupby

from tocsin.core.context import Context
from tocsin.core.enqueue import Runnable
from tocsin.core.trigger_changes import lead_of
from tocsin.engine.scheduler.data_firing import fire_on_data
from tocsin.engine.scheduler.firing_batch import FiringBatch
from tocsin.engine.scheduler.firing_room import FiringRoom
from tocsin.model.errors import ConflictError, NotFoundError
from tocsin.model.run import UNFINISHED, trigger_queue
from tocsin.model.trigger import ALWAYS_ON, Decision, Outcome, Trigger
from tocsin.rules.triggers.schedule import RETRY_BROKEN_AFTER, SLOTS_PER_FIRING, Firing, Observation, fire
from tocsin.rules.triggers.timetable import is_recurring
from tocsin.store import project_state
from tocsin.store.db.database import Connection
from tocsin.store.runs import runs
from tocsin.store.triggers import triggers

log = logging.getLogger(__name__)

TRIGGERS_PER_BATCH = 250
# A transaction holds the only write lock, so it takes on no further batch after this long: other writers go
# between two of them. The first of many is shorter, so that the workers have something to start on.
FIRST_TURN = timedelta(seconds=0.03)
LATER_TURNS = timedelta(seconds=0.5)
_BATCHES_PER_TURN = 20  # For a clock that is set back.
_RETRY_LOCKED_AFTER = timedelta(seconds=0.5)


class Scheduler:
    def __init__(self, context: Context, watching_since: datetime) -> None:
        self._context = context
        self.watching_since = watching_since
        self._is_behind = False

    def step(self, now: datetime) -> datetime | None:
        with self._context.db.read() as connection:
            due_at = triggers.next_due(connection)
        if due_at is None or due_at > now:
            self._is_behind = False
            return due_at
        with self._context.db.write() as connection:
            has_fired = self._take_turn(connection, now)
            due_at = triggers.next_due(connection)
        self._is_behind = due_at is not None and due_at <= now
        return now + _RETRY_LOCKED_AFTER if self._is_behind and not has_fired else due_at

    def _take_turn(self, connection: Connection, now: datetime) -> bool:
        ends_at = self._context.clock() + (LATER_TURNS if self._is_behind else FIRST_TURN)
        hold, has_fired = project_state.hold_reason(connection), False
        for due in _batches(connection, now):
            batch, has_fired = FiringBatch(self._context, connection, now), True
            room = FiringRoom(self._context, connection, due, batch)
            for trigger in due:
                target, seen = self._observe(connection, room, trigger, hold)
                if _watches(trigger):
                    fire_on_data(self._context, connection, trigger, target, seen, now)
                else:
                    _gather(batch, room, trigger, target, _firing_of(trigger, seen, now))
            batch.flush()
            if self._context.clock() >= ends_at:
                break
        return has_fired

    def _observe(
        self, connection: Connection, room: FiringRoom, trigger: Trigger, hold: str | None
    ) -> tuple[Runnable | None, Observation]:
        definition = trigger.definition
        assert definition is not None
        target, obstacle = None, Decision(Outcome.SKIPPED, hold) if hold else None
        try:
            target = room.runnable(trigger.pipeline)
        except (ConflictError, NotFoundError) as error:
            obstacle = obstacle or Decision(Outcome.ERROR, str(error))
        # These have no later slot to run instead, so what would skip them makes them wait.
        would_wait = not (obstacle or is_recurring(definition) or definition.timers)
        if would_wait and (reason := room.reason_to_skip(trigger)):
            obstacle = Decision(Outcome.WAITING, reason)
        return target, Observation(
            self.watching_since,
            room=min(SLOTS_PER_FIRING, room.in_queue(trigger.pipeline)),
            obstacle=obstacle,
            lead=lead_of(connection, trigger),
            has_unfinished_run=definition.preset == ALWAYS_ON
            and bool(runs.ids_in(connection, "queue", trigger_queue(trigger.id), UNFINISHED)),
        )


def _batches(connection: Connection, now: datetime) -> Iterator[list[Trigger]]:
    """A trigger that watches something reads and writes for itself, so it is alone in its batch."""
    for _ in range(_BATCHES_PER_TURN):
        due = triggers.due(connection, now, TRIGGERS_PER_BATCH)
        yield from (list(batch) for _, batch in groupby(due, lambda each: _watches(each) and each.id))
        if len(due) < TRIGGERS_PER_BATCH:
            return


def _watches(trigger: Trigger) -> bool:
    return bool(trigger.definition and trigger.definition.timers)


def _firing_of(trigger: Trigger, seen: Observation, now: datetime) -> Firing:
    try:
        return fire(trigger, seen, now)
    except Exception as error:  # A time zone that was uninstalled, say. The other triggers go on.
        log.exception("Trigger %s cannot be evaluated", trigger.label)
        broken = Decision(Outcome.ERROR, f"the schedule cannot be evaluated: {error}")
        return Firing(replace(trigger, due_at=now + RETRY_BROKEN_AFTER), broken)


def _gather(
    batch: FiringBatch, room: FiringRoom, trigger: Trigger, target: Runnable | None, firing: Firing
) -> None:
    batch.advance(firing.trigger)
    for decision in firing.decisions:
        batch.record(trigger, decision)
    for slot in firing.slots:
        assert target is not None
        if reason := room.reason_to_skip(trigger):
            batch.record(trigger, Decision(Outcome.SKIPPED, reason, slot.at, slot.at))
        else:
            room.start(trigger, target, slot)
