"""How long commands that need no server take, beside the help of an empty Typer app."""

import statistics
import subprocess
import sys
import time
from pathlib import Path

from figures import milliseconds, ratio

SAMPLES = 25
TOCSIN = Path(sys.executable).with_name("tocsin")
COMMANDS = {
    "empty": [sys.executable, "-c", "import typer; typer.run(lambda: None)", "--help"],
    "`tocsin --help`": [TOCSIN, "--help"],
    "`tocsin next`": [TOCSIN, "next", "0 6 * * 1-5", "--timezone", "America/New_York"],
}


def seconds(command):
    start = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


if __name__ == "__main__":
    rounds = [list(map(seconds, COMMANDS.values())) for _ in range(SAMPLES)]
    medians = dict(zip(COMMANDS, map(statistics.median, zip(*rounds, strict=True)), strict=True))
    empty = medians.pop("empty")
    for name, median in medians.items():
        ratio(name, median, empty, "an empty Typer app's help", milliseconds, at_most=1.5)
