"""Runs' queues and priority, and who holds and awaits the slots of pools."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.drop_index("runs_by_lane_status", "runs")
    for table in ("runs", "pruned_counts", "pruned_keys"):
        op.execute(f"ALTER TABLE {table} RENAME COLUMN lane TO queue")
    op.create_index("runs_by_queue_status", "runs", ["queue", "status", "id"])
    op.add_column("runs", sa.Column("priority", sa.Integer(), server_default="0", nullable=False))
    op.add_column("attempts", sa.Column("pool", sa.Text()))
    holds = sa.text("pool IS NOT NULL AND finished_at IS NULL")
    op.create_index("attempts_in_pool", "attempts", ["pool"], sqlite_where=holds, postgresql_where=holds)
    op.create_table(
        "pool_waiters",
        sa.Column("pool", sa.Text(), nullable=False),
        sa.Column("run_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("block", sa.Text(), nullable=False),
        sa.Column("priority", sa.Integer(), nullable=False),
        sa.Column("since", sa.BigInteger(), nullable=False),
        sa.Column("times_passed", sa.Integer(), nullable=False),
        sa.Column("is_absent", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("pool", "run_id"),
    )
