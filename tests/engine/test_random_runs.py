"""Random graphs meet random failures, retries, cancels and restarts."""

from contextlib import suppress
from datetime import timedelta

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.answers import finish_with
from tests.support.graphs import random_graph, random_summary
from tests.support.project import Project, command
from tests.support.rig import Rig
from tocsin.model.errors import ConflictError
from tocsin.model.pipeline import RunIf
from tocsin.model.requests import RetryRequest
from tocsin.operations import runs

WORKERS, RUNS_AT_ONCE, BLOCKS_AT_ONCE, RUNS = 3, 2, 2, 3
GOOD, BAD = {"completed", "excluded"}, {"failed", "upstream_failed", "cancelled"}
ALLOWS = {
    "ALL_SUCCESS": lambda seen: seen <= GOOD,
    "NONE_FAILED": lambda seen: not seen & BAD,
    "AT_LEAST_ONE_SUCCESS": lambda seen: seen & GOOD,
    "ALL_DONE": lambda _: True,
    "AT_LEAST_ONE_FAILED": lambda seen: seen & BAD,
    "ALL_FAILED": lambda seen: seen <= BAD,
}
MOVES = ["finish"] * 6 + ["fail"] * 3 + ["wait", "cancel", "retry", "retry", "restart"]


def random_blocks(random):
    blocks = []
    run_ifs = random.choice([["ALL_SUCCESS"], list(map(str, RunIf))])
    for name in "abcdef"[: random.randint(2, 6)]:
        after = [block["uuid"] for block in blocks if random.random() < 0.4]
        keys = {
            "run_if": random.choice(run_ifs),
            "retry_config": {"retries": random.randint(0, 1), "delay": 1},
        }
        block = command(name, "true", after, **keys)
        blocks.append(block | ({"command": None, "run_pipeline": "child"} if random.random() < 0.15 else {}))
    return blocks


def check(rig, blocks):
    assert len(rig.executing) <= WORKERS
    running = rig.runs(pipeline="etl", status="running")
    assert len(running) <= RUNS_AT_ONCE
    assert {run_id for run_id, _ in rig.executing} <= {run.id for run in rig.runs(status="running")}
    for run in running:
        statuses = rig.blocks(run.id)
        executing = [block for block in blocks if (run.id, block["uuid"]) in rig.executing]
        assert len(executing) <= BLOCKS_AT_ONCE
        for block in executing:
            if seen := {statuses[name] for name in block["upstream_blocks"]}:
                assert seen <= GOOD | BAD
                assert seen != {"excluded"}
                assert ALLOWS[block["run_if"]](seen)


def play(rig, move, random, completed):
    run_id = random.choice(rig.runs()).id
    if move in ("finish", "fail") and rig.executing:
        work = random.choice(rig.executing)
        assert work not in completed
        completed.update([work] if move == "finish" else [])
        rig.finish(*work, error="boom" if move == "fail" else None)
    elif move == "restart":
        rig.restart()
    elif move == "cancel":
        with suppress(ConflictError):
            rig.do(runs.cancel, run_id)
    elif move == "retry" and rig.run(run_id).status in ("failed", "cancelled"):
        spoilt = set()  # What follows a failure may run again, even if it completed as a handler.
        for block in rig.run(run_id).blocks:
            if block.status in BAD or spoilt & set(block.upstream_blocks):
                spoilt.add(block.name)
        completed.difference_update((run_id, name) for name in spoilt)
        rig.do(runs.retry, run_id, RetryRequest())
    else:
        rig.advance(timedelta(seconds=1))


@settings(max_examples=15)
@given(st.randoms(use_true_random=True))
def test_every_run_ends_in_order_and_within_its_limits(tmp_path_factory, random):
    project, blocks, completed = Project(tmp_path_factory.mktemp("random")), random_blocks(random), set()
    limits = {"pipeline_run_limit_all_triggers": RUNS_AT_ONCE, "block_run_limit": BLOCKS_AT_ONCE}
    project.settings(concurrency=WORKERS)
    project.pipeline("child")
    project.pipeline("etl", *blocks, concurrency_config=limits)
    rig = Rig(project, "09:00")
    try:
        for _ in range(RUNS):
            rig.start_run("etl")
        for move in random.choices(MOVES, k=25):
            play(rig, move, random, completed)
            check(rig, blocks)
        rig.advance(timedelta(seconds=1))
        while rig.executing:
            play(rig, "finish", random, completed)
            check(rig, blocks)

        for run in rig.runs():
            assert run.status.ended
            assert run.status != "completed" or set(rig.blocks(run.id).values()) <= GOOD
    finally:
        rig.context.close()


@settings(max_examples=8)
@given(st.randoms(use_true_random=True))
def test_sensors_conditions_callbacks_and_items_end_too_and_nothing_is_done_twice(tmp_path_factory, random):
    project, blocks = Project(tmp_path_factory.mktemp("random")), random_graph(random)
    by_name = {block["uuid"]: block for block in blocks}
    project.settings(concurrency=WORKERS)
    project.pipeline("etl", *blocks)
    rig, done = Rig(project, "09:00"), set()

    def finish():
        _, name = random.choice(rig.executing)
        block = by_name[name.partition(":")[0]]
        summary = random_summary(random, block.get("dynamic"))
        assert name not in done
        done.update([name] if summary["outcome"] or "check_every" not in block else [])
        finish_with(rig, 1, name, **summary)

    try:
        rig.start_run("etl")
        for move in random.choices(MOVES, k=25):
            if move == "finish" and rig.executing:
                finish()
                continue
            if move == "retry" and rig.run(1).status.ended:
                done.clear()
            play(rig, move, random, set())
            assert len(rig.executing) <= WORKERS
        for _ in range(1000):
            if rig.run(1).status.ended:
                break
            finish() if rig.executing else rig.advance(timedelta(seconds=1))

        run = rig.run(1)
        assert (run.status.ended, rig.executing) == (True, [])
        assert {block.status for block in run.blocks} <= GOOD | BAD | {"condition_failed"}
        assert (
            run.status != "completed" or not {block.status for block in run.blocks if not block.watches} & BAD
        )
    finally:
        rig.context.close()
