"""What the status of the slots is read from: the runs for a span of dates, and their rows in the ledger."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from functools import cache, partial
from operator import attrgetter
from typing import Any

from sqlalchemy import BigInteger, Connection, Text, and_, bindparam, exists, func, or_, select, type_coerce

from tocsin.model.ledger import DATA_KINDS, InputKind, InputState
from tocsin.model.run import Origin, RunDate, RunStatus
from tocsin.model.status import Work
from tocsin.model.times import EPOCH
from tocsin.rules.ledger import in_words
from tocsin.store.inputs.ledger import IS_DISMISSED_SLOT, c, is_in, is_kind
from tocsin.store.schema.history_tables import pruned_spans
from tocsin.store.schema.ledger_tables import inputs
from tocsin.store.schema.tables import backfills, runs

_r = runs.c
_CHILDREN_READ = 50_000
_BY_DATA = (Origin.FILE_ARRIVAL, Origin.TABLE_UPDATE, Origin.RUN_AFTER)
_SELF_MADE = {Origin.SCHEDULE, *_BY_DATA}
_ORIGINS = {each.value: each for each in Origin}
_STATUSES = {each.value: each for each in RunStatus}
_STATES = {each.value: each for each in InputState}
# Plain numbers and text: most values repeat, and are then converted once.
_TIMES = (_r.execution_date, _r.previous_slot, _r.next_slot, _r.finished_at)
_RUNS = (
    select(_r.pipeline, _r.id, _r.trigger_id, _r.backfill_id, _r.zone, _r.is_dated)
    .add_columns(_r.started_at.is_not(None))
    .add_columns(*(type_coerce(column, BigInteger) for column in _TIMES))
    .add_columns(*(type_coerce(column, Text) for column in (_r.origin, _r.status, c.state)))
    .add_columns(c.source, c.superseded_by)
    .select_from(runs.outerjoin(inputs, and_(c.run_id == _r.id, is_kind(InputKind.SLOT))))
    .where(or_(_r.is_dated, *(_r.origin.concat("") == each.value for each in _BY_DATA)))
)
_IN_SPAN = and_(
    _r.pipeline.in_(bindparam("of")), _r.execution_date.between(bindparam("first"), bindparam("last"))
)
_COUNTS = select(_r.pipeline, func.count()).where(_IN_SPAN).group_by(_r.pipeline)
_NEWEST = _RUNS.where(_IN_SPAN).order_by(_r.execution_date.desc()).limit(bindparam("limit"))
# In the order of their ids, as they lie on disk: pipeline by pipeline takes twice as long.
_ALL = _RUNS.where(_r.id.in_(select(_r.id).where(_IN_SPAN).correlate(None)))
_OWED = (
    select(c.run_id, c.kind, func.count())
    .where(is_in(InputState.OWED), ~is_kind(InputKind.SLOT))
    .group_by(c.trigger_id, c.kind, c.run_id)
)
_PRUNED_DEBTS = select(c.pipeline, c.run_id, c.trigger_id, c.date, c.date_end, c.source).where(
    is_in(InputState.OWED), c.kind.concat("") == InputKind.SLOT.value, ~exists().where(_r.id == c.run_id)
)
_HEARD = select(c.trigger_id, c.source, c.date).where(
    is_in(InputState.PENDING), is_kind(InputKind.UPSTREAM_RUN), c.is_ready, c.is_released, c.date.is_not(None)
)


def work(
    connection: Connection, firsts: Mapping[str, datetime], last: datetime, limit: int
) -> dict[str, list[Work]]:
    """For each pipeline, from its first date on and by date: the runs that have a date or that data started.

    Those are its newest `limit`, and what its pruned runs still owe.
    """
    owed: dict[int, Counter[InputKind]] = defaultdict(Counter)
    for run_id, kind, count in connection.execute(_OWED):
        owed[run_id][kind] += count
    date_of, is_plain = cache(_date), cache(partial(_has_no_variables, connection))
    found: dict[str, list[Work]] = {name: [] for name in firsts}
    for rows in _rows(connection, firsts, last, limit):
        for name, run_id, trigger_id, backfill_id, zone, is_dated, has_started, at, *rest in rows:
            before, after, finished, origin, status, held, digest, superseded_by = rest
            found[name].append(
                Work(
                    run_id,
                    trigger_id,
                    date_of(at, zone, is_dated, before, after),
                    origin := _ORIGINS[origin],
                    _STATUSES[status],
                    has_started,
                    finished and EPOCH + timedelta(0, 0, finished),
                    origin in _SELF_MADE or (backfill_id is not None and is_plain(backfill_id)),
                    digest or "",
                    _STATES.get(held),
                    superseded_by,
                    _debt(owed[run_id], is_dated) if run_id in owed else "",
                )
            )
    for name, run_id, trigger_id, at, end, digest in connection.execute(_PRUNED_DEBTS):
        if name in firsts and firsts[name] <= at <= last:
            date = RunDate(at, is_dated=True, next_slot=end)
            debt = Work(
                run_id, trigger_id or None, date, None, None, True, None, True, digest, InputState.OWED
            )
            found[name].append(debt)
    return {name: sorted(each, key=attrgetter("date.execution_date")) for name, each in found.items()}


def _rows(
    connection: Connection, firsts: Mapping[str, datetime], last: datetime, limit: int
) -> Iterator[Sequence[Any]]:
    alike = defaultdict(list)
    for name, first in firsts.items():
        alike[first].append(name)
    for first, names in alike.items():
        span: dict[str, Any] = {"first": first, "last": last}
        counts = dict(connection.execute(_COUNTS, span | {"of": names}).all())
        for name in (name for name, count in counts.items() if count > limit):
            yield connection.execute(_NEWEST, span | {"of": [name], "limit": limit}).all()
        others = [name for name, count in counts.items() if count <= limit]
        yield connection.execute(_ALL, span | {"of": others}).all()


def _has_no_variables(connection: Connection, backfill_id: int) -> bool:
    query = select(backfills.c.request).where(backfills.c.id == backfill_id)
    return not connection.scalars(query).one().variables


def _date(at: int, zone: str, is_dated: bool, before: int | None, after: int | None) -> RunDate:
    previous, following = (
        None if each is None else EPOCH + timedelta(0, 0, each) for each in (before, after)
    )
    return RunDate(EPOCH + timedelta(0, 0, at), zone, is_dated, previous, following)


def _debt(owed: Counter[InputKind], is_dated: bool) -> str:
    """A new run for its date settles the upstream runs that it owes."""
    return in_words({kind: owed[kind] for kind in DATA_KINDS} if is_dated else owed)


def heard(connection: Connection) -> dict[int, set[tuple[str, datetime]]]:
    """By trigger: the pipeline and date of each upstream run that it has yet to follow."""
    found = defaultdict(set)
    for trigger_id, upstream, date in connection.execute(_HEARD):
        found[trigger_id].add((upstream, date))
    return found


def dismissed_slots(connection: Connection) -> dict[int, dict[datetime, str]]:
    """By trigger and date: who gave up a slot that was missing."""
    found: dict[int, dict[datetime, str]] = defaultdict(dict)
    query = select(c.trigger_id, c.date, c.details).where(IS_DISMISSED_SLOT)
    for trigger_id, date, details in connection.execute(query):
        found[trigger_id][date] = details["by"]
    return found


def pruned_dates(connection: Connection) -> dict[str, tuple[datetime, datetime]]:
    """By pipeline: the first and the last."""
    spans = pruned_spans.c
    query = select(spans.pipeline, func.min(spans.first_date), func.max(spans.last_date))
    return {name: (first, last) for name, first, last in connection.execute(query.group_by(spans.pipeline))}


def parents_and_children(connection: Connection, since: datetime) -> list[tuple[str, str]]:
    """The pipelines of which one has started the other since then, going by the latest child runs."""
    parent = runs.alias("parent").c
    children = (
        select(_r.pipeline, _r.parent_run_id, _r.created_at)
        .where(_r.origin == Origin.DEPENDENCY)
        .order_by(_r.id.desc())
        .limit(_CHILDREN_READ)
        .subquery()
        .c
    )
    query = select(parent.pipeline, children.pipeline).where(
        parent.id == children.parent_run_id, children.created_at >= since
    )
    return sorted((above, below) for above, below in connection.execute(query.distinct()))
