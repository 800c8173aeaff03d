"""Recording decisions, inside a caller's transaction."""

from collections.abc import Sequence
from datetime import datetime

from tocsin.core.alert_outbox import raise_alert, raise_alerts
from tocsin.core.context import Context
from tocsin.model.trigger import Decision, Trigger
from tocsin.rules import alerts as alert_rules
from tocsin.store.db.database import Connection, after_commit
from tocsin.store.triggers import decisions

# More than there are reasons that a stranger can cause, so that taking turns among them adds no rows.
_SHARED_ROWS = 20


def record(
    context: Context,
    connection: Connection,
    trigger: Trigger,
    decision: Decision,
    now: datetime,
    from_anyone: bool = False,
    is_alerted_already: bool = False,
) -> None:
    """Keep and count a decision, and alert if it is of a kind that calls for that."""
    decision_id = decisions.record(connection, trigger.id, decision, now, _SHARED_ROWS if from_anyone else 1)
    after_commit(connection, lambda: context.meter.decided(trigger.pipeline, decision))
    if not is_alerted_already and (alert := alert_rules.about_decision(trigger, decision, decision_id)):
        raise_alert(context, connection, alert, now)


def record_all(
    context: Context, connection: Connection, made: Sequence[tuple[Trigger, Decision]], now: datetime
) -> None:
    """Like `record` for each in turn."""
    ids = decisions.record_all(connection, [(trigger.id, decision) for trigger, decision in made], now)
    counted = [(trigger.pipeline, decision) for trigger, decision in made]

    def count() -> None:
        for pipeline, decision in counted:
            context.meter.decided(pipeline, decision)

    after_commit(connection, count)
    about = (alert_rules.about_decision(*each, row_id) for each, row_id in zip(made, ids, strict=True))
    if raised := list(filter(None, about)):
        raise_alerts(context, connection, raised, now)
