"""Pipelines, runs, backfills and alerts."""

import re

from playwright.sync_api import expect

from tests.support.browsing import check_accessibility, field, go, press, rows
from tests.support.project import command, function, gated, schedule, webhook
from tests.support.receivers import webhook_receiver
from tests.support.waiting import until

BIG = 2**63 - 1
SHOPS = """
def shops():
    return {"oslo": 3, "lima": 5}

def count(orders):
    print(orders, "orders")
"""


def fill(project):
    project.pipeline(
        "etl",
        command("extract", "echo '<b>rows</b>' from $TOCSIN_VAR_schema"),
        command("load", "echo loading; test -e mended", after=["extract"]),
        command("report", "echo reported", after=["load"]),
        description="Orders, nightly",
        variables={"schema": "public"},
    )
    project.pipeline(
        "live",
        command("first", "echo early"),
        gated("gate", ["first"]),
        command("last", "seq 250000", ["gate"]),
    )
    project.pipeline(
        "chatty",
        command("first", "echo one"),
        gated("pause", ["first"]),
        command("second", "echo two", ["pause"]),
    )
    project.write("shops.py", SHOPS)
    project.pipeline(
        "branching",
        command("is_open", "true"),
        command("rest", "true", when={"is_open": False}),
        function("shops", "shops:shops", dynamic=True, when={"is_open": True}),
        function("count", "shops:count", ["shops"]),
    )
    project.pipeline("patient", command("look", "false", check_every=3600))
    project.pipeline("slow", gated("never"))
    project.pipeline("parent", {"uuid": "call", "run_pipeline": "quick"})
    project.pipeline("quick")
    project.triggers("quick", webhook(), schedule("noon", "0 12 * * *", status="inactive"))
    project.pipeline("london")
    project.triggers("london", schedule("night", "@daily", timezone="Europe/London", status="inactive"))
    project.pipeline("twice")
    project.triggers("twice", *(schedule(name, "@daily", status="inactive") for name in ("one", "other")))
    project.pipeline("files")
    project.write("landing/.keep", "")
    project.triggers("files", {"name": "drop", "file_arrival": {"url": "landing/", "marker": "_SUCCESS"}})
    project.pipeline("filled", gated("slot"))
    project.pipeline("doomed", command("only", "false"))
    project.pipeline("broken", command("a", "true", after=["nowhere"]))


def expect_status(page, word):
    expect(page.get_by_role("heading", level=1).locator("..")).to_contain_text(word)


def test_pipelines_are_searched_and_show_their_problems(page):
    go(page, "/pipelines")
    expect(rows(page, "Pipelines").filter(has_text="broken")).to_contain_text("1 error")
    check_accessibility(page)
    page.get_by_label("Search pipelines").fill("%")
    expect(page.get_by_text("No pipeline has that in its name")).to_be_visible()
    page.get_by_label("Search pipelines").fill("ROK")
    expect(rows(page, "Pipelines")).to_have_count(1)
    expect(rows(page, "Pipelines")).to_contain_text("Never")
    page.get_by_role("link", name="broken").click()
    expect(rows(page, "Problems")).to_contain_text(re.compile(r"metadata.yaml:\d+.*nowhere"))


def test_a_run_is_started_fails_and_is_retried_in_each_way(page, server):
    go(page, "/pipelines/etl")
    graph = page.get_by_role("region", name="Graph of blocks")
    expect(graph.get_by_label("extract before load")).to_be_attached()
    expect(page.get_by_text("No runs yet")).to_be_visible()
    check_accessibility(page)
    press(page, "Run now")
    press(page, "Override schema")
    field(page, "Value of variable 1").fill("staging")
    press(page, "Start run")

    expect(graph.get_by_role("button", name="report")).to_contain_text("Upstream failed")
    expect(page.get_by_role("alert")).to_contain_text("load")
    log = page.get_by_role("log")
    expect(log).to_contain_text("<b>rows</b> from staging")
    check_accessibility(page, dark_too=True)
    graph.get_by_role("button", name="load").click()
    expect(log).to_contain_text("Attempt 1 failed")
    expect(log).not_to_contain_text("staging")

    server.project.write("mended", "")
    page.get_by_role("tab", name="Timeline").click()
    lanes = page.get_by_role("region", name="Timeline of attempts").get_by_role("button")
    for choice, attempts in {"did not complete": 4, "From a block on": 6, "All blocks": 9}.items():
        press(page, "Retry")
        page.get_by_role("radio", name=choice).check()
        press(page.get_by_role("dialog"), "Retry")
        expect(lanes).to_have_count(attempts)
        expect_status(page, "Completed")
    lanes.filter(has_text="load, attempt 2").click()
    expect(log).to_have_text("load #2loading")
    page.get_by_role("tab", name="Variables").click()
    expect(page.get_by_role("tabpanel", name="Variables")).to_contain_text("schemastaging")


