"""The project under test, its servers, and the diary of all that is done to them."""

import json
import sqlite3
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path

import httpx
import psutil

from tests.support import installation
from tests.support.project import Project, function, schedule, webhook
from tests.support.server import Server

_START_TRIES = 100
_TABLE = "shop.public.orders"


class Stage:
    """Everything of one fault run is in `folder`. With no `db` it is on SQLite, in `folder`/state."""

    def __init__(self, folder, db=None, ray=None, **environment):
        self.folder = folder
        self.state = folder / "state"
        self.db = db or str(self.state / "tocsin.db")
        self.servers = {}  # By place, those that have started and were not ended on purpose.
        self.relays = {}  # By place, the way to the database, where that is not direct.
        self.environment = environment | {"TOCSIN_STATE_DIR": str(self.state)}
        self.environment |= ({"TOCSIN_DB": db} if db else {}) | (ray.environment if ray else {})
        self.installed = None  # A copy of Tocsin that can be upgraded.
        self.project = _write_project(folder, ray, is_shared=bool(db))
        self.table = _create_table(folder / "orders.db")
        self.http = httpx.Client(trust_env=False, verify=False)
        self._numbers = count(1)
        self._writing = threading.Lock()
        for name in ("begun", "logs", "mended", "state", "project/landing"):
            (folder / name).mkdir()
        (folder / "journal.jsonl").touch()

    def install(self):
        self.installed = self.folder / "installed"
        installation.install(self.installed)
        self.environment |= {"PYTHONPATH": str(self.installed), "TOCSIN_DRAIN_SECONDS": "600"}

    def note(self, what, **more):
        with self._writing, (self.folder / "diary.jsonl").open("a") as diary:
            print(json.dumps({"what": what, "at": time.time(), **more}), file=diary)

    def start(self, place):
        """As a service manager would: a server that exits while it starts is started again."""
        own = {"TOCSIN_DB": self.relays[place].rerouted(self.db)} if place in self.relays else {}
        for _ in range(_START_TRIES):
            with suppress(AssertionError, httpx.TransportError):
                name = self.folder / "logs" / f"node-{next(self._numbers)}"
                self.servers[place] = _Node(self.project, name, self.environment | own)
                return
        raise AssertionError(f"no server would start: see {self.folder / 'logs'}")

    def stop_servers(self):
        servers, self.servers = list(self.servers.values()), {}
        for server in servers:
            server.process.terminate()
        for server in servers:
            with suppress(psutil.NoSuchProcess, psutil.TimeoutExpired):
                psutil.Process(server.process.pid).wait(60)
            server.close()


class _Node(Server):
    def __init__(self, project, name, environment):
        self.name = str(name)  # All that it starts inherits this, so an orphan can be traced.
        try:
            super().__init__(project, name.with_suffix(".log"), FAULT_NODE=self.name, **environment)
        except BaseException:
            self.kill()
            raise


def kill_all(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def deadline(edits):
    """It fires at once for the next New Year, and each edit makes that slot due again until the run is over.

    Nothing but the unique key keeps the slot from getting a second run.
    """
    start = datetime(2020, 1, 1, tzinfo=UTC) + timedelta(minutes=edits)
    keys = {"start_time": start.isoformat(), "description": f"edit {edits}"}
    return schedule("deadline", "0 0 1 1 *", settings={"landing_time_enabled": True}, **keys)


def _create_table(file):
    """With a write-ahead log and this connection kept open, a frozen reader holds up no writer."""
    database = sqlite3.connect(file, timeout=60, isolation_level=None, check_same_thread=False)
    database.executescript(
        "PRAGMA journal_mode = WAL; CREATE TABLE orders (id INTEGER); INSERT INTO orders VALUES (0)"
    )
    return database


def _write_project(folder, ray, is_shared):
    project = Project(folder / "project")
    project.write("blocks.py", Path(__file__).with_name("blocks.py").read_bytes())
    project.write("release.py", "VERSION = 0\n")
    settings = {"drain_seconds": 2, "pools": {"shared": 2}, "watch": {"max_firings_per_minute": 600}}
    table = {"url": f"sqlite:///{folder}/orders.db", "cursor_query": "SELECT max(id) FROM orders"}
    settings["catalog"] = {"tables": {_TABLE: {"format": "sql", **table}}}
    if ray:
        settings["ray"] = {"address": ray.address, "environment": ["FAULT_NODE"], "exclude": ["landing"]}
    project.settings(**settings)

    def pipeline(name, seconds, *triggers, pool=None, **keys):
        blocks = function("first", "blocks:first", pool=pool), function("second", "blocks:second", ["first"])
        project.pipeline(name, *blocks, variables={"folder": str(folder), "seconds": seconds}, **keys)
        project.triggers(name, *triggers)

    def every(seconds, catch_up):
        return schedule(f"every {seconds}", f"* * * * * */{seconds}", settings={"catch_up": catch_up})

    # With several nodes there is always one that watches, so there must be nothing to catch up on.
    pipeline(
        "ticks", 0.5, every(3, "none"), *([] if is_shared else [every(4, "all")]), pool="shared", priority=1
    )
    pipeline("requests", 1, webhook())
    pipeline("files", 0.5, {"name": "arrivals", "file_arrival": {"url": "landing/"}}, pool="shared")
    changes = {"table_names": [_TABLE], "poll_seconds": 1}
    pipeline("rows", 1, {"name": "orders", "table_update": changes, "settings": {"pipeline_run_limit": 3}})
    pipeline("deadlines", 8, deadline(edits=0))
    if ray:
        pipeline("on_ray", 6, every(20, "none"), executor="ray", resources={"cpu": 0.5})
    return project
