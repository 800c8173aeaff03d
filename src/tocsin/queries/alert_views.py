"""Alerts and their deliveries, as the API and the CLI show them. These shapes are public."""

from collections.abc import Sequence

from pydantic import Field

from tocsin.core import alert_destinations
from tocsin.model.alert import AlertKind, DeliveryStatus
from tocsin.model.settings import Settings
from tocsin.queries.views import Moment, View, Wording
from tocsin.store import alerts, pipelines
from tocsin.store.db.database import Connection


class DeliveryView(View):
    destination: str = Field(description="A digest of the URL.")
    name: str = Field(description="Where the destination is written. It holds no secret.")
    status: DeliveryStatus
    failures: int
    error: str | None = Field(description="Why the last try failed, or why there was none.")
    due_at: Moment | None = Field(description="The next try. Null while one of several nodes is sending it.")
    digest_size: int | None = Field(description="How many alerts it was sent among, if it went in a digest.")


class AlertView(View):
    id: int
    kind: AlertKind
    pipeline: str
    title: str
    cause: Wording
    run_id: int | None
    trigger_id: int | None
    created_at: Moment
    deliveries: list[DeliveryView]


class AlertTestView(View):
    name: str
    error: str | None = Field(description="Null if the destination accepted the test.")


def alert_views(
    connection: Connection, settings: Settings, shown: Sequence[alerts.AlertRow]
) -> list[AlertView]:
    """A destination has the name that it has now, or else the last that it is known by."""
    current = {
        name: alert_destinations.of_pipeline(settings, name, definition.alerts)
        for name, definition in pipelines.last_good_of(connection, {each.pipeline for each in shown}).items()
    }
    views = {alert.id: AlertView.model_validate(vars(alert) | {"deliveries": []}) for alert in shown}
    for delivery in alerts.deliveries_of(connection, list(views)):
        view = views[delivery.alert_id]
        known = current[view.pipeline].get(delivery.destination)
        name = known.name if known else delivery.name or f"a former destination ({delivery.destination[:6]})"
        due_at = None if delivery.is_sending else delivery.due_at
        view.deliveries.append(DeliveryView.model_validate(vars(delivery) | {"name": name, "due_at": due_at}))
    for view in views.values():
        view.deliveries.sort(key=lambda each: each.name)
    return list(views.values())
