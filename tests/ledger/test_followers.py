"""Which runs `run_after` follows, with which date, and which it joins."""

from datetime import timedelta

import pytest

from tests.support.project import schedule
from tests.support.rig import at
from tests.support.shop import ORDERS, rows_of
from tests.support.site import Site, ok
from tocsin.model.requests import RetryRequest, RunOptions
from tocsin.model.run import RunDate
from tocsin.operations import runs as run_operations
from tocsin.operations.triggers import edit
from tocsin.rules.triggers.joining import belong_together
from tocsin.store.inputs import run_endings


@pytest.fixture
def chain(shop, project, rig_at):
    def open_with(follower, start="2027-05-31 12:00", **upstreams):
        for name in ("a", "b"):
            project.pipeline(name)
        for name, interval in upstreams.items():
            project.triggers(name, schedule(name, interval, timezone="Asia/Tokyo"))
        project.triggers("gold", {"name": "t"} | follower)
        return rig_at(start)

    return open_with


def followers(rig):
    """Each as its day and hour, and the runs that it follows."""
    shown = (rig.run(run.id) for run in rig.runs(pipeline="gold"))
    return [(f"{run.ds[-2:]} {run.execution_date + timedelta(hours=9):%H}", followed(run)) for run in shown]


def followed(run):
    return [each["id"] for each in run.event["runs"]]


def end(rig, pipeline, error=None):
    for run in rig.runs(pipeline=pipeline, status="running"):
        rig.finish(run.id, error=error)


def retry(rig, *run_ids):
    for run_id in run_ids:
        rig.do(run_operations.retry, run_id, RetryRequest())


def test_three_retried_days_get_three_followers_with_their_dates(chain):
    rig = chain({"run_after": "a"}, a="@daily")
    rig.advance("2027-06-03 12:00")
    end(rig, "a", error="it broke")
    retry(rig, 3, 1, 2)
    for run_id in (3, 1, 2):
        rig.finish(run_id)
    built_ins = rig.job(4)["built_ins"]
    assert (built_ins["ds"], built_ins["interval_end_datetime"]) == (
        "2027-06-03",
        "2027-06-04T00:00:00+09:00",
    )
    rig.finish_all()
    assert followers(rig) == [("03 00", [3]), ("01 00", [1]), ("02 00", [2])]


def test_dates_that_were_asked_for_stay_apart_and_only_undated_runs_merge(chain):
    rig = chain({"run_after": "a", "status": "inactive"})
    for date in ("2027-05-02", None, "2027-05-01", None, "2027-05-02"):
        rig.advance(timedelta(minutes=1))
        rig.finish(rig.start_run("a", execution_date=date))
    rig.do(edit.edit, rig.trigger("t").id, {"status": "active"})
    rig.finish_all()
    assert [(run.execution_date, followed(rig.run(run.id))) for run in rig.runs(pipeline="gold")] == [
        (at("2027-05-01"), [3]),
        (at("2027-05-02"), [1, 5]),
        (at("2027-05-31 12:04"), [2, 4]),
    ]


def test_a_backlog_of_dates_is_worked_off_in_order_and_is_no_loop(chain):
    rig = chain({"run_after": "a", "status": "inactive"}, a="* * * * *")
    rig.advance("2027-05-31 13:10")
    rig.finish_all()
    rig.advance(timedelta(seconds=1))
    rig.do(edit.edit, rig.trigger("t").id, {"status": "active"})
    rig.finish_all()
    assert rig.dates(pipeline="gold") == rig.dates(pipeline="a")
    assert (len(rig.dates(pipeline="gold")), rig.alerts()) == (70, [])


def test_its_own_timezone_replaces_the_upstreams(chain):
    rig = chain({"run_after": "a", "timezone": "UTC"}, a="@daily")
    rig.advance("2027-05-31 16:00")
    end(rig, "a")
    assert rig.job(2)["built_ins"]["ds"] == "2027-05-31"


