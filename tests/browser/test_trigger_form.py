import re

import yaml
from playwright.sync_api import expect

from tests.browser.forms import enter, expect_fault, open_edit, open_new, saved, sent_changes
from tests.support.browsing import check_accessibility, field, press
from tests.support.project import schedule
from tests.support.waiting import until

BIG = 2**63 - 1


def fill(project):
    project.settings(
        catalog={"tables": {"main.silver.orders": {"format": "delta", "location": "lake/orders"}}}
    )
    project.write("landing/.keep", "")
    project.pipeline("plain")
    project.pipeline("crowd")
    project.triggers("crowd", *(schedule(f"rush {n}", "0 6 2 2 *", tags=["finance"]) for n in range(40)))
    project.pipeline("etl", variables={"schema": "public"})
    project.triggers(
        "etl",
        {
            "name": "morning",
            "schedule": {"quartz_cron_expression": "0 0 6 1 1 ?", "timezone_id": "Europe/London"},
            "start_time": "2030-07-01T05:00:00Z",
            "dst": "quartz",
            "envs": "dev",
            "sla": 7200,
            "variables": {"snapshot": BIG},
            "settings": {"timeout": 900, "catch_up": "all"},
        },
        schedule("shared", "@yearly"),
        {"name": "legacy", "schedule_type": "event", "event_matchers": [{"pattern": {"source": ["s3"]}}]},
        {"name": "wrapped", "trigger": {"file_arrival": {"url": "landing/", "poll_seconds": 9}}},
    )


def test_a_draft_is_not_stored_and_leaving_it_takes_a_confirmation(visits, server):
    page = visits.as_admin()
    open_new(page)
    expect(page.get_by_role("radiogroup", name="Type").get_by_role("radio")).to_contain_text(
        ["Schedule", "API", "File arrival", "Table update", "Run after", "Conditions"]
    )
    expect(page.get_by_role("radio", name="Event")).to_have_count(0)
    expect(field(page, "Time zone")).to_have_value("UTC")
    enter(page, "Name", "never made")

    page.get_by_role("link", name="Cancel").click()
    press(page, "Keep editing")
    expect(field(page, "Name")).to_have_value("never made")

    with page.expect_event("dialog") as asked:
        # Not by closing: Chromium then gives a page half a second to ask, which a busy machine misses.
        page.evaluate("setTimeout(() => location.reload())")
    assert asked.value.type == "beforeunload"
    asked.value.dismiss()

    page.get_by_role("link", name="Runs", exact=True).click()
    press(page, "Discard changes")
    page.wait_for_url("/runs")
    assert server.items("/triggers", name="never made") == []


def test_names_and_tags_follow_their_rules(page, server):
    open_new(page, "etl", " -- ")
    press(page, "Create trigger")
    expect_fault(page, "Name", "at least one letter or digit")
    expect(field(page, "Name")).to_be_focused()
    field(page, "Name").fill("x" * 256)
    expect_fault(page, "Name", "at most 255 characters, not 256")
    field(page, "Name").fill("  shared ")
    press(page, "Create trigger")
    expect_fault(page, "Name", "already has a trigger named 'shared'")

    field(page, "Name").fill(f"  {'é' * 255} ")
    field(page, "Description").fill("<b>why</b>")
    enter(page, "Tags", "t" * 71)
    expect_fault(page, "Tags", "at most 70 characters")
    field(page, "Tags").press("Backspace")
    enter(page, "Tags", "t" * 70)
    field(page, "Tags").fill("fin")
    page.get_by_role("option", name="finance").click()
    field(page, "Tags").press("Escape")
    page.get_by_label("Enable it now").uncheck()
    trigger = saved(page, server)
    assert not trigger["in_code"]
    assert trigger["definition"] == {
        "name": "é" * 255,
        "description": "<b>why</b>",
        "tags": ["t" * 70, "finance"],
        "schedule_interval": "@daily",
        "status": "inactive",
    }


