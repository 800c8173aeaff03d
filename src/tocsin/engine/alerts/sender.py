"""Emptying the outbox. Each destination has its own thread, so a dead one delays no other."""

import logging
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cache
from typing import NamedTuple

from tocsin.core import alert_destinations, clock, enqueue
from tocsin.core.alert_destinations import Destination
from tocsin.core.context import Context
from tocsin.engine.alerts import notifier, wording
from tocsin.engine.loader.loader import ProjectSync
from tocsin.model.alert import AlertSettings, Delivery
from tocsin.model.errors import TocsinError, UnavailableError
from tocsin.project.mage import settings
from tocsin.rules.deliveries import failed, sent
from tocsin.store import alerts, pipelines
from tocsin.store.alerts import AlertRow
from tocsin.store.cluster import nodes
from tocsin.store.db import locks
from tocsin.store.db.database import Connection

log = logging.getLogger(__name__)

_RESERVED_FOR = timedelta(minutes=1)  # Longer than a send may take.
_LARGEST_DIGEST = 1000
_TESTS_AT_ONCE = 64


class _Batch(NamedTuple):
    """What goes in one message."""

    destination: Destination | None  # None if it has left the settings.
    deliveries: list[Delivery]
    alerts: list[AlertRow]


class AlertSender:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._busy: set[str] = set()
        # By destination, results that the database was away for, each with the delivery as it is stored.
        self._unsaved: dict[str, list[tuple[Delivery, Delivery]]] = {}

    def step(self, now: datetime) -> datetime | None:
        busy = set(self._busy)
        for destination in list(self._unsaved):
            if destination not in busy:
                self._save(destination)
        if clock.read(self._context.clock).doubted:
            return now + timedelta(seconds=1)
        with self._context.db.read() as connection:
            due = {name: at for name, at in alerts.next_due(connection).items() if name not in busy}
            if due and self._awaits_others(connection, now):
                return now + timedelta(seconds=1)
        for destination in [name for name, at in due.items() if at <= now]:
            self._busy.add(destination)
            threading.Thread(target=self._serve, args=[destination], name="tocsin-alert", daemon=True).start()
        return min((at for at in due.values() if at > now), default=None)

    def deliver_next(self, destination: str, now: datetime) -> bool:
        """Try the destination's oldest due delivery, with those that can join it. False if it has none."""
        context = self._context
        with context.db.write_rows() if context.db.is_shared else context.db.read() as connection:
            locks.lock(connection, [f"alerts to {destination}"])
            first = alerts.first_due(connection, destination, now)
            if first is None:
                return False
            batch = self._batch_of(connection, first, now)
            stored = batch.deliveries
            if context.db.is_shared:  # No other node sends them, unless this one dies first.
                until = context.clock() + _RESERVED_FOR
                stored = [replace(each, due_at=until, is_sending=True) for each in stored]
                alerts.save_deliveries(connection, list(zip(batch.deliveries, stored, strict=True)))
            # Another node's settings may have the URL.
            may_retry = batch.destination is not None or len(nodes.live_servers(connection, now)) > 1
        reached = set(first.reached.split())
        error: str | None = "its URL is no longer in the settings"
        if batch.destination:
            error = send(context, batch.destination, batch.alerts, reached)
        if error is None:
            results = sent(stored)
        else:
            raised_at = [alert.created_at for alert in batch.alerts]
            results = failed(stored, raised_at, list(reached), error, may_retry, context.clock())
            others = f" and {len(stored) - 1} more" if len(stored) > 1 else ""
            name = batch.destination.name if batch.destination else first.name or destination
            log.warning("Alert %d%s could not be sent to %s: %s", first.alert_id, others, name, error)
        self._unsaved[destination] = list(zip(stored, results, strict=True))
        self._save(destination)
        return True

    def _batch_of(self, connection: Connection, first: Delivery, now: datetime) -> _Batch:
        settings = self._context.settings
        [alert] = alerts.with_ids(connection, [first.alert_id])

        @cache
        def way_from(pipeline: str) -> tuple[Destination | None, bool]:
            """The destination as that pipeline has it, and whether its alerts may go there in a digest."""
            own = pipelines.last_good(connection, pipeline).alerts
            found = alert_destinations.of_pipeline(settings, pipeline, own, alert.kind).get(first.destination)
            return found, bool(found and settings.alerts.overlaid(own).digest_seconds)

        destination, is_grouped = way_from(alert.pipeline)
        together = {first.alert_id: first}
        if is_grouped:
            others = alerts.able_to_join(connection, first, alert.kind, now, _LARGEST_DIGEST - 1)
            together |= {each.alert_id: each for each in others}
        rows = [
            row
            for row in alerts.with_ids(connection, together)
            if row.id == alert.id or way_from(row.pipeline)[1]
        ]
        return _Batch(destination, [together[row.id] for row in rows], rows)

    def _awaits_others(self, connection: Connection, now: datetime) -> bool:
        """After an outage, another node may have yet to record what it sent."""
        judged_at = self._context.judging_time(connection)
        return judged_at < now - timedelta(seconds=1) and any(
            each.id != self._context.node_id for each in nodes.live_servers(connection, judged_at)
        )

    def _save(self, destination: str) -> None:
        with self._context.db.write_rows() as connection:
            locks.lock(connection, [f"alerts to {destination}"])
            alerts.save_deliveries(connection, self._unsaved[destination])
        del self._unsaved[destination]

    def _serve(self, destination: str) -> None:
        try:
            while self.deliver_next(destination, self._context.clock()):
                pass
        except UnavailableError as error:
            log.error("Alerts wait: %s", error)
            return  # Without a wakeup: the next poll tries again.
        finally:
            self._busy.discard(destination)
        self._context.wakeups.alerts.set()


def send(
    context: Context, destination: Destination, alerts: Sequence[AlertRow], reached: set[str]
) -> str | None:
    """Returns why some recipient did not accept it, or None. Skips those in `reached`, and adds to them."""
    address = destination.address
    if isinstance(address, str):
        return notifier.send(address, wording.message_for(context, alerts, None), reached)
    from tocsin.engine.alerts import mage_channels

    try:
        config = settings.notifications(context.root, alerts[0].pipeline if alerts else address.pipeline)
        message = wording.message_for(context, alerts, config.message_templates)
    except TocsinError as error:
        return str(error)
    return mage_channels.send(config, address, message, reached)


def send_test(context: Context, pipeline: str | None) -> list[tuple[Destination, str | None]]:
    """To each destination of a pipeline, or of the whole project, with its error. Nothing is stored."""
    if not context.is_server:  # Then nothing keeps the stored pipelines up to date.
        ProjectSync(context, with_triggers=False).load_all(context.clock())
    found = {} if pipeline else alert_destinations.of_pipeline(context.settings, "", AlertSettings())
    with context.db.read() as connection:
        if pipeline and pipelines.get(connection, pipeline) is None:
            raise enqueue.unknown_pipeline(connection, pipeline)
        names = [pipeline] if pipeline else sorted(pipelines.names(connection))
        for name, definition in pipelines.last_good_of(connection, names).items():
            for digest, each in alert_destinations.of_pipeline(
                context.settings, name, definition.alerts
            ).items():
                found.setdefault(digest, each)
    with ThreadPoolExecutor(_TESTS_AT_ONCE) as threads:
        return list(threads.map(lambda each: (each, send(context, each, [], set())), found.values()))