def test_logs_arrive_live_and_a_long_one_draws_only_what_is_in_view(page, server):
    go(page, f"/runs/{server.start_run('live')}")
    log = page.get_by_role("log")
    expect(log).to_contain_text("early")
    expect_status(page, "Running")
    server.project.write("gate.go", "")
    expect(log).to_contain_text("250000")
    expect(page.get_by_text("50,001 earlier lines left out")).to_be_visible()
    assert log.locator("span").count() < 400
    log.evaluate("(box) => box.scrollTo(0, 0)")
    expect(log).to_contain_text("50001")
    press(page, "Jump to the end")
    expect(log).to_contain_text("250000")
    page.get_by_label("Filter lines").fill("123456")
    expect(log).to_have_text("last123456")


def test_conditions_items_and_sensors_are_shown(page, server):
    go(page, f"/runs/{server.run('branching')['id']}")
    graph = page.get_by_role("region", name="Graph of blocks")
    expect(graph.get_by_label("is_open before rest, if false")).to_be_attached()
    for block, words in {"is_open": "True", "rest": "Excluded", "count": "2 items"}.items():
        expect(graph.get_by_role("button", name=block)).to_contain_text(words)
    page.get_by_role("tab", name="Items").click()
    expect(rows(page, "Items")).to_have_count(2)
    press(page, "count:lima")
    expect(page.get_by_role("log")).to_have_text("count:lima5 orders")

    go(page, f"/runs/{server.start_run('patient')}")
    expect(page.get_by_text("look has looked 1 time, and looks again at")).to_be_visible()


def test_a_run_is_cancelled_only_by_those_who_may(page, visits, server):
    run = server.start_run("slow")
    viewer = visits.as_user("ada", {"slow": "CAN_VIEW"})
    go(viewer, f"/runs/{run}")
    expect(viewer.get_by_role("button", name="Cancel run")).to_be_disabled()
    go(page, f"/runs/{run}")
    press(page, "Cancel run")
    press(page, "Yes")
    expect_status(viewer, "Cancelled")
    expect(viewer.get_by_role("button", name="Retry")).to_be_disabled()


def test_runs_are_filtered_and_lead_to_their_causes(page, server):
    parent = server.run("parent")
    go(page, "/runs")
    field(page, "Origin").select_option("dependency")
    field(page, "Pipeline").fill("qui")
    page.get_by_role("option", name="quick").click()
    field(page, "Status").select_option("failed")
    expect(page.get_by_text("No run matches these filters")).to_be_visible()
    field(page, "Status").select_option("completed")
    page.reload()
    expect(rows(page, "Runs")).to_have_count(1)
    check_accessibility(page)
    page.get_by_role("link", name=f"Run {parent['id']}", exact=True).click()
    page.get_by_role("tab", name="Child runs").click()
    expect(rows(page, "Child runs")).to_contain_text("quick")
    press(page, "Lineage")
    expect(page.get_by_role("dialog")).to_contain_text("quick")


def test_events_keep_their_digits_and_files_come_in_pages(page, server):
    started = server.anonymous.post(server.trigger("hook")["url"], json={"version": BIG}).json()
    run = started["pipeline_run"]["id"]
    assert server.get(f"/runs/{run}", event=False)["event"] == {}
    go(page, f"/runs/{run}")
    expect(page.get_by_role("region", name="Details").get_by_role("link", name="hook")).to_be_visible()
    page.get_by_role("tab", name="Event").click()
    expect(page.get_by_role("tabpanel", name="Event")).to_contain_text(str(BIG))

    for name in [*(f"part-{number:03}.csv" for number in range(120)), "_SUCCESS"]:
        server.project.write(f"landing/{name}", "x")
    go(page, f"/runs/{until(lambda: server.items('/runs', pipeline='files'), 'a run')[0]['id']}")
    page.get_by_role("tab", name="Event").click()
    expect(rows(page, "Files")).to_have_count(50)
    press(page, "Next")
    press(page, "Next")
    expect(rows(page, "Files")).to_have_count(20)
    page.get_by_label("Filter files").fill("part-007")
    expect(rows(page, "Files")).to_have_count(1)


