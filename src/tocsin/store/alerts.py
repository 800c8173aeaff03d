"""The outbox: alerts, and one delivery of each for every destination."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, func, select

from tocsin.model.alert import Alert, DeliveryStatus
from tocsin.store import bulk
from tocsin.store.grants import seen_by
from tocsin.store.rows import fetch, fetch_one, newest_first
from tocsin.store.schema.tables import alerts, deliveries

_c = deliveries.c
_NEXT_DUE = select(_c.destination, func.min(_c.due_at)).where(_c.due_at.is_not(None)).group_by(_c.destination)


@dataclass(frozen=True, kw_only=True)
class AlertRow(Alert):
    id: int
    created_at: datetime


@dataclass(frozen=True, kw_only=True)
class Delivery:
    alert_id: int
    destination: str
    status: DeliveryStatus = DeliveryStatus.PENDING
    failures: int = 0
    error: str | None = None
    due_at: datetime | None


def insert(connection: Connection, raised: Sequence[tuple[Alert, Iterable[str]]], now: datetime) -> None:
    """Each alert with its destinations, less those whose event has had its alert."""
    rows = [{**vars(alert), "created_at": now} for alert, _ in raised]
    new_ids = {key: alert_id for alert_id, key in bulk.insert_new(connection, alerts, rows, "key")}
    to_deliver = [
        vars(Delivery(alert_id=alert_id, destination=destination, due_at=now))
        for alert, destinations in raised
        if (alert_id := new_ids.pop(alert.key, None))
        for destination in destinations
    ]
    if to_deliver:
        connection.execute(deliveries.insert(), to_deliver)


def get(connection: Connection, alert_id: int) -> AlertRow:
    return fetch(connection, AlertRow, select(alerts).where(alerts.c.id == alert_id))[0]


def page(
    connection: Connection, pipeline: str | None, before: int | None, limit: int, viewer: str | None = None
) -> list[AlertRow]:
    query = select(alerts) if pipeline is None else select(alerts).where(alerts.c.pipeline == pipeline)
    query = query.where(seen_by(viewer, alerts.c.pipeline))
    return fetch(connection, AlertRow, newest_first(query, alerts.c.id, before, limit))


def deliveries_of(connection: Connection, alert_ids: Collection[int]) -> list[Delivery]:
    return fetch(connection, Delivery, select(deliveries).where(_c.alert_id.in_(alert_ids)))


def next_due(connection: Connection) -> dict[str, datetime]:
    """For each destination with something to send, when."""
    return dict(connection.execute(_NEXT_DUE).all())


def first_due(connection: Connection, destination: str, now: datetime) -> Delivery | None:
    query = select(deliveries).where(_c.destination == destination, _c.due_at <= now)
    return fetch_one(connection, Delivery, query.order_by(_c.due_at, _c.alert_id).limit(1))


def save_delivery(connection: Connection, delivery: Delivery, if_due_at: datetime | None) -> None:
    """Does nothing if another node has taken the delivery up since."""
    statement = deliveries.update().where(
        _c.alert_id == delivery.alert_id, _c.destination == delivery.destination, _c.due_at == if_due_at
    )
    connection.execute(statement, vars(delivery))
