"""File triggers on real folders, with the clock in the test's hands."""

import os
from datetime import timedelta
from itertools import pairwise

import pytest

from tests.support.project import schedule
from tests.support.rig import at
from tocsin.model.errors import InvalidError
from tocsin.model.requests import RetryRequest
from tocsin.operations import runs
from tocsin.operations.triggers import edit, enable

RESCAN = timedelta(seconds=60)


def watching(name="files", url="landing", **keys):
    settings = keys.pop("settings", {})
    return {"name": name, "file_arrival": {"url": url} | keys, "settings": settings}


@pytest.fixture
def landing(project):
    project.pipeline("load")
    (project.root / "landing").mkdir()
    return project.root / "landing"


def drop(rig, *paths, content="x"):
    """Write files, and have them looked at now, as their events will sooner or later."""
    for path in paths:
        rig.project.write(f"landing/{path}", content)
    rig.poll()


def handed(rig, **wanted):
    return [[file["path"] for file in rig.run(run.id).event["files"]] for run in rig.runs(**wanted)]


def test_what_is_there_at_first_is_the_baseline_and_a_new_file_is_handed_to_one_run(project, landing, rig_at):
    project.write("landing/old.csv", "x")
    project.triggers("load", watching())
    rig = rig_at()
    assert rig.shown("files").waiting_for == "waiting for new files in landing"

    drop(rig, "2027/new.csv", content="12345")
    rig.finish_all()
    rig.advance(3 * RESCAN)
    rig.restart()

    [run] = rig.runs()
    [file] = rig.run(run.id).event["files"]
    assert run.origin == "file_arrival"
    assert (file["path"], file["url"], file["size"]) == ("2027/new.csv", str(landing / "2027/new.csv"), 5)
    assert [(each.outcome, each.reason, each.run_id) for each in rig.decisions("files")] == [
        ("fired", "1 file arrived", 1)
    ]


def test_a_file_that_grows_fires_once_it_has_been_quiet_with_its_final_size(project, landing, rig_at):
    project.triggers("load", watching(wait_after_last_change_seconds=120))
    rig = rig_at("10:00")
    for minute in range(6):
        rig.advance(f"10:0{minute}")
        drop(rig, "big.csv", content="x" * minute)

    assert rig.shown("files").next_at == at("10:07")
    assert (rig.shown("files").waiting_for, rig.shown("files").pending_files) == (
        "waiting for 2 min without a change",
        1,
    )
    rig.advance("10:30")

    assert rig.dates() == [at("10:07")]
    assert [file["size"] for file in rig.run(1).event["files"]] == [5]


def test_steady_arrivals_are_bounded_by_the_longest_wait(project, landing, rig_at):
    project.triggers("load", watching(wait_after_last_change_seconds=120, max_wait_seconds=210))
    rig = rig_at("10:00")
    for minute in range(5):
        rig.advance(f"10:0{minute}")
        drop(rig, f"{minute}.csv")

    assert rig.dates() == [at("10:03:30")]
    assert handed(rig) == [["0.csv", "1.csv", "2.csv", "3.csv"]]


def test_the_cooldown_counts_from_the_end_of_the_previous_run(project, landing, rig_at):
    project.triggers("load", watching(min_time_between_triggers_seconds=300))
    rig = rig_at("10:00")
    drop(rig, "a.csv")
    rig.advance("10:02")
    rig.finish(1)
    drop(rig, "b.csv")
    rig.restart("10:03")
    drop(rig, "c.csv")

    rig.advance("10:10")

    assert rig.dates() == [at("10:00"), at("10:07")]
    assert handed(rig) == [["a.csv"], ["b.csv", "c.csv"]]


def test_temporary_and_marker_files_are_left_out_and_that_is_recorded(project, landing, rig_at):
    project.triggers("load", watching())
    rig = rig_at()
    drop(rig, "a.csv.part", "_SUCCESS")
    assert rig.runs() == []
    assert [(each.outcome, each.count) for each in rig.decisions("files")] == [("skipped", 2)]

    (landing / "a.csv.part").rename(landing / "a.csv")
    rig.poll()

    assert handed(rig) == [["a.csv"]]


