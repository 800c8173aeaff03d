"""How soon a real server has recorded many triggers that are due in the same second.

python benchmarks/burst.py [--triggers 10000] [--pipelines 1000] [--database sqlite] [--limit none]
"""

import argparse
import time
from datetime import UTC, datetime

from figures import figure
from harness import scratch_project, until
from measuring import DATABASES, cpu_seconds, database_url, load, sql

RECORDED = """
SELECT count(*), count(DISTINCT d.trigger_id), count(r.id)
FROM decisions d LEFT JOIN runs r ON r.id = d.run_id
WHERE d.first_slot = {slot} AND (d.outcome = 'skipped' OR r.execution_date = {slot})
"""
ONE_RUN = {"pipeline_run_limit_all_triggers": 1, "on_pipeline_run_limit_reached": "skip"}
# What makes most of them skip: keys of the settings, and keys of each pipeline.
LIMITS = {
    "none": ({}, {}),
    "pipeline": ({}, {"concurrency_config": ONE_RUN}),
    "workers": ({"on_concurrency_reached": "skip"}, {}),
}


def write_project(bench, url, options):
    """Each trigger has a definition of its own."""
    settings, keys = LIMITS[options.limit]
    bench.write("tocsin.yaml", {"db": url} | settings)
    for number in range(options.pipelines):
        triggers = [
            {"name": f"t{n}", "quartz_cron_expression": "0 0 0 1 1 ?", "variables": {"customer": n}}
            for n in range(number, options.triggers, options.pipelines)
        ]
        bench.pipeline(f"p{number}", [{"uuid": "only", "command": "true"}], triggers, **keys)


def set_slot(execute, slot):
    """Loading takes an unknown time, so the slot is written into the stored triggers once that is over."""
    cron, micros = datetime.fromtimestamp(slot, UTC).strftime("%S %M %H * * ?"), slot * 10**6
    definition = f"replace(CAST(definition AS TEXT), '0 0 0 1 1 ?', '{cron}')"
    as_stored = definition if execute.dialect == "sqlite" else f"CAST({definition} AS JSON)"
    execute(f"UPDATE triggers SET definition = {as_stored}, next_at = {micros}, due_at = {micros}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--triggers", type=int, default=10_000)
    parser.add_argument("--pipelines", type=int, default=1000)
    parser.add_argument("--database", choices=DATABASES, default="sqlite")
    parser.add_argument("--limit", choices=LIMITS, default="none")
    options = parser.parse_args()
    with scratch_project() as bench, database_url(bench, options.database) as url:
        write_project(bench, url, options)
        with bench.serving() as server, sql(url) as execute:
            until(lambda: bench.http.get(bench.http.base_url.join("/healthz")).is_success)
            slot = int(time.time()) + 8  # The scheduler looks every 5 s for what others wrote.
            set_slot(execute, slot)
            time.sleep(slot - time.time() - 0.01)
            cpu = cpu_seconds(server.pid)
            until(lambda: (execute("SELECT max(id) FROM decisions")[0][0] or 0) >= options.triggers)
            seconds, cpu = time.time() - slot, cpu_seconds(server.pid) - cpu
            [[started]] = execute("SELECT count(*) FROM runs WHERE started_at IS NOT NULL")
            [[decisions, decided, runs]] = execute(RECORDED.format(slot=slot * 10**6))
            assert decisions == decided == options.triggers
            assert (runs == options.triggers) == (options.limit == "none")
            limit = "" if options.limit == "none" else f", skipping at the limit of the {options.limit}"
            name = f"{options.triggers:,} triggers due in one second, on {options.database}{limit}"
            figure(name, f"all recorded after {seconds:.2f} s", seconds, at_most=5, unit=" s")
            print(f"The server used {cpu:.2f} s of CPU, and had started {started} of {runs} runs ({load()})")


if __name__ == "__main__":
    main()
