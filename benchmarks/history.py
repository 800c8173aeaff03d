"""What pages and firing cost on a long history, against a short one. Two servers answer in turn.

python benchmarks/history.py [--runs 5000000] [--database sqlite] [--keep FOLDER]
"""

import argparse
import statistics
import time
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from pathlib import Path

from figures import figure, milliseconds, ratio
from harness import Bench, scratch_project, until
from measuring import DATABASES, database_url, load, open_node, sql
from sqlalchemy import create_mock_engine
from sqlalchemy.schema import CreateIndex

from tocsin.engine.loader.loader import ProjectSync
from tocsin.engine.pruner import TALLY_BATCH
from tocsin.engine.scheduler.scheduler import Scheduler
from tocsin.store.db.migrate import metadata
from tocsin.store.runs import run_totals

SHORT = 50_000
PIPELINES, TRIGGERS = 100, 500
SAMPLES = 15
APART = 6  # Seconds between runs. Trigger 1 has every tenth, so one for each minute.
SLOT_KEY = {
    "sqlite": "strftime('%Y-%m-%dT%H:%M:%S+00:00', at / 1000000, 'unixepoch')",
    "postgresql": """to_char(timezone('UTC', to_timestamp(at / 1000000)), 'YYYY-MM-DD"T"HH24:MI:SS+00:00')""",
}
# One run in 41 failed. Only the oldest were cancelled or asked for, so a filter has far to go for those.
RUNS = """
WITH RECURSIVE numbers(n) AS (SELECT CAST(1 AS BIGINT) UNION ALL SELECT n + 1 FROM numbers WHERE n < {count}),
starts AS (
    SELECT n, {first} + n * {apart} AS at, CASE WHEN n % 10 = 0 THEN 1 ELSE 2 + n % {others} END AS owner
    FROM numbers
)
INSERT INTO runs (
    pipeline, graph_id, origin, queue, key, status, trigger_id, trigger_name, execution_date, created_at,
    started_at, finished_at, variables, event, allow_blocks_to_fail, timeout_status, timed_out, sla_missed,
    retries
)
SELECT pipeline, graph_id, CASE WHEN n < 1000 THEN 'manual' ELSE 'schedule' END, 'trigger:' || t.id, {key},
    CASE WHEN n < 1000 THEN 'cancelled' WHEN n % 41 = 0 THEN 'failed' ELSE 'completed' END,
    t.id, t.name, at, at, at, at + 2000000, '{{}}', '{{}}', false, 'failed', false, false, 0
FROM starts CROSS JOIN triggers t CROSS JOIN pipelines p WHERE t.id = owner AND p.name = pipeline {order}
"""
ATTEMPTS = """
INSERT INTO attempts (run_id, block, number, status, started_at, finished_at, superseded)
SELECT id, 'only', 1, status, started_at, finished_at, false FROM runs ORDER BY id
"""
DECISIONS = """
INSERT INTO decisions (trigger_id, outcome, reason, count, first_slot, last_slot, run_id, first_at, last_at)
SELECT trigger_id, 'fired', 'on schedule', 1, execution_date, execution_date, id, created_at, created_at
FROM runs ORDER BY id
"""
PAGES = (
    "/runs?limit=50",
    "/runs?limit=50&cursor={middle}",
    "/runs?limit=50&status=failed",
    "/runs?limit=50&origin=manual",
    "/runs?limit=50&origin=schedule&status=cancelled",
    "/runs?limit=50&pipeline=p000",
    "/runs?limit=50&pipeline=p000&status=cancelled",
    "/runs?limit=50&pipeline=p000&origin=manual",
    "/runs?limit=50&trigger_id=1",
    "/runs?limit=50&trigger_id=1&status=cancelled",
    "/runs?limit=50&trigger_id=1&origin=manual",
    "/runs?limit=50&trigger_id=1&pipeline=p000&status=failed",
    "/runs/{middle}",
    "/runs/{middle}/lineage",
    "/pipelines?limit=50",
    "/triggers?limit=50",
    "/triggers/1",
    "/triggers/1/decisions?limit=50",
    "/triggers/1/why",
    "/triggers/1/why?at={slot}",
    "/triggers/1/why?at=2000-01-01T00:00:00Z",
    "/calendar?date={day}",
    "/metrics",
)