def test_an_overwrite_fires_unless_on_change_is_off(project, landing, rig_at):
    project.write("landing/rates.csv", "old")
    project.triggers("load", watching("new only", on_change=False), watching("changes"))
    rig = rig_at()

    drop(rig, "rates.csv", content="newer")
    rig.finish_all()
    rig.advance(2 * RESCAN)

    assert [run.trigger_name for run in rig.runs()] == ["changes"]
    assert [each.reason for each in rig.decisions("new only")] == [
        "files were overwritten, and on_change is off"
    ]
    assert rig.context.meter.read([])["load"].decisions == {"fired": 1, "skipped": 1}


def test_a_file_with_last_years_time_is_new_all_the_same(project, landing, rig_at):
    project.triggers("load", watching())
    rig = rig_at()
    os.utime(project.write("landing/sub/old.csv", "x"), (1_700_000_000, 1_700_000_000))
    rig.poll()

    assert [(file["path"], file["modified_at"]) for file in rig.run(1).event["files"]] == [
        ("sub/old.csv", "2023-11-14T22:13:20+00:00")
    ]


def test_files_that_come_during_a_run_wait_for_one_more_run_and_are_never_skipped(project, landing, rig_at):
    project.triggers("load", watching(settings={"skip_if_previous_running": True}))
    rig = rig_at("10:00")
    drop(rig, "first.csv")
    for minute in (2, 3, 4):
        rig.advance(f"10:0{minute}")
        drop(rig, f"{minute}.csv")
    assert rig.shown("files").waiting_for == "changes wait for the end of run 1"
    rig.advance("10:10")

    rig.finish_all()

    assert handed(rig) == [["first.csv"], ["2.csv", "3.csv", "4.csv"]]
    assert [each.outcome for each in rig.decisions("files")] == ["fired", "waiting", "fired"]


@pytest.mark.parametrize("has_neighbour", [False, True])
def test_files_that_come_during_a_pause_fire_once_together(project, landing, rig_at, has_neighbour):
    project.triggers("load", watching(), *[watching("neighbour")] * has_neighbour)
    rig = rig_at()
    trigger_id = rig.trigger("files").id
    rig.do(edit.edit, trigger_id, {"status": "inactive"})
    drop(rig, "a.csv")
    drop(rig, "b.csv")
    assert handed(rig, trigger_id=trigger_id) == []

    rig.do(edit.edit, trigger_id, {"status": "active"})

    assert handed(rig, trigger_id=trigger_id) == [["a.csv", "b.csv"]]


def test_files_from_before_and_during_downtime_fire_once_together(project, landing, rig_at):
    project.triggers("load", watching(wait_after_last_change_seconds=30))
    rig = rig_at("10:00")
    drop(rig, "before.csv")
    rig.close()
    project.write("landing/during.csv", "x")

    rig.restart("11:00")
    rig.advance("11:05")

    assert handed(rig) == [["before.csv", "during.csv"]]


def test_a_hold_keeps_files_until_the_release(project, landing, rig_at):
    project.triggers("load", watching())
    rig = rig_at()
    rig.do(enable.set_hold, True)
    drop(rig, "a.csv")
    rig.advance(RESCAN)
    assert "on hold" in rig.shown("files").waiting_for

    rig.do(enable.set_hold, False)

    assert handed(rig) == [["a.csv"]]


def test_a_marker_releases_the_files_in_its_folder_and_below(project, landing, rig_at):
    project.triggers("load", watching(marker="_SUCCESS"))
    rig = rig_at()
    drop(rig, "day=1/a.csv", "day=1/deep/b.csv", "day=10/c.csv", "day=1.csv")
    assert rig.shown("files").waiting_for == "waiting for the marker _SUCCESS in landing"

    drop(rig, "day=1/_SUCCESS", content="")
    rig.finish_all()
    drop(rig, "_SUCCESS", content="")

    assert handed(rig) == [["day=1/a.csv", "day=1/deep/b.csv"], ["day=1.csv", "day=10/c.csv"]]


