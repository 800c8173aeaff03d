"""Fires the triggers that are due. Cursor, run and decision are one transaction."""

import logging
from dataclasses import replace
from datetime import datetime, timedelta

from tocsin.model.errors import ConflictError, NotFoundError
from tocsin.model.run import UNFINISHED, trigger_lane
from tocsin.model.trigger import ALWAYS_ON, Decision, Outcome, Trigger
from tocsin.rules.firing import RETRY_BROKEN_AFTER, SLOTS_PER_FIRING, Firing, Observation, Slot, fire
from tocsin.rules.new_runs import order_for_slot
from tocsin.rules.timetable import is_recurring
from tocsin.services import admission, recording, starting
from tocsin.services.firing_batch import FiringBatch
from tocsin.services.node import Node
from tocsin.services.triggers.trigger_changes import lead_of
from tocsin.services.watching.data_scheduler import fire_on_data
from tocsin.store import facts, runs, triggers
from tocsin.store.database import Connection

log = logging.getLogger(__name__)

# A transaction holds the only write lock, so it stays short: other writers go between two batches.
TRIGGERS_PER_BATCH = 100
# While they go on sharing their statements, each batch is twice as large as the last, up to this.
_LARGEST_BATCH = 1000
_RETRY_LOCKED_AFTER = timedelta(seconds=0.5)


class Scheduler:
    def __init__(self, node: Node, watching_since: datetime) -> None:
        self._node = node
        self.watching_since = watching_since
        self._batch_size = TRIGGERS_PER_BATCH

    def step(self, now: datetime) -> datetime | None:
        with self._node.db.read() as connection:
            due_at = triggers.next_due(connection)
        if due_at is None or due_at > now:
            return due_at
        with self._node.db.write() as connection:
            if due := triggers.due(connection, now, self._batch_size):
                self._fire_all(connection, due, now)
            due_at = triggers.next_due(connection)
        return now + _RETRY_LOCKED_AFTER if due_at and due_at <= now and not due else due_at

    def _fire_all(self, connection: Connection, due: list[Trigger], now: datetime) -> None:
        hold, batch = facts.hold_reason(connection), FiringBatch(self._node, connection, due, now)
        for trigger in due:
            self._fire(connection, batch, trigger, hold, now)
            if batch.gone_alone == TRIGGERS_PER_BATCH:
                break
        batch.flush()
        shared = 0 if batch.gone_alone == TRIGGERS_PER_BATCH else len(due) - batch.gone_alone
        self._batch_size = min(max(2 * shared, TRIGGERS_PER_BATCH), _LARGEST_BATCH)

    def _fire(
        self, connection: Connection, batch: FiringBatch, trigger: Trigger, hold: str | None, now: datetime
    ) -> None:
        target, obstacle = None, Decision(Outcome.SKIPPED, hold) if hold else None
        try:
            target = batch.runnable(trigger.pipeline)
        except (ConflictError, NotFoundError) as error:
            obstacle = obstacle or Decision(Outcome.ERROR, str(error))
        seen = self._observe(connection, batch, trigger, target, obstacle)
        if trigger.definition and trigger.definition.timers:
            batch.make_way_for(trigger)
            fire_on_data(self._node, connection, trigger, target, seen, now)
            return
        try:
            firing = fire(trigger, seen, now)
        except Exception as error:  # A time zone that was uninstalled, say. The other triggers go on.
            log.exception("Trigger %s cannot be evaluated", trigger.label)
            broken = Decision(Outcome.ERROR, f"the schedule cannot be evaluated: {error}")
            firing = Firing(replace(trigger, due_at=now + RETRY_BROKEN_AFTER), broken)
        if target and batch.gathers(trigger, target, firing):
            return
        batch.make_way_for(trigger)
        if triggers.save(connection, firing.trigger) is None:
            return  # An edit or another scheduler came first.
        for decision in firing.decisions:
            recording.record(self._node, connection, trigger, decision, now)
        for slot in firing.slots:
            assert target is not None
            self._start(connection, trigger, target, slot, now)

    def _observe(
        self,
        connection: Connection,
        batch: FiringBatch,
        trigger: Trigger,
        target: starting.Runnable | None,
        obstacle: Decision | None,
    ) -> Observation:
        definition = trigger.definition
        assert definition is not None
        if (
            target
            and not obstacle
            and not (is_recurring(definition) or definition.timers)
            and batch.may_skip(trigger, target)
        ):
            # These have no later slot to run instead, so what would skip them makes them wait.
            batch.flush()
            reason = admission.reason_to_skip(self._node, connection, trigger, target)
            obstacle = Decision(Outcome.WAITING, reason) if reason else None
        return Observation(
            self.watching_since,
            room=min(SLOTS_PER_FIRING, batch.queue_room(trigger.pipeline)),
            obstacle=obstacle,
            lead=lead_of(connection, trigger),
            has_unfinished_run=definition.preset == ALWAYS_ON
            and bool(runs.ids_in(connection, "lane", trigger_lane(trigger.id), UNFINISHED)),
        )

    def _start(
        self, connection: Connection, trigger: Trigger, target: starting.Runnable, slot: Slot, now: datetime
    ) -> None:
        assert trigger.definition is not None
        if reason := admission.reason_to_skip(self._node, connection, trigger, target):
            decision = Decision(Outcome.SKIPPED, reason, slot.at, slot.at)
        else:
            order = order_for_slot(trigger, slot)
            if (run := starting.create_run(self._node, connection, target, order, now)) is None:
                return  # An edit moved the cursor back over a slot that has its run.
            decision = Decision(Outcome.FIRED, slot.reason, slot.at, slot.at, run_id=run.id)
        recording.record(self._node, connection, trigger, decision, now)
