"""The scheduler's rules played over a span of time, with memory in place of the database."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from heapq import heappop, heappush, merge
from itertools import groupby
from operator import itemgetter
from statistics import median_low
from typing import Literal, NamedTuple

from tocsin.model.data_trigger import DataState
from tocsin.model.errors import Fault, InvalidError
from tocsin.model.ledger import Ending
from tocsin.model.run import Origin, RunDate
from tocsin.model.simulation import Happening, NoStart, OutsideEvent, Pace, Scenario, Start, Totals
from tocsin.model.trigger import ALWAYS_ON, PERIODIC_KEYS, Decision, Outcome, Trigger
from tocsin.rules.runs import admission
from tocsin.rules.runs.new import order_for_slot
from tocsin.rules.runs.variables import mismatch, variables_of
from tocsin.rules.simulation.data import SimulatedData, folder_key
from tocsin.rules.simulation.workers import Queue, SimulatedRun, Workers
from tocsin.rules.triggers import conditions, landing, run_after, timers
from tocsin.rules.triggers.calendars import closure_at
from tocsin.rules.triggers.data import decide, order_for, origin_of
from tocsin.rules.triggers.schedule import SLOTS_PER_FIRING, Observation, fire
from tocsin.rules.triggers.spread import delay_of
from tocsin.rules.triggers.state import MIN_RESTART_SPACING, advanced, after_run, reconciled
from tocsin.rules.triggers.timetable import TICK, is_recurring, timetable_of


def pace_of(history: Sequence[tuple[timedelta, timedelta]]) -> Pace:
    """From some runs' times, newest first: from start to end, and from creation to end."""
    working = [each for each, _ in history]
    return Pace(
        max(median_low(working), timedelta(0)),
        landing.slow(working),
        landing.lead_time([each for _, each in history]),
    )


def ready_at(start: datetime, trigger: Trigger, lead: timedelta | None) -> Trigger:
    """As it would stand if nothing were owed at `start`. One that never was enabled is enabled then."""
    definition = trigger.definition
    assert definition is not None
    # A slot at the very start counts, unless it is only the moment that a periodic trigger counts from.
    counts_from_enabling = bool(definition.given(PERIODIC_KEYS)) and definition.start_time is None
    since = start if counts_from_enabling or not is_recurring(definition) else start - TICK
    if trigger.first_enabled_at is None:
        return reconciled(replace(trigger, enabled=False), trigger, since, lead)[0]
    if counts_from_enabling:
        return advanced(trigger, max(start - TICK, trigger.first_enabled_at), lead)
    since -= delay_of(trigger)  # An earlier slot may start within the span.
    return advanced(replace(trigger, first_enabled_at=min(trigger.first_enabled_at, since)), since, lead)


