"""Takes runs from the queue and sees them to their end.

A step is one transaction: it takes in what the workers reported, starts what there are workers for, and
ends what is over. Only then are the workers told, so a block's success is on disk before anything that
depends on it begins. It touches a run only once it has locked its row, and waits for no other node.
"""

import logging
import threading
from collections import deque
from collections.abc import Collection
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from itertools import compress

from tocsin.core.context import Context
from tocsin.core.run_lifecycle import cancel_family, end_run
from tocsin.engine.dispatcher import worker_requests
from tocsin.engine.dispatcher.active_run import ActiveRun, WorkerPool
from tocsin.engine.dispatcher.run_queue import RunQueue
from tocsin.engine.dispatcher.transaction import Transaction
from tocsin.engine.lease import Lease
from tocsin.executors.protocol import Asked, Event, Executor, Reconsider
from tocsin.model.errors import UnavailableError
from tocsin.model.run import BlockStatus, Origin, Run, RunStatus
from tocsin.rules.runs.fairness import Turns
from tocsin.rules.runs.progress import Progress
from tocsin.store import pipelines
from tocsin.store.db import locks
from tocsin.store.runs import attempts, claims, runs

log = logging.getLogger(__name__)

ROUND_EVERY = timedelta(
    seconds=5
)  # A round looks for dead nodes' runs, and for all that a signal may have missed.
STARTS_PER_STEP = 50


