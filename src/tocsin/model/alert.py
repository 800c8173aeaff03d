"""Alerts: what they are about, and where they go."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from tocsin.model.fields import Choice, OneOrMany, Section


class AlertKind(Choice):
    FAILURE = "failure"
    SLA = "sla"
    TIMEOUT = "timeout"
    MISSED = "missed"
    TRIGGER_ERROR = "trigger_error"
    SUCCESS = "success"


class DeliveryStatus(Choice):
    PENDING = "pending"
    SENT = "sent"
    ABANDONED = "abandoned"


class AlertSettings(Section):
    urls: Annotated[tuple[str, ...], OneOrMany] = Field(default=(), repr=False)
    events: Annotated[tuple[AlertKind, ...], OneOrMany] = tuple(
        kind for kind in AlertKind if kind is not AlertKind.SUCCESS
    )


@dataclass(frozen=True)
class Alert:
    kind: AlertKind
    key: str  # Names the event, so that it is alerted once however often it is noticed.
    pipeline: str
    title: str
    cause: str
    run_id: int | None = None
    trigger_id: int | None = None
