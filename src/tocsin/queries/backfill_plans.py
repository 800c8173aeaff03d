"""Reads what the plan of a repair, or of a backfill with its dependants, is made from."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace
from datetime import datetime

from tocsin.core.backfill_state import is_missing, slots_of
from tocsin.model.backfill import MAX_STEPS, Backfill, Cause, Step
from tocsin.model.errors import InvalidError
from tocsin.model.requests import TriggerFilter
from tocsin.model.run import RunDate
from tocsin.model.status import Row, Slot
from tocsin.model.trigger import Trigger
from tocsin.queries.status.slots import rows_between
from tocsin.rules.repair.dependants import Dependencies, following_of, imagined_rows, row_of, too_many_steps
from tocsin.rules.repair.plan import Planner
from tocsin.rules.repair.selection import Selection
from tocsin.rules.repair.turn import Situation
from tocsin.rules.runs.backfills import follows_only, span_of_request
from tocsin.rules.status.following import Source, upstreams_of
from tocsin.rules.status.scheduled import Span
from tocsin.rules.triggers.joining import REACH, span_of
from tocsin.store import pipelines
from tocsin.store.db.database import Connection
from tocsin.store.runs import runs, steps
from tocsin.store.triggers import triggers


def plan_of_repair(
    connection: Connection, selection: Selection, names: Collection[str], downstream: bool, now: datetime
) -> list[Step]:
    dependencies = _dependencies(connection)
    touched = dependencies.with_dependants(names) if downstream else names
    start, end = dependencies.reach(
        dependencies.with_upstreams(touched), (selection.start, selection.end), now
    )
    rows = rows_between(connection, start, end, now, dependencies.with_upstreams(touched))
    if any(row.cut_before and row.cut_before > selection.start for row in rows if row.pipeline in touched):
        raise InvalidError.at(
            "start_datetime", "the range holds too many slots to look at; take a shorter one"
        )

    def choose(row: Row, slot: Slot) -> Cause | None:
        return selection.cause_of(row, slot) if row.pipeline in names else None

    return Planner(
        dependencies=dependencies, rows=_by_pipeline(rows), choose=choose, downstream=downstream, now=now
    ).steps()


def plan_of_backfill(connection: Connection, backfill: Backfill, now: datetime) -> list[Step]:
    dependencies, name, request = _dependencies(connection), backfill.pipeline, backfill.request
    span = span_of_request(request, backfill.definition)
    trigger = triggers.get(connection, request.trigger_id) if request.trigger_id else None
    if follows_only(backfill.definition) and not request.interval_type:
        dates = dates_of_follower(connection, trigger, span, now) if trigger else []
    elif (slots := slots_of(backfill)).total > MAX_STEPS:
        raise too_many_steps()
    else:
        dates = list(map(slots.date_of, slots))
    given, pipeline = row_of(name, trigger, dates), pipelines.last_good(connection, name)

    def choose(row: Row, slot: Slot) -> Cause | None:
        is_wanted = row is given and is_missing(connection, backfill, pipeline, slot.date)
        return Cause.REQUESTED if is_wanted else None

    touched = dependencies.with_dependants([name])
    return Planner(
        dependencies=dependencies,
        rows=imagined_rows(dependencies, touched, given, dependencies.reach(touched, span, now), now),
        choose=choose,
        downstream=True,
        is_newest_first=request.is_newest_first,
        is_imagined=True,
        now=now,
    ).steps()


def dates_of_follower(connection: Connection, trigger: Trigger, span: Span, now: datetime) -> list[RunDate]:
    name, wider = trigger.pipeline, (span[0] - REACH, span[1] + REACH)
    rows = imagined_rows(_dependencies(connection), [name], None, wider, now)[name]
    slots = (slot for row in rows if row.trigger and row.trigger.id == trigger.id for slot in row.slots)
    return [slot.date for slot in slots if span[0] <= slot.date.execution_date <= span[1]]


def situation_of(connection: Connection, step: Step, trigger: Trigger | None, now: datetime) -> Situation:
    date, upstreams = step.date, upstreams_of(trigger.definition) if trigger and trigger.definition else []
    start, end = span_of(date)
    if upstreams:
        start, end = min(start - REACH, date.previous_slot or start), end + REACH
    rows = _by_pipeline(rows_between(connection, start, end, now, [step.pipeline, *upstreams]))
    own = (
        slot
        for row in rows[step.pipeline]
        for slot in row.slots
        if slot.date.execution_date == date.execution_date and _is_of(step, row, slot)
    )
    slot = next(own, None)
    run = runs.get(connection, slot.run_id, with_event=False) if slot and slot.run_id else None
    seen = Situation(
        slot=slot,
        started_at=run.started_at if run else None,
        upstream_steps_done_at=steps.last_completion(connection, step.backfill_id, step.upstream),
    )
    following = following_of(trigger, {name: Source(name, rows[name]) for name in upstreams}, now)
    if not (following and date.is_dated):
        return seen
    return replace(seen, read=following.read_by(date), awaited=following.awaited_by(date))


def _is_of(step: Step, row: Row, slot: Slot) -> bool:
    """Without a trigger or a date, only a run tells which work is meant."""
    if row.trigger and step.trigger_id and step.is_dated:
        return row.trigger.id == step.trigger_id
    return any(run.run_id == step.run_id for run in slot.runs) if step.run_id else row.trigger is None


def _dependencies(connection: Connection) -> Dependencies:
    return Dependencies(
        pipelines.last_good_of(connection, pipelines.names(connection)),
        triggers.matching(connection, TriggerFilter(), None, None),
    )


def _by_pipeline(rows: Iterable[Row]) -> dict[str, list[Row]]:
    found = defaultdict(list)
    for row in rows:
        found[row.pipeline].append(row)
    return found
