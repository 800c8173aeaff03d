import re

from playwright.sync_api import expect

from tests.support.browsing import check_accessibility, go
from tests.support.project import schedule, webhook

LIST = "/triggers?tab=list"
YEARLY = "0 0 1 1 *"
MARKUP = "<img src=x onerror=alert(1)>"


def fill(project):
    for name in ("orders", "billing", "many", "bare"):
        project.pipeline(name)
    project.triggers(
        "orders",
        schedule("yearly", YEARLY, tags=["gold", "finance"]),
        schedule("weekly", "@weekly", status="inactive", tags=["gold"]),
        webhook(MARKUP, tags=["<b>bold</b>"]),
        schedule("broken", "61 * * * *"),
        schedule("elsewhere", YEARLY, envs=["mars"]),
        {"name": "old", "schedule_type": "event"},
    )
    project.triggers("billing", schedule("invoices", YEARLY), webhook("refunds"))
    project.triggers("many", *(webhook(f"{word} {n}") for word in ("even", "odd") for n in range(55)))


def row(page, name):
    return page.get_by_role("row").filter(has=page.get_by_role("link", name=name, exact=True))


def names(page):
    return page.locator("tbody td:nth-child(3) > div > a")


def chips(page):
    return page.get_by_role("region", name="Applied filters").get_by_role("button")


def pick(page, name, *values):
    page.get_by_role("button", name=name, exact=True).click()
    for value in values:
        page.get_by_role("option", name=value, exact=True).click()
    page.keyboard.press("Escape")


def open_list(page):
    page.get_by_role("navigation", name="Main").get_by_role("link", name="Triggers").click()
    page.get_by_role("link", name="List", exact=True).click()


def test_the_columns_show_each_trigger_as_text(page, server):
    made = server.post("/triggers", pipeline="bare", **webhook("by hand"))
    go(page, "/pipelines/orders")
    page.get_by_role("main").get_by_role("link", name="Triggers", exact=True).click()
    titles = "Active Logs Name Type Frequency Status Next Runs Tags Created Actions"
    expect(page.get_by_role("columnheader")).to_have_text(titles.split())
    yearly = server.trigger("yearly")
    next_at, created = (yearly[key][:16].replace("T", " ") for key in ("next_at", "created_at"))
    expect(row(page, "yearly").get_by_role("cell")).to_contain_text(
        ["yearly", "Schedule", YEARLY, "Active", next_at, "0", "goldfinance", created, "Run@once"]
    )
    expect(row(page, "yearly").get_by_role("img", name="Defined in code")).to_be_visible()
    expect(row(page, MARKUP)).to_contain_text("<b>bold</b>")
    expect(row(page, "old")).to_contain_text("Event (legacy)")
    expect(row(page, "elsewhere")).to_contain_text("Other environment")
    check_accessibility(page, dark_too=True)
    row(page, "broken").get_by_text("Error").hover()
    expect(page.get_by_role("tooltip").filter(has_text="61")).to_be_visible()
    for column in ("Next", "Created"):
        page.get_by_role("button", name=f"About {column}").hover()
        expect(page.get_by_role("tooltip", name=re.compile(f"{column}.*in UTC", re.I))).to_be_visible()
    page.get_by_role("link", name="Logs of yearly").click()
    expect(page).to_have_url(f"/pipelines/orders/triggers/{yearly['id']}?tab=logs")

    go(page, "/pipelines/bare/triggers")
    expect(names(page)).to_have_text(["by hand"])
    expect(page.get_by_role("img", name="Defined in code")).to_have_count(0)
    server.http.delete(f"/triggers/{made['id']}")
    expect(page.get_by_text("No triggers yet")).to_be_visible()
    page.get_by_role("button", name="New trigger").click()
    expect(page).to_have_url("/pipelines/bare/triggers/new")


def test_switching_running_copying_and_deleting(page, server):
    first, _ = (server.post("/triggers", pipeline="bare", **webhook(name)) for name in ("first", "second"))
    go(page, "/pipelines/bare/triggers")
    switch = row(page, "first").get_by_role("switch")
    switch.press("Space")
    server.trigger("first", status="inactive")
    row(page, "first").get_by_role("button", name="Run@once").click()
    expect(row(page, "first").get_by_role("img", name="Last run: Completed")).to_be_visible()
    expect(row(page, "first").get_by_role("cell").nth(7)).to_have_text(re.compile("^1"))
    switch.click()
    server.trigger("first", status="active")

    row(page, "first").click(button="right")
    page.get_by_role("menuitem", name="Copy URL").click()
    expect(page.get_by_text("URL copied")).to_be_visible()
    copied = page.evaluate("navigator.clipboard.readText()")
    assert copied == f"{server.url}/pipelines/bare/triggers/{first['id']}"

    link = row(page, "second").get_by_role("link", name="second", exact=True)
    link.press("ContextMenu")
    expect(page.get_by_role("menuitem", name="Copy URL")).to_be_focused()
    page.keyboard.press("ArrowDown")
    expect(page.get_by_role("menuitem", name="Delete")).to_be_focused()
    page.keyboard.press("Escape")
    expect(link).to_be_focused()

    for reply, left in (("Cancel", ["first", "second"]), ("Yes", ["second"])):
        row(page, "first").click(button="right")
        page.get_by_role("menuitem", name="Delete").click()
        page.get_by_role("dialog").get_by_role("button", name=reply).click()
        expect(page.get_by_role("dialog")).to_have_count(0)
        expect(names(page)).to_have_text(left)
    page.get_by_role("button", name="Delete second").click()
    page.get_by_role("button", name="Yes").click()
    expect(page.get_by_text("No triggers yet")).to_be_visible()
    assert server.items("/triggers", pipeline="bare") == []


