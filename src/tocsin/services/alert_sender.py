"""Emptying the outbox. Each destination has its own thread, so a dead one delays no other."""

import logging
import threading
from dataclasses import replace
from datetime import datetime

from tocsin.model.alert import DeliveryStatus
from tocsin.model.errors import UnavailableError
from tocsin.rules.alerts import next_delivery
from tocsin.services import notifier
from tocsin.services.node import Node
from tocsin.services.outbox import alert_settings, destinations
from tocsin.store import alerts

log = logging.getLogger(__name__)


class AlertSender:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._busy: set[str] = set()

    def step(self, now: datetime) -> datetime | None:
        busy = set(self._busy)
        with self._node.db.read() as connection:
            due = {name: at for name, at in alerts.next_due(connection).items() if name not in busy}
        for destination in [name for name, at in due.items() if at <= now]:
            self._busy.add(destination)
            threading.Thread(target=self._serve, args=[destination], name="tocsin-alert", daemon=True).start()
        return min((at for at in due.values() if at > now), default=None)

    def deliver_next(self, destination: str, now: datetime) -> bool:
        """Try the destination's oldest due delivery. False if it has none."""
        with self._node.db.read() as connection:
            delivery = alerts.first_due(connection, destination, now)
            if delivery is None:
                return False
            alert = alerts.get(connection, delivery.alert_id)
            url = destinations(alert_settings(self._node, connection, alert.pipeline)).get(destination)
        path = (
            f"/api/v1/runs/{alert.run_id}"
            if alert.run_id
            else f"/api/v1/triggers/{alert.trigger_id}/decisions"
        )
        error = (
            "its URL is no longer in the settings"
            if url is None
            else notifier.send(url, alert, self._node.link(path))
        )
        if error is None:
            delivery = replace(delivery, status=DeliveryStatus.SENT, error=None, due_at=None)
        else:
            failures = delivery.failures + 1
            due_at = next_delivery(failures, alert.created_at, self._node.clock()) if url else None
            status = DeliveryStatus.PENDING if due_at else DeliveryStatus.ABANDONED
            delivery = replace(delivery, status=status, failures=failures, error=error, due_at=due_at)
            log.warning("Alert %d was not sent%s: %s", alert.id, " yet" if due_at else "", error)
        with self._node.db.write() as connection:
            alerts.save_delivery(connection, delivery)
        return True

    def _serve(self, destination: str) -> None:
        try:
            while self.deliver_next(destination, self._node.clock()):
                pass
        except UnavailableError as error:
            log.error("Alerts wait: %s", error)
            return  # Without a wakeup: the next poll tries again.
        finally:
            self._busy.discard(destination)
        self._node.wakeups.alerts.set()
