"""Takes runs from the queue and sees them to their end.

A step is one transaction: it stores the requests that wait, takes in what the workers reported,
ends what is over, and starts what there is room for. Only then are the workers told, so a block's
success is on disk before anything that depends on it begins.
"""

import logging
import threading
from collections import deque
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial

from tocsin.core.context import Context
from tocsin.core.run_lifecycle import end_run
from tocsin.engine.dispatcher.active_run import ActiveRun, LostRunError, Transaction, WorkerPool
from tocsin.engine.dispatcher.run_queue import RunQueue
from tocsin.engine.dispatcher.sharing import Sharing
from tocsin.engine.lease import Lease
from tocsin.executors.protocol import Event, Executor, Reconsider
from tocsin.model.errors import UnavailableError
from tocsin.model.run import Origin, Run, RunStatus
from tocsin.rules.runs.fairness import Turns
from tocsin.rules.runs.progress import Progress
from tocsin.store import pipelines
from tocsin.store.db.database import Connection, tell_others
from tocsin.store.runs import attempts, claims, runs
from tocsin.store.runs.claims import QueuedRun

log = logging.getLogger(__name__)

ROUND_EVERY = timedelta(seconds=5)  # A round looks for dead nodes' runs, and reads the whole queue again.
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
        self._forget_everything()

    def drain(self) -> None:
        """Take no new runs, other than the children of those in progress."""
        self._is_draining = True
        self.wake()

    def suspend(self) -> None:
        """Kill what still executes, and leave its runs for the next server."""
        self._is_draining = self._is_suspending = True
        self.wake()

    def step(self, now: datetime) -> datetime | None:
        self._events += self._executor.take_events()
        if self._context.db.is_shared and self._has_nothing_to_write(now):
            self._executor.maintain()
            return self._next_step_at(now)
        errands = self._context.errands
        if errands and not self._may_carry_errands():
            with errands.answering() as do_errands, self._context.db.write() as connection:
                do_errands(connection)
        with errands.answering() as do_errands:
            self._commit_and_order(now, do_errands)
        self._executor.maintain()
        return self._next_step_at(now)

    def next_deadline(self) -> datetime | None:
        """When a run needs a step, though nothing may have happened."""
        deadlines = [active.next_deadline() for active in self._active.values()]
        return min(filter(None, [self._sharing.holds_back_until, *deadlines]), default=None)

    def wake(self) -> None:
        """After this, `idle` speaks of a step that has yet to come."""
        with self._context.db.between_writes():  # So that a step in progress cannot report the old idleness.
            self.idle.clear()
        self._context.wakeups.dispatcher.set()

    def _may_carry_errands(self) -> bool:
        """A commit that fails kills the blocks, which a request alone must not bring about.

        Nor is a request refused for a step that fails again and again.
        """
        return self._round_at is not None and bool(self._events or not self._active)

    def _commit_and_order(self, now: datetime, do_errands: Callable[[Connection], None]) -> None:
        step = None
        try:
            with self._context.db.write() as connection:
                if (term := self._lease.term) is None:
                    self._context.wakeups.lease.set()
                    raise UnavailableError("this node's lease has run out")
                if self._may_carry_errands():
                    do_errands(connection)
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

    def _forget_everything(self) -> None:
        self._workers = WorkerPool(self._context, self._executor)
        self._events: list[Event] = []
        self._active: dict[int, ActiveRun] = {}
        self._wanting: dict[str, dict[ActiveRun, None]] = {}  # By queue, runs that have a block ready.
        self._touched: deque[ActiveRun] = deque()
        self._turns = Turns()
        self._queue = RunQueue(
            self._turns, self._workers.reservations, self._is_ours, self._context.db.is_shared
        )
        self._sharing = Sharing(self._context)
        self._round_at: datetime | None = None

    def _next_step_at(self, now: datetime) -> datetime | None:
        if self._turns and self._has_room() and not self._sharing.holds_back_until:
            return now
        return min(filter(None, [self._round_at, self.next_deadline()]), default=None)

    def _has_nothing_to_write(self, now: datetime) -> bool:
        """Every node is woken for every run. Most can see without the write lock that it is not for them."""
        wakeups = self._context.wakeups
        if (
            self._events
            or self._family is not None
            or self._is_draining
            or self._term != self._lease.term
            or any(flag.is_set() for flag in (wakeups.stop_asked, wakeups.queue_changed, wakeups.node_left))
            or any(at and at <= now for at in (self._round_at or now, self.next_deadline()))
        ):
            return False
        with self._context.db.read() as connection:
            self._queue.read(connection, from_the_start=False)
            self._look_at_others(connection, now)
            return not ((self._turns and self._has_room()) or self._ended_children(connection))

    def _work(self, step: Transaction, term: int) -> None:
        wakeups, is_shared = self._context.wakeups, self._context.db.is_shared
        held_before = len(self._workers.holding_capacity)
        has_lapsed, self._term = self._term not in (None, term), term
        is_round = _take(wakeups.node_left) or self._round_at is None or step.now >= self._round_at
        if _take(wakeups.stop_asked) or is_round or has_lapsed or is_shared:
            self._verify_ownership(step)
        if self._round_at is None:  # After a failed step, the database still counts our runs as ours.
            for run_id in claims.held_by(step.connection, self._context.node_id):
                self._resume(step, runs.get(step.connection, run_id))
        if is_round and self._family is None and not self._is_draining:
            judged_at = self._context.judging_time(step.connection)
            for run in claims.take_over(step.connection, self._context.node_id, judged_at):
                self._resume(step, run)
        if is_round:
            self._round_at = step.now + ROUND_EVERY
        events, self._events = self._events + self._executor.take_events(), []
        for event in events:
            if isinstance(event, Reconsider):
                self._reconsider()
            elif work := self._workers.by_process.get(event.process):
                self._act(step, work.owner, partial(work.owner.on_event, step, work, event))
        for active in list(self._active.values()):
            if self._is_suspending:
                self._act(step, active, partial(active.suspend, step))
            elif (deadline := active.next_deadline()) and deadline <= step.now:
                self._act(step, active, partial(active.on_time, step))
        self._follow_up(step)
        self._queue.read(step.connection, from_the_start=_take(wakeups.queue_changed) or is_round)
        if is_shared:
            self._look_at_others(step.connection, step.now)
        self._fill(step)
        if len(self._workers.holding_capacity) < held_before:
            tell_others(step.connection, wakeups.dispatcher)
        if self._family is not None:  # A child that this step made must count as work to wait for.
            self._queue.read(step.connection, from_the_start=False)
        self._workers.reservations.store_reasons(step.connection)
        self._note_idleness()

    def _verify_ownership(self, step: Transaction) -> None:
        """The fence. Until the commit, no other node can take a run that is ours now, or cancel it."""
        held = claims.held_by(step.connection, self._context.node_id) if self._active else {}
        for run_id, active in list(self._active.items()):
            if run_id not in held:
                self._lose(step, active)
            elif stop_status := held[run_id][0]:
                self._act(step, active, partial(active.stop, step, stop_status, held[run_id][1]))
        for child in self._ended_children(step.connection):
            self._tell_parents(step, child)

    def _ended_children(self, connection: Connection) -> list[Run]:
        return (
            runs.ended_among(connection, list(self._workers.waiting_for)) if self._workers.waiting_for else []
        )

    def _look_at_others(self, connection: Connection, now: datetime) -> None:
        if self._turns:
            self._sharing.look(connection, now, len(self._workers.holding_capacity), self._queue.count())

    def _reconsider(self) -> None:
        for run_id, pipeline in self._workers.reservations.take_held().items():
            self._queue.on_run_ended(pipeline)
            if active := self._active.get(run_id):
                self._touched.append(active)

    def _resume(self, step: Transaction, run: Run | None) -> None:
        assert run is not None
        log.info("Resuming run %d of %s", run.id, run.pipeline)
        attempts.interrupt(step.connection, run.id, step.now)
        self._touched.append(self._activate(step, run, has_attempts=True))

    def _act(self, step: Transaction, active: ActiveRun, action: Callable[[], None]) -> None:
        try:
            action()
        except LostRunError:
            self._lose(step, active)
        else:
            self._touched.append(active)

    def _follow_up(self, step: Transaction) -> None:
        """Ending a run touches its waiting parent, which may end in turn."""
        while self._touched:
            active = self._touched.popleft()
            if self._active.get(active.run.id) is not active:
                continue
            if active.progress.must_halt:
                active.stop(step, RunStatus.FAILED, active.progress.cause)
            if ending := active.ending:
                self._end(step, active, *ending)
            elif self._is_suspending and not active.work:
                runs.update(step.connection, active.run, owner=None)
                self._drop(active)
            elif active.next_block():
                self._wanting.setdefault(active.run.queue, {})[active] = None
                self._turns.join(active.run.queue)

    def _end(self, step: Transaction, active: ActiveRun, status: RunStatus, reason: str | None) -> None:
        self._drop(active)
        if run := claims.release(step.connection, active.run.id, self._context.node_id):
            self._tell_parents(step, end_run(self._context, step.connection, run, status, reason, step.now))
            wakeups = self._context.wakeups
            if self._is_draining or self._family is not None:  # Or else we start what waited for this run.
                tell_others(step.connection, wakeups.queue_changed)
            if run.parent_run_id or self._is_draining or self._family is not None:
                tell_others(step.connection, wakeups.dispatcher)

    def _tell_parents(self, step: Transaction, child: Run) -> None:
        for work in self._workers.waiting_for.pop(child.id, ()):
            self._act(step, work.owner, partial(work.owner.on_child_ended, step, work, child))

    def _lose(self, step: Transaction, active: ActiveRun) -> None:
        log.warning("Run %d was taken over by another node; stopping its blocks here", active.run.id)
        active.abandon(step)
        self._drop(active)

    def _drop(self, active: ActiveRun) -> None:
        self._active.pop(active.run.id, None)
        self._wanting.get(active.run.queue, {}).pop(active, None)
        self._queue.on_run_ended(active.run.pipeline)

    def _has_room(self) -> bool:
        executing = len(self._workers.holding_capacity) + self._sharing.elsewhere.executing
        return executing < self._context.settings.concurrency and not self._is_suspending

    def _fill(self, step: Transaction) -> None:
        starts, left_to_others = 0, []
        while starts < STARTS_PER_STEP and self._turns and self._has_room():
            queue = self._turns.take()
            if not self._wanting.get(queue):
                if queue not in self._queue or not self._takes_new_runs_of(queue):
                    self._wanting.pop(queue, None)
                    continue  # It costs no query, so it does not count against the step.
                if self._sharing.leaves_to_others(len(self._workers.holding_capacity), step.now):
                    left_to_others.append(queue)
                    continue
            starts += 1
            if active := self._next_in(step, queue):
                if block := active.next_block():
                    self._act(step, active, partial(active.start, step, block))
                else:
                    self._touched.append(active)  # A retry that had nothing left to run.
                self._turns.served(queue)
                self._follow_up(step)
        self._sharing.end_step(has_left_some=bool(left_to_others), has_more=starts == STARTS_PER_STEP)
        self._turns.put_back(left_to_others)

    def _next_in(self, step: Transaction, queue: str) -> ActiveRun | None:
        """Runs in progress come before queued ones."""
        wanting = self._wanting.get(queue, {})
        while wanting:
            if (active := next(iter(wanting))).next_block():
                return active
            del wanting[active]
        self._wanting.pop(queue, None)
        while self._takes_new_runs_of(queue) and (queued := self._queue.pop(step.connection, queue)):
            step.now = max(step.now, queued.created_at)  # It may have been made while we waited for the lock.
            if run := claims.claim(step.connection, queued.id, self._context.node_id, step.now):
                return self._activate(step, run, has_attempts=run.retries > 0)
        return None

    def _takes_new_runs_of(self, queue: str) -> bool:
        return not self._is_draining or queue.startswith(Origin.DEPENDENCY)

    def _activate(self, step: Transaction, run: Run, has_attempts: bool) -> ActiveRun:
        earlier = attempts.of_run(step.connection, run.id) if has_attempts else []
        progress = Progress(pipelines.graph(step.connection, run.graph_id), run.allow_blocks_to_fail, earlier)
        active = self._active[run.id] = ActiveRun(self._workers, run, progress, step.now)
        return active

    def _is_ours(self, run: QueuedRun) -> bool:
        if self._family is not None and run.parent_run_id in self._family:
            self._family.add(run.id)
        return self._family is None or run.id in self._family

    def _note_idleness(self) -> None:
        is_busy = bool(
            self._workers.by_process or self._workers.waiting_for or (self._turns and self._has_room())
        )
        if self._is_suspending:
            is_busy = bool(self._active)
        elif not self._is_draining:
            is_busy = is_busy or bool(self._active or self._queue)
        (self.idle.clear if is_busy else self.idle.set)()


def _take(flag: threading.Event) -> bool:
    was_set = flag.is_set()
    flag.clear()
    return was_set
