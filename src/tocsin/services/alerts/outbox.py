"""Putting alerts in the outbox, in the transaction of the event that they are about."""

import hashlib
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from tocsin.model.alert import Alert, AlertSettings
from tocsin.services.node import Node
from tocsin.store import alerts, pipelines
from tocsin.store.database import Connection, after_commit


class Channel(NamedTuple):
    """One address of a `notification_config`: the project's, or else that of the pipeline."""

    pipeline: str | None
    key: str
    position: int


def raise_alert(node: Node, connection: Connection, alert: Alert, now: datetime) -> None:
    raise_alerts(node, connection, [alert], now)


def raise_alerts(node: Node, connection: Connection, raised: Sequence[Alert], now: datetime) -> None:
    by_name = pipelines.last_good_of(connection, {alert.pipeline for alert in raised})
    kept = []
    for alert in raised:
        project, own = node.settings.alerts, by_name[alert.pipeline].alerts
        wanted = _targets(project, own, alert)
        if wanted or alert.kind in project.overlaid(own).events:
            kept.append((alert, list(wanted) if node.sends_alerts else []))
    if kept:
        alerts.insert(connection, kept, now)
        after_commit(connection, node.wakeups.alerts.set)


def targets(node: Node, connection: Connection, alert: Alert) -> dict[str, str | Channel]:
    """Where the alert goes: each URL as written, and each channel, under a name that is safe to store."""
    return _targets(node.settings.alerts, pipelines.last_good(connection, alert.pipeline).alerts, alert)


def _targets(project: AlertSettings, own: AlertSettings, alert: Alert) -> dict[str, str | Channel]:
    routes = [project.overlaid(own), *project.also, *own.also]
    found: list[str | Channel] = [url for route in routes if alert.kind in route.events for url in route.urls]
    if alert.kind in project.channels.overlaid(own.channels).events:
        for key, count in (project.channels.counts | own.channels.counts).items():
            owner = alert.pipeline if key in own.channels.counts else None
            found += [Channel(owner, key, position) for position in range(count)]
    return {hashlib.sha256(str(each).encode()).hexdigest()[:16]: each for each in found}
