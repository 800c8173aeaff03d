"""Writing the audit log, inside the transaction of the change that it tells of."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from tocsin.model.access import Action, AuditEntry, Subject
from tocsin.model.backfill import Backfill
from tocsin.model.ledger import InputKind
from tocsin.model.run import Run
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
    **references: Any,
) -> None:
    """Of the `old` and `new` keys, those that differ are kept. `references` are the entry's ids and key."""
    changes = differences(old or {}, new or {})
    entry = AuditEntry(
        at=now,
        actor=actor,
        subject=subject,
        action=action,
        name=name,
        pipeline=pipeline,
        changes=changes,
        **references,
    )
    audit.insert(connection, entry)


def about_run(
    connection: Connection,
    actor: str,
    action: Action,
    run: Run,
    now: datetime,
    *,
    key: str | None = None,
    **details: Any,
) -> None:
    """The run shows it too, among its `actions`. Details that are None are left out."""
    references: dict[str, Any] = {"pipeline": run.pipeline, "run_id": run.id, "key": key}
    happened(connection, actor, Subject.RUN, action, str(run.id), now, new=details, **references)


def about_backfill(
    connection: Connection,
    actor: str,
    action: Action,
    backfill: Backfill,
    now: datetime,
    *,
    key: str | None = None,
    **details: Any,
) -> None:
    """Each of its runs shows it too, so they need no entries of their own."""
    references: dict[str, Any] = {"pipeline": backfill.pipeline, "backfill_id": backfill.id, "key": key}
    happened(connection, actor, Subject.BACKFILL, action, str(backfill.id), now, new=details, **references)


def scoped(key: str | None, *scope: object) -> str | None:
    """An idempotency key counts for one action on one thing."""
    return "/".join(map(str, (*scope, key))) if key else None


def done_before(connection: Connection, actor: str, key: str | None) -> list[AuditEntry]:
    """What this principal's request with that `scoped` key did, if it came before. Ask in `db.write()`."""
    return audit.by_key(connection, actor, key)


def dismissed(
    connection: Connection,
    actor: str,
    subject: Subject,
    name: str,
    pipeline: str,
    counts: Mapping[InputKind, int],
    now: datetime,
    files: Sequence[str] | None = None,
) -> None:
    if counts:
        old = {"files": list(files)} if files else {kind.value: count for kind, count in counts.items()}
        run_id = int(name) if subject is Subject.RUN else None
        happened(
            connection, actor, subject, Action.DISMISSED, name, now, old=old, pipeline=pipeline, run_id=run_id
        )


def trigger_changed(
    connection: Connection,
    actor: str,
    before: Trigger | None,
    after: Trigger | None,
    now: datetime,
    key: str | None = None,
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
        key=key,
    )
    audit.insert(connection, entry)
