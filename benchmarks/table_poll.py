"""What a poll of an unchanged local Delta table costs at 10 commits and at 10,000.

Run with `python benchmarks/table_poll.py`. The long log repeats one commit that deltalake wrote.
"""

import shutil
from datetime import UTC, datetime
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

import pyarrow as pa
from deltalake import write_deltalake
from figures import ratio

from tocsin.sources.tables.registry import DeltaSource, TableRef, open_table

SHORT, LONG = 10, 10_000
POLLS = 5_000


def write_table(folder: Path, commits: int) -> None:
    for row in range(SHORT):
        write_deltalake(folder, pa.table({"id": [row]}), mode="append")
    log = folder / "_delta_log"
    for version in range(SHORT, commits):
        shutil.copy(log / f"{SHORT - 1:020}.json", log / f"{version:020}.json")


def measure(root: Path) -> dict[int, float]:
    """Median seconds by number of commits. The tables take turns, so both meet the same load."""
    watched = {}
    for commits in (SHORT, LONG):
        folder = root / str(commits)
        write_table(folder, commits)
        reader = open_table(TableRef("main.silver.orders", DeltaSource(str(folder))), {})
        watched[commits] = reader, reader.poll(None, datetime.now(UTC)).cursor
    since = datetime.now(UTC)
    seconds: dict[int, list[float]] = {commits: [] for commits in watched}
    for _ in range(POLLS):
        for commits, (reader, cursor) in watched.items():
            start = perf_counter()
            poll = reader.poll(cursor, since)
            seconds[commits].append(perf_counter() - start)
            assert (poll.version, poll.changed_at) == (commits - 1, None)
    return {commits: median(times) for commits, times in seconds.items()}


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        medians = measure(Path(scratch))
    name = f"A poll of an unchanged Delta table of {LONG:,} commits"
    ratio(name, medians[LONG], medians[SHORT], f"that of {SHORT}", lambda s: f"{s * 1e6:.0f} µs", at_most=2)
