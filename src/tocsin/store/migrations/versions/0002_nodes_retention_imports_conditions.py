"""Nodes, retention, imported history and combined conditions."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "file_versions",
        sa.Column("id", _ID, nullable=False),
        sa.Column("pipeline", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("is_in_use", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("file_versions_by_digest", "file_versions", ["pipeline", "digest"], unique=True)
    op.create_table(
        "imported_runs",
        sa.Column("source_key", sa.Text(), nullable=False),
        sa.Column("run_id", _ID, nullable=False),
        sa.Column("was_unfinished", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("source_key"),
    )
    op.create_index("imported_runs_by_run", "imported_runs", ["run_id"])
    op.create_table(
        "nodes",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("is_server", sa.Boolean(), nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("host", sa.Text(), nullable=False),
        sa.Column("pid", sa.Integer(), nullable=False),
        sa.Column("version", sa.Text(), nullable=False),
        sa.Column("started_at", sa.BigInteger(), nullable=False),
        sa.Column("watching_since", sa.BigInteger(), nullable=False),
        sa.Column("seen_at", sa.BigInteger(), nullable=False),
        sa.Column("lease_until", sa.BigInteger()),
        sa.Column("is_draining", sa.Boolean(), nullable=False),
        sa.Column("has_stopped", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "observers",
        sa.Column("id", _ID, nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("node", sa.Text(), nullable=False),
        sa.Column("error", sa.Text()),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("observers_by_source", "observers", ["source"], unique=True)
    op.create_table(
        "pruned_counts",
        sa.Column("lane", sa.Text(), nullable=False),
        sa.Column("what", sa.Text(), nullable=False),
        sa.Column("total", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("lane", "what"),
    )
    op.create_table(
        "pruned_files",
        sa.Column("run_id", _ID, autoincrement=False, nullable=False),
        sa.PrimaryKeyConstraint("run_id"),
    )
    op.create_table(
        "pruned_keys",
        sa.Column("id", _ID, nullable=False),
        sa.Column("lane", sa.Text(), nullable=False),
        sa.Column("origin", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("run_id", _ID, nullable=False),
        sa.Column("pruned_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("pruned_keys_by_key", "pruned_keys", ["lane", "origin", "key"])
    op.create_table(
        "pruned_spans",
        sa.Column("pipeline", sa.Text(), nullable=False),
        sa.Column("trigger_id", _ID, nullable=False),
        sa.Column("first_date", sa.BigInteger(), nullable=False),
        sa.Column("last_date", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("pipeline", "trigger_id"),
    )
    op.create_table(
        "aliases",
        sa.Column("source_key", sa.Text(), nullable=False),
        sa.Column("trigger_id", _ID, nullable=False),
        sa.Column("number", _ID, nullable=False),
        sa.Column("token_digest", sa.Text()),
        sa.Column("own_token_digest", sa.Text(), nullable=False),
        sa.Column("revision", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["trigger_id"], ["triggers.id"], name="aliases_trigger_id_fkey"),
        sa.PrimaryKeyConstraint("source_key"),
    )
    op.create_index("aliases_by_number", "aliases", ["number"])
    op.create_table(
        "followers",
        sa.Column("pipeline", sa.Text(), nullable=False),
        sa.Column("trigger_id", _ID, nullable=False),
        sa.ForeignKeyConstraint(["trigger_id"], ["triggers.id"], name="followers_trigger_id_fkey"),
        sa.PrimaryKeyConstraint("pipeline", "trigger_id"),
    )
    op.create_table(
        "node_files",
        sa.Column("node", sa.Text(), nullable=False),
        sa.Column("pipeline", sa.Text(), nullable=False),
        sa.Column("version_id", _ID, nullable=False),
        sa.Column("offered_at", sa.BigInteger()),
        sa.ForeignKeyConstraint(["version_id"], ["file_versions.id"], name="node_files_version_id_fkey"),
        sa.PrimaryKeyConstraint("node", "pipeline"),
    )
    op.create_index("node_files_by_pipeline", "node_files", ["pipeline"])
    op.create_table(
        "run_endings",
        sa.Column("id", _ID, nullable=False),
        sa.Column("trigger_id", _ID, nullable=False),
        sa.Column("run_id", _ID, nullable=False),
        sa.Column("pipeline", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("execution_date", sa.BigInteger(), nullable=False),
        sa.Column("finished_at", sa.BigInteger(), nullable=False),
        sa.Column("causes", sa.JSON(), nullable=False),
        sa.Column("taken_by", _ID),
        sa.ForeignKeyConstraint(["taken_by"], ["runs.id"], name="run_endings_taken_by_fkey"),
        sa.ForeignKeyConstraint(["trigger_id"], ["triggers.id"], name="run_endings_trigger_id_fkey"),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("run_endings_by_run", "run_endings", ["run_id"])
    op.create_index(
        "run_endings_by_taker",
        "run_endings",
        ["taken_by"],
        sqlite_where=sa.text("taken_by IS NOT NULL"),
        postgresql_where=sa.text("taken_by IS NOT NULL"),
    )
    op.create_index(
        "run_endings_pending",
        "run_endings",
        ["trigger_id", "pipeline", "status"],
        sqlite_where=sa.text("taken_by IS NULL"),
        postgresql_where=sa.text("taken_by IS NULL"),
    )
    op.add_column("attempts", sa.Column("summary", sa.JSON()))
    op.add_column("data_states", sa.Column("heard_at", sa.BigInteger()))
    op.add_column(
        "data_states", sa.Column("is_silent", sa.Boolean(), server_default=sa.text("0"), nullable=False)
    )
    op.add_column(
        "data_states",
        sa.Column("awaits_first_look", sa.Boolean(), server_default=sa.text("0"), nullable=False),
    )
    op.add_column("data_states", sa.Column("open_slot", sa.BigInteger()))
    op.add_column("data_states", sa.Column("alerted_slot", sa.BigInteger()))
    op.add_column("pending_files", sa.Column("meets", sa.Text(), server_default="", nullable=False))
    op.add_column("runs", sa.Column("concurrency_key", sa.Text()))
    op.create_index("runs_by_graph", "runs", ["graph_id"])
    op.create_index("runs_by_origin", "runs", ["origin", "id"])
    op.create_index("runs_by_pipeline_origin", "runs", ["pipeline", "origin", "id"])
    op.create_index(
        "runs_retried",
        "runs",
        ["pipeline", "retries"],
        sqlite_where=sa.text("retries > 0"),
        postgresql_where=sa.text("retries > 0"),
    )
    op.drop_column("runs", "lease_until")
    op.add_column("triggers", sa.Column("supplement", sa.JSON()))
    _let_a_trigger_watch_several_locations()


def _let_a_trigger_watch_several_locations() -> None:
    """SQLite cannot change a primary key in place."""
    op.drop_index("location_watches_by_location")
    op.rename_table("location_watches", "single_watches")
    op.create_table(
        "location_watches",
        sa.Column("trigger_id", _ID, nullable=False),
        sa.Column("location_id", _ID, nullable=False),
        sa.Column("urls", sa.JSON()),
        sa.Column("since", sa.BigInteger(), nullable=False),
        sa.Column("baseline_until", sa.BigInteger()),
        sa.ForeignKeyConstraint(["location_id"], ["locations.id"], name="location_watches_location_id_fkey"),
        sa.ForeignKeyConstraint(["trigger_id"], ["triggers.id"], name="location_watches_trigger_id_fkey"),
        sa.PrimaryKeyConstraint("trigger_id", "location_id"),
    )
    kept = "trigger_id, location_id, since, baseline_until"
    op.execute(f"INSERT INTO location_watches ({kept}) SELECT {kept} FROM single_watches")
    op.drop_table("single_watches")
    op.create_index("location_watches_by_location", "location_watches", ["location_id"])
