"""The pools' page, and what a run's page says of pools and priority."""

from playwright.sync_api import expect

from tests.support.browsing import check_accessibility, go, rows
from tests.support.project import command, gated


def fill(project):
    project.settings(pools={"crm": 1, "idle": 2})
    project.pipeline("hog", gated("hold", pool="crm"))
    project.pipeline("sales", command("push", "true", pool="crm"))
    project.pipeline("urgent", command("call", "true", pool="crm"), priority=5)


def test_it_shows_who_holds_and_who_waits_until_they_are_done(page, visits, server):
    server.start_run("hog")
    server.project.wait_for_file("hold.started")
    for name in ("sales", "sales", "sales", "urgent"):
        server.start_run(name)

    go(page, "/pools")
    line = rows(page, "Pool crm")
    expect(line).to_contain_text(["Holds1hoghold", "Waits, place 15urgentcall", "Waits, place 22salespush"])
    expect(line.last).to_contain_text("2 runs")
    expect(page.get_by_role("region", name="crm")).to_contain_text("1 slot · 1 holding · 4 waiting")
    check_accessibility(page)

    theirs = visits.as_user("viewer", {"sales": "CAN_VIEW"})
    theirs.goto("/pools")
    expect(rows(theirs, "Pool crm")).to_have_count(1)
    expect(theirs.get_by_text("that you may not view: 1 holding, 1 waiting")).to_be_visible()

    line.get_by_role("link", name="5", exact=True).click()
    expect(page.get_by_role("region", name="Details")).to_contain_text("Priority5")
    expect(page.get_by_role("main")).to_contain_text("call waits for a slot of the pool crm.")
    page.get_by_role("link", name="crm").click()
    server.project.write("hold.go", "")
    expect(page.get_by_role("region", name="crm")).to_contain_text("0 holding · 0 waiting")
