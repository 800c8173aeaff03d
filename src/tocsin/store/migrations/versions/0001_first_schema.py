"""The first schema."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def _where(condition: str) -> dict[str, Any]:
    return {"sqlite_where": sa.text(condition), "postgresql_where": sa.text(condition)}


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
        "graphs",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("definition", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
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
        "triggers_by_name", "triggers", ["pipeline", "name"], unique=True, **_where("deleted_at IS NULL")
    )
    op.create_index("triggers_due", "triggers", ["due_at"], **_where("due_at IS NOT NULL"))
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
    op.create_index("deliveries_due", "deliveries", ["destination", "due_at"], **_where("due_at IS NOT NULL"))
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
    op.create_index("runs_by_backfill", "runs", ["backfill_id", "id"], **_where("backfill_id IS NOT NULL"))
    op.create_index("runs_by_date", "runs", ["pipeline", "execution_date"])
    op.create_index("runs_by_lane_status", "runs", ["lane", "status", "id"])
    op.create_index("runs_by_parent", "runs", ["parent_run_id", "id"], **_where("parent_run_id IS NOT NULL"))
    op.create_index("runs_by_pipeline", "runs", ["pipeline", "id"])
    op.create_index("runs_by_pipeline_status", "runs", ["pipeline", "status", "id"])
    op.create_index("runs_by_sla", "runs", ["sla_at"], **_where("sla_at IS NOT NULL"))
    op.create_index("runs_by_status", "runs", ["status", "id"])
    op.create_index("runs_by_trigger", "runs", ["trigger_id", "id"], **_where("trigger_id IS NOT NULL"))
    op.create_index(
        "runs_once", "runs", ["lane", "origin", "key"], unique=True, **_where('"key" IS NOT NULL')
    )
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