def test_today_is_never_joined_with_yesterday(chain):
    rig = chain({"run_after": ["a", "b"]}, a="0 2 * * *", b="0 3 * * *")
    rig.advance("2027-06-01 12:00")
    end(rig, "a", error="it broke")
    end(rig, "b")
    rig.advance("2027-06-01 17:30")
    end(rig, "a")
    assert followers(rig) == []
    assert (
        rig.shown("t").waiting_for
        == "waiting for a successful run of pipeline 'b' for Wed 2027-06-02 02:00 JST"
    )
    rig.advance("2027-06-01 18:30")
    rig.finish_all()
    retry(rig, 1)
    rig.finish_all()
    assert followers(rig) == [("02 03", [3, 4]), ("01 03", [2, 1])]


def test_a_date_that_one_upstream_runs_again_is_followed_again_once_both_are_at_rest(chain):
    rig = chain({"run_after": ["a", "b"]}, a="0 2 * * *", b="0 3 * * *")
    rig.advance("2027-06-01 12:00")
    rig.finish_all()
    retry(rig, 1, 2)
    end(rig, "a")
    assert len(followers(rig)) == 1
    rig.finish_all()
    retry(rig, 1)
    rig.finish_all()
    assert [(day, sorted(runs)) for day, runs in followers(rig)] == [("01 03", [1, 2])] * 3
    assert rig.run(3).superseded_by == 4


def test_each_run_of_the_more_frequent_upstream_is_followed(chain):
    rig = chain({"run_after": ["a", "b"]}, start="2027-05-31 14:30", a="@daily", b="@hourly")
    rig.advance("2027-05-31 16:30")
    end(rig, "b")
    assert followers(rig) == []
    rig.finish_all()
    rig.advance("2027-05-31 17:30")
    rig.finish_all()
    assert [day for day, _ in followers(rig)] == ["01 00", "01 01", "01 02"]


def test_an_undated_run_joins_the_day_on_which_it_ran(chain):
    rig = chain({"run_after": ["a", "b"]}, a="0 2 * * *")
    rig.advance("2027-06-01 12:00")
    rig.finish_all()
    rig.advance("2027-06-01 16:00")
    rig.finish(rig.start_run("b"))
    assert followers(rig) == []
    rig.advance("2027-06-01 18:00")
    rig.finish_all()
    assert followers(rig) == [("02 02", [2, 3])]


def test_todays_file_is_not_joined_with_yesterdays_run(chain, project):
    rig = chain({"when": {"all": [{"run_after": "a"}, {"file_arrival": "landing"}]}}, a="0 2 * * *")
    rig.advance("2027-06-01 16:00")
    rig.finish_all()
    project.write("landing/today.csv", "x")
    rig.poll()
    assert followers(rig) == []
    rig.advance("2027-06-01 18:00")
    rig.finish_all()
    assert followers(rig) == [("02 02", [1, 2])]


def test_nor_todays_run_with_yesterdays_rows(chain, shop):
    rig = chain({"when": {"all": [{"run_after": "a"}, {"table_update": ORDERS}]}}, a="0 5 * * *")
    for day, error in (("05-31", "it broke"), ("06-01", None), ("06-02", None)):
        rig.advance(f"2027-{day} 20:10")
        end(rig, "a", error)
        rig.advance(f"2027-{day} 22:00")
        shop.add_row(rig)
        rig.finish_all()
    assert [(run.ds, rows_of(run)) for run in (rig.run(each.id) for each in rig.runs(pipeline="gold"))] == [
        ("2027-06-02", [1, 2]),
        ("2027-06-03", [3]),
    ]


