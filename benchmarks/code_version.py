"""What pinning a large project's code costs: at the start of a run, after an edit, and when idle.

Usage: python benchmarks/code_version.py [--files 5000] [--starts 200]
"""

import argparse
import statistics
import time

from figures import figure, milliseconds
from harness import scratch_project, until
from measuring import cpu_seconds

MODULE = "".join(f"def step_{line}(rows):\n    return [row + {line} for row in rows]\n" for line in range(60))


def start_seconds(bench):
    """From the request to the block's first line."""
    count, asked_at = len(bench.marks("only")), time.time()
    bench.http.post("/runs", json={"pipeline": "etl"}).raise_for_status()
    seconds = until(lambda: bench.marks("only")[count:], pause=0.02)[0] - asked_at
    time.sleep(0.05)
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=5000)
    parser.add_argument("--starts", type=int, default=200)
    options = parser.parse_args()
    with scratch_project() as small, scratch_project() as large:
        for number in range(options.files):
            large.write(f"lib/part{number // 20}/module{number}.py", f"# {number}\n{MODULE}")
        for bench in (small, large):
            bench.pipeline("etl", [{"uuid": "only", "function": "blocks:note"}])
        with small.serving(), large.serving() as server:
            pairs = [(start_seconds(small), start_seconds(large)) for _ in range(options.starts)]
            before = cpu_seconds(server.pid)
            time.sleep(10)
            idle = (cpu_seconds(server.pid) - before) / 10
            large.write("lib/part0/module0.py", "# Edited")
            edited = start_seconds(large)
    alone, beside = map(statistics.median, zip(*pairs, strict=True))
    figure(
        f"What {options.files:,} unchanged files add to a start",
        f"{milliseconds(beside - alone)}: {milliseconds(beside)} against {milliseconds(alone)} with one file",
        1000 * (beside - alone),
        at_most=1,
        unit=" ms",
    )
    figure("A start just after an edit of one of them", f"{edited:.1f} s; the server idles at {idle:.1%}")


if __name__ == "__main__":
    main()
