"""An entry of triggers.yaml gets another name, or is away for a while."""

import shutil

import pytest

from tests.renames.steps import EVERY_SLOT, call, files_handed, hours, identities, renames_in_audit, watching
from tests.support.project import schedule, webhook
from tests.support.rig import at
from tests.support.site import Site, ok
from tocsin.core.trigger_changes import delete_pruned
from tocsin.model.errors import NotFoundError
from tocsin.operations.triggers import edit


@pytest.fixture(autouse=True)
def _etl(project):
    project.pipeline("etl")
    project.write("landing/baseline.csv", "x")


def test_entries_that_differ_only_in_name_are_the_same_triggers(project, rig_at):
    def write(suffix):
        hourly = schedule(f"hourly{suffix}", "@hourly", settings=EVERY_SLOT)
        project.triggers("etl", webhook(f"hook{suffix}"), watching(f"files{suffix}"), hourly, prune=True)

    write("")
    rig = rig_at("09:30")
    before = identities(rig)
    write("2")
    project.write("landing/a.csv", "x")
    rig.restart("11:30")

    assert identities(rig) == {f"{label}2": each for label, each in before.items()}
    assert (files_handed(rig), hours(rig, "hourly2"), rig.alerts()) == (["a.csv"], [10, 11], [])
    assert ("trigger", "hook", "hook2") in renames_in_audit(rig)


def test_two_alike_are_not_guessed_at_and_renamed_from_settles_them_later(project, rig_at):
    project.triggers("etl", webhook("a"), webhook("b"))
    rig = rig_at()
    a, b = rig.triggers()
    project.triggers("etl", webhook("c"), webhook("d"))
    rig.sync()
    assert renames_in_audit(rig) == []
    assert "a rename to 'c' or 'd'. If it is one, add `renamed_from: a`" in rig.decisions("a")[-1].reason
    assert [each.trigger_id for each in rig.alerts()] == [a.id, b.id]

    project.triggers("etl", webhook("c", renamed_from="b"), webhook("d", renamed_from="a"))
    rig.restart("12:00")
    assert (call(rig, a).trigger_name, call(rig, b).trigger_name, len(rig.triggers())) == ("d", "c", 2)


def test_a_declared_rename_goes_back_with_a_rollback_and_counts_once(project, rig_at):
    old, new = webhook("old"), webhook("new", renamed_from="old", description="edited")
    project.triggers("etl", old)
    rig = rig_at()
    [identity] = identities(rig).values()
    for entry in (new, old, new):
        project.triggers("etl", entry)
        rig.sync()
        assert identities(rig) == {f"etl/{entry['name']}": identity}

    for entries in ([new, old], [new]):
        project.triggers("etl", *entries)
        rig.sync()
    assert (identities(rig)["etl/new"], rig.trigger("old").flag) == (identity, "not in file")


@pytest.mark.parametrize(("status", "wait"), [("inactive", "09:00"), ("active", "09:02")])
def test_a_url_that_was_closed_does_not_come_to_life_in_a_new_webhook(project, rig_at, status, wait):
    project.triggers("etl", webhook("closed", status=status))
    rig = rig_at("09:00")
    project.triggers("etl")
    rig.sync()
    rig.advance(wait)
    project.triggers("etl", webhook("fresh"))
    rig.sync()
    assert rig.trigger("fresh").token != rig.trigger("closed").token


@pytest.mark.usefixtures("on_each_database")
@pytest.mark.parametrize(
    ("how", "on_each_database"),
    [("no entries", "sqlite"), ("cut after prune", "postgres"), ("no folder", "sqlite")],
    indirect=["on_each_database"],
)
def test_a_trigger_that_was_removed_comes_back_whole(project, rig_at, tmp_path, how):
    hourly = schedule("hourly", "@hourly", settings=EVERY_SLOT)
    after = {"name": "after", "run_after": "neighbour"}
    project.triggers("etl", webhook(), watching(wait_after_last_change_seconds=600), hourly, after)
    project.pipeline("neighbour", description="It polls the same folder meanwhile.")
    project.triggers("neighbour", watching("theirs"))
    folder = project.root / "pipelines/etl"
    shutil.copytree(folder, tmp_path / "whole")
    rig = rig_at("09:30")
    project.write("landing/pending.csv", "x")
    rig.poll()
    before, hook, sender = identities(rig), rig.trigger("hook"), Site(rig).client()
    url = f"http://tocsin.test/api/pipeline_schedules/{hook.id}/pipeline_runs/{hook.token}"

    if how == "no folder":
        shutil.rmtree(folder)
    else:
        project.write("pipelines/etl/triggers.yaml", "prune: true\n" if "prune" in how else "triggers: []\n")
    rig.sync()
    answer = sender.post(url)
    assert (answer.status_code, answer.headers["Retry-After"]) == (503, "5")
    project.write("landing/meanwhile.csv", "x")
    rig.poll()
    rig.finish_all()
    rig.now = at("11:30")
    rig.settle()
    assert sender.post(url).status_code == (404 if "prune" in how else 409)
    assert not delete_pruned(rig.context, at("2027-06-08 09:00"))

    shutil.copytree(tmp_path / "whole", folder, dirs_exist_ok=True)
    rig.sync()

    assert (identities(rig), hours(rig, "hourly"), sender.post(url).status_code) == (before, [10, 11], 200)
    [files], [after] = (rig.runs(trigger_id=rig.trigger(name).id) for name in ("files", "after"))
    assert [each["path"] for each in rig.run(files.id).event["files"]] == ["meanwhile.csv", "pending.csv"]
    assert len(rig.run(after.id).event["runs"]) == 2


@pytest.mark.usefixtures("on_each_database")
def test_a_pruned_trigger_is_hidden_at_once_and_deleted_after_a_week(project, rig_at):
    project.triggers("etl", webhook("hook"), watching("taken"))
    rig = rig_at()
    hook, taken = rig.triggers()
    project.triggers("etl", prune=True)
    rig.sync()
    assert rig.triggers() == []
    with pytest.raises(NotFoundError):
        rig.do(edit.rotate_token, hook.id)
    assert rig.do(edit.create, "etl", webhook("taken")).id != taken.id

    assert delete_pruned(rig.context, at("2027-06-08 09:01"))
    project.triggers("etl", webhook("hook"))
    rig.sync()
    assert rig.trigger("hook").id != hook.id


def test_an_event_that_comes_just_after_its_trigger_went_runs_once_that_is_back(project, rig_at):
    entry = webhook(schedule_type="event", event_matchers=[{"pattern": {"source": ["shop"]}}])
    project.triggers("etl", entry)
    rig = rig_at()
    project.triggers("etl", prune=True)
    rig.sync()
    ok(Site(rig).admin.post("http://tocsin.test/api/events", json={"source": "shop"}))
    assert rig.runs() == []
    project.triggers("etl", entry)
    rig.sync()
    assert rig.run(1).event == {"source": "shop"}


def test_a_file_that_is_empty_for_seconds_refuses_no_request_and_loses_no_slot(project, rig_at):
    entries = webhook(), schedule("often", "* * * * * *", settings=EVERY_SLOT)
    project.triggers("etl", *entries)
    rig = rig_at("09:00")
    project.write("pipelines/etl/triggers.yaml", "")
    for second in range(1, 8):
        rig.now = at(f"09:00:0{second}")
        rig.sync()
        rig.call()
    project.triggers("etl", *entries)
    rig.sync()
    assert [date.second for date in rig.dates(trigger_id=2)] == list(range(1, 8))
