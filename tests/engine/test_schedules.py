from datetime import timedelta

import pytest

from tests.support.project import schedule
from tests.support.rig import at
from tocsin.engine.scheduler.scheduler import Scheduler
from tocsin.model.errors import ConflictError
from tocsin.operations.triggers import edit as trigger_operations
from tocsin.operations.triggers import enable
from tocsin.store import project_state
from tocsin.store.triggers import triggers


@pytest.fixture
def scheduled(project, rig_at):
    def open_with(time, interval, **keys):
        project.pipeline("etl")
        project.triggers("etl", schedule("job", interval, **keys))
        return rig_at(time)

    return open_with


def edit(rig, **changes):
    return rig.do(trigger_operations.edit, rig.trigger("job").id, changes)


def outcomes(rig):
    return [(each.outcome, each.count) for each in rig.decisions("job")]


def test_two_schedulers_and_a_restart_make_one_run(scheduled):
    rig = scheduled("09:30", "@hourly")
    rival = Scheduler(rig.context, watching_since=rig.now)
    rig.now = at("10:00")

    rival.step(rig.now)
    rig.scheduler.step(rig.now)
    rig.restart("10:00:05")

    assert rig.dates() == [at("10:00")]
    assert outcomes(rig) == [("fired", 1)]


def test_a_scheduler_that_read_the_trigger_before_its_rival_fired_adds_nothing(scheduled, monkeypatch):
    rig = scheduled("09:30", "@hourly")
    stale = rig.trigger("job")
    rig.advance("10:00")

    monkeypatch.setattr(triggers, "next_due", lambda *_: stale.due_at)
    monkeypatch.setattr(triggers, "due", lambda *_: [stale])
    with pytest.raises(ConflictError):
        rig.scheduler.step(rig.now)

    assert rig.dates() == [at("10:00")]
    assert outcomes(rig) == [("fired", 1)]
    assert rig.trigger("job").version == stale.version + 1


def test_an_edit_affects_only_the_future(scheduled):
    rig = scheduled("08:00", "0 18 * * *")
    rig.advance("12:00")

    assert edit(rig, schedule_interval="0 9 * * *").next_at == at("2027-06-02 09:00")
    rig.advance("2027-06-02 09:00")

    assert rig.dates() == [at("2027-06-02 09:00")]


def test_catching_up_on_all_slots_keeps_their_order_and_the_limit(scheduled):
    rig = scheduled("09:30", "@hourly", settings={"catch_up": "all", "pipeline_run_limit": 1})
    rig.restart("13:20")

    for hour in (10, 11, 12, 13):
        [(run_id, _)] = rig.executing
        assert rig.run(run_id).execution_date == at(f"{hour}:00")
        rig.finish(run_id)


def test_missed_slots_raise_one_alert_that_names_them(scheduled):
    rig = scheduled("09:30", "@hourly")
    rig.restart("13:20")
    rig.restart("13:25")

    [alert] = rig.alerts()
    assert (alert.kind, alert.title) == ("missed", "etl: trigger 'job' missed 3 slots")
    assert "10:00:00 UTC to 2027-06-01 12:00:00 UTC: the scheduler was not running" in alert.cause


def test_paused_slots_are_never_replayed(scheduled):
    rig = scheduled("10:01", "*/5 * * * *", settings={"catch_up": "all"})
    rig.advance("10:02")
    edit(rig, status="inactive")
    rig.advance("10:31")
    edit(rig, status="active")

    rig.restart("10:33")
    rig.advance("10:35")

    assert rig.dates() == [at("10:35")]
    assert outcomes(rig) == [("fired", 1)]


def test_a_manual_run_does_not_take_a_slots_place(scheduled):
    rig = scheduled("09:00", "@daily")
    rig.finish(rig.start_run("etl", execution_date="2027-06-02"))

    rig.advance("2027-06-02 00:00")

    assert [(run.origin, run.execution_date) for run in rig.runs()] == [
        ("manual", rig.now),
        ("schedule", rig.now),
    ]


