"""The declared schema. Any change here needs a migration that arrives at it."""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Float,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    text,
)

from tocsin.model.alert import AlertKind, DeliveryStatus
from tocsin.model.backfill import BackfillRequest
from tocsin.model.run import BlockStatus, Origin, RunStatus
from tocsin.model.trigger import Flag, Outcome, TimeoutStatus, TriggerDefinition, TriggerType
from tocsin.store.columns import Instant, Word, Written

metadata = MetaData(naming_convention={"fk": "%(table_name)s_%(column_0_name)s_fkey"})

# SQLite numbers rows by itself only in a column that is called INTEGER, which holds 64 bits there.
Id = BigInteger().with_variant(Integer, "sqlite")


def _required(name: str, *details: Any) -> Column[Any]:
    return Column(name, *details, nullable=False)


def _index(name: str, *columns: str, where: str, unique: bool = False) -> Index:
    return Index(name, *columns, unique=unique, sqlite_where=text(where), postgresql_where=text(where))


def _numbered(name: str, *parts: Any) -> Table:
    """A table whose ids are never used twice: they stand in URLs and folder names."""
    return Table(name, metadata, Column("id", Id, primary_key=True), *parts, sqlite_autoincrement=True)


facts = Table("facts", metadata, Column("name", Text, primary_key=True), _required("value", Text))

graphs = Table("graphs", metadata, Column("id", Text, primary_key=True), _required("definition", Text))

pipelines = Table(
    "pipelines",
    metadata,
    Column("name", Text, primary_key=True),
    Column("graph_id", Text, ForeignKey("graphs.id")),
    Column("error", Text),
    _required("problems", JSON),
)

triggers = _numbered(
    "triggers",
    _required("version", Integer),
    _required("pipeline", Text),
    _required("name", Text),
    _required("token", Text),
    _required("created_at", Instant),
    Column("definition", Written(TriggerDefinition)),
    Column("error", Text),
    Column("flag", Word(Flag)),
    _required("in_code", Boolean),
    Column("file_token_digest", Text),
    _required("enabled", Boolean),
    Column("first_enabled_at", Instant),
    Column("cursor", Instant),
    Column("next_at", Instant),
    Column("due_at", Instant),
    _required("spent", Boolean),
    _required("failures", Integer),
    Column("deleted_at", Instant),
    # Copied out of the definition, for filtering.
    Column("type", Word(TriggerType)),
    Column("frequency", Text),
    _required("tags", Text),
    _required("search_text", Text),
    _index("triggers_by_name", "pipeline", "name", where="deleted_at IS NULL", unique=True),
    _index("triggers_due", "due_at", where="due_at IS NOT NULL"),
)

backfills = _numbered(
    "backfills",
    _required("pipeline", Text),
    _required("request", Written(BackfillRequest)),
    Column("definition", Written(TriggerDefinition)),
    _required("anchor", Instant),
    _required("status", Word(RunStatus)),
    Column("reason", Text),
    _required("total", BigInteger),
    _required("already_done", BigInteger),
    _required("cursor", Instant),
    Column("retry_after_run", Id),
    Column("retry_until_run", Id),
    _required("created_at", Instant),
    Column("finished_at", Instant),
    Index("backfills_by_status", "status"),
)

runs = _numbered(
    "runs",
    _required("pipeline", Text),
    _required("graph_id", Text, ForeignKey("graphs.id")),
    _required("origin", Word(Origin)),
    _required("lane", Text),
    Column("key", Text),
    _required("status", Word(RunStatus)),
    Column("reason", Text),
    Column("trigger_id", Id, ForeignKey("triggers.id")),
    Column("trigger_name", Text),
    Column("backfill_id", Id, ForeignKey("backfills.id")),
    Column("parent_run_id", Id),
    Column("parent_block", Text),
    _required("execution_date", Instant),
    Column("previous_slot", Instant),
    Column("next_slot", Instant),
    _required("variables", JSON),
    _required("event", JSON),
    _required("allow_blocks_to_fail", Boolean),
    Column("timeout", Float),
    _required("timeout_status", Word(TimeoutStatus)),
    _required("timed_out", Boolean),
    Column("sla_at", Instant),
    _required("sla_missed", Boolean),
    _required("retries", Integer),
    Column("stop_status", Word(RunStatus)),
    Column("owner", Text),
    Column("lease_until", Instant),
    _required("created_at", Instant),
    Column("started_at", Instant),
    Column("finished_at", Instant),
    _index("runs_once", "lane", "origin", "key", where='"key" IS NOT NULL', unique=True),
    Index("runs_by_status", "status", "id"),
    Index("runs_by_lane_status", "lane", "status", "id"),
    Index("runs_by_pipeline_status", "pipeline", "status", "id"),
    Index("runs_by_pipeline", "pipeline", "id"),
    Index("runs_by_date", "pipeline", "execution_date"),
    _index("runs_by_trigger", "trigger_id", "id", where="trigger_id IS NOT NULL"),
    _index("runs_by_backfill", "backfill_id", "id", where="backfill_id IS NOT NULL"),
    _index("runs_by_parent", "parent_run_id", "id", where="parent_run_id IS NOT NULL"),
    _index("runs_by_sla", "sla_at", where="sla_at IS NOT NULL"),
)

attempts = Table(
    "attempts",
    metadata,
    Column("run_id", Id, ForeignKey("runs.id"), primary_key=True),
    Column("block", Text, primary_key=True),
    Column("number", Integer, primary_key=True),
    _required("status", Word(BlockStatus)),
    _required("started_at", Instant),
    Column("finished_at", Instant),
    Column("error", Text),
    Column("output", LargeBinary),
    _required("superseded", Boolean),
)

decisions = _numbered(
    "decisions",
    _required("trigger_id", Id, ForeignKey("triggers.id")),
    _required("outcome", Word(Outcome)),
    _required("reason", Text),
    _required("count", BigInteger),
    Column("first_slot", Instant),
    Column("last_slot", Instant),
    Column("run_id", Id),
    _required("first_at", Instant),
    _required("last_at", Instant),
    Index("decisions_by_trigger", "trigger_id", "id"),
)

alerts = _numbered(
    "alerts",
    _required("kind", Word(AlertKind)),
    _required("key", Text),
    _required("pipeline", Text),
    _required("title", Text),
    _required("cause", Text),
    Column("run_id", Id),
    Column("trigger_id", Id),
    _required("created_at", Instant),
    Index("alerts_once", "key", unique=True),
)

deliveries = Table(
    "deliveries",
    metadata,
    Column("alert_id", Id, ForeignKey("alerts.id"), primary_key=True),
    Column("destination", Text, primary_key=True),  # A digest: the URL itself is a secret.
    _required("status", Word(DeliveryStatus)),
    _required("failures", Integer),
    Column("error", Text),
    Column("due_at", Instant),
    _index("deliveries_due", "destination", "due_at", where="due_at IS NOT NULL"),
)
