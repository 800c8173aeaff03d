"""`tocsin import-mage`."""

import json
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.commands import data, printed, tocsin
from tests.support.mage_database import MageDatabase
from tests.support.postgres import PASSWORD
from tests.support.project import command, schedule, webhook
from tests.support.rig import at
from tests.support.site import ok
from tocsin import mage_import
from tocsin.mage_import.source.reader import connected
from tocsin.model.access import BUILT_IN_ADMIN
from tocsin.model.backfill import BackfillRequest
from tocsin.model.errors import ConflictError, InvalidError, TocsinError
from tocsin.model.requests import RetryRequest
from tocsin.operations import backfills, event_triggers, runs
from tocsin.operations.triggers import edit, enable
from tocsin.server.mage import shapes

INITIAL = {"create_initial_pipeline_run": True}


@pytest.fixture
def mage(project, tmp_path):
    project.pipeline("etl")
    with closing(MageDatabase(f"sqlite:///{tmp_path}/mage-ai.db")) as database:
        yield database


@pytest.fixture(params=["sqlite", "postgres"])
def any_mage(request, mage):
    if request.param == "sqlite":
        yield mage
    else:
        with closing(MageDatabase(request.getfixturevalue("postgres_url"))) as database:
            yield database


def imported(rig, mage, **options):
    return rig.do(mage_import.import_mage, mage.url, has_server=True, **options)


def actions(report):
    return {each.name: each.action for each in report.triggers}


def notes(report, name):
    return "; ".join(note for each in report.triggers if each.name == name for note in each.notes)


