"""Which slot a change counts for. 7 June 2027 is a Monday."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.support.lake import Delta
from tests.support.project import schedule
from tests.support.rig import at
from tests.support.shop import CUSTOMERS, NO_POLLS, ORDERS, rows_of
from tests.support.site import Site, ok
from tocsin.operations.triggers import edit

DAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
BY_EIGHT = {"deadline": "08:00"}


def on(text):
    """A day in lower case is in the week after."""
    day, time = text.split()
    return f"2027-06-{7 + DAYS.index(day.title()) + 7 * day.islower():02} {time}"


def short(moment):
    return f"{moment:%a %H:%M}"


@pytest.fixture
def week(shop, project, rig_at):
    """Plays changes at these times, and gives each run as its slot's day, its start and its rows."""

    def play(*times, since="Mon 05:00", until=None, when=None, cron="0 6 * * *", **keys):
        project.triggers("gold", schedule("t", cron, when=when or {"table_update": ORDERS}, **keys))
        rig = play.rig = rig_at(on(since))
        for time in times:
            rig.advance(on(time[:9]))
            rig.finish_all()
            shop.add_row(rig, CUSTOMERS if time.endswith("customers") else ORDERS)
            rig.finish_all()
        rig.advance(on(until or times[-1][:9]))
        return [
            (f"{run.execution_date:%a}", short(run.created_at), rows_of(rig.run(run.id)))
            for run in rig.runs()
        ]

    return play


@pytest.mark.parametrize(
    ("keys", "monday"),
    [
        (BY_EIGHT | {"at_deadline": "skip"}, []),
        (BY_EIGHT | {"at_deadline": "run"}, [("Mon", "Mon 08:00", [])]),
    ],
)
def test_data_after_the_deadline_does_not_start_the_next_day(week, keys, monday):
    assert week("Mon 11:15", "Tue 07:10", "Wed 07:10", **keys) == [
        *monday,
        ("Tue", "Tue 07:10", [1, 2]),
        ("Wed", "Wed 07:10", [3]),
    ]


@pytest.mark.parametrize("keys", [{}, BY_EIGHT])
@pytest.mark.parametrize("correction", ["07:20", "11:15", "17:00"])
def test_nor_does_a_correction_however_usual(week, keys, correction):
    times = [f"{day} {time}" for day in DAYS[:5] for time in ("07:10", correction)]
    assert [run[:2] for run in week(*times, **keys)] == [(day, f"{day} 07:10") for day in DAYS[:5]]


def test_a_feed_that_is_late_day_after_day_is_still_late(week):
    times = ["Mon 07:10", *(f"{day} 11:15" for day in DAYS[1:])]
    assert [run[:2] for run in week(*times, **BY_EIGHT)] == [(time[:3], time) for time in times]


@pytest.mark.parametrize(
    ("cron", "time", "keys"),
    [
        ("0 6 * * *", "08:30", BY_EIGHT),
        ("@daily", "09:00", {}),
        ("@daily", "13:00", {"deadline": "15:00"}),
        ("@daily", "17:00", {"deadline": "18:00"}),
    ],
)
def test_a_feed_that_always_comes_after_its_slot_stays_with_it(week, cron, time, keys):
    times = [f"{day} {time}" for day in DAYS]
    assert [run[:2] for run in week(*times, since="Mon 00:30", cron=cron, **keys)][-6:] == [
        (each[:3], each) for each in times[1:]
    ]


def test_so_does_its_correction_in_the_second_half(week):
    times = "Tue 13:00", "Wed 13:00", "Thu 13:00", "Thu 14:00", "Fri 13:00"
    assert week(*times, since="Mon 23:00", cron="@daily")[-1] == ("Fri", "Fri 13:00", [4, 5])


@pytest.mark.parametrize(
    ("time", "monday"), [("07:10", "Mon 07:10"), ("17:00", "Mon 06:00"), ("03:00", "Mon 06:00")]
)
@pytest.mark.parametrize("weekend", [(), ("Sat", "Sun")])
def test_mondays_slot_starts_like_the_other_weekdays(week, time, monday, weekend):
    times = [f"{day} {time}" for day in ("Wed", "Thu", "Fri", *weekend, "mon")]
    since = "Wed 12:00" if time == "17:00" else "Wed 02:00"
    assert week(*times, since=since, until="mon 18:00", cron="0 6 * * 1-5", **BY_EIGHT)[-1][:2] == (
        "Mon",
        monday,
    )