def test_the_server_reads_each_frequency_as_it_is_typed(page):
    open_new(page)
    reading = page.get_by_role("region", name="When it will run")
    times = reading.get_by_role("listitem")
    page.get_by_label("Do not start before date/time").check()
    page.get_by_label("Earliest start").fill("2090-03-15T10:30")
    for frequency, first in {
        "Hourly": "2090-03-15 11:00",
        "Daily": "2090-03-16 00:00",
        "Weekly": "Mon 2090-03-20 00:00",
        "Monthly": "2090-04-01 00:00",
        "Periodic": "2090-03-15 10:30",
    }.items():
        field(page, "Frequency").select_option(label=frequency)
        expect(times.first).to_contain_text(first)
    field(page, "Unit").select_option("HOURS")
    field(page, "Every").fill("5")
    expect(times.nth(1)).to_contain_text("2090-03-15 15:30")

    field(page, "Frequency").select_option(label="Always on")
    expect(reading).to_contain_text("Again whenever its run ends")
    expect(page.get_by_label("Enable landing time")).to_have_count(0)

    field(page, "Frequency").select_option(label="Custom (cron)")
    field(page, "Cron expression").fill("0 9 * * 1-5")
    expect(reading).to_contain_text("At 09:00 on Monday to Friday")
    expect(times).to_have_count(5)
    field(page, "Dialect").select_option("quartz")
    expect(field(page, "Cron expression")).to_have_attribute("aria-invalid", "true")
    expect(times).to_have_count(0)
    field(page, "Cron expression").fill("0 0 0 30 2 ?")
    expect(reading).to_contain_text("will never run")
    field(page, "Cron expression").fill("0 15 7 ? * 2")
    expect(times.first).to_contain_text("Mon 2090-03-20 07:15")
    page.get_by_label("Enable landing time").check()
    expect(reading).to_contain_text("Finishes by")
    check_accessibility(page)


def test_every_setting_of_a_schedule_reaches_its_file(visits, server):
    page = visits.as_admin(timezone_id="Asia/Tokyo")
    page.add_init_script("localStorage.setItem('tocsin.local-time', 'true')")
    open_new(page, name="everything")
    expect(field(page, "Time zone")).to_have_value("Asia/Tokyo")
    field(page, "Time zone").fill("new york")
    page.get_by_role("option", name="America/New_York").click()
    page.get_by_label("Do not start before date/time").check()
    page.get_by_label("Earliest start").fill("2090-03-15T10:30")
    for label in (
        "landing time",
        "trigger SLA",
        "Keep running",
        "Skip run",
        "Create initial",
        "Save in code",
    ):
        page.get_by_label(label).check()
    field(page, "Expected to finish within").fill("1.5")
    field(page, "SLA unit").select_option("hours")
    page.get_by_label("exceed the timeout").select_option("warning")
    press(page, "Set up advanced settings")
    expect(field(page, "Most runs at once")).to_be_focused()
    field(page, "Most runs at once").fill("2")
    field(page, "Priority").fill("-3")
    field(page, "At that limit").select_option("skip")
    field(page, "After downtime").select_option("none")
    field(page, "Daylight saving").select_option("quartz")
    for name in ("dev", "prod"):
        enter(page, "Environments", name)
    field(page, "Timeout in seconds").fill("0")
    press(page, "Create trigger")
    expect_fault(page, "Timeout in seconds", "greater than 0")
    field(page, "Timeout in seconds").fill("600")
    assert saved(page, server)["in_code"]
    assert yaml.safe_load(server.project.read("pipelines/plain/triggers.yaml"))["triggers"] == [
        {
            "name": "everything",
            "status": "active",
            "schedule_interval": "@daily",
            "timezone": "America/New_York",
            "start_time": "2090-03-15T10:30:00",
            "dst": "quartz",
            "envs": ["dev", "prod"],
            "sla": 5400,
            "settings": {
                "timeout": 600,
                "timeout_status": "warning",
                "landing_time_enabled": True,
                "allow_blocks_to_fail": True,
                "skip_if_previous_running": True,
                "create_initial_pipeline_run": True,
                "catch_up": "none",
                "priority": -3,
                "pipeline_run_limit": 2,
                "on_pipeline_run_limit_reached": "skip",
            },
        }
    ]