class Simulation:
    """Iterate over it once. It keeps nothing of what it has yielded but `totals`."""

    def __init__(self, scenario: Scenario, max_starts: int) -> None:
        self.totals = Totals()
        self._scenario, self._max_starts = scenario, max_starts
        self._workers = Workers(scenario, self.totals)
        self._events = deque(each for each in scenario.events if scenario.start <= each.at < scenario.end)
        self._triggers: dict[int, Trigger] = {}
        self._queues = {each.id: Queue(scenario, each.pipeline, each) for each in scenario.triggers}
        self._ids = {each.label: each.id for each in scenario.triggers}
        self._due: list[tuple[datetime, int]] = []
        self._waiting_for: dict[int, str] = {}
        self._mismatches = {  # No file changes here, so these wait to the end.
            each.id: Decision(Outcome.WAITING, reason)
            for each in scenario.triggers
            if (reason := mismatch(scenario.pipelines[each.pipeline], each.definition))
        }
        self._found: list[Happening] = []
        self._data: dict[int, SimulatedData] = {}
        self._watchers: dict[tuple[str, str], list[int]] = defaultdict(list)  # By a source's kind and name.
        for trigger in scenario.triggers:
            self._save(trigger)
            if trigger.active and trigger.definition and trigger.definition.timers:
                self._watch(trigger)
        self._require_at_most(len(self._events) + sum(map(self._most_starts, scenario.triggers)))

    def __iter__(self) -> Iterator[Happening]:
        workers, found = self._workers, self._found
        while (now := self._next_moment()) < self._scenario.end:
            for run in workers.end_what_is_over(now):
                self._on_ending(run, now)
            while self._events and self._events[0].at <= now:
                self._on_event(self._events.popleft(), now)
            while self._due and self._due[0][0] <= now:
                due_at, trigger_id = heappop(self._due)
                if (trigger := self._triggers[trigger_id]).due_at != due_at:
                    continue
                if waiting := self._mismatches.get(trigger_id):
                    self._decide(trigger, waiting, now)
                else:
                    (self._fire_on_data if trigger_id in self._data else self._fire)(trigger, now)
            yield from found
            found.clear()
            yield from workers.start_what_fits(now)
            self._require_at_most(self.totals.starts)
        self.totals.still_queued = workers.still_queued

    def _next_moment(self) -> datetime:
        earliest = self._workers.next_ending or self._scenario.end
        if self._due:
            earliest = min(earliest, self._due[0][0])
        if self._events:
            earliest = min(earliest, self._events[0].at)
        return max(earliest, self._scenario.start)

    def _save(self, trigger: Trigger) -> None:
        self._triggers[trigger.id] = trigger
        if trigger.due_at:
            heappush(self._due, (trigger.due_at, trigger.id))

    def _fire(self, trigger: Trigger, now: datetime) -> None:
        definition, queue, workers = trigger.definition, self._queues[trigger.id], self._workers
        assert definition is not None
        reason = None if is_recurring(definition) else queue.limits.reason_to_skip(workers)
        seen = Observation(
            self._scenario.start,
            capacity=min(SLOTS_PER_FIRING, admission.queue_capacity(workers, queue.pipeline)),
            obstacle=Decision(Outcome.WAITING, reason) if reason else None,
            lead=queue.pace.lead if queue.pace else None,
            has_unfinished_run=definition.preset == ALWAYS_ON and bool(workers.unfinished(queue)),
        )
        firing = fire(trigger, seen, now)
        self._save(firing.trigger)
        for decision in firing.decisions:
            self._decide(trigger, decision, now)
        for slot in firing.slots:
            if reason := queue.limits.reason_to_skip(workers):
                self._decide(trigger, Decision(Outcome.SKIPPED, reason), now)
            else:
                self._waiting_for.pop(trigger.id, None)
                sla_from = slot.at if slot.is_punctual else now
                # Only a follower needs the interval, which takes as long to work out as the rest of a start.
                is_followed = ("run", trigger.pipeline) in self._watchers
                date = order_for_slot(trigger, slot).date if is_followed else RunDate(slot.at)
                workers.add(queue, Origin.SCHEDULE, date, slot.reason, now, sla_from)

    def _watch(self, trigger: Trigger) -> None:
        assert trigger.definition is not None
        needs, start = trigger.definition.needs, self._scenario.start
        state = DataState(trigger_id=trigger.id, since=start)
        data = self._data[trigger.id] = SimulatedData(
            trigger, state, self._scenario.under_views, self._scenario.precedents.get(trigger.id, {})
        )
        sources = {"file": set(map(folder_key, needs.urls)), "table": data.via, "run": needs.upstreams}
        for kind, names in sources.items():
            for name in names:
                self._watchers[kind, name].append(trigger.id)
        self._wake(trigger.id, start)

    def _wake(self, trigger_id: int, now: datetime) -> None:
        self._save(replace(self._triggers[trigger_id], due_at=now))

    def _fire_on_data(self, trigger: Trigger, now: datetime) -> None:
        queue, workers, data = self._queues[trigger.id], self._workers, self._data[trigger.id]
        seen = Observation(self._scenario.start, capacity=admission.queue_capacity(workers, queue.pipeline))
        step = decide(trigger, data.state, data, seen, workers.unfinished(queue), now)
        data.state, slot = step.state, step.slot
        self._save(step.trigger)
        for decision in step.decisions:
            self._decide(trigger, decision, now)
        if slot and not step.is_late and (reason := queue.limits.reason_to_skip(workers)):
            self._decide(trigger, Decision(Outcome.SKIPPED, reason), now)
        elif step.starts:
            self._waiting_for.pop(trigger.id, None)
            date = order_for(step, data.join, now).date
            files, tables, endings = data.consume(slot.at if slot else None, step.starts)
            reason = conditions.what_came(files, tables, [each.pipeline for each in endings])
            if slot:
                sla_from = slot.at if slot.is_punctual else now
                workers.add(queue, Origin.SCHEDULE, date, slot.reason or reason, now, sla_from)
                data.state = timers.emptied(data.state, has_more=False)
            else:
                run = workers.add(queue, origin_of(files, len(tables)), date, reason, now, now)
                run.causes = frozenset(name for each in endings for name in each.causes)
                rate = self._scenario.settings.watch.max_firings_per_minute
                data.state = timers.fired(data.state, rate, not data.condition_state(None).lacking, now)

    def _decide(self, trigger: Trigger, decision: Decision, now: datetime) -> None:
        if decision.outcome is not Outcome.WAITING:
            self.totals.skips += decision.count
            self._waiting_for.pop(trigger.id, None)
        elif self._waiting_for.get(trigger.id) == decision.reason:
            return
        else:
            self._waiting_for[trigger.id] = decision.reason
        self._found.append(
            NoStart(trigger.pipeline, trigger.name, now, decision.outcome, decision.reason, decision.count)
        )

    def _on_ending(self, run: SimulatedRun, now: datetime) -> None:
        queue = run.queue
        if self._data:
            self._tell_watchers(run, now)
        if queue.trigger_id is not None:
            before = self._triggers[queue.trigger_id]
            after = after_run(before, run, now, queue.pace.lead if queue.pace else None)
            if after is not before:
                self._save(after)

    def _tell_watchers(self, run: SimulatedRun, now: datetime) -> None:
        pipeline = run.queue.pipeline
        if own := self._data.get(run.queue.trigger_id or 0):
            own.own_run_ends(now)
        if not (followers := self._watchers.get(("run", pipeline))):
            return
        causes = tuple(run.causes | {pipeline})
        ending = Ending(
            run_id=run.id, pipeline=pipeline, status=run.status, date=run.date, finished_at=now, causes=causes
        )
        for trigger_id in followers:
            trigger, data = self._triggers[trigger_id], self._data[trigger_id]
            data.upstream_ends(ending)
            if trigger.definition and run_after.counts_for(trigger.definition, pipeline, run.status):
                if refusal := run_after.loop_refusal(trigger, pipeline, causes):
                    self._decide(trigger, refusal, now)
                else:
                    data.run_counts(trigger, ending)
            self._wake(trigger_id, now)

    def _on_file(self, url: str, now: datetime) -> None:
        parts = folder_key(url).split("/")
        for depth in range(len(parts)):
            folder = "/".join(parts[:depth]) or ("/" if depth else ".")
            for trigger_id in self._watchers.get(("file", folder), ()):
                self._data[trigger_id].file_lands(
                    self._triggers[trigger_id], folder, "/".join(parts[depth:]), now
                )
                self._wake(trigger_id, now)

    def _on_event(self, event: OutsideEvent, now: datetime) -> None:
        # With --diff, the earlier files may lack what an event names.
        if event.pipeline and event.pipeline in self._scenario.pipelines:
            self._on_manual_run(event.pipeline, event, now)
        elif event.file:
            self._on_file(event.file, now)
        elif event.table:
            for trigger_id in self._watchers.get(("table", event.table), ()):
                self._data[trigger_id].table_changes(self._triggers[trigger_id], event.table, now)
                self._wake(trigger_id, now)
        elif event.trigger in self._ids:
            self._on_request(self._triggers[self._ids[event.trigger]], event, now)

    def _on_manual_run(self, pipeline: str, request: OutsideEvent, now: datetime) -> None:
        if faults := variables_of(self._scenario.pipelines[pipeline], None, request.variables).located:
            self.totals.skips += 1
            self._found.append(NoStart(pipeline, None, now, Outcome.SKIPPED, str(InvalidError(faults)), 1))
        else:
            queue = Queue(self._scenario, pipeline, None)
            self._workers.add(queue, Origin.MANUAL, RunDate(now), "run on request", now, now)

    def _on_request(self, trigger: Trigger, request: OutsideEvent, now: datetime) -> None:
        queue = self._queues[trigger.id]
        pipeline = self._scenario.pipelines[trigger.pipeline]
        variables = variables_of(pipeline, trigger.definition, request.variables)
        key = admission.key_of(queue.limits.by_key, variables.values, request.event)
        if not trigger.active:
            reason: str | None = "the trigger is disabled"
        elif trigger.definition and (closed := closure_at(trigger.definition, now)):
            reason = closed.reason
        elif variables.faults:
            reason = str(InvalidError(variables.located))
        else:
            refusal = queue.limits.refusal(self._workers, key)
            reason = str(refusal) if refusal else None
        if reason:
            self._decide(trigger, Decision(Outcome.SKIPPED, reason), now)
        else:
            self._workers.add(queue, Origin.API, RunDate(now, trigger.zone), "API request", now, now, key)

    def _most_starts(self, trigger: Trigger) -> int:
        definition, start, end = trigger.definition, self._scenario.start, self._scenario.end
        if not (trigger.active and definition):
            return 0
        if is_recurring(definition):
            slots = timetable_of(trigger)
            if slots.calendar:  # An excluded slot takes as long to play as one that starts.
                slots = replace(slots, schedule=slots.calendar.base)
            return slots.count_between(start - TICK, end - TICK)
        if definition.preset == ALWAYS_ON:
            return (end - start) // max(self._queues[trigger.id].takes, MIN_RESTART_SPACING)
        return int(definition.preset is not None)

    def _require_at_most(self, starts: int) -> None:
        if starts > self._max_starts:
            most = f"a simulation takes at most {self._max_starts:,} starts"
            raise InvalidError([Fault((), f"{most}, and this has {starts:,} or more; shorten the span")])


class Difference(NamedTuple):
    pipeline: str
    trigger: str | None
    at: datetime
    change: Literal["added", "removed"]


def differences(before: Iterable[Happening], after: Iterable[Happening]) -> Iterator[Difference]:
    """In order of time. A start that moves is one removed and one added."""
    both = merge(_counting(before, -1), _counting(after, +1), key=itemgetter(0))
    for at, together in groupby(both, key=itemgetter(0)):
        balance: Counter[tuple[str, str | None]] = Counter()
        for _, source, count in together:
            balance[source] += count
        for (pipeline, trigger), count in balance.items():
            yield from [Difference(pipeline, trigger, at, "added" if count > 0 else "removed")] * abs(count)


def _counting(
    happenings: Iterable[Happening], count: int
) -> Iterator[tuple[datetime, tuple[str, str | None], int]]:
    return ((each.at, (each.pipeline, each.trigger), count) for each in happenings if isinstance(each, Start))
