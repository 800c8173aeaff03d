"""Triggers that are due together share their statements, and each is decided as if it were alone."""

from sqlalchemy import event

from tests.support.project import schedule
from tests.support.rig import at


def hourly(count, **keys):
    return [schedule(f"t{number}", "@hourly", **keys) for number in range(count)]


def outcomes(rig, count):
    return sorted(rig.decisions(f"t{number}")[-1].outcome for number in range(count))


def fire(rig, time):
    """The scheduler alone, so that every run stays queued. Gives the number of its statements."""
    rig.now, statements = at(time), []

    def note(*details):
        statements.append(details)

    with rig.node.db.write() as connection:
        engine = connection.engine
    event.listen(engine, "before_cursor_execute", note)
    rig.scheduler.step(rig.now)
    event.remove(engine, "before_cursor_execute", note)
    return len(statements)


def test_more_triggers_take_no_more_statements(project, rig_at):
    project.pipeline("etl")
    keys = {"settings": {"skip_if_previous_running": True}}
    project.triggers("etl", schedule("early", "45 9 * * *", **keys), *hourly(12, **keys))
    rig = rig_at("09:30")

    assert 0 < fire(rig, "09:45") == fire(rig, "10:00")

    for run in rig.runs():
        [decision] = rig.decisions(run.trigger_name)
        assert (decision.run_id, decision.first_slot) == (run.id, run.execution_date)
    assert len(rig.runs()) == 13
    assert rig.trigger("t7").due_at == at("11:00")
    fire(rig, "11:00")
    assert outcomes(rig, 12) == ["skipped"] * 12


def test_they_fill_the_queue_and_no_more(project, rig_at):
    project.settings(max_queued_runs=3)
    project.pipeline("etl")
    project.triggers("etl", *hourly(5))
    rig = rig_at("09:30")

    fire(rig, "10:00")

    assert len(rig.runs()) == 3
    assert outcomes(rig, 5) == ["fired"] * 3 + ["waiting"] * 2


def test_a_limit_of_the_pipeline_counts_the_runs_of_the_same_moment(project, rig_at):
    project.pipeline(
        "etl",
        concurrency_config={"pipeline_run_limit_all_triggers": 2, "on_pipeline_run_limit_reached": "skip"},
    )
    project.triggers("etl", *hourly(4))
    rig = rig_at("09:30")

    fire(rig, "10:00")

    assert outcomes(rig, 4) == ["fired"] * 2 + ["skipped"] * 2