def test_a_priority_of_zero_is_shown_and_kept_until_it_is_cleared(page, server):
    keys = {"pipeline": "plain", "name": "ranked", "schedule_type": "api", "settings": {"priority": 0}}
    trigger = server.post("/triggers", **keys)
    open_edit(page, trigger)
    expect(field(page, "Priority")).to_have_value("0")
    field(page, "Timeout in seconds").fill("60")
    assert saved(page, server, "Save changes")["definition"]["settings"] == {"priority": 0, "timeout": 60}

    open_edit(page, trigger)
    field(page, "Priority").fill("1001")
    press(page, "Save changes")
    expect_fault(page, "Priority", "1000")
    field(page, "Priority").fill("")
    assert saved(page, server, "Save changes")["definition"]["settings"] == {"timeout": 60}


def test_a_busy_time_for_one_run_gets_quieter_suggestions(page, server):
    open_new(page, name="one off")
    field(page, "Frequency").select_option(label="Once")
    page.get_by_label("Do not start before date/time").check()
    page.get_by_label("Earliest start").fill("2090-02-02T06:00")
    guidance = page.get_by_role("region", name="Load at that time")
    expect(guidance).to_contain_text("A busy time. 40 other starts")
    suggestion = guidance.get_by_role("button").first
    date, time = re.search(r"(\d+-\d+-\d+) (\d\d:\d\d)", suggestion.inner_text()).groups()
    suggestion.click()
    expect(guidance).to_contain_text("A quiet time")
    assert saved(page, server)["next_at"] == f"{date}T{time}:00+00:00"


def test_an_api_trigger_takes_variables_from_the_form_and_from_json(page, server):
    open_new(page, "etl", "hook")
    page.get_by_role("radio", name="API").click()
    expect(page.get_by_role("region", name="Endpoint")).to_contain_text("URL")
    expect(page.get_by_label("Create initial")).to_have_count(0)
    press(page, "Override schema")
    field(page, "Value of variable 1").fill('"42"')
    press(page, "Add variable")
    field(page, "Name of variable 2").fill("schema")
    expect(page.get_by_role("alert")).to_contain_text("given twice")
    press(page, "Delete variable 2")

    page.get_by_text("JSON", exact=True).click()
    editor = page.get_by_role("textbox", name="Variables as JSON")
    expect(editor).to_contain_text('"schema": "42"')
    for text, fault in {
        "{": "not valid JSON",
        "[1]": "must be an object",
        '{"a b": 1}': "whitespace",
    }.items():
        editor.fill(text)
        expect(page.get_by_role("alert")).to_contain_text(fault)
        expect(page.get_by_role("button", name="Format JSON")).to_be_disabled()
    editor.fill('{"execution_date": 1}')
    press(page, "Create trigger")
    expect(page.get_by_role("region", name="Runtime variables")).to_contain_text(
        "'execution_date' is reserved"
    )
    editor.fill(f'{{"schema":"42","id":{BIG}}}')
    press(page, "Format JSON")
    expect(editor.locator(".cm-line")).to_have_count(4)
    check_accessibility(page, dark_too=True)
    page.get_by_text("Form", exact=True).click()
    expect(field(page, "Value of variable 2")).to_have_value(str(BIG))

    trigger = saved(page, server)
    assert trigger["definition"]["variables"] == {"schema": "42", "id": BIG}
    open_edit(page, trigger)
    expect(page.get_by_role("region", name="Endpoint")).to_contain_text(f"curl -X POST '{trigger['url']}'")


