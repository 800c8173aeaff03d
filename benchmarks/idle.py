"""What a server costs while it has very many triggers and none is due.

python benchmarks/idle.py [--triggers 100000] [--pipelines 1000] [--database sqlite] [--keep FOLDER]
"""

import argparse
import time
from contextlib import nullcontext
from datetime import UTC, datetime
from pathlib import Path

from figures import figure
from harness import Bench, scratch_project, until
from measuring import DATABASES, cpu_seconds, database_url, family, megabytes, sql

SECONDS = 30


def write_project(bench, options):
    hour = (datetime.now(UTC).hour + 12) % 24
    for number in range(options.pipelines):
        triggers = [
            {"name": f"t{n}", "schedule_interval": f"{n % 60} {hour} {n % 28 + 1} * *", "status": "active"}
            for n in range(number, options.triggers, options.pipelines)
        ]
        bench.pipeline(f"p{number}", [{"uuid": "only", "command": "true"}], triggers)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--triggers", type=int, default=100_000)
    parser.add_argument("--pipelines", type=int, default=1000)
    parser.add_argument("--database", choices=DATABASES, default="sqlite")
    parser.add_argument("--keep", type=Path, help="a folder for the project; a second run measures a restart")
    options = parser.parse_args()
    project = nullcontext(Bench(options.keep)) if options.keep else scratch_project()
    with project as bench, database_url(bench, options.database) as url:
        bench.write("tocsin.yaml", {"db": url})
        if not (bench.root / "pipelines").exists():
            write_project(bench, options)
        began = time.monotonic()
        with bench.serving() as server, sql(url) as execute:
            until(lambda: bench.http.get(bench.http.base_url.join("/healthz")).is_success, 3600, pause=1)
            print(f"ready after {time.monotonic() - began:.0f} s, and {cpu_seconds(server.pid):.0f} s of CPU")
            assert execute("SELECT count(due_at) FROM triggers") == [(options.triggers,)]
            time.sleep(5)
            processes = family(server.pid)
            before = sum(map(cpu_seconds, processes))
            time.sleep(SECONDS)
            share = (sum(map(cpu_seconds, processes)) - before) / SECONDS
            now, peak = (sum(megabytes(pid, field) for pid in processes) for field in ("VmRSS", "VmHWM"))
            name = f"{options.triggers:,} idle triggers, on {options.database}"
            figure(name, f"{share:.2%} of a core", 100 * share, at_most=2, unit="%")
            figure(name, f"{now:.0f} MB, after a peak of {peak:.0f} MB", now, at_most=400, unit=" MB")


if __name__ == "__main__":
    main()
