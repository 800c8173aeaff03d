"""Runs that only take time: the queues and the workers of a simulation. Each run holds one worker."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from heapq import heappop, heappush
from itertools import takewhile

from tocsin.model.run import Origin, RunDate, RunStatus, queue_of
from tocsin.model.simulation import Pace, Scenario, Start, Totals
from tocsin.model.trigger import ALWAYS_ON, TimeoutStatus, Trigger
from tocsin.rules.runs import admission, keyed
from tocsin.rules.runs.fairness import Turns

_NO_TIME = timedelta(0)


class Queue:
    """One source of runs, with what holds for all of them."""

    def __init__(self, scenario: Scenario, pipeline: str, trigger: Trigger | None) -> None:
        definition, graph = trigger.definition if trigger else None, scenario.pipelines[pipeline]
        self.pipeline, self.trigger_id = pipeline, trigger.id if trigger else None
        self.trigger_name = trigger.name if trigger else None
        self.name = queue_of(pipeline, Origin.MANUAL, self.trigger_id)
        self.limits_to_start = admission.to_start(graph, definition)
        self.limits_to_fire = admission.to_fire(graph, definition) if definition else []
        self.concurrency = definition.concurrency if definition else None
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
    def __init__(self, scenario: Scenario, totals: Totals) -> None:
        self._settings, self._totals = scenario.settings, totals
        self._turns = Turns()
        self._waiting: dict[str, deque[SimulatedRun]] = defaultdict(deque)
        self._at_limit: dict[str, dict[str, None]] = defaultdict(dict)
        self._endings: list[tuple[datetime, int, SimulatedRun]] = []
        # Runs' ids by queue and by pipeline.
        self._unfinished: dict[tuple[admission.Scope, str], dict[int, None]] = defaultdict(dict)
        self._running: dict[tuple[admission.Scope, str], dict[int, None]] = defaultdict(dict)
        self._queued: Counter[str] = Counter()
        self._of_key: dict[tuple[str, str], dict[int, SimulatedRun]] = {}  # Unfinished, by queue and key.
        self._last_id = 0

    @property
    def next_ending(self) -> datetime | None:
        return self._endings[0][0] if self._endings else None

    @property
    def queued(self) -> int:
        return self._queued.total()

    def room(self, queue: Queue) -> int:
        return self._settings.max_queued_runs - self._queued[queue.pipeline]

    def unfinished(self, queue: Queue) -> list[int]:
        return list(self._unfinished["trigger", queue.name])

    def reason_to_skip(self, queue: Queue) -> str | None:
        return _reached(queue, queue.limits_to_fire, self._unfinished) or admission.workers_all_taken(
            self._settings, self._demand
        )

    def add(
        self, queue: Queue, origin: Origin, date: RunDate, reason: str, now: datetime, sla_from: datetime
    ) -> SimulatedRun:
        self._last_id = run_id = self._last_id + 1
        self._waiting[queue.name].append(
            run := SimulatedRun(run_id, queue, origin, date, reason, now, sla_from)
        )
        self._unfinished["trigger", queue.name][run_id] = self._unfinished["pipeline", queue.pipeline][
            run_id
        ] = None
        self._queued[queue.pipeline] += 1
        self._turns.join(queue.name)
        return run

    def refusal_of_key(self, queue: Queue, key: str | None) -> str | None:
        if not (key and queue.concurrency):
            return None
        unfinished = self._of_key.get((queue.name, key), {})
        queued = len(unfinished) - sum(each in unfinished for each in self._running["trigger", queue.name])
        return keyed.reason_to_skip(queue.concurrency, key, list(unfinished)) or keyed.past_its_share(
            key, queued, self.room(queue)
        )

    def give_key(self, run: SimulatedRun, key: str | None) -> None:
        if key:
            run.concurrency_key, run.queued_behind = key, self._full_keys(run.queue).get(key)
            self._of_key.setdefault((run.queue.name, key), {})[run.id] = run

    def start_what_fits(self, now: datetime) -> Iterator[Start]:
        while self._turns and len(self._endings) < self._settings.concurrency:
            name = self._turns.take()
            if not (waiting := self._waiting[name]):
                continue
            queue = waiting[0].queue
            if reason := _reached(queue, queue.limits_to_start, self._running):
                waiting[0].queued_behind = reason
                self._at_limit[queue.pipeline][name] = None
                continue
            full = self._full_keys(queue)
            if (
                place := next((n for n, run in enumerate(waiting) if run.concurrency_key not in full), None)
            ) is None:
                self._at_limit[queue.pipeline][name] = None
                continue
            self._turns.served(name)
            run = waiting[place]
            del waiting[place]
            yield self._start(run, now)

    def end_what_is_over(self, now: datetime) -> Iterator[SimulatedRun]:
        while self._endings and self._endings[0][0] <= now:
            run_id, run = heappop(self._endings)[1:]
            queue = run.queue
            if run.concurrency_key:
                self._leave_key(run, run.concurrency_key)
            for ids in (self._unfinished, self._running):
                del ids["trigger", queue.name][run_id], ids["pipeline", queue.pipeline][run_id]
            for name in self._at_limit.pop(queue.pipeline, ()):
                self._turns.join(name)
            run.status = queue.ends_as
            yield run

    def _full_keys(self, queue: Queue) -> dict[str, str]:
        return keyed.full_keys(queue.concurrency, self._keys_running(queue)) if queue.concurrency else {}

    def _keys_running(self, queue: Queue) -> Iterator[tuple[int, str | None]]:
        return ((run.id, run.concurrency_key) for _, _, run in self._endings if run.queue is queue)

    def _leave_key(self, ended: SimulatedRun, key: str) -> None:
        assert ended.queue.concurrency is not None
        of_key = self._of_key[ended.queue.name, key]
        running = [(run.id, key) for run in takewhile(lambda run: run.started_at, of_key.values())]
        del of_key[ended.id]
        if first := next((run for run in of_key.values() if not run.started_at), None):
            first.queued_behind = keyed.full_keys(ended.queue.concurrency, running).get(
                key, first.queued_behind
            )
        if not of_key:
            del self._of_key[ended.queue.name, key]

    def _start(self, run: SimulatedRun, now: datetime) -> Start:
        queue, totals = run.queue, self._totals
        run.started_at = now
        self._queued[queue.pipeline] -= 1
        self._running["trigger", queue.name][run.id] = self._running["pipeline", queue.pipeline][run.id] = (
            None
        )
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
        behind = (run.queued_behind or admission.every_worker(self._settings)) if waited else None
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
        )

    def _demand(self) -> int:
        ready = (
            keyed.count_ready(waiting[0].queue.concurrency, waiting, self._keys_running(waiting[0].queue))
            for waiting in self._waiting.values()
            if waiting and not _reached(waiting[0].queue, waiting[0].queue.limits_to_start, self._running)
        )
        return len(self._endings) + sum(ready)


def _reached(
    queue: Queue, applying: list[admission.Limit], ids: dict[tuple[admission.Scope, str], dict[int, None]]
) -> str | None:
    if not applying:
        return None
    return admission.first_reached(
        applying, lambda scope: list(ids[scope, queue.name if scope == "trigger" else queue.pipeline])
    )