def test_typing_over_coloured_json_replaces_it_within_the_security_policy(page):
    open_new(page, "etl", "typed")
    page.get_by_text("JSON", exact=True).click()
    editor = page.get_by_role("textbox", name="Variables as JSON")
    for text in ["[1]", '{"a": 12345, "b": "xyz"}'] * 10:  # Chromium keeps a colour only now and then.
        editor.fill(text)
        expect(editor).to_have_text(text)

    editor.get_by_text("12345").dblclick()
    page.keyboard.type("78")
    expect(editor).to_have_text('{"a": 78, "b": "xyz"}')
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.type("{}")
    expect(editor).to_have_text("{}")


def test_file_and_table_triggers_are_made_with_the_servers_faults_at_their_fields(page, server):
    open_new(page, name="files")
    page.get_by_role("radio", name="File arrival").click()
    field(page, "Location").fill("landing/")
    enter(page, "Only files matching", "*.csv")
    field(page, "Wait after last change").fill("120")
    field(page, "Poll every").fill("30")
    page.get_by_label("overwritten").uncheck()
    field(page, "Wait for a marker file").fill("a/b")
    press(page, "Create trigger")
    expect_fault(page, "Wait for a marker file", "plain file name")
    field(page, "Wait for a marker file").fill("_SUCCESS")
    assert saved(page, server)["definition"]["file_arrival"] == {
        "url": "landing/",
        "include": ["*.csv"],
        "wait_after_last_change_seconds": 120,
        "poll_seconds": 30,
        "on_change": False,
        "marker": "_SUCCESS",
    }

    open_new(page, name="tables")
    page.get_by_role("radio", name="Table update").click()
    enter(page, "Table names", "orders")
    press(page, "Create trigger")
    expect(field(page, "Table names")).to_be_focused()
    field(page, "Table names").press("Backspace")
    enter(page, "Table names", "main.silver.orders")
    field(page, "Start a run when").select_option("ALL_UPDATED")
    assert saved(page, server)["definition"]["table_update"] == {
        "table_names": ["main.silver.orders"],
        "condition": "ALL_UPDATED",
    }


def test_an_edit_sends_only_what_changed(page, server):
    before = server.trigger("morning")
    open_edit(page, before)
    expect(field(page, "Cron expression")).to_have_value("0 0 6 1 1 ?")
    expect(page.get_by_label("Earliest start")).to_have_value("2030-07-01T06:00")
    expect(field(page, "SLA unit")).to_have_value("hours")
    expect(page.get_by_role("button", name="Save changes")).to_be_disabled()
    field(page, "Timeout in seconds").fill("")
    press(page, "Override schema")
    request = sent_changes(page)
    variables = {"snapshot": BIG, "schema": "public"}
    assert request.post_data_json == {"variables": variables, "settings": {"timeout": None}}
    assert request.headers["if-match"] == before["revision"]
    after = server.trigger("morning")["definition"]
    assert after == before["definition"] | {"variables": variables, "settings": {"catch_up": "all"}}

    open_edit(page, before)
    field(page, "Frequency").select_option(label="Monthly")
    field(page, "Daylight saving").select_option("standard")
    field(page, "Environments").press("Backspace")
    assert sent_changes(page).post_data_json == {"schedule_interval": "@monthly", "dst": None, "envs": None}
    assert server.trigger("morning")["timezone"] == "Europe/London"


def test_a_legacy_or_wrapped_trigger_can_become_an_api_trigger(page, server):
    open_edit(page, server.trigger("legacy"))
    field(page, "Description").fill("from before")
    assert sent_changes(page).post_data_json == {"description": "from before"}
    expect(page.get_by_role("region", name="Event matchers")).to_contain_text('{"source":["s3"]}')
    for name, kind in {"legacy": "Event", "wrapped": "File arrival"}.items():
        open_edit(page, server.trigger(name))
        expect(page.get_by_role("radio", name=kind)).to_be_checked()
        page.get_by_role("radio", name="API").click()
        assert saved(page, server, "Save changes")["type"] == "api"


