"""Recording decisions, inside a caller's transaction."""

from collections.abc import Sequence
from datetime import datetime

from tocsin.core.alert_outbox import raise_alerts
from tocsin.core.context import Context
from tocsin.model.trigger import Decision, Outcome, Trigger
from tocsin.rules.alerts import about_decision
from tocsin.store.db.database import Connection, after_commit
from tocsin.store.triggers import decisions, triggers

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
    if decision.outcome is not Outcome.FIRED:  # It may add to the count of an earlier one.
        triggers.lock(connection, [trigger.id])
    reach = _SHARED_ROWS if from_anyone else 1
    record_all(context, connection, [(trigger, decision)], now, reach, not is_alerted_already)


def record_all(
    context: Context,
    connection: Connection,
    made: Sequence[tuple[Trigger, Decision]],
    now: datetime,
    reach: int = 1,
    alerts: bool = True,
) -> None:
    """Keep and count the decisions of locked triggers, and alert for those of a kind that calls for it."""
    ids = decisions.record(connection, [(trigger.id, decision) for trigger, decision in made], now, reach)

    def count() -> None:
        for trigger, decision in made:
            context.meter.decided(trigger.pipeline, decision)

    after_commit(connection, count)
    about = (about_decision(*each, row_id) for each, row_id in zip(made, ids, strict=True))
    if alerts and (raised := list(filter(None, about))):
        raise_alerts(context, connection, raised, now)
