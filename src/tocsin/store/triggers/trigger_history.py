"""How one trigger stood at a moment. Each answer costs the same however long its history is."""

from bisect import bisect_right
from datetime import datetime

from sqlalchemy import Connection, bindparam, select

from tocsin.model.access import AuditEntry
from tocsin.store.db.sql import fetch, fetch_one
from tocsin.store.schema.access_tables import audit
from tocsin.store.schema.tables import decisions
from tocsin.store.triggers.decisions import DecisionRow

_d = decisions.c
_OF_TRIGGER = select(decisions).where(_d.trigger_id == bindparam("trigger_id"))
_UP_TO = _OF_TRIGGER.where(_d.id <= bindparam("id")).order_by(_d.id.desc()).limit(1)
_FROM = _OF_TRIGGER.where(_d.id >= bindparam("id")).order_by(_d.id).limit(50)
_GREATEST_ID = 2**63 - 1


def latest_decision(connection: Connection, trigger_id: int, up_to: int = _GREATEST_ID) -> DecisionRow | None:
    return fetch_one(connection, DecisionRow, _UP_TO, {"trigger_id": trigger_id, "id": up_to})


def decisions_around(
    connection: Connection, trigger_id: int, moment: datetime
) -> tuple[DecisionRow | None, list[DecisionRow]]:
    """The last that was first made by then, and the next few."""

    def is_later(row_id: int) -> bool:
        row = latest_decision(connection, trigger_id, row_id)
        return row is not None and row.first_at > moment

    # Ids rise with time, so halving them spares every firing an index on the time.
    last = latest_decision(connection, trigger_id)
    first_later = bisect_right(range(last.id + 1 if last else 0), False, key=is_later)
    return (
        latest_decision(connection, trigger_id, first_later - 1),
        fetch(connection, DecisionRow, _FROM, {"trigger_id": trigger_id, "id": first_later}),
    )


def changes_since(connection: Connection, trigger_id: int, moment: datetime) -> list[AuditEntry]:
    """Oldest first, less its creation."""
    query = select(audit).where(
        audit.c.trigger_id == trigger_id, audit.c.at >= moment, audit.c.action != "created"
    )
    return fetch(connection, AuditEntry, query.order_by(audit.c.id))


def last_switch(connection: Connection, trigger_id: int, moment: datetime) -> AuditEntry | None:
    """What had last turned it on or off by then. Its creation counts."""
    query = select(audit).where(
        audit.c.trigger_id == trigger_id,
        audit.c.at <= moment,
        audit.c.action.contains("abled") | (audit.c.action == "created"),
    )
    return fetch_one(connection, AuditEntry, query.order_by(audit.c.id.desc()).limit(1))
