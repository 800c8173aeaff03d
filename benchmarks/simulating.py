"""A month of 1,000 triggers through `tocsin simulate`: its time, and its memory against a day's.

python benchmarks/simulating.py [--triggers 1000]
"""

import argparse
import os
import subprocess
import sys
import time

from figures import figure
from harness import scratch_project

ZONES = ("UTC", "Europe/London", "America/New_York", "Asia/Kolkata")


def simulate(root, days, *options):
    """Seconds, peak megabytes and lines printed."""
    span = ["--from", "2027-03-01", "--to", f"2027-03-{1 + days:02}"]
    command = [sys.executable, "-m", "tocsin", "simulate", root, *span, "--duration", "90s", *options]
    start = time.monotonic()
    process = subprocess.Popen(command, stdout=subprocess.PIPE)
    lines = sum(chunk.count(b"\n") for chunk in iter(process.stdout.read1, b""))
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return time.monotonic() - start, usage.ru_maxrss / 1024, lines


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--triggers", type=int, default=1000)
    count = parser.parse_args().triggers
    with scratch_project() as bench:
        for number in range(count):
            hour = "*" if number % 2 else number // 2 % 24
            trigger = {"name": "schedule", "status": "active", "timezone": ZONES[number // 2 % len(ZONES)]}
            trigger |= {"schedule_interval": f"{number * 7 // 2 % 60} {hour} * * *", "sla": 600}
            bench.pipeline(f"p{number}", [{"uuid": "only", "function": "blocks:note"}], [trigger])
        _, day_megabytes, _ = simulate(bench.root, 1, "--json")
        for label, options in (("as JSON", ["--json"]), ("as a timeline", [])):
            seconds, megabytes, lines = simulate(bench.root, 30, *options)
            memory = f"{megabytes:.0f} MB, {megabytes / day_megabytes:.2f}x a day's"
            measured = f"{seconds:.1f} s for {lines:,} lines; {memory}"
            figure(
                f"Simulating a month of {count:,} triggers, {label}", measured, seconds, at_most=20, unit=" s"
            )


if __name__ == "__main__":
    main()
