import itertools
from datetime import timedelta

from tests.support.answers import finish_with
from tests.support.project import command, schedule
from tocsin.executors.protocol import ChildAwaited, ChildRequested


def drain(rig, outlives=None):
    begun = rig.dispatcher.drain(outlives)
    rig.settle()
    return begun


def test_a_drain_waits_for_blocks_but_not_for_sensors_or_always_on_runs(project, rig_at):
    project.pipeline("stream")
    project.triggers("stream", schedule("on", "@always_on"))
    project.pipeline("sensing", command("looks", "x", check_every=60))
    project.pipeline("etl", command("load", "x"), command("next", "x", ["load"]))
    project.triggers("etl", schedule("hourly", "@hourly"))
    rig = rig_at("09:59")
    sensing, etl = rig.start_run("sensing"), rig.start_run("etl")

    drain(rig)
    rig.advance("10:00")
    assert (rig.dispatcher.awaited(), rig.dispatcher.idle.is_set()) == ([f"load (run {etl} of etl)"], False)
    rig.finish(etl, "load")

    assert rig.dispatcher.idle.is_set()
    assert rig.executing == [(1, "only"), (sensing, "looks")]
    assert [run.status for run in rig.runs(pipeline="etl")] == ["running", "queued"]


def test_a_drain_runs_the_children_that_a_block_waits_for_and_no_others(project, rig_at):
    project.pipeline("parent")
    project.pipeline(
        "child", command("a", "x"), {"uuid": "b", "run_pipeline": "leaf", "upstream_blocks": ["a"]}
    )
    project.pipeline("leaf")
    rig = rig_at()
    rig.executor.reply = lambda *_: None
    rig.start_run("parent")
    drain(rig)

    process = rig.executor.executing[1, "only"][0]
    for event in (
        ChildRequested(process, 1, "leaf", {}),
        ChildRequested(process, 2, "child", {}),
        ChildAwaited(process, 3, 3),
    ):
        rig.executor.report(event)
        rig.settle()
    rig.finish(3, "a")
    rig.finish(4)
    rig.finish(1)

    assert [run.status for run in rig.runs()] == ["completed", "queued", "completed", "completed"]
    assert rig.dispatcher.idle.is_set()


def test_a_block_that_the_server_stopped_is_resumed_however_often(project, rig_at):
    project.pipeline("etl")
    project.pipeline("careful", command("only", "x", on_crash="fail"))
    rig = rig_at()
    etl, careful = rig.start_run("etl"), rig.start_run("careful")
    for _ in range(5):
        rig.dispatcher.suspend(drain(rig))
        rig.settle()
        assert (rig.executing, rig.dispatcher.idle.is_set()) == ([], True)
        rig.restart()
    rig.finish_all()
    assert (rig.run(etl).status, rig.run(careful).status) == ("completed", "failed")


def test_a_restart_waits_only_for_the_blocks_that_cannot_outlive_it(project, rig_at):
    project.pipeline("etl", command("here", "x"), command("far", "x"), command("looks", "x", check_every=60))
    rig = rig_at()
    rig.start_run("etl")
    finish_with(rig, 1, "looks", outcome=False)
    far = rig.executor.executing[1, "far"][0]

    begun = drain(rig, outlives=lambda process: process != far)
    rig.advance(timedelta(seconds=1))
    assert rig.dispatcher.awaited() == ["far (run 1 of etl)"]
    rig.dispatcher.suspend(begun)
    rig.settle()

    assert (rig.executing, rig.dispatcher.idle.is_set()) == ([(1, "here")], True)
    assert {block.name: [each.status for each in block.attempts] for block in rig.run(1).blocks} == {
        "here": ["running"],
        "far": ["interrupted"],
        "looks": ["waiting"],
    }


def test_a_drain_finishes_the_run_that_keeps_an_awaited_child_from_starting(project, rig_at):
    project.pipeline("parent")
    limit = {"pipeline_run_limit_all_triggers": 1}
    project.pipeline("child", command("a", "x"), command("b", "x", ["a"]), concurrency_config=limit)
    rig = rig_at()
    rig.executor.reply = lambda *_: None
    in_the_way, parent = rig.start_run("child"), rig.start_run("parent")
    process = rig.executor.executing[parent, "only"][0]
    for event in (ChildRequested(process, 1, "child", {}), ChildAwaited(process, 2, 3)):
        rig.executor.report(event)
        rig.settle()

    drain(rig)
    for run_id, block in itertools.product((in_the_way, 3), "ab"):
        rig.finish(run_id, block)

    assert rig.blocks(parent) == {"only": "running"}


def test_timeouts_hold_while_a_restart_is_prepared_and_a_drain_can_be_called_off(project, rig_at):
    project.pipeline("etl", command("only", "x", timeout=10))
    rig = rig_at()
    rig.start_run("etl")
    rig.dispatcher.suspend(drain(rig, outlives=lambda _: True))
    rig.start_run("etl")
    rig.advance(timedelta(seconds=10))
    assert [run.status for run in rig.runs()] == ["failed", "queued"]

    rig.dispatcher.call_off_drain()
    rig.settle()
    assert rig.executing == [(2, "only")]