class Dispatcher:
    """With `only_run`, it executes just that run and those below it, as a command without a server does."""

    def __init__(
        self, context: Context, executor: Executor, lease: Lease, only_run: int | None = None
    ) -> None:
        self.idle = threading.Event()  # Set while there is nothing to wait for.
        self._context = context
        self._executor = executor
        self._lease = lease
        self._term: int | None = None
        self._family = None if only_run is None else {only_run}
        self._is_draining = False
        self._is_suspending = False
        self._stepping = threading.Lock()
        self._forget_everything()

    def drain(self) -> None:
        """Take no new runs, other than the children of those in progress."""
        self._is_draining = True
        self.wake()

    def suspend(self) -> None:
        """Kill what still executes, and leave its runs for the next server."""
        self._is_draining = self._is_suspending = True
        self.wake()

    def wake(self) -> None:
        """After this, `idle` speaks of a step that has yet to come."""
        with self._stepping:
            self.idle.clear()
        self._context.wakeups.rescan.set()

    def step(self, now: datetime) -> datetime | None:
        with self._stepping:
            self._take_news(now)
            if self._touched or self._events or self._next_step_at(now) <= now:
                self._commit_and_order(now)
            self._note_idleness()
        self._executor.maintain()
        return self._next_step_at(now)

    def next_deadline(self, now: datetime) -> datetime | None:
        """When a run needs a step, though nothing may have happened."""
        runs_due = [each.next_deadline() for each in self._active.values() if each not in self._postponed]
        others = [
            self._retry_at,
            self._queue.next_deadline(now),
            self._workers.reservations.pools.next_deadline(),
        ]
        return min(filter(None, runs_due + others), default=None)

    def _forget_everything(self) -> None:
        self._workers = WorkerPool(self._context, self._executor)
        self._events: list[Event] = []
        self._active: dict[int, ActiveRun] = {}
        self._wanting: dict[str, dict[ActiveRun, None]] = {}  # By queue, runs that have a block ready.
        self._touched: deque[ActiveRun] = deque()
        self._ending: dict[ActiveRun, None] = {}
        self._postponed: dict[ActiveRun, list[Event]] = {}  # Another transaction has a row that they need.
        self._retry_at: datetime | None = None
        self._changed_children: set[int] = set()  # Awaited runs that may have ended.
        self._turns = Turns()
        self._queue = RunQueue(self._context, self._turns, self._workers.reservations, self._family)
        self._round_at: datetime | None = None

    def _next_step_at(self, now: datetime) -> datetime:
        if self._round_at is None or (self._turns and self._free_workers()):
            return now
        return min(self._round_at, self.next_deadline(now) or self._round_at)

    def _take_news(self, now: datetime) -> None:
        """Much of it is not for this node, and costs no transaction."""
        wakeups, workers = self._context.wakeups, self._workers
        for event in self._executor.take_events():
            if isinstance(event, Reconsider):
                self._ask_again(workers.reservations.take_held())
            elif event.process in workers.by_process:
                self._events.append(event)
        if wakeups.rescan.take() is not None or self._term != self._lease.term:
            self._round_at = None
        self._queue.hear(wakeups.enqueued.take() or (), is_own=True)
        self._queue.hear(wakeups.offered.take() or (), is_own=False)
        workers.reservations.pools.on_changed(wakeups.pool_changed.take() or (), now)
        changed = list(map(int, wakeups.run_changed.take() or ()))
        self._ask_again(changed)
        self._changed_children.update(run_id for run_id in changed if run_id in workers.waiting_for)
        self._touched += [work.owner for run_id in changed for work in workers.waiting_for.get(run_id, ())]
        if self._retry_at and self._retry_at <= now:
            postponed, self._postponed = self._postponed, {}
            self._events[:0] = [event for events in postponed.values() for event in events]
            self._touched += postponed

    def _ask_again(self, run_ids: Collection[int]) -> None:
        self._queue.ask_again(run_ids)
        self._touched += [self._active[run_id] for run_id in run_ids if run_id in self._active]

    def _commit_and_order(self, now: datetime) -> None:
        step = None
        try:
            with self._context.db.write_rows(is_loop=True) as connection:
                if (term := self._lease.term) is None:
                    self._context.wakeups.lease.set()
                    raise UnavailableError("this node's lease has run out")
                self._work(step := Transaction(connection, now), term)
        except Exception:
            if step:
                # Memory may be ahead of the database now. Recover as from a crash, from what is stored.
                self._executor.close()
                self._forget_everything()
            raise
        self._lease.guard(term, self._executor.extend_lease)
        for order in step.orders:
            order()

    def _work(self, step: Transaction, term: int) -> None:
        workers = self._workers
        has_lapsed, self._term = self._term not in (None, term), term
        if self._retry_at and self._retry_at <= step.now:
            self._retry_at = None
        if is_round := has_lapsed or self._round_at is None or step.now >= self._round_at:
            self._make_round(step, has_lapsed)
        events, self._events = self._events, []
        reporting = [work.owner for event in events if (work := workers.by_process.get(event.process))]
        due = [each for each in self._active.values() if (at := each.next_deadline()) and at <= step.now]
        self._lock(step, [*reporting, *due, *self._touched])
        for event in events:
            work = workers.by_process.get(event.process)
            if (
                work
                and isinstance(event, Asked)
                and not worker_requests.try_lock(step.connection, event.question)
            ):
                self._postpone(step, work.owner)
            if work and self._is_ours(step, work.owner):
                work.owner.on_event(step, work, event)
                self._touched.append(work.owner)
            elif work:
                self._postponed[work.owner].append(event)
        self._follow_children(step)
        for active in list(self._active.values()) if self._is_suspending else due:
            if self._is_ours(step, active):
                active.suspend(step) if self._is_suspending else active.on_time(step)
                self._touched.append(active)
        self._follow_up(step)
        self._queue.refresh(step, everything=is_round)
        self._end_runs(
            step
        )  # After that, so that the queues which they free are read once this is committed.
        self._ask_again(workers.reservations.pools.review(step))
        self._follow_up(step)
        self._fill(step)
        step.write_attempts()
        workers.reservations.store_reasons(step.connection)
        self._queue.offer(step, is_taking=not self._is_draining)
        if self._ending or (workers.to_cancel and not self._retry_at):
            self._touched += self._ending
            self._ending, self._retry_at = {}, step.now

    def _make_round(self, step: Transaction, has_lapsed: bool) -> None:
        context, connection = self._context, step.connection
        self._round_at = step.now + ROUND_EVERY
        takes_orphans = self._family is None and not self._is_draining
        judged_at = context.judging_time(connection) if takes_orphans else None
        for run in claims.take_over(connection, context.node_id, self._active, judged_at):
            self._resume(step, run)
        self._touched += self._active.values()
        self._changed_children.update(self._workers.waiting_for)
        self._lock(step, self._active.values())
        if has_lapsed:  # Another node may be taking these over, so none of their processes may live on.
            dead = {event.process for event in self._events}
            for active in list(self._postponed):
                if any(work.process not in (None, *dead) for work in active.work.values()):
                    self._lose(step, active)
        self._workers.reservations.pools.on_changed(None, step.now)

    def _resume(self, step: Transaction, run: Run) -> None:
        log.info("Resuming run %d of %s", run.id, run.pipeline)
        if remembered := self._active.get(run.id):  # Another node has had it meanwhile.
            self._lose(step, remembered)
        if run.stop_status:  # Its node may have died before it could cancel the children that it awaited.
            tried = attempts.of_run(step.connection, run.id)
            waiting = {each.block for each in tried if each.status is BlockStatus.WAITING}
            for child in runs.children(step.connection, [run.id]):
                if child.parent_block in waiting:
                    self._workers.cancel_child(run, child.id)
        attempts.interrupt(step.connection, run.id, step.now)
        step.locked.add(run.id)
        self._queue.on_resumed(run.pipeline)
        self._activate(step, run, has_attempts=True)

    def _lock(self, step: Transaction, wanted: Collection[ActiveRun]) -> None:
        """Each is then locked, postponed or lost."""
        node_id = self._context.node_id
        asked = {
            each.run.id: each
            for each in wanted
            if each.run.id not in step.locked and each not in self._postponed and self._is_active(each)
        }
        found = claims.lock_ours(step.connection, asked, node_id) if asked else {}
        step.locked.update(found)
        for run_id, (stop_status, reason, sla_at) in found.items():
            active = asked.pop(run_id)
            if sla_at != active.run.sla_at:
                active.run = replace(active.run, sla_at=sla_at, sla_missed=True)
            if stop_status and not active.run.stop_status:
                active.stop(step, stop_status, reason)
                self._touched.append(active)
        busy = claims.still_ours(step.connection, asked, node_id) if asked else set()
        for run_id, active in asked.items():
            self._postpone(step, active) if run_id in busy else self._lose(step, active)

    def _is_active(self, active: ActiveRun) -> bool:
        return self._active.get(active.run.id) is active

    def _is_ours(self, step: Transaction, active: ActiveRun) -> bool:
        self._lock(step, [active])
        return self._is_active(active) and active not in self._postponed

    def _postpone(self, step: Transaction, active: ActiveRun) -> None:
        self._postponed.setdefault(active, [])
        self._retry_at = self._retry_at or step.now + locks.TRY_AGAIN_AFTER

    def _follow_children(self, step: Transaction) -> None:
        waiting_for, changed, self._changed_children = (
            self._workers.waiting_for,
            self._changed_children,
            set(),
        )
        awaited = [run_id for run_id in changed if run_id in waiting_for]
        for child in runs.ended_among(step.connection, awaited) if awaited else ():
            for work in list(waiting_for.get(child.id, ())):
                # Locking the parent may stop it or lose it.
                if self._is_ours(step, work.owner) and work in waiting_for.get(child.id, ()):
                    self._workers.stop_waiting(work, child.id)
                    work.owner.on_child_ended(step, work, child)
                    self._touched.append(work.owner)
            if child.id in waiting_for:
                self._changed_children.add(child.id)

    def _follow_up(self, step: Transaction) -> None:
        self._lock(step, list(self._touched))
        while self._touched:
            if not self._is_ours(step, active := self._touched.popleft()):
                continue
            active.regain_slots(step)
            if active.progress.must_halt:
                active.stop(step, RunStatus.FAILED, active.progress.cause)
            if active.ending:
                self._ending[active] = None
            elif self._is_suspending and not active.work:
                runs.update(step.connection, active.run, owner=None)
                self._drop(active)
            elif active.next_block():
                self._wanting.setdefault(active.run.queue, {})[active] = None
                self._turns.join(active.run.queue, active.run.priority)

    def _free_workers(self) -> int:
        free = self._context.settings.concurrency - len(self._workers.holding_capacity)
        return 0 if self._is_suspending else max(free, 0)

    def _fill(self, step: Transaction) -> None:
        turns = 0
        while turns < STARTS_PER_STEP and self._turns and (free := self._free_workers()):
            queue = self._turns.take()
            takes_new = queue in self._queue and (
                not self._is_draining or queue.startswith(Origin.DEPENDENCY)
            )
            if active := self._first_wanting(step, queue):
                starting = [active]
            elif takes_new:  # Only a queue that no other waits behind gets several turns at once.
                claimed = self._queue.claim(step, queue, 1 if self._turns else min(free, STARTS_PER_STEP))
                starting = [self._activate(step, run, has_attempts=run.retries > 0) for run in claimed]
            else:
                continue  # It cost no query, so it does not count against the step.
            turns += max(len(starting), 1)
            for active in starting:
                block = active.next_block()  # A retry may have nothing left to run.
                if block and self._workers.reservations.take_slot(step, active.run, block.block):
                    active.start(step, block)
                self._touched.append(active)
            if starting:
                self._turns.served(queue, starting[-1].run.priority)
                if queue in self._queue or self._wanting.get(queue):
                    self._turns.join(queue, starting[-1].run.priority)
            self._follow_up(step)

    def _first_wanting(self, step: Transaction, queue: str) -> ActiveRun | None:
        """Runs in progress come before queued ones."""
        wanting = self._wanting.get(queue, {})
        while wanting:
            if (
                (active := next(iter(wanting))).next_block()
                and self._is_ours(step, active)
                and active.next_block()
            ):
                return active
            wanting.pop(active, None)
        self._wanting.pop(queue, None)
        return None

    def _activate(self, step: Transaction, run: Run, has_attempts: bool) -> ActiveRun:
        earlier = attempts.of_run(step.connection, run.id) if has_attempts else []
        progress = Progress(pipelines.graph(step.connection, run.graph_id), run.allow_blocks_to_fail, earlier)
        active = self._active[run.id] = ActiveRun(self._workers, run, progress, step.now)
        return active

    def _end_runs(self, step: Transaction) -> None:
        """These reach other runs and triggers, which other nodes may have locked. Parents end in turn."""
        context, connection, workers = self._context, step.connection, self._workers
        to_cancel = dict(workers.to_cancel)
        while to_cancel or self._ending:
            ending, self._ending = [(each, how) for each in self._ending if (how := each.ending)], {}
            if any(how[0] is not RunStatus.COMPLETED for _, how in ending):
                step.write_attempts()  # They decide what such a run owes.
            cancels = [
                partial(cancel_family, context, connection, *each, step.now) for each in to_cancel.items()
            ]
            ends = [partial(end_run, context, connection, each.run, *how, step.now) for each, how in ending]
            done = locks.unless_busy(connection, [*cancels, *ends])
            for run_id in compress(to_cancel, done):
                del workers.to_cancel[run_id]
            for (active, _), is_done in zip(ending, done[len(cancels) :], strict=True):
                self._drop(active) if is_done else self._postpone(step, active)
            if busy := done.count(False):  # Trying takes time too, so with many it comes more seldom.
                self._retry_at = context.clock() + locks.TRY_AGAIN_AFTER * busy
            self._changed_children.update(to_cancel, (active.run.id for active, _ in ending))
            self._follow_children(step)
            self._follow_up(step)
            to_cancel = {}

    def _lose(self, step: Transaction, active: ActiveRun) -> None:
        log.warning("Run %d was taken over by another node; stopping its blocks here", active.run.id)
        active.abandon(step)
        self._drop(active)

    def _drop(self, active: ActiveRun) -> None:
        self._active.pop(active.run.id, None)
        self._postponed.pop(active, None)
        self._wanting.get(active.run.queue, {}).pop(active, None)
        self._queue.on_run_ended(active.run.pipeline)

    def _note_idleness(self) -> None:
        workers, wakeups = self._workers, self._context.wakeups
        is_busy = bool(
            workers.by_process
            or workers.waiting_for
            or self._retry_at
            or (self._turns and self._free_workers())
        )
        is_busy = is_busy or wakeups.enqueued.is_set() or wakeups.run_changed.is_set()
        if self._is_suspending:
            is_busy = bool(self._active)
        elif not self._is_draining:
            is_busy = is_busy or bool(self._active or self._queue)
        (self.idle.clear if is_busy else self.idle.set)()
