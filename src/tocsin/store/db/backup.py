"""Writing a consistent copy of a database that may be in use. The database is only read, never migrated."""

import os
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path
from urllib.parse import quote, urlencode

from sqlalchemy import URL

from tocsin.model.errors import TocsinError
from tocsin.store.db.database import Location, needing_the_driver


def back_up(location: Location, direct: URL | None, file: Path) -> None:
    """Into a file that exists and is empty."""
    if isinstance(location, Path):
        _back_up_sqlite(location, file)
    else:
        _dump_postgres(location, direct, file)


def _back_up_sqlite(database: Path, file: Path) -> None:
    try:
        with (
            closing(sqlite3.connect(f"{database.absolute().as_uri()}?mode=rw", uri=True)) as source,
            closing(sqlite3.connect(file)) as copy,
        ):
            source.backup(copy)  # In one step, which reads one snapshot and holds up no writer.
            copy.execute("PRAGMA journal_mode=DELETE")  # So that the backup is this one file.
            [verdict] = copy.execute("PRAGMA quick_check(1)").fetchone()
    except sqlite3.Error as error:
        raise TocsinError(f"cannot back up {database}: {error}") from None
    if verdict != "ok":
        raise TocsinError(f"cannot back up {database}, which is damaged: {verdict}")


def _dump_postgres(url: URL, direct: URL | None, file: Path) -> None:
    with needing_the_driver():
        from tocsin.store.db.postgres_listener import session_options

    # pg_dump makes settings for its session. Behind a transaction pooler, other clients would get them.
    given = {name: value for name, value in session_options(url, direct).items() if value}
    # Any user of the machine can read a command line, so the password goes by the environment.
    password = given.pop("password", None)
    target = f"postgresql://?{urlencode(given, quote_via=quote)}"
    command = ["pg_dump", "--format=custom", "--no-password", f"--file={file}", f"--dbname={target}"]
    environment = os.environ | ({"PGPASSWORD": str(password)} if password else {})
    try:
        result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    except FileNotFoundError:
        raise TocsinError(
            "a PostgreSQL backup needs pg_dump on PATH: install PostgreSQL's client, as new as your server"
        ) from None
    if result.returncode:
        raise TocsinError(result.stderr.strip() or f"pg_dump exited with code {result.returncode}")
