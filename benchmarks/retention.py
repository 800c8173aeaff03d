"""Pages, scrapes and requests on a long history: before, during and after its pruning.

python benchmarks/retention.py [--runs 500000]
"""

import argparse
import sqlite3
import statistics
import time
from contextlib import closing

from figures import figure, milliseconds
from harness import scratch_project, until

TRIGGERS = 200
PIPELINES = 20
DAY = 86_400 * 10**6
KEPT_DAYS = 30


def fill(database, count, days):
    """Copies of run 1, with its attempt, spread evenly over the triggers and over the days up to now."""
    now = int(time.time() * 10**6)
    moment = f"{now - days * DAY} + n * {days * DAY // count}"
    own = dict.fromkeys(("execution_date", "created_at", "started_at", "finished_at"), moment)
    own |= {"id": "n + 1", "pipeline": "t.pipeline", "trigger_id": "t.id", "queue": "'trigger:' || t.id"}

    def columns(table, changes):
        names = [row[1] for row in database.execute(f"PRAGMA table_info({table})")]
        return ", ".join(changes.get(name, f'first."{name}"') for name in names)

    database.executescript(f"""
        BEGIN;
        WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {count})
        INSERT INTO runs SELECT {columns("runs", own)}
        FROM numbers CROSS JOIN triggers t ON t.id = n % {TRIGGERS} + 1 CROSS JOIN runs first ON first.id = 1;
        INSERT INTO attempts SELECT {columns("attempts", {"run_id": "runs.id"})}
        FROM runs, attempts first WHERE first.run_id = 1 AND runs.id > 1;
        INSERT INTO decisions (trigger_id, outcome, reason, count, run_id, first_at, last_at)
        SELECT trigger_id, 'fired', 'API request', 1, id, created_at, created_at FROM runs WHERE id > 1;
        COMMIT;
    """)


def timings(bench, repeats=9):
    scrape = bench.http.base_url.join("/metrics")
    calls = {
        "50 runs": lambda: bench.http.get("/runs?limit=50"),
        "50 triggers": lambda: bench.http.get("/triggers?limit=50"),
        "scrape": lambda: bench.http.get(scrape),
        "new run": lambda: bench.http.post("/runs", json={"pipeline": "p0"}),
    }
    found = []
    for name, call in calls.items():
        seconds = [call().raise_for_status().elapsed.total_seconds() for _ in range(repeats)]
        found.append(f"{name} {milliseconds(statistics.median(seconds))}")
    return "; ".join(found)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=500_000)
    count = parser.parse_args().runs
    days = KEPT_DAYS + 5  # A seventh of the runs are too old.
    with scratch_project() as bench:
        hooks = [{"name": f"t{n}", "schedule_type": "api"} for n in range(TRIGGERS // PIPELINES)]
        for number in range(PIPELINES):
            bench.pipeline(f"p{number}", [{"uuid": "only", "command": "true"}], hooks)
        file = bench.root / ".tocsin/tocsin.db"
        with bench.serving():
            bench.http.post("/runs", json={"pipeline": "p0"}).raise_for_status()
            until(lambda: bench.items("/runs", status="completed"))
        with closing(sqlite3.connect(file, isolation_level=None)) as database:
            fill(database, count, days)
            with bench.serving():
                figure(f"With {count:,} runs, before pruning", timings(bench))
                cutoff = int(time.time() * 10**6) - KEPT_DAYS * DAY
                last_old = database.execute(
                    "SELECT max(id) FROM runs WHERE finished_at < ?", [cutoff]
                ).fetchone()

                def left():
                    return database.execute(
                        "SELECT count(*) FROM runs WHERE id BETWEEN 2 AND ?", last_old
                    ).fetchone()[0]

                old = left()
                bench.write("tocsin.yaml", {"retention": {"days": KEPT_DAYS, "delay_hours": 0}})
                until(lambda: left() < old)
                began = time.monotonic()
                figure("While pruning", timings(bench))
                until(lambda: not left(), pause=0.5)
                figure(f"Pruning {old:,} runs", f"{old / (time.monotonic() - began):,.0f} a second")
                figure("After pruning", timings(bench))


if __name__ == "__main__":
    main()
