"""The audit log. Entries are never changed, and only retention removes them."""

from dataclasses import dataclass

from sqlalchemy import Connection, select

from tocsin.model.access import AuditEntry, Subject
from tocsin.store.access.grants import seen_by
from tocsin.store.db.sql import fetch, newest_first, without_id
from tocsin.store.schema.access_tables import audit

_c = audit.c
_INSERT = audit.insert()


@dataclass(frozen=True, kw_only=True)
class AuditFilter:
    pipeline: str | None = None
    trigger_id: int | None = None
    actor: str | None = None
    subject: Subject | None = None


def insert(connection: Connection, entry: AuditEntry) -> None:
    connection.execute(_INSERT, without_id(entry))


def matching(
    connection: Connection, wanted: AuditFilter, before: int | None, limit: int, viewer: str | None = None
) -> list[AuditEntry]:
    """A `viewer` gets only the entries about the triggers of their pipelines."""
    query = select(audit).where(
        *(_c[name] == value for name, value in vars(wanted).items() if value is not None)
    )
    if viewer is not None:
        query = query.where(_c.subject == Subject.TRIGGER, seen_by(viewer, _c.pipeline))
    return fetch(connection, AuditEntry, newest_first(query, _c.id, before, limit))
