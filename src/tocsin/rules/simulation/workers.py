"""Runs that only take time: the queues and the workers of a simulation. Each run holds one worker, and one
slot of each pool that its blocks name.
"""

from collections import defaultdict, deque
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from heapq import heappop, heappush

from tocsin.model.run import UNFINISHED, Origin, RunDate, RunStatus, queue_of
from tocsin.model.simulation import Pace, Scenario, Start, Totals
from tocsin.model.trigger import ALWAYS_ON, TimeoutStatus, Trigger
from tocsin.rules.runs import admission
from tocsin.rules.runs.fairness import Turns, room_for
from tocsin.rules.runs.new import priority_of
from tocsin.rules.simulation.pools import Pools

_NO_TIME = timedelta(0)


class Queue:
    """One source of runs, with what holds for all of them."""

    def __init__(self, scenario: Scenario, pipeline: str, trigger: Trigger | None) -> None:
        definition, graph = trigger.definition if trigger else None, scenario.pipelines[pipeline]
        self.pipeline, self.trigger_id = pipeline, trigger.id if trigger else None
        self.trigger_name = trigger.name if trigger else None
        self.label = trigger.label if trigger else pipeline
        self.name = queue_of(pipeline, Origin.MANUAL, self.trigger_id)
        self.limits = admission.Limits.of(pipeline, graph, self.name, definition)
        self.scopes: tuple[admission.Scope, ...] = (("queue", self.name), ("pipeline", pipeline))
        self.priority = priority_of(graph, definition)
        named = {block.pool for block in graph.blocks if block.pool and block.uuid not in graph.switched_off}
        self.pools = tuple(sorted(named & scenario.settings.pools.keys()))
        self.sla = timedelta(seconds=definition.sla) if definition and definition.sla else None
        self.pace: Pace | None = (
            scenario.trigger_paces.get(trigger.id) if trigger else scenario.pipeline_paces.get(pipeline)
        )
        self.takes, self.ends_as = self.pace.usual if self.pace else _NO_TIME, RunStatus.COMPLETED
        if definition is None:
            return
        if definition.preset == ALWAYS_ON and self.pace is None:
            self.takes = scenario.end - scenario.start
        timeout, status = definition.settings.timeout, definition.settings.timeout_status
        if timeout and status is not TimeoutStatus.WARNING and self.takes > timedelta(seconds=timeout):
            self.takes, self.ends_as = timedelta(seconds=timeout), RunStatus(status)


@dataclass(slots=True)
class SimulatedRun:
    id: int
    queue: Queue
    origin: Origin
    date: RunDate
    reason: str
    created_at: datetime
    sla_from: datetime
    started_at: datetime | None = None
    status: RunStatus = RunStatus.QUEUED
    queued_behind: str | None = None
    concurrency_key: str | None = None
    causes: frozenset[str] = frozenset()  # The pipelines whose runs led to it.


