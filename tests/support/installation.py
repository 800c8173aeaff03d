"""A copy of Tocsin that can be changed into a later version. `PYTHONPATH` makes a server use it."""

import shutil
from pathlib import Path

import tocsin

_MIGRATION = """
import sqlalchemy as sa
from alembic import op

revision, down_revision = "{:04}", "{:04}"


def upgrade():
    op.create_table("of_" + revision, sa.Column("id", sa.Integer()))
    for table in ("runs", "attempts", "decisions", "triggers", "nodes"):
        op.add_column(table, sa.Column("of_" + revision, sa.Integer()))
        op.create_index(table + "_of_" + revision, table, ["of_" + revision])
"""


def install(folder):
    """Gives the package's folder."""
    return shutil.copytree(
        Path(tocsin.__file__).parent, folder / "tocsin", ignore=shutil.ignore_patterns("ui")
    )


def add_migration(package):
    """One that alters the busiest tables."""
    folder = package / "store/migrations/versions"
    last = max(int(path.name[:4]) for path in folder.glob("[0-9]*.py"))
    (folder / f"{last + 1:04}_upgrade.py").write_text(_MIGRATION.format(last + 1, last))
