"""Takes runs from the queue and sees them to their end.

A step is one transaction: it takes in what the workers reported, starts what there are workers for, and
ends what is over. Only then are the workers told, so a block's success is on disk before anything that
depends on it begins. It touches a run only once it has locked its row, and waits for no other node.
A step that fails kills nothing: the next takes the runs up again, from the checkpoint before it.
"""

import logging
import threading
from collections import deque
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from itertools import compress

from tocsin.core.context import Context
from tocsin.core.file_urls import with_live_urls
from tocsin.core.run_lifecycle import cancel_family, end_run, require_run
from tocsin.engine.dispatcher import worker_requests
from tocsin.engine.dispatcher.active_run import ActiveRun, WorkerPool
from tocsin.engine.dispatcher.drain import Drain
from tocsin.engine.dispatcher.recovery import Checkpoint, Claim, Faults
from tocsin.engine.dispatcher.run_queue import RunQueue
from tocsin.engine.dispatcher.transaction import Subject, Transaction
from tocsin.engine.lease import Lease
from tocsin.executors.protocol import Asked, Event, Executor, Reconsider
from tocsin.model.errors import UnavailableError
from tocsin.model.run import Attempt, BlockStatus, Origin, Run, RunStatus
from tocsin.rules.clock_jumps import FAR_AHEAD
from tocsin.rules.runs.fairness import Turns, room_for
from tocsin.rules.runs.progress import Progress
from tocsin.store import pipelines
from tocsin.store.db import locks
from tocsin.store.db.database import after_commit
from tocsin.store.db.signals import Reach, send
from tocsin.store.runs import attempts, claims, runs

log = logging.getLogger(__name__)

# A round looks for dead nodes' runs, and for all that a signal may have missed.
ROUND_EVERY = timedelta(seconds=5)
STARTS_PER_STEP = 50


