"""Triggers that are due together share their statements, and each is decided as if it were alone."""

import random
from contextlib import closing
from itertools import count

import pytest
from sqlalchemy import event

from tests.support.project import Project, schedule
from tests.support.rig import Rig, at
from tocsin.engine.dispatcher.dispatcher import STARTS_PER_STEP
from tocsin.engine.scheduler import scheduler


def hourly(many, **keys):
    return [schedule(f"t{number}", "@hourly", **keys) for number in range(many)]


def outcomes(rig, many):
    return sorted(rig.decisions(f"t{number}")[-1].outcome for number in range(many))


def fire(rig, time):
    """The scheduler alone, so that every run stays queued. Gives the number of its statements."""
    rig.now, statements = at(time), []

    def note(*details):
        statements.append(details)

    with rig.context.db.write_rows(is_loop=True) as connection:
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


@pytest.mark.parametrize(
    ("catch_up", "expected"),
    [("none", ["missed"]), ("latest", ["missed", "fired"]), ("all", ["fired"] * 3)],
)
def test_nor_does_catching_up(project, rig_at, catch_up, expected):
    project.pipeline("etl")
    keys = {"settings": {"catch_up": catch_up}}
    project.triggers("etl", schedule("early", "0 3-5 * * *", **keys))
    rig = rig_at("02:30")
    alone = fire(rig, "05:30")
    project.triggers("etl", *hourly(12, **keys))
    rig.sync()

    assert fire(rig, "08:30") == alone

    for number in range(12):
        assert [each.outcome for each in rig.decisions(f"t{number}")] == expected


def test_nor_does_skipping_and_a_repeated_skip_adds_to_its_record(project, rig_at):
    project.pipeline("etl")
    keys = {"settings": {"skip_if_previous_running": True}}
    project.triggers("etl", schedule("early", "45 * * * *", **keys), *hourly(12, **keys))
    rig = rig_at("09:30")
    fire(rig, "09:45"), fire(rig, "10:00")

    assert fire(rig, "10:45") == fire(rig, "11:00")
    assert fire(rig, "11:45") == fire(rig, "12:00")

    for number in range(12):
        fired, skipped = rig.decisions(f"t{number}")
        assert (skipped.count, skipped.first_slot, skipped.last_slot) == (2, at("11:00"), at("12:00"))
        assert str(fired.run_id) in skipped.reason


def test_those_beyond_the_workers_are_skipped_if_the_project_says_so(project, rig_at):
    project.settings(concurrency=3, on_concurrency_reached="skip")
    project.pipeline("etl")
    project.triggers("etl", *hourly(5))
    rig = rig_at("09:30")

    fire(rig, "10:00")

    assert outcomes(rig, 5) == ["fired"] * 3 + ["skipped"] * 2


def history(rig):
    return [
        (trigger.name, trigger.due_at, each.outcome, each.count, each.first_slot, each.last_slot)
        for trigger in rig.triggers()
        for each in rig.decisions(trigger.name)
    ]


@pytest.mark.parametrize("seed", range(6))
def test_a_batch_decides_what_single_triggers_would(tmp_path, monkeypatch, seed):
    def play(batch_size):
        monkeypatch.setattr(scheduler, "TRIGGERS_PER_BATCH", batch_size)
        chance, project = random.Random(seed), Project(tmp_path / str(batch_size))
        project.settings(
            concurrency=chance.choice([4, 30]),
            on_concurrency_reached=chance.choice(["wait", "skip"]),
            max_queued_runs=chance.choice([5, 100]),
        )
        for name in "abc":
            limit = chance.choice(["pipeline_run_limit", "pipeline_run_limit_all_triggers"])
            beyond = chance.choice(["wait", "skip"])
            limits = {limit: chance.randint(1, 4), "on_pipeline_run_limit_reached": beyond}
            project.pipeline(name, concurrency_config=limits)
            project.triggers(name, *(any_schedule(chance, f"{name}{number}") for number in range(5)))
        with closing(Rig(project, "09:30")) as rig:
            for rig.now in map(at, ("10:00", "11:00", "14:30")):
                while rig.scheduler.step(rig.now) <= rig.now:
                    pass
            return history(rig)

    assert play(batch_size=250) == play(batch_size=1)


def any_schedule(chance, name):
    settings = {
        "catch_up": chance.choice(["none", "latest", "all"]),
        "skip_if_previous_running": chance.random() < 0.3,
    }
    return schedule(name, "@hourly", settings=settings)


def test_a_turn_that_has_used_its_time_leaves_the_rest_to_the_next(project, rig_at, monkeypatch):
    monkeypatch.setattr(scheduler, "TRIGGERS_PER_BATCH", 2)
    project.pipeline("etl")
    project.triggers("etl", *hourly(20))
    rig = rig_at("09:30")
    readings = (at("10:00") + number * scheduler.LATER_TURNS / 3 for number in count())
    monkeypatch.setattr(rig.context, "clock", lambda: next(readings))

    assert rig.scheduler.step(at("10:00")) == at("10:00")
    assert len(rig.runs()) == 2
    assert rig.scheduler.step(at("10:00")) == at("10:00")
    assert len(rig.runs()) == 2 + 6


def test_a_draining_node_passes_over_its_queue_in_one_step(project, rig_at):
    project.pipeline("etl")
    project.triggers("etl", *hourly(STARTS_PER_STEP + 10))
    rig = rig_at("09:30")
    fire(rig, "10:00")
    rig.lease.step(rig.now)

    rig.dispatcher.drain()

    assert rig.dispatcher.step(rig.now) > rig.now
    assert rig.dispatcher.idle.is_set()
    assert {run.status for run in rig.runs()} == {"queued"}
