"""The outbox: alerts, and one delivery of each for every destination."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, bindparam, func, select

from tocsin.model.alert import Alert, AlertKind, Delivery
from tocsin.store.access.grants import seen_by
from tocsin.store.db import bulk
from tocsin.store.db.sql import fetch, fetch_one, newest_first, upsert
from tocsin.store.schema.tables import alert_turns, alerts, deliveries

Turns = dict[tuple[str, AlertKind], datetime]  # By destination and kind.

_a, _c = alerts.c, deliveries.c
_NEXT_DUE = select(_c.destination, func.min(_c.due_at)).where(_c.due_at.is_not(None)).group_by(_c.destination)
_SAVE = deliveries.update().where(
    _c.alert_id == bindparam("of_alert"),
    _c.destination == bindparam("to"),
    _c.due_at == bindparam("if_due_at"),
)


@dataclass(frozen=True, kw_only=True)
class AlertRow(Alert):
    id: int
    created_at: datetime


@dataclass(frozen=True)
class AlertFilter:
    pipeline: str | None = None
    kind: AlertKind | None = None
    first: int | None = None
    last: int | None = None


def insert(connection: Connection, raised: Sequence[Alert], now: datetime) -> dict[str, int]:
    """Less those whose event has had its alert. Gives the new ids in order, by key."""
    rows = [{**vars(alert), "created_at": now} for alert in raised]
    return {key: alert_id for alert_id, key in sorted(bulk.insert_new(connection, alerts, rows, "key"))}


def insert_deliveries(connection: Connection, new: Sequence[Delivery]) -> None:
    if new:
        connection.execute(deliveries.insert(), [vars(each) for each in new])


def last_turns(connection: Connection, destinations: Collection[str]) -> Turns:
    if not destinations:
        return {}
    rows = connection.execute(select(alert_turns).where(alert_turns.c.destination.in_(destinations)))
    return {(destination, kind): at for destination, kind, at in rows}


def save_turns(connection: Connection, turns: Turns) -> None:
    if rows := [{"destination": to, "kind": kind, "at": at} for (to, kind), at in turns.items()]:
        connection.execute(upsert(alert_turns), rows)


def with_ids(connection: Connection, alert_ids: Collection[int]) -> list[AlertRow]:
    return fetch(connection, AlertRow, select(alerts).where(_a.id.in_(list(alert_ids))).order_by(_a.id))


def page(
    connection: Connection, wanted: AlertFilter, before: int | None, limit: int, viewer: str | None = None
) -> list[AlertRow]:
    query = select(alerts).where(seen_by(viewer, _a.pipeline))
    if wanted.pipeline is not None:
        query = query.where(_a.pipeline == wanted.pipeline)
    if wanted.kind is not None:
        query = query.where(_a.kind == wanted.kind)
    if wanted.first is not None:
        query = query.where(_a.id >= wanted.first)
    if wanted.last is not None:
        query = query.where(_a.id <= wanted.last)
    return fetch(connection, AlertRow, newest_first(query, _a.id, before, limit))


def deliveries_of(connection: Connection, alert_ids: Collection[int]) -> list[Delivery]:
    return fetch(connection, Delivery, select(deliveries).where(_c.alert_id.in_(alert_ids)))


def next_due(connection: Connection) -> dict[str, datetime]:
    """For each destination with something to send, when."""
    return dict(connection.execute(_NEXT_DUE).all())


def first_due(connection: Connection, destination: str, now: datetime) -> Delivery | None:
    query = select(deliveries).where(_c.destination == destination, _c.due_at <= now)
    return fetch_one(connection, Delivery, query.order_by(_c.due_at, _c.alert_id).limit(1))


def able_to_join(
    connection: Connection, first: Delivery, kind: AlertKind, now: datetime, limit: int
) -> list[Delivery]:
    """Of that kind, for the same recipients: those that are due, and those that wait for another try."""
    query = (
        select(deliveries)
        .join(alerts)
        .where(_c.destination == first.destination, _c.due_at.is_not(None), _c.alert_id != first.alert_id)
        .where(_a.kind == kind, _c.reached == first.reached)
        .where((_c.due_at <= now) | ((_c.failures > 0) & ~_c.is_sending))
    )
    return fetch(connection, Delivery, query.order_by(_c.due_at, _c.alert_id).limit(limit))


def save_deliveries(connection: Connection, changes: Sequence[tuple[Delivery, Delivery]]) -> None:
    """Each as it was, and as it is now. One that another node has taken up since is left alone."""
    rows = [
        vars(new) | {"of_alert": old.alert_id, "to": old.destination, "if_due_at": old.due_at}
        for old, new in changes
    ]
    connection.execute(_SAVE, rows)