@pytest.mark.parametrize("time", ["17:00", "22:00"])
def test_an_evening_feed_finds_its_slot_though_the_trigger_was_made_at_night(week, time):
    found = week(*(f"{day} {time}" for day in DAYS[:4]), until="Fri 07:00")
    assert [run[:2] for run in found[-2:]] == [("Thu", "Thu 06:00"), ("Fri", "Fri 06:00")]


@pytest.mark.parametrize(
    ("usual", "since", "starts"), [("07:10", "Mon 05:00", False), ("17:00", "Mon 12:00", True)]
)
def test_a_cursor_that_moved_during_downtime_goes_by_what_is_usual(week, shop, usual, since, starts):
    week(f"Mon {usual}", since=since, until="Tue 07:00")
    rig = week.rig
    if not starts:
        rig.advance(on("Tue 07:10"))
        shop.add_row(rig)
    rig.finish_all()
    shop.add_row()
    rig.restart(on("Tue 19:00"))
    rig.advance(on("Wed 06:30"))
    assert (at(on("Wed 06:00")) in rig.dates()) == starts


def test_a_slot_that_still_waits_takes_data_that_is_very_late(week):
    assert week("Mon 07:10", "Tue 21:00", "Wed 07:10", **BY_EIGHT)[1:] == [
        ("Tue", "Tue 21:00", [2]),
        ("Wed", "Wed 07:10", [3]),
    ]


def test_but_not_the_next_days_when_that_is_a_little_early(week):
    assert week("Mon 07:10", "Wed 05:30", until="Wed 07:00", **BY_EIGHT)[1:] == [("Wed", "Wed 06:00", [2])]


@pytest.mark.parametrize("keys", [{}, BY_EIGHT, BY_EIGHT | {"at_deadline": "skip"}, {"fresh_within": "14h"}])
@pytest.mark.parametrize("times", [("17:00", "17:00", "17:00"), ("17:40", "18:20", "16:30"), ("22:00",) * 3])
def test_an_evening_feed_starts_the_morning_also_after_a_missed_evening(week, keys, times):
    evenings = [f"{day} {time}" for day, time in zip(("Mon", "Wed", "Thu"), times, strict=True)]
    assert week(*evenings, since="Mon 12:00", until="Fri 07:00", **keys) == [
        ("Tue", "Tue 06:00", [1]),
        ("Thu", "Thu 06:00", [2]),
        ("Fri", "Fri 06:00", [3]),
    ]


def test_an_evening_feed_that_comes_the_next_morning_is_late_for_that_day(week):
    assert week("Mon 17:00", "Wed 07:30", "Wed 17:00", since="Mon 12:00", until="Thu 07:00")[1:] == [
        ("Wed", "Wed 07:30", [2]),
        ("Thu", "Thu 06:00", [3]),
    ]


def test_a_feed_that_has_never_met_the_deadline_is_found_to_be_for_the_next_slot(week):
    found = week(*(f"{day} 17:00" for day in DAYS[:5]), until="Sat 07:00", **BY_EIGHT, at_deadline="skip")
    assert found == [("Thu", "Thu 06:00", [1, 2, 3]), ("Fri", "Fri 06:00", [4]), ("Sat", "Sat 06:00", [5])]


def test_a_trigger_made_just_after_a_slot_does_not_fall_a_day_behind(week):
    assert week("Mon 07:10", "Tue 07:10", since="Mon 06:30") == [("Tue", "Tue 07:10", [1, 2])]


def test_a_slot_takes_nothing_that_is_for_a_later_one(week):
    both = {"all": [{"table_update": ORDERS}, {"table_update": CUSTOMERS}]}
    times = "Mon 17:00", "Tue 17:00", "Tue 17:30 customers", "Wed 06:30 customers"
    assert week(*times, since="Mon 12:00", when=both) == [
        ("Tue", "Tue 17:30", [1]),
        ("Wed", "Wed 06:30", [2]),
    ]


