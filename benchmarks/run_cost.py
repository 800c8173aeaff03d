"""Runs a second under sustained load, and what each costs: on either database, on 1 to 4 nodes, and on DBOS.

Every case gets new servers and a new database in the same PostgreSQL, and the three blocks of `beside_peers`.
DBOS takes part once `beside_peers` has installed it, and then needs what that needs.
"""

import argparse
import multiprocessing
import os
import socket
import statistics
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

sys.path.append(str(Path(__file__).with_name("peers")))

from common import ONLY_LOOPBACK, busy_seconds, descendants
from drivers import dbos_driver, tocsin_driver
from figures import figure, ratio
from harness import until
from measuring import cpu_seconds, postgres, sql

from tests.support.relay import Relay

FAR = 0.005
WARM_UP_SECONDS = 2
COUNTERS = "SELECT pg_current_wal_insert_lsn() - '0/0', pg_snapshot_xmax(pg_current_snapshot())::text::bigint"
RATE = "{:.1f} runs/s".format


class Tocsin(tocsin_driver.Peer):
    """This checkout, as it is."""

    completed = "SELECT count(*) FROM runs WHERE status = 'completed'"

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]

    @classmethod
    def venv(cls):
        return Path(sys.prefix)


class Dbos(dbos_driver.Peer):
    completed = "SELECT count(*) FROM dbos.workflow_status WHERE status = 'SUCCESS'"


class Case(NamedTuple):
    title: str
    driver: type = Tocsin
    nodes: int = 1
    delay: float | None = None  # Of the relay, if there is one.


# The relay takes CPU from what it counts, so a near database is measured both without and with it.
CASES = {
    "sqlite": Case("One node on SQLite"),
    "near": Case("One node on PostgreSQL"),
    "dbos": Case("DBOS on PostgreSQL", Dbos),
    **{
        f"far{n}": Case(f"PostgreSQL 5 ms away, {n} node{'s' * (n > 1)}", Tocsin, n, FAR)
        for n in (1, 2, 3, 4)
    },
    "near_counted": Case("One node on PostgreSQL, through the relay", delay=0),
    "dbos_counted": Case("DBOS on PostgreSQL, through the relay", Dbos, delay=0),
}


class RelayProcess:
    """In this process, the relay would wait for the threads that send requests."""

    def __init__(self, port, delay):
        self._pipe, theirs = multiprocessing.Pipe()
        self.process = multiprocessing.Process(target=self._serve, args=(theirs, port, delay), daemon=True)
        self.process.start()
        self.port = self._pipe.recv()

    def round_trips(self):
        self._pipe.send(None)
        return self._pipe.recv()

    @staticmethod
    def _serve(pipe, port, delay):
        relay = Relay(port, delay)
        pipe.send(relay.port)
        while True:
            pipe.recv()
            pipe.send(relay.round_trips)


class Setup:
    """The servers of one case, until `stack` closes."""

    def __init__(self, stack, case, database):
        work = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="tocsin-benchmark-")))
        url = through = database.new_database() if database else f"sqlite:///{work}/tocsin.db"
        self._database, self._relay, self._asked = database, None, 0
        if case.delay is not None:
            self._relay = RelayProcess(database.port, case.delay)
            stack.callback(self._relay.process.terminate)
            through = url.replace(f":{database.port}/", f":{self._relay.port}/")
        self.nodes = [
            stack.enter_context(serving(case.driver(work, database=through))) for _ in range(case.nodes)
        ]
        self._execute = stack.enter_context(sql(url))
        self._marks = stack.enter_context((work / "marks").open())

    def load(self, seconds, in_flight):
        """Ask the nodes in turn, with `in_flight` runs unfinished. Says how many, once all are completed."""
        room, end, requests, text = in_flight, time.monotonic() + seconds, [], ""
        with ThreadPoolExecutor(in_flight) as threads:
            while time.monotonic() < end:
                for key in range(self._asked, self._asked + room):
                    requests.append(threads.submit(self.nodes[key % len(self.nodes)].trigger, f"run{key}"))
                self._asked += room
                time.sleep(0.01)
                *lines, text = (text + self._marks.read()).split("\n")
                room = sum(line.startswith("last ") for line in lines)
        for request in requests:
            request.result()  # No request may be refused.
        until(lambda: self._execute(self.nodes[0].completed)[0][0] == self._asked, 120)
        self._marks.read()
        return len(requests)

    def check(self):
        for step in ("first", "last"):
            times = Counter(map(len, self.nodes[0].marks(step).values()))
            assert times == {1: self._asked}, f"of {self._asked} runs, '{step}' executed so often: {times}"

    def counters(self):
        def with_descendants(pid):
            return below[pid][1] + sum(cpu for _, cpu in descendants(pid).values())

        below, servers = descendants(), [node.procs[0].pid for node in self.nodes]
        cpu = {"servers": sum(map(cpu_seconds, servers))}
        if isinstance(self.nodes[0], Tocsin):
            cpu["workers"] = sum(map(with_descendants, servers)) - cpu["servers"]
        found = {"seconds": time.monotonic(), "busy": busy_seconds()}
        if self._database:
            cpu["database"] = with_descendants(self._database.pid)
            [[wal, commits]] = self._execute(COUNTERS)
            found |= {"wal": int(wal), "commits": commits}
        if self._relay:
            cpu["relay"] = cpu_seconds(self._relay.process.pid)
            found["round trips"] = self._relay.round_trips()
        cpu["client"] = time.process_time()
        return found | cpu | {"rest of the machine": found["busy"] - sum(cpu.values())}

    def cost(self, work):
        """Each counter's rise during `work`, divided by what that returns."""
        before, count, after = self.counters(), work(), self.counters()
        return {name: (after[name] - before[name]) / count for name in before}


