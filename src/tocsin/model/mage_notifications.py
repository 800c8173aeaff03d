"""Mage's `notification_config`."""

from typing import Annotated, Any

from pydantic import AfterValidator, Field

from tocsin.model.alert import AlertKind
from tocsin.model.fields import Choice, OneOrMany, Section


class AlertOn(Choice):
    FAILURE = "trigger_failure"
    SLA = "trigger_passed_sla"
    SUCCESS = "trigger_success"

    @property
    def kinds(self) -> tuple[AlertKind, ...]:
        """To Mage, a timeout is a failure."""
        return (AlertKind.FAILURE, AlertKind.TIMEOUT) if self is AlertOn.FAILURE else (AlertKind[self.name],)


def _unless_blank(text: str | None) -> str | None:
    """A template gives `None` for a variable that is not set, and Mage then leaves the channel out."""
    return None if text is None or text.strip() in ("", "None") else text.strip()


def _without_blanks(texts: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(filter(None, map(_unless_blank, texts)))


Given = Annotated[str | None, AfterValidator(_unless_blank), Field(repr=False)]
AllGiven = Annotated[tuple[str, ...], OneOrMany, AfterValidator(_without_blanks), Field(repr=False)]


class Webhook(Section):
    webhook_url: AllGiven = ()

    @property
    def count(self) -> int:
        return len(self.webhook_url)


class Opsgenie(Section):
    url: Given = None
    api_key: Given = None
    priority: str = "P3"
    responders: list[dict[str, Any]] = Field(default_factory=list)
    tags: list[str] = Field(default_factory=list)
    details: dict[str, Any] = Field(default_factory=dict)

    @property
    def count(self) -> int:
        return int(bool(self.url and self.api_key))


class Email(Section):
    ignored_keys = frozenset({"smtp_starttls"})  # As in Mage, a login is always encrypted.

    smtp_host: Given = None
    smtp_port: int = Field(default=587, gt=0, le=65535)
    smtp_ssl: bool = False
    smtp_user: Given = None
    smtp_password: Given = None
    smtp_mail_from: Given = None
    to_emails: AllGiven = ()

    @property
    def count(self) -> int:
        return int(bool(self.smtp_host and self.to_emails))


class MessageTemplate(Section):
    title: str | None = None
    summary: str | None = None
    details: str | None = None


class MessageTemplates(Section):
    success: MessageTemplate = Field(default_factory=MessageTemplate)
    failure: MessageTemplate = Field(default_factory=MessageTemplate)
    passed_sla: MessageTemplate = Field(default_factory=MessageTemplate)

    def of(self, kind: AlertKind) -> MessageTemplate:
        return {AlertKind.SUCCESS: self.success, AlertKind.SLA: self.passed_sla}.get(kind, self.failure)


class NotificationConfig(Section):
    alert_on: Annotated[tuple[AlertOn, ...], OneOrMany] = (AlertOn.FAILURE, AlertOn.SLA)
    message_templates: MessageTemplates = Field(default_factory=MessageTemplates)
    slack_config: Webhook = Field(default_factory=Webhook)
    teams_config: Webhook = Field(default_factory=Webhook)
    discord_config: Webhook = Field(default_factory=Webhook)
    google_chat_config: Webhook = Field(default_factory=Webhook)
    telegram_config: Webhook = Field(default_factory=Webhook)
    opsgenie_config: Opsgenie = Field(default_factory=Opsgenie)
    email_config: Email = Field(default_factory=Email)

    def outline(self) -> dict[str, Any]:
        """The keys that were given, as `Channels`: all that is kept, since the rest holds secrets."""
        given = sorted(key for key in self.model_fields_set if key.endswith("_config"))
        outline: dict[str, Any] = {"counts": {key: getattr(self, key).count for key in given}}
        if "alert_on" in self.model_fields_set:
            outline["events"] = [kind for each in self.alert_on for kind in each.kinds]
        return outline