def test_fresh_within_replaces_the_default(week):
    assert week("Mon 07:10", "Mon 22:00", "Tue 07:10", "Wed 03:00", until="Wed 07:00", fresh_within="4h") == [
        ("Mon", "Mon 07:10", [1]),
        ("Tue", "Tue 07:10", [2, 3]),
        ("Wed", "Wed 06:00", [4]),
    ]


@pytest.mark.parametrize(("fresh_within", "runs"), [("7d", [("Thu", "Thu 07:00", [1])]), ("2d", [])])
def test_a_long_window_lets_a_change_wait_for_the_others(week, fresh_within, runs):
    both = {"all": [{"table_update": ORDERS}, {"table_update": CUSTOMERS}]}
    assert week("Mon 07:10", "Thu 07:00 customers", when=both, fresh_within=fresh_within) == runs


def test_only_if_takes_any_change(shop, project, rig_at):
    project.triggers("gold", schedule("t", "0 6 * * *", only_if={"table_update": ORDERS}))
    rig = rig_at(on("Mon 05:00"))
    rig.advance(on("Mon 07:10"))
    shop.add_row(rig)
    rig.advance(on("Tue 07:00"))
    assert rig.dates() == [at(on("Tue 06:00"))]


@pytest.mark.parametrize(("action", "monday"), [("run", [("Mon", "Mon 08:00", [])]), ("skip", [])])
def test_late_data_runs_its_slot_again_if_asked(week, action, monday):
    times = "Mon 11:15", "Mon 12:00", "Tue 07:10"
    assert week(*times, **BY_EIGHT, at_deadline=action, on_late_data="rerun") == [
        *monday,
        ("Mon", "Mon 11:15", [1]),
        ("Mon", "Mon 12:00", [2]),
        ("Tue", "Tue 07:10", [3]),
    ]
    assert week.rig.run(2).event["conditions_met"]
    why = ok(Site(week.rig).admin.get("/triggers/1/why?at=2027-06-07 06:00"))
    assert (
        f"It ran again for that. Run {len(monday) + 2} completed at Mon 2027-06-07 12:00 UTC."
        in why["details"]
    )


def test_a_rerun_waits_for_the_run_before_it_and_a_skipped_slot_for_all_its_conditions(shop, project, rig_at):
    both = {"all": [{"table_update": ORDERS}, {"table_update": CUSTOMERS}]}
    entry = schedule("t", "0 6 * * *", when=both, deadline="1h", at_deadline="skip", on_late_data="rerun")
    project.triggers("gold", entry)
    rig = rig_at(on("Mon 05:00"))
    rig.advance(on("Mon 09:00"))
    shop.add_row(rig)
    assert rig.runs() == []
    shop.add_row(rig, CUSTOMERS)
    shop.add_row(rig)
    assert len(rig.runs()) == 1
    rig.finish(1)
    assert [(run.execution_date, rows_of(rig.run(run.id))) for run in rig.runs()] == [
        (at(on("Mon 06:00")), [1]),
        (at(on("Mon 06:00")), [2]),
    ]


def test_why_says_which_slot_a_change_counted_for(week):
    week("Mon 07:10", "Mon 11:15", timezone="Etc/UTC")
    rig, site = week.rig, Site(week.rig)
    counted = (
        f"change in {ORDERS} at Mon 2027-06-07 11:15 UTC counted for the slot of Mon 2027-06-07 06:00 UTC"
    )
    why = ok(site.admin.get("/triggers/1/why"))
    assert [why["answer"], why["details"][0]] == [
        f"Its next slot still needs a change in {ORDERS}.",
        f"The {counted}.",
    ]
    past = ok(site.admin.get("/triggers/1/why?at=2027-06-07 06:00"))
    assert f"The {counted}, which had been decided by then." in past["details"]
    rig.advance(on("Tue 06:30"))
    [item] = ok(site.admin.get("/calendar?date=2027-06-08"))["items"]
    assert item["reason"] == f"waiting for a change in {ORDERS}; the {counted}"


def test_an_edit_of_the_schedule_credits_pending_changes_anew(week):
    week("Mon 07:10", "Mon 23:00")
    rig = week.rig
    rig.do(edit.edit, 1, {"schedule_interval": "0 5 * * *"})
    rig.advance(on("Tue 05:30"))
    assert rig.dates()[1:] == [at(on("Tue 05:00"))]