def test_triggers_and_their_history_come_over_once(project, rig_at, any_mage, monkeypatch):
    mage = any_mage
    monkeypatch.setattr(mage_import, "RUNS_PER_BATCH", 2)
    for file in ("data_loaders/a.py", "transformers/b.py", "conditionals/if.py"):
        project.write(file, "")
    project.pipeline(
        "etl",
        {"uuid": "a", "type": "data_loader", "configuration": {"dynamic": True}},
        {"uuid": "b", "type": "transformer", "upstream_blocks": ["a"]},
        command("gated", "true"),
        conditionals=[{"uuid": "if", "type": "conditional", "upstream_blocks": ["gated"]}],
    )
    settings = {"timeout": "", "landing_time_enabled": True, "skip_if_previous_running": True}
    daily = mage.trigger(
        "daily",
        "0 6 * * *",
        tags=["money"],
        variables={"v": 1, "ds": "x"},
        sla=60,
        settings=settings,
        start_time="2027-01-01 05:00:00",
    )
    hook, backfill = mage.trigger("hook", "@once", schedule_type="API"), mage.trigger("Backfill jan", "@once")
    gone, bad = mage.trigger("gone", pipeline_uuid="removed"), mage.trigger("bad", "61 * * * *")
    mage.add("backfill", name="jan", pipeline_uuid="etl", pipeline_schedule_id=backfill, status="RUNNING")
    mage.add("secret", name="db_password", value="encrypted")
    failed = mage.run(daily, "2027-05-31 06:00", "FAILED", passed_sla=True)
    mage.add("block_run", pipeline_run_id=failed, block_uuid="a", status="COMPLETED")
    mage.add("block_run", pipeline_run_id=failed, block_uuid="b:0", status="COMPLETED")
    mage.add(
        "block_run",
        pipeline_run_id=failed,
        block_uuid="b:1",
        status="FAILED",
        metrics={"error": {"error": "boom"}},
    )
    mage.add("block_run", pipeline_run_id=failed, block_uuid="gated", status="CONDITION_FAILED")
    mage.run(daily, "2027-05-31 06:00", completed_at="2027-05-31 07:00:00")
    variables = {"v": float("nan") if mage.url.startswith("sqlite") else None, "execution_partition": "2/x"}
    running = mage.run(hook, "2027-06-01 08:00", "RUNNING", variables=variables, event_variables={"top": 1})
    mage.run(backfill, "2024-01-01 00:00", "INITIAL", backfill_id=1)
    mage.run(gone, "2027-06-01 08:00", pipeline_uuid="removed")
    mage.run(bad, "2027-06-01 08:00")
    rig = rig_at()

    dry = imported(rig, mage, dry_run=True)
    assert (rig.triggers(), rig.runs()) == ([], [])
    report = imported(rig, mage)
    assert (dry.runs, actions(dry), {each.id for each in dry.triggers}) == (
        report.runs,
        actions(report),
        {None},
    )
    assert actions(report) == {"daily": "created", "hook": "created"} | dict.fromkeys(
        ("Backfill jan", "gone", "bad"), "left"
    )
    assert notes(report, "bad").startswith("schedule_interval: ")
    assert "'ds' is left out" in notes(report, "daily")
    assert (report.runs.imported, report.runs.unfinished) == (4, 2)
    assert report.runs.left == {"no pipeline is named 'removed'": 1, "trigger etl/bad was left": 1}
    assert (report.backfills_left, report.secrets_left) == (["etl/jan"], ["db_password"])
    assert rig.trigger("daily").definition.written() == {
        "name": "daily",
        "status": "active",
        "schedule_type": "time",
        "schedule_interval": "0 6 * * *",
        "start_time": "2027-01-01T05:00:00Z",
        "tags": ["money"],
        "variables": {"v": 1},
        "sla": 60,
        "settings": {"skip_if_previous_running": True},
    }
    assert [(run.origin, run.trigger_name, run.status, run.execution_date) for run in rig.runs()] == [
        ("schedule", "daily", "failed", at("2027-05-31 06:00")),
        ("schedule", "daily", "completed", at("2027-05-31 06:00")),
        ("api", "hook", "cancelled", at("08:00")),
        ("backfill", "Backfill jan", "cancelled", at("2024-01-01 00:00")),
    ]
    assert (rig.run(1).reason, rig.run(1).sla_missed) == ("block 'b:1' failed in Mage: boom", True)
    assert rig.blocks(1) == {"a": "completed", "b": "failed", "gated": "condition_failed", "if": "completed"}
    shown = shapes.block_runs(rig.run(1), "T")
    assert {each["block_uuid"]: each["status"] for each in shown} == {
        "a": "completed",
        "b:0": "completed",
        "b:1": "failed",
        "gated": "condition_failed",
    }
    _, retried, cut_off, _ = (run.id for run in rig.runs())
    assert rig.run(retried).finished_at == at("2027-05-31 07:00")
    assert (rig.run(cut_off).variables, rig.run(cut_off).event) == ({"v": None}, {"top": 1})
    assert (rig.executing, rig.alerts()) == ([], [])

    mage.change("pipeline_run", running, status="COMPLETED")
    mage.change("pipeline_schedule", bad, schedule_interval="@daily")
    again = imported(rig, mage)
    assert [actions(again)[name] for name in ("daily", "hook", "bad")] == [
        "unchanged",
        "unchanged",
        "created",
    ]
    assert (again.runs.imported, again.runs.updated, again.runs.unchanged) == (1, 1, 3)
    assert (len(rig.runs()), rig.run(cut_off).status, rig.run(cut_off).reason) == (5, "completed", None)

    with pytest.raises(ConflictError, match="imported without its outputs"):
        rig.do(runs.retry, 1, RetryRequest(blocks="failed"))
    rig.do(runs.retry, 1, RetryRequest())
    assert rig.executing == [(1, "a"), (1, "if")]
    with connected(mage.url) as connection, pytest.raises(TocsinError, match=r"read-?only"):
        connection.exec_driver_sql("DELETE FROM tag")


