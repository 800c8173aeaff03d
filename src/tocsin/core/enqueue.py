"""The one way that a run is made, whatever its origin. It is a step of the caller's transaction."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple

from tocsin.core.capacity import StoredCapacity
from tocsin.core.context import Context
from tocsin.core.ledger_entries import slot_is_taken
from tocsin.model.errors import ConflictError, NotFoundError, no_such_pipeline
from tocsin.model.pipeline import OnLimit, Pipeline
from tocsin.model.run import UNFINISHED, Origin, Run, RunStatus, trigger_queue
from tocsin.model.trigger import Trigger
from tocsin.rules.ledger import slot_of
from tocsin.rules.runs.admission import Limits, Refusal, Scope, full_queue
from tocsin.rules.runs.new import Admit, RunOrder, new_run
from tocsin.store import pipelines
from tocsin.store.db import locks
from tocsin.store.db.database import Connection
from tocsin.store.db.signals import send
from tocsin.store.inputs import ledger
from tocsin.store.retention import pruned
from tocsin.store.runs import runs
from tocsin.store.runs.claims import Waiting
from tocsin.store.runs.runs import Counted

_UNSTORED = Counted(0, None)


@dataclass(frozen=True)
class Runnable:
    """A pipeline's last good definition."""

    name: str
    graph_id: str
    pipeline: Pipeline


def runnable(connection: Connection, name: str) -> Runnable:
    row = pipelines.get(connection, name)
    if row is None:
        raise unknown_pipeline(connection, name)
    if row.graph_id is None:
        raise ConflictError(f"pipeline '{name}' is invalid: {row.error}")
    return Runnable(name, row.graph_id, pipelines.graph(connection, row.graph_id))


def unknown_pipeline(connection: Connection, name: str) -> NotFoundError:
    return NotFoundError(no_such_pipeline(name, pipelines.names(connection)))


@dataclass(slots=True)
class Entry:
    """An admitted run."""

    draft: Run
    run_id: int | None = None  # Once it is stored. Never, if its slot or request has a run already.


class Enqueued(NamedTuple):
    run: Run
    is_new: bool  # Or else it is the one that the order's key had already.


def enqueue(
    context: Context, connection: Connection, pipeline: str, order: RunOrder, now: datetime
) -> Enqueued:
    """A batch of one. It raises a refusal."""
    fired = [order.trigger] if order.trigger and order.admit is Admit.UNLESS_SKIPPED else []
    batch = Batch(context, connection, now, [pipeline], fired)
    locks.lock(connection, batch.all_locks())
    outcome = batch.add(pipeline, order)
    batch.store()
    if isinstance(outcome, Entry) and outcome.run_id:
        return Enqueued(replace(outcome.draft, id=outcome.run_id), True)
    # Another node may have made the key's run a moment ago, and filled the limit with it.
    queue = order.queue_in(pipeline)
    if order.key and (earlier := runs.by_key(connection, queue, order.origin, order.key)):
        return Enqueued(earlier, False)
    assert not isinstance(outcome, Entry)
    raise outcome


def run_of_key(connection: Connection, queue: str, origin: Origin, key: str | None) -> Run | None:
    """For a request that may have come before, which then gets that run whatever would refuse it now."""
    if key and (earlier := runs.by_key(connection, queue, origin, key)):
        return earlier
    pruned.refuse_used_key(connection, queue, origin, key)
    return None


def announce(context: Context, connection: Connection, queued: Sequence[Run]) -> None:
    send(
        connection,
        context.wakeups.enqueued,
        *(Waiting(run.queue, run.priority, run.pipeline).subject for run in queued),
    )
    if any(run.sla_at for run in queued):
        send(connection, context.wakeups.sla)


