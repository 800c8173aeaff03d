"""The steps of repairs, and of backfills that run their dependants."""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    row_id = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
    op.add_column(
        "backfills", sa.Column("has_steps", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.add_column("backfills", sa.Column("digest", sa.Text()))
    op.create_table(
        "backfill_steps",
        sa.Column("backfill_id", row_id, nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("pipeline", sa.Text(), nullable=False),
        sa.Column("trigger_id", row_id),
        sa.Column("execution_date", sa.BigInteger(), nullable=False),
        sa.Column("zone", sa.Text(), nullable=False),
        sa.Column("is_dated", sa.Boolean(), nullable=False),
        sa.Column("previous_slot", sa.BigInteger()),
        sa.Column("next_slot", sa.BigInteger()),
        sa.Column("cause", sa.Text(), nullable=False),
        sa.Column("upstream", sa.JSON(), nullable=False),
        sa.Column("downstream", sa.JSON(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("run_id", row_id),
        sa.Column("reason", sa.Text()),
        sa.ForeignKeyConstraint(["backfill_id"], ["backfills.id"], name="backfill_steps_backfill_id_fkey"),
        sa.PrimaryKeyConstraint("backfill_id", "number"),
    )
    op.create_index(
        "backfill_steps_by_state", "backfill_steps", ["backfill_id", "state", "pipeline", "number"]
    )
    has_run = sa.text("run_id IS NOT NULL")
    op.create_index(
        "backfill_steps_by_run", "backfill_steps", ["run_id"], sqlite_where=has_run, postgresql_where=has_run
    )
