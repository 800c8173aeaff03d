"""Fields for parameters, and what the forms do with variables, errors and drafts."""

import re

from playwright.sync_api import expect

from tests.browser.forms import enter, expect_fault, open_edit, open_new, saved
from tests.support.browsing import PASSWORD, check_accessibility, field, go, press
from tests.support.project import webhook
from tests.support.waiting import until

LONG_NAME = "a_very_long_name_" * 8
PARAMETERS = {
    "since": {"type": "string", "format": "date", "description": "The first day"},
    "region": {"enum": ["eu", "us"], "default": "eu"},
    "limit": {"anyOf": [{"type": "integer", "minimum": 1}, {"type": "null"}], "default": 10},
    "version": {"type": "string", "default": "3.9"},
    "full": {"type": "boolean", "default": True},
    "shops": {"type": "array", "items": {"type": "string", "maxLength": 5}, "default": []},
    "sizes": {"type": "array", "items": {"enum": [1, 2]}, "default": []},
    "until": {"type": ["string", "null"], "format": "date-time", "default": None},
    "window": {"type": "object", "properties": {"days": {"type": "integer"}}, "default": {}},
}
DEFAULTS = {name: schema["default"] for name, schema in PARAMETERS.items() if "default" in schema}
IN_PYTHON = """
from typing import Literal, Optional

import tocsin

@tocsin.block
def extract(region, limit):
    return [region, limit]

@tocsin.pipeline(schedule="0 6 1 1 *")
def coded(region: Literal["eu", "us"] = "eu", limit: Optional[int] = None):
    extract(region, limit)
"""


def fill(project):
    project.write("pipelines/coded.py", IN_PYTHON)
    project.pipeline("typed", parameters=PARAMETERS)
    project.triggers("typed", webhook())
    project.pipeline("plain")
    project.pipeline("long", variables={LONG_NAME: 1, "other": "a value of some length"})


def started(page, server):
    page.wait_for_url(re.compile(r"/runs/\d+$"))
    return server.get(f"/runs/{page.url.rpartition('/')[2]}")["variables"]


def test_run_now_has_a_field_for_each_parameter_with_its_error(page, server):
    go(page, "/pipelines/typed")
    expect(page.get_by_role("region", name="Variables")).to_contain_text("sinceRequiredThe first day.")
    press(page, "Run now")
    field(page, "limit").fill("0")
    enter(page, "shops", "too long")
    enter(page, "window", '{"days": "x"}')
    expect_fault(page, "since", "is required")
    expect(field(page, "since")).to_be_focused()
    expect_fault(page, "limit", "must be at least 1")
    expect_fault(page, "shops", r"\[0\]: must have a length of at most 5")
    expect_fault(page, "window", "days: must be a whole number")
    check_accessibility(page)

    press(page, "Cancel")
    expect(page.get_by_role("dialog")).to_have_count(0)
    press(page, "Run now")
    expect(field(page, "limit")).to_have_value("")
    expect(page.locator("[aria-invalid=true]")).to_have_count(0)
    field(page, "since").fill("2027-01-31")
    field(page, "region").select_option("us")
    press(page, "Set to null: limit")
    field(page, "full").uncheck()
    enter(page, "shops", "soho")
    field(page, "sizes").press("ArrowDown")
    page.get_by_role("option", name="2", exact=True).click()
    field(page, "until").fill("2027-02-01T06:30")
    enter(page, "version", "3.10")
    assert started(page, server) == {
        "since": "2027-01-31",
        "region": "us",
        "limit": None,
        "version": "3.10",
        "full": False,
        "shops": ["soho"],
        "sizes": [2],
        "until": "2027-02-01T06:30:00Z",
        "window": {},
    }


def test_run_once_asks_for_what_the_trigger_leaves_to_its_requests(page, server):
    go(page, "/pipelines/typed/triggers")
    page.get_by_role("row").filter(has_text="hook").get_by_role("button", name="Run@once").click()
    field(page, "since").fill("2027-01-31")
    enter(page, "limit", "5")
    assert started(page, server) == DEFAULTS | {"since": "2027-01-31", "limit": 5}


def test_the_trigger_form_saves_only_the_parameters_that_were_given(page, server):
    open_new(page, "typed", "nightly")
    field(page, "until").press_sequentially("07")
    press(page, "Create trigger")
    expect_fault(page, "since", "is required")
    expect(field(page, "since")).to_be_focused()
    expect_fault(page, "until", "is not complete")
    field(page, "until").fill("2027-02-01T06:30")
    field(page, "since").fill("2027-01-31")
    field(page, "version").fill("4")
    press(page, "Add variable")
    field(page, "Name of variable 1").press_sequentially("fullness")  # On the way it is a parameter's.
    field(page, "Value of variable 1").fill("2")
    trigger = saved(page, server)
    given = {"since": "2027-01-31", "until": "2027-02-01T06:30:00Z", "version": "4", "fullness": 2}
    assert trigger["definition"]["variables"] == given

    open_edit(page, trigger)
    expect(field(page, "version")).to_have_value("4")
    expect(field(page, "until")).to_have_value("2027-02-01T06:30")
    field(page, "version").fill("")
    del given["version"]
    assert saved(page, server, "Save changes")["definition"]["variables"] == given


