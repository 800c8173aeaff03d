"""Sending a message to a channel of a `notification_config`, in the form that its service takes.

Such a webhook may be on any host, which Apprise's URLs for these services do not allow.
Its address is a secret, so no error here repeats one.
"""

import html
import json
import smtplib
import ssl
from collections.abc import Callable
from dataclasses import replace
from email.message import EmailMessage
from email.utils import getaddresses
from typing import Any

import httpx

from tocsin.core.alert_destinations import Channel, digest_of
from tocsin.engine.alerts.notifier import TIMEOUT_SECONDS, redirected, refused
from tocsin.model.mage_notifications import Email, NotificationConfig, Opsgenie
from tocsin.rules.messages import Message, fitted, size


def send(config: NotificationConfig, channel: Channel, message: Message, reached: set[str]) -> str | None:
    """Returns why it was not delivered, or None."""
    settings = getattr(config, channel.key, None)
    if channel.position >= getattr(settings, "count", 0):
        return f"{channel.key} no longer has that address"
    try:
        if isinstance(settings, Email):
            return _mail(settings, _in_detail(message), reached)
        if isinstance(settings, Opsgenie):
            fields = settings.model_dump(include={"priority", "responders", "tags", "details"})
            text = _within(15_000, _in_detail(message), lambda _, body: body)
            body = {"message": message.title[:130], "description": text} | fields
            return _post(str(settings.url), body, {"Authorization": f"GenieKey {settings.api_key}"})
        return _post(getattr(config, channel.key).webhook_url[channel.position], _body(channel.key, message))
    except (httpx.HTTPError, httpx.InvalidURL, OSError, ValueError) as error:
        return f"{type(error).__name__} {getattr(error, 'smtp_code', '')}".strip()


def _body(key: str, message: Message) -> dict[str, Any]:
    """Text is cut to what each service accepts, and escaped so that an error cannot mention or link."""
    title = message.title
    if key == "slack_config":
        text = _within(3000, _in_detail(message), lambda _, body: _escaped(body.replace("\\n", "\n")))
        header = {"type": "header", "text": {"type": "plain_text", "text": title[:150]}}
        section = {"type": "section", "text": {"type": "mrkdwn", "text": text}}
        return {"text": _escaped(title[:1000]), "blocks": [header, section]}
    message = replace(message, title=(title := title[:200]))  # A template may put a whole error there.
    if key == "teams_config":  # It takes 28 KB in all, as JSON.
        text = fitted(message, lambda _, body: len(json.dumps(body)) <= 20_000)[1]
        return {"summary": title, "sections": [{"activityTitle": title, "activitySubtitle": text}]}
    if key == "discord_config":
        return {"content": _within(2000, message, "**{}**\n{}".format), "allowed_mentions": {"parse": []}}
    if key == "telegram_config":
        text = _within(4096, message, lambda *parts: "<b>{}</b>\n\n{}".format(*map(_escaped, parts)))
        return {"text": text, "parse_mode": "HTML"}
    return {"text": _within(4000, message, "*{}*\n{}".format)}


def _within(limit: int, message: Message, laid_out: Callable[[str, str], str]) -> str:
    return laid_out(*fitted(message, lambda title, body: size(laid_out(title, body)) <= limit))


def _in_detail(message: Message) -> Message:
    return replace(message, body=message.details or message.body)


def _escaped(text: str) -> str:
    return html.escape(text, quote=False)


def _post(url: str, body: dict[str, Any], headers: dict[str, str] | None = None) -> str | None:
    answer = httpx.post(url, json=body, headers=headers, timeout=TIMEOUT_SECONDS)
    if answer.is_redirect:
        return redirected(answer.status_code)
    return None if answer.is_success else f"the answer was {answer.status_code} {answer.reason_phrase}"


def _mail(settings: Email, message: Message, reached: set[str]) -> str | None:
    everyone = dict.fromkeys(address for _, address in getaddresses(settings.to_emails))
    if not (waiting := [each for each in everyone if digest_of(each) not in reached]):
        return None
    mail = EmailMessage()
    mail["Subject"] = " ".join(message.title.split())
    mail["From"] = settings.smtp_mail_from or settings.smtp_user or "tocsin"
    mail["To"] = ", ".join(settings.to_emails)
    mail.set_content(message.body)
    address = str(settings.smtp_host), settings.smtp_port
    with (
        smtplib.SMTP_SSL(*address, timeout=TIMEOUT_SECONDS, context=ssl.create_default_context())
        if settings.smtp_ssl
        else smtplib.SMTP(*address, timeout=TIMEOUT_SECONDS)
    ) as server:
        if settings.smtp_user and settings.smtp_password:
            if not settings.smtp_ssl:
                server.starttls(context=ssl.create_default_context())
            server.login(settings.smtp_user, settings.smtp_password)
        try:
            left_out = list(server.send_message(mail, to_addrs=waiting))
        except smtplib.SMTPRecipientsRefused:
            left_out = waiting
        reached.update(digest_of(each) for each in waiting if each not in left_out)
    return refused(left_out, everyone) if left_out else None
