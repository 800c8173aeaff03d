"""What a skip means for the blocks after it, for its run and for what follows that."""

import pytest

from tests.support.answers import items
from tests.support.project import command
from tests.support.scripted_state import report, skip
from tocsin.model.pipeline import RunIf
from tocsin.model.requests import RetryRequest
from tocsin.model.run import BlockStatus
from tocsin.operations import runs
from tocsin.rules.runs.run_if import verdict


def step(name, *after, **keys):
    return command(name, "true", after, **keys)


@pytest.mark.parametrize(
    ("run_if", "alone", "with_a_success", "with_a_failure"),
    [
        ("ALL_SUCCESS", "skipped", "skipped", "upstream_failed"),
        ("AT_LEAST_ONE_SUCCESS", "skipped", None, "upstream_failed"),
        ("NONE_FAILED", None, None, "upstream_failed"),
        ("ALL_DONE", None, None, None),
        ("AT_LEAST_ONE_FAILED", "excluded", "excluded", None),
        ("ALL_FAILED", "excluded", "excluded", "excluded"),
    ],
)
def test_run_if_after_a_skip(run_if, alone, with_a_success, with_a_failure):
    others = [], [BlockStatus.COMPLETED], [BlockStatus.FAILED]
    found = [verdict(RunIf(run_if), [BlockStatus.SKIPPED, *each]) for each in others]
    assert found == [alone, with_a_success, with_a_failure]


def test_a_skip_stands_through_a_restart_and_a_retry(project, rig_at):
    project.pipeline(
        "etl",
        step("look", retry_config={"retries": 3}),
        step("load", "look"),
        step("if_no", when={"look": False}),
        step("guarded", conditions=["look"]),
        step("on_failure", watches="look", run_on="failed"),
        step("always", watches="look"),
        step("tidy", "load", run_if="ALL_DONE"),
    )
    rig = rig_at()
    skip(rig, run := rig.start_run("etl"), "look")
    rig.restart()
    assert rig.job(run, "always")["built_ins"]["parent_status"] == "skipped"
    rig.finish(run, "always")
    rig.finish(run, "tidy", error="it broke")
    rig.do(runs.retry, run, RetryRequest())
    assert rig.executing == [(run, "tidy")]
    rig.finish_all()

    shown = rig.run(run)
    assert (shown.status, shown.reason) == ("completed", "block 'look' skipped: nothing new")
    assert [(each.status, each.error) for each in shown.blocks[0].attempts] == [("skipped", "nothing new")]
    assert list(rig.blocks(run).values()) == ["skipped"] * 4 + ["excluded", "completed", "completed"]


def test_skipped_items_are_left_out_of_what_is_gathered(project, rig_at):
    project.pipeline(
        "etl", step("list", dynamic=True), step("x", "list", reduce_output=True), step("sum", "x")
    )
    rig = rig_at()
    some, every, at_the_top = (rig.start_run("etl") for _ in range(3))
    for run in (some, every):
        report(rig, run, "list", items=items("p", "q"))
        rig.settle()
        skip(rig, run, "x:p")
    rig.finish(some, "x:q")
    skip(rig, every, "x:q")
    skip(rig, at_the_top, "list")

    assert [each["block"] for each in rig.job(some, "sum")["inputs"]] == ["x:q"]
    assert list(rig.blocks(every).values()) == ["completed", "skipped", "skipped"]
    assert rig.run(every).reason == "block 'x:p' skipped: nothing new (1 other block skipped too)"
    assert (rig.run(at_the_top).status, set(rig.blocks(at_the_top).values())) == ("completed", {"skipped"})


def test_a_run_that_skips_owes_nothing_and_its_parent_and_followers_go_on(project, rig_at):
    project.pipeline("etl", step("only"), {"uuid": "call", "run_pipeline": "child"})
    project.pipeline("child")
    project.pipeline("after")
    project.triggers("after", {"name": "t", "run_after": {"pipelines": ["etl"]}, "status": "active"})
    rig = rig_at()
    run = rig.start_run("etl", execution_date="2027-05-01")
    skip(rig, run + 1)
    skip(rig, run)

    assert (rig.blocks(run), rig.run(run).owed) == ({"only": "skipped", "call": "completed"}, {})
    [follower] = rig.runs(pipeline="after")
    assert (rig.run(follower.id).event["runs"][0]["skipped"], rig.alerts()) == (["only"], [])


@pytest.mark.parametrize(
    ("retry_on", "status"), [("OSError", "failed"), ("tocsin.RunPipelineError", "waiting")]
)
def test_a_failed_child_counts_as_its_exception_and_a_timeout_has_its_own_key(
    project, rig_at, retry_on, status
):
    project.pipeline(
        "etl",
        {"uuid": "call", "run_pipeline": "child"},
        step("slow", timeout=1, run_if="ALL_DONE"),
        retry_config={"retries": 1, "retry_on": retry_on},
    )
    project.pipeline("child")
    rig = rig_at("09:00")
    run = rig.start_run("etl")
    rig.finish(run + 1, error="it broke")
    rig.advance("09:00:02")
    assert rig.blocks(run) == {"call": status, "slow": "waiting"}
