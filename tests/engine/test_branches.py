"""Conditions, callbacks, and what decides a run's result."""

import pytest

from tests.support.answers import executing, finish_with, shown
from tests.support.project import command
from tests.support.rig import at
from tocsin.model.requests import RetryRequest
from tocsin.operations import runs


@pytest.fixture
def running(project, rig_at):
    def start(*blocks, **keys):
        project.pipeline("etl", *blocks, **keys)
        rig = rig_at("09:00")
        rig.start_run("etl")
        return rig

    return start


def test_the_branch_not_taken_is_excluded_and_the_branches_join(running):
    rig = running(
        command("is_full", "x"),
        command("full", "x", when={"is_full": True}),
        command("delta", "x", when={"is_full": False}),
        command("after_full", "x", ["full"]),
        command("join", "x", ["after_full", "delta"]),
    )
    finish_with(rig, 1, "is_full", outcome=False)
    rig.restart()
    rig.finish_all()

    assert (rig.run(1).status, shown(rig, 1, "is_full").outcome) == ("completed", False)
    assert [name for name, status in rig.blocks(1).items() if status == "excluded"] == ["full", "after_full"]


def test_a_failed_condition_spreads_past_healthy_parents_and_the_run_completes(running):
    rig = running(
        command("has_rows", "x"),
        command("healthy", "x"),
        command("load", "x", conditions=["has_rows"]),
        command("join", "x", ["load", "healthy"], run_if="ALL_DONE"),
    )
    finish_with(rig, 1, "has_rows", outcome=False)
    rig.finish(1, "healthy")

    assert rig.run(1).status == "completed"
    assert list(rig.blocks(1).values()) == ["completed", "completed", "condition_failed", "condition_failed"]


def test_a_retry_asks_a_block_again_if_it_has_become_a_condition(project, running):
    rig = running(command("check", "x"), command("load", "x", ["check"]))
    rig.finish(1, "check")
    rig.finish(1, "load", error="boom")
    project.pipeline("etl", command("check", "x"), command("load", "x", when={"check": True}))
    rig.sync()
    rig.do(runs.retry, 1, RetryRequest())
    assert executing(rig) == ["check"]


def watched(**keys):
    return (
        command("load", "x", **keys),
        *(
            command(f"on_{end}", "x", watches="load", run_on=end)
            for end in ("completed", "failed", "cancelled")
        ),
    )


def test_a_failure_is_reported_after_the_last_retry_though_it_halts_the_run(running):
    rig = running(*watched(retry_config={"retries": 1, "delay": 0}), command("other", "x"))
    rig.finish(1, "load", error="first")
    assert executing(rig) == ["load", "other"]
    rig.finish(1, "load", error="second")

    assert (executing(rig), rig.run(1).status) == (["on_failed"], "running")
    told = rig.job(1, "on_failed")["built_ins"]
    assert (told["parent_block_uuid"], told["parent_status"], told["parent_error"]) == (
        "load",
        "failed",
        "second",
    )
    rig.restart()
    rig.finish(1, "on_failed")
    assert (rig.run(1).status, rig.run(1).reason) == ("failed", "block 'load' failed 2 times: second")


def test_a_failing_callback_does_not_fail_the_run(running):
    rig = running(*watched())
    rig.finish(1, "load")
    rig.finish(1, "on_completed", error="boom")

    assert (rig.run(1).status, rig.run(1).reason) == ("completed", None)
    assert list(rig.blocks(1).values()) == ["completed", "failed", "excluded", "excluded"]


@pytest.mark.parametrize("is_between_attempts", [False, True])
def test_a_cancel_is_reported_once_and_waits_a_minute_at_most(running, is_between_attempts):
    rig = running(*watched(retry_config={"retries": 1}), command("next", "x", ["load"]))
    if is_between_attempts:
        rig.finish(1, "load", error="boom")
    rig.do(runs.cancel, 1)
    rig.restart()
    assert executing(rig) == ["on_cancelled"]
    rig.advance("09:02")

    assert (rig.run(1).status, rig.run(1).finished_at) == ("cancelled", at("09:01"))
    assert (rig.blocks(1)["on_cancelled"], rig.blocks(1)["next"]) == ("failed", "cancelled")


@pytest.mark.parametrize(("run_if", "status"), [("ALL_DONE", "completed"), ("ALL_SUCCESS", "failed")])
def test_leaves_can_decide_the_result(running, run_if, status):
    blocks = command("try", "x"), command("other", "x"), command("leaf", "x", ["try"], run_if=run_if)
    rig = running(*blocks, result_from="leaf_blocks")
    rig.finish(1, "try", error="boom")
    assert "other" in executing(rig)
    rig.finish_all()
    assert (rig.run(1).status, rig.run(1).reason) == (status, "block 'try' failed: boom")


def test_unlimited_retries_count_from_the_start_and_can_leave_out_timeouts(running):
    retries = {"retries": "unlimited", "delay": 10, "delay_from": "start", "retry_on_timeout": False}
    rig = running(command("only", "x", timeout=8, retry_config=retries))
    rig.advance("09:00:04")
    rig.finish(1, error="boom")
    assert shown(rig, 1, "only").retry_at == at("09:00:10")
    rig.advance("09:01")
    assert (rig.run(1).finished_at, rig.blocks(1)) == (at("09:00:18"), {"only": "failed"})


def test_retries_without_a_delay_slow_down(running):
    rig = running(command("only", "x", retry_config={"retries": "unlimited", "delay": 0}))
    for _ in range(11):
        rig.finish(1, error="boom")
    assert shown(rig, 1, "only").retry_at == at("09:00:01")


def test_a_pipeline_s_timeout_ends_a_manual_run(running):
    rig = running(timeout=20)
    rig.advance("09:01")
    assert (rig.run(1).status, rig.run(1).timed_out, rig.run(1).finished_at) == (
        "failed",
        True,
        at("09:00:20"),
    )
