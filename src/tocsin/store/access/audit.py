"""The audit log. Entries are never changed, and only retention removes them."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from sqlalchemy import Connection, bindparam, func, select

from tocsin.model.access import AuditEntry, Subject
from tocsin.store.access.grants import seen_by
from tocsin.store.db.sql import fetch, newest_first, without_id
from tocsin.store.schema.access_tables import audit

_c = audit.c
_INSERT = audit.insert()
_OF_PIPELINES = (Subject.TRIGGER, Subject.RUN, Subject.BACKFILL)
_BY_KEY = select(audit).where(_c.key == bindparam("key"), _c.actor == bindparam("actor")).order_by(_c.id)
_OF_RUNS = select(audit).where(_c.run_id.in_(bindparam("ids")))
_OF_BACKFILLS = select(audit).where(_c.backfill_id.in_(bindparam("ids")))


@dataclass(frozen=True, kw_only=True)
class AuditFilter:
    pipeline: str | None = None
    trigger_id: int | None = None
    run_id: int | None = None
    backfill_id: int | None = None
    actor: str | None = None  # In any letter case.
    subject: Subject | None = None


def insert(connection: Connection, entry: AuditEntry) -> None:
    connection.execute(_INSERT, without_id(entry))


def matching(
    connection: Connection, wanted: AuditFilter, before: int | None, limit: int, viewer: str | None = None
) -> list[AuditEntry]:
    """A `viewer` gets only the entries about the triggers, runs and backfills of their pipelines."""
    exact = vars(replace(wanted, actor=None))
    query = select(audit).where(*(_c[name] == value for name, value in exact.items() if value is not None))
    if wanted.actor is not None:
        query = query.where(func.lower(_c.actor) == wanted.actor.strip().lower())
    if viewer is not None:
        query = query.where(_c.subject.in_(_OF_PIPELINES), seen_by(viewer, _c.pipeline))
    return fetch(connection, AuditEntry, newest_first(query, _c.id, before, limit))


def about(
    connection: Connection, run_ids: Collection[int], backfill_ids: Collection[int]
) -> list[AuditEntry]:
    """Oldest first."""
    found = [
        entry
        for query, ids in ((_OF_RUNS, run_ids), (_OF_BACKFILLS, backfill_ids))
        if ids
        for entry in fetch(connection, AuditEntry, query, {"ids": list(ids)})
    ]
    return sorted(found, key=lambda entry: (entry.at, entry.id))


def by_key(connection: Connection, actor: str, key: str | None) -> list[AuditEntry]:
    """What that principal's request with this idempotency key did, if it came before."""
    return fetch(connection, AuditEntry, _BY_KEY, {"key": key, "actor": actor}) if key else []
