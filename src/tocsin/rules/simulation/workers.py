"""Runs that only take time: the queue and the workers of a simulation. Each run holds one worker."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from heapq import heappop, heappush
from itertools import takewhile

from tocsin.model.run import Origin, RunDate, RunStatus, lane_of
from tocsin.model.simulation import Pace, Scenario, Start, Totals
from tocsin.model.trigger import ALWAYS_ON, TimeoutStatus, Trigger
from tocsin.rules.runs import admission, keyed
from tocsin.rules.runs.fairness import Turns

_NO_TIME = timedelta(0)


class Lane:
    """One source of runs, with what holds for all of them."""

    def __init__(self, scenario: Scenario, pipeline: str, trigger: Trigger | None) -> None:
        definition, graph = trigger.definition if trigger else None, scenario.pipelines[pipeline]
        self.pipeline, self.trigger_id = pipeline, trigger.id if trigger else None
        self.trigger_name = trigger.name if trigger else None
        self.name = lane_of(pipeline, Origin.MANUAL, self.trigger_id)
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
    lane: Lane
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
        self._queues: dict[str, deque[SimulatedRun]] = defaultdict(deque)
        self._at_limit: dict[str, dict[str, None]] = defaultdict(dict)
        self._endings: list[tuple[datetime, int, SimulatedRun]] = []
        # Runs' ids by lane and by pipeline.
        self._unfinished: dict[tuple[admission.Scope, str], dict[int, None]] = defaultdict(dict)
        self._running: dict[tuple[admission.Scope, str], dict[int, None]] = defaultdict(dict)
        self._queued: Counter[str] = Counter()
        self._of_key: dict[tuple[str, str], dict[int, SimulatedRun]] = {}  # Unfinished, by lane and key.
        self._last_id = 0

    @property
    def next_ending(self) -> datetime | None:
        return self._endings[0][0] if self._endings else None

    @property
    def queued(self) -> int:
        return self._queued.total()

    def room(self, lane: Lane) -> int:
        return self._settings.max_queued_runs - self._queued[lane.pipeline]

    def unfinished(self, lane: Lane) -> list[int]:
        return list(self._unfinished["trigger", lane.name])

    def reason_to_skip(self, lane: Lane) -> str | None:
        return _reached(lane, lane.limits_to_fire, self._unfinished) or admission.workers_all_taken(
            self._settings, self._demand
        )

    def add(
        self, lane: Lane, origin: Origin, date: RunDate, reason: str, now: datetime, sla_from: datetime
    ) -> SimulatedRun:
        self._last_id = run_id = self._last_id + 1
        self._queues[lane.name].append(run := SimulatedRun(run_id, lane, origin, date, reason, now, sla_from))
        self._unfinished["trigger", lane.name][run_id] = self._unfinished["pipeline", lane.pipeline][
            run_id
        ] = None
        self._queued[lane.pipeline] += 1
        self._turns.join(lane.name)
        return run

    def refusal_of_key(self, lane: Lane, key: str | None) -> str | None:
        if not (key and lane.concurrency):
            return None
        unfinished = self._of_key.get((lane.name, key), {})
        queued = len(unfinished) - sum(each in unfinished for each in self._running["trigger", lane.name])
        return keyed.reason_to_skip(lane.concurrency, key, list(unfinished)) or keyed.past_its_share(
            key, queued, self.room(lane)
        )

    def give_key(self, run: SimulatedRun, key: str | None) -> None:
        if key:
            run.concurrency_key, run.queued_behind = key, self._full_keys(run.lane).get(key)
            self._of_key.setdefault((run.lane.name, key), {})[run.id] = run

    def start_what_fits(self, now: datetime) -> Iterator[Start]:
        while self._turns and len(self._endings) < self._settings.concurrency:
            name = self._turns.take()
            if not (queue := self._queues[name]):
                continue
            lane = queue[0].lane
            if reason := _reached(lane, lane.limits_to_start, self._running):
                queue[0].queued_behind = reason
                self._at_limit[lane.pipeline][name] = None
                continue
            full = self._full_keys(lane)
            if (
                place := next((n for n, run in enumerate(queue) if run.concurrency_key not in full), None)
            ) is None:
                self._at_limit[lane.pipeline][name] = None
                continue
            self._turns.served(name)
            run = queue[place]
            del queue[place]
            yield self._start(run, now)

    def end_what_is_over(self, now: datetime) -> Iterator[SimulatedRun]:
        while self._endings and self._endings[0][0] <= now:
            run_id, run = heappop(self._endings)[1:]
            lane = run.lane
            if run.concurrency_key:
                self._leave_key(run, run.concurrency_key)
            for ids in (self._unfinished, self._running):
                del ids["trigger", lane.name][run_id], ids["pipeline", lane.pipeline][run_id]
            for name in self._at_limit.pop(lane.pipeline, ()):
                self._turns.join(name)
            run.status = lane.ends_as
            yield run

    def _full_keys(self, lane: Lane) -> dict[str, str]:
        return keyed.full_keys(lane.concurrency, self._keys_running(lane)) if lane.concurrency else {}

    def _keys_running(self, lane: Lane) -> Iterator[tuple[int, str | None]]:
        return ((run.id, run.concurrency_key) for _, _, run in self._endings if run.lane is lane)

    def _leave_key(self, ended: SimulatedRun, key: str) -> None:
        assert ended.lane.concurrency is not None
        of_key = self._of_key[ended.lane.name, key]
        running = [(run.id, key) for run in takewhile(lambda run: run.started_at, of_key.values())]
        del of_key[ended.id]
        if first := next((run for run in of_key.values() if not run.started_at), None):
            first.queued_behind = keyed.full_keys(ended.lane.concurrency, running).get(
                key, first.queued_behind
            )
        if not of_key:
            del self._of_key[ended.lane.name, key]

    def _start(self, run: SimulatedRun, now: datetime) -> Start:
        lane, totals = run.lane, self._totals
        run.started_at = now
        self._queued[lane.pipeline] -= 1
        self._running["trigger", lane.name][run.id] = self._running["pipeline", lane.pipeline][run.id] = None
        heappush(self._endings, (now + lane.takes, run.id, run))
        waited, running = (now - run.created_at).total_seconds(), len(self._endings)
        slow = max(lane.pace.slow, lane.takes) if lane.pace else _NO_TIME
        is_at_risk = lane.sla is not None and now + slow > run.sla_from + lane.sla
        totals.starts += 1
        totals.slas_at_risk += is_at_risk
        totals.starts_without_duration += lane.pace is None
        if waited:
            totals.queued += 1
            totals.longest_queue_seconds = max(totals.longest_queue_seconds, waited)
        if running > totals.peak_concurrency:
            totals.peak_concurrency, totals.peak_at = running, now
        behind = (run.queued_behind or admission.every_worker(self._settings)) if waited else None
        seconds = lane.takes.total_seconds() if lane.pace else None
        return Start(
            lane.pipeline,
            lane.trigger_name,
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
            keyed.count_ready(queue[0].lane.concurrency, queue, self._keys_running(queue[0].lane))
            for queue in self._queues.values()
            if queue and not _reached(queue[0].lane, queue[0].lane.limits_to_start, self._running)
        )
        return len(self._endings) + sum(ready)


def _reached(
    lane: Lane, applying: list[admission.Limit], ids: dict[tuple[admission.Scope, str], dict[int, None]]
) -> str | None:
    if not applying:
        return None
    return admission.first_reached(
        applying, lambda scope: list(ids[scope, lane.name if scope == "trigger" else lane.pipeline])
    )
