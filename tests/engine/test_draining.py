from datetime import timedelta

from tests.support.answers import finish_with
from tests.support.project import command, schedule
from tocsin.executors.protocol import ChildAwaited, ChildRequested


def drain(rig, outlives=None):
    rig.dispatcher.drain(outlives)
    rig.settle()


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
        rig.dispatcher.suspend()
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

    drain(rig, outlives=lambda process: process != far)
    rig.advance(timedelta(seconds=1))
    assert rig.dispatcher.awaited() == ["far (run 1 of etl)"]
    rig.dispatcher.suspend()
    rig.settle()

    assert (rig.executing, rig.dispatcher.idle.is_set()) == ([(1, "here")], True)
    assert {block.name: [each.status for each in block.attempts] for block in rig.run(1).blocks} == {
        "here": ["running"],
        "far": ["interrupted"],
        "looks": ["waiting"],
    }
