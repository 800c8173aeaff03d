import shutil

import pytest

from tests.support.project import schedule, webhook
from tests.support.rig import at
from tocsin.model.errors import ConflictError, InvalidError, TocsinError
from tocsin.model.requests import TriggerFilter
from tocsin.model.trigger import TIMING_KEYS
from tocsin.operations.triggers import edit as operations
from tocsin.operations.triggers import enable

FILE = "pipelines/etl/triggers.yaml"
TEXT = """\
# Owned by finance.
triggers:
  - name: nightly   # the big one
    schedule_interval: '0 2 * * *'
    status: active
    settings:
      timeout: 60  # seconds

  # Moved from Lakeflow.
  - name: morning
    schedule: {quartz_cron_expression: "0 0 6 * * ?", timezone_id: Europe/London, pause_status: UNPAUSED}
  - name: often
    trigger:
      periodic: {interval: 5, unit: HOURS}
"""


@pytest.fixture
def rig(project, rig_at):
    project.pipeline("etl")
    project.write(FILE, TEXT)
    return rig_at("09:00")


def edit(rig, name, changes, revision=None):
    return rig.do(operations.edit, rig.trigger(name).id, changes, revision)


def assert_settled(rig):
    """File and database agree, so reading the file again changes neither."""
    before = (rig.triggers(), rig.project.read(FILE))
    rig.sync()
    rig.restart()
    assert (rig.triggers(), rig.project.read(FILE)) == before


@pytest.mark.parametrize(
    ("name", "changes", "old", "new"),
    [
        ("nightly", {"schedule_interval": "@daily"}, "'0 2 * * *'", "'@daily'"),
        ("nightly", {"name": "daily"}, "nightly", "daily"),
        ("nightly", {"status": "inactive"}, "status: active", "status: inactive"),
        ("nightly", {"settings": {"timeout": 90}}, "timeout: 60", "timeout: 90"),
        ("nightly", {"settings": {"timeout": "90"}}, "timeout: 60", "timeout: 90"),
        (
            "nightly",
            {"variables": {"a": "1", "b": 1.0}},
            "# seconds\n",
            "# seconds\n    variables:\n      a: '1'\n      b: 1.0\n",
        ),
        ("nightly", {"settings": {"catch_up": "all"}}, "# seconds\n", "# seconds\n      catch_up: all\n"),
        ("nightly", {"description": "a: #b"}, "# seconds\n", "# seconds\n    description: 'a: #b'\n"),
        ("nightly", {"settings": None}, "    settings:\n      timeout: 60  # seconds\n", ""),
        ("nightly", {"token": "kept-out-of-the-file"}, "", ""),
        ("morning", {"status": "inactive"}, "UNPAUSED", "PAUSED"),
        ("morning", {"timezone": "Asia/Tokyo"}, "Europe/London", "Asia/Tokyo"),
        ("morning", {"quartz_cron_expression": "0 0 7 * * ?"}, "0 0 6", "0 0 7"),
        ("often", {"periodic": {"interval": 7}}, "interval: 5", "interval: 7"),
        ("often", {"status": "inactive"}, "HOURS}\n", "HOURS}\n    status: inactive\n"),
        (
            "often",
            {"schedule_interval": "@hourly"},
            "trigger:\n      periodic: {interval: 5, unit: HOURS}",
            "schedule_interval: '@hourly'\n    status: active",
        ),
    ],
)
def test_an_edit_changes_just_its_own_characters(project, rig, name, changes, old, new):
    edit(rig, name, changes)
    assert project.read(FILE) == TEXT.replace(old, new)
    assert_settled(rig)


