"""What watching one large, flat folder costs, next to a bare `os.scandir` with stat.

Run with `python benchmarks/folder_scan.py [FILES]`. The files are made in the temporary folder and removed.
"""

import argparse
import os
import resource
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from statistics import median

from figures import figure, milliseconds, ratio

from tocsin.sources.files.folder_events import FolderEvents
from tocsin.sources.files.locations import Location, open_location

ROUNDS = 3


def fill(folder: str, files: int) -> None:
    for number in range(files):
        os.close(os.open(f"{folder}/orders-2026-01-01-part-{number:09}.parquet", os.O_CREAT | os.O_WRONLY))


def bare_scan(folder: str) -> None:
    with os.scandir(folder) as entries:
        for entry in entries:
            entry.stat()


def count_new(location: Location) -> int:
    settled = datetime.now(UTC) + timedelta(minutes=1)
    return sum(len(batch.new) for batch in location.poll(settled, full=True))


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def longest_stall(work: Callable[[], object]) -> float:
    """How late a thread that sleeps for a millisecond wakes, at worst, while another does the work."""
    worker = threading.Thread(target=work)
    worker.start()
    longest = 0.0
    while worker.is_alive():
        longest = max(longest, seconds(lambda: time.sleep(0.001)) - 0.001)
    return longest


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        1e6 if sys.platform == "darwin" else 1e6 / 1024
    )


def main(files: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        fill(folder, files)
        events = FolderEvents()
        memory_before = peak_megabytes()
        location = open_location(folder, {}, [], events, lambda: None)
        first = seconds(lambda: count_new(location))
        if location.file_count != files:
            sys.exit(f"Found {location.file_count} of {files} files")
        rounds = [
            (seconds(lambda: bare_scan(folder)), seconds(lambda: count_new(location))) for _ in range(ROUNDS)
        ]
        bare, rescan = (median(times) for times in zip(*rounds, strict=True))
        stall = longest_stall(lambda: count_new(location))
        memory = peak_megabytes() - memory_before
        location.close()
        events.close()
    ratio(f"A full rescan of {files:,} files", rescan, bare, "`os.scandir` with stat", at_most=3)
    figure("The first look at them", f"{first:.1f} s; {memory * 1e6 / files:.0f} bytes a file")
    figure("The longest that a rescan stalls another thread", milliseconds(stall))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=int, nargs="?", default=1_000_000)
    main(parser.parse_args().files)
