"""The part of the declared schema that holds users, their credentials and grants, and the audit log."""

from sqlalchemy import JSON, Boolean, Column, Index, Table, Text

from tocsin.model.access import GrantSource, Level, Subject, UserKind
from tocsin.store.schema.columns import Id, Instant, Word, metadata, numbered, partial_index, required

users = Table(
    "users",
    metadata,
    Column("name", Text, primary_key=True),
    required("kind", Word(UserKind)),
    required("admin", Boolean),
    Column("password_hash", Text),
    required("created_at", Instant),
)

tokens = numbered(
    "tokens",
    required("principal", Text),
    required("digest", Text),
    Column("comment", Text),
    required("created_at", Instant),
    Column("expires_at", Instant),
    Index("tokens_by_digest", "digest", unique=True),
)

# A principal is no foreign key: the built-in admin has no row, and a file may name one who has none yet.
sessions = Table(
    "sessions",
    metadata,
    Column("digest", Text, primary_key=True),
    required("principal", Text),
    required("expires_at", Instant),
    Index("sessions_by_principal", "principal", "expires_at"),
)

grants = Table(
    "grants",
    metadata,
    Column("principal", Text, primary_key=True),
    Column("pipeline", Text, primary_key=True),
    Column("source", Word(GrantSource), primary_key=True),
    required("level", Word(Level)),
    Index("grants_by_pipeline", "pipeline"),
)

audit = numbered(
    "audit",
    required("at", Instant),
    required("actor", Text),
    required("subject", Word(Subject)),
    required("action", Text),
    required("name", Text),
    Column("pipeline", Text),
    Column("trigger_id", Id),
    required("changes", JSON),
    Column("run_id", Id),
    Column("backfill_id", Id),
    Column("key", Text),
    Index("audit_by_pipeline", "pipeline", "id"),
    Index("audit_by_trigger", "trigger_id", "id"),
    Index("audit_by_time", "at"),
    partial_index("audit_by_run", "run_id", "id", where="run_id IS NOT NULL"),
    partial_index("audit_by_backfill", "backfill_id", "id", where="backfill_id IS NOT NULL"),
    partial_index("audit_by_key", "key", where='"key" IS NOT NULL'),
)
