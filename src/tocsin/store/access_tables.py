"""The part of the declared schema that holds users, their credentials and grants, and the audit log."""

from sqlalchemy import JSON, Boolean, Column, Index, Table, Text

from tocsin.model.access import GrantSource, Level, Subject, UserKind
from tocsin.store.columns import Instant, Word
from tocsin.store.tables import Id, metadata

users = Table(
    "users",
    metadata,
    Column("name", Text, primary_key=True),
    Column("kind", Word(UserKind), nullable=False),
    Column("admin", Boolean, nullable=False),
    Column("password_hash", Text),
    Column("created_at", Instant, nullable=False),
)

tokens = Table(
    "tokens",
    metadata,
    Column("id", Id, primary_key=True),
    Column("principal", Text, nullable=False),
    Column("digest", Text, nullable=False),
    Column("comment", Text),
    Column("created_at", Instant, nullable=False),
    Column("expires_at", Instant),
    Index("tokens_by_digest", "digest", unique=True),
    sqlite_autoincrement=True,
)

# A principal is no foreign key: the built-in admin has no row, and a file may name one who has none yet.
sessions = Table(
    "sessions",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("principal", Text, nullable=False),
    Column("expires_at", Instant, nullable=False),
    Index("sessions_by_principal", "principal", "expires_at"),
)

grants = Table(
    "grants",
    metadata,
    Column("principal", Text, primary_key=True),
    Column("pipeline", Text, primary_key=True),
    Column("source", Word(GrantSource), primary_key=True),
    Column("level", Word(Level), nullable=False),
    Index("grants_by_pipeline", "pipeline"),
)

audit = Table(
    "audit",
    metadata,
    Column("id", Id, primary_key=True),
    Column("at", Instant, nullable=False),
    Column("actor", Text, nullable=False),
    Column("subject", Word(Subject), nullable=False),
    Column("action", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("pipeline", Text),
    Column("trigger_id", Id),
    Column("changes", JSON, nullable=False),
    Index("audit_by_pipeline", "pipeline", "id"),
    Index("audit_by_trigger", "trigger_id", "id"),
    sqlite_autoincrement=True,
)
