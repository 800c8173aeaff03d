"""A jump of the clock costs no history, no block and no slot."""

import threading
from contextlib import closing
from datetime import timedelta

import pytest

from tests.support.cluster import Cluster
from tests.support.leaping import leap
from tests.support.project import command, schedule
from tests.support.rig import Rig, at
from tests.support.site import Site
from tocsin.core.clock import DatabaseClock, Sample
from tocsin.engine.alerts.sender import AlertSender
from tocsin.engine.loop import Loop
from tocsin.engine.pruner import Pruner
from tocsin.rules.clock_jumps import LONGEST_PROBATION, SHORTEST_PROBATION

SECOND, HOUR, DAY, YEAR = timedelta(seconds=1), timedelta(hours=1), timedelta(days=1), timedelta(days=365)


class Machine:
    """Its clocks, and the real `DatabaseClock` on them."""

    def __init__(self):
        self.wall, self.awake, self.uptime = at("09:00"), timedelta(0), timedelta(0)
        self.clock = DatabaseClock(lambda: Sample(self.wall, self.awake, self.uptime))

    @property
    def now(self):
        return self.clock()

    def wait(self, span):
        self.clock()
        self.wall, self.awake, self.uptime = self.wall + span, self.awake + span, self.uptime + span

    def sleep(self, span):
        self.wall, self.uptime = self.wall + span, self.uptime + span


@pytest.fixture
def machine():
    return Machine()


@pytest.fixture
def on_machine(project, machine):
    opened = []

    def open_rig():
        opened.append(rig := Rig(project, clock=machine))
        rig.context.clock = machine.clock
        return rig

    yield open_rig
    for rig in opened:
        rig.close()


@pytest.mark.parametrize("jump", [YEAR, -YEAR, HOUR, -HOUR])
def test_a_short_jump_is_not_followed(machine, jump):
    machine.wall += jump
    machine.wait(9 * SECOND)
    assert (machine.now, machine.clock.read().doubted) == (at("09:00:09"), jump)
    machine.wall -= jump
    assert machine.clock.read()[2:] == (timedelta(0), None, None)


@pytest.mark.parametrize(
    ("age", "jump", "probation"),
    [
        (DAY, -8 * HOUR, SHORTEST_PROBATION),
        (DAY, YEAR, LONGEST_PROBATION),
        (5 * SECOND, 50 * YEAR, SHORTEST_PROBATION),  # A boot without a battery, and then NTP.
    ],
)
def test_a_correction_is_followed_once_it_has_lasted_and_its_undoing_at_once(machine, age, jump, probation):
    machine.wait(age)
    machine.wall += jump
    machine.wait(probation - SECOND)
    assert machine.now == machine.wall - jump
    machine.wait(SECOND)
    assert (machine.now, machine.clock.read().moved) == (machine.wall, jump)
    machine.wait(DAY)
    machine.wall -= jump
    assert machine.now == machine.wall


def test_a_sleep_is_followed_at_once_and_stalls_no_loop(machine):
    jumps = []
    loop = Loop("test", lambda now: None, machine.clock, threading.Event(), jumps.append)
    machine.sleep(8 * HOUR)
    assert machine.now == at("17:00")
    assert not loop.is_stalled(machine.now)
    loop._tick()
    assert jumps == [8 * HOUR]
    machine.wall -= YEAR
    machine.wait(20 * SECOND)
    assert loop.is_stalled(machine.now)


def test_on_postgresql_it_is_the_databases_clock_that_counts(on_postgres, project, rig_at, monkeypatch):
    db, machine, error = rig_at().context.db, Machine(), [HOUR]
    monkeypatch.setattr(db, "time", lambda _: at("09:00") + machine.uptime + error[0])
    machine.clock.read_from(db, None)
    machine.wall += YEAR
    assert machine.clock.read()[::3] == (at("10:00"), None)
    error[0] += YEAR
    assert machine.clock.read_from(db, None) == at("10:00") + YEAR
    assert machine.clock.read()[::3] == (at("10:00"), YEAR)


def test_a_year_ahead_for_seconds_changes_nothing_and_is_told(project, machine, on_machine):
    project.settings(retention={"days": 30})
    project.pipeline("etl", command("only", "true", timeout=600))
    project.triggers("etl", schedule("minutely", "* * * * *"))
    rig = on_machine()
    pruner, health = Pruner(rig.context), lambda: Site(rig).admin.get("http://tocsin.test/healthz")
    rig.finish(rig.start_run("etl"))
    running = rig.start_run("etl")
    machine.wall += YEAR
    for _ in range(9):
        machine.wait(SECOND)
        assert pruner.step(rig.now) is None
        rig.settle()
    assert AlertSender(rig.context).step(rig.now) == rig.now + SECOND
    assert (health().status_code, "jumped 365 d ahead" in health().json()["warning"]) == (200, True)
    machine.wall -= YEAR
    machine.wait(51 * SECOND)
    rig.settle()
    assert [run.status for run in rig.runs()] == ["completed", "running", "running"]
    assert (rig.runs()[1].id, rig.dates()[2], rig.alerts()) == (running, at("09:01"), [])
    assert health().json() == {"status": "ok"}