def test_old_urls_keep_working_until_the_token_changes(project, rig_at, site_of, mage):
    project.triggers(
        "etl", webhook("first", token="copied"), webhook("second", token="copied"), webhook("ours")
    )
    # Each has the id of another of ours, and two of them its token too.
    mage.trigger("second", id=1, token="copied")
    mage.trigger("first", id=2, token="copied")
    mage.trigger("ui", id=3)
    mage.trigger("ui", id=40, token="twin")
    site = site_of(rig := rig_at())
    assert actions(imported(rig, mage)) == {
        "first": "matched",
        "second": "matched",
        "ui": "created",
        "ui (Mage 40)": "created",
    }

    def call(number, token):
        answer = site.stranger.post(f"/pipeline_schedules/{number}/pipeline_runs/{token}")
        return (
            rig.run(answer.json()["pipeline_run"]["id"]).trigger_name
            if answer.is_success
            else answer.status_code
        )

    for _ in range(2):
        assert [call(1, "copied"), call(2, "copied"), call(3, "ui-token"), call(40, "twin")] == [
            "second",
            "first",
            "ui",
            "ui (Mage 40)",
        ]
        assert [call(each.id, each.token) for each in rig.triggers()] == [
            each.name for each in rig.triggers()
        ]
        assert set(actions(imported(rig, mage)).values()) == {"unchanged"}
        rig.reader.load_all(rig.now)
    assert [call(40, "wrong"), call(41, "twin"), call(1, "ui-token")] == [401, 404, 401]
    by_header = site.stranger.post(
        "/pipeline_schedules/3/api_trigger", headers={"Authorization": "Bearer ui-token"}
    )
    assert ok(by_header)["pipeline_run"]["pipeline_schedule_id"] == rig.trigger("ui").id

    rig.do(edit.rotate_token, rig.trigger("ui").id)
    rig.do(edit.delete, rig.trigger("ui (Mage 40)").id)
    assert "no longer works" in notes(imported(rig, mage), "ui")
    assert [call(3, "ui-token"), call(40, "twin"), len(rig.triggers())] == [401, 401, 4]
    mage.change("pipeline_schedule", 3, token="newer")
    imported(rig, mage)
    assert [call(3, "ui-token"), call(3, "newer")] == [401, "ui"]


def test_a_repeat_follows_mage_until_the_trigger_is_edited_here(rig_at, mage):
    ids = [mage.trigger(name, "@daily") for name in ("followed", "edited")]
    rig = rig_at()
    imported(rig, mage)
    rig.do(edit.edit, rig.trigger("edited").id, {"status": "inactive"})
    rig.do(edit.edit, rig.trigger("followed").id, {"name": "renamed"})
    assert actions(imported(rig, mage)) == {"renamed": "unchanged", "edited": "unchanged"}
    for trigger_id in ids:
        mage.change("pipeline_schedule", trigger_id, schedule_interval="@hourly")
    assert "that definition stays" in notes(imported(rig, mage), "edited")
    assert [(each.name, each.definition.frequency, each.active) for each in rig.triggers()] == [
        ("renamed", "@hourly", True),
        ("edited", "@daily", False),
    ]


def test_a_trigger_in_a_file_gains_tags_and_patterns_and_the_file_stays(project, rig_at, mage):
    entries = [
        {"name": "s3", "schedule_type": "event", "status": "active"},
        schedule("off", "@daily", tags=["own"]),
    ]
    project.triggers("etl", *entries)
    text = project.read("pipelines/etl/triggers.yaml")
    mage.trigger("s3", tags=["aws"], patterns=[{"source": ["s3"]}])
    mage.trigger("off", "@hourly", tags=["mage"], status="INACTIVE")
    rig = rig_at()
    imported(rig, mage)
    rig.restart()
    assert project.read("pipelines/etl/triggers.yaml") == text
    off, s3 = rig.trigger("off"), rig.trigger("s3")
    assert (off.active, off.definition.frequency, off.definition.tags) == (False, "@daily", ("own",))
    assert rig.triggers(tag="aws") == [s3]
    assert len(rig.do(event_triggers.deliver, BUILT_IN_ADMIN, {"source": "s3"}, None).started) == 1

    rig.do(edit.edit, s3.id, {"tags": None}, s3.definition.revision)
    rig.do(edit.edit, off.id, {"status": "active"})
    assert set(actions(imported(rig, mage)).values()) == {"unchanged"}
    rig.restart()
    assert (rig.trigger("s3").definition.tags, rig.trigger("off").active) == ((), True)
    assert rig.trigger("s3").definition.event_matchers == s3.definition.event_matchers


