from datetime import timedelta

import pytest
from sqlalchemy import event

from tests.support.project import command, schedule
from tests.support.rig import ScriptedExecutor, at
from tocsin.execution.executor import Exited, Finished
from tocsin.model.errors import UnavailableError
from tocsin.model.run import BlockStatus
from tocsin.services import run_operations
from tocsin.services.dispatcher import LEASE, Dispatcher
from tocsin.store import attempts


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
    run_operations.cancel(rig.node, rig.start_run("etl"))
    rig.restart()
    assert (rig.run(1).status, rig.executing) == ("cancelled", [])


@pytest.fixture
def two_dispatchers(project, rig_at):
    """The rig's own holds run 1."""
    chain(project)
    rig = rig_at("10:00")
    executor = ScriptedExecutor(lambda: None)
    rival = Dispatcher(rig.node, executor)
    rival.step(rig.now)
    rig.start_run("etl")
    return rig, rival, executor


def test_a_lease_that_is_renewed_is_not_taken(two_dispatchers):
    rig, rival, executor = two_dispatchers
    for _ in range(4):
        rig.advance(LEASE - timedelta(seconds=1))
        rival.step(rig.now)
    assert (rig.executing, executor.executing) == ([(1, "a")], {})


@pytest.mark.parametrize("clock_lags", [False, True])
def test_an_expired_lease_moves_the_run_and_the_late_result_is_fenced_off(two_dispatchers, clock_lags):
    rig, rival, executor = two_dispatchers
    later = rig.now + LEASE
    rival.step(later)

    rig.now = rig.now if clock_lags else later
    rig.finish(1, "a")

    assert tries(rig) == {"a": ["interrupted", "running"], "b": []}
    assert rig.executing == []
    for name in "ab":
        executor.report(Finished(executor.executing.pop((1, name))[0], b"", None))
        rival.step(later)
    assert rig.run(1).status == "completed"


def test_an_attempt_that_another_node_closed_cannot_be_written(two_dispatchers):
    rig, _, _ = two_dispatchers
    with rig.node.db.write() as connection:
        [attempt] = attempts.of_run(connection, 1)
        attempts.interrupt(connection, 1, rig.now)
        assert not attempts.update(connection, attempt)
        assert attempts.of_run(connection, 1)[0].status is BlockStatus.INTERRUPTED


def break_database_at(rig, words):
    """SQLite refuses the next statement that starts with these words."""
    waiting = [words]

    @event.listens_for(rig.node.db._backend._engine, "before_cursor_execute", retval=True)
    def spoil(_connection, _cursor, statement, parameters, *_):
        if waiting and statement.startswith(words):
            waiting.clear()
            return "SELECT * FROM no_such_table", ()
        return statement, parameters


def test_a_database_failure_within_a_step_starts_nothing_and_the_run_recovers(project, rig_at):
    chain(project)
    rig = rig_at()
    rig.start_run("etl")
    break_database_at(rig, "INSERT INTO attempts")

    with pytest.raises(UnavailableError):
        rig.finish(1, "a")
    assert (rig.executing, tries(rig)) == ([], {"a": ["running"], "b": []})
    rig.dispatcher.step(rig.now)
    rig.finish_all()

    assert tries(rig) == {"a": ["interrupted", "completed"], "b": ["completed"]}


@pytest.mark.parametrize("words", ["BEGIN IMMEDIATE", "INSERT INTO runs", "INSERT INTO decisions"])
def test_a_database_failure_while_firing_still_gives_one_run(project, rig_at, words):
    project.pipeline("etl")
    project.triggers("etl", schedule("hourly", "@hourly", settings={"catch_up": "none"}))
    rig = rig_at("09:59:50")
    break_database_at(rig, words)

    with pytest.raises(UnavailableError):
        rig.scheduler.step(at("10:00"))
    rig.now = at("10:00:20")
    rig.settle()

    assert (rig.dates(), len(rig.decisions("hourly"))) == ([at("10:00")], 1)