def test_runs_that_wait_for_a_partner_are_not_all_read_again_for_each(chain, monkeypatch):
    rig = chain({"run_after": ["a", "b"]}, start="2027-05-31 15:30", a="* * * * *", b="@daily")
    rig.advance("2027-05-31 17:00")
    rig.finish_all()
    read, ending_of = [], run_endings.ending_of
    monkeypatch.setattr(run_endings, "ending_of", lambda row: read.append(row) or ending_of(row))
    rig.advance("2027-05-31 17:01")
    rig.finish_all()
    assert 0 < len(read) < 90
    rig.do(run_operations.run_once, rig.trigger("b").id, RunOptions(execution_date="2027-06-01"))
    rig.finish_all()
    assert len(followers(rig)) >= 60


@pytest.mark.parametrize(("region", "owed"), [("us", {"upstream_run": 1}), ("eu", {})])
def test_a_follower_stands_in_only_for_one_that_followed_the_same_work(chain, region, owed):
    rig = chain({"run_after": "a"})
    for each, error in (("eu", "it broke"), (region, None)):
        rig.finish(rig.start_run("a", execution_date="2027-01-01", variables={"region": each}))
        end(rig, "gold", error)
    assert rig.shown("t").owed == owed


@pytest.mark.parametrize(
    ("upstream", "starts"), [("0 7 * * *", "07:00"), ("0 2 * * *", "06:00"), ("0 17 * * 1-5", "06:00")]
)
def test_mondays_slot_waits_for_the_run_that_is_meant_for_it(chain, upstream, starts):
    follower = {"schedule_interval": "0 6 * * 1-5", "timezone": "Asia/Tokyo", "when": {"run_after": "a"}}
    rig = chain(follower, start="2027-06-04 03:00", a=upstream)
    for _ in range(3 * 24):
        rig.advance(timedelta(hours=1))
        rig.finish_all()
    [monday] = rig.runs(pipeline="gold")
    assert f"{monday.created_at + timedelta(hours=9):%a %H:%M}" == f"Mon {starts}"


def test_a_follower_of_a_past_date_leaves_todays_files_to_a_run_of_their_own(chain, project):
    rig = chain({"when": {"any": [{"run_after": "a"}, {"file_arrival": "landing"}]}})
    rig.do(edit.edit, rig.trigger("t").id, {"status": "inactive"})
    rig.finish(rig.start_run("a", execution_date="2027-01-01"))
    project.write("landing/today.csv", "x")
    rig.do(edit.edit, rig.trigger("t").id, {"status": "active"})
    rig.finish_all()
    assert [(run.ds, len(run.event["files"])) for run in map(rig.run, (2, 3))] == [
        ("2027-01-01", 0),
        ("2027-05-31", 1),
    ]


def test_no_downstream_holds_for_a_run_and_its_children(chain, project):
    rig = chain({"run_after": "a"}, a="0 0 1 1 *")
    project.pipeline("parent", {"uuid": "call", "run_pipeline": "a"})
    rig.sync()
    ok(Site(rig).admin.post("/runs", json={"pipeline": "parent", "downstream": False}))
    rig.do(run_operations.run_once, rig.trigger("a").id, RunOptions(downstream=False))
    rig.finish_all()
    assert ({run.status for run in rig.runs(pipeline="a")}, followers(rig)) == ({"completed"}, [])


@pytest.mark.parametrize("how", ["fails", "is cancelled"])
@pytest.mark.parametrize("scheduled", [{}, {"schedule_interval": "0 13 * * *"}])
def test_a_later_failure_withdraws_a_success_until_the_next(chain, how, scheduled):
    rig = chain({"when": {"run_after": ["a", "b"]}} | scheduled)
    rig.finish(rig.start_run("a"))
    broken = rig.start_run("a", downstream=False)
    rig.finish(broken, error="it broke") if how == "fails" else rig.do(run_operations.cancel, broken)
    rig.finish(rig.start_run("b"))
    rig.advance("2027-05-31 13:30")
    assert followers(rig) == []
    assert "run of pipeline 'a' (a later run did not complete)" in rig.shown("t").waiting_for
    retry(rig, broken)
    rig.finish(broken)
    assert len(followers(rig)) == 1