class Workers:
    """It is the `Capacity` by which a simulation's runs are admitted."""

    def __init__(self, scenario: Scenario, totals: Totals) -> None:
        self.settings, self._totals = scenario.settings, totals
        self._size = scenario.settings.concurrency * scenario.nodes
        self._kept_free = scenario.settings.workers_kept_free * scenario.nodes
        self._turns = Turns()
        self._pools = Pools(scenario.settings, self._turns)
        self._last_in_line: dict[str, tuple[datetime, str]] = {}  # By queue: until when, and why.
        self._waiting: dict[str, deque[SimulatedRun]] = defaultdict(deque)
        self._at_limit: dict[str, dict[Queue, None]] = defaultdict(dict)
        self._endings: list[tuple[datetime, int, SimulatedRun]] = []
        # By id, for a scope and a key, or None for all keys.
        self._runs: dict[tuple[admission.Scope, str | None, RunStatus], dict[int, SimulatedRun]] = {}
        self._last_id = 0

    @property
    def next_ending(self) -> datetime | None:
        return self._endings[0][0] if self._endings else None

    @property
    def still_queued(self) -> int:
        return sum(map(len, self._waiting.values()))

    def queued(self, pipeline: str) -> int:
        return len(self._runs.get((("pipeline", pipeline), None, RunStatus.QUEUED), ()))

    def runs(
        self, scope: admission.Scope, statuses: Sequence[RunStatus], key: str | None = None
    ) -> Collection[SimulatedRun]:
        return [run for status in statuses for run in self._runs.get((scope, key, status), {}).values()]

    def spare_workers(self) -> int:
        waiting = (
            each for each in self._waiting.values() if each and not self._pools.is_in_line(each[0].queue)
        )
        ready = (each[0].queue.limits.count_ready(self, each) for each in waiting)
        return self._size - len(self._endings) - sum(ready)

    def unfinished(self, queue: Queue) -> list[int]:
        return sorted(run.id for run in self.runs(("queue", queue.name), UNFINISHED))

    def add(
        self,
        queue: Queue,
        origin: Origin,
        date: RunDate,
        reason: str,
        now: datetime,
        sla_from: datetime,
        key: str | None = None,
    ) -> SimulatedRun:
        self._last_id += 1
        run = SimulatedRun(self._last_id, queue, origin, date, reason, now, sla_from, concurrency_key=key)
        run.queued_behind = queue.limits.full_keys(self).get(key) if key else None
        self._waiting[queue.name].append(run)
        self._set_status(run, RunStatus.QUEUED)
        self._turns.join(queue.name, queue.priority, queue.pipeline)
        return run

    def start_what_fits(self, now: datetime) -> Iterator[Start]:
        while len(self._endings) < self._size and self._turns.has_any(self._room):
            if not (waiting := self._waiting[self._turns.take(self._room)[0]]):
                continue
            queue = waiting[0].queue
            full = queue.limits.full_keys(self)
            if reason := queue.limits.reason_to_wait(self):
                waiting[0].queued_behind = reason
            if reason or not (run := next((run for run in waiting if run.concurrency_key not in full), None)):
                self._at_limit[queue.pipeline][queue] = None
                self._pools.leave(queue)
                continue
            if queue.pools and not self._has_slots(run, now):
                continue
            self._turns.served(queue.name, queue.priority)
            del waiting[next(place for place, each in enumerate(waiting) if each is run)]
            if waiting:
                self._turns.join(queue.name, queue.priority, queue.pipeline)
            yield self._start(run, now)

    def end_what_is_over(self, now: datetime) -> Iterator[SimulatedRun]:
        while self._endings and self._endings[0][0] <= now:
            run = heappop(self._endings)[2]
            queue, key = run.queue, run.concurrency_key
            if key and (behind := self._runs.get((("queue", queue.name), key, RunStatus.QUEUED))):
                first = next(iter(behind.values()))
                first.queued_behind = queue.limits.full_keys(self).get(key, first.queued_behind)
            self._set_status(run, queue.ends_as)
            self._pools.release(queue, queue.pools)
            for each in self._at_limit.pop(queue.pipeline, ()):
                self._turns.join(each.name, each.priority, each.pipeline)
            yield run

    def _room(self, pipeline: str) -> int:
        held = len(self._runs.get((("pipeline", pipeline), None, RunStatus.RUNNING), ()))
        return room_for(held, self._size - len(self._endings), self._kept_free)

    def _has_slots(self, run: SimulatedRun, now: datetime) -> bool:
        """A run that stood behind one in line has waited for the pool too, though it never asked."""
        queue = run.queue
        until, why = self._last_in_line.get(queue.name, (run.created_at, ""))
        until = now if self._pools.is_in_line(queue) else until
        if reason := self._pools.acquire(queue, now):
            run.queued_behind = why = reason
        elif run.created_at < until:
            run.queued_behind = run.queued_behind or why
        self._last_in_line[queue.name] = until, why
        return reason is None

    def _set_status(self, run: SimulatedRun, status: RunStatus) -> None:
        for scope in run.queue.scopes:
            for key in {None, run.concurrency_key}:
                (before := self._runs.get((scope, key, run.status), {})).pop(run.id, None)
                if not before:
                    self._runs.pop((scope, key, run.status), None)
                if status in UNFINISHED:
                    self._runs.setdefault((scope, key, status), {})[run.id] = run
        run.status = status

    def _start(self, run: SimulatedRun, now: datetime) -> Start:
        queue, totals = run.queue, self._totals
        run.started_at = now
        self._set_status(run, RunStatus.RUNNING)
        heappush(self._endings, (now + queue.takes, run.id, run))
        waited, running = (now - run.created_at).total_seconds(), len(self._endings)
        slow = max(queue.pace.slow, queue.takes) if queue.pace else _NO_TIME
        is_at_risk = queue.sla is not None and now + slow > run.sla_from + queue.sla
        totals.starts += 1
        totals.slas_at_risk += is_at_risk
        totals.starts_without_duration += queue.pace is None
        if waited:
            totals.queued += 1
            totals.longest_queue_seconds = max(totals.longest_queue_seconds, waited)
        if running > totals.peak_concurrency:
            totals.peak_concurrency, totals.peak_at = running, now
        behind = (
            (run.queued_behind or admission.every_worker(self.settings, running < self._size))
            if waited
            else None
        )
        seconds = queue.takes.total_seconds() if queue.pace else None
        return Start(
            queue.pipeline,
            queue.trigger_name,
            now,
            run.id,
            run.date.execution_date,
            run.reason,
            waited,
            behind,
            seconds,
            running,
            is_at_risk,
            queue.pools,
        )
