"""Writing the audit log, inside the transaction of the change that it tells of."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from tocsin.model.access import AuditEntry, Subject
from tocsin.model.ledger import InputKind
from tocsin.model.trigger import Trigger
from tocsin.rules.access.audit import differences, trigger_change
from tocsin.store.access import audit
from tocsin.store.db.database import Connection


def happened(
    connection: Connection,
    actor: str,
    subject: Subject,
    action: str,
    name: str,
    now: datetime,
    *,
    old: Mapping[str, Any] | None = None,
    new: Mapping[str, Any] | None = None,
    pipeline: str | None = None,
) -> None:
    """Of the `old` and `new` keys, those that differ are kept."""
    changes = differences(old or {}, new or {})
    entry = AuditEntry(
        at=now, actor=actor, subject=subject, action=action, name=name, pipeline=pipeline, changes=changes
    )
    audit.insert(connection, entry)


def dismissed(
    connection: Connection,
    actor: str,
    subject: Subject,
    name: str,
    pipeline: str,
    counts: Mapping[InputKind, int],
    now: datetime,
) -> None:
    if counts:
        old = {kind.value: count for kind, count in counts.items()}
        happened(connection, actor, subject, "input dismissed", name, now, old=old, pipeline=pipeline)


def trigger_changed(
    connection: Connection, actor: str, before: Trigger | None, after: Trigger | None, now: datetime
) -> None:
    """Without `before` it was created, and without `after` deleted. Give `after` as stored, with its id."""
    trigger = after or before
    if trigger is None or (change := trigger_change(before, after)) is None:
        return
    entry = AuditEntry(
        at=now,
        actor=actor,
        subject=Subject.TRIGGER,
        action=change[0],
        name=trigger.name,
        pipeline=trigger.pipeline,
        trigger_id=trigger.id,
        changes=change[1],
    )
    audit.insert(connection, entry)
