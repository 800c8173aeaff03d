"""A failed step, a restart and a run that cannot be handled cost no other block its process."""

import itertools
import json
from collections import Counter
from contextlib import contextmanager, suppress
from datetime import timedelta

import pytest

from tests.support.project import command
from tests.support.rig import Rig
from tocsin.core import ledger_entries
from tocsin.engine.dispatcher import active_run
from tocsin.engine.dispatcher.recovery import Checkpoint
from tocsin.executors.protocol import ChildAwaited, ChildRequested, Finished
from tocsin.model.errors import UnavailableError
from tocsin.model.requests import RetryRequest
from tocsin.operations import runs
from tocsin.store.runs import attempts


def tries(rig, run_id):
    return {block.name: [each.status for each in block.attempts] for block in rig.run(run_id).blocks}


def step_again(rig):
    rig.dispatcher.wake()
    rig.settle()


def replace_dispatcher(rig):
    """As a restart does."""
    checkpoint = Checkpoint.from_data(json.loads(json.dumps(rig.dispatcher.checkpoint().as_data())))
    rig.dispatcher.__init__(rig.context, rig.executor, rig.lease, inherited=checkpoint)


@pytest.fixture
def busy_day(project, rig_at):
    """Plays runs with a chain, children, a sensor, a timeout and a cancel. `upset` wraps each transaction."""
    project.settings(pools={"crm": 1})
    project.pipeline(
        "etl",
        command("calls", "x", pool="crm"),
        command("senses", "x", ["calls"], check_every=60),
        {"uuid": "starts", "run_pipeline": "child", "upstream_blocks": ["senses"]},
        command("last", "x", ["starts"], on_crash="fail"),
    )
    project.pipeline("child", command("only", "x", pool="crm"))
    project.pipeline("slow", command("only", "x", timeout=90))

    def play(upset):
        rig = rig_at()
        executor, began, replies = rig.executor, Counter(), []
        run, write_rows, step = executor.run, rig.context.db.write_rows, rig.dispatcher._commit_and_order

        def count(process, job, log_file):
            began[job["built_ins"]["pipeline_run_id"], job["built_ins"]["block_uuid"]] += 1
            run(process, job, log_file)

        def upset_step(now):
            rig.context.db.write_rows = lambda **how: upset(rig, write_rows(**how))
            with suppress(UnavailableError):
                step(now)
            rig.context.db.write_rows = write_rows

        def report(event):
            executor.report(event)
            rig.settle()

        executor.run, executor.reply = count, lambda _, call, answer: replies.append((call, answer))
        rig.dispatcher._commit_and_order = upset_step
        etl, timing_out, cancelled = (rig.start_run(name) for name in ("etl", "slow", "slow"))
        caller = executor.executing[etl, "calls"][0]
        for call in (1, 3):  # The same request twice is two children.
            report(ChildRequested(caller, call, "child", {}))
            report(ChildAwaited(caller, call + 1, child := replies[-1][1]["run_id"]))
            rig.finish(child)
        rig.do(runs.cancel, cancelled)
        rig.finish(etl, "calls")
        for outcome in (False, True):
            report(Finished(executor.executing.pop((etl, "senses"))[0], None, None, {"outcome": outcome}))
            rig.advance(timedelta(seconds=60))
        rig.finish_all()

        assert [(each.pipeline, each.status) for each in rig.runs()] == [
            ("etl", "completed"),
            ("slow", "failed"),
            ("slow", "cancelled"),
            *[("child", "completed")] * 3,
        ]
        assert rig.run(timing_out).reason == "block 'only' failed: timed out after 90 s"
        assert [(call, answer["status"]) for call, answer in replies if call in (2, 4)] == [
            (2, "completed"),
            (4, "completed"),
        ]
        assert began.pop((etl, "senses")) == 2
        assert set(began.values()) == {1}
        return rig

    return play


