"""A server's memory, open files and connections over many real runs, on PostgreSQL.

python benchmarks/endurance.py [--runs 20000] [--rate 60]
"""

import argparse
import time

from figures import figure
from harness import scratch_project, until
from measuring import database_url, family, load, megabytes, open_files, sql

SAMPLES = 10
SCHEDULES = 3
BACKLOG = 50
ENDED = "SELECT count(*) FROM runs WHERE finished_at IS NOT NULL"
UNFINISHED = "SELECT count(*) FROM runs WHERE status IN ('queued', 'running')"
CONNECTIONS = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'tocsin'"


def write_project(bench, url):
    bench.write("tocsin.yaml", {"db": url})
    bench.write("work.py", "def speak():\n    print('a line')\n    return 1\ndef fail():\n    1 / 0\n")
    ticks = [{"name": f"t{n}", "quartz_cron_expression": "* * * * * ?"} for n in range(SCHEDULES)]
    bench.pipeline("good", [{"uuid": "only", "function": "work:speak"}], ticks)
    bench.pipeline("bad", [{"uuid": "only", "function": "work:fail"}])


def post(bench, path, **body):
    """On an overloaded machine a write may not get its turn in time. Clients repeat those."""
    while (response := bench.http.post(path, json=body)).status_code == 503:
        print(f"503: {response.text} ({load()})", flush=True)
    response.raise_for_status()


def sample(bench, server, execute):
    """Between runs, so that no worker's files are counted."""
    post(bench, "/project/hold")
    until(lambda: execute(UNFINISHED) == [(0,)])
    time.sleep(1)
    processes = family(server.pid)
    [[ended]], [[connections]] = execute(ENDED), execute(CONNECTIONS)
    found = {
        "runs": ended,
        "MB in the server": megabytes(server.pid),
        "MB in its other processes": sum(map(megabytes, processes[1:])),
        "open files": sum(map(open_files, processes)),
        "connections": connections,
    }
    print(", ".join(f"{value:,.0f} {name}" for name, value in found.items()), flush=True)
    post(bench, "/project/release")
    return found


def one_second(bench, requests):
    """Requests, of which one fails, and a reader of the list and of a log."""
    until_time = time.monotonic() + 1
    for pipeline in ["bad", *["good"] * (requests - 1)]:
        post(bench, "/runs", pipeline=pipeline)
    for run in bench.items("/runs", status="completed", limit=1):
        bench.http.get(f"/runs/{run['id']}/logs").raise_for_status()
    time.sleep(max(0, until_time - time.monotonic()))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20_000)
    parser.add_argument("--rate", type=int, default=60, help="runs a second, at most")
    options = parser.parse_args()
    with scratch_project() as bench, database_url(bench, "postgres") as url, sql(url) as execute:
        write_project(bench, url)
        with bench.serving() as server:
            samples = []
            for part in range(1, SAMPLES + 1):
                while execute("SELECT coalesce(max(id), 0) FROM runs")[0][0] < options.runs * part / SAMPLES:
                    one_second(bench, options.rate - SCHEDULES)
                    until(lambda: execute(UNFINISHED)[0][0] < BACKLOG)
                samples.append(sample(bench, server, execute))
            print(dict(execute("SELECT status, count(*) FROM runs GROUP BY status")))
    early, late = samples[1], samples[-1]
    span = f"From {early.pop('runs'):,} runs to {late['runs']:,}"
    figure(span, "; ".join(f"{value:.0f} to {late[name]:.0f} {name}" for name, value in early.items()))


if __name__ == "__main__":
    main()
