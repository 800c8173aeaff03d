"""Several nodes on PostgreSQL under faults that overlap, and deploys on either database."""

import random
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass

import psutil

from faults.deploying import Deployer
from faults.ending import clear, conclude
from faults.operating import Operator
from faults.stage import Stage, kill_all
from faults.traffic import Traffic
from tests.support.postgres import Postgres
from tests.support.ray_cluster import WORKERS, RayCluster
from tests.support.relay import Relay
from tests.support.waiting import until

_MEAN_GAP_SECONDS = 3
_LOOK_AHEAD = 10
# What each kind strikes, how many of 100 faults it is, and how long it lasts. A lease is 15 s.
KINDS = {
    "kill": ("node", 9, (0, 2)),
    "kill all": ("node", 4, (0, 2)),
    "freeze": ("node", 12, (16, 24)),
    "partition": ("node", 6, (16, 24)),
    "stop": ("node", 2, (0, 1)),
    "restart": ("node", 4, (0, 0)),
    "deploy": ("code", 4, (0, 0)),
    "rename": ("names", 3, (0, 0)),
    "upgrade": ("installation", 0, (0, 0)),
    "kill fork-server": ("fork-server", 16, (0, 0)),
    "database restart": ("database", 8, (0, 3)),
    "database crash": ("database", 8, (0, 3)),
    "database outage": ("database", 1, (16, 20)),
    "database hang": ("database", 2, (5, 20)),
    "cut connections": ("database", 16, (0, 0)),
    "kill Ray worker": ("ray", 5, (1, 5)),
}
_SPARED = {"node": 1, "ray": 1}


@dataclass(frozen=True)
class Fault:
    kind: str
    after: float  # Seconds since the fault before it began.
    seconds: float
    choice: int = 0  # Which of the possible victims.


SHORT = (
    Fault("rename", 0, 0, choice=2),
    Fault("deploy", 0, 0),
    Fault("freeze", 2, 22),
    Fault("kill", 4, 0),
    Fault("database crash", 3, 1),
    Fault("deploy", 1, 0),
    Fault("restart", 3, 0),
)
# Each is over, and its runs have resumed, before the next begins.
APART = tuple(
    Fault(kind, 35, seconds, choice)
    for choice in range(3)
    for kind, seconds in [("kill", 0), ("freeze", 30), ("kill all", 0), ("partition", 30)]
)


