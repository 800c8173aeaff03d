"""Driver base class and outside-in probes. Linux only, standard library only."""

import contextlib
import ctypes
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

HERE = Path(__file__).resolve().parent
PEERS_DIR = Path(os.environ.get("PEERS_DIR") or Path(tempfile.gettempdir()) / "peers").resolve()
HZ = os.sysconf("SC_CLK_TCK")
# Put before a command, which then has a network of its own, with only loopback. It needs root.
ONLY_LOOPBACK = ["unshare", "-n", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
_opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def descendants(of=None):
    """{pid: (state, CPU seconds including reaped children)} of every process under this one, or `of`."""
    kids, info = {}, {}
    for pid in filter(str.isdigit, os.listdir("/proc")):
        try:
            f = Path("/proc", pid, "stat").read_text().rpartition(")")[2].split()
        except OSError:
            continue
        kids.setdefault(int(f[1]), []).append(int(pid))
        info[int(pid)] = (f[0], sum(map(int, f[11:15])) / HZ)
    found, todo = {}, list(kids.get(of or os.getpid(), ()))
    while todo:
        pid = todo.pop()
        found[pid] = info[pid]
        todo += kids.get(pid, ())
    return found


def alive():
    return [pid for pid, (state, _) in descendants().items() if state != "Z"]


def pss_mb():
    kb = 0
    for pid in alive():
        try:
            lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
        except OSError:
            continue
        kb += sum(int(line.split()[1]) for line in lines if line.startswith("Pss:"))
    return kb * 1024 / 1e6


def kill_tree():
    """SIGKILL, by pid, everything this process started. Freeze first so nothing can react."""
    for _ in range(50):
        pids = alive()
        if not pids:
            return
        for sig in (signal.SIGSTOP, signal.SIGKILL):
            for pid in pids:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, sig)
        time.sleep(0.1)


def busy_seconds():
    """Of all the machine's cores."""
    f = list(map(int, Path("/proc/stat").read_text().split("\n")[0].split()[1:]))
    return (f[0] + f[1] + f[2] + f[5] + f[6]) / HZ


class Meter:
    """CPU used by the peer, and by everything else on the machine, since construction."""

    def __init__(self):
        self.start, self.load = self._read(), os.getloadavg()[0]

    @staticmethod
    def _read():
        return time.monotonic(), sum(c for _, c in descendants().values()), busy_seconds()

    def stop(self):
        wall, own, busy = (b - a for a, b in zip(self.start, self._read(), strict=False))
        return {
            "cpu_s": round(own, 2),
            "cpu_pct": round(100 * own / wall, 2),
            "other_cpu_pct": round(max(0, 100 * (busy - own) / wall)),
            "load": [round(self.load, 2), round(os.getloadavg()[0], 2)],
        }


def wait_for(test, seconds, every=0.05):
    end = time.monotonic() + seconds
    while not (result := test()) and time.monotonic() < end:
        time.sleep(every)
    return result


