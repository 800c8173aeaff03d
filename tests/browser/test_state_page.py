"""A pipeline's state, and what a run's page says of skips and of what its attempts used."""

import re

from playwright.sync_api import expect

from tests.browser.forms import enter
from tests.support.browsing import check_accessibility, field, go, press, rows
from tests.support.project import function

BIG = 9007199254740993
CODE = f"""
import tocsin

def mark():
    tocsin.state["since"] = {BIG}

def look():
    raise tocsin.Skip("nothing <b>new</b>")
"""


def fill(project):
    project.write("steps.py", CODE)
    project.pipeline("marks", function("mark", "steps:mark"))
    project.pipeline("skips", function("look", "steps:look"), function("load", "steps:mark", ["look"]))


def state_of(server):
    return {each["key"]: each["value"] for each in server.get("/pipelines/marks/state")["entries"]}


def test_state_is_shown_set_cleared_and_restored(page, visits, server):
    run = server.run("marks")
    go(page, "/pipelines/marks")
    page.get_by_role("link", name="State").click()
    expect(rows(page, "State")).to_contain_text([re.compile(f"since{BIG}.*Run {run['id']}")])

    press(page, "Edit since")
    server.http.patch("/pipelines/marks/state", json={"set": {"since": 7}}).raise_for_status()
    expect(page.get_by_role("dialog")).to_contain_text("It is now 7.")
    expect(page.get_by_role("button", name="Save")).to_be_disabled()
    press(page, "Go on anyway")
    enter(page, "Value", "3.10")
    expect(rows(page, "State")).to_contain_text([re.compile("since3.10.*boss")])
    assert state_of(server) == {"since": "3.10"}
    expect(rows(page, "History")).to_have_count(3)
    check_accessibility(page)

    press(page, "Clear since")
    press(page.get_by_role("dialog"), "Clear")
    expect(rows(page, "History").first).to_contain_text("Cleared")
    assert state_of(server) == {}
    press(rows(page, "History").last, "Restore since")
    field(page, "Value").press("Enter")
    expect(rows(page, "State")).to_have_count(1)
    assert state_of(server) == {"since": BIG}

    viewer = visits.as_user("bob", {"marks": "CAN_MANAGE_RUN"})
    viewer.goto("/pipelines/marks/state")
    expect(rows(viewer, "State")).to_contain_text([str(BIG)])
    for name in ("Set a key", "Clear all", "Edit since", "Clear since"):
        expect(viewer.get_by_role("button", name=name)).to_be_disabled()


def test_a_run_says_why_a_block_was_skipped_and_what_each_attempt_used(page, server):
    go(page, f"/runs/{server.run('skips')['id']}")
    expect(page.get_by_role("status").filter(has_text="nothing <b>new</b>")).to_have_count(1)
    page.get_by_role("tab", name="Attempts").click()
    cells = rows(page, "Attempts").get_by_role("cell")
    seconds, size = re.compile(r"\d ?m?s$"), re.compile(r"\d MiB$")
    expect(cells).to_have_text(["look", "1", "Skipped", seconds, seconds, size, "nothing <b>new</b>"])
    check_accessibility(page)
