"""The marks that a running run's node has yet to carry out."""

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"


def upgrade() -> None:
    op.add_column("runs", sa.Column("marks", sa.JSON(none_as_null=True)))
