"""The demo's bad week, put right from the status grid; and the backfill form's plan."""

import re
from collections import Counter
from datetime import UTC, datetime

from playwright.sync_api import expect

from tests.support.browsing import check_accessibility, field, go, press, rows
from tests.support.waiting import until
from tocsin.cli.demo_week import play_week
from tocsin.project.templates import create_project

BEGAN = datetime.now(UTC)
TODAY = BEGAN.date().isoformat()


def fill(project):
    create_project(project.root, "demo_week")
    play_week(project.root, BEGAN, BEGAN)


def tries(server):
    """Of last week: today's slots may come at any moment."""
    runs = [run for run in server.items("/runs", limit=1000) if run["ds"] < TODAY]
    return Counter((run["pipeline"], run["ds"]) for run in runs for _ in range(1 + run["retries"]))


def test_one_click_repairs_the_week(page, server):
    before = tries(server)
    yesterday = max(day for _, day in before)
    go(page, f"/status?days=6&to={yesterday}")
    legend = page.get_by_label("Slots by state")
    expect(legend).to_have_text(re.compile("3 failed.*missing.*1 stale"))
    press(page, "Repair all")
    dialog = page.get_by_role("dialog")
    expect(dialog.get_by_role("list", name="Plan").get_by_role("listitem").first).to_contain_text("Stale")
    check_accessibility(page, dark_too=True)
    dialog.get_by_role("button", name=re.compile(r"Start \d+ runs")).click()

    page.wait_for_url(re.compile(r"/backfills/\d+$"))
    path = f"/backfills/{page.url.rpartition('/')[2]}"
    until(lambda: server.get(path)["status"] != "running", "the repair's end")
    steps = server.items(f"{path}/steps")
    expect(page.get_by_role("region", name="Progress")).to_contain_text(f"{len(steps)} of {len(steps)} done")
    expect(page.get_by_role("region", name="Progress")).to_contain_text("boss")
    expect(rows(page, "Steps").first).to_contain_text("Completed")
    check_accessibility(page)
    assert tries(server) - before == Counter(
        {(each["pipeline"], each["execution_date"][:10]): 1 for each in steps}
    )
    go(page, f"/status?days=6&to={yesterday}")
    expect(legend).to_have_text(re.compile(r"^\W*60 completed$"))


def test_the_form_previews_the_dependants_on_a_phone(visits):
    page = visits.as_admin(viewport={"width": 390, "height": 800})
    page.goto("/backfills/new?pipeline=margins")
    field(page, "From").fill("2024-01-01T00:00")
    field(page, "To").fill("2024-01-01T23:00")
    assert field(page, "From").bounding_box()["width"] > 250
    page.get_by_label("Also run its dependants").check()

    plan = page.get_by_role("list", name="Plan").get_by_role("listitem")
    expect(plan).to_contain_text(
        [f"{name} 2024-01-01 00:20 UTC" for name in ("margins", "dashboard", "digest")]
    )
    expect(page.get_by_role("button", name="Start 3 runs")).to_be_enabled()
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