def plan(seed, faults, with_ray):
    chance = random.Random(seed)
    deck = [
        kind
        for kind, (target, share, _) in KINDS.items()
        if with_ray or target != "ray"
        for _ in range(share)
    ]
    kinds = chance.sample(deck * -(-faults // len(deck)), faults)
    return [
        Fault(
            kind,
            chance.uniform(0, 2 * _MEAN_GAP_SECONDS),
            chance.uniform(*KINDS[kind][2]),
            chance.randrange(6),
        )
        for kind in kinds
    ]


def plan_deploys(seed, faults):
    chance, kinds = random.Random(seed), {"deploy": 4, "rename": 3, "restart": 3, "upgrade": 1}
    chosen = chance.choices(list(kinds), list(kinds.values()), k=faults)
    return [Fault(kind, chance.uniform(0, 2 * _MEAN_GAP_SECONDS), 0, chance.randrange(30)) for kind in chosen]


def run_deploys(folder, seed, faults, nodes):
    """With one node, on SQLite."""
    with ExitStack() as stack:
        postgres = stack.enter_context(closing(Postgres())) if nodes > 1 else None
        stage = Stage(folder, postgres and postgres.new_database())
        stage.install()
        stack.callback(clear, stage)
        with ThreadPoolExecutor() as threads:
            list(threads.map(stage.start, range(nodes)))
        with Traffic(stage, seed):
            _Striker(stage, postgres, None).play(faults)
        return conclude(stage)


def run(folder, seed, faults, with_ray=False, nodes=3, **environment):
    with ExitStack() as stack:
        postgres = stack.enter_context(closing(Postgres()))
        ray = stack.enter_context(closing(RayCluster())).start() if with_ray else None
        stage = Stage(folder, postgres.new_database(), ray, **environment)
        stage.relays = {place: stack.enter_context(closing(Relay(postgres.port))) for place in range(nodes)}
        stack.callback(clear, stage)
        with ThreadPoolExecutor() as threads:
            list(threads.map(stage.start, stage.relays))
        with Traffic(stage, seed):
            _Striker(stage, postgres, ray).play(faults)
        return conclude(stage)


class _Striker:
    def __init__(self, stage, postgres, ray):
        self._stage, self._postgres, self._ray = stage, postgres, ray
        self._deployer = Deployer(stage)
        self._free = {
            "node": set(stage.servers),
            "fork-server": set(stage.servers),
            **{target: {0} for target in ("database", "code", "names", "installation")},
            "ray": set(range(len(WORKERS))),
        }

    def play(self, faults):
        until(self._with_long_blocks, "the first long block")
        pending, struck = list(faults), []
        with ThreadPoolExecutor(8) as threads:
            while pending:
                time.sleep(pending[0].after)
                while not (ready := self._first_possible(pending)):
                    time.sleep(0.1)
                    for each in filter(Future.done, struck):
                        each.result()
                fault, target, victims = ready
                pending.remove(fault)
                victim = sorted(victims)[fault.choice % len(victims)]
                self._free[target].remove(victim)
                struck.append(threads.submit(self._strike, fault, target, victim))
            for each in struck:
                each.result()

    def _first_possible(self, pending):
        """A fault whose victims are all taken lets a few others go first."""
        for fault in pending[:_LOOK_AHEAD]:
            target = KINDS[fault.kind][0]
            victims = set(self._free[target])
            if target == "fork-server":
                victims = {place for place in victims & self._free["node"] if self._fork_servers(place)}
            is_upgrading = not self._free["installation"]
            if (target == "node" and is_upgrading) or (
                target == "installation" and self._free["node"] != self._stage.servers.keys()
            ):
                continue
            if len(victims) > (0 if fault.kind == "restart" else _SPARED.get(target, 0)):
                return fault, target, (target == "node" and victims & self._with_long_blocks()) or victims
        return None

    def _with_long_blocks(self):
        latest = (self._stage.folder / "journal.jsonl").read_bytes()[-2000:].decode()
        servers = list(self._stage.servers.items())
        return {place for place, server in servers if f'"long_on": "{server.name}"' in latest}

    def _fork_servers(self, place):
        with suppress(psutil.NoSuchProcess, KeyError):
            children = psutil.Process(self._stage.servers[place].process.pid).children()
            return [child for child in children if "serve" in child.cmdline()]
        return []

    def _strike(self, fault, target, victim):
        name = self._stage.servers[victim].name if target == "node" else f"{target} {victim}"
        self._stage.note("fault", kind=fault.kind, target=name, seconds=fault.seconds)
        if target == "fork-server":
            kill_all(self._fork_servers(victim))
        elif target == "code":
            self._deployer.deploy()
        elif target == "names":
            ending = self._deployer.rename(fault.choice)
            until(lambda: Operator(self._stage).sees_the_name(ending), "the rename")
        elif target == "installation":
            self._deployer.install(fault.choice)
            for server in self._stage.servers.values():
                self._deployer.restart(server)
        elif fault.kind == "restart":
            self._deployer.restart(self._stage.servers[victim])
        else:
            lasting = {"node": self._on_node, "database": self._on_database, "ray": self._on_ray}[target]
            with lasting(fault.kind, victim):
                time.sleep(fault.seconds)
        self._free[target].add(victim)

    @contextmanager
    def _on_node(self, kind, place):
        server = self._stage.servers[place]
        assert server.process.poll() is None, (
            f"{server.name} ended by itself, with {server.process.returncode}"
        )
        process = psutil.Process(server.process.pid)
        if kind == "freeze":
            process.suspend()
            yield
            process.resume()
            return
        if kind == "partition":
            with self._stage.relays[place].cut():
                yield
            return
        if kind == "stop":
            server.stop()
        else:
            kill_all(_stopped_tree(process) if kind == "kill all" else [process])
        self._stage.servers.pop(place).close()
        yield
        self._stage.start(place)

    @contextmanager
    def _on_database(self, kind, _):
        postgres, since = self._postgres, time.time()
        if kind == "cut connections":
            postgres.query(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'tocsin'"
            )
            yield
            return
        if kind == "database hang":
            with postgres.frozen():
                yield
        else:
            postgres.stop(crash=kind != "database restart")
            yield
            postgres.start()
        self._stage.note("database back", since=since)

    @contextmanager
    def _on_ray(self, _, index):
        self._ray.kill_worker(index)
        yield
        self._ray.start_worker(index)


def _stopped_tree(root):
    """As when a machine dies. A process that still ran could start one that the kill would miss."""
    stopped = []
    while new := [each for each in (root, *root.children(recursive=True)) if each not in stopped]:
        for each in new:
            with suppress(psutil.NoSuchProcess):
                each.suspend()
        stopped += new
    return stopped
