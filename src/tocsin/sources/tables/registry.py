"""Opening a table of any format for watching."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, Protocol

from tocsin.model.observations import TablePoll
from tocsin.sources.tables.delta import DeltaReader
from tocsin.sources.tables.iceberg import IcebergReader
from tocsin.sources.tables.table_ref import DeltaSource, QuerySource, TableRef


class TableReader(Protocol):
    @property
    def log_folder(self) -> str | None:
        """The local folder in which each commit appears as a file, if there is one. It may not exist yet."""

    def poll(self, cursor: dict[str, Any] | None, since: datetime) -> TablePoll:
        """What changed after `cursor`, or, without one, after `since`. On WatchError, keep the cursor."""


def open_table(ref: TableRef, storage: Mapping[str, Mapping[str, Any]]) -> TableReader:
    """Reads nothing yet. A reader keeps no position, so triggers and threads can share one."""
    if isinstance(ref.source, DeltaSource):
        return DeltaReader(ref.source.location, storage)
    if isinstance(ref.source, QuerySource):
        from tocsin.sources.tables.sql import QueryReader

        return QueryReader(ref.name, ref.source)
    return IcebergReader(ref.source, storage)
