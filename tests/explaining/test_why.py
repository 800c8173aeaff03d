from datetime import timedelta

import pytest

from tests.support.commands import data, tocsin
from tests.support.project import schedule, webhook
from tests.support.rig import at
from tests.support.site import Site, ok
from tocsin.model.access import BUILT_IN_ADMIN
from tocsin.operations.triggers import edit, enable
from tocsin.queries.planning.why import why

DAY = "Tue 2027-06-01"


def ask(rig, name, time=None):
    trigger_id = rig.trigger(name).id
    with rig.context.db.read() as connection:
        return why(connection, BUILT_IN_ADMIN, trigger_id, time and at(time), rig.now)


def switch(rig, name, status, actor):
    rig.do(edit.edit, rig.trigger(name).id, {"status": status}, None, actor=actor)


@pytest.fixture
def hourly(project, rig_at):
    def start(**keys):
        project.pipeline("sales")
        project.triggers("sales", schedule("hourly", "@hourly", **keys))
        return rig_at("09:30")

    return start


def test_a_day_of_every_kind_of_slot(hourly):
    rig = hourly(settings={"skip_if_previous_running": True, "catch_up": "none"})
    assert ask(rig, "hourly").answer == "It has not fired yet."
    assert ask(rig, "hourly").next == f"It fires at {DAY} 10:00 UTC, in 30 min."
    rig.advance("10:00")
    rig.now = at("10:59:58")
    rig.advance("11:00:01")
    rig.finish(1, error="it broke")
    rig.advance("11:20")
    switch(rig, "hourly", "inactive", "dana")
    rig.advance("12:30")
    assert ask(rig, "hourly").answer == f"It is disabled: dana turned it off at {DAY} 11:20 UTC."
    assert ask(rig, "hourly").next == "Nothing fires until it is enabled."
    paused = f"It did not run for {DAY} 12:00 UTC: dana turned it off at {DAY} 11:20 UTC."
    assert ask(rig, "hourly", "12:00").answer == paused
    switch(rig, "hourly", "active", "lee")
    rig.restart("14:10")

    answers = {
        time: ask(rig, "hourly", time).answer for time in ("09:00", "10:00", "11:00", "12:00", "13:00")
    }
    assert answers == {
        "09:00": f"It did not run for {DAY} 09:00 UTC: it was only created at {DAY} 09:30 UTC.",
        "10:00": f"It fired for {DAY} 10:00 UTC. Run 1 failed at {DAY} 11:00:01 UTC: {rig.run(1).reason}.",
        "11:00": f"It skipped {DAY} 11:00 UTC: run 1 is still in progress (skip_if_previous_running).",
        "12:00": paused,
        "13:00": f"It missed {DAY} 13:00 UTC: the scheduler was not running, and catch_up is none.",
    }
    between = ask(rig, "hourly", "10:15")
    assert (between.run_id, between.details) == (
        1,
        [f"It has no slot at {DAY} 10:15 UTC; that was the last one before."],
    )
    assert f"it missed 2 slots from {DAY} 13:00 UTC to {DAY} 14:00 UTC" in ask(rig, "hourly").answer
    assert ask(rig, "hourly", "16:00").answer == f"It has a slot at {DAY} 16:00 UTC."
    assert ask(rig, "hourly", "16:01").answer.endswith(f"the first one after is {DAY} 17:00 UTC.")


def test_a_queued_run_names_its_limit_and_later_how_long_it_waited(project, rig_at):
    project.pipeline("sales")
    project.triggers("sales", webhook("hook", settings={"pipeline_run_limit": 1}))
    rig = rig_at("09:00")
    first, second = rig.call(), rig.call()
    found = ask(rig, "hook")
    assert found.answer == (
        f"Run {second} is queued since {DAY} 09:00 UTC, waiting: "
        f"run {first} is still in progress (pipeline_run_limit is 1)."
    )
    assert (found.run_id, found.next) == (second, "It fires on the next request.")
    rig.advance(timedelta(seconds=20))
    rig.finish_all()
    assert f"Run {second} was queued for 20 s, and completed at" in ask(rig, "hook").answer


