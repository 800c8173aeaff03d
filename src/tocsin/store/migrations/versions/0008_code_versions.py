"""The versions of the project's code, and which of them each graph goes with."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.create_table(
        "code_files",
        sa.Column("digest", sa.Text(), primary_key=True),
        sa.Column("content", sa.LargeBinary(), nullable=False),
    )
    op.create_table(
        "code_versions",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("manifest", sa.LargeBinary(), nullable=False),
    )
    op.create_table(
        "graph_code",
        sa.Column("graph_id", sa.Text(), primary_key=True),
        sa.Column("version", sa.Text(), nullable=False),
        sa.Column("git_commit", sa.Text()),
        sa.ForeignKeyConstraint(["version"], ["code_versions.id"], name="graph_code_version_fkey"),
    )
    op.create_index("graph_code_by_version", "graph_code", ["version"])
