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
        copy_sqlite(location, file, "back up")
    else:
        PostgresClient(location, direct).run("pg_dump", "--format=custom", f"--file={file}")


def copy_sqlite(database: Path, file: Path, purpose: str) -> None:
    try:
        with (
            closing(sqlite3.connect(f"{database.absolute().as_uri()}?mode=rw", uri=True)) as source,
            closing(sqlite3.connect(file)) as copy,
        ):
            source.backup(copy)  # In one step, which reads one snapshot and holds up no writer.
            copy.execute("PRAGMA journal_mode=DELETE")  # So that the backup is this one file.
            [verdict] = copy.execute("PRAGMA quick_check(1)").fetchone()
    except sqlite3.Error as error:
        raise TocsinError(f"cannot {purpose} {database}: {error}") from None
    if verdict != "ok":
        raise TocsinError(f"cannot {purpose} {database}, which is damaged: {verdict}")


class PostgresClient:
    """Runs PostgreSQL's own programs on a database."""

    def __init__(self, url: URL, direct: URL | None) -> None:
        with needing_the_driver():
            from tocsin.store.db.postgres_listener import session_options

        # They make settings for their session. Behind a transaction pooler, other clients would get them.
        given = {name: value for name, value in session_options(url, direct).items() if value}
        # Any user of the machine can read a command line, so the password goes by the environment.
        password = given.pop("password", None)
        self._target = f"postgresql://?{urlencode(given, quote_via=quote)}"
        self._environment = {"PGPASSWORD": str(password)} if password else {}

    def run(self, *command: str) -> str:
        return run_program([*command, "--no-password", f"--dbname={self._target}"], self._environment)


def run_program(command: list[str], environment: dict[str, str] | None = None) -> str:
    try:
        result = subprocess.run(
            command, env=os.environ | (environment or {}), capture_output=True, text=True, check=False
        )
    except FileNotFoundError:
        raise TocsinError(
            f"this needs {command[0]} on PATH: install PostgreSQL's client, as new as your server"
        ) from None
    if result.returncode:
        raise TocsinError(result.stderr.strip() or f"{command[0]} exited with code {result.returncode}")
    return result.stdout
