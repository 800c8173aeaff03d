"""What is remembered of pruned history: totals, the dates that it covered, keys, and files yet to delete."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, case, func, select

from tocsin.model.errors import ConflictError
from tocsin.model.run import Origin, RunStatus, backfill_queue, trigger_queue
from tocsin.rules.runs.retention import PastRun, has_callers_key
from tocsin.store.db.sql import insert_if_new
from tocsin.store.inputs import slot_runs
from tocsin.store.runs import runs
from tocsin.store.schema import tables
from tocsin.store.schema.history_tables import pruned_counts, pruned_files, pruned_keys, pruned_spans

Span = tuple[datetime, datetime]

_UNKNOWN, _SUPERSEDED = "unknown", "superseded"
_n, _s, _k = pruned_counts.c, pruned_spans.c, pruned_keys.c
_BY_KEY = select(_k.run_id).where(*(_k[name] == bindparam(name) for name in ("queue", "origin", "key")))
_ADD = (
    pruned_counts.update()
    .where(_n.queue == bindparam("of_queue"), _n.what == bindparam("of_what"))
    .values(total=_n.total + bindparam("more"))
)
_FIRST, _LAST = (bindparam(name, type_=_s.first_date.type) for name in ("new_first_date", "new_last_date"))
_WIDEN = (
    pruned_spans.update()
    .where(_s.pipeline == bindparam("new_pipeline"), _s.trigger_id == bindparam("new_trigger_id"))
    .values(
        first_date=case((_s.first_date > _FIRST, _FIRST), else_=_s.first_date),
        last_date=case((_s.last_date < _LAST, _LAST), else_=_s.last_date),
    )
)


class BackfillTotals(NamedTuple):
    runs: dict[RunStatus, int]  # Pruned ones too, and no superseded ones.
    superseded: int
    unknown: int  # Slots that it passed over as such.


def remember(connection: Connection, gone: Sequence[PastRun], now: datetime) -> None:
    counts = Counter[tuple[str, str]](
        (trigger_queue(run.trigger_id), run.status) for run in gone if run.trigger_id
    )
    superseded = slot_runs.superseded_among(connection, [run.id for run in gone if run.backfill_id])
    counts.update(
        (backfill_queue(run.backfill_id), _SUPERSEDED if run.id in superseded else run.status)
        for run in gone
        if run.backfill_id
    )
    add(connection, counts)
    widen_spans(connection, [(run.pipeline, run.trigger_id, run.execution_date) for run in gone])
    keys = [
        {"queue": run.queue, "origin": run.origin, "key": run.key, "run_id": run.id, "pruned_at": now}
        for run in filter(has_callers_key, gone)
    ]
    if keys:
        connection.execute(pruned_keys.insert(), keys)
    connection.execute(insert_if_new(pruned_files), [{"run_id": run.id} for run in gone])


def widen_spans(connection: Connection, dates: Iterable[tuple[str, int | None, datetime]]) -> None:
    """Each date comes after its pipeline and trigger."""
    by_source: dict[tuple[str, int], list[datetime]] = {}
    for pipeline, trigger_id, date in dates:
        by_source.setdefault((pipeline, trigger_id or 0), []).append(date)
    spans = [
        {"pipeline": pipeline, "trigger_id": trigger_id, "first_date": min(dates), "last_date": max(dates)}
        for (pipeline, trigger_id), dates in by_source.items()
    ]
    if spans:
        connection.execute(insert_if_new(pruned_spans), spans)
        connection.execute(_WIDEN, [{f"new_{name}": value for name, value in each.items()} for each in spans])


def span(connection: Connection, pipeline: str, trigger_id: int | None) -> Span | None:
    """The first and last pruned execution date: of the trigger, or without one of the whole pipeline."""
    query = select(func.min(_s.first_date), func.max(_s.last_date)).where(_s.pipeline == pipeline)
    first, last = connection.execute(query.where(_s.trigger_id == trigger_id) if trigger_id else query).one()
    return (first, last) if first else None


def spans_reaching(connection: Connection, moment: datetime) -> dict[int, Span]:
    """By trigger: those that end at `moment` or later."""
    query = select(_s.trigger_id, _s.first_date, _s.last_date).where(_s.last_date >= moment)
    return {trigger_id: (first, last) for trigger_id, first, last in connection.execute(query)}


def runs_of_triggers(connection: Connection, trigger_ids: Collection[int]) -> Counter[int]:
    ids = {trigger_queue(trigger_id): trigger_id for trigger_id in trigger_ids}
    query = select(_n.queue, func.sum(_n.total)).where(_n.queue.in_(ids)).group_by(_n.queue)
    return Counter({ids[queue]: int(total) for queue, total in connection.execute(query)})


def backfill_totals(connection: Connection, backfill_id: int) -> BackfillTotals:
    queue = backfill_queue(backfill_id)
    gone = dict(connection.execute(select(_n.what, _n.total).where(_n.queue == queue)).all())
    kept, superseded = runs.count_by_status(connection, queue), slot_runs.count_superseded(connection, queue)
    return BackfillTotals(
        {status: count + gone.get(status, 0) - superseded.get(status, 0) for status, count in kept.items()},
        sum(superseded.values()) + gone.get(_SUPERSEDED, 0),
        gone.get(_UNKNOWN, 0),
    )


def add_unknown_slots(connection: Connection, backfill_id: int, count: int) -> None:
    add(connection, {(backfill_queue(backfill_id), _UNKNOWN): count})


def forget_backfills(connection: Connection, backfill_ids: Collection[int], now: datetime) -> None:
    connection.execute(pruned_counts.delete().where(_n.queue.in_(list(map(backfill_queue, backfill_ids)))))
    b = tables.backfills.c
    keyed = select(b.id, b.pipeline, b.key).where(b.id.in_(backfill_ids), b.key.is_not(None))
    if keys := [
        {"queue": pipeline, "origin": Origin.BACKFILL, "key": key, "run_id": backfill_id, "pruned_at": now}
        for backfill_id, pipeline, key in connection.execute(keyed)
    ]:
        connection.execute(pruned_keys.insert(), keys)


def refuse_used_key(connection: Connection, queue: str, origin: Origin, key: str | None) -> None:
    """The key of a backfill itself stands under its pipeline's name."""
    if key and (made := connection.scalar(_BY_KEY, {"queue": queue, "origin": origin, "key": key})):
        what = "backfill" if origin is Origin.BACKFILL else "run"
        raise ConflictError(f"this idempotency key started {what} {made}, which retention has since removed")


def with_files_left(connection: Connection, after: int, limit: int) -> list[int]:
    run_id = pruned_files.c.run_id
    return list(connection.scalars(select(run_id).where(run_id > after).order_by(run_id).limit(limit)))


def files_are_gone(connection: Connection, run_ids: Collection[int]) -> None:
    connection.execute(pruned_files.delete().where(pruned_files.c.run_id.in_(run_ids)))


def add(connection: Connection, counts: Mapping[tuple[str, str], int]) -> None:
    """By queue, and what is counted."""
    if rows := [(queue, str(what), count) for (queue, what), count in counts.items()]:
        zeros = [{"queue": queue, "what": what, "total": 0} for queue, what, _ in rows]
        connection.execute(insert_if_new(pruned_counts), zeros)
        connection.execute(_ADD, [{"of_queue": queue, "of_what": what, "more": n} for queue, what, n in rows])
