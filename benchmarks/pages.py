"""How soon lists, the calendar and the load view appear, with 2,000 triggers and 500,000 runs."""

import argparse
import shutil
import sqlite3
import statistics
import sys
import time
from contextlib import closing, nullcontext
from datetime import UTC, datetime, timedelta
from pathlib import Path

from figures import figure
from harness import TOKEN, Bench, scratch_project
from playwright.sync_api import sync_playwright

PIPELINES = 200
DAYS = 25
SAMPLES = 9
HOURS = ["*", "*", "*", "*/2", "*/4", "1-23/4", "0", "6", "12", "18"]  # 100 starts a day.
TAGS = ["finance", "ingest", "ml", "reporting", "growth"]

# One run a slot, on each of the days before today. One in 40 failed, and one in 50 started another.
FILL = """
WITH RECURSIVE days(ago) AS (SELECT :days UNION ALL SELECT ago - 1 FROM days WHERE ago > 1),
starts AS (SELECT trigger_id, :midnight - ago * 86400 + second AS at FROM days, slots)
INSERT INTO runs (
    pipeline, graph_id, origin, queue, key, status, trigger_id, trigger_name, execution_date, created_at,
    started_at, finished_at, variables, event, allow_blocks_to_fail, timeout_status, timed_out, sla_missed,
    retries
)
SELECT pipeline, graph_id, 'schedule', 'trigger:' || id, strftime('%Y-%m-%dT%H:%M:%S+00:00', at, 'unixepoch'),
    iif((id + at / 3600) % 40, 'completed', 'failed'), id, triggers.name, at * 1000000, at * 1000000,
    at * 1000000, (at + 20 + id % 200) * 1000000, '{}', '{}', 0, 'failed', 0, 0, 0
FROM starts JOIN triggers ON id = trigger_id JOIN pipelines ON pipelines.name = pipeline ORDER BY at
"""
CHILDREN = """
INSERT INTO runs (
    pipeline, graph_id, origin, queue, status, parent_run_id, execution_date, created_at, started_at,
    finished_at, variables, event, allow_blocks_to_fail, timeout_status, timed_out, sla_missed, retries
)
SELECT 'pipeline_0', graph_id, 'dependency', 'dependency:pipeline_0', status, id, execution_date, created_at,
    started_at, finished_at, '{}', '{}', 0, 'failed', 0, 0, 0
FROM runs WHERE id % 50 = 0
"""
DECISIONS = """
INSERT INTO decisions (trigger_id, outcome, reason, count, first_slot, last_slot, run_id, first_at, last_at)
SELECT trigger_id, 'fired', 'on schedule', 1, execution_date, execution_date, id, created_at, created_at
FROM runs WHERE origin = 'schedule'
"""
WHEN_PAINTED = """
window.painted = new Promise((resolve) => {
  const look = () => document.querySelector("main li button, main tbody tr")
    ? requestAnimationFrame(() => resolve(performance.now()))
    : requestAnimationFrame(look);
  look();
});
"""
TRANSFERRED = """
() => performance.getEntries()
  .filter((each) => each.transferSize && !each.name.includes("/api/"))
  .reduce((sum, each) => sum + each.transferSize, 0)
"""
SCROLL = """
async (grid) => {
  const frames = [];
  for (let step = 0, last = await new Promise(requestAnimationFrame); step < 120; step++) {
    grid.scrollTop = (grid.scrollHeight - grid.clientHeight) * Math.abs(1 - step / 60);
    const now = await new Promise(requestAnimationFrame);
    frames.push(now - last);
    last = now;
  }
  return frames;
}
"""


def write_project(bench):
    for number in range(PIPELINES):
        triggers = [
            {
                "name": f"trigger {index}",
                "schedule_interval": f"{(number * 7 + index * 13) % 60} {hours} * * *",
                "status": "active",
                "tags": [TAGS[number % len(TAGS)]],
            }
            for index, hours in enumerate(HOURS)
        ]
        bench.pipeline(f"pipeline_{number}", [{"uuid": "only", "command": "true"}], triggers)


