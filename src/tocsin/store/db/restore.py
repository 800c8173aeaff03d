"""Putting a backup in the place of a database, whole or not at all.

What arrives bears the fact `UNFINISHED`, which keeps servers out of it until it has been made safe to start.
"""

import os
import shutil
from contextlib import closing
from pathlib import Path

from sqlalchemy import URL

from tocsin.model.errors import TocsinError
from tocsin.store import project_state
from tocsin.store.db import backup
from tocsin.store.db.database import Database, Location, needing_the_driver
from tocsin.store.db.migrate import COMPATIBLE_FROM, REVISIONS

UNFINISHED = "restoring"
_SQLITE, _DUMP = b"SQLite format 3\0", b"PGDMP"

_MAKE_ROOM = """
SELECT pg_advisory_xact_lock({lock});
SET LOCAL client_min_messages = warning;
DO $$ DECLARE names text := (
    SELECT string_agg(quote_ident(tablename), ', ') FROM pg_tables WHERE schemaname = current_schema()
); BEGIN
    IF names IS NULL THEN RETURN; END IF;
    IF to_regclass('alembic_version') IS NULL OR to_regclass('facts') IS NULL THEN
        RAISE 'the database holds another program''s tables; give Tocsin a database of its own';
    END IF;
    IF EXISTS (SELECT FROM nodes WHERE NOT has_stopped AND lease_until > extract(epoch FROM now()) * 1e6) THEN
        RAISE 'a node is at work on this database; stop every node, and allow one that crashed 15 s';
    END IF;
    EXECUTE 'DROP TABLE ' || names || ' CASCADE';
END $$;
"""
_MARK = f"""
RESET search_path;
DO $$ BEGIN
    IF to_regclass('alembic_version') IS NULL OR to_regclass('facts') IS NULL THEN
        RAISE 'the backup has no tables of Tocsin''s in the schema %', current_schema();
    END IF;
    IF coalesce(
        (SELECT value FROM facts WHERE name = '{COMPATIBLE_FROM}'), (SELECT version_num FROM alembic_version)
    ) > '{REVISIONS[-1]}' THEN
        RAISE 'the backup was written by a newer Tocsin; upgrade Tocsin';
    END IF;
END $$;
INSERT INTO facts VALUES ('{UNFINISHED}', 'yes') ON CONFLICT DO NOTHING;
ANALYZE;
"""


def require_backup_for(location: Location, file: Path) -> None:
    with file.open("rb") as stream:
        start = stream.read(len(_SQLITE))
    if not start.startswith((_SQLITE, _DUMP)):
        raise TocsinError(f"{file} is not a file that `tocsin db backup` wrote")
    if (start == _SQLITE) != isinstance(location, Path):
        kinds = ["SQLite", "PostgreSQL"][:: 1 if start == _SQLITE else -1]
        raise TocsinError(f"{file} is a backup of {kinds[0]}, and the project is on {kinds[1]}; see --db")


def replace(location: Location, direct: URL | None, file: Path, scratch: Path, kept: Path) -> None:
    """What was there goes to `kept`. For SQLite, both folders are on the database's file system."""
    if isinstance(location, Path):
        _replace_sqlite(location, file, scratch / file.name, kept)
    else:
        _replace_postgres(location, direct, file, scratch / "script.sql", kept)


def _replace_sqlite(database: Path, file: Path, draft: Path, kept: Path) -> None:
    draft.touch(mode=0o600)
    backup.copy_sqlite(file, draft, "restore")
    with closing(Database(draft)) as opened, opened.write() as connection:
        if project_state.get(connection, "id") is None:
            raise TocsinError(f"{file} holds no project")
        project_state.put(connection, UNFINISHED, "yes")
    if database.exists():
        kept.touch(mode=0o600)
        shutil.copyfile(database, kept)
        with kept.open("rb") as copy:
            os.fsync(copy.fileno())
    for suffix in ("-wal", "-shm"):  # One that was left would damage the restored database.
        if (extra := Path(f"{database}{suffix}")).exists():
            extra.rename(f"{kept}{suffix}")
    draft.replace(database)


def _replace_postgres(url: URL, direct: URL | None, file: Path, script: Path, kept: Path) -> None:
    with needing_the_driver():
        from tocsin.store.db.postgres import WRITE_LOCK

    client = backup.PostgresClient(url, direct)
    psql = ["psql", "--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", "--set=VERBOSITY=terse"]
    schema = client.run(*psql, "--no-align", "--tuples-only", "--command=SELECT current_schema()").strip()
    options = ["--no-owner", "--no-privileges", f"--schema={schema}", f"--file={script}"]
    backup.run_program(["pg_restore", *options, str(file.absolute())])
    kept.touch(mode=0o600)
    try:
        backup.back_up(url, direct, kept)
        client.run(
            *psql,
            "--single-transaction",
            f"--command={_MAKE_ROOM.format(lock=WRITE_LOCK)}",
            f"--file={script}",
            f"--command={_MARK}",
        )
    except TocsinError as error:
        kept.unlink()
        raise TocsinError(f"nothing was restored: {str(error).removeprefix('ERROR:').strip()}") from None