class Dispatcher:
    """With `only_run`, it executes just that run and those below it, as a command without a server does."""

    def __init__(
        self,
        context: Context,
        executor: Executor,
        lease: Lease,
        only_run: int | None = None,
        inherited: Checkpoint | None = None,
    ) -> None:
        self.idle = threading.Event()  # Set while there is nothing to wait for.
        self._context = context
        self._executor = executor
        self._lease = lease
        self._term: int | None = None
        self._family = None if only_run is None else {only_run}
        self._drain: Drain | None = None
        self._faults = Faults()
        self._round_at: datetime | None
        self._retry_at: datetime | None
        self._stepping = threading.Lock()
        self._restore(inherited or Checkpoint())

    def drain(self, outlives: Callable[[int], bool] | None = None) -> None:
        """Start no block, unless one that executes waits for it. See `Drain`."""
        with self._stepping:
            self._drain = Drain(self._context, outlives)
        self.wake()

    def suspend(self) -> None:
        """End the drain: kill what it waits for, and leave those runs for the next server."""
        with self._stepping:
            self._drain = self._drain or Drain(self._context)
            self._drain.is_over = True
        self.wake()

    def awaited(self) -> list[str]:
        """The blocks that the drain waits for."""
        with self._stepping:
            return [
                f"{work.attempt.block} (run {work.owner.run.id} of {work.owner.run.pipeline})"
                for work in self._workers.by_process.values()
                if self._drain and self._drain.waits_for(work)
            ]

    def checkpoint(self) -> Checkpoint:
        """Between two steps."""
        postponed = [event for events in self._postponed.values() for event in events]
        return Checkpoint(
            self._pending.claims | {run_id: each.as_claim() for run_id, each in self._active.items()},
            [*self._pending.events, *postponed, *self._events],
            dict(self._workers.to_cancel),
        )

    def wake(self) -> None:
        """After this, `idle` speaks of a step that has yet to come."""
        with self._stepping:
            self.idle.clear()
        self._context.wakeups.rescan.set()

    def step(self, now: datetime) -> datetime | None:
        with self._stepping:
            self._take_news(now)
            try:
                if self._touched or self._events or self._next_step_at(now) <= now:
                    self._commit_and_order(now)
            finally:
                self._note_idleness()
        self._executor.maintain()
        return self._next_step_at(now)

    def on_jump(self, by: timedelta) -> None:
        """Timeouts and pauses are durations, so a sleep or a correction of the clock does not count."""
        with self._stepping:
            for active in self._active.values():
                active.shift(by)
            self._round_at, self._retry_at = None, self._retry_at and self._retry_at + by
            self._queue.shift(by)
            self._faults.shift(by)
            self._workers.reservations.pools.shift(by)

    def next_deadline(self, now: datetime) -> datetime | None:
        """When a run needs a step, though nothing may have happened."""
        runs_due = [each.next_deadline() for each in self._active.values() if each not in self._postponed]
        others = [
            self._retry_at,
            self._queue.next_deadline(now),
            self._workers.reservations.pools.next_deadline(),
        ]
        return min(filter(None, runs_due + others), default=None)

    def _restore(self, checkpoint: Checkpoint) -> None:
        self._pending = checkpoint  # What has yet to be taken up.
        self._workers = WorkerPool(self._context, self._executor, to_cancel=checkpoint.to_cancel)
        self._events: list[Event] = []
        self._active: dict[int, ActiveRun] = {}
        self._wanting: dict[str, dict[ActiveRun, None]] = {}  # By queue, runs that have a block ready.
        self._touched: deque[ActiveRun] = deque()
        self._ending: dict[ActiveRun, None] = {}
        self._postponed: dict[ActiveRun, list[Event]] = {}  # Another transaction has a row that they need.
        self._retry_at = None
        self._changed_children: set[int] = set()  # Awaited runs that may have ended.
        self._turns = Turns()
        self._queue = RunQueue(self._context, self._turns, self._workers.reservations, self._family)
        self._round_at = None

    def _next_step_at(self, now: datetime) -> datetime:
        if self._round_at is None or self._has_turn():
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
            elif self._pending.has(event.process):
                self._pending.events.append(event)
                self._retry_at = now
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
        step, before, term_before = None, self.checkpoint(), self._term
        try:
            with self._context.db.write_rows(is_loop=True) as connection:
                if (term := self._lease.term) is None:
                    self._context.wakeups.lease.set()
                    raise UnavailableError("this node's lease has run out")
                self._work(step := Transaction(connection, now, self._faults.is_careful(now)), term)
        except Exception as error:
            if step is None:
                raise
            self._term = term_before
            for process in step.reserved:
                self._executor.stop(process)
            # Should the commit have gone through unheard, these are ours, and none of their blocks has begun.
            claimed = dict.fromkeys(step.claimed, Claim(None, {}))
            was_traced = step.failed and step.failed[1] in (error, error.__cause__)
            failure = step.failed if step.failed and was_traced else (None, error)
            is_blamed = self._recover(before, [failure], now)
            before.claims |= claimed
            if not is_blamed:
                raise
            return
        self._lease.guard(term, self._executor.extend_lease)
        if (failures := step.give_orders()) and not self._recover(self.checkpoint(), failures, now):
            raise failures[0][1]

    def _recover(
        self, checkpoint: Checkpoint, failures: Iterable[tuple[Subject | None, Exception]], now: datetime
    ) -> bool:
        """Whether each failure was the fault of one run or queue, so that the others can go on at once."""
        self._restore(checkpoint)
        are_blamed = [
            self._faults.note(
                subject, error, isinstance(subject, Run) and subject.id in checkpoint.claims, now
            )
            for subject, error in failures
        ]
        for process in [each for run_id in self._faults.causes for each in checkpoint.living(run_id)]:
            self._executor.stop(process)
        return all(are_blamed)

    def _work(self, step: Transaction, term: int) -> None:
        workers = self._workers
        has_lapsed, self._term = self._term not in (None, term), term
        if step.is_careful:
            locks.wait_briefly(step.connection)
        if self._retry_at and self._retry_at <= step.now:
            self._retry_at = None
        if is_round := has_lapsed or self._round_at is None or step.now >= self._round_at:
            self._make_round(step, has_lapsed)
        elif self._pending.claims:
            self._take_up(step, has_lapsed)
        self._review_drain()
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
                with step.about(work.owner.run):
                    work.owner.on_event(step, work, event)
                self._touched.append(work.owner)
            elif work:
                self._postponed[work.owner].append(event)
        self._follow_children(step)
        ended = self._drain if self._drain and self._drain.is_over else None
        for active in list(self._active.values()) if ended else due:
            if self._is_ours(step, active):
                with step.about(active.run):
                    active.suspend(step, ended.ends) if ended else active.on_time(step)
                self._touched.append(active)
        self._follow_up(step)
        self._queue.refresh(step, everything=is_round)
        # After that, so that the queues which they free are read once this is committed.
        self._end_runs(step)
        self._ask_again(workers.reservations.pools.review(step))
        self._follow_up(step)
        self._fill(step)
        step.write_attempts()
        workers.reservations.store_reasons(step.connection)
        self._queue.offer(step, is_taking=self._drain is None)
        if self._review_drain():
            self._round_at = None
        if self._ending or (workers.to_cancel and not self._retry_at):
            self._touched += self._ending
            self._ending, self._retry_at = {}, step.now

    def _make_round(self, step: Transaction, has_lapsed: bool) -> None:
        context, connection = self._context, step.connection
        self._round_at = step.now + ROUND_EVERY
        self._faults.expire(step.now, self._pending.claims)
        self._take_up(step, has_lapsed)
        takes_orphans = self._family is None and self._drain is None
        judged_at = context.judging_time(connection) if takes_orphans else None
        known, passed = [*self._active, *self._pending.claims], list(self._faults.runs_set_aside())
        for run in claims.take_over(connection, context.node_id, known, passed, judged_at):
            with step.about(run):
                self._resume(step, run)
        if self._drain:
            self._drain.look(connection, self._active.values())
        self._touched += self._active.values()
        self._changed_children.update(self._workers.waiting_for)
        self._lock(step, self._active.values())
        if has_lapsed:  # Another node may be taking these over, so none of their processes may live on.
            dead = {event.process for event in self._events}
            for active in list(self._postponed):
                if any(work.process not in (None, *dead) for work in active.work.values()):
                    self._lose(step, active)
        self._workers.reservations.pools.on_changed(None, step.now)

    def _review_drain(self) -> bool:
        """Whether other runs may start blocks now."""
        if self._drain is None:
            return False
        has_changed = self._drain.review(self._active)
        self._workers.only, self._queue.family = self._drain.needed, set(self._drain.needed)
        return has_changed

    def _take_up(self, step: Transaction, has_lapsed: bool) -> None:
        """The pending runs, each once it is locked."""
        connection, pending, faults = step.connection, self._pending, self._faults
        node_id = self._context.node_id
        ready = [
            run_id
            for run_id in pending.claims
            if not (faults.is_set_aside(run_id) or (run_id in faults.causes and pending.living(run_id)))
        ]
        for run_id in claims.lock_ours(connection, ready, node_id) if ready else ():
            run, (claim, events) = require_run(connection, run_id), pending.take(run_id)
            with step.about(run):
                step.locked.add(run_id)
                self._queue.on_resumed(run.pipeline)
                if active := self._activate(step, run, tried := attempts.of_run(connection, run_id)):
                    active.take_up(step, claim, tried)
                    self._events += events
                    self._touched.append(active)
        self._changed_children.update(self._workers.waiting_for)
        ours = claims.still_ours(connection, pending.claims, node_id) if pending.claims else set()
        for run_id in list(pending.claims):
            if run_id not in ours or (has_lapsed and pending.living(run_id)):
                self._lose_pending(step, run_id)
            elif run_id in ready:
                self._retry_at = self._retry_at or step.now + locks.TRY_AGAIN_AFTER

    def _lose_pending(self, step: Transaction, run_id: int) -> None:
        for process in self._pending.take(run_id)[0].processes:
            step.order(self._executor.stop, process)

    def _resume(self, step: Transaction, run: Run) -> None:
        log.info("Resuming run %d of %s", run.id, run.pipeline)
        if remembered := self._active.get(run.id):  # Another node has had it meanwhile.
            self._lose(step, remembered)
        elif run.id in self._pending.claims:
            self._lose_pending(step, run.id)
        if run.stop_status:  # Its node may have died before it could cancel the children that it awaited.
            self._cancel_awaited(step, run, attempts.of_run(step.connection, run.id))
        attempts.interrupt(step.connection, run.id, step.now)
        step.locked.add(run.id)
        self._queue.on_resumed(run.pipeline)
        self._activate(step, run, attempts.of_run(step.connection, run.id))

    def _cancel_awaited(self, step: Transaction, run: Run, tried: Iterable[Attempt]) -> None:
        waiting = {each.block for each in tried if each.status is BlockStatus.WAITING}
        for child in runs.children(step.connection, [run.id]):
            if child.parent_block in waiting:
                self._workers.cancel_child(run, child.id)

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
        for run_id, (stop_status, reason, sla_at, pipeline, queue, trigger_id) in found.items():
            active = asked.pop(run_id)
            if (pipeline, queue) != (active.run.pipeline, active.run.queue):
                active.run = replace(active.run, pipeline=pipeline, queue=queue, trigger_id=trigger_id)
                self._queue.on_resumed(pipeline)
                self._touched.append(active)
            if sla_at != active.run.sla_at:
                active.run = replace(active.run, sla_at=sla_at, sla_missed=True)
            if stop_status and not active.run.stop_status:
                with step.about(active.run):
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
                    with step.about(work.owner.run):
                        work.owner.on_child_ended(step, work, child)
                    self._touched.append(work.owner)
            if child.id in waiting_for:
                self._changed_children.add(child.id)

    def _follow_up(self, step: Transaction) -> None:
        self._lock(step, list(self._touched))
        while self._touched:
            if self._is_ours(step, active := self._touched.popleft()):
                with step.about(active.run):
                    self._follow_up_on(step, active)

    def _follow_up_on(self, step: Transaction, active: ActiveRun) -> None:
        active.regain_slots(step)
        if active.progress.must_halt:
            active.stop(step, RunStatus.FAILED, active.progress.cause)
        run = active.run
        if active.ending:
            self._ending[active] = None
        elif self._drain and self._drain.gives_up(active):
            active.suspend(step, self._drain.ends)
            runs.update(step.connection, run, owner=None)
            send(step.connection, self._context.wakeups.rescan, to=Reach.OTHER_NODES)
            self._drop(active)
        elif active.next_block():
            self._wanting.setdefault(run.queue, {})[active] = None
            self._turns.join(run.queue, run.priority, run.pipeline)

    def _room(self, pipeline: str) -> int:
        """How many more workers it may have."""
        settings, holding = self._context.settings, self._workers.holding_capacity
        held = sum(work.owner.run.pipeline == pipeline for work in holding)
        return room_for(held, settings.concurrency - len(holding), settings.workers_kept_free)

    def _has_turn(self) -> bool:
        is_full = len(self._workers.holding_capacity) >= self._context.settings.concurrency
        return not is_full and self._turns.has_any(self._room)

    def _fill(self, step: Transaction) -> None:
        turns = 0
        while turns < STARTS_PER_STEP and self._has_turn():
            queue, pipeline = self._turns.take(self._room)
            if active := self._first_wanting(step, queue):
                starting = [active]
            elif self._takes_new(
                queue
            ):  # Only a queue that no other waits behind gets several turns at once.
                starting = self._claim(step, queue, 1 if self._turns else self._room(pipeline))
            else:
                continue  # It cost no query, so it does not count against the step.
            turns += max(len(starting), 1)
            for active in starting:
                with step.about(active.run):
                    block = active.next_block()  # A retry may have nothing left to run.
                    if block and self._workers.reservations.take_slot(step, active.run, block.block):
                        active.start(step, block)
                self._touched.append(active)
            if starting:
                self._turns.served(queue, (last := starting[-1].run).priority)
                if queue in self._queue or self._wanting.get(queue):
                    self._turns.join(queue, last.priority, last.pipeline)
            self._follow_up(step)

    def _takes_new(self, queue: str) -> bool:
        is_needed = self._drain is None or (bool(self._drain.needed) and queue.startswith(Origin.DEPENDENCY))
        return is_needed and queue in self._queue and not self._faults.is_set_aside(queue)

    def _claim(self, step: Transaction, queue: str, most: int) -> list[ActiveRun]:
        with step.about(queue):
            claimed = self._queue.claim(step, queue, min(most, STARTS_PER_STEP))
        step.claimed += [run.id for run in claimed]
        starting = []
        for run in claimed:
            with step.about(run):
                tried = attempts.of_run(step.connection, run.id) if run.retries else []
                if active := self._activate(step, run, tried):
                    starting.append(active)
                else:
                    self._round_at = None  # Its queue has lost its turn.
        return starting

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

    def _activate(self, step: Transaction, run: Run, tried: list[Attempt]) -> ActiveRun | None:
        """None for one that made a step fail. That is ended by the shortest way, with no callbacks."""
        context, connection = self._context, step.connection
        if cause := self._faults.causes.get(run.id):
            self._cancel_awaited(step, run, tried)
            attempts.interrupt(connection, run.id, step.now, cause)
            end_run(context, connection, run, RunStatus.FAILED, cause, step.now)
            after_commit(connection, partial(self._faults.causes.__delitem__, run.id))
            send(connection, context.wakeups.rescan, to=Reach.ALL_NODES)  # Its slots and its limits are free.
            return None
        run = with_live_urls(connection, run, context.root)
        progress = Progress(pipelines.graph(connection, run.graph_id), run.allow_blocks_to_fail, tried)
        # Attempts from before the clock went back would make a pause last until it is there again.
        latest = max((each.finished_at or each.started_at for each in tried), default=step.now)
        if latest - step.now > FAR_AHEAD:
            progress.pauses.shift(step.now - latest)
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
            ends = [partial(self._end_run, step, each.run, *how) for each, how in ending]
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

    def _end_run(self, step: Transaction, run: Run, status: RunStatus, reason: str | None) -> None:
        with step.about(run):
            end_run(self._context, step.connection, run, status, reason, step.now)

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
        wakeups, pending = self._context.wakeups, self._pending
        if drain := self._drain:
            unsettled = (each for run_id in pending.claims for each in pending.living(run_id))
            is_busy = not drain.is_done(self._active.values()) or any(map(drain.ends, unsettled))
        else:
            is_busy = bool(self._active or pending.claims or self._queue or self._retry_at)
            is_busy = is_busy or wakeups.enqueued.is_set() or wakeups.run_changed.is_set()
        (self.idle.clear if is_busy or (self._round_at is None and not drain) else self.idle.set)()