def test_a_conflict_loses_neither_persons_change(page, server):
    trigger = server.trigger("shared")
    open_edit(page, trigger)
    field(page, "Description").fill("mine")
    server.patch(trigger, sla=60)
    press(page, "Save changes")
    expect(page.get_by_role("alert")).to_contain_text("Someone changed sla")
    expect(field(page, "Description")).to_have_value("mine")
    press(page, "Put my changes on top")
    expect(page.get_by_label("trigger SLA")).to_be_checked()
    definition = saved(page, server, "Save changes")["definition"]
    assert (definition["description"], definition["sla"]) == ("mine", 60)


def test_a_zone_is_saved_as_it_was_typed_or_refused(visits, server):
    page = visits.as_admin(timezone_id="America/Chicago")
    open_new(page, name="zoned")
    zone = field(page, "Time zone")
    zone.fill("kolk")
    expect(page.get_by_role("option", name="Asia/Kolkata")).to_be_visible()
    zone.press("ArrowDown")
    zone.press("Enter")
    expect(zone).to_have_value("Asia/Kolkata")
    for typed, meant in (("tokyo", "Asia/Tokyo"), ("EST", "EST"), ("IST", "IST")):
        zone.fill(typed)
        zone.blur()
        expect(zone).to_have_value(meant)
    expect_fault(page, "Time zone", "unknown time zone 'IST'")
    page.get_by_label("Do not start before date/time").check()
    page.get_by_label("Earliest start").fill("2090-03-15T10:30")
    zone.fill("asia/kolkata")
    zone.blur()
    assert saved(page, server)["timezone"] == "Asia/Kolkata"
    expect(page.get_by_text("2090-03-15 10:30 Asia/Kolkata", exact=True)).to_be_visible()


BY_HAND = """\
triggers:
- name: by hand
  status: inactive
  tags:
  - finance  # for accounts
  variables:
    region: eu  # for now
  when:
    min_time_between_triggers_seconds: 0  # on purpose
    file_arrival:  # from the shops
      url: landing/
      include: "*.csv"
"""


def test_an_edit_touches_only_what_was_changed_also_after_a_conflict(visits, server):
    server.project.pipeline("hand")
    file = server.project.root / "pipelines/hand/triggers.yaml"
    server.project.write("pipelines/hand/triggers.yaml", BY_HAND)
    [trigger] = until(lambda: server.items("/triggers", pipeline="hand"))
    page = visits.as_admin()
    open_edit(page, trigger)
    enter(page, "Tags", "mine")
    field(page, "Wait after last change").fill("30")
    field(page, "Value of variable 1").fill("us")
    theirs = BY_HAND.replace("now\n", "now\n    added: 1  # by hand\n").replace(
        "accounts\n", "accounts\n  - theirs\n"
    )
    server.project.write("pipelines/hand/triggers.yaml", theirs)
    until(lambda: "theirs" in server.trigger("by hand")["tags"])
    press(page, "Save changes")
    press(page, "Put my changes on top")
    assert saved(page, server, "Save changes")["status"] == "inactive"
    mine = theirs.replace("theirs\n", "theirs\n  - mine\n").replace("eu ", "us ")
    assert file.read_text() == mine + "    wait_after_last_change_seconds: 30\n"

    open_edit(page, trigger)
    page.get_by_label("Enable it now").check()
    assert saved(page, server, "Save changes")["status"] == "active"


def test_a_viewer_cannot_create(visits):
    page = visits.as_user("ada", {"plain": "CAN_MANAGE_RUN"})
    open_new(page)
    expect(page.get_by_role("button", name="Create trigger")).to_be_disabled()
    open_new(page, "etl")
    expect(page.get_by_role("alert")).to_contain_text("Not found")