def test_a_moment_in_the_life_of_a_trigger_without_slots(project, rig_at):
    project.pipeline("sales")
    project.triggers("sales", webhook("hook"))
    rig = rig_at("09:00")
    for time in ("10:00", "11:00", "12:00"):
        rig.advance(time)
        rig.finish(rig.call())
    switch(rig, "hook", "inactive", "dana")
    rig.advance("13:00")
    assert ask(rig, "hook", "09:30").answer == f"Nothing had made it fire by {DAY} 09:30 UTC."
    assert [ask(rig, "hook", time).run_id for time in ("10:00", "10:59", "11:00", "11:30")] == [1, 1, 2, 2]
    assert ask(rig, "hook", "11:30").details[0].startswith(f"Next, at {DAY} 12:00 UTC, it fired")
    assert "dana turned it off" in ask(rig, "hook", "12:30").answer
    assert "it was only created at" in ask(rig, "hook", "08:00").answer


def test_what_stops_every_slot(hourly, project):
    rig = hourly()
    rig.now = at("10:05")
    assert ask(rig, "hourly").answer.startswith(
        f"It has been due since {DAY} 10:00 UTC: no server is running"
    )
    assert ask(rig, "hourly", "10:00").answer.startswith(f"It has not run for {DAY} 10:00 UTC yet")
    rig.do(enable.set_hold, True, actor="dana")
    assert "held by dana" in ask(rig, "hourly").answer
    assert ask(rig, "hourly").next == "Nothing fires until `tocsin release`."
    project.triggers("sales")
    rig.sync()
    assert ask(rig, "hourly").answer == "It cannot fire: it is no longer in its file."


def test_a_file_trigger_cools_down_until_a_time_in_its_own_zone(project, rig_at):
    project.pipeline("sales")
    (project.root / "in").mkdir()
    files = {"url": "in/", "min_time_between_triggers_seconds": 600}
    project.triggers("sales", {"name": "files", "timezone": "Asia/Tokyo", "file_arrival": files})
    rig = rig_at("09:00")
    assert ask(rig, "files").answer == "Waiting for new files in in/."
    for name in ("a.csv", "b.csv"):
        project.write(f"in/{name}", "x")
        for _ in range(2):
            rig.poll()
            rig.advance(timedelta(seconds=30))
        rig.finish_all()
    found = ask(rig, "files")
    assert found.answer == f"Cooling down for 10 min after the previous run, until {DAY} 18:11 JST."
    assert found.next == f"It fires at {DAY} 18:11 JST, in 9 min."


def test_files_that_were_left_out_are_counted_as_files(project, rig_at):
    project.pipeline("sales")
    (project.root / "in").mkdir()
    project.triggers("sales", {"name": "files", "file_arrival": {"url": "in/", "include": "*.csv"}})
    rig = rig_at("09:00")
    for name in ("a.txt", "b.txt"):
        project.write(f"in/{name}", "x")
    rig.poll()
    [told] = ask(rig, "files").details
    assert told.startswith(f"Most recently, at {DAY} 09:00 UTC, it skipped 2 files: files were left out by")


def test_a_missing_grant_and_an_awaited_table_are_named(project, rig_at):
    project.settings(catalog={"tables": {"main.s.orders": {"format": "delta", "location": "lake/orders"}}})
    project.pipeline("gold", run_as="bot")
    project.triggers("gold", {"name": "tables", "table_update": {"table_names": ["main.s.orders"]}})
    found = ask(rig_at("09:00"), "tables")
    assert found.answer.startswith("It cannot check for changes:")
    assert "USE CATALOG" in found.answer
    assert "main.s.orders" in found.details[0]


def test_the_route_and_the_command(hourly, project):
    rig = hourly(timezone="Europe/London")
    rig.advance("10:00")
    site, path = Site(rig), f"/triggers/{rig.trigger('hourly').id}/why"
    assert ok(site.admin.get(path, params={"at": "2027-06-01 11:00"}))["run_id"] == 1
    assert site.admin.get(path, params={"at": "teatime"}).json()["error"]["message"].startswith("at: ")
    rig.close()
    code, out, err = tocsin(project.root, "why", "hourly", "--at", "2027-06-01 11:00")
    assert (code, out.splitlines()[0]) == (0, "sales/hourly")
    assert f"It fired for {DAY} 11:00 BST" in out
    assert "no server is running" in err
    assert data(project.root, "why", "sales/hourly")["run_id"] == 1
