"""Logging in, the frame around every page, and live updates."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.browsing import PASSWORD, check_accessibility, held_by
from tests.support.project import schedule, webhook
from tests.support.waiting import until


def fill(project):
    project.pipeline("orders")
    project.triggers("orders", schedule("yearly", "0 0 1 1 *"))


def choose(page, item):
    page.get_by_role("button", name="preferences and account").click()
    page.get_by_role("menuitem", name=item).click()


def log_in(page, **fields):
    for label, value in fields.items():
        page.get_by_label(label, exact=True).fill(value)
    page.get_by_role("button", name="Log in").click()


def test_the_printed_link_opens_the_calendar_once(visits, server):
    link = until(lambda: re.search(r"http\S+/login\?code=\S+", server.log), "the login link")[0]
    page = visits.anonymous()
    page.goto(link)
    expect(page.get_by_role("link", name="Calendar")).to_have_attribute("aria-current", "page")
    expect(page.get_by_role("banner")).to_contain_text("project")
    choose(page, "Log out")
    expect(page.get_by_role("heading", name="Log in to Tocsin")).to_be_visible()

    page.goto(link)
    expect(page.get_by_role("alert")).to_contain_text("has been used")
    page.get_by_role("button", name="Use a token").click()
    log_in(page, Token=server.token)
    expect(page.get_by_role("button", name="admin: preferences")).to_be_visible()


def test_a_login_keeps_the_address_and_its_end_is_noticed(visits, server):
    server.post("/users", name="ada", password=PASSWORD)
    page = visits.anonymous()
    page.goto("/triggers?tab=list")
    log_in(page, Name="ada", Password="a wrong guess")
    expect(page.get_by_role("alert")).to_have_text("wrong name or password")
    check_accessibility(page)
    log_in(page, Password=PASSWORD)
    expect(page.get_by_text("No triggers yet")).to_be_visible()

    server.http.put("/users/ada/grants/orders", json={"level": "CAN_MANAGE"})
    expect(page.get_by_role("switch")).to_be_enabled()
    server.http.delete("/users/ada")
    expect(page.get_by_role("heading", name="Log in to Tocsin")).to_be_visible()


def test_preferences_start_from_the_project_and_are_kept(visits, server):
    page = visits.as_admin(timezone_id="Asia/Tokyo")
    page.goto("/triggers?tab=list")
    next_time = page.locator("tbody time").first
    expect(next_time).to_contain_text("01-01 00:00")
    server.project.settings(display_local_timezone=True)
    expect(next_time).to_contain_text("01-01 09:00")

    choose(page, "Dark")
    choose(page, "UTC")
    page.reload()
    expect(next_time).to_contain_text("01-01 00:00")
    expect(page.locator("html")).to_have_attribute("data-mantine-color-scheme", "dark")


@pytest.mark.parametrize(
    ("address", "source"), [("/triggers?date=2090-01-01", "/calendar?"), ("/triggers?tab=list", "/triggers?")]
)
def test_the_first_pages_data_is_asked_for_once_and_before_the_bundle_has_loaded(visits, address, source):
    page = visits.as_admin()  # The shared page still shows a UI, which refetches by itself.
    bundles, asked = [], []
    page.route("**/api/v1/changes", lambda route: None)  # Unanswered, so that nothing is refetched.
    page.route("**/assets/index-*.js", lambda route: bundles.append(route))
    page.on("request", lambda request: asked.append(request.url))
    with page.expect_response(lambda response: f"/api/v1{source}" in response.url):
        page.goto(address, wait_until="commit")
    held_by(page, bundles)[0].continue_()
    expect(page.locator("main li button, main tbody tr")).to_have_count(1)
    for each in ("/me", "/project", source):
        assert sum(f"/api/v1{each}" in url for url in asked) == 1


def test_the_hold_and_broken_settings_are_on_every_page(page, server):
    page.goto("/runs/1/nothing")
    expect(page.get_by_text("There is no page at this address")).to_be_visible()
    server.post("/project/hold")
    server.project.write("tocsin.yaml", "max_body_bytes: many\n")
    expect(page.get_by_role("alert")).to_contain_text(["No trigger fires by itself", "max_body_bytes"])
    page.get_by_role("button", name="preferences and account").click()
    check_accessibility(page)

    server.project.settings()
    page.get_by_role("button", name="Release").click()
    page.get_by_role("dialog").get_by_role("button", name="Release").click()
    expect(page.get_by_role("alert")).to_have_count(0)
    assert not server.get("/project")["held"]


def test_a_bundles_triggers_are_switched_but_not_edited(visits, project, serve):
    task = {"task_key": "load", "spark_python_task": {"python_file": "load.py"}}
    job = {"tasks": [task], "schedule": {"quartz_cron_expression": "0 0 6 1 1 ?", "timezone_id": "UTC"}}
    project.root.joinpath("pipelines").rmdir()
    project.write("load.py", "")
    project.write(
        "databricks.yml",
        {
            "bundle": {"name": "shop"},
            "targets": {"staging": {"default": True}},
            "resources": {"jobs": {"nightly": job}},
        },
    )
    visits.expect_error("net::ERR_")  # The server ends before the page does.
    page = visits.as_admin(server=serve())
    page.goto("/pipelines/nightly/triggers/1")
    expect(page.get_by_role("banner")).to_contain_text("target staging")
    expect(page.get_by_role("region", name="Settings", exact=True)).to_contain_text("The bundle")
    expect(page.get_by_role("button", name="Edit")).to_be_disabled()
    expect(page.get_by_role("button", name="Disable trigger")).to_be_enabled()


def test_a_lost_server_is_shown_and_caught_up_with(visits, project, serve):
    fill(project)
    first = serve()
    visits.expect_error("net::ERR_")
    page = visits.as_admin(server=first)
    page.goto("/triggers?tab=list")
    expect(page.get_by_role("link", name="yearly", exact=True)).to_be_visible()

    first.stop()
    expect(page.get_by_role("alert")).to_contain_text("The connection to the server is lost")
    expect(page.get_by_role("link", name="yearly", exact=True)).to_be_visible()
    project.triggers("orders", webhook("added meanwhile"))
    serve("--port", first.url.rpartition(":")[2])
    expect(page.get_by_role("link", name="added meanwhile", exact=True)).to_be_visible()
    expect(page.get_by_role("alert")).to_have_count(0)


def test_a_view_that_has_never_loaded_follows_the_next_change(visits, server):
    visits.expect_error("ERR_FAILED")
    page = visits.as_admin()
    # A timer's delay wraps at 32 bits. On days like this one, a time long past becomes weeks ahead.
    page.add_init_script(
        "const now = Date.now, ahead = 1.75 * 2 ** 32 - now() % 2 ** 32; Date.now = () => now() + ahead"
    )
    page.route("**/api/v1/runs?*", lambda route: route.abort())
    page.goto("/runs")
    expect(page.get_by_role("button", name="Try again")).to_be_visible()

    page.unroute("**/api/v1/runs?*")
    server.run("orders")
    expect(page.get_by_role("table", name="Runs")).to_contain_text("Completed")
