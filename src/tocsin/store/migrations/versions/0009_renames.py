"""Pipelines that have gone, and the names that renamed ones had."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.create_table(
        "gone_pipelines",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("definition", sa.JSON(), nullable=False),
        sa.Column("gone_at", sa.BigInteger(), nullable=False),
        sa.Column("is_reported", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "former_names",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("pipeline", sa.Text(), nullable=False),
        sa.Column("is_alias", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("name", "pipeline"),
    )
    op.create_index("former_names_by_pipeline", "former_names", ["pipeline"])
    # When they went was not kept. All that matters is that it was not just now.
    op.execute("UPDATE triggers SET away_since = 0 WHERE flag IN ('not in file', 'pipeline missing')")
