"""What all views have in common. The server is under a path prefix, which every address must keep."""

import re
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.support.browsing import go, held_by, press
from tests.support.project import command, schedule

PREFIX = "/tools/tocsin"
TRIGGER = "/pipelines/orders/triggers/1"
PHONE = {"width": 390, "height": 760}
# An address, the request that its view depends on, and some text that it then shows.
VIEWS = [
    ("/triggers?date=2090-01-01", "/calendar", "1 start"),
    ("/triggers?tab=list", "/triggers", "daily"),
    ("/triggers?tab=load", "/load", "Heaviest triggers"),
    ("/status?days=1", "/status", "orders"),
    ("/map", "/map", "orders"),
    ("/pipelines", "/pipelines", "orders"),
    ("/pipelines/orders", "/pipelines/orders", "Recent runs"),
    ("/pipelines/orders/triggers", "/triggers", "daily"),
    ("/pipelines/other/triggers/new", "/pipelines/other", "Frequency"),
    (TRIGGER, "/triggers/1", "Stored in"),
    (f"{TRIGGER}?tab=decisions", "/triggers/1/decisions", "Stored in"),
    (f"{TRIGGER}?tab=changes", "/audit", "Trigger created"),
    (f"{TRIGGER}?tab=logs", "/runs", "oh no"),
    (f"{TRIGGER}/edit", "/triggers/1", "Save changes"),
    ("/runs", "/runs", "Execution date"),
    ("/runs/2", "/runs/2", "oh no"),
    ("/backfills", "/backfills", "1 of 1 done"),
    ("/backfills/1", "/backfills/1", "Execution date"),
    ("/backfills/new", None, "What to run"),
    ("/pools", "/pools", "No pools"),
    ("/alerts", "/alerts", "Failure"),
    ("/audit", "/audit", "Trigger created"),
    ("/nodes", "/nodes", "(this one)"),
    ("/users", "/users", "boss"),
    ("/users/ada", "/users/ada", "No grants"),
    ("/account", "/users/boss", "Tokens"),
]


def fill(project):
    project.settings(public_url=f"http://tocsin.test{PREFIX}")
    project.pipeline("orders", command("only", "echo oh no; false"))
    project.pipeline("other")
    project.triggers("orders", schedule("daily", "0 12 * * *"))


@pytest.fixture(scope="module")
def phone(module_visits, server):
    """One page for all views, so each is loaded for the first time only once."""
    server.ended(server.post("/triggers/1/run")["id"])
    server.run("orders")
    server.post("/users", name="ada")
    day = {"start_datetime": "2024-01-01", "end_datetime": "2024-01-01"}
    server.post("/backfills", pipeline="other", interval_type="day", interval_units=1, **day)
    page = module_visits.kept_page()
    page.set_viewport_size(PHONE)
    page.route("**/api/v1/changes", lambda route: None)  # Unanswered, so that only Try again refetches.
    page.goto("/runs/1/nothing")
    expect(page).to_have_url(f"{PREFIX}/runs/1/nothing")
    return page


@pytest.fixture
def asked(phone):
    """The paths that the page requests during one test."""
    paths = []

    def note(request):
        paths.append(urlsplit(request.url).path)

    phone.on("request", note)
    yield paths
    phone.remove_listener("request", note)


@pytest.mark.parametrize(("address", "source", "text"), VIEWS)
def test_a_view_loads_fails_recovers_and_fits_a_phone(phone, asked, visits, address, source, text):
    main, held = phone.get_by_role("main"), []
    if source:
        visits.expect_error("status of 503")
        pattern = re.compile(rf"/api/v1{source}(\?|$)")
        phone.route(pattern, lambda route: held.append(route))
        with phone.expect_request(pattern):
            go(phone, PREFIX + address)
        expect(main.get_by_role("status", name="Loading").first).to_be_attached()
        failure = main.get_by_role("alert").filter(has_text="The server answered 503")
        for route in held_by(phone, held):
            route.fulfill(status=503, body="<h1>A proxy's page</h1>")
        expect(failure).to_be_visible()
        phone.unroute(pattern)
        press(failure, "Try again")
        expect(failure).to_have_count(0)
    else:
        go(phone, PREFIX + address)
    expect(main).to_contain_text(text)

    assert main.evaluate("(main) => main.scrollWidth") <= PHONE["width"], "only a table scrolls sideways"
    links = phone.locator("a[href^='/']").evaluate_all("(all) => all.map((each) => each.pathname)")
    assert [path for path in asked + links if not path.startswith(f"{PREFIX}/")] == []


def test_logging_in_and_out_and_copied_addresses_keep_the_prefix(visits, server):
    page, asked = visits.anonymous(), []
    page.on("request", lambda request: asked.append(urlsplit(request.url).path))
    page.goto(f"{PREFIX}/")
    press(page, "Use a token")
    page.get_by_label("Token", exact=True).fill(server.token)
    press(page, "Log in")
    page.get_by_role("link", name="List").click()
    page.get_by_role("link", name="daily", exact=True).click(button="right")
    page.get_by_role("menuitem", name="Copy URL").click()
    expect(page.get_by_text("URL copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == server.url + PREFIX + TRIGGER
    page.get_by_role("button", name="preferences and account").click()
    page.get_by_role("menuitem", name="Log out").click()
    expect(page.get_by_role("heading", name="Log in to Tocsin")).to_be_visible()
    assert f"{PREFIX}/api/v1/changes" in asked
    assert [path for path in asked if not path.startswith(f"{PREFIX}/")] == []
