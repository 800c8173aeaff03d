"""A rig's outbox, emptied in the test's own thread."""

from tocsin.engine.alerts.sender import AlertSender
from tocsin.store import alerts


def deliveries(rig):
    """Oldest first."""
    ids = [each.id for each in rig.alerts()]
    with rig.context.db.read() as connection:
        return sorted(alerts.deliveries_of(connection, ids), key=lambda each: each.alert_id)


def deliver(rig):
    """Try all that is due, and return the errors."""
    with rig.context.db.read() as connection:
        due = alerts.next_due(connection)
    for destination in due:
        while AlertSender(rig.context).deliver_next(destination, rig.now):
            pass
    return [each.error for each in deliveries(rig) if each.error]


def fail(rig, pipeline="etl", error="boom"):
    rig.finish(rig.start_run(pipeline), error=error)
