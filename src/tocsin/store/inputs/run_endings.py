"""Which triggers follow which pipelines, and the ledger's upstream runs."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    and_,
    bindparam,
    exists,
    false,
    or_,
    select,
    type_coerce,
)

from tocsin.model.ledger import NOBODY, Credit, Ending, Input, InputKind, InputState
from tocsin.model.run import Run, RunDate, RunStatus
from tocsin.model.times import EPOCH, MICROSECOND
from tocsin.model.trigger import Trigger
from tocsin.rules.ledger import variables_digest
from tocsin.rules.triggers.joining import SHORTEST_DAY
from tocsin.store.db.sql import columns_of, fetch
from tocsin.store.inputs import credits, ledger
from tocsin.store.inputs.ledger import IS_PENDING, OF_TRIGGER, TAKE, c, is_in, is_kind
from tocsin.store.schema.ledger_tables import inputs
from tocsin.store.schema.tables import triggers
from tocsin.store.schema.watch_tables import followers

_f = followers.c
_TRIGGERS = select(*columns_of(triggers, Trigger))
_IS_ENDING = is_kind(InputKind.UPSTREAM_RUN)
_PENDING = select(inputs).where(IS_PENDING, _IS_ENDING).limit(bindparam("limit"))
_AGE = type_coerce(c.date_end, BigInteger) + 0  # An expression, or it would walk all that it has followed.
_OLDEST, _NEWEST = (_PENDING.order_by(order, c.id) for order in (_AGE, _AGE.desc()))
_REACHED = (
    select(c.date_end)
    .where(OF_TRIGGER, _IS_ENDING, c.source.concat("") == bindparam("upstream"))
    .order_by(c.date_end.desc())
    .limit(1)
)
_DUE = select(c.id).where(IS_PENDING, _IS_ENDING, credits.IS_DUE).order_by(c.id).limit(bindparam("limit"))
_slot = inputs.alias("slot").c
_IS_BEING_REDONE = exists().where(
    is_kind(InputKind.SLOT, _slot),
    _slot.pipeline == c.source,
    _slot.date == c.date,
    is_in(InputState.RESERVED, _slot),
)
_FOLLOWED = select(inputs).where(
    OF_TRIGGER,
    _IS_ENDING,
    c.date_end >= bindparam("since"),
    or_(c.date.is_(None), c.date <= bindparam("until")),
    ~is_in(InputState.PENDING),
    ~_IS_BEING_REDONE,
)
_SUCCESSES = inputs.update().where(
    OF_TRIGGER, _IS_ENDING, c.source.concat("") == bindparam("upstream"), c.meets == RunStatus.COMPLETED.value
)
_TIMES = ("execution_date", "previous_slot", "next_slot")


def follow(connection: Connection, trigger_id: int, pipelines: Collection[str]) -> None:
    """These and no others."""
    connection.execute(followers.delete().where(_f.trigger_id == trigger_id))
    if pipelines:
        connection.execute(followers.insert(), [{"pipeline": n, "trigger_id": trigger_id} for n in pipelines])


def rename_upstream(connection: Connection, trigger_id: int, old: str, new: str) -> None:
    """In what the trigger has heard, whether it has followed it or not. What was set aside counts again."""
    its_own = inputs.update().where(OF_TRIGGER, _IS_ENDING, c.source == old)
    aside = its_own.where(is_in(InputState.DISMISSED), c.run_id == NOBODY)
    connection.execute(aside.values(state=InputState.PENDING), {"trigger": trigger_id})
    connection.execute(its_own.values(source=new), {"trigger": trigger_id})


def set_aside(connection: Connection, trigger_id: int, upstream: str) -> int:
    """The pending runs of a pipeline that may yet turn out to have been renamed. Returns how many."""
    waiting = inputs.update().where(IS_PENDING, _IS_ENDING, c.source == upstream)
    return connection.execute(waiting.values(state=InputState.DISMISSED), {"trigger": trigger_id}).rowcount


def all_followers(connection: Connection) -> list[Trigger]:
    return fetch(connection, Trigger, _TRIGGERS.where(triggers.c.id.in_(select(_f.trigger_id))))


def add(connection: Connection, trigger: Trigger, ending: Ending, run: Run, credit: Credit) -> None:
    date, variables = ending.date, variables_digest(run.variables, {}, {})
    details: dict[str, Any] = {name: (at := getattr(date, name)) and at.isoformat() for name in _TIMES}
    details |= {"skipped": list(ending.skipped)} if ending.skipped else {}
    row = Input(
        kind=InputKind.UPSTREAM_RUN,
        pipeline=trigger.pipeline,
        trigger_id=trigger.id,
        source=ending.pipeline,
        item=f"{run.id}:{run.retries}",
        arrived_at=ending.finished_at,
        rank=ending.run_id,
        meets=ending.status.value,
        details=details | {"zone": date.zone, "causes": list(ending.causes), "variables": variables},
        date=date.execution_date if date.is_dated else None,
        date_end=date.next_slot or date.execution_date,
        **credit._asdict(),
    )
    ledger.add(connection, row)


def ending_of(row: Input) -> Ending:
    times: dict[str, Any] = {
        name: (at := row.details[name]) and datetime.fromisoformat(at) for name in _TIMES
    }
    return Ending(
        id=row.id,
        run_id=row.rank,
        pipeline=row.source,
        status=RunStatus(row.meets),
        date=RunDate(zone=row.details["zone"], is_dated=row.date is not None, **times),
        finished_at=row.arrived_at,
        causes=tuple(row.details["causes"]),
        skipped=tuple(row.details.get("skipped", ())),
        is_pending=row.state is InputState.PENDING,
        is_withdrawn=not (row.is_ready and row.is_released),
    )


def withdraw(
    connection: Connection, trigger_id: int, upstream: str, date: RunDate, only_its_date: bool
) -> None:
    """After a run for that date has failed. What a later date has made is not its to spoil."""
    values = {"trigger": trigger_id, "upstream": upstream}
    if date.is_dated:
        connection.execute(_SUCCESSES.where(_is_of(date)).values(is_released=False), values)
    if not only_its_date:
        is_older = or_(c.date.is_(None), c.date < date.execution_date) if date.is_dated else c.is_ready
        connection.execute(
            _SUCCESSES.where(is_in(InputState.PENDING), is_older).values(is_ready=False), values
        )


def restore(
    connection: Connection, trigger_id: int, upstream: str, date: RunDate, only_its_date: bool
) -> None:
    """After a run for that date has completed."""
    values = {"trigger": trigger_id, "upstream": upstream}
    if date.is_dated:
        connection.execute(_SUCCESSES.where(_is_of(date)).values(is_released=True), values)
    if not only_its_date:
        withdrawn = _SUCCESSES.where(is_in(InputState.PENDING), c.is_ready == false())
        connection.execute(withdrawn.values(is_ready=True), values)


def _is_of(date: RunDate) -> ColumnElement[bool]:
    return and_(c.date_end >= date.execution_date, c.date == date.execution_date)


def oldest(connection: Connection, trigger_id: int, limit: int) -> list[Ending]:
    """Of the pending ones, by date."""
    return list(map(ending_of, fetch(connection, Input, _OLDEST, {"trigger": trigger_id, "limit": limit})))


def newest(connection: Connection, trigger_id: int, limit: int, required: Collection[str]) -> list[Ending]:
    """Less those for parts of a day that a `required` upstream has not reached: they have no partner."""
    values, query = {"trigger": trigger_id, "limit": limit}, _NEWEST
    if reached := [connection.scalar(_REACHED, values | {"upstream": name}) or EPOCH for name in required]:
        is_part_of_a_day = (_AGE - type_coerce(c.date, BigInteger)).between(
            1, SHORTEST_DAY // MICROSECOND - 1
        )
        query = query.where(or_(c.date.is_(None), c.date <= min(reached), ~is_part_of_a_day))
    return list(map(ending_of, fetch(connection, Input, query, values)))


def followed(connection: Connection, trigger_id: int, since: datetime, until: datetime) -> list[Ending]:
    """Those that a run has taken, of about those dates. Not if the upstream is at work on that date again."""
    rows = fetch(connection, Input, _FOLLOWED, {"trigger": trigger_id, "since": since, "until": until})
    return list({(row.source, row.item): ending_of(row) for row in rows}.values())


def take_due(
    connection: Connection, trigger_id: int, run_id: int, slot: datetime | None, now: datetime, limit: int
) -> list[Ending]:
    """The oldest, less those for a later slot."""
    values = credits.taking(trigger_id, run_id, slot, now) | {"limit": limit}
    statement = TAKE.where(c.id.in_(_DUE)).returning(*c)
    rows = fetch(connection, Input, statement, values)
    return [ending_of(row) for row in sorted(rows, key=lambda row: row.id)]


def take(connection: Connection, chosen: Sequence[Ending], run_id: int, now: datetime) -> None:
    """One that another run has followed already gets a second row."""
    for ids in ledger.chunks([each.id for each in chosen if each.is_pending]):
        connection.execute(TAKE.where(c.id.in_(ids)), {"run": run_id, "now": now})
    if again := [each.id for each in chosen if not each.is_pending]:
        for row in fetch(connection, Input, select(inputs).where(c.id.in_(again))):
            ledger.add(connection, replace(row, state=InputState.RESERVED, run_id=run_id, superseded_by=None))


def causes_of(connection: Connection, run_id: int) -> set[str]:
    return {name for row in ledger.of_run(connection, run_id, _IS_ENDING) for name in row.details["causes"]}


def links_into(connection: Connection, run_ids: Collection[int]) -> list[tuple[int, int]]:
    """Each as the run that ended, and the run that came after it."""
    query = select(c.rank, c.run_id).where(_IS_ENDING, c.run_id.in_(run_ids)).distinct()
    return sorted((before, after) for before, after in connection.execute(query))


def links_from(connection: Connection, run_ids: Collection[int]) -> list[tuple[int, int]]:
    query = select(c.rank, c.run_id).where(_IS_ENDING, c.rank.in_(run_ids), c.run_id != NOBODY).distinct()
    return sorted((before, after) for before, after in connection.execute(query))
