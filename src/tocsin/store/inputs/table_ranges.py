"""The ledger's ranges of tables, and the positions from which the next ones begin."""

from collections.abc import Collection
from datetime import datetime

from sqlalchemy import Connection, bindparam, exists, select, true

from tocsin.model.data_trigger import TableWatch
from tocsin.model.ledger import ENDS_APART, Input, InputKind, InputState
from tocsin.store.db.sql import fetch, fetch_one, insert_if_new
from tocsin.store.inputs import credits
from tocsin.store.inputs.ledger import IS_PENDING, OF_TRIGGER, TAKE, c, is_in, is_kind
from tocsin.store.schema.ledger_tables import inputs
from tocsin.store.schema.watch_tables import table_watches

_t = table_watches.c
_WATCHES_OF = select(table_watches).where(_t.trigger_id == bindparam("id")).order_by(_t.name)
_WATCHES_ON = select(table_watches).where(_t.source == bindparam("source"))
_WATCH = table_watches.update().where(_t.trigger_id == bindparam("trigger"), _t.source == bindparam("table"))
_MOVE = _WATCH.where(_t.changes == bindparam("seen"), _t.version.is_not_distinct_from(bindparam("at")))
_POSITION = ("cursor", "version", "previous_version", "changes", "was_replaced", "has_existed")

_IS_RANGE = is_kind(InputKind.RANGE)
_LAST = select(inputs).where(
    IS_PENDING, _IS_RANGE, c.source.concat("") == bindparam("table"), c.rank == bindparam("end")
)
_EXTEND = inputs.update().where(c.id == bindparam("row_id"), is_in(InputState.PENDING))
_other = inputs.alias("other").c
_IS_BEYOND_A_BREAK = exists().where(
    _other.trigger_id == bindparam("trigger"),
    is_in(InputState.PENDING, _other),
    is_kind(InputKind.RANGE, _other),
    _other.meets == ENDS_APART,
    _other.source.concat("") == c.source,
    _other.rank < c.rank,
)
_DUE = select(c.id).where(
    IS_PENDING, _IS_RANGE, c.source.concat("").in_(bindparam("tables")), credits.IS_DUE, ~_IS_BEYOND_A_BREAK
)
_TAKE = TAKE.where(c.id.in_(_DUE)).returning(*c)
_UNTOUCHED = select(inputs).where(OF_TRIGGER, is_in(InputState.OWED), _IS_RANGE, c.is_ready == true())


def watches_of(connection: Connection, trigger_id: int) -> list[TableWatch]:
    return fetch(connection, TableWatch, _WATCHES_OF, {"id": trigger_id})


def watches_on(connection: Connection, source: str) -> list[TableWatch]:
    return fetch(connection, TableWatch, _WATCHES_ON, {"source": source})


def watch(connection: Connection, wanted: TableWatch) -> None:
    """One that exists keeps its position, and takes the names."""
    if not connection.execute(insert_if_new(table_watches), vars(wanted)).rowcount:
        values = {
            "trigger": wanted.trigger_id,
            "table": wanted.source,
            "name": wanted.name,
            "via": wanted.via,
        }
        connection.execute(_WATCH, values)


def move(connection: Connection, before: TableWatch, after: TableWatch) -> bool:
    """Compare and set: False if another poll has moved it since it was read."""
    found_by = {
        "trigger": before.trigger_id,
        "table": before.source,
        "seen": before.changes,
        "at": before.version,
    }
    return bool(
        connection.execute(_MOVE, found_by | {name: getattr(after, name) for name in _POSITION}).rowcount
    )


def drop_watches(connection: Connection, trigger_id: int, kept_sources: Collection[str]) -> None:
    connection.execute(
        table_watches.delete().where(_t.trigger_id == trigger_id, _t.source.not_in(kept_sources))
    )


def rename_source(connection: Connection, trigger_id: int, old: str, new: str) -> None:
    its_own = inputs.update().where(
        c.source == old, c.trigger_id == trigger_id, _IS_RANGE, c.superseded_by.is_(None)
    )
    connection.execute(its_own.values(source=new))


def last_change(connection: Connection, trigger_id: int, source: str) -> int:
    """Ranges outlive a watch. One that begins anew numbers its own from beyond them."""
    ends = select(c.rank).where(
        c.source == source, c.trigger_id == trigger_id, _IS_RANGE, c.superseded_by.is_(None)
    )
    return connection.scalar(ends.order_by(c.rank.desc()).limit(1)) or 0


def of_table(connection: Connection, trigger_id: int, source: str) -> list[Input]:
    """Oldest first, less those that a later run has taken over."""
    query = select(inputs).where(
        c.source == source, c.trigger_id == trigger_id, _IS_RANGE, c.superseded_by.is_(None)
    )
    return sorted(fetch(connection, Input, query), key=lambda row: row.id)


def pending_up_to(connection: Connection, position: TableWatch) -> Input | None:
    values = {"trigger": position.trigger_id, "table": position.source, "end": position.changes}
    return fetch_one(connection, Input, _LAST, values)


def extend(connection: Connection, longer: Input) -> bool:
    """False if a run has reserved it since it was read."""
    values = {"row_id": longer.id, "rank": longer.rank, "details": longer.details} | longer.credit._asdict()
    return bool(connection.execute(_EXTEND, values).rowcount)


def take(
    connection: Connection,
    trigger_id: int,
    run_id: int,
    slot: datetime | None,
    now: datetime,
    sources: Collection[str],
) -> list[Input]:
    values = credits.taking(trigger_id, run_id, slot, now) | {"tables": list(sources)}
    return fetch(connection, Input, _TAKE, values)


def owed_untouched(connection: Connection, trigger_id: int) -> list[Input]:
    """Those of runs that ended with no block completed."""
    return fetch(connection, Input, _UNTOUCHED, {"trigger": trigger_id})