class Driver:
    """A driver sets the class attributes and implements configure, start, ready and trigger."""

    name = ""
    requirements = ()  # given to `uv pip install` when there is no locks/<name>.txt
    port = 0
    start_budget = 30  # upper guess of start-to-ready in seconds; places the first tick
    poll_cycle = 10  # seconds between the peer's looks for new runs
    prefetch = 0  # seconds before a tick in which the peer is already working on it

    def __init__(self, work, schedules=0, cron="* * * * *", not_before=0, frame_rows=0, database=None):
        ctypes.CDLL(None).prctl(36, 1, 0, 0, 0)  # PR_SET_CHILD_SUBREAPER: orphans stay in our tree
        self.work, self.procs, self.headers = work, [], {}
        self.frame_rows = frame_rows  # Above 0, the steps pass a pandas frame. Mage and Tocsin only.
        self.database = database  # A URL in place of the peer's own SQLite file. DBOS and Tocsin only.
        work.mkdir(parents=True, exist_ok=True)
        shutil.copy(HERE / "workload.py", work)
        (work / "marks").touch()
        self.env = {  # a clean environment: nothing is inherited but the search path
            "PATH": f"{self.venv() / 'bin'}{os.pathsep}{os.defpath}",
            "HOME": str(work),
            "LANG": "C.UTF-8",
            "TZ": "UTC",
            "PYTHONPATH": str(work),
            "PYTHONUNBUFFERED": "1",
            "DO_NOT_TRACK": "1",
            "SCARF_NO_ANALYTICS": "true",
            "BENCH_MARKS": str(work / "marks"),
            "BENCH_SCHEDULES": str(schedules),
            "BENCH_CRON": cron,
            "BENCH_NOT_BEFORE": str(not_before),
        }

    @classmethod
    def venv(cls):
        return PEERS_DIR / cls.name

    @classmethod
    def is_installed(cls):
        return (cls.venv() / ".installed").exists()

    @classmethod
    def prepare(cls, phase):
        """Install what the phase needs, if it is missing."""
        if not cls.is_installed():
            cls.install()

    @classmethod
    def install(cls):
        """Install from PyPI if missing; return size and versions."""
        python, done = cls.venv() / "bin" / "python", cls.venv() / ".installed"
        if not done.exists():
            lock = HERE / "locks" / f"{cls.name}.txt"
            what = ["-r", lock] if lock.exists() else cls.requirements
            subprocess.run(["uv", "venv", "-q", "--clear", "-p", sys.executable, cls.venv()], check=True)
            subprocess.run(
                ["uv", "pip", "install", "-q", "--compile-bytecode", "-p", python, *what], check=True
            )
            done.touch()
        freeze = subprocess.check_output(["uv", "pip", "freeze", "-q", "-p", python], text=True).split()
        files = [os.path.join(d, f) for d, _, names in os.walk(cls.venv()) for f in names]
        size = sum(os.lstat(f).st_size for f in files if not f.endswith(".pyc"))
        return {"mb": round(size / 1e6), "packages": len(freeze), "freeze": freeze}

    def write(self, path, text):
        (self.work / path).parent.mkdir(parents=True, exist_ok=True)
        (self.work / path).write_text(text)

    def spawn(self, *argv):
        with open(self.work / "server.log", "ab") as log:
            self.procs.append(
                subprocess.Popen(
                    argv,
                    cwd=self.work,
                    env=self.env,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                )
            )

    def http(self, path, body=None, timeout=100):
        request = urllib.request.Request(
            f"http://127.0.0.1:{self.port}{path}",
            None if body is None else json.dumps(body).encode(),
            {"Content-Type": "application/json", **self.headers},
        )
        with _opener.open(request, timeout=timeout) as response:
            return json.loads(response.read() or "null")

    def until(self, test, seconds=100):
        """Poll `test` until it is true; an exception means 'not yet', a dead server is an error."""
        error = None

        def attempt():
            nonlocal error
            if any(p.poll() is not None for p in self.procs):
                raise RuntimeError(f"{self.name} exited; see {self.work / 'server.log'}")
            try:
                return test()
            except Exception as e:
                error = e

        if not wait_for(attempt, seconds, 0.02):
            raise TimeoutError(f"{self.name} not ready after {seconds} s: {error!r}")

    def marks(self, step):
        """{key: [times]} written so far by that step."""
        found = {}
        for line in (self.work / "marks").read_text().split("\n")[:-1]:
            name, key, at = line.split()
            if name == step:
                found.setdefault(key, []).append(float(at))
        return found

    def configure(self):
        """Write the project files and set self.env. Not timed; also called before a restart."""

    def start(self):
        """Start the server processes with self.spawn."""
        raise NotImplementedError

    def ready(self):
        """True once the API answers and the pipeline can be triggered."""
        raise NotImplementedError

    def trigger(self, key):
        """Ask for one run with one HTTP request; raise if it is not accepted."""
        raise NotImplementedError

    def states(self):
        """The peer's own [key, state] for every run. Only the crash test and `frames` use it."""
        return []

    def has_completed(self, key):
        return any(name == key and state.lower() == "completed" for name, state in self.states())
