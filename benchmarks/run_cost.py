"""What one run costs PostgreSQL, read from the server's own log and counters.

python benchmarks/run_cost.py [--runs 100] [--blocks 1] [--nodes 1]
"""

import argparse
import re
import time
from collections import Counter
from contextlib import ExitStack

from figures import figure
from harness import scratch_project, until
from measuring import cpu_seconds, postgres, sql

# Each finished statement is logged, with the time and its session. Logging adds a little to every figure.
LOGGING = {"log_min_duration_statement": "0", "log_parameter_max_length": "0", "log_line_prefix": "%n %p %a "}
STATEMENT = re.compile(
    r"^([\d.]+) (\d+) tocsin LOG:  duration: \S+ ms  (?:statement|execute [^:]+): (.*)", re.M
)
SESSIONS = "SELECT pid FROM pg_stat_activity WHERE application_name = 'tocsin'"
ENDED = "SELECT count(*) FROM runs WHERE status = 'completed'"
COUNTERS = "SELECT pg_current_wal_insert_lsn() - '0/0', pg_snapshot_xmax(pg_current_snapshot())::text::bigint"
WARM_UP = 10


def logged(text):
    """The lock is held from the end of the statement that takes it to the end of the commit."""
    totals, locked_at = Counter(), {}
    for moment, session, statement in STATEMENT.findall(text):
        totals["statements"] += 1
        if "pg_advisory_xact_lock" in statement:
            locked_at[session] = float(moment)
            totals["turns at the lock"] += 1
        elif session in locked_at:
            totals["statements under the lock"] += 1
            if statement in ("COMMIT", "ROLLBACK"):
                totals["ms of the lock"] += (float(moment) - locked_at.pop(session)) * 1000
    return totals


def counters(execute, servers):
    [[wal, transactions]] = execute(COUNTERS)
    return Counter(
        {
            "commits that wrote": transactions,
            "WAL bytes": int(wal),
            "ms of the database's CPU": sum(cpu_seconds(pid) for [pid] in execute(SESSIONS)) * 1000,
            "ms of the nodes' CPU": sum(cpu_seconds(server.pid) for server in servers) * 1000,
        }
    )


def report(what, totals, count):
    costs = (f"{total / count:,.1f} {name}" for name, total in totals.items())
    figure(f"On PostgreSQL, {what}", "; ".join(costs))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--blocks", type=int, default=1)
    parser.add_argument("--nodes", type=int, default=1)
    options = parser.parse_args()
    with ExitStack() as stack:
        database = stack.enter_context(postgres(**LOGGING))
        execute, servers = stack.enter_context(sql(url := database.new_database())), []
        chain = [
            {"uuid": f"b{n}", "function": "blocks:note", "upstream_blocks": [f"b{n - 1}"] if n else []}
            for n in range(options.blocks)
        ]
        for _ in range(options.nodes):
            bench = stack.enter_context(scratch_project())
            bench.write("tocsin.yaml", {"db": url})
            bench.pipeline("chain", chain, [{"name": "hook", "schedule_type": "api", "status": "active"}])
            servers.append(stack.enter_context(bench.serving()))
        [hook] = until(lambda: bench.items("/triggers"))

        def one_at_a_time(first, last):
            """So no two runs share a transaction, which is the dearest way."""
            for number in range(first, last):
                bench.http.post(hook["url"], json={}).raise_for_status()
                until(lambda number=number: execute(ENDED)[0][0] > number)

        one_at_a_time(0, WARM_UP)
        before, offset = counters(execute, servers), len(database.log)
        one_at_a_time(WARM_UP, WARM_UP + options.runs)
        totals = logged(database.log[offset:]) + (counters(execute, servers) - before)
        report(f"a run of {options.blocks} blocks, on {options.nodes} nodes", totals, options.runs)
        before, offset = counters(execute, servers), len(database.log)
        time.sleep(15)
        totals = logged(database.log[offset:]) + (counters(execute, servers) - before)
        report("a second of an idle node", totals, 15 * options.nodes)


if __name__ == "__main__":
    main()
