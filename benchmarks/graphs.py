"""What a block costs in a small graph and in one ten times the size: a chain, and a dynamic block's items.

Run with `python benchmarks/graphs.py [--size 1000]`. A ratio near 1 means that the cost is linear.
"""

import argparse
import time

from harness import scratch_project, until

STEPS = """
def link(): pass
def items(size): return ["x" * 1000 + str(number) for number in range(size)]
def each(item): return len(item)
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


def measure(bench, pipeline, size):
    """Seconds for each block: to run, and to show the finished run."""
    request = {"pipeline": pipeline, "variables": {"size": size}}
    count = len(bench.marks("last"))
    run_id = bench.http.post("/runs", json=request).raise_for_status().json()["id"]
    until(lambda: bench.marks("last")[count:])
    bench.rest()
    start = time.perf_counter()
    assert bench.http.get(f"/runs/{run_id}").json()["status"] == "completed"
    return (bench.marks("last")[-1] - bench.marks("first")[-1]) / size, (time.perf_counter() - start) / size


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=1000)
    large = parser.parse_args().size
    sizes = (large // 10, large)
    with scratch_project() as bench:
        bench.write("steps.py", STEPS)
        for shape in (chain, items):
            for size in sizes:
                bench.pipeline(f"{shape.__name__}{size}", shape(size))
        with bench.serving():
            measure(bench, f"chain{sizes[0]}", sizes[0])  # Warms the server up.
            for shape in (chain, items):
                costs = [measure(bench, f"{shape.__name__}{size}", size) for size in sizes]
                for index, what in enumerate(("run", "show")):
                    small, big = (cost[index] * 1000 for cost in costs)
                    print(
                        f"{shape.__name__}, to {what}: {small:.3f} ms each at {sizes[0]:,}, "
                        f"{big:.3f} ms at {large:,}; ratio {big / small:.2f}"
                    )