@contextmanager
def serving(node):
    node.configure()
    node.start()
    with node.procs[0] as process:
        try:
            node.until(node.ready)
            yield node
        except Exception:
            print((node.work / "server.log").read_text()[-4000:], file=sys.stderr)
            raise
        finally:
            process.terminate()


def described(cost):
    parts = [f"{cost['round trips']:.1f} round trips"] if "round trips" in cost else []
    if "wal" in cost:
        parts += [f"{cost['commits']:.1f} commits that wrote", f"{cost['wal']:,.0f} bytes of WAL"]
    users = ("database", "servers", "workers", "relay", "client", "rest of the machine")
    cpu = ", ".join(f"{name} {max(0, cost[name]) * 1000:.1f}" for name in users if name in cost)
    return "; ".join([*parts, f"ms of CPU: {cpu}"])


def measure(name, database, options):
    case = CASES[name]
    with ExitStack() as stack:
        setup = Setup(stack, case, None if name == "sqlite" else database)
        setup.load(min(WARM_UP_SECONDS, options.seconds), 4 * case.nodes)
        cost = setup.cost(lambda: setup.load(options.seconds, options.in_flight))
        setup.check()
        busy = cost["busy"] / cost["seconds"] / os.cpu_count()
        figure(
            case.title, f"{RATE(1 / cost['seconds'])}, the machine {busy:.0%} busy. A run: {described(cost)}"
        )
        if name == "far4":
            idle = setup.cost(lambda: time.sleep(options.seconds) or options.seconds * case.nodes)
            figure("A second of one of those nodes, idle", described(idle))
    return cost


def report(costs):
    def median(name, counter):
        return statistics.median(cost[counter] for cost in costs[name])

    rates = {name: 1 / median(name, "seconds") for name in costs}
    for title, ours, beside, theirs, target in (
        ("Four nodes with PostgreSQL 5 ms away", "far4", "one with no delay", "near", 0.7),
        ("Two nodes with PostgreSQL 5 ms away", "far2", "one", "far1", 1),
        ("Three nodes with PostgreSQL 5 ms away", "far3", "two", "far2", 1),
        ("Four nodes with PostgreSQL 5 ms away", "far4", "three", "far3", 1),
        ("Four nodes with PostgreSQL 5 ms away", "far4", "one", "far1", None),
        ("One node on PostgreSQL", "near", "DBOS on the same", "dbos", 1),
        ("One node on PostgreSQL", "near", "one on SQLite", "sqlite", 0.6),
    ):
        if {ours, theirs} <= rates.keys():
            ratio(title, rates[ours], rates[theirs], beside, RATE, at_least=target)
    if counted := [name for name in costs if CASES[name].driver is Tocsin and CASES[name].delay is not None]:
        most = max(median(name, "round trips") for name in counted)
        figure("Round trips for a run, in the worst of those cases", f"{most:.1f}", most, at_most=25, unit="")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), help=" ".join(CASES))
    parser.add_argument("--seconds", type=float, default=15, help="how long requests are sent, in each case")
    parser.add_argument("--in-flight", type=int, default=64, help="runs that are asked for and unfinished")
    parser.add_argument("--rounds", type=int, default=1, help="the ratios are of the rounds' medians")
    parser.add_argument("--one-process", action="store_true", help="a process for each run, not each block")
    options = parser.parse_args()
    if unknown := set(options.cases) - CASES.keys():
        parser.error(f"no case is named {min(unknown)}")
    Tocsin.pipeline_options = {"run_pipeline_in_one_process": options.one_process}
    names = [name for name in options.cases if CASES[name].driver is Tocsin or Dbos.is_installed()]
    if names != options.cases:
        figure("DBOS on PostgreSQL", "not measured; `make bench ARGS=--peers` installs it")
    if any(CASES[name].driver is Dbos for name in names) and not os.environ.get("BENCH_ONLY_LOOPBACK"):
        os.environ["BENCH_ONLY_LOOPBACK"] = "1"
        os.execvp(ONLY_LOOPBACK[0], [*ONLY_LOOPBACK, *sys.orig_argv])
    costs = {name: [] for name in names}
    with postgres() as database:
        for name in names * options.rounds:
            costs[name].append(measure(name, database, options))
    report(costs)


if __name__ == "__main__":
    main()
