"""Taking the slots of pools. Runs wait in one line in the database, whichever node they are on."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from tocsin.core.context import Context
from tocsin.engine.dispatcher.transaction import Transaction
from tocsin.model.run import PoolWaiter, Run
from tocsin.model.times import MICROSECOND
from tocsin.rules.runs.fairness import first_in_line, passed_by
from tocsin.store.db import locks
from tocsin.store.db.signals import Reach, send
from tocsin.store.runs import pools
from tocsin.store.runs.claims import QueuedRun

# A free slot is kept this long for the first in line. Its node may have no worker for it, or be frozen.
KEPT_FOR = timedelta(seconds=0.5)


@dataclass
class _Pool:
    """As this transaction has locked it."""

    name: str
    free: int
    waiters: dict[int, PoolWaiter]

    def save(self, step: Transaction, waiter: PoolWaiter) -> None:
        pools.save_waiter(step.connection, waiter)
        self.waiters[waiter.run_id] = waiter

    def first(self) -> set[int]:
        return {each.run_id for each in first_in_line(self.waiters.values(), self.free)}


class Pools:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._refused: dict[str, set[int]] = defaultdict(set)  # The runs that wait here.
        self._review_at: dict[str, datetime] = {}
        self._kept_for: dict[str, tuple[set[int], datetime]] = {}
        self._locked: dict[str, _Pool | None] = {}
        self._granted: set[tuple[int, str]] = set()

    def next_deadline(self) -> datetime | None:
        return min(self._review_at.values(), default=None)

    def is_refused(self, run_id: int, name: str) -> bool:
        return run_id in self._refused.get(name, ())

    def shift(self, by: timedelta) -> None:
        self._review_at = {name: at + by for name, at in self._review_at.items()}
        self._kept_for = {name: (absent, until + by) for name, (absent, until) in self._kept_for.items()}

    def on_changed(self, names: Collection[str] | None, now: datetime) -> None:
        """None for all of them."""
        self._review_at |= {name: now for name in self._refused if names is None or name in names}

    def on_released(self, step: Transaction, name: str) -> None:
        self._review_at[name] = step.now
        send(step.connection, self._context.wakeups.pool_changed, name, to=Reach.OTHER_NODES)

    def acquire(self, step: Transaction, run: Run | QueuedRun, block: str, name: str) -> bool:
        """If not, the run waits in line until `review` names it. If so, an attempt must hold the slot."""
        if (run.id, name) in self._granted:  # While it was queued.
            self._granted.remove((run.id, name))
            return True
        if (pool := self._lock(step, name)) is None:
            self._refused[name].add(run.id)
            return False
        stored = pool.waiters.get(run.id)
        since = max([step.now, *(each.since + MICROSECOND for each in pool.waiters.values())])
        new = PoolWaiter(pool=name, run_id=run.id, block=block, priority=run.priority, since=since)
        waiter = pool.waiters[run.id] = replace(stored, is_absent=False) if stored else new
        if run.id not in pool.first():
            if waiter != stored:
                pools.save_waiter(step.connection, waiter)
            self._refused[name].add(run.id)
            if pool.free > 0 and name not in self._kept_for:
                self._review_at[name] = step.now
            return False
        if passed := passed_by(waiter, pool.waiters.values()):
            pool.save(step, passed)
        if stored:
            pools.remove_waiters(step.connection, name, [run.id])
        self._refused.get(name, set()).discard(run.id)
        del pool.waiters[run.id]
        pool.free -= 1
        if isinstance(run, QueuedRun):
            self._granted.add((run.id, name))
        return True

    def review(self, step: Transaction) -> list[int]:
        """The runs that should ask again. It begins a step's work with pools."""
        self._locked, self._granted, asking = {}, set(), list[int]()
        for name in [name for name, at in self._review_at.items() if at <= step.now]:
            del self._review_at[name]
            refused = self._refused.pop(name, set())
            if not refused or name not in self._context.settings.pools:
                self._kept_for.pop(name, None)
                asking += refused
                continue
            if pool := self._lock(step, name):
                self._pass_absent(step, pool, refused)
                first = pool.first()
                present = {run_id for run_id, each in pool.waiters.items() if not each.is_absent}
                called = (refused & first) | (refused - present)
                asking += sorted(called, key=lambda run_id: (run_id not in first, run_id))
                refused = refused - called
            if refused:
                self._refused[name] = refused
        return asking

    def _pass_absent(self, step: Transaction, pool: _Pool, here: set[int]) -> None:
        """Those that left a slot unused are passed over until they next ask."""
        absent, until = self._kept_for.pop(pool.name, (set(), step.now))
        absent &= pool.first() - here
        if absent and until <= step.now:
            for run_id in absent:
                pool.save(step, replace(pool.waiters[run_id], is_absent=True))
            absent = set()
        if not absent and (absent := pool.first() - here):
            until = step.now + KEPT_FOR
            send(step.connection, self._context.wakeups.pool_changed, pool.name, to=Reach.OTHER_NODES)
        if absent:
            self._kept_for[pool.name], self._review_at[pool.name] = (absent, until), until

    def _lock(self, step: Transaction, name: str) -> _Pool | None:
        connection = step.connection
        if name not in self._locked:
            self._locked[name] = None
            if locks.try_lock(connection, [f"pool {name}"]):
                step.write_attempts()
                self._locked[name] = _Pool(
                    name,
                    free=self._context.settings.pools.get(name, 0) - len(pools.holders(connection, name)),
                    waiters={each.run_id: each for each in pools.waiters(connection, name)},
                )
        if self._locked[name] is None:
            self._review_at[name] = step.now + locks.TRY_AGAIN_AFTER
        return self._locked[name]
