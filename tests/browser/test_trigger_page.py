import re
import shutil
import sqlite3
import subprocess
from contextlib import closing

import yaml
from playwright.sync_api import expect

from tests.support.browsing import check_accessibility, field, go, press, rows
from tests.support.lake import Delta
from tests.support.project import command, gated, schedule, webhook
from tests.support.waiting import until

BIG = 2**63 - 1
TABLE, SQL_TABLE = "main.silver.orders", "shop.public.sales"


def fill(project):
    project.pipeline("orders", command("greet", "echo '<i>hello</i>'"))
    project.pipeline("slow", gated("work"))
    project.write("landing/.keep", "")
    project.triggers(
        "orders",
        schedule(
            "yearly",
            "0 0 1 1 *",
            description="Closes the books",
            timezone="Asia/Tokyo",
            sla=5400,
            variables={"since": BIG},
            settings={"timeout": 90, "skip_if_previous_running": True},
        ),
        schedule("broken", "61 * * * *"),
        webhook("secret"),
        {"name": "files", "file_arrival": {"url": "landing/", "wait_after_last_change_seconds": 3600}},
    )
    sales = {"format": "sql", "url": "sqlite:///shop.db", "cursor_query": "SELECT max(day) FROM sales"}
    tables = {TABLE: {"format": "delta", "location": "lake/orders"}, SQL_TABLE: sales}
    project.settings(catalog={"tables": tables})
    change_shop(project, "CREATE TABLE sales (day)")
    for name in ("gold", "dropped", "gone", "deployed"):
        project.pipeline(name)
    both = {"table_names": [TABLE, SQL_TABLE], "condition": "ALL_UPDATED", "poll_seconds": 1}
    project.triggers("gold", {"name": "fresh", "table_update": both})
    project.triggers("dropped", webhook("erased"))
    project.triggers("deployed", webhook("kept"))
    project.triggers("gone", webhook("orphan"))
    Delta(project.root / "lake/orders").append(1)
    every_second = {"quartz_cron_expression": "* * * * * ?", "status": "inactive"}
    project.triggers("slow", {"name": "eager", "settings": {"skip_if_previous_running": True}} | every_second)


def change_shop(project, statement):
    with closing(sqlite3.connect(project.root / "shop.db")) as shop:
        shop.executescript(statement)


def visit(page, trigger):
    go(page, f"/pipelines/{trigger['pipeline']}/triggers/{trigger['id']}")
    expect(page.get_by_role("heading", level=1)).to_have_text(trigger["name"])


def fact(page, name):
    return page.locator(f"dt:text-is('{name}') + dd")


def open_tab(page, name):
    page.get_by_role("navigation", name="Trigger", exact=True).get_by_role("link", name=name).click()


def test_settings_runs_logs_and_changes(page, server):
    trigger = server.trigger("yearly")
    visit(page, trigger)
    shown = {
        "Fires": trigger["summary"],
        "Time zone": "Asia/Tokyo",
        "Next": f"{trigger['next_at'][:10]} 15:00:00 UTC",
        "SLA": "1h 30m",
        "Timeout": "1m 30s",
        "Skip if running": "Yes",
        "since": str(BIG),
    }
    for name, value in shown.items():
        expect(fact(page, name)).to_have_text(value)

    page.get_by_role("button", name="Disable trigger").click()
    expect(page.get_by_text("Paused. By boss, at")).to_be_visible()
    assert "inactive" in server.project.read("pipelines/orders/triggers.yaml")
    page.get_by_role("button", name="Run@once").click()
    expect(page.get_by_role("table")).to_contain_text("Completed")
    check_accessibility(page, dark_too=True)
    page.get_by_role("button", name="Enable trigger").click()
    server.trigger("yearly", status="active")

    open_tab(page, "Logs")
    expect(page.get_by_text("<i>hello</i>")).to_be_visible()
    open_tab(page, "Changes")
    expect(page.locator("tbody tr")).to_contain_text(
        ["bossTrigger enabled", "bossTrigger disabled", "triggers.yamlTrigger created"]
    )
    page.get_by_role("button", name="Edit").click()
    expect(page).to_have_url(f"/pipelines/orders/triggers/{trigger['id']}/edit")


