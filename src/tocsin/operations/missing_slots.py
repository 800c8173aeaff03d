"""Giving up slots that have had no run, and that nobody wants run."""

from collections import Counter

from tocsin.core import audit
from tocsin.core.context import Context
from tocsin.core.trigger_changes import require_trigger
from tocsin.model.access import ADMIN, Subject
from tocsin.model.ledger import InputKind
from tocsin.model.requests import MissingSlots
from tocsin.model.status import SlotState
from tocsin.queries.status.slots import rows_between
from tocsin.rules import words
from tocsin.rules.ledger import dismissed_slot
from tocsin.rules.triggers.joining import REACH
from tocsin.rules.triggers.timetable import in_zone
from tocsin.store.inputs import ledger


def dismiss(
    context: Context, trigger_id: int, wanted: MissingSlots, actor: str = ADMIN
) -> Counter[InputKind]:
    """A run that comes for such a slot all the same, even meanwhile, decides its state."""
    now, since, until = context.clock(), wanted.since, wanted.until
    with context.db.read() as connection:
        trigger = require_trigger(connection, trigger_id)
        span = (
            in_zone(since, "UTC") - REACH,
            in_zone(until, "UTC") + REACH,
        )  # A follower's zone is its upstream's.
        rows = rows_between(connection, *span, now, [trigger.pipeline])
    missing = [
        date
        for row in rows
        if row.trigger and row.trigger.id == trigger.id
        for date in (slot.date for slot in row.slots if slot.state is SlotState.MISSING)
        if in_zone(since, date.zone) <= date.execution_date <= in_zone(until, date.zone)
    ]
    with context.db.write() as connection:
        trigger = require_trigger(connection, trigger_id)
        dates = [
            date for date in missing if ledger.add(connection, dismissed_slot(trigger, date, actor, now))
        ]
        if not dates:
            return Counter()
        first, last = (words.moment(date.execution_date, date.zone) for date in (dates[0], dates[-1]))
        audit.happened(
            connection,
            actor,
            Subject.TRIGGER,
            "slots dismissed",
            trigger.name,
            now,
            new={"slots": len(dates), "first": first, "last": last},
            pipeline=trigger.pipeline,
        )
    return Counter({InputKind.SLOT: len(dates)})
