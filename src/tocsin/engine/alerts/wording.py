"""The text that leaves for a destination. After `message_for` it is only cut and escaped."""

import re
from collections.abc import Sequence
from dataclasses import replace
from urllib.parse import quote, urlencode

from tocsin.core.context import Context
from tocsin.model.alert import Alert
from tocsin.model.mage_notifications import MessageTemplate, MessageTemplates
from tocsin.model.run import BlockStatus
from tocsin.rules import messages
from tocsin.rules.messages import Message
from tocsin.runner import masking
from tocsin.store.alerts import AlertRow
from tocsin.store.runs import attempts, runs
from tocsin.store.triggers import triggers

_TRACEBACK = "Traceback (most recent call last)"
_MAX_TRACEBACK_LENGTH = 2000


def message_for(context: Context, alerts: Sequence[AlertRow], templates: MessageTemplates | None) -> Message:
    """Several alerts make a digest, and none a test. A template describes only a single alert."""
    if not alerts:
        link = context.link("/alerts")
        message = Message(
            None, "Tocsin: a test", f"Alerts can reach you here. Nothing is wrong.\n{link}", link
        )
    elif len(alerts) > 1:
        message = messages.digest(alerts, context.link(_list_of(alerts)))
    else:
        message = messages.of_alert(alerts[0], context.link(_page_of(alerts[0])))
        if templates:
            message = _by_template(context, templates.of(alerts[0].kind), alerts[0], message)
    masked = masking.known.text
    details = message.details and masked(message.details)
    return replace(message, title=masked(message.title), body=masked(message.body), details=details)


def _page_of(alert: Alert) -> str:
    """In the web UI, which asks for a login if there is none."""
    if alert.run_id:
        return f"/runs/{alert.run_id}"
    return f"/pipelines/{quote(alert.pipeline, safe='')}/triggers/{alert.trigger_id}?tab=decisions"


def _list_of(alerts: Sequence[AlertRow]) -> str:
    ids = [alert.id for alert in alerts]
    return "/alerts?" + urlencode({"kind": alerts[0].kind, "first": min(ids), "last": max(ids)})


def _by_template(context: Context, template: MessageTemplate, alert: Alert, plain: Message) -> Message:
    values = _values(context, alert, plain.link, "{stacktrace}" in template.model_dump_json())

    def filled(text: str | None) -> str:
        return re.sub(r"\{\{|\}\}|\{(\w+)\}", lambda found: _filling(found, values), text or "")

    title, body = filled(template.title) or plain.title, filled(template.summary) or plain.body
    return replace(plain, title=title, body=body, details=filled(template.details) or None)


def _filling(found: re.Match[str], values: dict[str, object]) -> str:
    """A name that is not known stays as it was written, so that a slip never costs the alert."""
    return str(values.get(found[1], found[0])) if found[1] else found[0][0]


def _values(context: Context, alert: Alert, link: str, with_traceback: bool) -> dict[str, object]:
    with context.db.read() as connection:
        run = runs.get(connection, alert.run_id, with_event=False) if alert.run_id else None
        trigger = triggers.get(connection, alert.trigger_id) if alert.trigger_id else None
        tried = attempts.of_run(connection, run.id) if run and with_traceback else []
    failed = [attempt for attempt in tried if attempt.status is BlockStatus.FAILED]
    log = context.files.read_log(failed[-1], 0, context.settings.max_log_bytes * 2) if failed else b""
    _, start, rest = log.decode(errors="replace").rpartition(_TRACEBACK)
    return {
        "error": (run and run.reason) or alert.cause.partition("\n")[0],
        "stacktrace": (start + rest)[-_MAX_TRACEBACK_LENGTH:].strip() if start else "",
        "execution_time": run.execution_date.replace(tzinfo=None) if run else "",
        "pipeline_uuid": alert.pipeline,
        "pipeline_run_url": link,
        "pipeline_schedule_id": alert.trigger_id or "",
        "pipeline_schedule_name": trigger.name if trigger else "",
        "pipeline_schedule_description": (trigger and trigger.definition and trigger.definition.description)
        or "",
    }
