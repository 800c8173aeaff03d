"""What a small graph costs, and one ten times the size: a chain, a dynamic block's items, and items
that each take the outputs of all the items of another block.

Run with `python benchmarks/graphs.py [--size 1000] [--shape reading]`. A ratio near 10 is a linear cost.
"""

import argparse
import statistics
import time

from figures import milliseconds, ratio
from harness import scratch_project

SAMPLES = 5
STEPS = """
def link(): pass
def items(size): return ["x" * 1000 + str(number) for number in range(size)]
def each(item): return len(item)
def reading(item, earlier): return len(earlier["each"]["output"])
def gathering(item, each): return len(each)
"""
FIRST = {"uuid": "first", "function": "blocks:note"}


def last(after):
    return {"uuid": "last", "function": "blocks:note", "upstream_blocks": [after]}


def chain(size):
    names = ["first", *(f"link{number}" for number in range(size))]
    links = [
        {"uuid": name, "function": "steps:link", "upstream_blocks": [names[position]]}
        for position, name in enumerate(names[1:])
    ]
    return [FIRST, *links, last(names[-1])]


def items(_):
    return [
        FIRST,
        {
            "uuid": "items",
            "function": "steps:items",
            "upstream_blocks": [],
            "reads": "first",
            "dynamic": True,
        },
        {"uuid": "each", "function": "steps:each", "upstream_blocks": ["items"], "reduce_output": True},
        last("each"),
    ]


def _items_again(function, **keys):
    again = {"uuid": "again", "function": f"steps:{function}", "reduce_output": True} | keys
    return [*items(None)[:-1], again, last("again")]


def reading(_):
    return _items_again("reading", upstream_blocks=["items"], reads="each")


def gathering(_):
    return _items_again("gathering", upstream_blocks=["items", "each"])


def measure(bench, pipeline, size):
    """Seconds from the request to the last block, and to show the finished run."""
    request, start = {"pipeline": pipeline, "variables": {"size": size}}, time.time()
    ended = bench.next_mark("last", lambda: bench.http.post("/runs", json=request).raise_for_status())
    bench.rest()
    [run] = bench.items("/runs", limit=1)
    shown = bench.http.get(f"/runs/{run['id']}")
    assert shown.json()["status"] == "completed"
    return ended - start, shown.elapsed.total_seconds()


def compare(bench, shape, sizes):
    rounds = [[measure(bench, f"{shape.__name__}{size}", size) for size in sizes] for _ in range(SAMPLES)]
    small, large = (map(statistics.median, zip(*each, strict=True)) for each in zip(*rounds, strict=True))
    for verb, long, short in zip(("Running", "Showing"), large, small, strict=True):
        name = f"{verb} {SHAPES[shape].format(f'{sizes[1]:,}')}"
        ratio(name, long, short, f"that of {sizes[0]:,}", milliseconds, at_most=12)


SHAPES = {
    chain: "a chain of {} blocks",
    items: "a dynamic block's {} items",
    reading: "{} items that read a repeated block",
    gathering: "{} items that take a reduced list",
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=1000)
    by_name = {shape.__name__: shape for shape in SHAPES}
    parser.add_argument("--shape", choices=by_name, action="append")
    arguments = parser.parse_args()
    largest, shapes = arguments.size, [by_name[name] for name in arguments.shape or by_name]
    sizes = (largest // 10, largest)
    with scratch_project() as bench:
        bench.write("steps.py", STEPS)
        for shape in shapes:
            for size in sizes:
                bench.pipeline(f"{shape.__name__}{size}", shape(size))
        with bench.serving():
            for shape in shapes:
                compare(bench, shape, sizes)
