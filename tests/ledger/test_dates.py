"""A run's date, zone and interval, whatever starts it."""

import json

import pytest

from tests.support.project import command, function, schedule, webhook
from tests.support.rig import at
from tests.support.site import Site, items, ok
from tocsin.model.requests import RunOptions
from tocsin.operations import runs

LONDON = "Europe/London"
TIMES = ("ds", "hr", "execution_date", "interval_start_datetime", "interval_end_datetime", "interval_seconds")
# The day on which its clocks go back.
LONG_DAY = ("2026-10-25", "00", *["2026-10-25T00:00:00+01:00"] * 2, "2026-10-26T00:00:00+00:00", 25 * 3600)


def told(rig, run_id, block="only"):
    return tuple(map(rig.job(run_id, block)["built_ins"].get, TIMES))


@pytest.fixture
def daily(project):
    project.pipeline("etl")
    project.triggers("etl", schedule("t", "@daily", timezone=LONDON), webhook(timezone="Pacific/Auckland"))


def test_a_slot_is_told_its_local_day(daily, rig_at):
    rig = rig_at("2026-10-24 12:00")
    rig.advance("2026-10-25 01:00")
    assert told(rig, 1) == LONG_DAY
    shown = rig.run(1)
    assert (shown.execution_date, shown.ds, shown.timezone) == (at("2026-10-24 23:00"), "2026-10-25", LONDON)
    rig.finish(1, error="it broke")
    assert "for 2026-10-25 00:00:00 BST" in rig.alerts()[0].cause


@pytest.mark.parametrize("keys", [{"trigger_id": 1}, {"interval_type": "day", "timezone": LONDON}])
def test_a_backfill_gives_each_day_once(daily, rig_at, keys):
    rig = rig_at("2026-11-01 12:00")
    days = {"pipeline": "etl", "start_datetime": "2026-10-24", "end_datetime": "2026-10-27"}
    ok(Site(rig).admin.post("/backfills", json=days | keys))
    rig.settle()
    assert [told(rig, run_id)[0][-2:] for run_id in (1, 2, 3, 4)] == ["24", "25", "26", "27"]
    assert told(rig, 2) == LONG_DAY


def test_a_date_typed_for_a_trigger_is_in_its_zone_and_a_slot_has_its_interval(daily, rig_at):
    rig = rig_at("2026-11-01 12:00")
    slot, other = (
        rig.do(runs.run_once, 1, RunOptions(execution_date=date)).id
        for date in ("2026-10-25", "2026-10-24 09:30")
    )
    assert told(rig, slot) == LONG_DAY
    assert told(rig, other) == ("2026-10-24", "09", "2026-10-24T09:30:00+01:00", None, None, None)
    assert told(rig, rig.call())[:2] == ("2026-11-02", "01")
    assert rig.run(rig.call(execution_date="2026-10-25")).execution_date == at("2026-10-24 11:00")
    assert told(rig, rig.call(execution_date="2026-10-25 23:00Z"))[:2] == ("2026-10-26", "12")


def test_a_periodic_slot_from_before_the_trigger_has_its_interval_too(project, rig_at):
    project.pipeline("etl")
    project.triggers("etl", {"name": "t", "periodic": {"interval": 6, "unit": "HOURS"}})
    rig = rig_at("09:00")
    run = rig.do(runs.run_once, 1, RunOptions(execution_date="2027-05-01 03:00"))
    assert told(rig, run.id)[-1] == 6 * 3600


def test_a_child_has_its_parents_zone_and_interval(daily, project, rig_at):
    project.pipeline("etl", {"uuid": "call", "run_pipeline": "child"})
    project.pipeline("child")
    rig = rig_at("2026-10-24 12:00")
    rig.advance("2026-10-25 01:00")
    assert told(rig, 2) == LONG_DAY