@pytest.mark.parametrize("in_file", [False, True])
def test_nothing_that_mage_ran_runs_again(project, rig_at, mage, in_file):
    cases = {
        "once": ("@once", {}, "2027-05-01 08:00"),
        "initial": ("@daily", INITIAL, "2027-06-01 00:00"),
        "all": ("@hourly", INITIAL | {"catch_up": "all"}, "2027-06-01 09:00"),
        "landing": ("@daily", {"landing_time_enabled": True}, "2027-06-01 18:00"),
        "always": ("@always_on", {}, "2027-06-01 09:00"),
        "never ran": ("@once", {}, None),
    }
    start = "2027-01-01 18:00:00"
    for name, (interval, settings, ran_at) in cases.items():
        trigger_id = mage.trigger(name, interval, settings=settings, start_time=start)
        if ran_at:
            mage.run(trigger_id, ran_at, "RUNNING")
    rig = rig_at("09:10")
    rig.do(enable.set_hold, True)
    if in_file:
        project.triggers(
            "etl",
            *(schedule(name, case[0], settings=case[1], start_time=start) for name, case in cases.items()),
        )
    mage_import.import_mage(rig.context, mage.url)
    # No server runs, and Mage goes on with 10:00 and 11:00, until the release.
    rig.now = at("11:30")
    enable.set_hold(rig.context, False)
    rig.restart()
    rig.advance("12:00")
    assert sorted((run.trigger_name, run.execution_date) for run in rig.runs()[5:]) == [
        ("all", at("12:00")),
        ("always", at("11:30")),
        ("never ran", at("09:10")),
    ]
    assert (rig.decisions("all")[0].outcome, rig.decisions("all")[0].count) == ("skipped", 2)
    assert rig.trigger("landing").next_at == at("2027-06-02 18:00")


def test_without_a_hold_an_always_on_trigger_waits_for_its_run_in_mage(rig_at, mage):
    run_id = mage.run(mage.trigger("always", "@always_on"), "2027-06-01 08:00", "RUNNING")
    mage.run(mage.trigger("later", "@daily", settings=INITIAL, status="INACTIVE"), "2027-06-01 00:00")
    rig = rig_at()
    assert "has not ended" in notes(imported(rig, mage), "always")
    rig.do(edit.edit, rig.trigger("later").id, {"status": "active"})
    assert rig.executing == []
    mage.change("pipeline_run", run_id, status="CANCELLED")
    imported(rig, mage)
    assert [run.trigger_name for run in rig.runs(status="running")] == ["always"]


def test_what_is_broken_at_the_import_does_not_run_again_once_mended(project, rig_at, mage):
    project.write("pipelines/etl/metadata.yaml", "blocks: 5")
    project.triggers("etl", schedule("in file", "@once", sla="soon"))
    for name in ("in file", "in the UI"):
        mage.run(mage.trigger(name, "@once"), "2027-06-01 08:00")
    rig = rig_at()
    assert imported(rig, mage).runs.left.total() == 2
    project.pipeline("etl")
    project.triggers("etl", schedule("in file", "@once"))
    rig.sync()
    assert (len(rig.triggers()), rig.runs()) == (2, [])
    assert imported(rig, mage).runs.imported == 2


