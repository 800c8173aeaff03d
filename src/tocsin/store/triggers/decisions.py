"""What triggers decided and why, and how one stood at a moment, at a cost that does not grow with history."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, bindparam, func, select

from tocsin.model.access import AuditEntry
from tocsin.model.trigger import Decision, Outcome
from tocsin.store.db import bulk
from tocsin.store.db.sql import fetch, fetch_one, newest_first
from tocsin.store.schema.access_tables import audit
from tocsin.store.schema.tables import decisions, triggers

_c = decisions.c
_LAST_ID = select(func.max(_c.id)).where(_c.trigger_id == triggers.c.id).correlate(triggers).scalar_subquery()
_LAST_OF_EACH = select(decisions).where(
    _c.id.in_(select(_LAST_ID).where(triggers.c.id.in_(bindparam("ids"))))
)
_LATEST = (
    select(decisions).where(_c.trigger_id == bindparam("id")).order_by(_c.id.desc()).limit(bindparam("reach"))
)

_d = decisions.c
_OF_TRIGGER = select(decisions).where(_d.trigger_id == bindparam("trigger_id"))
_UP_TO = _OF_TRIGGER.where(_d.id <= bindparam("id")).order_by(_d.id.desc()).limit(1)
_FROM = _OF_TRIGGER.where(_d.id >= bindparam("id")).order_by(_d.id).limit(50)
_GREATEST_ID = 2**63 - 1


@dataclass(frozen=True, kw_only=True)
class DecisionRow(Decision):
    id: int
    trigger_id: int
    first_at: datetime
    last_at: datetime


def record(
    connection: Connection, made: Sequence[tuple[int, Decision]], now: datetime, reach: int = 1
) -> list[int]:
    """Each for a trigger's id. Gives the ids of their rows: one is shared with an equal decision before it.

    That is the last of its trigger, which must be locked. For one trigger, it may be any of the last `reach`.
    """
    latest: dict[int, list[dict[str, Any]]] = defaultdict(list)
    if may_repeat := [trigger_id for trigger_id, decision in made if decision.outcome is not Outcome.FIRED]:
        values = {"ids": may_repeat, "id": may_repeat[0], "reach": reach}
        for stored in connection.execute(_LAST_OF_EACH if reach == 1 else _LATEST, values).mappings():
            latest[stored["trigger_id"]].insert(0, dict(stored))
    rows, new, changed = [], [], {}
    for trigger_id, decision in made:
        for row in reversed(latest[trigger_id][-reach:]):
            if changes := _repeated(row, decision, now):
                row.update(changes)
                if "id" in row:
                    changed[row["id"]] = row
                break
        else:
            latest[trigger_id].append(row := _new_row(trigger_id, decision, now))
            new.append(row)
        rows.append(row)
    if changed:
        bulk.update(connection, decisions, list(changed.values()), ("count", "last_slot", "last_at"))
    if new:
        ids = sorted(each.id for each in bulk.insert_new(connection, decisions, new))
        for row, row_id in zip(new, ids, strict=True):
            row["id"] = row_id
    return [row["id"] for row in rows]


def page(connection: Connection, trigger_id: int, before: int | None, limit: int) -> list[DecisionRow]:
    query = select(decisions).where(_c.trigger_id == trigger_id)
    return fetch(connection, DecisionRow, newest_first(query, _c.id, before, limit))


def _new_row(trigger_id: int, decision: Decision, now: datetime) -> dict[str, Any]:
    return {**vars(decision), "trigger_id": trigger_id, "first_at": now, "last_at": now}


def _repeated(row: Mapping[Any, Any], decision: Decision, now: datetime) -> dict[str, Any] | None:
    """What changes in the row, if the decision shares it."""
    outcome = decision.outcome
    if outcome is Outcome.FIRED or (row["outcome"], row["reason"]) != (outcome, decision.reason):
        return None
    # Waiting is a state: noticing it again is not another slot.
    count = row["count"] + (0 if outcome is Outcome.WAITING else decision.count)
    return {"count": count, "last_slot": decision.last_slot or row["last_slot"], "last_at": now}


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
