"""Blocks that a person marks as completed or failed."""

import base64
import pickle

import pytest

from tests.support.project import command, function
from tocsin.executors.protocol import Exited, Finished
from tocsin.model.errors import TocsinError
from tocsin.model.requests import MarkRequest, RetryRequest, RunOptions
from tocsin.operations import marks, runs

CHAIN = (command("read", "true"), command("check", "true", ["read"]), command("write", "true", ["check"]))


@pytest.fixture
def started(project, rig_at):
    def start(*blocks, **settings):
        project.pipeline("gold", *(blocks or CHAIN))
        project.triggers("gold", {"name": "t", "schedule_type": "api", "settings": settings})
        rig = rig_at("09:00")
        rig.do(runs.run_once, 1, RunOptions(execution_date="2027-05-30"))
        return rig

    return start


def mark(rig, block, status, **request):
    rig.do(marks.mark, 1, block, MarkRequest(status=status, **request), "ada")


def refusal(rig, block, status, **request):
    with pytest.raises(TocsinError) as caught:
        mark(rig, block, status, **request)
    return str(caught.value)


def given_to(rig, block):
    return [pickle.loads(base64.b64decode(each["inline"])) for each in rig.job(1, block)["inputs"]]


def test_a_run_goes_on_from_a_failed_block_that_is_marked_completed(started):
    rig = started()
    rig.finish(1, "read")
    rig.finish(1, "check", error="it broke")
    assert rig.run(1).owed == {"slot": 1}
    assert refusal(rig, "write", "completed").startswith("block 'write' has not had its turn")
    assert refusal(rig, "read", "completed") == "block 'read' has already completed"
    assert refusal(rig, "chek", "failed") == "the run has no block named 'chek'; did you mean 'check'?"
    assert refusal(rig, "check", "completed", output="x" * 5000) == "output: holds at most 4,096 bytes"

    mark(rig, "check", "completed", note="checked by eye", output={"rows": 3})
    assert (rig.executing, given_to(rig, "write")) == ([(1, "write")], [{"rows": 3}])
    rig.finish_all()
    run = rig.run(1)
    assert (run.status, run.owed, run.marked) == ("completed", {}, ["check"])
    assert [each.marked and dict(each.marked) for each in run.blocks[1].attempts] == [
        None,
        {"by": "ada", "note": "checked by eye"},
    ]
    assert (run.actions[-1].actor, run.actions[-1].details) == (
        "ada",
        {"block": "check", "status": "completed", "note": "checked by eye"},
    )
    rig.do(runs.retry, 1, RetryRequest())
    assert rig.run(1).marked == []


def test_a_mark_retries_no_other_failure(started):
    blocks = (command("a", "true"), command("b", "true"), command("after_a", "true", ["a"]))
    rig = started(*blocks, allow_blocks_to_fail=True)
    rig.finish(1, "a", error="it broke")
    assert refusal(rig, "a", "completed").startswith("block 'a' has ended and run 1 has not")
    rig.finish(1, "b", error="so did this")
    mark(rig, "a", "completed")
    assert (rig.executing, given_to(rig, "after_a")) == ([(1, "after_a")], [None])
    rig.finish_all()
    assert (rig.run(1).status, rig.run(1).reason) == ("failed", "block 'b' failed: so did this")
    mark(rig, "b", "completed")
    assert (rig.run(1).status, rig.run(1).marked) == ("completed", ["a", "b"])


def test_a_completed_run_owes_its_slot_once_a_block_is_marked_failed(started):
    rig = started()
    rig.finish_all()
    ended_at = rig.run(1).finished_at
    rig.advance("10:00")
    mark(rig, "check", "failed", note="wrong totals")
    run = rig.run(1)
    assert (run.status, run.reason) == ("failed", "block 'check' failed: marked by ada: wrong totals")
    assert (run.owed, run.finished_at, rig.executing) == ({"slot": 1}, ended_at, [])
    assert rig.blocks(1) == {"read": "completed", "check": "failed", "write": "upstream_failed"}
    rig.do(runs.retry, 1, RetryRequest())
    assert rig.executing == [(1, "check")]


@pytest.mark.parametrize(("status", "then"), [("completed", [(1, "check")]), ("failed", [])])
@pytest.mark.parametrize("crashes", [False, True])
def test_an_executing_block_is_dead_before_its_mark_counts(started, monkeypatch, status, then, crashes):
    rig = started(command("read", "true", on_crash="fail", retry_config={"retries": 3}), *CHAIN[1:])
    stopped = []
    monkeypatch.setattr(rig.executor, "stop", stopped.append)
    mark(rig, "read", status)
    assert (len(stopped), rig.blocks(1)["read"], rig.executing) == (1, "running", [(1, "read")])
    assert refusal(rig, "read", status) == "block 'read' has just been marked, and is being stopped"
    if crashes:
        rig.restart()
    else:
        rig.executor.executing.clear()
        rig.executor.report(Exited(stopped[0], "the block's process was killed by SIGTERM"))
        rig.settle()
    assert (rig.blocks(1)["read"], rig.executing, rig.run(1).marked) == (status, then, ["read"])


def test_a_block_that_waits_for_its_next_attempt_is_marked_at_once(started):
    rig = started(command("read", "true", retry_config={"retries": 3, "delay": 600}), *CHAIN[1:])
    rig.finish(1, "read", error="it broke")
    mark(rig, "read", "completed")
    rig.advance("11:00")
    assert rig.executing == [(1, "check")]


def test_items_are_marked_but_not_the_block_that_lists_them(started):
    blocks = (function("shops", "etl:shops", dynamic=True), function("load", "etl:load", ["shops"]))
    rig = started(*blocks, allow_blocks_to_fail=True)
    assert "is dynamic" in refusal(rig, "shops", "completed")
    process, _ = rig.executor.executing.pop((1, "shops"))
    rig.executor.report(Finished(process, pickle.dumps(None), None, {"items": [(name, 0) for name in "abc"]}))
    rig.settle()
    rig.finish(1, "load:a")
    for name in ("load:b", "load:c"):
        rig.finish(1, name, error="it broke")
    mark(rig, "load", "completed")
    assert (rig.run(1).status, rig.run(1).marked) == ("completed", ["load:b", "load:c"])


def test_no_mark_stands_in_for_an_approval(started):
    rig = started({"uuid": "sign_off", "approval": "Publish?"}, command("write", "true", ["sign_off"]))
    rig.do(runs.cancel, 1)
    assert "is an approval" in refusal(rig, "sign_off", "completed")
    assert "has not had its turn" in refusal(rig, "write", "completed")


def test_a_superseded_run_goes_on_only_by_force(started):
    rig = started()
    rig.finish(1, "read", error="it broke")
    rig.do(runs.run_once, 1, RunOptions(execution_date="2027-05-30"))
    rig.finish_all()
    assert refusal(rig, "read", "completed").endswith("force it (--force)")
    mark(rig, "read", "completed", force=True)
    assert rig.executing == [(1, "check")]
