"""How soon the status and the map appear, for 200 pipelines with 90 days of runs."""

import shutil
import sqlite3
import statistics
import sys
import time
from contextlib import closing
from datetime import UTC, datetime

from figures import figure
from harness import TOKEN, scratch_project
from measuring import cpu_seconds, load
from pages import SAMPLES, report
from playwright.sync_api import sync_playwright

PIPELINES, CHAIN, DAYS = 200, 5, 90
DAY = 86_400 * 10**6

# Each chain has a daily schedule and four followers. One day in 40 fails midway, and one in 50 is stale.
RUNS = """
WITH RECURSIVE days(ago) AS (SELECT :days - 1 UNION ALL SELECT ago - 1 FROM days WHERE ago > 0),
places AS (
    SELECT id, name, pipeline, CAST(substr(pipeline, 7, 2) AS INT) AS chain,
        CAST(substr(pipeline, 10) AS INT) AS step
    FROM triggers
),
starts AS (
    SELECT *, :midnight - ago * :day AS at,
        (ago + chain) % 40 = 0 AS is_bad, (ago + chain) % 50 = 1 AS is_late
    FROM days, places
)
INSERT INTO runs (
    pipeline, graph_id, origin, queue, status, trigger_id, trigger_name, execution_date, is_dated,
    previous_slot, next_slot, created_at, started_at, finished_at, variables, event, allow_blocks_to_fail,
    timeout_status, timed_out, sla_missed, retries
)
SELECT pipeline, graph_id, iif(step, 'run_after', 'schedule'), 'trigger:' || id,
    iif(is_bad AND step = 2, 'failed', 'completed'), id, starts.name, at, 1, at - :day, at + :day, at, at,
    at + iif(is_late AND step = 0, 9, step + 1) * 1000000 + id, '{}', '{}', 0, 'failed', 0, 0, 0
FROM starts JOIN pipelines ON pipelines.name = pipeline WHERE NOT (is_bad AND step > 2) ORDER BY at, step
"""
SLOTS = """
INSERT INTO inputs (
    kind, state, pipeline, trigger_id, source, item, run_id, arrived_at, rank, meets, details, date, date_end,
    is_late, is_ready, is_released, is_exclusive
)
SELECT 'slot', iif(status = 'failed', 'owed', 'done'), pipeline, trigger_id, '', x'', id, created_at, 0, '',
    '{}', execution_date, next_slot, 0, 1, 1, 0
FROM runs
"""
WHEN_PAINTED = """
window.painted = new Promise((resolve) => {
  const look = () => document.querySelector("[role=gridcell], .react-flow__node")
    ? requestAnimationFrame(() => resolve(performance.now()))
    : requestAnimationFrame(look);
  look();
});
"""


def fill(bench):
    for chain, step in (divmod(number, CHAIN) for number in range(PIPELINES)):
        name = f"chain_{chain:02}_{step}"
        timing = {"run_after": f"chain_{chain:02}_{step - 1}"} if step else {"schedule_interval": "@daily"}
        block = {"uuid": "only", "command": "true", "writes": [f"main.gold.{name}"] * (step == CHAIN - 1)}
        bench.pipeline(name, [block], [{"name": "daily", "status": "active"} | timing])
    with bench.serving():
        bench.http.post("/project/hold").raise_for_status()  # Nothing runs beside the measurements.
    midnight = int(datetime.now(UTC).replace(hour=0, minute=0, second=0).timestamp()) * 10**6
    with closing(sqlite3.connect(bench.root / ".tocsin/tocsin.db")) as database, database:
        database.execute(RUNS, {"days": DAYS, "midnight": midnight, "day": DAY})
        database.execute(SLOTS)
        database.execute(
            "UPDATE triggers SET created_at = ?1, first_enabled_at = ?1", [midnight - DAYS * DAY]
        )


def measure_api(bench, server):
    counts = bench.http.get("/status", params={"days": DAYS}).raise_for_status().json()["counts"]
    assert sum(counts.values()) == PIPELINES * DAYS, counts
    print({state: count for state, count in counts.items() if count}, load())
    for name, path, at_most in (
        (f"the status of {PIPELINES} pipelines for {DAYS} days", f"/status?days={DAYS}", 500),
        ("the status of a week", "/status", None),
        ("the slots of one cell", "/status/slots?days=1&pipeline=chain_07_4", None),
        ("the map", "/map", None),
    ):
        times, work = [], []
        for _ in range(SAMPLES):
            start, used = time.perf_counter(), cpu_seconds(server.pid)
            bench.http.get(path).raise_for_status()
            times.append((time.perf_counter() - start) * 1000)
            work.append((cpu_seconds(server.pid) - used) * 1000)
        report(f"From the API: {name}", times, at_most)
        figure("The server's CPU time for that", f"{statistics.median(work):,.0f} ms")


def measure_browser(bench):
    program = shutil.which("chromium-headless-shell") or sys.exit("This needs chromium-headless-shell.")
    arguments = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--disable-gpu"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=arguments)
        page = browser.new_page(
            viewport={"width": 1366, "height": 800}, extra_http_headers={"Authorization": f"Bearer {TOKEN}"}
        )
        page.add_init_script(WHEN_PAINTED)
        for name, address in (("that status", f"/status?days={DAYS}"), ("the map", "/map")):
            times = []
            for _ in range(5):
                page.goto(str(bench.http.base_url.join(address)))
                times.append(page.evaluate("() => window.painted"))
            report(f"First paint with data: {name}", times)
        browser.close()


def main():
    with scratch_project() as bench:
        fill(bench)
        with bench.serving() as server:
            measure_api(bench, server)
            measure_browser(bench)


if __name__ == "__main__":
    main()