def test_a_backfill_is_previewed_started_cancelled_and_retried(page, server):
    go(page, "/pipelines/filled")
    press(page, "Backfill")
    field(page, "From").fill("2024-01-03T00:00")
    field(page, "To").fill("2024-01-01T00:00")
    expect(field(page, "To")).to_have_accessible_description(re.compile("is before"))
    field(page, "To").fill("2024-01-05T00:00")
    field(page, "Runs at once").fill("1")
    expect(page.get_by_role("list", name="Slots").get_by_role("listitem")).to_contain_text(
        ["01-03", "01-04", "01-05"]
    )
    check_accessibility(page)
    page.get_by_role("link", name="Cancel").click()
    press(page, "Keep editing")
    press(page, "Start 3 runs")
    expect(page.get_by_text("Running: 1")).to_be_visible()
    press(page, "Cancel backfill")
    press(page, "Yes")
    expect(rows(page, "Runs").last).to_contain_text("Cancelled")
    check_accessibility(page)
    server.project.write("slot.go", "")
    press(page, "Retry")
    expect_status(page, "Completed")
    page.get_by_role("link", name="Backfills").first.click()
    expect(rows(page, "Backfills")).to_contain_text("3 of 3 done")
    check_accessibility(page)


def test_a_backfill_takes_a_triggers_slots_and_passes_over_those_done(page, server):
    server.ended(
        server.post(f"/triggers/{server.trigger('noon')['id']}/run", execution_date="2024-01-02 12:00")["id"]
    )
    go(page, "/backfills/new?pipeline=quick")
    field(page, "One run for each").select_option(label="Slot of noon")
    field(page, "From").fill("2024-01-01T00:00")
    field(page, "To").fill("2024-01-04T00:00")
    page.get_by_label("Only missing slots").check()
    preview = page.get_by_role("region", name="Preview")
    expect(preview).to_contain_text("2 runs; 1 slot already done")
    press(page, "Add variable")
    field(page, "Name of variable 1").fill("shop")
    expect(preview).to_contain_text("3 runs")
    press(page, "Delete variable 1")
    press(page, "Start 2 runs")
    expect(rows(page, "Runs")).to_contain_text(["2024-01-03 12:00", "2024-01-01 12:00"])


def test_a_backfill_goes_by_the_one_schedule_and_its_zone_and_is_made_once(page, server):
    go(page, "/backfills/new?pipeline=twice")
    source = field(page, "One run for each")
    expect(source).to_contain_text("Slot of other")
    expect(source).to_have_value("")

    go(page, "/backfills/new?pipeline=london")
    expect(source).to_have_value(str(server.trigger("night")["id"]))
    expect(page.get_by_role("region", name="Range")).to_contain_text("times in Europe/London")
    field(page, "From").fill("2024-07-01T00:00")
    field(page, "To").fill("2090-01-01T00:00")
    expect(field(page, "To")).to_have_accessible_description(re.compile("future; the last slot that can run"))
    field(page, "To").fill("2024-07-02T00:00")
    field(page, "Order").select_option("newest")
    slots = page.get_by_role("list", name="Slots").get_by_role("listitem")
    expect(slots).to_have_text(["2024-07-02 00:00", "2024-07-01 00:00"])
    check_accessibility(page)

    def lose_the_answer(route):
        route.fetch()
        route.fulfill(status=408)

    page.route("**/api/v1/backfills", lose_the_answer, times=1)
    press(page, "Start 2 runs")
    expect(page.get_by_role("alert")).to_contain_text("408")
    press(page, "Start 2 runs")
    expect(rows(page, "Runs")).to_contain_text([f"2024-07-0{day} in Europe/London" for day in (1, 2)])
    expect(page.get_by_role("region", name="Settings")).to_contain_text("Newest first")
    assert [each["pipeline"] for each in server.items("/backfills")].count("london") == 1