def write_project(bench, url):
    bench.write("tocsin.yaml", {"db": url})
    far_off = f"0 {(datetime.now(UTC).hour + 12) % 24} * * *"
    for number in range(PIPELINES):
        triggers = [
            {
                "name": f"t{n}",
                "schedule_interval": far_off if number or n else "* * * * *",
                "status": "active",
            }
            for n in range(TRIGGERS // PIPELINES)
        ]
        bench.pipeline(f"p{number:03}", [{"uuid": "only", "command": "true"}], triggers)


def fill(bench, url, count):
    with open_node(bench) as node:
        ProjectSync(node).load_all(node.clock())
    dialect = create_mock_engine(url.partition(":")[0] + "://", None).dialect
    first = (int(time.time()) // 60 * 60 - count * APART) * 10**6
    indexes = [*metadata.tables["runs"].indexes, *metadata.tables["decisions"].indexes]
    with sql(url) as execute:
        if dialect.name == "sqlite":
            for pragma in ("journal_mode=OFF", "synchronous=OFF", "cache_size=-1000000"):
                execute(f"PRAGMA {pragma}")
        for index in indexes:  # Building them afterwards is several times quicker.
            execute(f"DROP INDEX {index.name}")
        shape = {"apart": APART * 10**6, "others": TRIGGERS - 1, "key": SLOT_KEY[dialect.name]}
        order = "" if dialect.name == "sqlite" else "ORDER BY n"  # SQLite joins in the order written.
        execute(RUNS.format(count=count, first=first, order=order, **shape))
        execute(ATTEMPTS)
        execute(DECISIONS)
        for index in indexes:
            execute(str(CreateIndex(index).compile(dialect=dialect)))
        execute(f"UPDATE triggers SET created_at = {first}, first_enabled_at = {first}")
        execute(f"UPDATE audit SET at = {first}")
        if dialect.name == "postgresql":
            execute("VACUUM ANALYZE")  # As autovacuum would have, over the months.


def tally(bench):
    """As a server does while the history grows."""
    with open_node(bench) as node, node.db.write() as connection:
        while until_id := run_totals.batch_end(connection, TALLY_BATCH):
            run_totals.tally(connection, until_id)


def compare(name, sides, action):
    """`action` returns seconds. The first call warms up."""
    samples = [[action(side) for side in sides] for _ in range(SAMPLES + 1)][1:]
    short, long = (statistics.median(each) * 1000 for each in zip(*samples, strict=True))
    print(f"{name:<58}{short:>9.1f}{long:>9.1f}{long / short:>7.2f}", flush=True)
    return long / 1000, short / 1000


def timed(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def measure_pages(sides):
    for bench in sides:
        [run] = bench.items("/runs", trigger_id=1, cursor=bench.count - SHORT // 2, limit=1)
        slot = run["execution_date"].replace("+00:00", "Z")
        bench.names = {"middle": bench.count // 2, "slot": slot, "day": slot[:10]}

    def get(bench, path):
        address = bench.http.base_url.join(path) if path == "/metrics" else path.format(**bench.names)
        return bench.http.get(address).raise_for_status().elapsed.total_seconds()

    def run_to_its_end(bench):
        run = bench.http.post("/runs", json={"pipeline": "p000"}).raise_for_status().json()
        run = until(lambda: (now := bench.http.get(f"/runs/{run['id']}").json())["finished_at"] and now)
        created_at, finished_at = (datetime.fromisoformat(run[key]) for key in ("created_at", "finished_at"))
        return (finished_at - created_at).total_seconds()

    pages = {path: compare(path, sides, lambda bench, path=path: get(bench, path)) for path in PAGES}
    worst = max(pages, key=lambda path: pages[path][0] / pages[path][1])
    report(f"the page that slows most, `{worst}`", sides, pages[worst])
    why = max(long for path, (long, _) in pages.items() if "/why" in path)
    figure(f"At {sides[1].count:,} runs, `why`", milliseconds(why), why * 1000, at_most=100, unit=" ms")
    report("a run from its creation to its end", sides, compare("a run", sides, run_to_its_end))


def report(name, sides, medians):
    ratio(f"At {sides[1].count:,} runs, {name}", *medians, f"that at {SHORT:,}", milliseconds, at_most=2)


def firing(bench):
    """The scheduler alone, a day ahead. What it makes is taken back."""
    with open_node(bench) as node, sql(bench.url) as execute:
        [[last]], [[decided]] = (execute(f"SELECT max(id) FROM {table}") for table in ("runs", "decisions"))
        execute("CREATE TEMP TABLE planned AS SELECT id, cursor, next_at, due_at FROM triggers")
        scheduler, now = Scheduler(node, node.clock()), node.clock() + timedelta(days=1)
        seconds = timed(lambda: until(lambda: scheduler.step(now) > now, pause=0))
        assert execute(f"SELECT count(*) FROM runs WHERE id > {last}") == [(TRIGGERS,)]
        execute(f"DELETE FROM decisions WHERE id > {decided}")
        execute(f"DELETE FROM runs WHERE id > {last}")
        execute(
            "UPDATE triggers SET cursor = p.cursor, next_at = p.next_at, due_at = p.due_at "
            "FROM planned p WHERE p.id = triggers.id"
        )
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5_000_000)
    parser.add_argument("--database", choices=DATABASES, default="sqlite")
    parser.add_argument("--keep", type=Path, help="a folder for the SQLite projects, which later runs reuse")
    options = parser.parse_args()
    with ExitStack() as stack:
        sides = []
        for count in (SHORT, options.runs):
            is_kept = options.keep and options.database == "sqlite"
            bench = Bench(options.keep / str(count)) if is_kept else stack.enter_context(scratch_project())
            bench.count, bench.url = count, stack.enter_context(database_url(bench, options.database))
            if not (bench.root / "filled").exists():
                write_project(bench, bench.url)
                fill(bench, bench.url, count)
                bench.write("filled", "")
            tally(bench)
            sides.append(bench)
        print(f"{'median ms on ' + options.database:<58}{SHORT:>9,}{options.runs:>10,} ratio")
        with sides[0].serving(), sides[1].serving():
            measure_pages(sides)
        report(f"firing {TRIGGERS} schedules", sides, compare("firing", sides, firing))
        print(load())


if __name__ == "__main__":
    main()
