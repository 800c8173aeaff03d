"""The three user steps. Every driver wraps these same functions in its peer's own decorators."""

import os
import time


def _mark(step, key):
    now = time.time()
    with open(os.environ["BENCH_MARKS"], "a") as f:
        f.write(f"{step} {key} {now!r}\n")


def first(key):
    _mark("first", key)
    return key


def middle(key):
    if key.startswith("slow"):  # only the crash test uses such keys
        _mark("middle", key)
        time.sleep(25)
    return key


def last(key):
    _mark("last", key)
    return key


def first_frame(key, rows):
    import pandas as pd

    first(key)
    numbers = pd.RangeIndex(rows)
    return pd.DataFrame({"shop": numbers % 50, "units": numbers % 7, "price": numbers / 100, "key": key})


def middle_frame(frame):
    return frame.assign(revenue=frame["units"] * frame["price"])


def last_frame(frame):
    frame.groupby("shop")["revenue"].sum().to_csv("revenue.csv")
    last(frame["key"].iloc[0])


def tick_key(name, due):
    """Key of a scheduled run: the schedule's name and the tick (aware datetime) it stands for."""
    return f"{name}@{int(due.timestamp())}"


def schedules():
    """(names, cron, epoch before which no tick counts), as chosen by the harness."""
    names = [f"s{i}" for i in range(int(os.environ["BENCH_SCHEDULES"]))]
    return names, os.environ["BENCH_CRON"], int(os.environ["BENCH_NOT_BEFORE"])
