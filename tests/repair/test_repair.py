"""What a repair does with each kind of slot, and with what happens while it runs."""

from datetime import timedelta

import pytest

from tests.support.cluster import Cluster
from tests.support.project import command, schedule
from tests.support.repairing import (
    QUIET,
    after,
    backfill,
    define,
    live,
    not_green,
    repair,
    shown,
    steps_of,
    work,
)
from tests.support.site import Site, items, ok, refusal
from tocsin.model.requests import RetryRequest
from tocsin.operations import backfills, runs
from tocsin.operations.triggers import enable

DAILY = schedule("", "0 2 * * *")


@pytest.fixture
def rig(project, rig_at):
    """`top` has failed on the 1st and the 2nd."""
    define(project, top=DAILY, middle=after("top"), bottom=after("middle"))
    rig = rig_at("2027-06-01 00:00")
    live(rig, "2027-06-03 12:00", ["top 1", "top 2"])
    return rig


def test_what_is_mended_or_dismissed_meanwhile_is_passed_over(rig):
    rig.do(enable.set_hold, True)
    made = repair(rig)
    assert not rig.executing
    assert "on hold" in shown(rig, made).reason
    rig.do(runs.retry, 1, RetryRequest())
    rig.do(runs.dismiss, 2)
    assert work(rig) == ["top 1"]

    rig.do(enable.set_hold, False)
    rig.advance(timedelta(seconds=5))

    assert work(rig) == ["middle 1", "bottom 1"]
    assert shown(rig, made).status == "completed"
    steps = steps_of(rig, made)
    assert steps["top 1"].reason == "run 1 has completed it meanwhile"
    assert {steps[f"{name} 2"].state for name in ("top", "middle", "bottom")} == {"passed_over"}


def test_two_repairs_of_the_same_slots_run_each_once(rig):
    made = repair(rig), repair(rig)

    assert sorted(work(rig)) == [f"{name} {day}" for name in ("bottom", "middle", "top") for day in (1, 2)]
    assert [shown(rig, each).status for each in made] == ["completed", "completed"]


def test_a_later_repair_settles_one_that_failed(rig):
    first = repair(rig)
    work(rig, ["middle 1"])
    repair(rig)

    assert work(rig) == ["middle 1", "bottom 1"]
    assert shown(rig, first).status == "completed"


def test_a_cancelled_repair_starts_no_more_and_can_be_taken_up_again(rig):
    made = repair(rig, concurrency=1)
    assert work(rig, most=1) == ["top 1"]
    rig.do(backfills.cancel, made)
    assert not rig.executing
    view = shown(rig, made)
    assert (view.runs["completed"], view.runs["cancelled"], view.not_started) == (1, 1, 4)

    rig.do(backfills.retry, made, key="once")

    assert work(rig) == ["middle 1", "bottom 1", "top 2", "middle 2", "bottom 2"]
    assert not_green(rig) == {}
    assert rig.do(backfills.retry, made, key="once").status == "completed"


def test_without_downstream_the_dependants_are_left_to_a_later_repair(rig):
    repair(rig, pipelines=["top"], end_datetime="2027-06-01 23:00", downstream=False)
    assert work(rig) == ["top 1"]
    backfill(rig, "top", "2027-06-03")
    work(rig)
    assert {not_green(rig)["middle 1"], not_green(rig)["middle 3"]} == {"missing", "stale"}

    made = repair(rig, pipelines=["middle"])

    assert sorted(work(rig)) == ["bottom 1", "bottom 3", "middle 1", "middle 3"]
    assert steps_of(rig, made)["middle 2"].reason == "it follows pipeline 'top', whose slot has failed"
    assert shown(rig, made).reason == "2 steps held back"


def test_it_follows_a_rename(rig, project):
    repair(rig)
    (project.root / "pipelines/bottom").rename(project.root / "pipelines/last")
    project.pipeline("last", renamed_from="bottom")
    rig.sync()

    assert [each for each in work(rig) if each.startswith("last")] == ["last 1", "last 2"]
    assert not_green(rig) == {}


def test_a_retry_keeps_completed_blocks_unless_their_upstream_has_run_since(project, rig_at):
    define(project, top=DAILY, below=after("top"))
    project.pipeline("below", command("read", "true"), command("write", "true", ["read"]))
    rig = rig_at("2027-06-01 00:00")
    for day in (1, 2):
        rig.advance(f"2027-06-0{day} 02:00")
        work(rig, most=2)
        work(rig, [f"below {day}"])
    backfill(rig, "top", "2027-06-02")
    work(rig)
    repair(rig)

    assert work(rig) == ["below 1", "below 2", "below 2"]


