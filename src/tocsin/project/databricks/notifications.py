"""A job's notifications as alerts. The `destinations` setting says how each is reached."""

from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote

from tocsin.model.alert import AlertKind
from tocsin.model.errors import Fault, KeyPath
from tocsin.project.databricks.schema import Job

_EMAIL = "email"
_EVENTS = {
    "on_failure": (AlertKind.FAILURE, AlertKind.TIMEOUT, AlertKind.TRIGGER_ERROR),
    "on_success": (AlertKind.SUCCESS,),
    "on_duration_warning_threshold_exceeded": (AlertKind.SLA,),
}


def alert_routes(job: Job, destinations: Mapping[str, str]) -> tuple[list[dict[str, Any]], list[Fault]]:
    routes, faults = [], []
    for path, destination, addresses in _wanted(job):
        if (events := _EVENTS.get(str(path[1]))) is None:
            faults.append(Fault(path, "is not sent: Tocsin has no such alert", "warning"))
        elif (url := destinations.get(destination)) is None:
            message = f"is not sent until tocsin.yaml has a URL for '{destination}' under destinations"
            faults.append(Fault(path, message, "warning"))
        else:
            to = addresses and ("&" if "?" in url else "?") + "to=" + quote(",".join(addresses), safe="")
            routes.append({"urls": [url + (to or "")], "events": events})
    return routes, faults


def _wanted(job: Job) -> Iterator[tuple[KeyPath, str, list[str]]]:
    for event, given in job.email_notifications:
        if addresses := [address for address in given if address.strip()]:
            yield ("email_notifications", event), _EMAIL, addresses
    for event, webhooks in job.webhook_notifications:
        for index, webhook in enumerate(webhooks):
            yield ("webhook_notifications", event, index), webhook.id, []
