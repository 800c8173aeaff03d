"""Putting alerts in the outbox, in the transaction of the event that they are about."""

import hashlib
from datetime import datetime

from tocsin.model.alert import Alert, AlertSettings
from tocsin.services.node import Node
from tocsin.store import alerts, pipelines
from tocsin.store.database import Connection, after_commit


def raise_alert(node: Node, connection: Connection, alert: Alert, now: datetime) -> None:
    settings = alert_settings(node, connection, alert.pipeline)
    if alert.kind in settings.events:
        wanted = destinations(settings) if node.sends_alerts else {}
        alerts.insert(connection, alert, wanted, now)
        after_commit(connection, node.wakeups.alerts.set)


def alert_settings(node: Node, connection: Connection, pipeline: str) -> AlertSettings:
    """The project's, under the pipeline's own."""
    row = pipelines.get(connection, pipeline)
    if row is None or row.graph_id is None:
        return node.settings.alerts
    return node.settings.alerts.overlaid(pipelines.graph(connection, row.graph_id).alerts)


def destinations(settings: AlertSettings) -> dict[str, str]:
    """Each URL as written, under a name that is safe to store and show."""
    return {hashlib.sha256(url.encode()).hexdigest()[:16]: url for url in settings.urls}
