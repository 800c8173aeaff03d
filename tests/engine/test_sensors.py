from datetime import timedelta

import pytest

from tests.support.answers import executing, finish_with, shown
from tests.support.project import command
from tests.support.rig import at
from tocsin.operations import runs


@pytest.fixture
def sensing(project, rig_at):
    def start(**keys):
        project.settings(concurrency=1)
        project.pipeline(
            "etl",
            command("wait", "x", check_every=60, **keys),
            command("load", "x", ["wait"]),
            concurrency_config={"block_run_limit": 1},
        )
        project.pipeline("other")
        rig = rig_at("09:00")
        rig.start_run("etl")
        finish_with(rig, 1, "wait", outcome=False)
        return rig

    return start


def test_between_checks_it_holds_nothing_and_all_its_checks_are_one_attempt(sensing):
    rig = sensing()
    waiting = shown(rig, 1, "wait")
    assert (waiting.status, waiting.check_at, waiting.checks, rig.executing) == (
        "waiting",
        at("09:01"),
        1,
        [],
    )
    rig.finish(rig.start_run("other"))

    rig.advance("09:00:59")
    assert rig.executing == []
    for minute in (1, 2, 3):
        rig.advance(f"09:0{minute}")
        assert rig.job(1, "wait")["is_continued"]
        finish_with(rig, 1, "wait", outcome=minute == 3)

    done = shown(rig, 1, "wait")
    assert (done.status, done.checks, len(done.attempts), executing(rig)) == ("completed", 4, 1, ["load"])


def test_a_sensor_can_wait_for_its_own_sibling_under_a_block_limit(project, rig_at):
    blocks = command("wait", "x", check_every=60), command("write", "x")
    project.pipeline("etl", *blocks, concurrency_config={"block_run_limit": 1})
    rig = rig_at("09:00")
    finish_with(rig, rig.start_run("etl"), "wait", outcome=False)

    rig.advance("09:01")
    assert executing(rig) == ["write"]
    rig.finish(1, "write")
    assert executing(rig) == ["wait"]


def test_restarts_between_checks_are_not_crashes_and_do_not_reset_its_timeout(sensing):
    rig = sensing(timeout=90, on_crash="fail")
    for _ in range(5):
        rig.restart()
        finish_with(rig, 1, "wait", outcome=False)
    rig.restart("09:01")
    finish_with(rig, 1, "wait", outcome=False)
    rig.advance("09:01:30")

    run = rig.run(1)
    assert (run.status, run.finished_at) == ("failed", at("09:01:30"))
    assert run.reason == "block 'wait' failed: timed out after 90 s"


def test_a_timeout_that_passed_while_the_server_was_down_starts_no_check(sensing):
    rig = sensing(timeout=90)
    rig.restart("10:00")
    assert (rig.run(1).status, rig.executing) == ("failed", [])


def test_a_retry_after_a_timeout_waits_afresh(sensing):
    rig = sensing(timeout=30, retry_config={"retries": 1, "delay": 10})
    rig.advance("09:00:35")
    assert (shown(rig, 1, "wait").retry_at, shown(rig, 1, "wait").check_at) == (at("09:00:40"), None)
    rig.advance(timedelta(seconds=5))
    finish_with(rig, 1, "wait", outcome=False)
    rig.advance("09:02")
    assert rig.run(1).finished_at == at("09:01:10")


def test_cancelling_ends_it_at_once(sensing):
    rig = sensing()
    rig.do(runs.cancel, 1)
    rig.advance("09:01")

    assert (rig.run(1).status, rig.executing) == ("cancelled", [])
    assert [attempt.status for attempt in shown(rig, 1, "wait").attempts] == ["cancelled"]
