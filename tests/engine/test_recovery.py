from contextlib import closing
from datetime import timedelta
from types import SimpleNamespace

import pytest
from sqlalchemy import Engine, event

from tests.support.project import command, schedule
from tests.support.rig import ScriptedExecutor, at
from tocsin.core.context import Context
from tocsin.engine.dispatcher.dispatcher import Dispatcher
from tocsin.engine.lease import Lease
from tocsin.executors.protocol import Exited
from tocsin.model.errors import UnavailableError
from tocsin.model.node import LEASE
from tocsin.model.requests import RunRequest
from tocsin.operations import runs


def tries(rig, run_id=1):
    return {block.name: [each.status for each in block.attempts] for block in rig.run(run_id).blocks}


def chain(project, **keys):
    project.pipeline("etl", command("a", "true"), command("b", "true", ["a"], **keys))


@pytest.mark.parametrize(
    ("on_crash", "status", "alerts"), [("resume", "completed", 0), ("fail", "failed", 1)]
)
def test_a_crash_leaves_no_run_stuck_and_the_next_slot_runs(project, rig_at, on_crash, status, alerts):
    chain(project, on_crash=on_crash)
    project.triggers("etl", schedule("hourly", "@hourly", settings={"skip_if_previous_running": True}))
    rig = rig_at("09:59")
    rig.advance("10:00")
    rig.finish(1, "a")

    rig.restart("10:15")
    rig.finish_all()
    rig.restart("10:20")
    rig.advance("11:00")

    assert (rig.run(1).status, tries(rig)["a"]) == (status, ["completed"])
    assert ["was lost" in alert.cause for alert in rig.alerts()] == [True] * alerts
    assert rig.dates() == [at("10:00"), at("11:00")]


def test_a_block_is_restarted_three_times_at_most(project, rig_at):
    project.pipeline("etl", retry_config={"retries": 5})
    rig = rig_at()
    rig.start_run("etl")
    for _ in range(4):
        assert rig.executing == [(1, "only")]
        rig.restart()
    assert (rig.run(1).status, tries(rig)) == ("failed", {"only": ["interrupted"] * 4})


def test_a_run_whose_worker_never_starts_alerts_once_with_the_cause(project, rig_at):
    project.pipeline("etl")
    rig = rig_at()
    rig.start_run("etl")
    while rig.executing:
        process, _ = rig.executor.executing.pop((1, "only"))
        rig.executor.report(Exited(process, "the interpreter is gone", is_our_fault=True))
        rig.settle()

    [alert] = rig.alerts()
    assert alert.cause.startswith("block 'only' was lost 4 times: the interpreter is gone")


def test_a_crash_does_not_bring_back_a_run_that_was_being_cancelled(project, rig_at):
    project.pipeline("etl")
    rig = rig_at()
    runs.cancel(rig.context, rig.start_run("etl"))
    rig.restart()
    assert (rig.run(1).status, rig.executing) == ("cancelled", [])


@pytest.fixture
def command_and_server(project, rig_at):
    """A command that has no server holds run 1, and then a server starts."""
    chain(project)
    rig = rig_at("10:00")
    with closing(Context(project.root, rig.context.settings, clock=lambda: rig.now)) as node:
        executor, lease = ScriptedExecutor(lambda: None), Lease(node, is_server=False)
        lease.begin()
        run = runs.start_manual(node, RunRequest(pipeline="etl"))
        dispatcher = Dispatcher(node, executor, lease, only_run=run.id)
        dispatcher.step(rig.now)
        rig.restart()
        yield SimpleNamespace(lease=lease, dispatcher=dispatcher, executor=executor), rig


def test_a_lease_that_is_renewed_is_not_taken(command_and_server):
    solo, rig = command_and_server
    for _ in range(4):
        rig.advance(timedelta(seconds=11))
        solo.lease.step(rig.now)
        solo.executor.watch_the_lease(rig.now)
    assert (rig.executing, list(solo.executor.executing)) == ([], [(1, "a")])


def test_an_expired_lease_moves_the_run_and_the_late_result_is_fenced_off(command_and_server):
    solo, rig = command_and_server
    solo.executor.finish(1, "a")
    for _ in range(3):
        rig.advance(LEASE / 3)

    with pytest.raises(UnavailableError, match="lease has run out"):
        solo.dispatcher.step(rig.now)
    solo.lease.step(rig.now)
    solo.dispatcher.step(rig.now)

    assert tries(rig) == {"a": ["interrupted", "running"], "b": []}
    assert solo.executor.executing == {}
    rig.finish_all()
    assert rig.run(1).status == "completed"


@pytest.fixture
def break_database_at():
    """The database fails at the next statement that starts with these words."""
    waiting = []

    @event.listens_for(Engine, "before_cursor_execute", retval=True)
    def spoil(connection, _cursor, statement, parameters, _context, is_many):
        if waiting and statement.startswith(waiting[0]):
            waiting.clear()
            is_sqlite = connection.dialect.name == "sqlite"
            spoiled = (
                "SELECT * FROM nowhere" if is_sqlite else "SELECT pg_terminate_backend(pg_backend_pid())"
            )
            return spoiled, [()] if is_many else ()
        return statement, parameters

    yield waiting.append
    event.remove(Engine, "before_cursor_execute", spoil)


def test_a_database_failure_within_a_step_starts_nothing_and_repeats_nothing(
    project, rig_at, break_database_at
):
    chain(project)
    rig = rig_at()
    rig.start_run("etl")
    break_database_at("INSERT INTO attempts")

    with pytest.raises(UnavailableError):
        rig.finish(1, "a")
    assert (rig.executing, tries(rig)) == ([], {"a": ["running"], "b": []})
    rig.dispatcher.step(rig.now)
    rig.finish_all()

    assert tries(rig) == {"a": ["completed"], "b": ["completed"]}


@pytest.mark.parametrize("words", ["SELECT facts", "INSERT INTO runs", "INSERT INTO decisions"])
def test_a_database_failure_while_firing_still_gives_one_run(project, rig_at, break_database_at, words):
    project.pipeline("etl")
    project.triggers("etl", schedule("hourly", "@hourly", settings={"catch_up": "none"}))
    rig = rig_at("09:59:50")
    break_database_at(words)

    with pytest.raises(UnavailableError):
        rig.scheduler.step(at("10:00"))
    rig.now = at("10:00:20")
    rig.settle()

    assert (rig.dates(), len(rig.decisions("hourly"))) == ([at("10:00")], 1)
