"""Pools and priority."""

from datetime import timedelta

import pytest

from tests.support.project import command, webhook
from tocsin.executors.protocol import ChildAwaited, ChildRequested
from tocsin.model.errors import InvalidError
from tocsin.model.pipeline import Block
from tocsin.model.validation import require
from tocsin.operations import runs


def pooled(name="only", *upstream, **keys):
    return command(name, "true", list(upstream), pool="crm", **keys)


def order_of_starts(rig):
    order = []
    while rig.executing:
        [(run_id, block)] = rig.executing
        order.append(run_id)
        rig.finish(run_id, block)
    return order


def test_a_pool_is_used_in_full_across_pipelines_and_holds_up_nothing_else(project, rig_at):
    project.settings(pools={"crm": 2}, concurrency=3)
    for name in ("a", "b"):
        project.pipeline(name, pooled())
    project.pipeline("free")
    rig = rig_at()
    for name in ("a", "a", "a", "b", "free"):
        rig.start_run(name)

    assert [run_id for run_id, _ in rig.executing] == [1, 2, 5]
    assert {(rig.run(each).status, rig.run(each).reason) for each in (3, 4)} == {
        ("queued", "waiting: pool 'crm' is full (its size is 2)")
    }
    rig.finish(1, error="boom")
    rig.finish(2)
    assert [run_id for run_id, _ in rig.executing] == [3, 4, 5]
    assert rig.run(3).reason is None


def test_a_block_in_a_chain_gives_its_worker_up_while_it_waits(project, rig_at):
    project.settings(pools={"crm": 1}, concurrency=2)
    project.pipeline("hog", pooled())
    project.pipeline("etl", command("a", "true"), pooled("b", "a"))
    project.pipeline("free")
    rig = rig_at()
    hog, etl = rig.start_run("hog"), rig.start_run("etl")

    rig.finish(etl, "a")
    free = rig.start_run("free")
    assert rig.executing == [(hog, "only"), (free, "only")]
    assert (rig.run(etl).status, rig.run(etl).reason) == (
        "running",
        "waiting: pool 'crm' is full (its size is 1)",
    )
    rig.finish(hog)
    assert rig.executing == [(etl, "b"), (free, "only")]


def test_runs_take_turns_at_a_pool(project, rig_at):
    project.settings(pools={"crm": 1})
    project.pipeline("wide", *(pooled(name) for name in "abcd"))
    project.pipeline("small", pooled())
    rig = rig_at()
    rig.start_run("wide"), rig.start_run("small")

    assert order_of_starts(rig) == [1, 1, 2, 1, 1]


def test_a_cancelled_waiter_leaves_its_place_to_the_next_run(project, rig_at):
    project.settings(pools={"crm": 1})
    project.pipeline("etl", pooled())
    rig = rig_at()
    for _ in range(3):
        rig.start_run("etl")

    rig.do(runs.cancel, 2)

    assert order_of_starts(rig) == [1, 3]


def test_a_larger_pool_takes_effect_at_once_and_a_restart_frees_its_slots(project, rig_at):
    project.settings(pools={"crm": 1})
    project.pipeline("etl", pooled())
    rig = rig_at()
    for _ in range(3):
        rig.start_run("etl")

    project.settings(pools={"crm": 2})
    rig.sync()
    assert len(rig.executing) == 2
    rig.restart()
    rig.advance(timedelta(seconds=1))
    assert len(rig.executing) == 2
    rig.finish_all()
    assert {run.status for run in rig.runs()} == {"completed"}


def test_a_queued_run_whose_pool_was_removed_fails_and_says_so(project, rig_at):
    project.settings(pools={"crm": 1})
    project.pipeline("etl", pooled())
    rig = rig_at()
    rig.start_run("etl"), rig.start_run("etl")

    project.settings(pools={"crms": 1})
    rig.sync()

    assert rig.run(2).status == "failed"
    assert "no pool is named 'crm'; did you mean 'crms'?" in rig.run(2).reason


def test_a_sensor_holds_no_slot_between_its_checks(project, rig_at):
    project.settings(pools={"crm": 1})
    project.pipeline("waits", pooled(check_every=60))
    project.pipeline("etl", pooled())
    rig = rig_at()
    rig.start_run("waits"), rig.start_run("etl")

    rig.finish(1)
    rig.advance(timedelta(seconds=61))
    assert rig.executing == [(2, "only")]
    rig.finish(2)
    assert rig.executing == [(1, "only")]