def test_taking_the_marker_out_of_the_definition_releases_what_waited_for_it(project, landing, rig_at):
    project.triggers("load", watching(marker="DONE"))
    rig = rig_at()
    drop(rig, "a.csv")

    project.triggers("load", watching())
    rig.sync()

    assert handed(rig) == [["a.csv"]]


def test_a_batch_larger_than_a_run_may_hold_goes_on_in_the_next(project, landing, rig_at):
    project.triggers("load", watching(max_files_per_run=2, wait_after_last_change_seconds=5))
    rig = rig_at()
    drop(rig, *"abcde")
    rig.advance(timedelta(seconds=5))

    rig.finish_all()

    assert handed(rig) == [["a", "b"], ["c", "d"], ["e"]]


def test_a_retry_gets_the_same_files_and_no_other_run_does(project, landing, rig_at):
    project.triggers("load", watching())
    rig = rig_at()
    drop(rig, "a.csv")
    given = rig.job(1)["built_ins"]["event"]
    rig.finish(1, error="bad row")
    drop(rig, "b.csv")
    rig.finish(2)

    rig.do(runs.retry, 1, RetryRequest())

    assert rig.job(1)["built_ins"]["event"] == given
    assert handed(rig) == [["a.csv"], ["b.csv"]]


def test_a_file_that_goes_before_its_run_is_not_handed_over(project, landing, rig_at):
    project.triggers("load", watching(wait_after_last_change_seconds=30))
    rig = rig_at()
    drop(rig, "a.csv", "b.csv")
    (landing / "a.csv").unlink()
    rig.poll()

    rig.advance(RESCAN)

    assert handed(rig) == [["b.csv"]]


def test_a_file_that_is_moved_away_and_delivered_again_is_new(project, landing, rig_at):
    project.triggers("load", watching())
    rig = rig_at()
    drop(rig, "daily.csv")
    rig.finish_all()
    (landing / "daily.csv").unlink()
    rig.poll()

    drop(rig, "daily.csv", content="another day")

    assert handed(rig) == [["daily.csv"], ["daily.csv"]]


@pytest.mark.parametrize("leaves_an_empty_folder", [False, True])
def test_after_a_folder_was_away_only_what_is_new_fires(project, landing, rig_at, leaves_an_empty_folder):
    project.write("landing/old.csv", "x")
    project.triggers("load", watching())
    rig = rig_at()
    away = landing.rename(project.root / "away")
    if leaves_an_empty_folder:
        landing.mkdir()
    rig.advance(3 * RESCAN)
    rig.restart()
    rig.advance(3 * RESCAN)
    assert bool(rig.shown("files").error) != leaves_an_empty_folder
    assert [alert.kind for alert in rig.alerts()] == ["trigger_error"] * (not leaves_an_empty_folder)

    (away / "new.csv").write_text("x")
    away.replace(landing)
    rig.advance(2 * RESCAN)

    assert handed(rig) == [["new.csv"]]
    assert rig.shown("files").error is None


def test_a_hung_listing_is_an_error_of_that_trigger_alone(project, landing, rig_at):
    project.write("landing/old.csv", "x")
    project.triggers("load", watching(), schedule("punctual", "*/5 * * * *"))
    rig = rig_at("09:59")
    hung = []
    rig.spawn = hung.append
    project.write("landing/new.csv", "x")

    rig.advance("10:20")

    assert len(hung) == 1
    assert rig.shown("files").error == f"{landing} gave no answer for 60 s"
    assert [alert.kind for alert in rig.alerts()] == ["trigger_error"]
    assert rig.dates() == [at(f"10:{minute:02}") for minute in range(0, 21, 5)]

    del rig.spawn
    hung[0]()
    rig.advance(2 * RESCAN)

    assert handed(rig, origin="file_arrival") == [["new.csv"]]
    assert rig.shown("files").error is None
    assert len(rig.alerts()) == 1


def test_triggers_on_one_location_share_each_look_and_each_get_the_file(project, landing, rig_at):
    spellings = ["landing", "landing/", str(landing), f"file://{landing}", "/Volumes/main/raw/landing/"]
    project.settings(catalog={"volumes": {"main.raw.landing": "landing"}})
    project.triggers("load", *[watching(f"t{number}", url) for number, url in enumerate(spellings)])
    rig = rig_at()
    looks = []
    rig.spawn = lambda look: looks.append(look())
    rig.advance(RESCAN)
    assert len(looks) == 1

    drop(rig, "a.csv")

    assert handed(rig) == [["a.csv"]] * len(spellings)