def test_files_reach_the_runs_that_make_up_for_them(project, rig_at):
    project.settings(**QUIET)
    project.write("landing/old.csv", "x")
    needs = {"all": [{"file_arrival": "landing/"}, {"run_after": "top"}]}
    define(project, top=DAILY, load=schedule("", "0 3 * * *", when=needs, deadline="1h", at_deadline="run"))
    rig = rig_at("2027-06-01 00:00")
    for day in (1, 2):
        live(rig, f"2027-06-0{day} 02:30")
        project.write(f"landing/{day}.csv", "x")
        rig.poll()
        live(rig, f"2027-06-0{day} 12:00", ["load 2"])
    for name, day in (("top", 1), ("load", 2)):
        backfill(rig, name, f"2027-06-0{day}")
        work(rig)
    assert not_green(rig) == {"load 1": "stale", "load 2": "owed"}
    repair(rig)

    for day in (1, 2):
        [(run_id, _)] = rig.executing
        assert [each["url"][-5:] for each in rig.run(run_id).event["files"]] == [f"{day}.csv"]
        assert work(rig, most=1) == [f"load {day}"]
    assert not_green(rig) == {}


def test_a_slot_that_still_waits_hears_of_its_repaired_upstream(project, rig_at):
    define(project, top=DAILY, below=schedule("", "0 3 * * *", when={"run_after": "top"}))
    rig = rig_at("2027-06-01 00:00")
    live(rig, "2027-06-01 12:00", ["top 1"])
    repair(rig)

    assert work(rig) == ["top 1", "below 1"]
    assert rig.runs(pipeline="below")[0].origin == "schedule"


def test_it_takes_the_right_to_run_every_pipeline_and_shows_each_viewer_theirs(rig):
    site = Site(rig)
    partly = site.user("pat", {"top": "CAN_MANAGE_RUN", "middle": "CAN_MANAGE_RUN"})
    ada = site.user("ada", dict.fromkeys(("top", "middle", "bottom"), "CAN_MANAGE_RUN"))
    backwards = {"pipeline": "top", "start_datetime": "2027-06-01", "end_datetime": "2027-06-02"}
    for path, body in (("/repairs", {}), ("/backfills/preview", backwards | {"downstream": True})):
        code, message = refusal(partly.post(path, json=body))
        assert (code, "bottom" in message, "a pipeline that you may not view" in message) == (
            403,
            False,
            True,
        )

    key = {"Idempotency-Key": "once"}
    made = ok(ada.post("/repairs", json={}, headers=key))
    rig.settle()
    assert (made["kind"], made["started_by"], made["total"]) == ("repair", "ada", 6)
    path = f"/backfills/{made['id']}"
    assert refusal(partly.post(f"{path}/cancel"))[0] == 403
    assert refusal(site.user("otto").get(path))[0] == 404
    assert [each["pipelines"] for each in items(partly, "/backfills")] == [["top", "middle"]]
    assert {step["pipeline"] for step in items(partly, f"{path}/steps")} == {"top", "middle"}
    work(rig)

    assert ok(ada.post("/repairs", json={}, headers=key))["id"] == made["id"]
    assert refusal(ada.post("/repairs", json={"concurrency": 1}, headers=key))[0] == 409
    assert refusal(ada.post("/repairs", json={})) == (409, "there is nothing to repair in this range")
    assert [(each["actor"], each["action"]) for each in items(ada, "/audit", run_id=1)] == [
        ("ada", "retried")
    ]
    assert ok(site.admin.get("http://tocsin.test/api/backfills"))["backfills"] == []


def test_another_node_goes_on_when_its_own_dies(on_postgres, project):
    define(project, top=DAILY, middle=after("top"), bottom=after("middle"))
    cluster = Cluster(project, "2027-06-01 01:59:59")
    try:
        first = cluster.start()
        cluster.advance(1)
        cluster.finish(1, error="it broke")
        second = cluster.start()
        made = repair(first)
        cluster.settle()
        cluster.crash(first)
        cluster.advance(60)
        cluster.finish_all()

        assert [run.pipeline for run in second.runs(status="completed")] == ["top", "middle", "bottom"]
        assert shown(second, made).status == "completed"
    finally:
        cluster.close()