class Batch(StoredCapacity):
    """Runs that share their reads and writes. Nothing else may make runs until `store` has ended it.

    Limits hold across nodes if the caller has the locks that `locks_of` names. `max_queued_runs` takes
    none, so nodes that fill a queue at one moment may each pass it by a batch.
    """

    def __init__(
        self,
        context: Context,
        connection: Connection,
        now: datetime,
        names: Collection[str],
        fired: Iterable[Trigger] = (),
    ) -> None:
        super().__init__(context, connection)
        found = runs.graphs_and_queued(connection, names)
        self._now = now
        self._queued = {name: count for name, _, count in found}
        self._targets = {
            name: Runnable(name, graph_id, pipelines.graph(connection, graph_id))
            for name, graph_id, _ in found
            if graph_id
        }
        self._limits = {
            each.id: Limits.of(each.pipeline, target.pipeline, trigger_queue(each.id), each.definition)
            for each in fired
            if (target := self._targets.get(each.pipeline))
        }
        self._unfinished: dict[Scope, list[Counted]] | None = None
        self._spare_workers: int | None = None
        self._entries: list[Entry] = []

    def target(self, name: str) -> Runnable:
        """One that the shared read did not find is read again, for an error that says what is wrong."""
        return self._targets.get(name) or runnable(self._connection, name)

    def locks_of(self, trigger_id: int) -> set[str]:
        """None, unless the trigger is under a limit that skips."""
        if (limits := self._limits.get(trigger_id)) is None:
            return set()
        scopes = [limit.scope for limit in limits.to_fire] + [("queue", limits.queue)] * bool(limits.by_key)
        skips_for_workers = self.settings.on_concurrency_reached is OnLimit.SKIP
        return {*map(lock_to_fire, scopes), *["fire for a worker"] * skips_for_workers}

    def all_locks(self) -> set[str]:
        return set().union(*map(self.locks_of, self._limits))

    def reason_to_skip(self, trigger: Trigger) -> str | None:
        limits = self._limits[trigger.id]
        if (reason := limits.reason_to_skip(self)) and self._store_those_counted(limits):
            return limits.reason_to_skip(self)
        return reason

    def add(self, pipeline: str, order: RunOrder) -> Entry | Refusal:
        """Variables that do not fit the pipeline's parameters raise VariablesError."""
        target = self.target(pipeline)
        run = new_run(order, pipeline, target.graph_id, target.pipeline, self._now)
        limits = self._limits[run.trigger_id or 0] if order.admit is Admit.UNLESS_SKIPPED else None
        if limits and (refusal := limits.refusal(self, run.concurrency_key)):
            return self.add(pipeline, order) if self._store_those_counted(limits) else refusal
        if order.admit is Admit.UNLESS_FULL and (refusal := full_queue(self, pipeline)):
            return refusal
        self._entries.append(entry := Entry(run))
        self._queued[pipeline] += 1
        for scope in _scopes_of(run):
            if self._unfinished and scope in self._unfinished:
                self._unfinished[scope].append(_UNSTORED)
        if self._spare_workers is not None and not (limits and limits.reason_to_wait(self)):
            self._spare_workers -= 1
        return entry

    def store(self) -> None:
        """For a backfill's slot that another backfill is running it raises ConflictError: roll back then."""
        entries, self._entries, slots = self._entries, [], []
        if not entries:
            return
        run_ids = runs.insert_all(self._connection, [entry.draft for entry in entries])
        for entry, run_id in zip(entries, run_ids, strict=True):
            entry.run_id, run = run_id, entry.draft
            if run_id and run.is_dated:
                slots.append(slot_of(run, self.target(run.pipeline).pipeline, run_id))
        if not ledger.add_slots(self._connection, slots):
            raise slot_is_taken(entries[0].draft)
        self._unfinished = None
        announce(self._context, self._connection, [entry.draft for entry in entries if entry.run_id])

    def queued(self, pipeline: str) -> int:
        return self._queued.get(pipeline, 0)

    def runs(
        self, scope: Scope, statuses: Sequence[RunStatus], key: str | None = None
    ) -> Collection[Counted]:
        if key or statuses != UNFINISHED:
            return super().runs(scope, statuses, key)
        if self._unfinished is None:
            self._unfinished = self._read_unfinished()
        return self._unfinished[scope]

    def spare_workers(self) -> int:
        if self._spare_workers is None:
            self.store()
            self._spare_workers = super().spare_workers()
        return self._spare_workers

    def _read_unfinished(self) -> dict[Scope, list[Counted]]:
        wanted = defaultdict(set)
        for column, name in (limit.scope for each in self._limits.values() for limit in each.to_fire):
            wanted[column].add(name)
        found = {
            (column, name): counted
            for column, names in wanted.items()
            for name, counted in runs.counted(self._connection, column, names, UNFINISHED).items()
        }
        for scope in (scope for entry in self._entries for scope in _scopes_of(entry.draft)):
            found.get(scope, []).append(_UNSTORED)
        return found

    def _store_those_counted(self, limits: Limits) -> bool:
        """A reason names the runs in the way, so they need their ids."""
        if is_needed := any(_UNSTORED in self.runs(limit.scope, UNFINISHED) for limit in limits.to_fire):
            self.store()
        return is_needed


def lock_to_fire(scope: Scope) -> str:
    return "fire in {} {}".format(*scope)


def _scopes_of(run: Run) -> tuple[Scope, Scope]:
    return ("queue", run.queue), ("pipeline", run.pipeline)
