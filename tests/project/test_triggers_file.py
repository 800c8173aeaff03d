from datetime import datetime

import pytest

from tests.support.project import schedule, webhook
from tocsin.project.triggers import read_triggers
from tocsin.rules.triggers.timetable import in_zone

FILE = "pipelines/etl/triggers.yaml"
QUARTZ = "quartz_cron_expression: 0 0 6 * * ?"


def read(project, content):
    project.write(FILE, content)
    return read_triggers(project.root, "etl")


def messages(found):
    return [str(problem).removeprefix(f"{FILE}:") for problem in found.problems]


def only(found):
    assert found.problems == []
    [entry] = found.entries.values()
    return entry.definition


def test_an_entry_as_mage_saves_it_draws_no_warning(project):
    text = """
        triggers:
        - description: null
          envs: []
          last_enabled_at: 2024-03-01 09:00:00.123456+00:00
          name: '  nightly '
          pipeline_uuid: etl
          schedule_interval: '@daily'
          schedule_type: time
          settings: null
          sla: null
          start_time: 2024-03-01 09:00:00
          status: active
          token: null
          variables: {}
        """
    definition = only(read(project, text))
    assert (definition.name, definition.frequency, definition.starts_active) == ("nightly", "@daily", True)


@pytest.mark.parametrize(
    ("keys", "frequency", "zone", "starts_active"),
    [
        ("schedule_interval: '@daily'", "@daily", "UTC", False),
        (
            "schedule_interval: 0 6 * * *, status: ACTIVE, timezone: Asia/Tokyo",
            "0 6 * * *",
            "Asia/Tokyo",
            True,
        ),
        ("schedule_type: API", None, "UTC", False),
        (
            "schedule: {quartz_cron_expression: '0 0 6 * * ?', timezone_id: Asia/Tokyo}",
            "0 0 6 * * ?",
            "Asia/Tokyo",
            True,
        ),
        (
            "schedule: {quartz_cron_expression: '0 0 6 * * ?', pause_status: paused}",
            "0 0 6 * * ?",
            "UTC",
            False,
        ),
        ("quartz_cron_expression: '0 0 6 * * ?', timezone_id: Asia/Tokyo", "0 0 6 * * ?", "Asia/Tokyo", True),
        ("periodic: {interval: 5, unit: minutes}", "every 5 minutes", "UTC", True),
        ("periodic: {interval: 1, unit: WEEKS}, pause_status: PAUSED", "every week", "UTC", False),
        ("trigger: {periodic: {interval: '2', unit: Hours}}", "every 2 hours", "UTC", True),
        (
            "trigger: {periodic: {interval: 2, unit: DAYS}, pause_status: PAUSED}",
            "every 2 days",
            "UTC",
            False,
        ),
    ],
)
def test_each_way_to_write_a_trigger(project, keys, frequency, zone, starts_active):
    definition = only(read(project, f"triggers:\n- {{name: a, {keys}}}"))
    assert (definition.frequency, definition.zone, definition.starts_active) == (
        frequency,
        zone,
        starts_active,
    )


@pytest.mark.parametrize(
    ("text", "frequency"),
    [
        (f"schedule:\n  {QUARTZ}\n  timezone_id: UTC\n  pause_status: UNPAUSED", "0 0 6 * * ?"),
        ("trigger:\n  periodic:\n    interval: 4\n    unit: HOURS", "every 4 hours"),
    ],
)
def test_a_file_of_one_trigger_names_it_after_the_pipeline(project, text, frequency):
    definition = only(read(project, text))
    assert (definition.name, definition.frequency, definition.starts_active) == ("etl", frequency, True)


@pytest.mark.parametrize(
    ("typed", "instant"),
    [
        ("2027-01-31", "2027-01-30T15:00:00+00:00"),
        ("'2027-01-31 06:00'", "2027-01-30T21:00:00+00:00"),
        ("2027-01-31 06:00:00", "2027-01-30T21:00:00+00:00"),
        ("2027-01-31T06:00:00Z", "2027-01-31T06:00:00+00:00"),
        ('"2027-01-31T06:00:00+02:00"', "2027-01-31T04:00:00+00:00"),
        ("2027-01-31 06:00:00.5 -05:00", "2027-01-31T11:00:00.500000+00:00"),
        ("2027-01-31 6:00:00", "2027-01-30T21:00:00+00:00"),
        ("2027-1-5 06:00 UTC", "2027-01-05T06:00:00+00:00"),
    ],
)
def test_a_start_time_is_in_the_triggers_zone_unless_it_has_an_offset(project, typed, instant):
    text = (
        f"triggers:\n- name: a\n  schedule_interval: '@daily'\n  timezone: Asia/Tokyo\n  start_time: {typed}"
    )
    definition = only(read(project, text))
    assert in_zone(definition.start_time, definition.zone) == datetime.fromisoformat(instant)