def test_a_trigger_that_joins_a_watched_location_starts_from_its_own_baseline(project, landing, rig_at):
    project.triggers("load", watching("first"))
    rig = rig_at()
    drop(rig, "a.csv")
    project.write("landing/b.csv", "x")
    late = rig.do(edit.create, "load", watching("late"))

    drop(rig, "c.csv")

    assert handed(rig, trigger_id=late.id) == [["c.csv"]]


def test_moving_a_trigger_keeps_what_had_arrived_and_takes_a_new_baseline(project, landing, rig_at):
    project.write("elsewhere/old.csv", "x")
    project.triggers("load", watching(wait_after_last_change_seconds=30))
    rig = rig_at()
    drop(rig, "a.csv")

    project.triggers("load", watching(url="elsewhere", wait_after_last_change_seconds=30))
    rig.sync()
    drop(rig, "unwatched.csv", "../elsewhere/b.csv")
    rig.advance(RESCAN)

    assert sorted(file["url"] for file in rig.run(1).event["files"]) == [
        str(project.root / "elsewhere/b.csv"),
        str(landing / "a.csv"),
    ]


def test_any_file_name_reaches_the_run_as_it_is(project, landing, rig_at):
    names = ["a b.csv", "a#1.csv", "line\nbreak.csv", "заказы.csv", "100%.csv", os.fsdecode(b"caf\xe9.csv")]
    project.triggers("load", watching(wait_after_last_change_seconds=1))
    rig = rig_at()
    drop(rig, *names)
    rig.restart()
    rig.advance(RESCAN)

    files = rig.job(1)["built_ins"]["event"]["files"]

    assert sorted(file["path"] for file in files) == sorted(names)
    assert all(os.path.exists(file["url"]) for file in files)
    assert "caf?.csv" in rig.run(1).model_dump_json()


def test_a_trigger_that_feeds_itself_alerts_once_and_backs_off_without_losing_a_file(
    project, landing, rig_at
):
    project.settings(watch={"max_firings_per_minute": 5})
    project.triggers("load", watching())
    rig = rig_at("10:00")
    drop(rig, "0.csv")
    while rig.now < at("10:05"):
        if rig.executing:
            drop(rig, f"{len(rig.runs())}.csv")
            rig.finish(*rig.executing[0])
        rig.advance(timedelta(seconds=1))

    dates = rig.dates()
    assert [round((later - earlier).total_seconds()) for earlier, later in pairwise(dates[5:])] == [
        2,
        4,
        8,
        16,
        32,
        60,
        60,
        60,
    ]
    assert handed(rig) == [[f"{number}.csv"] for number in range(len(dates))]
    assert [alert.title for alert in rig.alerts()] == ["load: trigger 'files' fires too often"]

    rig.advance("10:10")
    rig.finish_all()
    rig.advance("10:20")
    for name in ("calm.csv", "again.csv"):
        drop(rig, name)
        rig.finish_all()
    assert rig.dates()[-2:] == [at("10:20")] * 2


@pytest.mark.parametrize(
    ("keys", "field"),
    [
        ({"url": "landing/*.csv"}, "file_arrival.url"),
        ({"url": "ftp://host/x"}, "file_arrival.url"),
        ({"url": "s3://key:hunter2@bucket/x"}, "file_arrival.url"),
        ({"wait_after_last_change_seconds": -1}, "file_arrival.wait_after_last_change_seconds"),
        ({"marker": "x/_SUCCESS"}, "file_arrival.marker"),
        ({"on_chang": True}, "file_arrival.on_chang"),
    ],
)
def test_a_wrong_definition_is_refused_by_field(project, landing, rig_at, keys, field):
    rig = rig_at()

    with pytest.raises(InvalidError) as refusal:
        rig.do(edit.create, "load", watching(**keys))

    assert [fault.field for fault in refusal.value.faults] == [field]
    assert "hunter2" not in str(refusal.value)
    assert rig.triggers() == []