def test_an_api_triggers_curl_line_works_until_the_token_is_rotated(page, server):
    trigger = server.post("/triggers", pipeline="orders", **webhook("by hand"))
    visit(page, trigger)
    page.get_by_role("button", name="Copy curl").click()
    expect(page.get_by_text("curl copied")).to_be_visible()
    line = page.evaluate("navigator.clipboard.readText()")
    subprocess.run(f"{line} --fail --noproxy '*'", shell=True, check=True, capture_output=True)
    expect(page.get_by_role("table")).to_contain_text("Completed")

    page.get_by_role("button", name="More actions").click()
    page.get_by_role("menuitem", name="Rotate token").click()
    page.get_by_role("button", name="Rotate", exact=True).click()
    endpoint = page.get_by_role("region", name="Endpoint")
    expect(endpoint).not_to_contain_text(trigger["url"])
    expect(endpoint).to_contain_text(server.trigger("by hand")["url"])

    page.get_by_role("button", name="Save in code").click()
    expect(fact(page, "Stored in")).to_have_text("triggers.yaml")
    assert "by hand" in server.project.read("pipelines/orders/triggers.yaml")

    page.get_by_role("button", name="More actions").click()
    page.get_by_role("menuitem", name="Delete").click()
    page.get_by_role("button", name="Yes").click()
    expect(page).to_have_url("/pipelines/orders/triggers")
    assert "by hand" not in server.project.read("pipelines/orders/triggers.yaml")
    go(page, f"/pipelines/orders/triggers/{trigger['id']}")
    expect(page.get_by_role("alert")).to_contain_text("Not found")


def test_the_page_says_why_no_run_started(page, server):
    broken = server.trigger("broken")
    visit(page, broken)
    expect(page.get_by_role("alert")).to_contain_text(broken["error"])

    visit(page, server.trigger("files"))
    expect(fact(page, "Location")).to_have_text("landing/")
    server.project.write("landing/a.csv", "1\n")
    expect(page.get_by_role("region", name="Why")).to_contain_text("without a change")
    expect(fact(page, "Files waiting")).to_have_text("1")

    eager = server.trigger("eager")
    visit(page, eager)
    server.patch(eager, status="active")
    expect(page.get_by_role("region", name="Why")).to_contain_text(re.compile("skip", re.I))
    server.patch(eager, status="inactive")
    open_tab(page, "Decisions")
    reason = server.items(f"/triggers/{eager['id']}/decisions")[0]["reason"]
    expect(page.locator("tbody tr")).to_contain_text([reason, "Fired"])
    check_accessibility(page)
    server.project.write("work.go", "")


def test_why_is_answered_as_by_the_command_for_now_and_for_another_time(page, server):
    trigger = server.trigger("yearly")
    visit(page, trigger)
    why, route = page.get_by_role("region", name="Why"), f"/triggers/{trigger['id']}/why"
    expect(why).to_contain_text(server.get(route)["answer"])
    why.get_by_label("At another time (Asia/Tokyo)").fill("2090-01-01T00:00")
    told = server.project.cli_json("why", trigger["id"], "--at", "2090-01-01T00:00")
    for sentence in (told["answer"], *told["details"], told["next"].partition(", in ")[0]):
        expect(why).to_contain_text(sentence)
    expect(why).to_contain_text("2090-01-01")


def test_a_trigger_whose_entry_or_pipeline_is_gone_says_so(page, server):
    erased, orphan = server.trigger("erased"), server.trigger("orphan")
    visit(page, erased)
    server.project.triggers("dropped")
    shutil.rmtree(server.project.root / "pipelines/gone")
    expect(page.get_by_role("alert")).to_contain_text("Not in file. Its entry is gone")
    press(page, "Save in code")
    expect(page.get_by_role("alert")).to_have_count(0)
    assert "erased" in server.project.read("pipelines/dropped/triggers.yaml")

    go(page, "/triggers?tab=list&search=orphan")
    expect(rows(page, "Triggers")).to_contain_text("Pipeline missing")
    page.get_by_role("link", name=orphan["name"], exact=True).click()
    expect(page.get_by_role("alert").filter(has_text="Pipeline missing")).to_contain_text("no longer in")


