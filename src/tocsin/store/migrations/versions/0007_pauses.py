"""Who paused a trigger, and since when its file lacks it. Earlier pauses are read from the audit log."""

from datetime import UTC, datetime, timedelta

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

_NOT_OPERATORS = ("triggers.yaml", "the bundle", "import-mage")
_LAST_SWITCHES = sa.text(
    "SELECT trigger_id, actor, at FROM audit WHERE action LIKE '%disabled%' AND id IN ("
    " SELECT max(audit.id) FROM audit JOIN triggers ON triggers.id = audit.trigger_id"
    " WHERE NOT enabled AND NOT spent AND action LIKE '%abled%' GROUP BY trigger_id)"
)


def upgrade() -> None:
    op.add_column("triggers", sa.Column("pause", sa.JSON(none_as_null=True)))
    op.add_column("triggers", sa.Column("away_since", sa.BigInteger()))
    connection = op.get_bind()
    triggers = sa.table("triggers", sa.column("id"), sa.column("pause", sa.JSON()))
    for trigger_id, actor, microseconds in connection.execute(_LAST_SWITCHES).all():
        if actor not in _NOT_OPERATORS:
            at = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=microseconds)
            pause = {"by": actor, "at": at.isoformat()}
            connection.execute(triggers.update().where(triggers.c.id == trigger_id).values(pause=pause))
