"""Smaller jobs, so that the day has something of everything."""

import json
import random
from pathlib import Path

from shop.orders import PRICES


def fetch_rates(execution_date):
    """Stand in for a supplier whose service is down now and then."""
    if execution_date.hour % 7 == 3 and _times_asked(execution_date) <= 2:  # A run asks twice.
        raise ConnectionError("the rates service is not answering (the demo fails this hour on purpose)")
    chance = random.Random(execution_date.isoformat())
    return {"EUR": round(chance.uniform(0.90, 0.95), 4), "GBP": round(chance.uniform(0.77, 0.81), 4)}


def _times_asked(execution_date):
    file = Path("data", "requests", f"{execution_date:%Y-%m-%dT%H}")
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("a", encoding="utf-8") as tally:
        tally.write(".")
        return tally.tell()


def convert_prices(rates):
    converted = {
        product: {currency: round(float(price) * rate, 2) for currency, rate in rates.items()}
        for product, price in PRICES.items()
    }
    Path("data").mkdir(exist_ok=True)
    Path("data/prices.json").write_text(json.dumps(converted), encoding="utf-8")
    print(f"Priced {len(converted)} products at {rates}")


def count_stock(execution_date, warehouse):
    chance = random.Random(f"{warehouse} {execution_date}")
    levels = {product: chance.randint(0, 400) for product in PRICES}
    print(f"In {warehouse}: {levels}")
    return levels


def plan_reorders(levels):
    for product, level in levels.items():
        print(f"{product}: order {max(0, 200 - level)}")
