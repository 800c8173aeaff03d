"""Combined conditions, deadlines, silence and run-after, on the real services with a handed-in clock."""

from datetime import timedelta
from functools import reduce

import pytest

from tests.support.commands import printed
from tests.support.project import schedule
from tests.support.rig import at
from tests.support.site import Site, ok
from tocsin.engine.pruner import Pruner
from tocsin.operations import runs
from tocsin.operations.triggers import edit, enable
from tocsin.operations.validate.validation import validate
from tocsin.project.triggers import check_trigger
from tocsin.store.triggers import data_states

BOTH = {"all": [{"file_arrival": "a"}, {"file_arrival": "b"}]}


@pytest.fixture(autouse=True)
def folders(project):
    project.settings(watch={"rescan_seconds": 86400, "poll_seconds": 86400})
    for name in ("gold", "extract"):
        project.pipeline(name)
    for folder in "ab":
        project.write(f"{folder}/old.csv", "x")


def drop(rig, *paths):
    for path in paths:
        rig.project.write(path, "x")
    rig.poll()


def handed(rig):
    return [[file["path"] for file in rig.run(run.id).event["files"]] for run in rig.runs(pipeline="gold")]


def verdicts(rig):
    return [(each.outcome, each.reason) for each in rig.decisions("t") if each.outcome != "waiting"]


def morning(project, rig_at, **keys):
    project.triggers("gold", schedule("t", "0 6 * * *", when=BOTH, **keys))
    rig = rig_at("05:00")
    drop(rig, "a/1.csv")
    rig.advance("06:30")
    assert (rig.runs(), rig.shown("t").waiting_for) == ([], "waiting for new files in b")
    return rig


def test_a_slot_waits_for_its_data_and_why_says_so(project, rig_at):
    rig = morning(project, rig_at, deadline="10:00", at_deadline="run", timezone="Etc/UTC")
    site = Site(rig)
    why = ok(site.admin.get("/triggers/1/why"))
    assert [why["answer"], *why["details"], why["next"]] == [
        "The slot of Tue 2027-06-01 06:00 UTC is open: waiting for new files in b.",
        "It already has new files in a.",
        "It fires as soon as its conditions are met. "
        "Otherwise it runs anyway at Tue 2027-06-01 10:00 UTC, in 3 h 30 min.",
    ]
    [item] = ok(site.admin.get("/calendar?date=2027-06-01"))["items"]
    assert (item["status"], item["reason"]) == ("waiting", "waiting for new files in b")
    drop(rig, "b/2.csv")
    rig.advance("11:00")
    assert (rig.dates(), handed(rig)) == ([at("06:00")], [["1.csv", "2.csv"]])
    assert rig.run(1).event["conditions_met"]
    assert ok(site.admin.get("/triggers/1/why?at=2027-06-01 06:00"))["details"] == [
        "The reason: 2 files arrived."
    ]


@pytest.mark.parametrize(
    ("action", "files", "alerts"),
    [
        ("run", [["1.csv"]], 0),
        (["alert", "run"], [["1.csv"]], 1),
        ("skip", [], 0),
        (None, [["1.csv", "2.csv"]], 1),
    ],
)
def test_at_the_deadline(project, rig_at, action, files, alerts):
    rig = morning(project, rig_at, deadline="2h", at_deadline=action)
    rig.advance("08:00")
    rig.restart("08:30")
    drop(rig, "b/2.csv")
    assert (handed(rig), len(verdicts(rig))) == (files, 1)
    assert [each.kind for each in rig.alerts()] == ["deadline"] * alerts
    if files == [["1.csv"]]:
        assert [(each["name"], each["met"]) for each in rig.run(1).event["conditions"]] == [
            ("a", True),
            ("b", False),
        ]


def test_the_next_slot_ends_a_wait_and_is_told_of_what_came_but_needs_its_own(project, rig_at):
    rig = morning(project, rig_at)
    rig.advance("2027-06-02 07:00")
    drop(rig, "b/2.csv")
    assert rig.shown("t").waiting_for == (
        "waiting for new files in a; "
        "the file in a at Tue 2027-06-01 05:00 UTC counted for the slot of Tue 2027-06-01 06:00 UTC"
    )
    drop(rig, "a/3.csv")
    assert verdicts(rig) == [
        ("skipped", "the next slot came without new files in b"),
        ("fired", "3 files arrived"),
    ]
    assert rig.dates() == [at("2027-06-02 06:00")]


@pytest.mark.parametrize(
    ("back", "outcomes"), [("09:00", ["fired"]), ("2027-06-03 09:00", ["missed", "fired"])]
)
def test_after_downtime_the_first_look_comes_before_the_verdict(project, rig_at, back, outcomes):
    rig = morning(project, rig_at, deadline="08:00", at_deadline="skip")
    looks = []
    rig.spawn = looks.append
    project.write("a/3.csv", "x")
    project.write("b/2.csv", "x")
    rig.restart(back)
    rig.do(edit.edit, 1, {"description": "Nor does an edit hurry it."})
    with rig.context.db.write() as connection:
        data_states.make_due(connection, 1, rig.now)
    rig.scheduler.step(rig.now)
    assert verdicts(rig) == []
    while looks:
        looks.pop()()
        rig.settle()
    assert ([outcome for outcome, _ in verdicts(rig)], handed(rig)) == (
        outcomes,
        [["1.csv", "3.csv", "2.csv"]],
    )