@pytest.mark.parametrize(("mark", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_disable_all_writes_every_status_in_one_go(project, rig, mark, newline):
    project.write(FILE, (mark + TEXT.replace("\n", newline)).encode())
    rig.sync()

    rig.do(enable.disable_matching, TriggerFilter())

    wanted = TEXT.replace(": active", ": inactive").replace("UNPAUSED", "PAUSED") + "    status: inactive\n"
    assert project.read(FILE) == mark + wanted.replace("\n", newline)
    assert_settled(rig)


def test_create_save_in_code_and_delete(project, rig):
    hook = rig.do(operations.create, "etl", webhook())
    assert project.read(FILE) == TEXT

    rig.do(operations.save_in_code, hook.id)
    rig.do(
        operations.create, "etl", {"schedule_interval": "@weekly", "name": "weekly", "sla": 60}, in_code=True
    )
    saved = "  - name: hook\n    status: active\n    schedule_type: api\n"
    created = "  - name: weekly\n    schedule_interval: '@weekly'\n    sla: 60\n"
    assert project.read(FILE) == TEXT + saved + created
    assert_settled(rig)
    assert (rig.trigger("hook").id, rig.trigger("hook").token) == (hook.id, hook.token)

    rig.do(operations.delete, hook.id)
    assert project.read(FILE) == TEXT + created
    assert_settled(rig)


def test_the_first_saved_trigger_makes_the_file_and_the_last_deleted_leaves_it_valid(project, rig_at):
    project.pipeline("etl")
    rig = rig_at()
    made = rig.do(operations.create, "etl", webhook(), in_code=True)
    assert project.read(FILE) == "triggers:\n- name: hook\n  status: active\n  schedule_type: api\n"
    rig.do(operations.delete, made.id)
    assert project.read(FILE) == "triggers: []\n"
    assert_settled(rig)


def test_a_file_that_is_one_lakeflow_trigger_is_edited_in_place(project, rig_at):
    project.pipeline("etl")
    text = "schedule:\n  quartz_cron_expression: 0 0 6 * * ?\n  pause_status: UNPAUSED\n"
    project.write(FILE, text)
    rig = rig_at()
    edit(rig, "etl", {"status": "inactive"})
    edit(rig, "etl", {"name": "morning"})
    assert project.read(FILE) == text.replace("UNPAUSED", "PAUSED") + "name: morning\n"
    assert_settled(rig)


def test_a_renamed_trigger_keeps_its_id_and_runs(rig):
    rig.advance("2027-06-01 14:00")
    often = rig.trigger("often").id
    edit(rig, "often", {"name": "seldom"})
    assert_settled(rig)
    assert [(each.id, each.name) for each in rig.triggers()][2:] == [(often, "seldom")]
    assert rig.dates(trigger_id=often) == [at("14:00")]


@pytest.mark.parametrize("has_synced", [False, True])
def test_a_form_and_an_editor_do_not_overwrite_each_other(project, rig, has_synced):
    opened = rig.trigger("nightly").definition.revision
    by_hand = TEXT.replace("0 2 *", "0 3 *")
    project.write(FILE, by_hand)
    if has_synced:
        rig.sync()

    with pytest.raises(ConflictError, match="changed since you read it"):
        edit(rig, "nightly", {"description": "new"}, opened)
    assert project.read(FILE) == by_hand

    edit(rig, "nightly", {"description": "new"})
    assert project.read(FILE) == by_hand.replace("# seconds\n", "# seconds\n    description: new\n")
    assert rig.trigger("nightly").next_at == at("2027-06-02 03:00")


def test_an_edit_of_a_key_that_was_just_changed_by_hand_is_refused(project, rig):
    project.write(FILE, TEXT.replace("0 2 *", "0 3 *"))
    with pytest.raises(ConflictError, match="schedule_interval was changed in the file"):
        edit(rig, "nightly", {"schedule_interval": "0 4 * * *"})
    assert project.read(FILE) == TEXT.replace("0 2 *", "0 3 *")


def test_a_deployment_without_a_status_does_not_undo_an_operator(project, rig):
    edit(rig, "nightly", {"status": "inactive"})
    edit(rig, "often", {"status": "inactive"})
    project.write(FILE, TEXT.replace("status: active", "description: deployed"))
    rig.sync()

    assert rig.trigger("nightly").definition.description == "deployed"
    assert [each.name for each in rig.triggers(status="active")] == ["morning"]


def test_a_removed_entry_and_a_deleted_pipeline_leave_flagged_triggers(project, rig_at):
    for name in ("etl", "gone"):
        project.pipeline(name)
    project.triggers("etl", schedule("kept", "@hourly"), schedule("removed", "@hourly"))
    project.triggers("gone", schedule("orphan", "@hourly"))
    rig = rig_at("09:30")

    project.triggers("etl", schedule("kept", "@hourly"))
    shutil.rmtree(project.root / "pipelines/gone")
    rig.sync()
    rig.advance("10:00")

    assert [each.flag for each in rig.triggers()] == [None, "not in file", "pipeline missing"]
    assert [run.trigger_name for run in rig.runs()] == ["kept"]
    with pytest.raises(ConflictError, match="not in file"):
        edit(rig, "removed", {"status": "active"})


def test_prune_deletes_removed_entries_but_no_trigger_of_the_database(project, rig):
    rig.do(operations.create, "etl", webhook())
    project.triggers("etl", schedule("nightly", "@daily"), prune=True)
    rig.sync()
    assert [each.name for each in rig.triggers()] == ["nightly", "hook"]


def test_a_legacy_event_entry_is_listed_but_none_can_be_made(project, rig):
    project.triggers("etl", {"name": "old", "schedule_type": "event", "event_matchers": [{"pattern": {}}]})
    rig.sync()

    assert edit(rig, "old", {"description": "to go"}).definition.type == "event"
    with pytest.raises(InvalidError, match=r"^schedule_type: "):
        rig.do(operations.create, "etl", {"name": "new", "schedule_type": "event"})


def test_a_read_only_folder_takes_switches_and_refuses_edits(project, rig):
    (project.root / FILE).parent.chmod(0o555)

    edit(rig, "nightly", {"status": "inactive"})
    rig.do(operations.create, "etl", webhook())
    before = rig.triggers()
    for operation, *arguments in [
        (operations.edit, before[0].id, {"description": "new"}),
        (operations.delete, before[0].id),
        (operations.save_in_code, before[3].id),
    ]:
        with pytest.raises(ConflictError, match="read-only"):
            rig.do(operation, *arguments)
    rig.restart()

    assert (project.read(FILE), rig.triggers()) == (TEXT, before)
    assert not rig.trigger("nightly").active


@pytest.mark.parametrize("text", ["triggers: [", "triggers:\n- name: nightly\n  schedule_interval: never\n"])
def test_a_trigger_can_be_stopped_while_its_file_is_broken(project, rig, text):
    project.write(FILE, text)
    rig.sync()
    edit(rig, "nightly", {"status": "inactive"})
    assert project.read(FILE) == text

    project.write(FILE, TEXT)
    rig.sync()
    assert not rig.trigger("nightly").active


def test_entries_that_share_an_anchor_are_switched_one_by_one(project, rig):
    project.write(
        FILE, "triggers:\n- &a {name: a, schedule_type: api, status: active}\n- {<<: *a, name: b}\n"
    )
    rig.sync()
    edit(rig, "a", {"status": "inactive"})
    rig.sync()
    assert [each.name for each in rig.triggers(status="active")] == ["b"]


@pytest.mark.parametrize("in_code", [False, True])
@pytest.mark.parametrize(
    ("changes", "field"),
    [
        ({"settings": {"timeout": 0}}, "settings.timeout"),
        ({"settings": {"timeout": -5}}, "settings.timeout"),
        ({"settings": {"pipeline_run_limit": 0}}, "settings.pipeline_run_limit"),
        ({"settings": {"timeuot": 5}}, "settings.timeuot"),
        ({"sla": -1}, "sla"),
        ({"periodic": {"interval": 0, "unit": "HOURS"}}, "periodic.interval"),
        ({"name": " nightly "}, "name"),
        ({"name": None}, "name"),
        ({"schedule_type": "time"}, "schedule_interval"),
        ({"schedule_type": "event"}, "schedule_type"),
        ({"status": "asleep"}, "status"),
    ],
)
def test_bad_input_is_refused_whole_with_the_field_named(project, rig, changes, field, in_code):
    rig.do(operations.create, "etl", webhook(), in_code=in_code)
    before = (rig.triggers(), project.read(FILE))

    with pytest.raises(TocsinError, match=f"^{field}: "):
        edit(rig, "hook", {"description": "new"} | changes)
    with pytest.raises(TocsinError, match=f"^{field}: "):
        rig.do(operations.create, "etl", webhook("new") | changes, in_code=in_code)

    assert (rig.triggers(), project.read(FILE)) == before


def test_an_entry_that_relied_on_starting_active_says_so_once_its_kind_changes(project, rig_at):
    project.pipeline("etl")
    project.triggers("etl", {"name": "often", "periodic": {"interval": 5, "unit": "MINUTES"}})
    rig = rig_at()

    rig.do(operations.edit, rig.trigger("often").id, {"schedule_interval": "@daily"})

    expected = "triggers:\n- name: often\n  schedule_interval: '@daily'\n  status: active\n"
    assert project.read("pipelines/etl/triggers.yaml") == expected


def test_a_fault_that_returns_after_it_was_mended_is_alerted_again(project, rig_at):
    project.pipeline("etl")
    rig = rig_at()
    for interval in ("@daily", "nonsense", "@daily", "nonsense"):
        project.triggers("etl", {"name": "nightly", "schedule_interval": interval})
        rig.sync()

    assert [alert.kind for alert in rig.alerts()] == ["trigger_error"] * 2


def test_a_new_name_is_written_trimmed(rig):
    edit(rig, "nightly", {"name": "  daily "})

    assert rig.project.read(FILE) == TEXT.replace("nightly", "daily")


@pytest.mark.parametrize("name", ["nightly", "morning", "often"])
def test_becoming_an_api_trigger_drops_the_schedule_and_keeps_the_status(rig, name):
    edit(rig, name, {"schedule_type": "api"})

    assert rig.trigger(name).active
    assert rig.trigger(name).definition.given(TIMING_KEYS) == {}
    assert_settled(rig)


def test_a_schedule_that_an_api_trigger_would_ignore_is_refused(rig):
    edit(rig, "nightly", {"schedule_type": "api"})

    with pytest.raises(InvalidError, match="schedule_interval: has no effect with schedule_type: api"):
        edit(rig, "nightly", {"schedule_interval": "@daily"})
    with pytest.raises(InvalidError, match="schedule_interval: a trigger needs"):
        edit(rig, "nightly", {"schedule_type": "time"})
