"""How soon Tocsin reacts to each kind of event, beside the floor measured in the same run."""

import statistics
import time
from datetime import datetime

import pyarrow
from deltalake import write_deltalake
from figures import figure, milliseconds
from harness import floor_seconds, scratch_project, until

SAMPLES = 20
LIMIT_SECONDS = 0.5


def note(name, after=()):
    return {"uuid": name, "function": "blocks:note", "upstream_blocks": list(after)}


def write_project(bench):
    bench.write("tocsin.yaml", {"catalog": {"tables": {"main.silver.orders": {"location": "orders"}}}})
    bench.pipeline("chain", [note("first"), note("second", ["first"]), note("branch", ["first"])])
    bench.pipeline("child", [note("child")])
    bench.pipeline("caller", [{"uuid": "call", "function": "blocks:call_child"}])
    bench.pipeline(
        "parent", [note("before"), {"uuid": "child", "run_pipeline": "child", "upstream_blocks": ["before"]}]
    )
    limited = {
        "name": "limited",
        "schedule_type": "api",
        "sla": LIMIT_SECONDS / 2,
        "settings": {"timeout": LIMIT_SECONDS},
    }
    bench.pipeline("slow", [{"uuid": "hang", "function": "blocks:hang"}], [limited])
    bench.pipeline("files", [note("file")], [{"name": "files", "file_arrival": {"url": "landing"}}])
    bench.pipeline(
        "tables",
        [note("table")],
        [{"name": "tables", "table_update": {"table_names": ["main.silver.orders"]}}],
    )
    bench.write("landing/baseline", "")
    commit(bench)


def commit(bench):
    write_deltalake(bench.root / "orders", pyarrow.table({"id": [1]}), mode="append")


def seconds(text):
    return datetime.fromisoformat(text).timestamp()


def sample(bench, number):
    """Yields each reaction with its target in milliseconds, and the seconds that it took."""

    def start(pipeline):
        return lambda: bench.http.post("/runs", json={"pipeline": pipeline}).raise_for_status()

    def last(mark):
        return until(lambda: bench.marks(mark)[number:])[-1]

    asked = time.time()
    second = bench.next_mark("second", start("chain"))
    yield ("Request to first line", None), last("first") - asked
    yield ("A block's end to the next block", 20), second - last("first")
    yield ("A block's end to a parallel branch", 20), last("branch") - last("first")
    yield (
        ("`run_pipeline` block to the child's first line", 50),
        bench.next_mark("child", start("parent")) - last("before"),
    )
    yield (
        ("`tocsin.run_pipeline()` to the child's first line", 50),
        bench.next_mark("child", start("caller")) - last("call"),
    )

    closed = time.time()
    yield (
        ("A file's close to first line", 250),
        bench.next_mark("file", lambda: bench.write(f"landing/{number}", "x")) - closed,
    )
    started = bench.next_mark("table", lambda: commit(bench))
    yield (
        ("A Delta commit to first line", 250),
        started - (bench.root / f"orders/_delta_log/{number + 1:020}.json").stat().st_mtime,
    )

    [trigger] = bench.items("/triggers", name="limited")
    stopped = bench.next_mark(
        "stopped", lambda: bench.http.post(f"/triggers/{trigger['id']}/run").raise_for_status()
    )
    [run] = bench.items("/runs", pipeline="slow", limit=1)
    yield ("A timeout to the block's `finally`", 1000), stopped - seconds(run["started_at"]) - LIMIT_SECONDS
    [alert] = [each for each in bench.items("/alerts", limit=2) if each["kind"] == "sla"]
    yield (
        ("A missed SLA to its alert's record", 1000),
        seconds(alert["created_at"]) - seconds(run["created_at"]) - LIMIT_SECONDS / 2,
    )


def main():
    found = {}
    with scratch_project() as bench:
        write_project(bench)
        with bench.serving():
            until(lambda: bench.items("/triggers", name="tables")[0]["waiting_for"])
            for number in range(SAMPLES):
                for reaction, took in sample(bench, number):
                    found.setdefault(reaction, []).append(took)
                    bench.rest()
        floor = floor_seconds(bench.root)
    figure("The floor: one fork and one durable commit", milliseconds(floor))
    for (name, target_ms), times in found.items():
        median = statistics.median(times)
        measured = (
            f"{milliseconds(median)}, {median / floor:.0f}x the floor; worst {milliseconds(max(times))}"
        )
        figure(name, measured, median * 1000, at_most=target_ms, unit=" ms")


if __name__ == "__main__":
    main()
