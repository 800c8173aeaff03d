"""Finding and deleting what grows beside the runs: decisions, alerts, backfills, the audit log, graphs."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Column, ColumnElement, Connection, Table, Text, cast, exists, func, select

from tocsin.model.alert import AlertKind
from tocsin.store.retention import pruned
from tocsin.store.schema.access_tables import audit
from tocsin.store.schema.columns import metadata
from tocsin.store.schema.history_tables import pruned_keys
from tocsin.store.schema.tables import alerts, backfills, decisions, deliveries, graphs, runs, triggers


@dataclass(frozen=True)
class Records:
    """A table whose ids rise with time."""

    table: Table
    made_at: ColumnElement[datetime]
    ended_at: ColumnElement[datetime]
    unless: Sequence[ColumnElement[bool]] = ()
    before_deleting: Callable[[Connection, Collection[int], datetime], None] | None = None

    def page(self, connection: Connection, before: datetime, after: int, limit: int) -> list[int]:
        """The next ids, or none if all of them are too young. One row with a wrong time stops nothing."""
        key = self.table.c.id
        rows = connection.execute(
            select(key, self.made_at).where(key > after).order_by(key).limit(limit)
        ).all()
        return [row_id for row_id, _ in rows] if any(made_at < before for _, made_at in rows) else []

    def count_since(self, connection: Connection, time: datetime) -> int:
        return connection.scalar(select(func.count()).where(self.made_at >= time)) or 0

    def expired(self, connection: Connection, among: Collection[int], before: datetime) -> list[int]:
        key = self.table.c.id
        query = select(key).where(key.in_(among), self.ended_at < before, *(~each for each in self.unless))
        return list(connection.scalars(query))

    def delete(self, connection: Connection, ids: Collection[int], now: datetime) -> None:
        if self.before_deleting:
            self.before_deleting(connection, ids, now)
        delete_rows(connection, self.table, ids)


def delete_rows(connection: Connection, table: Table, ids: Collection[int]) -> None:
    """With the rows that refer to them."""
    for column in _references_to(table):
        connection.execute(column.table.delete().where(column.in_(ids)))
    connection.execute(table.delete().where(table.c.id.in_(ids)))


def unused_graphs(connection: Connection, limit: int) -> list[str]:
    return list(connection.scalars(select(graphs.c.id).where(*_is_unused(graphs)).limit(limit)))


def delete_graphs_if_unused(connection: Connection, ids: Collection[str]) -> None:
    connection.execute(graphs.delete().where(graphs.c.id.in_(ids), *_is_unused(graphs)))


def _is_unused(table: Table) -> list[ColumnElement[bool]]:
    """Runs are looked up by an index. The small tables have none, and are read once."""
    return [
        ~exists().where(column == table.c.id)
        if column.table is runs
        else table.c.id.not_in(select(column).where(column.is_not(None)))
        for column in _references_to(table)
    ]


def _references_to(table: Table) -> list[Column[Any]]:
    return [
        key.parent for each in metadata.tables.values() for key in each.foreign_keys if key.references(table)
    ]


def _latest_decision(trigger_id: ColumnElement[int]) -> ColumnElement[int]:
    other = decisions.alias("other").c
    return select(func.max(other.id)).where(other.trigger_id == trigger_id).scalar_subquery()


def _remember_slots(connection: Connection, ids: Collection[int], _now: datetime) -> None:
    query = select(triggers.c.pipeline, _d.trigger_id, _d.first_slot, _d.last_slot).join(triggers)
    rows = connection.execute(query.where(_d.id.in_(ids))).all()
    pruned.widen_spans(
        connection, [(pipeline, trigger_id, at) for pipeline, trigger_id, *ends in rows for at in ends if at]
    )


_d, _a = decisions.c, alerts.c
HISTORY = (
    Records(
        decisions,
        _d.first_at,
        _d.last_at,
        unless=[_d.id == _latest_decision(_d.trigger_id), exists().where(runs.c.id == _d.run_id)],
        before_deleting=_remember_slots,
    ),
    Records(
        alerts,
        _a.created_at,
        _a.created_at,
        unless=[
            exists().where(deliveries.c.alert_id == _a.id, deliveries.c.due_at.is_not(None)),
            # Its key is what keeps a lasting error from being alerted again.
            _a.key
            == f"{AlertKind.TRIGGER_ERROR}:" + cast(func.coalesce(_latest_decision(_a.trigger_id), 0), Text),
        ],
    ),
    Records(
        backfills,
        backfills.c.created_at,
        backfills.c.finished_at,
        unless=[exists().where(runs.c.backfill_id == backfills.c.id)],
        before_deleting=pruned.forget_backfills,
    ),
)
LONG_LIVED = (
    Records(
        audit,
        audit.c.at,
        audit.c.at,
        # A run says who started it for as long as it is kept.
        unless=[
            exists().where(runs.c.id == audit.c.run_id),
            exists().where(backfills.c.id == audit.c.backfill_id),
        ],
    ),
    Records(pruned_keys, pruned_keys.c.pruned_at, pruned_keys.c.pruned_at),
)
