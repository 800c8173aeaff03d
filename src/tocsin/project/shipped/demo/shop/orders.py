"""From a day's order files to a summary table."""

import csv
import random
import sqlite3
from collections import defaultdict
from contextlib import closing
from decimal import Decimal
from pathlib import Path

DATABASE = Path("data/shop.db")
PRICES = {"coffee": "11.50", "tea": "7.20", "kettle": "49.00", "mug": "9.90"}


def generate(ds, orders_per_channel, pipeline_run_id):
    """Stand in for two sales channels that each deliver a file a day, slips included."""
    folder = Path("data/orders", ds)
    folder.mkdir(parents=True, exist_ok=True)
    files = {}
    for channel in ("web", "store"):
        chance = random.Random(f"{ds} {channel}")
        draft = folder / f"{channel}.{pipeline_run_id}.part"
        with draft.open("w", newline="", encoding="utf-8") as file:
            writer = csv.writer(file)
            writer.writerow(["order", "product", "quantity", "price"])
            for number in range(int(orders_per_channel)):
                product = chance.choice(list(PRICES))
                spelling = chance.choice([product, product.upper(), f" {product} "])
                quantity = chance.randint(1, 4) if chance.random() > 0.03 else ""
                row = [f"{channel}-{number}", spelling, quantity, PRICES[product]]
                writer.writerows([row] * (2 if chance.random() < 0.02 else 1))
        files[channel] = draft.replace(folder / f"{channel}.csv")
        print(f"Wrote {files[channel]}")
    return files


def clean(files, configuration):
    """Drop repeated and incomplete rows, and spell each product one way."""
    with files[configuration["channel"]].open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    orders = {
        row["order"]: (row["product"].strip().lower(), int(row["quantity"]), Decimal(row["price"]))
        for row in rows
        if row["quantity"]
    }
    print(f"Kept {len(orders)} of {len(rows)} rows")
    return list(orders.values())


def summarise(web, store, ds):
    """Replace the day's rows, so that running a day twice does no harm."""
    units, cents = defaultdict(int), defaultdict(int)
    for product, quantity, price in web + store:
        units[product] += quantity
        cents[product] += int(quantity * price * 100)
    with closing(sqlite3.connect(DATABASE, timeout=30)) as database, database:
        database.execute("CREATE TABLE IF NOT EXISTS sales (day TEXT, product TEXT, units INT, cents INT)")
        database.execute("DELETE FROM sales WHERE day = ?", [ds])
        rows = [(ds, product, units[product], cents[product]) for product in units]
        database.executemany("INSERT INTO sales VALUES (?, ?, ?, ?)", rows)
    print(f"Stored {len(rows)} rows for {ds} in {DATABASE}")
