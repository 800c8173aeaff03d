"""Which slots the ledger's changes count for, and counted for before."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import cache
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, and_, bindparam, or_, select

from tocsin.model.ledger import Credit, Feed, Input, InputKind, InputState, Precedent
from tocsin.model.times import EPOCH
from tocsin.rules.triggers.freshness import HISTORY
from tocsin.store.db.sql import fetch
from tocsin.store.inputs.ledger import IS_PENDING, OF_TRIGGER, c, chunks, is_in, is_kind
from tocsin.store.schema.ledger_tables import inputs

_END_OF_TIME = datetime.max.replace(tzinfo=UTC)
_HAS_SLOT = c.slot.is_not(None)
# `Credit.is_due_by` and `Credit.counts_for`, with the values of `for_slot`.
IS_DUE = or_(c.slot.is_(None), c.slot <= bindparam("due_by"))
COUNTS = or_(c.slot.is_(None), and_(c.slot <= bindparam("due_by"), c.counts_until >= bindparam("counts_at")))
_OTHER_THAN_FILES = or_(is_kind(InputKind.RANGE), is_kind(InputKind.UPSTREAM_RUN))
_KINDS = select(c.kind, c.source, c.meets, c.is_ready, c.is_released).distinct()
_COUNTING = _KINDS.where(IS_PENDING, _OTHER_THAN_FILES, COUNTS)
_TAKEN_FOR = _KINDS.where(OF_TRIGGER, _HAS_SLOT, c.slot == bindparam("at"), ~is_in(InputState.PENDING))
_LATE = select(c.slot, c.counts_until).where(IS_PENDING, c.is_late, c.is_ready, c.is_released).distinct()

Kinds = list[tuple[InputKind, str, str, bool]]  # With source, what they meet, and whether they are usable.


def for_slot(slot: datetime | None) -> dict[str, datetime]:
    return {"due_by": slot or _END_OF_TIME, "counts_at": slot or EPOCH}


def taking(trigger_id: int, run_id: int, slot: datetime | None, now: datetime) -> dict[str, Any]:
    """The values for `TAKE`, of what `IS_DUE`."""
    return {"trigger": trigger_id, "run": run_id, "now": now, "due_by": slot or _END_OF_TIME}


def counting(connection: Connection, trigger_id: int, slot: datetime | None) -> Kinds:
    """The pending ranges and upstream runs that count for it."""
    return _kinds(connection.execute(_COUNTING, {"trigger": trigger_id} | for_slot(slot)))


def taken_for(connection: Connection, trigger_id: int, slot: datetime) -> Kinds:
    return _kinds(connection.execute(_TAKEN_FOR, {"trigger": trigger_id, "at": slot}))


def _kinds(rows: Iterable[Any]) -> Kinds:
    return [
        (kind, source, meets, kind is InputKind.RANGE or (is_ready and is_released))
        for kind, source, meets, is_ready, is_released in rows
    ]


def late_slots(connection: Connection, trigger_id: int) -> list[datetime]:
    return sorted(
        {slot for slot, until in connection.execute(_LATE, {"trigger": trigger_id}) if slot <= until}
    )


def history(connection: Connection, trigger_id: int, feed: Feed) -> list[Precedent]:
    """Slot by slot, since one may have had 100,000 files."""
    (previous, first), values = _history(feed.source is None), _of(trigger_id, feed)
    found: list[Precedent] = []
    slot: datetime | None = _END_OF_TIME
    while len(found) < HISTORY and (slot := connection.scalar(previous, values | {"at": slot})):
        found.append(Precedent(slot, connection.scalars(first, values | {"at": slot}).one()))
    return found


def latest(
    connection: Connection, trigger_id: int, feed: Feed, slot: datetime | None = None
) -> Precedent | None:
    """The feed's last pending change; or, in any state, its last that came late for that slot."""
    query = _latest(feed.source is None, slot is None)
    row = connection.execute(query, _of(trigger_id, feed) | ({"at": slot} if slot else {})).first()
    return Precedent(*row) if row else None


def clear(connection: Connection, trigger_id: int) -> None:
    connection.execute(inputs.update().where(IS_PENDING).values(Credit()._asdict()), {"trigger": trigger_id})


def without_slot(connection: Connection, trigger_id: int) -> list[Input]:
    query = select(inputs).where(IS_PENDING, c.slot.is_(None), ~is_kind(InputKind.EVENT))
    return fetch(connection, Input, query, {"trigger": trigger_id})


def save(connection: Connection, credits: Iterable[tuple[int, Credit]]) -> None:
    """By id, for those that are still pending."""
    by_credit = defaultdict(list)
    for row_id, credit in credits:
        by_credit[credit].append(row_id)
    for credit, row_ids in by_credit.items():
        for ids in chunks(row_ids):
            chosen = inputs.update().where(c.id.in_(ids), is_in(InputState.PENDING))
            connection.execute(chosen.values(credit._asdict()))


def _of(trigger_id: int, feed: Feed) -> dict[str, Any]:
    return {"trigger": trigger_id, "of_kind": feed.kind.value, "of_source": feed.source, "key": feed.meets}


def _is_of_feed(any_source: bool) -> ColumnElement[bool]:
    """As expressions, so that the search goes by the slot or the time."""
    # Files from before there was a ledger do not say what they met.
    conditions = [
        c.kind.concat("") == bindparam("of_kind", type_=c.source.type),
        or_(c.meets.contains(bindparam("key")), c.meets == ""),
    ]
    return and_(
        _HAS_SLOT, *conditions, *([] if any_source else [c.source.concat("") == bindparam("of_source")])
    )


@cache
def _history(any_source: bool) -> tuple[Select[Any], Select[Any]]:
    of_feed = and_(OF_TRIGGER, _is_of_feed(any_source))
    return (
        select(c.slot).where(of_feed, c.slot < bindparam("at")).order_by(c.slot.desc()).limit(1),
        select(c.arrived_at).where(of_feed, c.slot == bindparam("at")).order_by(c.arrived_at).limit(1),
    )


@cache
def _latest(any_source: bool, is_pending: bool) -> Select[Any, Any]:
    which = (
        and_(IS_PENDING, c.is_ready) if is_pending else and_(OF_TRIGGER, c.slot == bindparam("at"), c.is_late)
    )
    query = select(c.slot, c.arrived_at).where(which, _is_of_feed(any_source))
    return query.order_by(c.arrived_at.desc()).limit(1)