@pytest.mark.parametrize(
    ("start", "wanted", "dates"),
    [
        ("2024-01-03 12:00", True, ["2024-01-04"]),
        ("2024-01-03 12:00", False, []),
        ("2024-01-04 06:00", True, []),
    ],
)
def test_an_initial_run_reaches_back_by_one_slot(scheduled, start, wanted, dates):
    settings = {"create_initial_pipeline_run": wanted}
    rig = scheduled("2024-01-04 12:00", "@daily", start_time=start, settings=settings)
    rig.finish_all()
    edit(rig, status="inactive")
    edit(rig, status="active")
    rig.restart()

    assert rig.dates() == list(map(at, dates))
    assert rig.trigger("job").next_at == at("2024-01-05")


def test_a_start_time_is_read_in_the_triggers_zone_and_is_not_itself_a_slot(scheduled):
    rig = scheduled("09:00", "@hourly", start_time="2027-06-01 08:30", timezone="America/New_York")
    rig.advance("13:00")
    assert rig.dates() == [at("13:00")]


def test_pauses_and_restarts_do_not_move_a_periodic_schedule(project, rig_at):
    project.pipeline("etl")
    project.triggers("etl", {"name": "job", "periodic": {"interval": 20, "unit": "MINUTES"}})
    rig = rig_at("09:07")
    edit(rig, status="inactive")
    rig.restart("09:50")
    edit(rig, status="active")
    rig.restart("09:55")

    rig.advance("10:07")

    assert rig.dates() == [at("10:07")]


def test_a_periodic_schedule_counts_from_its_start_time(project, rig_at):
    project.pipeline("etl")
    every = {"interval": 7, "unit": "HOURS"}
    project.triggers("etl", {"name": "job", "periodic": every, "start_time": "2027-05-31 20:15"})
    rig = rig_at("09:00")
    assert (rig.runs(), rig.trigger("job").next_at) == ([], at("10:15"))


@pytest.mark.parametrize("error", [None, "boom"])
def test_once_runs_once_however_it_ends_and_no_sync_revives_it(project, scheduled, error):
    rig = scheduled("09:00", "@once", start_time="2027-06-01 10:00")
    rig.advance("10:00")
    rig.restart()
    rig.finish(1, error=error)

    rig.restart("11:00")
    project.triggers("etl", schedule("job", "@once", start_time="2027-06-01 11:30", description="new"))
    rig.sync()
    rig.advance("12:00")

    assert rig.dates() == [at("10:00")]
    assert not rig.trigger("job").active


def test_enabling_a_finished_once_trigger_asks_for_another_run(scheduled):
    rig = scheduled("09:00", "@once")
    rig.finish(1)
    edit(rig, status="active")
    rig.finish(2)
    assert (len(rig.runs()), rig.trigger("job").active) == (2, False)


def test_always_on_backs_off_to_a_cap_and_recovers(scheduled):
    rig = scheduled("09:00", "@always_on")
    delays = []
    for run_id in range(1, 12):
        rig.advance(timedelta(seconds=1))
        assert rig.executing == [(run_id, "only")]
        rig.finish(run_id, error="boom")
        delays.append((rig.trigger("job").next_at - rig.now).total_seconds())
        rig.advance(timedelta(seconds=delays[-1]))

    assert delays == [1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300]
    assert rig.trigger("job").failures == len(rig.alerts()) == 11
    rig.advance(timedelta(seconds=1))
    rig.finish(12)
    assert (rig.executing, rig.trigger("job").failures) == ([(13, "only")], 0)


def test_always_on_never_overlaps_and_stops_when_disabled(scheduled):
    rig = scheduled("09:00", "@always_on")
    edit(rig, status="inactive")
    edit(rig, status="active")
    rig.restart("09:01")
    assert [run.status for run in rig.runs()] == ["running"]

    edit(rig, status="inactive")
    rig.finish(1)
    rig.advance("10:00")
    assert len(rig.runs()) == 1


