"""DuckDB, for SQL blocks."""

from __future__ import annotations

import fcntl
import os
from collections.abc import Sequence
from typing import Any

from tocsin.runner.mage.database import Database
from tocsin.runner.mage.libraries import library
from tocsin.runner.mage.sql_text import literal, quoted

_FRAME = "tocsin_frame"


class DuckDB(Database):
    def __init__(self, config: Any) -> None:
        self.settings = {"schema": config["DUCKDB_SCHEMA"] or "main"}
        self._database = str(config["DUCKDB_DATABASE"] or ":memory:")
        self._token = config["MOTHERDUCK_TOKEN"] if self._database.startswith("md:") else None
        self._turn: int | None = None

    @property
    def place(self) -> object:
        return os.urandom(8).hex() if self._database.startswith(":memory:") else self._database

    def open(self) -> None:
        duckdb = library("duckdb")
        if not self._database.startswith((":memory:", "md:")):
            # A file takes one process at a time, and refuses a second. So blocks queue at its folder.
            self._turn = os.open(os.path.dirname(os.path.realpath(self._database)), os.O_RDONLY)
            fcntl.flock(self._turn, fcntl.LOCK_EX)
        try:
            options = {"motherduck_token": self._token} if self._token else {}
            self._connection = duckdb.connect(self._database, config=options)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        super().close()
        if self._turn is not None:
            os.close(self._turn)
            self._turn = None

    def lock(self, table: Sequence[str]) -> None:
        """No other process has the file open."""

    def column_types(self, frame: Any) -> dict[str, str]:
        self.conn.register(_FRAME, frame)
        found = {row[0]: row[1] for row in self.conn.execute(f"DESCRIBE {_FRAME}").fetchall()}
        self.conn.unregister(_FRAME)
        is_blank = {name: frame[name].dtype == object and frame[name].isna().all() for name in found}
        return {name: "TEXT" if is_blank[name] or "ENUM" in kind else kind for name, kind in found.items()}

    def insert(self, table: Sequence[str], frame: Any, on_conflict: str) -> None:
        self.conn.register(_FRAME, frame)
        self.execute(f"INSERT INTO {quoted(*table)} BY NAME SELECT * FROM {_FRAME} {on_conflict}")
        self.conn.unregister(_FRAME)

    def exists(self, table: Sequence[str]) -> bool:
        schema = literal(table[-2]) if len(table) > 1 else "current_schema()"
        query = (
            "SELECT 1 FROM information_schema.tables "
            f"WHERE lower(table_schema) = lower({schema}) AND lower(table_name) = lower({literal(table[-1])})"
        )
        return bool(self.conn.execute(query).fetchall())