def test_of_several_projects_one_must_be_named(rig_at, mage):
    mage.trigger("here")
    mage.run(mage.trigger("there", repo_path="/old/shop"), "2027-06-01 08:00")
    rig = rig_at()
    with pytest.raises(InvalidError, match=r"--repo-path: .* /home/src/shop, /old/shop"):
        imported(rig, mage)
    assert actions(imported(rig, mage, repo_path="/home/src/shop/")) == {"here": "created", "there": "left"}
    assert rig.runs() == []


def test_the_command_without_a_server_and_with_one(project, mage, serve, tmp_path):
    mage.run(mage.trigger("hook", id=7), "2020-06-01 08:00")
    mage.execute("DROP TABLE tag_association")  # As in an older Mage.
    file = Path(mage.url.removeprefix("sqlite:///"))
    content = file.read_bytes()
    assert "nothing was imported" in printed(project.root, "import-mage", file, "--dry-run")
    report = data(project.root, "import-mage", mage.url)
    assert (report["triggers"][0]["action"], report["runs"]["imported"]) == ("created", 1)
    assert "hook-token" not in json.dumps(report)
    assert file.read_bytes() == content

    other = f"sqlite:///{tmp_path}/other.db"
    server = serve("--db", other)
    assert "the running server uses another database" in tocsin(project.root, "import-mage", file)[2]
    assert "Runs: 1 imported" in printed(project.root, "import-mage", file, "--db", other)
    run = ok(server.http.post(f"{server.url}/api/pipeline_schedules/7/pipeline_runs/hook-token"))[
        "pipeline_run"
    ]
    assert server.ended(run["id"])["status"] == "completed"
    assert server.get("/runs/1/logs")["items"] == []


def test_a_wrong_address_is_named_without_its_password(project, postgres, postgres_url, tmp_path):
    (text := tmp_path / "notes.db").write_text("not a database " * 100)
    for address, cause in {
        postgres_url: "not a Mage database",
        postgres_url.replace(PASSWORD, f"{PASSWORD}x"): "password authentication failed",
        postgres_url.replace(PASSWORD, f"a@{PASSWORD}"): "%40",
        postgres.url("absent").replace("postgresql:", "postgresql+psycopg2:"): "does not exist",
        postgres_url.replace("postgresql:", "mysql:"): "only SQLite and PostgreSQL",
        f"password={PASSWORD}": "neither a file nor a database URL",
        f"sqlite:///{tmp_path}/absent.db": "there is no file",
        str(text): "not a database",
    }.items():
        code, out, err = tocsin(project.root, "import-mage", address)
        assert code > 0
        assert cause in err
        assert PASSWORD not in out + err
    assert not (tmp_path / "absent.db").exists()


def test_a_failed_block_stays_failed_though_retries_are_allowed_today(project, rig_at, mage):
    project.pipeline("etl", command("a", "true"), retry_config={"retries": 3})
    failed = mage.run(mage.trigger("hook"), "2027-05-31 06:00", "FAILED")
    mage.add("block_run", pipeline_run_id=failed, block_uuid="a", status="FAILED")
    rig = rig_at()
    imported(rig, mage)
    assert rig.blocks(1) == {"a": "failed"}


def test_a_day_that_mage_backfilled_is_not_missing(project, mage, rig_at):
    project.pipeline("etl")
    bookkeeping = {"ds": "2024-01-01", "hr": "00", "interval_end_datetime": "2024-01-02T00:00:00+00:00"}
    mage.run(mage.trigger("jan", "@once"), "2024-01-01 00:00", backfill_id=1, variables=bookkeeping)
    rig = rig_at()
    imported(rig, mage)
    days = {"start_datetime": "2024-01-01", "end_datetime": "2024-01-02"}
    plan = rig.do(backfills.preview, BackfillRequest(pipeline="etl", only_missing=True, **days))
    assert plan.first_slots == [at("2024-01-02")]
