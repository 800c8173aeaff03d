"""How soon a block starts in an environment of its own, once that is built."""

import os
import statistics
import sys
import time
from pathlib import Path

from figures import figure, milliseconds, ratio
from harness import scratch_project

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.support.wheels import wheel

ROUNDS = 15
KINDS = {
    "plain": {},
    "requirements": {"requirements": ["small"]},
    "env": {"env": {"TZ": "UTC"}},
    "memory": {"resources": {"memory": "200MB"}},
}


def seconds_to_start(bench, name):
    bench.rest()
    began = time.time()
    return bench.next_mark(name, lambda: bench.http.post("/runs", json={"pipeline": name})) - began


def main():
    with scratch_project() as bench:
        links = wheel(bench.root / "wheels", "small", "1.0").parent
        os.environ.update(UV_OFFLINE="1", UV_FIND_LINKS=str(links), UV_CACHE_DIR=f"{bench.root}/.tocsin/uv")
        for name, keys in KINDS.items():
            bench.pipeline(name, [{"uuid": name, "function": "blocks:note"}], **keys)
        with bench.serving():
            first, *later = [
                {name: seconds_to_start(bench, name) for name in KINDS} for _ in range(ROUNDS + 1)
            ]
    figure("First start with requirements, one small wheel", milliseconds(first["requirements"]))
    figure("Second start with requirements", milliseconds(later[0]["requirements"]))
    medians = {name: statistics.median(each[name] for each in later) for name in KINDS}
    plain = medians.pop("plain")
    for name, seconds in medians.items():
        ratio(f"Later starts with {name}", seconds, plain, "a plain block's", milliseconds, at_most=1.25)


if __name__ == "__main__":
    main()
