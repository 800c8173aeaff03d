"""Loading the files that suppliers drop in `landing/`."""

import csv
import sqlite3
from contextlib import closing

from shop.orders import DATABASE


def load(event):
    """Each file is in the event of exactly one run, so there is nothing to keep track of."""
    DATABASE.parent.mkdir(exist_ok=True)
    with closing(sqlite3.connect(DATABASE, timeout=30)) as database, database:
        database.execute("CREATE TABLE IF NOT EXISTS stock (file TEXT, product TEXT, quantity TEXT)")
        for delivery in event.get("files", []):
            with open(delivery["url"], newline="", encoding="utf-8-sig") as file:
                rows = [
                    (delivery["path"], row.get("product"), row.get("quantity"))
                    for row in csv.DictReader(file)
                ]
            database.executemany("INSERT INTO stock VALUES (?, ?, ?)", rows)
            print(f"Loaded {len(rows)} rows from {delivery['path']}")
