"""Each pipeline's state, its history, and the state that a run began with. What attempts used."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    row_id = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
    op.add_column("runs", sa.Column("state", sa.Text()))
    op.add_column("attempts", sa.Column("peak_memory", sa.BigInteger()))
    op.add_column("attempts", sa.Column("cpu_seconds", sa.Float()))
    op.create_table(
        "states",
        sa.Column("pipeline", sa.Text(), nullable=False),
        sa.Column("document", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("pipeline"),
    )
    op.create_table(
        "state_changes",
        sa.Column("id", row_id, nullable=False),
        sa.Column("pipeline", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("value", sa.Text()),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.Column("run_id", row_id),
        sa.Column("execution_date", sa.BigInteger()),
        sa.Column("actor", sa.Text()),
        sa.Column("secrets", sa.Text()),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("state_changes_by_key", "state_changes", ["pipeline", "key", "id"])
