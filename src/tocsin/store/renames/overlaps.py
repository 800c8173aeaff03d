"""The ledger's rows of two triggers that turn out to be one: the older went on hearing while it was away."""

from collections.abc import Sequence

from sqlalchemy import Connection, bindparam, exists, select

from tocsin.model.ledger import Input, InputKind, InputState
from tocsin.model.times import as_nanoseconds
from tocsin.model.trigger import Trigger
from tocsin.store.db.sql import fetch, without_id
from tocsin.store.inputs import ledger
from tocsin.store.inputs.ledger import c, is_in, is_kind
from tocsin.store.schema.ledger_tables import inputs
from tocsin.store.schema.watch_tables import location_watches, seen_files


def drop_shared(connection: Connection, older_id: int, newer: Trigger) -> None:
    """Of the older one's pending input, what the newer has had too, even if retention has removed its run."""
    pending = inputs.delete().where(c.trigger_id == older_id, is_in(InputState.PENDING))
    other = inputs.alias("other").c
    has_row = exists().where(
        other.trigger_id == newer.id,
        other.superseded_by.is_(None),
        *(other[name] == c[name] for name in ("source", "item", "kind")),
    )
    connection.execute(pending.where(~is_kind(InputKind.RANGE), has_row))
    is_later = c.arrived_at > newer.created_at
    connection.execute(pending.where(is_kind(InputKind.UPSTREAM_RUN) | is_kind(InputKind.RANGE), is_later))
    watches = select(location_watches).where(location_watches.c.trigger_id == newer.id)
    for watch in connection.execute(watches).all():
        since = as_nanoseconds(watch.since)
        later = select(seen_files.c.path).where(
            seen_files.c.location_id == watch.location_id, seen_files.c.arrived_ns > since
        )
        is_here = is_kind(InputKind.FILE) & (c.source == str(watch.location_id))
        connection.execute(pending.where(is_here, c.item.in_(later)))


def ranges_of(connection: Connection, trigger_id: int, source: str) -> list[Input]:
    """In any state, the oldest first."""
    query = select(inputs).where(c.trigger_id == trigger_id, c.source == source, is_kind(InputKind.RANGE))
    return fetch(connection, Input, query.order_by(c.rank))


def replace_all(connection: Connection, old: Sequence[Input], new: Sequence[Input]) -> None:
    for ids in ledger.chunks([each.id for each in old]):
        connection.execute(inputs.delete().where(c.id.in_(bindparam("ids"))), {"ids": ids})
    if new:
        connection.execute(inputs.insert(), list(map(without_id, new)))
