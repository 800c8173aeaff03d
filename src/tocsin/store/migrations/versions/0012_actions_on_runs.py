"""The run or backfill that an entry of the audit log is about, and the idempotency key of its request."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    row_id = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
    op.add_column("audit", sa.Column("run_id", row_id))
    op.add_column("audit", sa.Column("backfill_id", row_id))
    op.add_column("audit", sa.Column("key", sa.Text()))
    for name, columns, where in (
        ("audit_by_run", ["run_id", "id"], "run_id IS NOT NULL"),
        ("audit_by_backfill", ["backfill_id", "id"], "backfill_id IS NOT NULL"),
        ("audit_by_key", ["key"], '"key" IS NOT NULL'),
    ):
        op.create_index(name, "audit", columns, sqlite_where=sa.text(where), postgresql_where=sa.text(where))
    op.execute("UPDATE audit SET run_id = CAST(name AS BIGINT) WHERE subject = 'run'")
