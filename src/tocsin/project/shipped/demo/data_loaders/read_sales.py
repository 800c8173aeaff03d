"""A block in Mage's style: Tocsin provides the decorators."""

import sqlite3
from contextlib import closing

from shop.orders import DATABASE


@data_loader
def read_sales(**kwargs):
    with closing(sqlite3.connect(DATABASE, timeout=30)) as database:
        [day] = database.execute("SELECT max(day) FROM sales WHERE day <= ?", [kwargs["ds"]]).fetchone()
        query = "SELECT product, units, cents FROM sales WHERE day = ? ORDER BY cents DESC"
        return {"day": day, "rows": database.execute(query, [day]).fetchall()}


@test
def has_sales(sales):
    assert sales["rows"], "there are no sales up to that day"