def test_only_its_own_date_makes_up_for_a_failure_of_that_date(chain):
    rig = chain({"run_after": "a", "status": "inactive"})
    for date, error in (("05-01", None), ("05-01", "it broke"), ("05-02", None), ("04-01", "it broke")):
        rig.finish(rig.start_run("a", execution_date=f"2027-{date}"), error=error)
    rig.do(edit.edit, rig.trigger("t").id, {"status": "active"})
    rig.finish_all()
    assert rig.dates(pipeline="gold") == [at("2027-05-02")]
    retry(rig, 2)
    rig.finish_all()
    assert rig.dates(pipeline="gold") == [at("2027-05-02"), at("2027-05-01")]


@pytest.mark.parametrize(
    ("upstream", "slot", "starts"),
    [
        ("0 2 * * *", "0 6 * * *", "06:00"),
        ("0 7 * * *", "0 6 * * *", "07:00"),
        ("0 17 * * *", "0 6 * * *", "06:00"),
        ("@daily", "0 18 * * *", "18:00"),
    ],
)
def test_a_slot_waits_for_the_upstream_run_of_its_own_day(chain, upstream, slot, starts):
    follower = {"schedule_interval": slot, "timezone": "Asia/Tokyo", "when": {"run_after": "a"}}
    rig = chain(follower, start="2027-05-31 07:00", a=upstream)
    for _ in range(3 * 24):
        rig.advance(timedelta(hours=1))
        rig.finish_all()
    latest = rig.runs(pipeline="gold")[-2:]
    assert [f"{run.created_at + timedelta(hours=9):%H:%M}" for run in latest] == [starts] * 2
    for run in latest:
        [upstream_run] = followed(rig.run(run.id))
        assert run.created_at - rig.run(upstream_run).execution_date < timedelta(hours=24)


def test_a_retry_of_yesterdays_run_does_not_start_todays_slot(chain):
    follower = {"schedule_interval": "0 6 * * *", "timezone": "Asia/Tokyo", "when": {"run_after": "a"}}
    rig = chain(follower | {"deadline": "1h", "at_deadline": "skip"}, a="0 2 * * *")
    rig.advance("2027-06-01 20:00")
    end(rig, "a", error="it broke")
    retry(rig, 1)
    rig.finish(1)
    rig.advance("2027-06-01 21:30")
    assert followers(rig) == []
    retry(rig, 2)
    rig.finish(2)
    assert followers(rig) == [("02 06", [1, 2])]


def slot(start, hours, zone="UTC"):
    return RunDate(at(start), zone, True, None, at(start) + timedelta(hours=hours))


@pytest.mark.parametrize(
    ("one", "other", "together"),
    [
        (slot("02:00", 24), slot("2027-06-01 23:00", 24), True),
        (slot("2027-06-02 02:00", 24), slot("2027-06-01 03:00", 24), False),
        (
            slot("2027-05-31 15:00", 24, "Asia/Tokyo"),
            slot("2027-06-01 07:00", 24, "America/Los_Angeles"),
            True,
        ),
        (
            slot("2027-06-01 15:00", 24, "Asia/Tokyo"),
            slot("2027-06-01 07:00", 24, "America/Los_Angeles"),
            False,
        ),
        (slot("2027-05-31", 168), slot("2027-06-06 06:00", 24), True),
        (slot("2027-05-31", 168), slot("2027-06-07 06:00", 24), False),
        (slot("10:00", 1), slot("10:10", 1), True),
        (slot("11:00", 1), slot("10:10", 1), False),
        (slot("06:00", 24), slot("2027-06-02 05:00", 1), True),
        (slot("02:00", 24), RunDate(at("00:00"), is_dated=True), True),
        (slot("2027-05-31 02:00", 24), RunDate(at("00:00"), is_dated=True), False),
        (RunDate(at("10:00"), is_dated=True), RunDate(at("11:00"), is_dated=True), False),
    ],
)
def test_which_dates_belong_together(one, other, together):
    assert belong_together(one, other) == belong_together(other, one) == together