def test_files_count_from_their_marker(shop, project, rig_at):
    when = {"file_arrival": {"url": "landing", "marker": "_SUCCESS"}}
    project.triggers("gold", schedule("t", "0 6 * * *", when=when, deadline="2h", at_deadline="skip"))
    rig = rig_at(on("Mon 05:00"))
    for time, path in (("Mon 11:00", "a.csv"), ("Tue 07:00", "_SUCCESS")):
        rig.advance(on(time))
        project.write(f"landing/{path}", "x")
        rig.poll()
    assert rig.dates() == [at(on("Tue 06:00"))]


def test_a_change_during_downtime_goes_by_when_it_was_made(project, rig_at):
    """The commit is made now, an hour after a slot, and is first seen 20 hours later."""
    now = datetime.now(UTC)
    slot = (now - timedelta(hours=1)).replace(second=0, microsecond=0)
    project.settings(catalog={"tables": {ORDERS: {"location": "lake"}}}, watch=NO_POLLS)
    project.pipeline("gold")
    when = {"table_update": ORDERS}
    project.triggers(
        "gold", schedule("t", f"{slot:%M %H} * * *", when=when, deadline="10m", at_deadline="skip")
    )
    table = Delta(project.root / "lake")
    table.append(1)
    rig = rig_at(f"{slot - timedelta(hours=1):%F %T}")
    rig.finish_all()
    rig.advance(timedelta(minutes=90))
    before = rig.dates()
    table.append(2)
    rig.restart(f"{now + timedelta(hours=20):%F %T}")
    rig.advance(timedelta(hours=3, minutes=5))
    assert rig.dates() == before
    assert "counted for the slot of " + f"{slot:%a %F %H:%M}" in rig.shown("t").waiting_for


@pytest.mark.parametrize("keys", [{}, {"on_late_data": "rerun"}, {"fresh_within": "13h30m"}])
def test_the_simulation_agrees(week, shop, project, rig_at, keys):
    times = "Mon 07:10", "Mon 11:15", "Tue 11:15", "Wed 07:10", "Wed 17:00", "Thu 23:00", "Sat 07:00"
    project.triggers("gold", schedule("t", "0 6 * * *", when={"table_update": ORDERS}, **BY_EIGHT, **keys))
    rig = rig_at(on("Mon 05:00"))
    request = {"start_datetime": on("Mon 05:00"), "end_datetime": on("Sun 00:00")}
    events = [{"at": on(time), "table": ORDERS} for time in times]
    simulated = ok(Site(rig).admin.post("/simulations", json=request | {"events": events}))["items"]
    for time in times:
        rig.advance(on(time))
        rig.finish_all()
        shop.add_row(rig)
        rig.finish_all()
    starts = [each for each in simulated if each["outcome"] == "fired"]
    assert [tuple(map(datetime.fromisoformat, (each["at"], each["execution_date"]))) for each in starts] == [
        (run.created_at, run.execution_date) for run in rig.runs()
    ]


def test_a_simulation_knows_when_input_usually_comes(week):
    week("Mon 17:00", "Tue 17:00", since="Mon 12:00", until="Wed 07:00")
    request = {"start_datetime": on("Thu 00:00"), "end_datetime": on("Sat 00:00")}
    request["events"] = [{"at": on("Thu 17:00"), "table": ORDERS}]
    simulated = ok(Site(week.rig).admin.post("/simulations", json=request))["items"]
    assert [each["at"] for each in simulated if each["outcome"] == "fired"] == [
        at(on("Fri 06:00")).isoformat()
    ]


def test_a_slot_goes_on_waiting_if_its_folder_is_back_before_the_watcher_has_noticed(week, shop, tmp_path):
    week("Mon 07:10", until="Tue 06:30", settings={"catch_up": "none"})
    rig, home = week.rig, shop.project.root / "pipelines/gold"
    shop.project.pipeline("other")
    for old, new in ((home, tmp_path / "away"), (tmp_path / "away", home)):
        old.rename(new)
        for _ in range(3):
            rig.reader.step(rig.now)
    rig.settle()
    shop.add_row(rig)
    assert rig.dates()[1:] == [at(on("Tue 06:00"))]