def test_the_projects_filters_last_for_the_session_and_the_search_does_not(page, visits):
    go(page, LIST)
    pick(page, "Pipeline", "billing", "orders")
    pick(page, "Type", "Schedule")
    pick(page, "Status", "Active")
    expect(names(page)).to_have_text(["invoices", "yearly"])
    page.get_by_label("Search triggers").fill("invo")
    expect(names(page)).to_have_text(["invoices"])
    address = f"{LIST}&pipeline=billing&pipeline=orders&type=schedule&status=active"
    expect(page).to_have_url(f"{address}&search=invo")
    check_accessibility(page)

    page.get_by_role("link", name="Runs", exact=True).click()
    open_list(page)
    expect(page).to_have_url(address)
    expect(page.get_by_label("Search triggers")).to_have_value("")
    page.get_by_role("button", name="Remove Pipeline: billing").click()
    expect(chips(page)).to_have_text(["Pipeline: orders", "Type: Schedule", "Status: Active", "Clear"])
    expect(names(page)).to_have_text(["yearly"])

    later = visits.as_admin()
    go(later, LIST)
    expect(names(later)).to_have_count(50)
    go(later, f"{address}&search=invo")
    expect(names(later)).to_have_text(["invoices"])
    later.get_by_role("button", name="Clear").click()
    expect(later).to_have_url(f"{LIST}&search=invo")
    open_list(later)
    expect(names(later)).to_have_count(50)
    expect(chips(later)).to_have_count(0)


def test_a_pipelines_filters_are_its_own(page):
    go(page, "/pipelines/orders/triggers")
    pick(page, "Tag", "gold")
    expect(names(page)).to_have_text(["yearly", "weekly"])
    pick(page, "Frequency", "@weekly")
    expect(names(page)).to_have_text(["weekly"])

    open_list(page)
    expect(chips(page)).to_have_count(0)
    row(page, "invoices").get_by_role("link", name="billing").click()
    expect(names(page)).to_have_text(["invoices", "refunds"])
    page.goto("/pipelines/orders/triggers")
    expect(chips(page)).to_have_text(["Frequency: @weekly", "Tag: gold", "Clear"])
    chips(page).last.click()
    go(page, "/pipelines/orders/triggers")
    expect(names(page)).to_have_count(6)
    pick(page, "Type", "Schedule")
    pick(page, "Status", "Inactive")
    expect(chips(page)).to_have_count(3)
    go(page, "/pipelines/orders/triggers")
    expect(chips(page)).to_have_text(["Type: Schedule", "Status: Inactive", "Clear"])

    go(page, "/pipelines/orders/triggers?type=nonsense")
    expect(page.get_by_role("alert")).to_contain_text("type")
    expect(chips(page)).to_have_text(["Type: Nonsense", "Clear"])
    chips(page).first.click()
    expect(names(page)).to_have_count(6)


def test_disable_all_keeps_to_the_search_and_filters_on_every_page(page, server):
    server.post("/triggers", pipeline="bare", **webhook("odd one out"))
    go(page, f"{LIST}&pipeline=many&search=odd")
    page.get_by_role("button", name="Next", exact=True).click()
    expect(names(page)).to_have_text([f"odd {n}" for n in range(50, 55)])
    page.get_by_role("button", name="Disable all").click()
    expect(page.get_by_role("dialog").get_by_role("listitem")).to_have_text(["Search: odd", "Pipeline: many"])
    check_accessibility(page)
    page.get_by_role("button", name="Disable", exact=True).click()
    expect(page.get_by_text("55 triggers disabled")).to_be_visible()
    inactive = server.items("/triggers", pipeline="many", status="inactive")
    assert {each["name"] for each in inactive} == {f"odd {n}" for n in range(55)}
    assert server.trigger("odd one out")["status"] == "active"

    page.get_by_label("Search triggers").fill("no such thing")
    expect(page.get_by_text("No trigger matches")).to_be_visible()
    page.get_by_role("button", name="New trigger").click()
    page.get_by_role("option", name="billing").click()
    expect(page).to_have_url("/pipelines/billing/triggers/new")


def test_what_a_viewer_may_not_use_is_disabled(visits):
    page = visits.as_user("ada", {"billing": "CAN_VIEW"})
    go(page, LIST)
    expect(names(page)).to_have_text(["invoices", "refunds"])
    expect(row(page, "invoices").get_by_role("switch")).to_be_disabled()
    for name in ("Run@once", "Delete invoices", "Disable all", "New trigger"):
        expect(page.get_by_role("button", name=name).first).to_be_disabled()
    page.get_by_role("button", name="Run@once").first.hover(force=True)
    expect(page.get_by_role("tooltip")).to_have_text("This takes CAN_MANAGE_RUN on billing")
    row(page, "refunds").click(button="right")
    expect(page.get_by_role("menuitem", name="Delete")).to_be_disabled()
