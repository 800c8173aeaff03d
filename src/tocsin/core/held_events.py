"""Events wait in the ledger: in a hold, just after their trigger went, or for its variables."""

import secrets
from datetime import datetime
from typing import Any

from tocsin.core import enqueue, recording
from tocsin.core.context import Context
from tocsin.model.errors import ConflictError, NotFoundError
from tocsin.model.ledger import Input, InputKind
from tocsin.model.run import Origin, RunDate
from tocsin.model.trigger import Decision, Outcome, Trigger
from tocsin.rules.runs.new import Admit, RunOrder
from tocsin.rules.runs.variables import mismatch
from tocsin.store import project_state
from tocsin.store.db.database import Connection
from tocsin.store.inputs import ledger


def order_for(
    trigger: Trigger, event: dict[str, Any], key: str | None, came_at: datetime, admit: Admit
) -> RunOrder:
    return RunOrder(
        origin=Origin.API,
        date=RunDate(came_at, trigger.zone),
        admit=admit,
        trigger=trigger,
        key=key,
        event=event,
    )


def keep(
    connection: Connection, trigger: Trigger, event: dict[str, Any], key: str | None, now: datetime
) -> None:
    """Once for each idempotency key."""
    row = Input(
        kind=InputKind.EVENT,
        pipeline=trigger.pipeline,
        trigger_id=trigger.id,
        item=key or secrets.token_hex(16),
        arrived_at=now,
        details={"event": event, "key": key},
    )
    ledger.add(connection, row)


def start_kept(context: Context, connection: Connection, trigger: Trigger, now: datetime) -> None:
    """They were accepted, so a limit makes their runs wait and skips none. An inactive trigger keeps them."""
    if not (trigger.active and (kept := ledger.pending(connection, trigger.id, InputKind.EVENT))):
        return
    if project_state.hold_reason(connection):
        return
    try:
        target = enqueue.runnable(connection, trigger.pipeline)
    except (ConflictError, NotFoundError):
        return
    if mismatch(target.pipeline, trigger.definition):
        return
    for row in kept:
        order = order_for(trigger, row.details["event"], row.details["key"], row.arrived_at, Admit.ALWAYS)
        if not ledger.take_event(connection, row):
            continue
        run, is_new = enqueue.enqueue(context, connection, trigger.pipeline, order, now)
        if is_new:
            fired = Decision(Outcome.FIRED, "an event matched its pattern, and was kept", run_id=run.id)
            recording.record(context, connection, trigger, fired, now)
