"""The time of day, as the database has it."""

from datetime import UTC, datetime, timedelta

from tocsin.store.db.database import Connection, Database


class DatabaseClock:
    """This machine's clock, corrected. A node whose own is wrong then fires nothing early or late."""

    def __init__(self) -> None:
        self._offset = timedelta(0)

    def __call__(self) -> datetime:
        return datetime.now(UTC) + self._offset

    def read_from(self, database: Database, connection: Connection) -> datetime:
        """It moves only by what the trip there and back cannot explain, so a right clock stays as it is."""
        before, exact, after = datetime.now(UTC), database.time(connection), datetime.now(UTC)
        if database.is_shared:
            self._offset = min(max(self._offset, exact - after), exact - before)
        return exact
