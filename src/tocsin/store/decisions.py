"""What triggers decided, and why."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, bindparam, select

from tocsin.model.trigger import Decision, Outcome
from tocsin.store.rows import fetch, newest_first
from tocsin.store.schema.tables import decisions

_c = decisions.c
_INSERT = decisions.insert().returning(_c.id)
_LATEST = (
    select(decisions)
    .where(_c.trigger_id == bindparam("trigger_id"))
    .order_by(_c.id.desc())
    .limit(bindparam("limit"))
)


@dataclass(frozen=True, kw_only=True)
class DecisionRow(Decision):
    id: int
    trigger_id: int
    first_at: datetime
    last_at: datetime


def record(connection: Connection, trigger_id: int, decision: Decision, now: datetime, reach: int = 1) -> int:
    """Returns the id of its row, which it shares with an equal decision among the last `reach`."""
    if decision.outcome is not Outcome.FIRED:
        recent = fetch(connection, DecisionRow, _LATEST, {"trigger_id": trigger_id, "limit": reach})
        equal = (row for row in recent if (row.outcome, row.reason) == (decision.outcome, decision.reason))
        if latest := next(equal, None):
            # Waiting is a state: noticing it again is not another slot.
            count = latest.count + (0 if decision.outcome is Outcome.WAITING else decision.count)
            values = {"count": count, "last_slot": decision.last_slot or latest.last_slot, "last_at": now}
            connection.execute(decisions.update().where(_c.id == latest.id), values)
            return latest.id
    values = {**vars(decision), "trigger_id": trigger_id, "first_at": now, "last_at": now}
    return int(connection.execute(_INSERT, values).scalar_one())


def page(connection: Connection, trigger_id: int, before: int | None, limit: int) -> list[DecisionRow]:
    query = select(decisions).where(_c.trigger_id == trigger_id)
    return fetch(connection, DecisionRow, newest_first(query, _c.id, before, limit))
