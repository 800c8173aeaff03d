"""Telling of a trigger whose variables do not fit its pipeline's parameters. Its input waits meanwhile."""

import logging
from collections.abc import Iterable
from datetime import datetime

from tocsin.core import held_events, recording
from tocsin.core.context import Context
from tocsin.model.trigger import Decision, Outcome, Trigger, TriggerType
from tocsin.rules.runs.variables import FIT_AGAIN, MISMATCH, mismatch
from tocsin.rules.triggers.schedule import MAX_LATENESS
from tocsin.store import pipelines
from tocsin.store.db.database import Connection
from tocsin.store.triggers import decisions

log = logging.getLogger(__name__)

_DECISIONS_READ = 20


def review(
    context: Context, connection: Connection, name: str, own: Iterable[Trigger], now: datetime
) -> None:
    """A pipeline's triggers, once it or they have changed."""
    pipeline = pipelines.last_good(connection, name)
    for trigger in (each for each in own if each.active and each.definition):
        if reason := mismatch(pipeline, trigger.definition):
            report(context, connection, trigger, reason, now)
            continue
        if pipeline.parameters and _reported(connection, trigger):
            # Also so that the same fault, should it return, is alerted anew.
            recording.record(context, connection, trigger, Decision(Outcome.WAITING, FIT_AGAIN), now)
        if trigger.definition and trigger.definition.type is TriggerType.EVENT:
            held_events.start_kept(context, connection, trigger, now)


def report(context: Context, connection: Connection, trigger: Trigger, reason: str, now: datetime) -> None:
    """Once, for as long as it lasts."""
    if not _reported(connection, trigger).endswith(reason):
        log.error("Trigger %s: %s", trigger.label, reason)
        recording.record(context, connection, trigger, Decision(Outcome.ERROR, reason), now)


def cause_of_delay(connection: Connection, trigger: Trigger) -> str | None:
    """If this is what has put off its next slot. It reads nothing for a trigger that is due on its slot."""
    is_put_off = trigger.next_at and trigger.due_at and trigger.due_at - trigger.next_at > MAX_LATENESS
    latest = decisions.latest_decision(connection, trigger.id) if is_put_off else None
    has_waited = latest and latest.reason.startswith((MISMATCH, FIT_AGAIN))
    return "its variables did not fit the pipeline's parameters" if has_waited else None


def _reported(connection: Connection, trigger: Trigger) -> str:
    """The mismatch on record, unless it has ended since. Other decisions may have come after it."""
    for decision in decisions.page(connection, trigger.id, None, _DECISIONS_READ):
        if MISMATCH in decision.reason:
            return decision.reason
        if decision.outcome is Outcome.FIRED or decision.reason == FIT_AGAIN:
            break
    return ""
