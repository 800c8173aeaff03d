"""One server on SQLite: kills at its commits, and a full disk."""

import os
import random
import subprocess
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from faults.ending import clear, conclude
from faults.stage import Stage
from faults.traffic import Traffic

_DISK_MIB = 32
_NO_NEW_POINT_SECONDS = 20


def kill_at_commits(folder, seed):
    """It goes on until the server has lived for a while without meeting a new point."""
    points = folder / "points"
    points.touch()
    path = os.pathsep.join(filter(None, [str(Path(__file__).with_name("injected")), os.getenv("PYTHONPATH")]))
    stage = Stage(folder, PYTHONPATH=path, FAULT_COMMIT_POINTS=str(points))
    with ExitStack() as stack:
        stack.callback(clear, stage)
        stage.start(0)
        with Traffic(stage, seed, long_blocks=False):
            with suppress(subprocess.TimeoutExpired):
                while stage.servers[0].process.wait(_NO_NEW_POINT_SECONDS):
                    stage.servers.pop(0).close()
                    stage.start(0)
            for point in points.rename(folder / "points.txt").read_text().splitlines():
                stage.note("fault", kind="kill at a commit", target=point)
        return conclude(stage)


def fill_the_disk(folder, seed, faults):
    """Call it in a mount namespace of its own. Every other time, the server is killed as well."""
    chance, stage = random.Random(seed), Stage(folder)
    with ExitStack() as stack:
        subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={_DISK_MIB}m", "tmpfs", stage.state], check=True)
        stack.callback(subprocess.run, ["umount", "--lazy", stage.state], check=True)
        stack.callback(clear, stage)
        stage.start(0)
        with Traffic(stage, seed, long_blocks=False):
            for number in range(faults):
                time.sleep(chance.uniform(2, 6))
                stage.note("fault", kind="full disk", target=stage.servers[0].name)
                ballast = stage.state / "ballast"
                with ballast.open("wb", buffering=0) as file:
                    until = time.monotonic() + chance.uniform(2, 8)
                    while time.monotonic() < until:
                        _take_what_is_free(file)
                        time.sleep(0.05)
                if number % 2:
                    stage.servers.pop(0).close()
                ballast.unlink()
                if number % 2:
                    stage.start(0)
        return conclude(stage)


def _take_what_is_free(file):
    with suppress(OSError):
        while file.write(bytes(65536)):
            pass