def test_a_table_trigger_shows_what_it_waits_for_and_its_run_shows_the_commits(page, server):
    visit(page, server.trigger("fresh"))
    shown = {"Tables": f"{TABLE}, {SQL_TABLE}", "Condition": "All have changed", "Poll every": "1s"}
    for name, value in shown.items():
        expect(fact(page, name)).to_have_text(value)
    why = page.get_by_role("region", name="Why")
    expect(why).to_contain_text(re.compile(f"Waiting for .*{TABLE}.*{SQL_TABLE}"))
    Delta(server.project.root / "lake/orders").append(2)
    expect(why).to_contain_text(re.compile(rf"Waiting for [\w ]*{SQL_TABLE}"))
    change_shop(server.project, "INSERT INTO sales VALUES ('day 7')")
    rows(page, "Runs").get_by_role("link").first.click()
    page.get_by_role("tab", name="Event").click()
    expect(rows(page, "Tables").get_by_role("cell")).to_contain_text(
        [TABLE, "1", "0", "UTC", SQL_TABLE, "day 7", "New", "UTC"]
    )


def test_a_pause_shows_its_note_and_its_file_and_the_yaml_is_offered(visits, server):
    page, project = visits.as_admin(permissions=["clipboard-read", "clipboard-write"]), server.project
    visit(page, trigger := server.trigger("kept"))
    press(page, "Disable trigger")
    press(page, "Add a note")
    field(page, "Note").fill("<b>vendor</b> is down")
    press(page, "Save")
    expect(page.get_by_role("status").filter(has_text="Paused.")).to_contain_text("<b>vendor</b> is down")

    project.write("tocsin.yaml", project.read("tocsin.yaml") + "write_files: false\n")
    until(lambda: not server.get("/project")["write_files"], "the new settings")
    project.triggers("deployed", webhook("kept"))
    expect(page.get_by_role("alert")).to_contain_text("Its file disagrees.")
    press(page, "Show the YAML")
    expect(page.get_by_role("button", name="Copy YAML")).to_be_visible()
    check_accessibility(page)
    press(page, "Copy YAML")
    expect(page.get_by_text("YAML copied")).to_be_visible()
    copied = yaml.safe_load(page.evaluate("navigator.clipboard.readText()"))
    assert copied == {"triggers": [webhook("kept", status="inactive")]}

    go(page, "/pipelines/deployed/triggers")
    expect(rows(page, "Triggers").filter(has_text="kept")).to_contain_text("File disagrees")
    go(page, f"/pipelines/deployed/triggers/{trigger['id']}/edit")
    field(page, "Description").fill("From git")
    press(page, "Save changes")
    expect(page.get_by_role("alert").filter(has_text="Not saved.")).to_contain_text("description: From git")
    project.write("tocsin.yaml", project.read("tocsin.yaml").replace("write_files: false\n", ""))
    until(lambda: server.get("/project")["write_files"], "the earlier settings")


def test_a_runner_may_run_it_but_not_change_it_or_see_its_url(visits, server):
    page = visits.as_user("ada", {"orders": "CAN_MANAGE_RUN"})
    visit(page, server.trigger("secret"))
    expect(page.get_by_role("region", name="Endpoint")).to_contain_text("takes CAN_MANAGE on orders")
    expect(page.get_by_role("button", name="Run@once")).to_be_enabled()
    for name in ("Disable trigger", "Edit"):
        expect(page.get_by_role("button", name=name)).to_be_disabled()
    go(page, f"/pipelines/slow/triggers/{server.trigger('eager')['id']}")
    expect(page.get_by_role("alert")).to_contain_text("Not found")
