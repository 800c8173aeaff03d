"""What the benchmarks share: a real server on a scratch project, and the floor to compare it with."""

import json
import os
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

import httpx

TOKEN = "benchmark-token"
# Blocks write the time of their first and last lines to a file.
BLOCKS = """
import time
import tocsin

def mark(name):
    now = time.time()
    with open("marks", "a") as marks:
        marks.write(f"{name} {now!r}\\n")

def note(*inputs, block_uuid):
    mark(block_uuid)

def call_child():
    mark("call")
    tocsin.run_pipeline("child")

def hang():
    mark("hang")
    try:
        time.sleep(60)
    finally:
        mark("stopped")
"""
FORKS = """
import os, time
start = time.time()
for _ in range(100):
    os.waitpid(os.fork() or os._exit(0), 0)
print((time.time() - start) / 100)
"""


class Bench:
    def __init__(self, root):
        self.root = root
        self.write("blocks.py", BLOCKS)
        self.write("marks", "")

    def write(self, file, content):
        path = self.root / file
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))

    def pipeline(self, name, blocks, triggers=(), **keys):
        self.write(f"pipelines/{name}/metadata.yaml", {"blocks": blocks} | keys)
        self.write(f"pipelines/{name}/triggers.yaml", {"triggers": list(triggers)})

    @contextmanager
    def serving(self):
        command = [sys.executable, "-m", "tocsin", "start", self.root, "--port", "0"]
        environment = os.environ | {"TOCSIN_ADMIN_TOKEN": TOKEN}
        with subprocess.Popen(
            command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ) as process:
            try:
                address = self.root / ".tocsin/server.json"
                url = until(lambda: address.exists() and json.loads(address.read_text())["url"])
                headers = {"Authorization": f"Bearer {TOKEN}"}
                with httpx.Client(
                    base_url=f"{url}/api/v1", headers=headers, trust_env=False, timeout=120
                ) as self.http:
                    yield process
            finally:
                process.terminate()

    def marks(self, name):
        lines = [line.split() for line in (self.root / "marks").read_text().split("\n")[:-1]]
        return [float(time) for mark, time in lines if mark == name]

    def next_mark(self, name, action):
        """Do something, and return the time of the mark that follows."""
        count = len(self.marks(name))
        action()
        return until(lambda: self.marks(name)[count:])[0]

    def items(self, path, **query):
        return self.http.get(path, params={"limit": 1000} | query).raise_for_status().json()["items"]

    def rest(self):
        """Let the runs end and the server go quiet, as it is between runs in real use."""
        until(lambda: not self.items("/runs", status="running"))
        time.sleep(0.3)


@contextmanager
def scratch_project():
    with tempfile.TemporaryDirectory(prefix="tocsin-benchmark-") as folder:
        yield Bench(Path(folder))


def until(condition, seconds=900, pause=0.05):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError
        time.sleep(pause)
    return value


def floor_seconds(folder):
    """One durable commit and one fork of a bare interpreter: the least that an isolated start costs."""
    commits = []
    with closing(sqlite3.connect(folder / "floor.db", isolation_level=None)) as database:
        database.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; CREATE TABLE t (x)")
        for _ in range(100):
            start = time.time()
            database.execute("INSERT INTO t VALUES (1)")
            commits.append(time.time() - start)
    return statistics.median(commits) + float(subprocess.check_output([sys.executable, "-c", FORKS]))