def test_a_backfill_asks_for_its_parameters_before_it_can_start(page, server):
    go(page, "/backfills/new?pipeline=typed")
    field(page, "One run for each").select_option(label="Fixed interval")
    field(page, "From").fill("2024-01-01T00:00")
    field(page, "To").fill("2024-01-01T00:00")
    expect_fault(page, "since", "is required")
    expect(page.get_by_role("button", name="Start")).to_be_disabled()
    field(page, "since").fill("2027-01-31")
    press(page, "Start 1 run")
    page.wait_for_url(re.compile(r"/backfills/\d+$"))
    [run] = until(lambda: server.items("/runs", backfill_id=page.url.rpartition("/")[2]), "its run")
    assert server.get(f"/runs/{run['id']}")["variables"] == DEFAULTS | {"since": "2027-01-31"}


def test_any_trigger_takes_variables_as_typed_and_an_api_trigger_can_skip(page, server):
    open_new(page, "plain", "hook")
    page.get_by_role("radio", name="API").click()
    page.get_by_label("Skip run if").check()
    page.get_by_label("Save in code").check()
    typed = {"3.10": "3.10", "12e45": "12e45", "2.5": 2.5, "3.0": 3.0}
    for number, text in enumerate(typed, 1):
        press(page, "Add variable")
        field(page, f"Name of variable {number}").fill(f"v{number}")
        field(page, f"Value of variable {number}").fill(text)
    definition = saved(page, server)["definition"]
    assert list(definition["variables"].values()) == list(typed.values())
    assert definition["settings"] == {"skip_if_previous_running": True}
    assert re.search(r"""v1: ['"]3\.10['"]""", server.project.read("pipelines/plain/triggers.yaml"))


def test_patterns_that_are_typed_together_are_saved_apart(page, server):
    open_new(page, "plain", "files")
    page.get_by_role("radio", name="File arrival").click()
    field(page, "Location").fill("landing")
    enter(page, "Only files matching", "*.csv, *.json")
    enter(page, "Only files matching", "*.{tsv,txt} ")
    enter(page, "Ignore files matching", "a[,]b*; old *.csv")
    wanted = saved(page, server)["definition"]["file_arrival"]
    assert wanted["include"] == ["*.csv", "*.json", "*.tsv", "*.txt"]
    assert wanted["ignore"] == ["a[,]b*", "old *.csv"]


def test_a_long_name_leaves_the_values_their_room(page):
    go(page, "/pipelines/long")
    panel = page.get_by_role("region", name="Variables")
    assert panel.locator("dd").last.bounding_box()["width"] > panel.bounding_box()["width"] / 3


def test_a_draft_outlasts_a_lost_login_for_the_same_user_only(visits, server):
    def log_in_again(name):
        server.http.put("/users/ada/password", json={"password": PASSWORD}).raise_for_status()
        form = page.locator("form").filter(has_text="Log in to Tocsin")
        field(form, "Name").fill(name)
        expect(page.get_by_role("button", name="Save changes")).to_have_count(0)
        expect(page.get_by_role("dialog")).to_have_count(0)
        field(form, "Password").fill(PASSWORD)
        press(form, "Log in")
        expect(form).to_have_count(0)

    server.post("/users", name="bob", password=PASSWORD, admin=True)
    page, hook = visits.as_user("ada", admin=True), server.trigger("hook", pipeline="typed")
    open_edit(page, hook)
    field(page, "Description").fill("Typed before")
    log_in_again("ada")
    assert saved(page, server, "Save changes")["description"] == "Typed before"

    press(page, "Run once with options")
    field(page, "version").fill("ada's")
    log_in_again("ada")
    expect(field(page, "version")).to_have_value("ada's")
    log_in_again("bob")
    expect(page.get_by_role("button", name="bob: preferences")).to_be_visible()
    expect(field(page, "version")).to_have_count(0)


def test_a_pipeline_in_python_has_fields_and_offers_no_edit_of_its_file(page, server):
    trigger = server.items("/triggers", pipeline="coded")[0]
    go(page, f"/pipelines/coded/triggers/{trigger['id']}")
    expect(page.get_by_role("region", name="Settings", exact=True)).to_contain_text("pipelines/coded.py")
    expect(page.get_by_role("button", name="Edit", exact=True)).to_be_disabled()
    press(page, "Disable trigger")
    expect(page.get_by_role("button", name="Enable trigger")).to_be_visible()
    expect(page.get_by_role("button", name="Write the pause")).to_have_count(0)
    expect(page.locator("main")).not_to_contain_text(".yaml")
    open_edit(page, trigger)
    expect(page.get_by_text("Change this trigger in pipelines/coded.py")).to_be_visible()

    open_new(page, "coded", "extra")
    expect(page.get_by_text("Tocsin never writes to pipelines/coded.py")).to_be_visible()
    assert not saved(page, server)["in_code"]
    expect(page.get_by_role("button", name="Edit", exact=True)).to_be_enabled()
    expect(page.get_by_role("button", name="Save in code")).to_have_count(0)

    go(page, "/pipelines/coded")
    expect(page.get_by_role("region", name="Graph of blocks")).to_contain_text("extract")
    press(page, "Run now")
    field(page, "region").select_option("us")
    enter(page, "limit", "3")
    assert started(page, server) == {"region": "us", "limit": 3}
