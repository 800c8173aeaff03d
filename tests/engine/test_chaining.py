import pytest

from tests.support.project import command, webhook
from tests.support.rig import at
from tocsin.executors.protocol import ChildRequested
from tocsin.model.requests import RetryRequest
from tocsin.operations.runs import cancel, retry
from tocsin.queries.lineage import lineage
from tocsin.store.runs import runs


def call(child, name="call", **keys):
    return {"uuid": name, "run_pipeline": child} | keys


def statuses(rig):
    return [run.status for run in rig.runs()]


def graph_of(rig, run_id, limit=100):
    with rig.context.db.read() as connection:
        return lineage(connection, runs.get(connection, run_id), limit)


@pytest.fixture
def family(project, rig_at):
    def open_with(**keys):
        project.pipeline("child", variables={"a": 1, "b": 1})
        project.pipeline("parent", call("child", **keys), command("after", "true", ["call"]))
        return rig_at()

    return open_with


def test_a_child_takes_the_parents_date_and_the_blocks_variables(family):
    rig = family(variables={"b": 2})
    rig.start_run("parent", execution_date="2027-01-01", variables={"private": 1})

    child = rig.run(2)
    assert (child.origin, child.parent_run_id, child.parent_block) == ("dependency", 1, "call")
    assert (child.execution_date, child.variables) == (at("2027-01-01"), {"a": 1, "b": 2})
    assert rig.blocks(1) == {"call": "waiting", "after": "pending"}


def test_waiting_parents_hold_no_worker_that_their_children_need(project, family):
    project.settings(concurrency=2)
    rig = family()
    rig.start_run("parent")
    rig.start_run("parent")
    assert rig.executing == [(2, "only"), (4, "only")]
    rig.finish_all()
    assert statuses(rig) == ["completed"] * 4


def test_a_parent_that_does_not_wait_is_not_touched_by_its_childs_failure(family):
    rig = family(wait=False)
    rig.finish(rig.start_run("parent"), "after")
    rig.finish(2, error="boom")
    assert statuses(rig) == ["completed", "failed"]


@pytest.mark.parametrize("wait", [True, False])
def test_cancelling_a_parent_stops_its_child(family, wait):
    rig = family(wait=wait)
    rig.do(cancel, rig.start_run("parent"))
    assert (statuses(rig), rig.executing) == (["cancelled"] * 2, [])


def test_a_cancelled_child_fails_its_parent_and_no_retry_starts_it_again(family):
    rig = family(retry_config={"retries": 3, "delay": 0})
    rig.start_run("parent")
    rig.do(cancel, 2)

    assert (statuses(rig), rig.executing) == (["failed", "cancelled"], [])
    assert "run 2 of 'child' was cancelled" in rig.run(1).reason
    assert rig.blocks(1) == {"call": "cancelled", "after": "upstream_failed"}


def test_each_retry_after_a_failed_child_starts_a_new_one(family):
    rig = family(retry_config={"retries": 1, "delay": 0})
    rig.start_run("parent")
    rig.finish(2, error="boom")
    rig.finish(3, error="boom")
    assert "run 3 of 'child' failed: block 'only' failed: boom" in rig.run(1).reason

    rig.do(retry, 1, RetryRequest())
    rig.finish_all()
    assert statuses(rig) == ["completed", "failed", "failed", "completed"]


@pytest.mark.parametrize("level", ["block", "run"])
def test_a_timeout_reaches_the_awaited_child(project, family, level):
    project.triggers("parent", webhook(settings={"timeout": 5 if level == "run" else None}))
    rig = family(timeout=5 if level == "block" else None)
    rig.call()
    rig.advance("09:00:05")
    assert (statuses(rig), rig.executing) == (["failed", "cancelled"], [])


def test_a_restarted_parent_finds_its_child_again(family):
    rig = family()
    rig.start_run("parent")
    rig.restart()
    rig.restart()
    rig.finish_all()
    assert statuses(rig) == ["completed"] * 2


def test_calls_that_come_in_another_order_after_a_restart_find_their_own_children(family):
    rig = family()

    rig.project.pipeline("caller")
    rig.sync()
    rig.start_run("caller")

    def ask_for(*regions):
        answers = {}
        rig.executor.reply = lambda _process, number, answer: answers.update({number: answer["run_id"]})
        for number, region in enumerate(regions):
            process, _ = rig.executor.executing[1, "only"]
            rig.executor.report(ChildRequested(process, number, "child", {"region": region}))
        rig.settle()
        return list(answers.values())

    assert ask_for("eu", "us", "us") == [2, 3, 4]
    rig.restart()
    assert ask_for("us", "eu", "us") == [3, 2, 4]


def test_a_cycle_is_stopped_with_the_chain_shown(project, rig_at):
    project.pipeline("a", call("b"))
    project.pipeline("b", call("a"))
    rig = rig_at()
    rig.start_run("a")
    assert statuses(rig) == ["failed"]
    assert rig.run(1).reason.endswith("in a cycle: a -> b -> a")


def test_a_runaway_chain_is_stopped_at_ten(project, rig_at):
    for number in range(12):
        project.pipeline(f"p{number}", call(f"p{number + 1}", wait=False))
    rig = rig_at()
    rig.start_run("p0")
    assert statuses(rig) == ["completed"] * 9 + ["failed"]
    assert "at most 10 pipelines: p0 -> p1 -> " in rig.run(10).reason


def test_lineage_counts_each_run_once_and_says_when_it_is_partial(project, rig_at):
    project.pipeline("top", call("middle", "left", wait=False), call("middle", "right", wait=False))
    project.pipeline("middle", call("leaf", "x", wait=False), call("leaf", "y", wait=False))
    project.pipeline("leaf", concurrency_config={"pipeline_run_limit_all_triggers": 1})
    rig = rig_at()
    rig.start_run("top")
    rig.finish(*rig.executing[0], error="boom")

    whole = graph_of(rig, 1)
    assert [run.id for run in whole.runs] == [1, *(edge.run_id for edge in whole.edges)] == list(range(1, 8))
    assert (whole.downstream, whole.failed, whole.blocked, whole.partial) == (6, 1, 2, False)
    from_a_leaf = graph_of(rig, 7)
    assert (from_a_leaf.root_run_id, len(from_a_leaf.runs), from_a_leaf.downstream) == (1, 7, 0)
    assert not from_a_leaf.partial
    for run_id in (1, 2, 7):
        for limit in range(1, 8):
            part = graph_of(rig, run_id, limit)
            assert part.partial == (len(part.runs) < 7), (run_id, limit)
            assert len(part.runs) <= limit + 3


def test_two_limited_pipelines_that_start_each_other_fail_instead_of_waiting_for_ever(project, rig_at):
    one_at_a_time = {"concurrency_config": {"pipeline_run_limit_all_triggers": 1}}
    for name, other in ("ab", "ba"):
        call = {"uuid": "call", "run_pipeline": other, "upstream_blocks": ["only"]}
        project.pipeline(name, command("only", "true"), call, **one_at_a_time)
    rig = rig_at()
    rig.start_run("a"), rig.start_run("b")

    rig.finish_all()

    assert [run.reason.rpartition(": ")[2] for run in rig.runs()] == ["a -> b -> a", "b -> a -> b"]
