"""Tables that a test adds numbered rows to, watched through cursor queries."""

import sqlite3
from contextlib import closing

ORDERS, CUSTOMERS = "shop.main.orders", "shop.main.customers"
# Only `Rig.poll` looks.
NO_POLLS = {"rescan_seconds": 10**7, "poll_seconds": 10**7}


class Shop:
    def __init__(self, project, **settings):
        self.project, self.last = project, {ORDERS: 0, CUSTOMERS: 0}
        self._settings = settings
        for name in ("orders", "customers"):
            self._run(f"CREATE TABLE {name} AS SELECT 0 AS id")
        self.describe()

    def describe(self, orders="SELECT max(id) FROM orders", **settings):
        queries = {ORDERS: orders, CUSTOMERS: "SELECT max(id) FROM customers"}
        tables = {
            name: {"format": "sql", "url": "sqlite:///shop.db", "cursor_query": query}
            for name, query in queries.items()
        }
        self.project.settings(catalog={"tables": tables}, watch=NO_POLLS, **self._settings | settings)

    def add_row(self, rig=None, table=ORDERS):
        """Gives its number. A rig looks at once."""
        self.last[table] += 1
        self._run(f"INSERT INTO {table.rpartition('.')[2]} VALUES ({self.last[table]})")
        if rig:
            rig.poll()
        return self.last[table]

    def _run(self, sql):
        with closing(sqlite3.connect(self.project.root / "shop.db", isolation_level=None)) as connection:
            connection.execute("PRAGMA synchronous = OFF")
            connection.execute(sql)


def rows_of(run, table=ORDERS):
    """Those that the run is told to read."""
    return [
        row
        for each in run.event.get("tables", ())
        if each["name"] == table
        for row in range(each["previous_cursor"] + 1, each["cursor"] + 1)
    ]