def test_a_landing_time_starts_the_evening_before_and_only_once(project, rig_at):
    project.pipeline("etl")
    rig = rig_at("09:00")
    for _ in range(7):
        run_id = rig.start_run("etl")
        rig.now += timedelta(minutes=30)
        rig.finish(run_id)
    project.triggers("etl", schedule("job", "10 0 * * *", sla=60, settings={"landing_time_enabled": True}))
    rig.sync()
    assert at("23:30") < rig.trigger("job").due_at <= at("23:40")

    rig.advance(rig.trigger("job").due_at - rig.now)
    rig.now += timedelta(minutes=30)
    rig.finish(8)
    rig.advance("2027-06-02 12:00")

    assert rig.dates(origin="schedule") == [at("2027-06-02 00:10")]
    assert rig.run(8).finished_at <= at("2027-06-02 00:10")
    assert not rig.run(8).sla_missed


def test_a_landing_time_without_history_starts_once_the_previous_deadline_has_passed(scheduled):
    settings = {"landing_time_enabled": True}
    rig = scheduled("09:00", "@daily", start_time="2027-01-01 06:00", settings=settings)

    assert rig.dates() == [at("2027-06-02 06:00")]
    assert "no history" in rig.decisions("job")[0].reason
    rig.finish(1, error="boom")
    assert rig.trigger("job").due_at == at("2027-06-02 06:00")


@pytest.mark.parametrize(("env", "fired"), [(None, ["any", "dev"]), ("prod", ["any", "prod"])])
def test_envs_choose_the_triggers_that_fire(project, rig_at, monkeypatch, env, fired):
    if env:
        monkeypatch.setenv("ENV", env)
    project.pipeline("etl", variables={"env": "staging"})
    entries = [schedule(name, "@hourly", envs=[name]) for name in ("dev", "prod", "staging")]
    project.triggers("etl", schedule("any", "@hourly"), *entries)
    rig = rig_at("09:30")

    rig.advance("10:00")

    assert sorted(run.trigger_name for run in rig.runs()) == fired
    assert rig.trigger("staging").flag == "other environment"


def test_a_hold_skips_slots_outlives_a_restart_and_lets_manual_runs_through(scheduled):
    rig = scheduled("09:30", "@hourly", settings={"catch_up": "all"})
    rig.do(enable.set_hold, True)
    rig.advance("10:30")
    rig.restart("11:30")
    rig.finish(rig.start_run("etl"))

    rig.do(enable.set_hold, False)
    rig.advance("12:00")

    assert rig.dates(origin="schedule") == [at("12:00")]
    assert outcomes(rig) == [("skipped", 2), ("fired", 1)]
    assert rig.alerts() == []


def test_a_project_that_moves_in_starts_held_and_its_once_trigger_waits(project, scheduled):
    project.write("metadata.yaml", {"project_type": "standalone"})
    rig = scheduled("09:00", "@once")
    rig.advance("09:01")
    assert (rig.runs(), outcomes(rig)) == ([], [("waiting", 1)])
    assert "tocsin release" in rig.decisions("job")[0].reason

    rig.do(enable.set_hold, False)
    assert rig.executing == [(1, "only")]
    rig.restart()
    with rig.context.db.read() as connection:
        assert project_state.hold_reason(connection) is None


def test_a_trigger_that_cannot_be_evaluated_alerts_once_and_its_neighbour_fires(project, rig_at):
    project.write("pipelines/broken/metadata.yaml", "blocks: [")
    project.pipeline("etl")
    project.triggers("broken", schedule("job", "@hourly"))
    project.triggers("etl", schedule("sound", "@hourly"))
    rig = rig_at("09:30")

    rig.advance("10:00")
    rig.finish(1)
    rig.advance("11:00")

    assert [run.pipeline for run in rig.runs()] == ["etl", "etl"]
    assert outcomes(rig) == [("error", 2)]
    assert [alert.kind for alert in rig.alerts()] == ["trigger_error"]