@pytest.mark.parametrize("limit", [{"concurrency": 1}, {"pools": {"crm": 1}}])
def test_a_higher_priority_goes_first_and_every_tenth_turn_is_the_oldests(project, rig_at, limit):
    project.settings(**limit)
    block = pooled() if "pools" in limit else command("only", "true")
    project.pipeline("low", block)
    project.pipeline("high", block, priority=5)
    rig = rig_at()
    for name in ["low"] * 3 + ["high"] * 12:
        rig.start_run(name)

    assert order_of_starts(rig) == [1, *range(4, 13), 2, 13, 14, 15, 3]


def test_a_triggers_priority_wins_and_a_child_has_at_least_its_parents(project, rig_at):
    project.pipeline("etl", {"uuid": "call", "run_pipeline": "child"}, priority=-3)
    project.triggers("etl", webhook(settings={"priority": 7}))
    project.pipeline("child", priority=1)
    rig = rig_at()

    rig.call(), rig.start_run("etl")

    assert [run.priority for run in rig.runs()] == [7, 7, -3, 1]


def test_a_limited_queue_of_high_priority_gets_the_worker_that_its_own_run_frees(project, rig_at):
    project.settings(concurrency=1)
    project.pipeline("high", priority=1, concurrency_config={"pipeline_run_limit_all_triggers": 1})
    project.pipeline("low")
    rig = rig_at()
    for name in ("high", "low", "high"):
        rig.start_run(name)

    assert order_of_starts(rig) == [1, 3, 2]


def test_a_pool_keeps_its_order_on_a_busy_node(project, rig_at):
    project.settings(pools={"crm": 1}, concurrency=2)
    for name in ("hog", "a", "b", "c"):
        project.pipeline(name, command("only", "true", pool="crm"))
    project.pipeline("filler")
    rig = rig_at()
    hog, a, *_ = map(rig.start_run, ("hog", "a", "b", "c"))
    first, second = rig.start_run("filler"), rig.start_run("filler")
    rig.finish(hog)
    assert rig.executing == [(first, "only"), (second, "only")]
    for _ in range(30):
        rig.advance(timedelta(seconds=1))
    rig.finish(first)
    assert rig.executing == [(a, "only"), (second, "only")]


def test_a_block_gives_its_slot_up_while_it_waits_for_a_child_and_goes_on_only_with_one(project, rig_at):
    project.settings(pools={"crm": 1})
    project.pipeline("etl", pooled())
    project.pipeline("child", pooled())
    rig, replies = rig_at(), []
    rig.executor.reply = lambda _process, call, _answer: replies.append(call)
    process = rig.executor.executing[rig.start_run("etl"), "only"][0]
    rig.executor.report(ChildRequested(process, 1, "child", {}))
    rig.executor.report(ChildAwaited(process, 2, run_id=2))
    rig.settle()
    other = rig.start_run("etl")

    rig.finish(2)
    assert (replies, rig.blocks(1), rig.blocks(other)) == ([1], {"only": "waiting"}, {"only": "running"})
    assert "pool 'crm' is full" in rig.run(1).reason
    rig.finish(other)
    assert (replies, rig.blocks(1), rig.run(1).reason) == ([1, 2], {"only": "running"}, None)


def test_a_block_that_only_starts_a_child_cannot_name_a_pool():
    with pytest.raises(InvalidError, match="name the pool in the child's blocks"):
        require(Block, {"uuid": "call", "run_pipeline": "child", "pool": "crm"})


def test_a_dead_servers_block_keeps_no_slot_from_a_run_without_a_server(project, rig_at):
    project.settings(pools={"crm": 1})
    project.pipeline("etl", pooled())
    rig = rig_at("2020-01-01 10:00")
    rig.start_run("etl")
    rig.close()

    assert project.cli("run", "etl").returncode == 0
    rig.start()


def test_runs_that_wait_for_a_pool_make_no_other_trigger_skip(project, rig_at):
    project.settings(pools={"crm": 1}, concurrency=3, on_concurrency_reached="skip")
    project.pipeline("etl", pooled())
    project.pipeline("free")
    project.triggers("free", webhook())
    rig = rig_at()
    for _ in range(3):
        rig.start_run("etl")

    rig.call()
    assert rig.executing == [(1, "only"), (4, "only")]
