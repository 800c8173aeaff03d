"""A real Ray cluster on loopback: a head without CPUs, and two workers.

Ray's head looks for cloud metadata addresses even with usage statistics off. So it gets a HOME that
prevents that, and starts only in a network namespace that has nothing but loopback. Whatever talks
to it must be there too: start the whole program with `isolated(command)`, and give servers
`cluster.environment` and the setting `ray: {address: cluster.address}`.
"""

import contextlib
import json
import os
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil

from tocsin.runner.process_tree import adopt_orphans

GIB = 2**30
WORKERS = ({"num_cpus": 2, "memory": 2 * GIB}, {"num_cpus": 1, "num_gpus": 1, "memory": GIB})
_PORT = 6379  # The namespace is ours alone.


def isolated(command):
    """The same command, in a network namespace of its own."""
    as_user = [] if os.geteuid() == 0 else ["--map-current-user", "--keep-caps"]
    return ["unshare", "--net", *as_user, "sh", "-c", 'ip link set lo up && exec "$@"', "sh", *command]


def is_isolated():
    return [name for name, status in psutil.net_if_stats().items() if status.isup] == ["lo"]


class RayCluster:
    address = f"127.0.0.1:{_PORT}"

    def __init__(self, folder=None):
        """With `folder`, it stands for a cluster that another process has started there."""
        assert is_isolated(), "Ray may run only where there is nothing but loopback: see isolated()"
        self.folder = Path(folder or tempfile.mkdtemp(prefix="ray-"))  # Short, as it holds sockets.
        self._keeper = None
        (self.folder / "ray_bootstrap_config.yaml").write_text("{}\n")
        self.environment = {
            "HOME": str(self.folder),
            "RAY_TMPDIR": str(self.folder),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Or it looks for an outward address.
            "RAY_AUTH_MODE": "token",
        }

    def start(self):
        ours = ("TOCSIN_", "PYTHONPATH", "ENV")  # Workers must get what they need from the server.
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
        quiet = {"RAY_enable_worker_prestart": "0", "RAY_memory_monitor_refresh_ms": "0"}
        self._keeper = subprocess.Popen(
            [sys.executable, "-P", __file__],
            cwd=self.folder,
            env=inherited | self.environment | quiet | {"TMPDIR": str(self.folder)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self._keeper.stdout.readline() == b"ready\n", "the Ray cluster did not start"
        return self

    def kill_worker(self, index):
        """SIGKILL to every process of that node, blocks included, as when its machine is lost."""
        self._ask("kill", index)

    def start_worker(self, index):
        """Bring back a node that was killed."""
        self._ask("start", index)

    @contextlib.contextmanager
    def frozen_head(self):
        """It answers nothing, and its connections stay open."""
        self._ask("signal", signal.SIGSTOP)
        try:
            yield
        finally:
            self._ask("signal", signal.SIGCONT)

    def close(self):
        if self._keeper:
            self._keeper.communicate()
            shutil.rmtree(self.folder, ignore_errors=True)

    def _ask(self, *request):
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(str(self.folder / "control"))
            connection.sendall(json.dumps(request).encode())
            assert connection.recv(16) == b"done"


def _kill(processes):
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    psutil.wait_procs(processes, timeout=1)


def _add_node(cluster, options):
    """Ray gives a node 30 s to start, which a busy machine can miss. It raises a plain Exception then."""
    for _ in range(4):
        with contextlib.suppress(Exception):
            return cluster.add_node(wait=False, **options)
    return cluster.add_node(wait=False, **options)


def _keep_a_cluster():
    """Until standard input closes, which it does when the process that started this one ends."""
    from ray.cluster_utils import Cluster

    plain = {"node_ip_address": "127.0.0.1", "include_log_monitor": False}
    head = {
        "num_cpus": 0,
        "memory": GIB,
        "include_dashboard": False,
        "no_monitor": True,
        "gcs_server_port": _PORT,
    }
    cluster = Cluster(initialize_head=True, head_node_args=plain | head)
    nodes = [cluster.add_node(**plain, **worker) for worker in WORKERS]

    listener = socket.create_server("control", family=socket.AF_UNIX)
    print("ready", flush=True)
    while sys.stdin not in select.select([sys.stdin, listener], [], [])[0]:
        with listener.accept()[0] as connection:
            order, number = json.loads(connection.recv(256))
            if order == "start":
                nodes[number] = _add_node(cluster, plain | WORKERS[number])
            elif order == "signal":
                cluster.head_node.all_processes["gcs_server"][0].process.send_signal(number)
            else:
                raylet = psutil.Process(nodes[number].all_processes["raylet"][0].process.pid)
                _kill([raylet, *raylet.children(recursive=True)])
            connection.sendall(b"done")


if __name__ == "__main__":
    adopt_orphans()  # Workers can outlive their node.
    try:
        _keep_a_cluster()
    finally:
        _kill(psutil.Process().children(recursive=True))
    os._exit(0)