def test_every_step_may_fail_once(busy_day):
    fails = itertools.cycle([True, False])

    @contextmanager
    def rolled_back(rig, transaction):
        with transaction as connection:
            yield connection
            if next(fails):
                raise UnavailableError("the connection is lost")

    rig = busy_day(rolled_back)
    assert all(each == ["completed"] for each in tries(rig, 1).values())


@pytest.mark.parametrize("phase", range(3))
def test_a_commit_may_go_through_unheard(busy_day, phase):
    steps = itertools.count(phase)

    @contextmanager
    def unheard(rig, transaction):
        with transaction as connection:
            yield connection
        if next(steps) % 3 == 0:
            raise UnavailableError("the connection is lost")

    busy_day(unheard)


def test_the_server_may_restart_between_any_two_things_that_happen(busy_day, monkeypatch):
    settle = Rig.settle
    monkeypatch.setattr(Rig, "settle", lambda rig: (settle(rig), replace_dispatcher(rig), step(rig)))

    def step(rig):
        rig.dispatcher.wake()
        settle(rig)

    rig = busy_day(lambda rig, transaction: transaction)
    assert all(each == ["completed"] for each in tries(rig, 1).values())


def test_a_restart_keeps_a_runs_timeout(project, rig_at):
    project.pipeline("etl", timeout=100)
    rig = rig_at("09:00")
    rig.start_run("etl")
    rig.advance("09:01")
    replace_dispatcher(rig)
    step_again(rig)
    rig.advance("09:01:40")
    assert (rig.run(1).status, rig.run(1).reason) == ("failed", "timed out after 100 s")


@pytest.fixture
def two_runs(project, rig_at):
    for name in ("good", "bad"):
        project.pipeline(name, command("a", "x"), command("side", "x"), command("b", "x", ["a"]))
    rig = rig_at()
    rig.start_run("good")
    rig.start_run("bad")
    return rig


def spoil(monkeypatch, owner, name, is_bad):
    usual = getattr(owner, name)

    def spoiled(*arguments):
        if is_bad(*arguments):
            raise KeyError("a fault of ours")
        return usual(*arguments)

    monkeypatch.setattr(owner, name, spoiled)


@pytest.mark.parametrize("where", ["its job", "its order", "its attempt"])
def test_an_error_in_one_run_ends_that_run_alone(two_runs, monkeypatch, where):
    rig = two_runs
    if where == "its job":
        spoil(monkeypatch, active_run, "job_for", lambda run, *_: run.pipeline == "bad")
    elif where == "its order":
        spoil(monkeypatch, rig.executor, "run", lambda _, job, __: job["built_ins"]["pipeline_uuid"] == "bad")
    else:
        spoil(
            monkeypatch,
            attempts,
            "save",
            lambda _, changed: any(each.run_id == 2 for each in changed),
        )
    rig.executor.finish(1, "a")
    rig.executor.finish(2, "a")
    with suppress(KeyError):  # Among many attempts, it takes a second step to find the one.
        rig.settle()
    step_again(rig)

    assert rig.executing == [(1, "b"), (1, "side")]
    assert (rig.run(2).status, rig.run(2).reason) == (
        "failed",
        "Tocsin could not handle it (KeyError); see the server's log",
    )
    assert [alert.run_id for alert in rig.alerts()] == [2]
    rig.finish_all()
    assert tries(rig, 1) == {"a": ["completed"], "side": ["completed"], "b": ["completed"]}

    monkeypatch.undo()
    rig.do(runs.retry, 2, RetryRequest())
    rig.finish_all()
    assert rig.run(2).status == "completed"


def test_a_run_that_cannot_even_be_ended_holds_up_no_other(two_runs, monkeypatch):
    rig = two_runs
    spoil(monkeypatch, ledger_entries, "settle", lambda _, run: run.pipeline == "bad")
    rig.finish_all()
    late = rig.start_run("good")
    rig.finish_all()
    assert [rig.run(each).status for each in (1, 2, late)] == ["completed", "running", "completed"]

    monkeypatch.undo()
    rig.advance(timedelta(seconds=6))
    assert rig.run(2).status == "failed"
