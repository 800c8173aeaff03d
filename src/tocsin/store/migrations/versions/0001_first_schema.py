"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "alerts",
        sa.Column("id", _ID, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("pipeline", sa.Text(), nullable=False),
        sa.Column("title", sa.Text(), nullable=False),
        sa.Column("cause", sa.Text(), nullable=False),
        sa.Column("run_id", _ID),
        sa.Column("trigger_id", _ID),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("alerts_once", "alerts", ["key"], unique=True)
    op.create_table(
        "audit",
        sa.Column("id", _ID, nullable=False),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("pipeline", sa.Text()),
        sa.Column("trigger_id", _ID),
        sa.Column("changes", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("audit_by_pipeline", "audit", ["pipeline", "id"])
    op.create_index("audit_by_time", "audit", ["at"])
    op.create_index("audit_by_trigger", "audit", ["trigger_id", "id"])
    op.create_table(
        "backfills",
        sa.Column("id", _ID, nullable=False),
        sa.Column("pipeline", sa.Text(), nullable=False),
        sa.Column("request", sa.JSON(), nullable=False),
        sa.Column("definition", sa.JSON()),
        sa.Column("anchor", sa.BigInteger(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text()),
        sa.Column("total", sa.BigInteger(), nullable=False),
        sa.Column("already_done", sa.BigInteger(), nullable=False),
        sa.Column("cursor", sa.BigInteger(), nullable=False),
        sa.Column("retry_after_run", _ID),
        sa.Column("retry_until_run", _ID),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("finished_at", sa.BigInteger()),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("backfills_by_status", "backfills", ["status"])
    op.create_table(
        "facts",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("value", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "grants",
        sa.Column("principal", sa.Text(), nullable=False),
        sa.Column("pipeline", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("level", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("principal", "pipeline", "source"),
    )
    op.create_index("grants_by_pipeline", "grants", ["pipeline"])
    op.create_table(
        "graphs",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("definition", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "locations",
        sa.Column("id", _ID, nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("locations_by_url", "locations", ["url"], unique=True)
    op.create_table(
        "sessions",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("principal", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("digest"),
    )
    op.create_index("sessions_by_principal", "sessions", ["principal", "expires_at"])
    op.create_table(
        "tokens",
        sa.Column("id", _ID, nullable=False),
        sa.Column("principal", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("comment", sa.Text()),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("expires_at", sa.BigInteger()),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("tokens_by_digest", "tokens", ["digest"], unique=True)
    op.create_table(
        "triggers",
        sa.Column("id", _ID, nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("pipeline", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("token", sa.Text(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("definition", sa.JSON()),
        sa.Column("error", sa.Text()),
        sa.Column("flag", sa.Text()),
        sa.Column("in_code", sa.Boolean(), nullable=False),
        sa.Column("file_token_digest", sa.Text()),
        sa.Column("enabled", sa.Boolean(), nullable=False),
        sa.Column("first_enabled_at", sa.BigInteger()),
        sa.Column("cursor", sa.BigInteger()),
        sa.Column("next_at", sa.BigInteger()),
        sa.Column("due_at", sa.BigInteger()),
        sa.Column("spent", sa.Boolean(), nullable=False),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("deleted_at", sa.BigInteger()),
        sa.Column("type", sa.Text()),
        sa.Column("frequency", sa.Text()),
        sa.Column("tags", sa.Text(), nullable=False),
        sa.Column("search_text", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "triggers_by_name",
        "triggers",
        ["pipeline", "name"],
        unique=True,
        sqlite_where=sa.text("deleted_at IS NULL"),
    )
    op.create_index("triggers_due", "triggers", ["due_at"], sqlite_where=sa.text("due_at IS NOT NULL"))
    op.create_table(
        "users",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("admin", sa.Boolean(), nullable=False),
        sa.Column("password_hash", sa.Text()),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "data_states",
        sa.Column("trigger_id", _ID, nullable=False),
        sa.Column("since", sa.BigInteger(), nullable=False),
        sa.Column("error", sa.Text()),
        sa.Column("is_denied", sa.Boolean(), nullable=False),
        sa.Column("waiting_for", sa.Text()),
        sa.Column("first_change_at", sa.BigInteger()),
        sa.Column("last_change_at", sa.BigInteger()),
        sa.Column("last_run_ended_at", sa.BigInteger()),
        sa.Column("last_fired_at", sa.BigInteger()),
        sa.Column("window_began_at", sa.BigInteger()),
        sa.Column("firings_in_window", sa.Integer(), nullable=False),
        sa.Column("backoff_seconds", sa.Float(), nullable=False),
        sa.ForeignKeyConstraint(["trigger_id"], ["triggers.id"], name="data_states_trigger_id_fkey"),
        sa.PrimaryKeyConstraint("trigger_id"),
    )
    op.create_table(
        "decisions",
        sa.Column("id", _ID, nullable=False),
        sa.Column("trigger_id", _ID, nullable=False),
        sa.Column("outcome", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("count", sa.BigInteger(), nullable=False),
        sa.Column("first_slot", sa.BigInteger()),
        sa.Column("last_slot", sa.BigInteger()),
        sa.Column("run_id", _ID),
        sa.Column("first_at", sa.BigInteger(), nullable=False),
        sa.Column("last_at", sa.BigInteger(), nullable=False),
        sa.ForeignKeyConstraint(["trigger_id"], ["triggers.id"], name="decisions_trigger_id_fkey"),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("decisions_by_trigger", "decisions", ["trigger_id", "id"])
    op.create_index(
        "decisions_without_run", "decisions", ["last_slot"], sqlite_where=sa.text("run_id IS NULL")
    )
    op.create_table(
        "deliveries",
        sa.Column("alert_id", _ID, nullable=False),
        sa.Column("destination", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("error", sa.Text()),
        sa.Column("due_at", sa.BigInteger()),
        sa.ForeignKeyConstraint(["alert_id"], ["alerts.id"], name="deliveries_alert_id_fkey"),
        sa.PrimaryKeyConstraint("alert_id", "destination"),
    )
    op.create_index(
        "deliveries_due", "deliveries", ["destination", "due_at"], sqlite_where=sa.text("due_at IS NOT NULL")
    )
    op.create_table(
        "location_watches",
        sa.Column("trigger_id", _ID, nullable=False),
        sa.Column("location_id", _ID, nullable=False),
        sa.Column("since", sa.BigInteger(), nullable=False),
        sa.Column("baseline_until", sa.BigInteger()),
        sa.ForeignKeyConstraint(["location_id"], ["locations.id"], name="location_watches_location_id_fkey"),
        sa.ForeignKeyConstraint(["trigger_id"], ["triggers.id"], name="location_watches_trigger_id_fkey"),
        sa.PrimaryKeyConstraint("trigger_id"),
    )
    op.create_index("location_watches_by_location", "location_watches", ["location_id"])
    op.create_table(
        "pending_files",
        sa.Column("trigger_id", _ID, nullable=False),
        sa.Column("location_id", _ID, nullable=False),
        sa.Column("path", sa.LargeBinary(), nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("modified_ns", sa.BigInteger(), nullable=False),
        sa.Column("is_present", sa.Boolean(), nullable=False),
        sa.Column("is_released", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["location_id"], ["locations.id"], name="pending_files_location_id_fkey"),
        sa.ForeignKeyConstraint(["trigger_id"], ["triggers.id"], name="pending_files_trigger_id_fkey"),
        sa.PrimaryKeyConstraint("trigger_id", "location_id", "path"),
    )
    op.create_index("pending_files_by_path", "pending_files", ["location_id", "path"])
    op.create_index("pending_files_ready", "pending_files", ["trigger_id", "is_present", "is_released"])
    op.create_table(
        "pipelines",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("graph_id", sa.Text()),
        sa.Column("error", sa.Text()),
        sa.Column("problems", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["graph_id"], ["graphs.id"], name="pipelines_graph_id_fkey"),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "runs",
        sa.Column("id", _ID, nullable=False),
        sa.Column("pipeline", sa.Text(), nullable=False),
        sa.Column("graph_id", sa.Text(), nullable=False),
        sa.Column("origin", sa.Text(), nullable=False),
        sa.Column("lane", sa.Text(), nullable=False),
        sa.Column("key", sa.Text()),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text()),
        sa.Column("trigger_id", _ID),
        sa.Column("trigger_name", sa.Text()),
        sa.Column("backfill_id", _ID),
        sa.Column("parent_run_id", _ID),
        sa.Column("parent_block", sa.Text()),
        sa.Column("execution_date", sa.BigInteger(), nullable=False),
        sa.Column("previous_slot", sa.BigInteger()),
        sa.Column("next_slot", sa.BigInteger()),
        sa.Column("variables", sa.JSON(), nullable=False),
        sa.Column("event", sa.JSON(), nullable=False),
        sa.Column("allow_blocks_to_fail", sa.Boolean(), nullable=False),
        sa.Column("timeout", sa.Float()),
        sa.Column("timeout_status", sa.Text(), nullable=False),
        sa.Column("timed_out", sa.Boolean(), nullable=False),
        sa.Column("sla_at", sa.BigInteger()),
        sa.Column("sla_missed", sa.Boolean(), nullable=False),
        sa.Column("retries", sa.Integer(), nullable=False),
        sa.Column("stop_status", sa.Text()),
        sa.Column("owner", sa.Text()),
        sa.Column("lease_until", sa.BigInteger()),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.Column("started_at", sa.BigInteger()),
        sa.Column("finished_at", sa.BigInteger()),
        sa.ForeignKeyConstraint(["backfill_id"], ["backfills.id"], name="runs_backfill_id_fkey"),
        sa.ForeignKeyConstraint(["graph_id"], ["graphs.id"], name="runs_graph_id_fkey"),
        sa.ForeignKeyConstraint(["trigger_id"], ["triggers.id"], name="runs_trigger_id_fkey"),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "runs_by_backfill", "runs", ["backfill_id", "id"], sqlite_where=sa.text("backfill_id IS NOT NULL")
    )
    op.create_index("runs_by_date", "runs", ["pipeline", "execution_date"])
    op.create_index("runs_by_lane_status", "runs", ["lane", "status", "id"])
    op.create_index(
        "runs_by_parent", "runs", ["parent_run_id", "id"], sqlite_where=sa.text("parent_run_id IS NOT NULL")
    )
    op.create_index("runs_by_pipeline", "runs", ["pipeline", "id"])
    op.create_index("runs_by_pipeline_status", "runs", ["pipeline", "status", "id"])
    op.create_index("runs_by_sla", "runs", ["sla_at"], sqlite_where=sa.text("sla_at IS NOT NULL"))
    op.create_index("runs_by_status", "runs", ["status", "id"])
    op.create_index(
        "runs_by_trigger", "runs", ["trigger_id", "id"], sqlite_where=sa.text("trigger_id IS NOT NULL")
    )
    op.create_index(
        "runs_once", "runs", ["lane", "origin", "key"], unique=True, sqlite_where=sa.text('"key" IS NOT NULL')
    )
    op.create_table(
        "seen_files",
        sa.Column("location_id", _ID, nullable=False),
        sa.Column("path", sa.LargeBinary(), nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("modified_ns", sa.BigInteger(), nullable=False),
        sa.Column("arrived_ns", sa.BigInteger(), nullable=False),
        sa.Column("tag", sa.Text(), nullable=False),
        sa.Column("gone_at", sa.BigInteger()),
        sa.ForeignKeyConstraint(["location_id"], ["locations.id"], name="seen_files_location_id_fkey"),
        sa.PrimaryKeyConstraint("location_id", "path"),
        sqlite_with_rowid=False,
    )
    op.create_index(
        "seen_files_gone",
        "seen_files",
        ["location_id", "gone_at"],
        sqlite_where=sa.text("gone_at IS NOT NULL"),
    )
    op.create_table(
        "table_watches",
        sa.Column("trigger_id", _ID, nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("via", sa.JSON(), nullable=False),
        sa.Column("cursor", sa.JSON(none_as_null=True)),
        sa.Column("version", sa.BigInteger()),
        sa.Column("previous_version", sa.BigInteger()),
        sa.Column("changed_at", sa.BigInteger()),
        sa.Column("was_replaced", sa.Boolean(), nullable=False),
        sa.Column("has_existed", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["trigger_id"], ["triggers.id"], name="table_watches_trigger_id_fkey"),
        sa.PrimaryKeyConstraint("trigger_id", "source"),
    )
    op.create_index("table_watches_by_source", "table_watches", ["source"])
    op.create_table(
        "attempts",
        sa.Column("run_id", _ID, nullable=False),
        sa.Column("block", sa.Text(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("started_at", sa.BigInteger(), nullable=False),
        sa.Column("finished_at", sa.BigInteger()),
        sa.Column("error", sa.Text()),
        sa.Column("output", sa.LargeBinary()),
        sa.Column("superseded", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"], name="attempts_run_id_fkey"),
        sa.PrimaryKeyConstraint("run_id", "block", "number"),
    )
