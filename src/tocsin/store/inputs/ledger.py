"""The ledger of inputs: what is the same for every kind.

Every change is one conditional statement, so two transactions that race for a row cannot both have it.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from enum import StrEnum
from functools import cache
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Select,
    Update,
    and_,
    bindparam,
    case,
    exists,
    func,
    literal_column,
    or_,
    select,
    true,
    tuple_,
)

from tocsin.model.ledger import DATA_KINDS, NOBODY, Account, Input, InputKind, InputState
from tocsin.rules.ledger import Happening, after
from tocsin.store.db import bulk
from tocsin.store.db.sql import fetch, insert_if_new, newest_first, upsert, without_id
from tocsin.store.schema.ledger_tables import inputs
from tocsin.store.schema.tables import runs, triggers

c = inputs.c
_IDS_PER_QUERY = 1000


def word(member: StrEnum) -> ColumnElement[Any]:
    """Written out: a partial index does not serve a comparison with a parameter."""
    return literal_column(f"'{member.value}'")


def is_kind(kind: InputKind, of: Any = c) -> ColumnElement[bool]:
    return and_(of.kind == word(kind))


def is_in(state: InputState, of: Any = c) -> ColumnElement[bool]:
    return and_(of.state == word(state))


@cache
def moving(happening: Happening) -> Update:
    """`rules.ledger.after` as a statement, which passes over the rows that this cannot happen to."""
    outcomes = [
        (state, is_superseded, following)
        for state in InputState
        for is_superseded in (True, False)
        if (following := after(state, happening, is_superseded))
    ]
    cases = [
        (is_in(state) & (c.superseded_by.is_not(None) if is_superseded else true()), word(following))
        for state, is_superseded, following in outcomes
    ]
    possible = dict.fromkeys(state for state, _, _ in outcomes)
    return inputs.update().where(or_(*map(is_in, possible))).values(state=case(*cases))


OF_TRIGGER = c.trigger_id == bindparam("trigger")
IS_PENDING = OF_TRIGGER & is_in(InputState.PENDING)
TAKE = moving(Happening.TAKEN).values(run_id=bindparam("run"), reserved_at=bindparam("now"))

OWING_RUNS = select(c.run_id).where(is_in(InputState.OWED))
IS_DISMISSED_SLOT = (c.run_id == NOBODY) & is_kind(InputKind.SLOT)  # One that was missing.

_OF_RUN = c.run_id == bindparam("run")
_IS_DATA = or_(*map(is_kind, DATA_KINDS))
_STANDS = c.superseded_by.is_(None)
IS_GIVEN = ~is_kind(InputKind.FILE) | c.is_released  # Of a run's rows, those that are not left out.
_COMPLETE = moving(Happening.COMPLETED).where(_OF_RUN).returning(c.kind, c.source)
_FAIL = (
    moving(Happening.FAILED)
    .where(_OF_RUN)
    .values(is_ready=case((is_kind(InputKind.RANGE), bindparam("untouched")), else_=c.is_ready))
)
_SUPERSEDE = moving(Happening.SUPERSEDED).where(_STANDS).values(superseded_by=bindparam("by"))
_own = inputs.alias("own").c
_SUPERSEDE_FILES = _SUPERSEDE.where(
    tuple_(c.source, c.item, c.trigger_id, c.kind).in_(
        select(_own.source, _own.item, _own.trigger_id, _own.kind).where(
            _own.run_id == bindparam("by"), is_kind(InputKind.FILE, _own), _own.is_released
        )
    ),
    IS_GIVEN,
    c.run_id + 0 < bindparam("by"),  # An expression, or it might read every earlier run's rows.
).returning(c.run_id)
_END = bindparam("end", type_=c.date_end.type)
_SUPERSEDE_SLOT = _SUPERSEDE.where(
    is_kind(InputKind.SLOT),
    c.pipeline == bindparam("of_pipeline"),
    c.date == bindparam("of_date"),
    c.source.concat("") == bindparam("variables"),
    or_(c.run_id < bindparam("by"), is_in(InputState.OWED)),
    # An hour does not stand in for the day that begins with it.
    func.coalesce(c.date_end <= _END, true()),
).returning(c.run_id)
_ACCOUNTS = (
    select(c.run_id, c.kind, c.state, c.superseded_by, func.count())
    .where(c.run_id.in_(bindparam("runs")), or_(c.state.concat("") == word(InputState.OWED), ~_STANDS))
    .group_by(c.run_id, c.kind, c.state, c.superseded_by)
)
_OWED = (
    select(c.trigger_id, c.kind, func.count()).where(is_in(InputState.OWED)).group_by(c.trigger_id, c.kind)
)
_OLDEST = (
    select(c.arrived_at)
    .where(IS_PENDING, c.is_ready, c.arrived_at > bindparam("after"))
    .order_by(c.arrived_at)
    .limit(1)
)


def add(connection: Connection, row: Input) -> bool:
    """False if one of the unique keys refuses it."""
    return bool(connection.execute(insert_if_new(inputs), without_id(row)).rowcount)


def add_slots(connection: Connection, rows: Sequence[Input]) -> bool:
    """False if one of the unique keys refuses any."""
    return not rows or len(bulk.insert_new(connection, inputs, list(map(vars, rows)))) == len(rows)


def put(connection: Connection, rows: Sequence[Input]) -> None:
    """In place of the pending rows that have their keys."""
    if rows:
        connection.execute(upsert(inputs, "inputs_once"), list(map(without_id, rows)))


def of_run(connection: Connection, run_id: int, *conditions: ColumnElement[bool]) -> list[Input]:
    return fetch(
        connection, Input, select(inputs).where(_OF_RUN, *conditions).order_by(c.id), {"run": run_id}
    )


def complete(connection: Connection, run_id: int) -> dict[InputKind, str]:
    """Gives the kinds that the run held, each with one of its sources."""
    return dict(connection.execute(_COMPLETE, {"run": run_id}).all())


def fail(connection: Connection, run_id: int, is_untouched: bool) -> None:
    connection.execute(_FAIL, {"run": run_id, "untouched": is_untouched})


def reserve_again(connection: Connection, run_id: int) -> None:
    """Raises IntegrityError if another run now holds its exclusive slot."""
    connection.execute(moving(Happening.RETRIED).where(_OF_RUN, IS_GIVEN), {"run": run_id})


def supersede_files(connection: Connection, by: int) -> None:
    """In earlier runs, the files at the paths that this one has completed."""
    _supersede_the_rest(connection, set(connection.scalars(_SUPERSEDE_FILES, {"by": by})), by)


def supersede_slot(
    connection: Connection, by: int, pipeline: str, date: datetime, end: datetime | None, variables: str
) -> set[int]:
    """Gives the runs that held it."""
    values = {"by": by, "of_pipeline": pipeline, "of_date": date, "end": end, "variables": variables}
    return set(connection.scalars(_SUPERSEDE_SLOT, values))


def supersede(connection: Connection, rows: Sequence[Input], by: int) -> list[Input]:
    """Gives those that were still as they had been read."""
    won: set[int] = set()
    for state in {row.state for row in rows}:
        statement = _SUPERSEDE.where(is_in(state), c.id.in_(bindparam("ids"))).returning(c.id)
        for ids in chunks([row.id for row in rows if row.state is state]):
            won.update(connection.scalars(statement, {"by": by, "ids": ids}))
    return [row for row in rows if row.id in won]


def take_over(connection: Connection, rows: Sequence[Input], by: int) -> list[Input]:
    """The same, for rows that the caller reserves anew for that run."""
    taken = supersede(connection, rows, by)
    _supersede_the_rest(connection, {row.run_id for row in taken if row.kind in DATA_KINDS}, by)
    return taken


def _supersede_the_rest(connection: Connection, run_ids: Collection[int], by: int) -> None:
    """A run that has lost all its data has no use for its slot or its upstream runs."""
    is_data = or_(*(is_kind(kind, _own) for kind in DATA_KINDS))
    has_data = exists().where(
        _own.run_id == c.run_id, is_data, _own.superseded_by.is_(None), ~is_in(InputState.DISMISSED, _own)
    )
    for ids in chunks(list(run_ids)):
        connection.execute(_SUPERSEDE.where(c.run_id.in_(ids), ~_IS_DATA, ~has_data), {"by": by})


def later_run_in_progress(connection: Connection, run_id: int) -> int | None:
    """One that holds the same slot, or a later delivery of one of its files."""
    found = (connection.scalar(query, {"run": run_id}) for query in _later_runs())
    return next(filter(None, found), None)


@cache
def _later_runs() -> list[Select[Any]]:
    run_id, other = bindparam("run", type_=c.run_id.type), inputs.alias("other").c
    in_progress = and_(c.state.concat("") == word(InputState.RESERVED), _own.run_id == run_id)
    same_slot = and_(
        is_kind(InputKind.SLOT, _own),
        is_kind(InputKind.SLOT),
        c.pipeline == _own.pipeline,
        c.date == _own.date,
        c.source.concat("") == _own.source,
        func.coalesce(_own.date_end <= c.date_end, true()),
    )
    # While a run owes anything, its retry leaves out the files that were dismissed.
    owes = exists().where(other.run_id == run_id, other.state.concat("") == word(InputState.OWED))
    same_file = and_(
        is_kind(InputKind.FILE, _own),
        _own.is_released,
        ~(is_in(InputState.DISMISSED, _own) & _own.superseded_by.is_(None) & owes),
        _STANDS,
        *(c[name] == _own[name] for name in ("source", "item", "trigger_id", "kind")),
        c.run_id + 0 > run_id,
    )
    return [select(c.run_id).where(in_progress, same).limit(1) for same in (same_slot, same_file)]


def release_superseded(connection: Connection, run_id: int) -> list[Input]:
    """Takes from the run the data that a later one has, and gives it."""
    statement = inputs.delete().where(_OF_RUN, _IS_DATA, ~_STANDS).returning(*c)
    return fetch(connection, Input, statement, {"run": run_id})


def leave_out_dismissed(connection: Connection, run_id: int) -> list[Input]:
    """The run is given those files no more. Their rows stay dismissed, and tell a replay of its date."""
    given_up = (is_kind(InputKind.FILE), is_in(InputState.DISMISSED), _STANDS, c.is_released)
    statement = inputs.update().where(_OF_RUN, *given_up).values(is_released=False).returning(*c)
    return fetch(connection, Input, statement, {"run": run_id})


def files_at(
    connection: Connection, trigger_id: int, source: str, paths: Sequence[str]
) -> dict[str, list[Input]]:
    """By path, its rows that no later run has taken over, oldest first."""
    query = select(inputs).where(
        c.source == source, c.item.in_(paths), c.trigger_id == trigger_id, is_kind(InputKind.FILE), _STANDS
    )
    found = defaultdict(list)
    for row in sorted(fetch(connection, Input, query), key=lambda row: row.id):
        found[row.item].append(row)
    return found


def open_files(
    connection: Connection, run_id: int | None, trigger_id: int | None, with_pending: bool
) -> list[Input]:
    """Those that one run owes, or all runs of a trigger."""
    query = select(inputs).where(_whose(run_id, trigger_id), is_kind(InputKind.FILE))
    states = (InputState.OWED, InputState.PENDING) if with_pending else (InputState.OWED,)
    return [row for state in states for row in fetch(connection, Input, query.where(is_in(state)))]


def drop(connection: Connection, ids: Sequence[int]) -> None:
    """Of pending rows."""
    for some in chunks(ids):
        connection.execute(inputs.delete().where(c.id.in_(some), is_in(InputState.PENDING)))


def _whose(run_id: int | None, trigger_id: int | None) -> ColumnElement[bool]:
    return c.trigger_id == trigger_id if run_id is None else c.run_id == run_id


def dismiss(
    connection: Connection, run_id: int | None, trigger_id: int | None, ids: Collection[int] | None = None
) -> Counter[InputKind]:
    """What one run owes, or all runs of a trigger. With `ids`, only those rows."""
    whose = _whose(run_id, trigger_id) & (true() if ids is None else c.id.in_(ids))
    rows = connection.execute(moving(Happening.DISMISSED).where(whose).returning(c.kind, c.run_id)).all()
    forget_settled(connection, {row.run_id for row in rows})
    return Counter(row.kind for row in rows)


def drop_pending(
    connection: Connection, trigger_id: int, kind: InputKind | None = None, kept_sources: Collection[str] = ()
) -> Counter[InputKind]:
    """Counts what it dropped, less files that were gone anyway."""
    chosen = (IS_PENDING, is_kind(kind) if kind else true(), c.source.not_in(kept_sources))
    statement = inputs.delete().where(*chosen).returning(c.kind, c.is_ready)
    rows = connection.execute(statement, {"trigger": trigger_id})
    return Counter(kind for kind, is_ready in rows if is_ready or kind is not InputKind.FILE)


def pending(connection: Connection, trigger_id: int, kind: InputKind | None = None) -> list[Input]:
    query = select(inputs).where(IS_PENDING, is_kind(kind) if kind else true()).order_by(c.id)
    return fetch(connection, Input, query, {"trigger": trigger_id})


def take_event(connection: Connection, event: Input) -> bool:
    """Its run holds all of it, so no row is left."""
    return bool(
        connection.execute(inputs.delete().where(c.id == event.id, is_in(InputState.PENDING))).rowcount
    )


def count_pending(connection: Connection, kind: InputKind, trigger_ids: Collection[int]) -> dict[int, int]:
    query = select(c.trigger_id, func.count()).where(
        c.trigger_id.in_(trigger_ids), is_in(InputState.PENDING), is_kind(kind), c.is_ready
    )
    return dict(connection.execute(query.group_by(c.trigger_id)).all())


def oldest_pending(connection: Connection, trigger_id: int, after: datetime) -> datetime | None:
    moment: datetime | None = connection.scalar(_OLDEST, {"trigger": trigger_id, "after": after})
    return moment


def arrivals_of_data(connection: Connection, trigger_id: int) -> tuple[datetime, datetime] | None:
    """When the first and the last of its pending files and ranges came."""
    query = select(func.min(c.arrived_at), func.max(c.arrived_at)).where(IS_PENDING, _IS_DATA, c.is_ready)
    first, last = connection.execute(query, {"trigger": trigger_id}).one()
    return (first, last) if first else None


def waits(connection: Connection, run_ids: Collection[int]) -> list[tuple[datetime, datetime]]:
    """For each of these runs, when its oldest input came and when it took it."""
    query = select(func.min(c.arrived_at), func.max(c.reserved_at)).where(c.run_id.in_(run_ids))
    return [(came, taken) for came, taken in connection.execute(query.group_by(c.run_id)) if taken]


def accounts(connection: Connection, run_ids: Collection[int]) -> dict[int, Account]:
    """Of any run, even one that is not among these."""
    found: dict[int, Account] = defaultdict(Account)
    for run_id, kind, state, by, count in (
        connection.execute(_ACCOUNTS, {"runs": list(run_ids)}) if run_ids else ()
    ):
        account = found[run_id]
        if state is InputState.OWED:
            account.owed[kind] += count
        else:
            account.superseded[kind] += count
            account.superseded_by = max(account.superseded_by or 0, by)
    return found


def owed_by_triggers(connection: Connection, trigger_ids: Collection[int]) -> dict[int, Counter[InputKind]]:
    found: dict[int, Counter[InputKind]] = defaultdict(Counter)
    for trigger_id, kind, count in connection.execute(_OWED.where(c.trigger_id.in_(trigger_ids))):
        found[trigger_id][kind] = count
    return found


def runs_that_owe(connection: Connection, trigger_id: int) -> list[int]:
    query = select(c.run_id).where(c.trigger_id == trigger_id, is_in(InputState.OWED)).distinct()
    return sorted(connection.scalars(query))


def page(
    connection: Connection, trigger_id: int, state: InputState, before: int | None, limit: int
) -> list[Input]:
    """Of the pending or of the owed ones."""
    query = select(inputs).where(
        c.trigger_id == trigger_id, is_in(state), c.is_ready | ~is_kind(InputKind.FILE)
    )
    return fetch(connection, Input, newest_first(query, c.id + 0, before, limit))


def owing_data(connection: Connection, run_ids: Collection[int]) -> set[int]:
    """Of these runs, those that a retry would still have files or rows to process for."""
    found = (accounts(connection, ids) for ids in chunks(list(run_ids)))
    return {
        run_id
        for each in found
        for run_id, account in each.items()
        if any(account.owed[k] for k in DATA_KINDS)
    }


def forget_slot(connection: Connection, run_id: int) -> None:
    connection.execute(inputs.delete().where(_OF_RUN, is_kind(InputKind.SLOT)), {"run": run_id})


def forget_runs(connection: Connection, run_ids: Collection[int]) -> None:
    """As they are pruned. What a living trigger is still owed stays."""
    is_living = exists().where(triggers.c.id == c.trigger_id, triggers.c.deleted_at.is_(None))
    connection.execute(inputs.delete().where(c.run_id.in_(run_ids), ~(is_in(InputState.OWED) & is_living)))


def forget_trigger(connection: Connection, trigger_id: int) -> None:
    """What its runs owe stays with them. Nobody could dismiss the rest."""
    drop_pending(connection, trigger_id)
    connection.execute(inputs.delete().where(IS_DISMISSED_SLOT, c.trigger_id + 0 == trigger_id))
    connection.execute(
        inputs.delete().where(c.trigger_id == trigger_id, is_in(InputState.OWED), _has_no_run())
    )


def forget_settled(connection: Connection, run_ids: Collection[int]) -> None:
    """What was kept of pruned runs, once it is owed no more."""
    for ids in chunks([each for each in run_ids if each != NOBODY]):
        connection.execute(inputs.delete().where(c.run_id.in_(ids), ~is_in(InputState.OWED), _has_no_run()))


def _has_no_run() -> ColumnElement[bool]:
    return ~exists().where(runs.c.id == c.run_id)


def chunks(ids: Sequence[int]) -> Iterator[Sequence[int]]:
    return (ids[first : first + _IDS_PER_QUERY] for first in range(0, len(ids), _IDS_PER_QUERY))