def test_a_landing_time_does_not_start_before_its_start_time(project, rig_at):
    project.pipeline("etl")
    entry = schedule("t", "0 6 * * *", start_time="2027-06-04 02:00", settings={"landing_time_enabled": True})
    project.triggers("etl", entry)
    rig = rig_at("2027-06-03 09:00")
    assert rig.shown("t").starts_at == at("2027-06-04 02:00")
    rig.advance("2027-06-04 03:00")
    assert [(run.created_at, run.execution_date) for run in rig.runs()] == [
        (at("2027-06-04 02:00"), at("2027-06-04 06:00"))
    ]


@pytest.mark.parametrize("what", ["", "triggers.yaml"])
@pytest.mark.parametrize(
    ("catch_up", "hours", "missed"), [("all", [10, 11, 12], 0), ("latest", [12], 2), ("none", [], 3)]
)
def test_files_that_are_away_count_as_downtime(project, rig_at, tmp_path, what, catch_up, hours, missed):
    project.pipeline("other")
    project.pipeline("etl")
    project.triggers("etl", schedule("t", "@hourly", settings={"catch_up": catch_up}))
    rig, home = rig_at("09:30"), project.root / "pipelines/etl" / what
    home.rename(tmp_path / "away")
    rig.sync()
    rig.advance("12:30")
    assert rig.runs() == []
    (tmp_path / "away").rename(home)
    rig.sync()
    assert [date.hour for date in rig.dates()] == hours
    assert sum(each.count for each in rig.decisions("t") if each.outcome == "missed") == missed
    day = items(Site(rig).admin, "/calendar", date="2027-06-01")[10:13]
    assert [each["status"] for each in day] == ["missed"] * missed + ["running"] * len(hours)
    assert all("was away" in each["reason"] for each in day[:missed])


def test_a_pause_while_the_folder_is_away_is_still_a_pause(project, rig_at, tmp_path):
    project.pipeline("other")
    project.pipeline("etl")
    project.triggers("etl", schedule("t", "@hourly", settings={"catch_up": "all"}))
    rig, home = rig_at("09:30"), project.root / "pipelines/etl"
    site = Site(rig)
    home.rename(tmp_path / "away")
    rig.sync()
    ok(site.admin.patch("/triggers/1", json={"status": "inactive"}))
    rig.advance("11:30")
    (tmp_path / "away").rename(home)
    rig.sync()
    ok(site.admin.patch("/triggers/1", json={"status": "active"}))
    rig.advance("12:30")
    assert rig.dates() == [at("12:00")]


def test_each_kind_of_block_gets_the_day_as_its_source_defines(project, serve):
    project.write(
        "etl.py",
        """
        from datetime import timedelta

        def plain(ds, execution_date, interval_end_datetime):
            next_day = execution_date + timedelta(days=1)
            return [ds, execution_date.isoformat(), next_day.isoformat(), interval_end_datetime.isoformat()]
        """,
    )
    project.write(
        "custom/mage.py",
        """
        @custom
        def mage(*args, **kwargs):
            names = "ds", "hr", "execution_date", "interval_end_datetime"
            return {name: str(kwargs[name]) for name in names}
        """,
    )
    line = 'cp "$TOCSIN_CONTEXT" context.json && echo "$TOCSIN_EXECUTION_DATE" > date'
    blocks = function("plain", "etl:plain"), {"uuid": "mage"}, command("shell", line, ["plain", "mage"])
    project.pipeline("etl", *blocks)
    project.triggers("etl", schedule("t", "@daily", timezone=LONDON, status="inactive"))
    serve(TZ="America/Los_Angeles")
    assert project.cli_json("triggers", "run", "t", "--date", "2026-10-25")["status"] == "completed"
    context = json.loads(project.read("context.json"))
    assert project.read("date").strip() == LONG_DAY[2]
    assert tuple(map(context.get, TIMES)) == LONG_DAY
    assert context["inputs"]["plain"] == [*LONG_DAY[0:3:2], LONG_DAY[4], LONG_DAY[4]]
    assert context["inputs"]["mage"] == {
        "ds": "2026-10-25",
        "hr": "00",
        "execution_date": "2026-10-24 23:00:00",
        "interval_end_datetime": "2026-10-26 00:00:00",
    }