def test_retention_rests_for_a_day_after_a_correction(project, machine, on_machine):
    project.settings(retention={"days": 30})
    pruner = Pruner(on_machine().context)
    machine.wall += 8 * HOUR
    machine.wait(SHORTEST_PROBATION)
    machine.wait(DAY - SECOND)
    assert pruner.step(machine.now) is None
    machine.wait(SECOND)
    assert pruner.step(machine.now)


@pytest.mark.parametrize("catch_up", ["latest", "all", "none"])
def test_a_schedule_that_was_left_ahead_fires_each_slot_when_its_time_comes(project, rig_at, catch_up):
    project.pipeline("etl")
    project.triggers("etl", schedule("daily", "0 6 * * *", settings={"catch_up": catch_up}))
    rig = rig_at()
    rig.restart("2027-06-04 09:00")
    rig.finish_all()
    early = len(rig.runs())
    rig.restart("09:05")
    assert rig.trigger("daily").next_at == at("2027-06-02 06:00")
    for day in (2, 3, 4, 5):
        leap(rig, f"2027-06-0{day} 06:00")
        rig.finish_all()
    assert rig.dates()[early:] == [at(f"2027-06-0{day} 06:00") for day in (2, 3, 4, 5)]


def test_a_clock_that_goes_back_and_returns_repeats_no_slot(project, rig_at):
    project.pipeline("etl")
    project.triggers("etl", schedule("hourly", "0 * * * *", settings={"catch_up": "all"}))
    rig = rig_at("09:30")
    for time in ("12:30", "04:30", "12:35", "10:30"):
        rig.restart(time)
        rig.finish_all()
    rig.advance("13:00")
    assert rig.dates() == [at(f"{hour}:00") for hour in (10, 11, 12, 13)]


def test_each_of_several_jumps_is_taken_back_by_itself(project, rig_at):
    project.pipeline("etl")
    project.triggers("etl", schedule("hourly", "0 * * * *", settings={"catch_up": "none"}))
    rig = rig_at("09:30")
    for time in ("17:30", "09:35", "04:30", "09:40"):
        rig.restart(time)
    assert [(each.outcome, each.count) for each in rig.decisions("hourly")] == [("missed", 8)]


def test_a_clock_from_before_the_history_fires_nothing_and_fails_the_health_check(project, rig_at):
    project.pipeline("etl")
    project.triggers("etl", schedule("daily", "0 6 * * *"))
    rig = rig_at()
    rig.restart("2027-06-05 07:00")
    rig.finish_all()
    rig.restart("2000-01-01")
    leap(rig, "2000-01-02 06:00")
    answer = Site(rig).admin.get("http://tocsin.test/healthz")
    assert (answer.status_code, "before this project's history" in answer.text) == (503, True)
    leap(rig, "2027-06-06 06:00")
    assert rig.dates() == [at("2027-06-05 06:00"), at("2027-06-06 06:00")]
    assert Site(rig).admin.get("http://tocsin.test/healthz").status_code == 200


def test_a_landing_time_is_ahead_of_the_clock_by_right(project, rig_at):
    project.pipeline("etl")
    project.triggers("etl", schedule("land", "0 6 * * *", settings={"landing_time_enabled": True}))
    rig = rig_at()
    cursor = rig.trigger("land").cursor
    rig.restart()
    assert rig.trigger("land").cursor == cursor == at("2027-06-02 06:00")


@pytest.mark.parametrize("jump", [8 * HOUR, -8 * HOUR])
def test_timeouts_and_retry_pauses_keep_their_length_through_a_correction(project, rig_at, jump):
    project.pipeline("block", command("only", "true", timeout=60))
    project.pipeline("run", timeout=60)
    project.pipeline("retry", retry_config={"retries": 1, "delay": 60})
    rig = rig_at()
    started = [rig.start_run(name) for name in ("block", "run", "retry")]
    rig.finish(started[2], error="it broke")
    rig.advance(30 * SECOND)
    rig.now += jump
    rig.dispatcher.on_jump(jump)
    rig.context.wakeups.lease.set()
    rig.context.wakeups.dispatcher.set()
    rig.advance(29 * SECOND)
    assert rig.executing == [(1, "only"), (2, "only")]
    rig.advance(SECOND)
    assert rig.executing == [(3, "only")]
    assert ["timed out after 60 s" in rig.run(each).reason for each in (1, 2)] == [True, True]


def test_a_node_that_died_while_the_databases_clock_was_ahead_loses_its_runs(on_postgres, project):
    project.pipeline("etl")
    with closing(Cluster(project)) as cluster:
        first = cluster.start()
        cluster.now += YEAR
        cluster.settle()
        first.start_run("etl")
        cluster.crash(first)
        cluster.now -= YEAR
        second = cluster.start()
        cluster.advance(40)
        assert second.executing == [(1, "only")]


def test_a_retry_pause_that_began_under_a_later_clock_does_not_wait_for_it(project, rig_at):
    project.pipeline("etl", retry_config={"retries": 1, "delay": 60})
    rig = rig_at("17:00")
    rig.finish(rig.start_run("etl"), error="it broke")
    rig.restart("09:00")
    rig.advance("09:00:59")
    assert rig.executing == []
    rig.advance("09:01")
    assert rig.executing == [(1, "only")]