def fill_history(bench, midnight):
    with bench.serving():
        bench.http.post("/project/hold").raise_for_status()  # Nothing runs beside the measurements.
        starts = bench.items("/calendar")
    slots = [
        (start["trigger_id"], (datetime.fromisoformat(start["scheduled_at"]) - midnight).seconds)
        for start in starts
    ]
    with closing(sqlite3.connect(bench.root / ".tocsin/tocsin.db")) as database, database:
        database.executescript(
            "PRAGMA synchronous=OFF; PRAGMA cache_size=-500000; CREATE TEMP TABLE slots (trigger_id, second)"
        )
        database.executemany("INSERT INTO slots VALUES (?, ?)", slots)
        database.execute(FILL, {"days": DAYS, "midnight": int(midnight.timestamp())})
        database.execute(CHILDREN)
        database.execute(DECISIONS)
        [runs] = database.execute("SELECT count(*) FROM runs").fetchone()
    print(f"{PIPELINES * len(HOURS):,} triggers, {runs:,} runs, {len(slots):,} starts a day\n")


def report(name, milliseconds, at_most=None):
    median = statistics.median(milliseconds)
    figure(name, f"{median:,.0f} ms; worst {max(milliseconds):,.0f} ms", median, at_most=at_most, unit=" ms")


def measure_api(bench, yesterday):
    for name, path, at_most in (
        ("a page of triggers", "/triggers?limit=50", 100),
        ("the same, filtered", "/triggers?limit=50&tag=ml&tag=growth&search=pipeline_19", 100),
        ("a page of runs", "/runs?limit=50", 100),
        ("the same, filtered", "/runs?limit=50&pipeline=pipeline_7&status=failed", 100),
        ("a calendar day that has run", f"/calendar?date={yesterday}", 300),
        ("today's calendar, in another zone", "/calendar?tz=America/New_York", 300),
        ("the load forecast", "/load", None),
    ):
        times = []
        for _ in range(SAMPLES):
            start = time.perf_counter()
            bench.http.get(path).raise_for_status()
            times.append((time.perf_counter() - start) * 1000)
        report(f"From the API: {name}", times, at_most)


def measure_browser(bench, yesterday):
    # The full Chromium spends over a second of CPU on a new window's own controls.
    program = shutil.which("chromium-headless-shell") or sys.exit("This needs chromium-headless-shell.")
    arguments = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--disable-gpu"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=arguments)
        for name, address in (("list", "/triggers?tab=list"), ("calendar", f"/triggers?date={yesterday}")):
            times = []
            for _ in range(SAMPLES):
                for context in browser.contexts:  # Each visit begins with an empty cache.
                    context.close()
                page = browser.new_page(
                    viewport={"width": 1366, "height": 800},
                    extra_http_headers={"Authorization": f"Bearer {TOKEN}"},
                )
                page.add_init_script(WHEN_PAINTED)
                page.goto(str(bench.http.base_url.join(address)))
                times.append(page.evaluate("() => window.painted"))
            report(f"First paint with data: the {name}", times, 1000)
        report("A frame while that day scrolls", page.get_by_label("Starts by hour").evaluate(SCROLL))
        size = page.evaluate(TRANSFERRED) / 1000
        figure("The first load, without the API's answers", f"{size:.0f} kB", size, at_most=400, unit=" kB")
        browser.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="a folder for the project; the same day's runs reuse it")
    kept = parser.parse_args().keep
    midnight = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    yesterday = (midnight - timedelta(days=1)).date()
    with nullcontext(Bench(kept / str(yesterday))) if kept else scratch_project() as bench:
        if not (bench.root / "filled").exists():
            write_project(bench)
            fill_history(bench, midnight)
            bench.write("filled", "")
        with bench.serving():
            measure_api(bench, yesterday)
            measure_browser(bench, yesterday)


if __name__ == "__main__":
    main()
