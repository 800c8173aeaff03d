"""Fires the triggers that are due. Cursor, run and decision are one transaction."""

import logging
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import groupby

from tocsin.core import recording, variable_mismatch
from tocsin.core.context import Context
from tocsin.core.enqueue import Batch, Entry
from tocsin.core.trigger_changes import lead_of
from tocsin.engine.scheduler import rewinding
from tocsin.engine.scheduler.data_firing import fire_on_data
from tocsin.model.errors import ConflictError, NotFoundError
from tocsin.model.run import UNFINISHED, trigger_queue
from tocsin.model.trigger import ALWAYS_ON, Decision, Outcome, Trigger
from tocsin.rules.clock_jumps import FAR_AHEAD, TOLERANCE
from tocsin.rules.runs import admission
from tocsin.rules.runs.new import order_for_slot
from tocsin.rules.runs.variables import mismatch
from tocsin.rules.triggers.schedule import RETRY_BROKEN_AFTER, SLOTS_PER_FIRING, Firing, Observation, fire
from tocsin.rules.triggers.timetable import is_recurring
from tocsin.store import project_state
from tocsin.store.db import locks
from tocsin.store.db.database import Connection
from tocsin.store.runs import runs
from tocsin.store.triggers import triggers

log = logging.getLogger(__name__)

TRIGGERS_PER_BATCH = 250
# A transaction takes on no further batch after this long, so that others get to write. The first of many
# is shorter, so that the workers have something to start on.
FIRST_TURN = timedelta(seconds=0.03)
LATER_TURNS = timedelta(seconds=0.5)
_BATCHES_PER_TURN = 20  # For a clock that is set back.
_RETRY_LOCKED_AFTER = timedelta(seconds=0.1)
_REVIEW_EVERY = timedelta(minutes=1)  # For cursors that another node, on another time, has left ahead.


class Scheduler:
    def __init__(self, context: Context, watching_since: datetime) -> None:
        self._context = context
        self.watching_since = watching_since
        self._is_behind = False
        self._reviewed_at: datetime | None = None

    def step(self, now: datetime) -> datetime | None:
        last = self._reviewed_at
        if last is None or not -FAR_AHEAD < now - last < _REVIEW_EVERY:
            rewinding.review(self._context, now, has_gone_back=last is None or now < last)
            self._reviewed_at = now
        if now < self.watching_since - TOLERANCE:
            self.watching_since = now
        with self._context.db.read() as connection:
            due_at = triggers.next_due(connection)
        if due_at is None or due_at > now:
            self._is_behind = False
            return due_at
        with self._context.db.write_rows(is_loop=True) as connection:
            if rewinding.is_back_where_it_was(connection, now):
                self._reviewed_at = None
                return now
            has_fired = self._take_turn(connection, now)
            due_at = triggers.next_due(connection)
        self._is_behind = due_at is not None and due_at <= now
        return now + _RETRY_LOCKED_AFTER if self._is_behind and not has_fired else due_at

    def _take_turn(self, connection: Connection, now: datetime) -> bool:
        ends_at = self._context.clock() + (LATER_TURNS if self._is_behind else FIRST_TURN)
        hold, has_fired = project_state.hold_reason(connection), False
        for _ in range(_BATCHES_PER_TURN):
            due = triggers.due(connection, now, TRIGGERS_PER_BATCH)
            # A trigger that watches something reads and writes for itself, so it is alone in its batch.
            for _, batch in groupby(due, lambda each: _watches(each) and each.id):
                has_fired |= self._fire(connection, list(batch), hold, now)
                if self._context.clock() >= ends_at:
                    return has_fired
            if len(due) < TRIGGERS_PER_BATCH or not has_fired:
                break
        return has_fired

    def _fire(self, connection: Connection, due: list[Trigger], hold: str | None, now: datetime) -> bool:
        """Those whose limits another node is counting stay due. False if that is all of them."""
        context = self._context
        batch = Batch(context, connection, now, {trigger.pipeline for trigger in due}, due)
        ours = locks.try_lock(connection, batch.all_locks())
        fired, made = [], list[tuple[Trigger, Decision, Entry | None]]()
        for trigger in (each for each in due if batch.locks_of(each.id) <= ours):
            seen = self._observe(connection, batch, trigger, hold, now)
            if _watches(trigger):
                fire_on_data(context, connection, trigger, seen, now)
                return True
            fired.append((firing := _firing_of(trigger, seen, now)).trigger)
            made += [(trigger, decision, None) for decision in firing.decisions]
            for slot in firing.slots:
                entry = batch.add(trigger.pipeline, order_for_slot(trigger, slot))
                if isinstance(entry, Entry):
                    made.append((trigger, Decision(Outcome.FIRED, slot.reason, slot.at, slot.at), entry))
                else:
                    made.append((trigger, Decision(Outcome.SKIPPED, str(entry), slot.at, slot.at), None))
        if not fired:
            return False
        if len(triggers.advance(connection, fired)) < len(fired):
            raise ConflictError("a trigger was changed while it fired")
        batch.store()
        decided = [
            (trigger, replace(decision, run_id=entry.run_id) if entry else decision)
            for trigger, decision, entry in made
            if entry is None or entry.run_id  # Or an edit moved the cursor back over a slot that has its run.
        ]
        recording.record_all(context, connection, decided, now)
        return True

    def _observe(
        self, connection: Connection, batch: Batch, trigger: Trigger, hold: str | None, now: datetime
    ) -> Observation:
        definition = trigger.definition
        assert definition is not None
        obstacle = Decision(Outcome.SKIPPED, hold) if hold else None
        try:
            pipeline = batch.target(trigger.pipeline).pipeline
        except (ConflictError, NotFoundError) as error:
            obstacle = obstacle or Decision(Outcome.ERROR, str(error))
        else:
            if not obstacle and (reason := mismatch(pipeline, definition)):
                variable_mismatch.report(self._context, connection, trigger, reason, now)
                obstacle = Decision(Outcome.WAITING, reason)
        # These have no later slot to run instead, so what would skip them makes them wait.
        would_wait = not (obstacle or is_recurring(definition) or definition.timers)
        if would_wait and (reason := batch.reason_to_skip(trigger)):
            obstacle = Decision(Outcome.WAITING, reason)
        return Observation(
            self.watching_since,
            capacity=min(SLOTS_PER_FIRING, admission.queue_capacity(batch, trigger.pipeline)),
            obstacle=obstacle,
            held_up_by=None if obstacle else variable_mismatch.cause_of_delay(connection, trigger),
            lead=lead_of(connection, trigger),
            has_unfinished_run=definition.preset == ALWAYS_ON
            and bool(runs.ids_in(connection, "queue", trigger_queue(trigger.id), UNFINISHED)),
        )


def _watches(trigger: Trigger) -> bool:
    return bool(trigger.definition and trigger.definition.timers)


def _firing_of(trigger: Trigger, seen: Observation, now: datetime) -> Firing:
    try:
        return fire(trigger, seen, now)
    except Exception as error:  # A time zone that was uninstalled, say. The other triggers go on.
        log.exception("Trigger %s cannot be evaluated", trigger.label)
        broken = Decision(Outcome.ERROR, f"the schedule cannot be evaluated: {error}")
        return Firing(replace(trigger, due_at=now + RETRY_BROKEN_AFTER), broken)