def test_an_alert_leads_to_its_run(page, server):
    run = server.run("doomed")
    go(page, "/alerts?pipeline=doomed")
    expect(rows(page, "Alerts")).to_contain_text("Failure")
    check_accessibility(page)
    rows(page, "Alerts").get_by_role("link").click()
    page.wait_for_url(f"/runs/{run['id']}")

    go(page, "/pipelines")
    listed = rows(page, "Pipelines").filter(has_text="doomed")
    expect(listed).to_contain_text("Failed")
    expect(listed.locator(f"a[href='/runs/{run['id']}']")).to_be_visible()


def test_a_late_run_has_badges_and_its_alert_shows_each_delivery(page, server):
    def alert_to(*receivers):
        alerts = {"urls": [f"json://{each.address}" for each in receivers], "events": ["sla"]}
        server.project.pipeline("late", command("only", "sleep 3600"), alerts=alerts)

    with webhook_receiver() as good, webhook_receiver(500) as bad:
        alert_to(good, bad)
        limits = {"sla": 0.1, "settings": {"timeout": 0.1, "timeout_status": "warning"}}
        server.project.triggers("late", webhook("hurry", **limits))
        run = server.post(f"/triggers/{server.trigger('hurry')['id']}/run")
        go(page, f"/runs/{run['id']}")
        expect_status(page, "RunningTimed outSLA missed")
        server.post(f"/runs/{run['id']}/cancel")

        go(page, "/alerts?pipeline=late")
        alert = rows(page, "Alerts").filter(has_text="SLA")
        sent, failing = (alert.get_by_role("listitem").nth(position) for position in range(2))
        expect(sent).to_have_text("Sent late: alerts.urls[0] (json)")
        expect(failing).to_contain_text("Failing late: alerts.urls[1] (json)")
        expect(failing).to_contain_text(re.compile(r"Failed \d+ times?\. Next try at .*\d\d:\d\d.*500"))
        check_accessibility(page)
        alert_to(good)
        expect(failing).to_contain_text("Given up late: alerts.urls[1] (json)")


def test_a_digests_link_lists_its_alerts(page, server):
    with webhook_receiver(503) as hook:
        alerts = {"urls": f"json://{hook.address}", "digest_seconds": 0.1}
        server.project.pipeline("stormy", command("only", "false"), alerts=alerts)
        until(lambda: server.items("/pipelines", search="stormy"))
        runs = [server.run("stormy")["id"] for _ in range(2)]
        until(lambda: any("2 failure alerts" in each["title"] for each in hook.refused))
        hook.status = 200
        [digest] = until(lambda: hook.accepted)
        server.run("stormy")

    go(page, digest["message"].splitlines()[-1].removeprefix(server.url))
    expect(rows(page, "Alerts")).to_contain_text([f"run {run} failed" for run in reversed(runs)])
    expect(rows(page, "Alerts")).to_contain_text(["In a digest of 2 alerts"] * 2)
    expect(rows(page, "Alerts")).to_have_count(2)


def test_logs_come_back_after_a_lost_connection_with_no_line_twice(page, visits, server):
    visits.expect_error("ERR_FAILED")
    go(page, f"/runs/{server.start_run('chatty')}")
    expect(page.get_by_role("log")).to_have_text("firstone")
    page.route("**/logs/news?*", lambda route: route.abort())
    server.project.write("pause.go", "")
    lost = page.get_by_text("The connection was lost")
    expect(lost).to_be_visible()
    expect(page.get_by_role("log")).to_have_text("firstone")
    page.unroute("**/logs/news?*")
    expect(page.get_by_role("log")).to_have_text("firstonesecondtwo")
    expect(lost).to_have_count(0)


def test_a_run_shows_its_code_and_says_that_a_command_met_other_code(page, server):
    run = server.run("quick")
    told = {"git_commit": "0123456789abcdef" * 2, "met_changed_code": ["only"]}
    page.route(re.compile(rf"/api/v1/runs/{run['id']}\?"), lambda route: route.fulfill(json=run | told))
    go(page, f"/runs/{run['id']}")
    expect(page.locator("dt:text-is('Code') + dd")).to_have_text(run["code_version"][:12])
    expect(page.locator("dt:text-is('Commit') + dd")).to_have_text("0123456789ab")
    expect(page.get_by_role("alert")).to_contain_text("only read the project folder")