@pytest.mark.parametrize(
    ("keys", "place", "cause"),
    [
        ("schedule_interval: ''", "4: schedule_interval", "empty"),
        ("schedule_interval: '@dayly'", "4: schedule_interval", "@daily"),
        ("schedule_interval: 61 * * * *", "4: schedule_interval", "61"),
        ("schedule_interval: 0 0 6 * * ?", "4: schedule_interval", "quartz_cron_expression"),
        (
            "schedule:\n    quartz_cron_expression: 0 6 * * *",
            "5: schedule.quartz_cron_expression",
            "schedule_interval",
        ),
        (f"{QUARTZ}\n  timezone: Europe/Londn", "5: timezone", "Europe/London"),
        (f"{QUARTZ}\n  schedule_interval: '@daily'", "4: quartz_cron_expression", "cannot be combined"),
        (f"{QUARTZ}\n  status: activ", "5: status", "did you mean 'active'?"),
        (f"{QUARTZ}\n  status: active\n  pause_status: PAUSED", "6: pause_status", "disagree"),
        (f"{QUARTZ}\n  timezone: UTC\n  timezone_id: Asia/Tokyo", "6: timezone_id", "two different"),
        (f"{QUARTZ}\n  start_time: 01/02/2027", "5: start_time", "write 2027-01-31"),
        (f"{QUARTZ}\n  start_time: 2027-02-30", "5: start_time", "is not a date"),
        (f"{QUARTZ}\n  settings:\n    catch_up: lates", "6: settings.catch_up", "did you mean 'latest'?"),
        (f"{QUARTZ}\n  tags: [ok, {'x' * 71}]", "5: tags[1]", "at most 70 characters"),
        (f"{QUARTZ}\n  variables: {{event: 1}}", "5: variables", "reserved"),
        ("periodic: {interval: 0, unit: DAYS}", "4: periodic.interval", "greater than 0"),
        (
            "trigger:\n    periodic: {interval: 1, unit: HOUR}",
            "5: trigger.periodic.unit",
            "did you mean 'HOURS'?",
        ),
        ("status: active", "3: schedule_interval", "needs"),
    ],
)
def test_an_invalid_entry_is_listed_with_its_error_beside_valid_ones(project, keys, place, cause):
    good = "schedule_type: api"
    found = read(
        project, f"triggers:\n- {{name: before, {good}}}\n- name: bad\n  {keys}\n- {{name: after, {good}}}"
    )

    assert {name: entry.definition is not None for name, entry in found.entries.items()} == {
        "before": True,
        "bad": False,
        "after": True,
    }
    assert found.entries["bad"].error.startswith(f"{FILE}:{place}: ")
    assert cause in found.entries["bad"].error


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("  ", "cannot be empty"),
        ("---", "letter or digit"),
        ("x" * 256, "at most 255"),
        ("a\nb", "line breaks"),
    ],
)
def test_an_entry_with_a_bad_name_is_listed_by_its_position(project, name, cause):
    found = read(project, {"triggers": [webhook("x" * 255, tags=["é" * 70]), webhook(name)]})

    assert found.entries["x" * 255].error is None
    assert cause in found.entries["(entry 2)"].error


def test_of_two_entries_with_one_name_the_first_counts(project):
    found = read(project, {"triggers": [schedule("a", "@daily"), schedule(" a ", "@hourly")]})

    assert [entry.definition.frequency for entry in found.entries.values()] == ["@daily"]
    assert [(each.line, each.severity) for each in found.problems] == [(5, "warning")]


def test_a_slip_is_an_error_that_says_where_it_belongs(project):
    found = read(project, {"triggers": [webhook(catch_up="all", setings={}, settings={"timout": 5})]})

    assert found.entries["hook"].definition is None
    assert messages(found) == [
        "5: catch_up: unknown key here; it belongs under 'settings'",
        "6: setings: unknown key; did you mean 'settings'?",
        "8: settings.timout: unknown key; did you mean 'timeout'?",
    ]


def test_a_token_in_the_file_is_honoured_with_a_warning_that_does_not_repeat_it(project):
    found = read(project, {"triggers": [webhook(token="s3cret")]})
    definition = found.entries["hook"].definition

    assert definition.token == "s3cret"
    assert [(each.field, each.severity) for each in found.problems] == [("token", "warning")]
    assert "s3cret" not in f"{found.problems} {definition!r} {definition.written()}"


@pytest.mark.parametrize("text", ["", "triggers:", "triggers: []", "triggers:\n-\n"])
def test_an_empty_file_holds_no_triggers(project, text):
    found = read(project, text)
    assert (found.entries, found.problems, found.error) == ({}, [], None)


@pytest.mark.parametrize("text", ["trigers:\n- name: a", "triggers: {name: a}", "- name: a", "triggers: ["])
def test_a_file_of_the_wrong_shape_is_broken_rather_than_empty(project, text):
    assert read(project, text).error.startswith(FILE)