@pytest.mark.parametrize(
    ("change", "outcome"),
    [({"status": "inactive"}, "missed"), ({"schedule_interval": "0 5 * * *"}, "missed"), (None, "skipped")],
)
def test_a_pause_an_edit_or_a_hold_decides_the_open_slot_and_loses_nothing(project, rig_at, change, outcome):
    rig = morning(project, rig_at)
    if change:
        rig.do(edit.edit, 1, change)
        rig.do(edit.edit, 1, {"status": "active"})
    else:
        rig.do(enable.set_hold, True)
        rig.do(enable.set_hold, False)
    drop(rig, "b/2.csv")
    rig.advance("2027-06-02 07:00")
    drop(rig, "a/3.csv", "b/4.csv")
    assert [outcome for outcome, _ in verdicts(rig)] == [outcome, "fired"]
    assert handed(rig) == [["1.csv", "3.csv", "2.csv", "4.csv"]]


def test_only_if_skips_at_once_and_one_silence_has_one_alert(project, rig_at):
    entry = schedule("t", "@hourly", only_if={"file_arrival": "a"}, alert_if_silent_for="90m")
    project.triggers("gold", entry)
    rig = rig_at("05:10")
    rig.advance("09:30")
    assert (rig.runs(), [each.created_at for each in rig.alerts()]) == ([], [at("06:40")])
    assert set(verdicts(rig)) == {("skipped", "it has not seen new files in a (only_if)")}
    drop(rig, "a/1.csv")
    rig.advance("12:00")
    assert rig.dates() == [at("10:00")]
    assert [(each.kind, each.created_at) for each in rig.alerts()][1:] == [("silence", at("11:00"))]


def test_two_conditions_on_one_folder_each_need_their_own_file(project, rig_at):
    parts = [{"file_arrival": {"url": "a", "include": f"{name}*"}} for name in ("orders", "customers")]
    project.triggers("gold", {"name": "t", "when": {"all": parts}})
    rig = rig_at("05:00")
    drop(rig, "a/orders1.csv", "a/orders2.csv")
    assert rig.shown("t").waiting_for == "waiting for new files in a (customers*)"
    drop(rig, "a/customers.csv")
    assert handed(rig) == [["orders1.csv", "orders2.csv", "customers.csv"]]
    assert verdicts(rig) == [("fired", "3 files arrived")]


def test_run_after_fires_by_outcome_shows_in_lineage_and_is_no_child(project, rig_at):
    outcomes = ("success", "failure", "end")
    project.triggers(
        "gold", *({"name": o, "run_after": {"pipelines": "extract", "outcome": o}} for o in outcomes)
    )
    rig = rig_at("05:00")
    rig.finish(rig.start_run("extract"))
    assert [(run.trigger_name, run.origin, run.parent_run_id) for run in rig.runs(pipeline="gold")] == [
        ("success", "run_after", None),
        ("end", "run_after", None),
    ]
    lineage = ok(Site(rig).admin.get("/runs/2/lineage"))
    assert (lineage["root_run_id"], lineage["edges"][0]["kind"]) == (1, "run_after")
    assert printed(project.root, "runs", "lineage", "1").splitlines() == [
        "run 1 of extract: completed",
        "└─ (run after) → run 2 of gold: running",
        "└─ (run after) → run 3 of gold: running",
        "Below run 1: 2 in all, 0 failed, 0 not started.",
    ]
    rig.finish_all()
    rig.finish(rig.start_run("extract"), error="it broke")
    rig.finish_all()
    rig.do(runs.cancel, rig.start_run("extract"))
    assert [run.trigger_name for run in rig.runs(pipeline="gold")][2:] == ["failure", "end", "end"]


def test_a_backfill_sets_nothing_off(project, rig_at):
    project.triggers("gold", {"name": "t", "run_after": "extract"})
    rig = rig_at("05:00")
    days = {"start_datetime": "2027-05-01", "end_datetime": "2027-05-02", "interval_type": "day"}
    ok(Site(rig).admin.post("/backfills", json=days | {"pipeline": "extract", "interval_units": 1}))
    rig.settle()
    rig.finish_all()
    assert {run.pipeline for run in rig.runs()} == {"extract"}


def test_an_edit_keeps_what_came_and_frees_a_slot_that_has_no_conditions_left(project, rig_at):
    rig = morning(project, rig_at)
    rig.do(edit.edit, 1, {"when": {"file_arrival": "a"}})
    assert handed(rig) == [["1.csv"]]
    rig.advance("2027-06-02 06:30")
    rig.do(edit.edit, 1, {"when": None})
    assert rig.dates() == [at("06:00"), at("2027-06-02 06:00")]
    for changes in ({"run_after": "extract"}, {"when": BOTH}):
        after = rig.do(edit.edit, 1, changes)
        assert after.definition.written().keys() == {"name", "status", *changes}


