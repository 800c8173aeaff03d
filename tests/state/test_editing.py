"""The routes of the state, and `tocsin state`."""

import pytest

from tests.support.commands import data, tocsin
from tests.support.project import command
from tests.support.scripted_state import stored, write
from tests.support.site import Site, items, ok, refusal
from tocsin.runner import masking

STATE = "/pipelines/etl/state"


@pytest.fixture
def rig(project, rig_at):
    project.pipeline("etl")
    return rig_at()


def test_an_edit_is_checked_and_audited(rig):
    site = Site(rig)
    ada = site.user("ada", {"etl": "CAN_MANAGE"})
    write(rig, rig.start_run("etl"), since=1, nothing=None)
    running = rig.start_run("etl")
    before = ok(ada.get(STATE))
    assert [(each["key"], each["cleared"], each["run_id"]) for each in before["entries"]] == [
        ("nothing", False, 1),
        ("since", False, 1),
    ]
    edit = {"set": {"since": 2}, "clear_all": True, "if_unchanged": {"since": before["entries"][1]["id"]}}
    assert ok(ada.patch(STATE, json=edit))["running"] == [running]

    assert refusal(ada.patch(STATE, json=edit)) == (
        409,
        "'since' has been changed by 'ada' since it was read",
    )
    for wrong in (
        {"set": {"": 1}},
        {"set": {"a": "x" * 70_000}},
        {"set": {"a": 1}, "clear": ["a"]},
        {"sett": {}},
    ):
        assert refusal(ada.patch(STATE, json=wrong))[0] == 400
    assert refusal(site.admin.patch("/pipelines/elt/state", json={"set": {"a": 1}}))[0] == 404
    assert stored(rig) == {"since": 2}
    audited = {
        (each["actor"], each["action"], each["name"]) for each in items(site.admin, "/audit", subject="state")
    }
    assert audited == {("ada", "set", "since"), ("ada", "cleared", "nothing")}
    assert [each["value"] for each in items(ada, f"{STATE}/history", key="since")] == [2, 1]


def test_a_viewer_reads_no_secret_even_from_a_server_that_has_forgotten_it(project, rig_at, monkeypatch):
    project.pipeline("etl", command("only", "true"), command("last", "true", ["only"]))
    rig = rig_at()
    masking.known.add(["k3y-of-the-crm"])
    values = {
        "next": "page?k=k3y-of-the-crm",
        "refresh_token": "t0ken",
        "dsn": "postgres://u:pa55@db/x",
        "since": 7,
    }
    write(rig, rig.start_run("etl"), **values)
    monkeypatch.setattr(masking, "known", masking.Mask())
    rig.restart()
    rig.finish_all()
    monkeypatch.setattr(masking, "known", masking.Mask())
    site = Site(rig)
    viewer = site.user("vi", {"etl": "CAN_VIEW"})

    for path in (STATE, f"{STATE}/history", "/runs/1"):
        assert not any(each in viewer.get(path).text for each in ("k3y", "t0ken", "pa55"))
    assert ok(viewer.get(STATE))["entries"][-1]["value"] == 7
    assert {each["key"]: each["value"] for each in ok(site.admin.get(STATE))["entries"]} == values


def test_the_command_shows_sets_and_clears(project, rig):
    def state(*words):
        return tocsin(project.root, "state", *words)

    write(rig, rig.start_run("etl"), since="2027-05-01")
    said = state("set", "etl", "since=2027-01-01", "n:=[1]")[1]
    assert said.splitlines() == [
        'Set since to "2027-01-01". It was "2027-05-01", from run 1.',
        "Set n to [1].",
    ]
    assert state("get", "etl", "since")[1] == "2027-01-01\n"
    assert state("etl")[1].splitlines()[1].split()[:2] == ["n", "[1]"]
    assert state("clear", "etl", "sinse")[::2] == (
        2,
        "error: the state of 'etl' has no key 'sinse'; did you mean 'since'?\n",
    )
    assert (state("clear", "etl")[0], stored(rig)) == (0, {})
    changes = data(project.root, "state", "history", "etl", "since")
    assert [(each["cleared"], each["actor"]) for each in changes] == [
        (True, "admin"),
        (False, "admin"),
        (False, None),
    ]