def test_retention_spares_a_failed_slot_that_holds_files(project, rig_at):
    project.triggers(
        "gold", schedule("t", "@hourly", when={"file_arrival": "a"}, deadline="1m", at_deadline="run")
    )
    project.settings(retention={"max_runs": 1, "delay_hours": 0}, watch={"rescan_seconds": 86400})
    rig = rig_at("05:30")
    drop(rig, "a/1.csv")
    for run_id in (1, 2, 3):
        rig.advance(f"0{5 + run_id}:05")
        rig.finish(run_id, error="it broke")
    pruner = Pruner(rig.context)
    for hours in range(1, 30):
        pruner.step(rig.now + timedelta(hours=hours))
    assert [run.id for run in rig.runs()] == [1, 3]


def test_a_cycle_is_reported_refused_and_stopped(project, rig_at):
    project.triggers("gold", {"name": "t", "run_after": "extract"})
    rig = rig_at("05:00")
    back = {"name": "back", "run_after": "gold"}
    refused = Site(rig).admin.post("/triggers", json=back | {"pipeline": "extract"})
    assert "extract -> gold -> extract" in refused.text
    project.triggers("extract", back)
    [problem] = validate(project.root, rig.now).problems
    assert "in a cycle" in problem.message
    assert problem.file.endswith("triggers.yaml")
    rig.sync()
    rig.start_run("extract")
    rig.finish_all()
    rig.advance(timedelta(minutes=1))
    assert [run.pipeline for run in rig.runs()] == ["extract", "gold"]
    assert ["a loop was stopped" in each.cause for each in rig.alerts()] == [True]


def test_a_viewer_learns_nothing_of_a_hidden_upstream(project, rig_at):
    project.triggers("gold", schedule("t", "0 6 * * *", when={"run_after": "extract"}, deadline="1m"))
    rig = rig_at("05:59")
    site = Site(rig)
    user = site.user("ann", {"gold": "CAN_MANAGE"})
    pages = ["/triggers", "/triggers/1/why", "/triggers/1/decisions", "/audit", "/alerts"]
    rig.advance("06:02")
    for page in [*pages, "/calendar?date=2027-06-01"]:
        assert "extract" in site.admin.get(page).text or page == "/audit", page
        assert "extract" not in str(ok(user.get(page))), page
    span = {"start_datetime": "2027-06-02", "end_datetime": "2027-06-03"}
    assert "extract" not in str(ok(user.post("/simulations", json=span)))
    rig.finish(rig.start_run("extract"))
    for page in [*pages, "/runs/2", "/runs/2/lineage"]:
        assert "extract" not in str(ok(user.get(page))), page
    refused = user.post("/triggers", json={"pipeline": "gold", "name": "spy", "run_after": "extract"})
    assert "no pipeline is named 'extract'" in refused.text


def test_validate_names_conditions_that_can_never_be_met(project):
    parts = [
        {"run_after": "extrct"},
        {"file_arrival": {"url": "a", "ignore": "*"}},
        {"table_update": "a.b.c"},
    ]
    project.triggers("gold", {"name": "t", "when": {"all": parts}})
    assert [each.message for each in validate(project.root, at("05:00")).problems] == [
        "There is no table a.b.c under catalog.tables in tocsin.yaml; add it",
        "can never be met: no pipeline is named 'extrct'; did you mean 'extract'?",
        "can never be met: ignore leaves out every file that it would take",
    ]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"when": {"all": []}}, "at least one condition"),
        ({"when": [{"run_after": "x"}]}, "all or any"),
        ({"when": {"run_after": "x", "file_arrival": "a"}}, "each with its dash"),
        ({"when": {"any": [{"run_after": "x"}] * 26}}, "more than 25"),
        ({"when": {"all": [{"all": [{"all": [{"all": [BOTH]}]}]}]}}, "at most 4 deep"),
        ({"when": reduce(lambda inner, _: {"any": [inner]}, range(900), BOTH)}, "at most 4 deep"),
        ({"when": {"file_arrival": {"url": "a", "max_wait_seconds": 5}}}, "directly under when"),
        ({"when": BOTH, "deadline": 1080}, "in quotes"),
        ({"when": BOTH, "at_deadline": ["run", "skip"]}, "both run and skip"),
        ({"only_if": BOTH, "deadline": "1h"}, "conditions under when"),
        ({"only_if": BOTH, "schedule_interval": None}, "needs a schedule"),
        ({"when": BOTH, "schedule_interval": "@once"}, "recurring"),
        ({"when": BOTH, "settings": {"landing_time_enabled": True}}, "start early and wait"),
        ({"alert_if_silent_for": "1h"}, "to watch"),
    ],
)
def test_bad_conditions_are_refused_with_their_cause(keys, cause):
    definition, faults = check_trigger(schedule("t", "@daily") | keys)
    assert definition is None
    assert cause in str(faults[0])
