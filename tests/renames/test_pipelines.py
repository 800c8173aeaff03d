"""A pipeline's folder gets another name."""

import shutil

import pytest
from sqlalchemy import func, select

from tests.renames.steps import (
    EVERY_SLOT,
    call,
    files_handed,
    hours,
    identities,
    rename,
    renames_in_audit,
    watching,
)
from tests.support.bundle import job, task, write_jobs
from tests.support.project import command, schedule, webhook
from tests.support.rig import at
from tests.support.shop import ORDERS, Shop, rows_of
from tests.support.site import Site, ok
from tocsin.core import renames
from tocsin.engine.loader.loader import ProjectSync
from tocsin.model.backfill import BackfillRequest
from tocsin.model.errors import ConflictError
from tocsin.model.requests import RetryRequest, RunRequest
from tocsin.operations import backfills, runs
from tocsin.operations.triggers import edit
from tocsin.store.retention import old_runs, pruned
from tocsin.store.runs import run_totals
from tocsin.store.schema.columns import metadata

ONE_AT_A_TIME = {"pipeline_run_limit_all_triggers": 1}
TABLES = {"name": "tables", "table_update": {"table_names": ORDERS}}


def tables_that_name(rig, pipeline):
    """Whichever has such a column, so that a table which is added later is not forgotten."""
    with rig.context.db.read() as connection:
        return {
            name
            for name, table in metadata.tables.items()
            if "pipeline" in table.c
            and name not in ("file_versions", "node_files")
            and connection.scalar(select(func.count()).where(table.c.pipeline == pipeline))
        }


def rows_handed(rig):
    return [row for run in rig.runs() for row in rows_of(rig.run(run.id))]


@pytest.mark.usefixtures("on_each_database")
def test_what_came_during_the_restart_is_processed_once_under_the_new_name(project, rig_at):
    shop = Shop(project)
    project.pipeline("old")
    project.write("landing/baseline.csv", "x")
    hourly = schedule("hourly", "@hourly", settings=EVERY_SLOT)
    project.triggers("old", webhook(), watching(), hourly, TABLES, schedule("once", "@once"))
    rig = rig_at("09:30")
    rig.finish_all()
    before, hook = identities(rig), rig.trigger("hook")

    rig.close()
    rename(project, "old", "new")
    (project.root / "pipelines/old/__pycache__").mkdir(parents=True)  # As git leaves it.
    project.write("landing/a.csv", "x")
    shop.add_row()
    rig.now = at("11:30")
    rig.start()
    rig.finish_all()

    assert identities(rig) == {label.replace("old/", "new/"): each for label, each in before.items()}
    assert (files_handed(rig), rows_handed(rig)) == (["a.csv"], [1])
    assert (hours(rig, "hourly"), hours(rig, "once")) == ([10, 11], [9])
    assert call(rig, hook).pipeline == "new"
    assert renames_in_audit(rig) == [("trigger", "old", "new")] * 5 + [("pipeline", "old", "new")]
    assert rig.alerts() == []


@pytest.mark.usefixtures("on_each_database")
def test_runs_in_progress_queued_and_owed_go_along_with_all_else_that_has_the_name(project, rig_at):
    project.pipeline(
        "old", command("a", "true"), command("b", "true", ["a"]), concurrency_config=ONE_AT_A_TIME
    )
    project.write("landing/baseline.csv", "x")
    project.triggers("old", watching())
    rig = rig_at()
    ada = Site(rig).user("ada", {"old": "CAN_VIEW"})
    rig.do(edit.create, "old", webhook("in_database"))
    project.write("landing/owed.csv", "x")
    rig.poll()
    rig.finish(1, "a", error="it broke")
    running, queued = (
        rig.do(runs.start_manual, RunRequest(pipeline="old"), key).id for key in ("first", "second")
    )
    days = BackfillRequest(
        pipeline="old", start_datetime="2027-01-01", end_datetime="2027-01-03", concurrency=1
    )
    backfill = rig.do(backfills.start, days)
    stored = tables_that_name(rig, "old")

    rename(project, "old", "new")
    rig.sync()

    assert (tables_that_name(rig, "old"), tables_that_name(rig, "new") >= stored) == (set(), True)
    assert rig.executing == [(running, "a")]  # The limit still counts it.
    assert rig.do(runs.start_manual, RunRequest(pipeline="new"), "second").id == queued
    assert rig.shown("files").owed == {"file": 1}
    rig.finish(running, "a")
    assert rig.job(running, "b")["built_ins"]["pipeline_uuid"] == "new"
    rig.finish(running, "b", error="it broke")
    rig.do(runs.retry, 1, RetryRequest())
    rig.call("in_database")
    rig.finish_all()
    assert [run.id for run in rig.runs() if run.status != "completed"] == [running]
    assert (len(rig.runs(backfill_id=backfill.id)), rig.shown("files").owed) == (3, {})
    assert len(ok(ada.get("/runs"))["items"]) == len(rig.runs(pipeline="new")) == 7
    assert tables_that_name(rig, "old") == set()


@pytest.mark.usefixtures("on_each_database")
def test_what_retention_remembers_goes_along(project, rig_at):
    project.pipeline("old")
    project.triggers("old", webhook())
    rig = rig_at()
    rig.do(runs.start_manual, RunRequest(pipeline="old"), "used")
    rig.call()
    rig.call()
    rig.finish_all()
    with rig.context.db.write() as connection:
        pruned.remember(connection, expired := old_runs.oldest(connection, "old", 0, 2), rig.now)
        old_runs.delete(connection, expired)

    rename(project, "old", "new")
    rig.sync()

    with rig.context.db.read() as connection:
        run_count = run_totals.of_triggers(connection, [1])[1]
    assert (run_count, tables_that_name(rig, "old")) == (2, set())
    with pytest.raises(ConflictError, match="started run 1, which retention has since removed"):
        rig.do(runs.start_manual, RunRequest(pipeline="new"), "used")


def test_a_parent_from_before_the_rename_finds_its_child_again_and_starts_the_next(project, rig_at):
    def parent(child):
        first = {"uuid": "first", "run_pipeline": child}
        return first, {"uuid": "second", "run_pipeline": child, "upstream_blocks": ["first"]}

    project.pipeline("child")
    project.pipeline("parent", *parent("child"))
    rig = rig_at()
    rig.start_run("parent")

    rig.close()
    rename(project, "child", "step")
    rename(project, "parent", "flow")
    project.pipeline("flow", *parent("step"))
    rig.start()
    rig.finish_all()

    assert [run.pipeline for run in rig.runs()] == ["flow", "step", "step"]
    assert {run.status for run in rig.runs()} == {"completed"}


@pytest.mark.usefixtures("on_each_database")
@pytest.mark.parametrize(
    ("order", "on_each_database"),
    [("together", "sqlite"), ("follower later", "sqlite"), ("declared later", "postgres")],
    indirect=["on_each_database"],
)
def test_a_follower_keeps_what_it_has_heard_whenever_its_file_learns_the_name(project, rig_at, order):
    def follow(name):
        project.triggers("gold", {"name": "after", "run_after": [name, "other"]})

    for name in ("old", "other", "gold"):
        project.pipeline(name, description=name)
    follow("old")
    rig = rig_at()
    rig.do(edit.create, "gold", {"name": "in_database", "run_after": "old", "status": "inactive"})
    rig.finish(rig.start_run("old"))

    rename(project, "old", "new")
    follow("old" if order == "follower later" else "new")
    if order == "declared later":
        project.pipeline("new", description="edited")
        rig.sync()
        project.pipeline("new", description="edited", renamed_from="old")
    rig.sync()
    rig.finish(rig.start_run("other"))
    assert len(rig.runs(pipeline="gold")) == 1
    rig.finish_all()
    rig.finish(rig.start_run("new"))
    follow("new")
    rig.sync()
    rig.finish(rig.start_run("other"))

    assert len(rig.runs(pipeline="gold")) == 2
    assert rig.trigger("in_database").definition.needs.upstreams == ("new",)


def test_a_paused_trigger_stays_paused_though_the_new_file_says_active(project, rig_at):
    project.pipeline("old")
    project.triggers("old", schedule("hourly", "@hourly"))
    rig = rig_at()
    rig.do(edit.edit, 1, {"status": "inactive"})
    rename(project, "old", "new")
    project.triggers("new", schedule("renamed_too", "@hourly"))
    rig.sync()
    assert [(each.id, each.label, each.enabled) for each in rig.triggers()] == [(1, "new/renamed_too", False)]


def test_the_new_folder_may_come_a_little_after_the_old_has_gone(project, rig_at, tmp_path):
    project.pipeline("old", permissions={"ada": "CAN_VIEW"})
    project.triggers("old", webhook())
    rig = rig_at("09:00")
    hook = rig.trigger("hook")
    (project.root / "pipelines/old").rename(tmp_path / "aside")
    rig.sync()
    rig.advance("09:00:30")
    (tmp_path / "aside").rename(project.root / "pipelines/new")
    rig.sync()
    assert call(rig, hook).pipeline == "new"


def test_a_command_without_a_server_follows_the_rename_too(project, rig_at):
    project.pipeline("old")
    project.triggers("old", webhook())
    rig = rig_at()
    hook = rig.trigger("hook")
    rename(project, "old", "new")
    ProjectSync(rig.context, with_triggers=False).load_all(rig.now)
    rig.restart("12:00")
    assert call(rig, hook).pipeline == "new"


def test_twins_are_not_guessed_at_and_renamed_from_settles_them(project, rig_at):
    project.pipeline("old")
    project.triggers("old", webhook())
    rig = rig_at()
    hook = rig.trigger("hook")
    shutil.copytree(project.root / "pipelines/old", project.root / "pipelines/eu")
    rename(project, "old", "us")
    rig.sync()

    assert (renames_in_audit(rig), identities(rig)["old/hook"]) == ([], (hook.id, hook.token))
    [alert] = rig.alerts()
    assert "rename to pipeline 'eu' or pipeline 'us'" in alert.cause
    assert "`renamed_from: old`" in alert.cause

    project.pipeline("us", renamed_from="old")
    rig.sync()
    assert (call(rig, hook).pipeline, set(identities(rig))) == ("us", {"eu/hook", "us/hook"})


@pytest.mark.parametrize(
    "old", [webhook(variables={"region": "eu"}), webhook(status="inactive")], ids=["variables", "closed"]
)
def test_the_same_blocks_with_other_triggers_are_another_pipeline(project, rig_at, old):
    project.pipeline("eu")
    project.triggers("eu", old)
    rig = rig_at()
    rename(project, "eu", "us")
    project.triggers("us", webhook())
    rig.sync()
    assert {each.label: each.flag for each in rig.triggers()} == {
        "eu/hook": "pipeline missing",
        "us/hook": None,
    }


def test_a_declared_rename_goes_back_with_a_rollback_and_counts_once(project, rig_at):
    def deploy(name, **keys):
        shutil.rmtree(project.root / "pipelines")
        project.pipeline(name, command(name, "true"), **keys)
        project.triggers(name, webhook(description=name))

    deploy("old")
    rig = rig_at()
    hook = rig.trigger("hook")
    for name, keys in [("new", {"renamed_from": "old"}), ("old", {}), ("new", {"renamed_from": "old"})]:
        deploy(name, **keys)
        rig.sync()
        assert identities(rig) == {f"{name}/hook": (hook.id, hook.token)}

    project.pipeline("old")
    project.triggers("old", webhook("another"))
    rig.sync()
    shutil.rmtree(project.root / "pipelines/old")
    rig.sync()
    assert set(identities(rig)) == {"new/hook", "old/another"}


@pytest.mark.usefixtures("on_each_database")
@pytest.mark.parametrize(
    ("catch_up", "on_each_database"),
    [("all", "postgres"), ("latest", "sqlite")],
    indirect=["on_each_database"],
)
def test_declared_afterwards_the_gap_is_made_up_and_nothing_runs_twice(project, rig_at, catch_up):
    shop = Shop(project)
    project.pipeline("old")
    project.write("landing/baseline.csv", "x")
    hourly = schedule("hourly", "@hourly", settings={"catch_up": catch_up})
    project.triggers("old", webhook(), watching(), hourly, TABLES)
    rig = rig_at("08:59:59")

    def deliver(file):
        project.write(f"landing/{file}", file)
        shop.add_row(rig)
        rig.finish_all()

    deliver("before.csv")
    rig.advance("09:00")
    before, old_hook = identities(rig), rig.trigger("hook")
    first = call(rig, old_hook, key="same").id
    rig.finish_all()
    rig.close()
    rename(project, "old", "new")
    project.pipeline("new", command("only", "echo edited"))
    project.write("landing/between.csv", "x")
    shop.add_row()
    rig.now = at("11:59:59")
    rig.start()
    [new_hook] = rig.triggers(pipeline=("new",), name="hook")
    deliver("after.csv")
    call(rig, new_hook, key="same")
    rig.advance("12:00")  # These two are still running.
    shop.add_row(rig)
    shop.add_row(rig)  # It waits for the run of the one before.

    project.pipeline("new", command("only", "echo edited"), renamed_from="old")
    rig.sync()
    rig.finish_all()
    deliver("later.csv")
    rig.restart("13:00")
    rig.finish_all()

    assert identities(rig) == {label.replace("old/", "new/"): each for label, each in before.items()}
    assert files_handed(rig) == ["before.csv", "after.csv", "between.csv", "later.csv"]
    assert rows_handed(rig) == [1, 3, 4, 2, 5, 6]
    assert hours(rig, "hourly") == ([9, 10, 11, 12, 13] if catch_up == "all" else [9, 12, 13])
    missed = [each.count for each in rig.decisions("hourly") if each.outcome == "missed"]
    assert missed == ([] if catch_up == "all" else [2])
    assert call(rig, old_hook, key="same").id == first
    assert call(rig, new_hook).trigger_id == old_hook.id
    assert tables_that_name(rig, "old") == set()


def test_a_bundles_job_may_get_another_key(project, rig_at):
    nightly = job(task("load"), schedule={"quartz_cron_expression": "0 0 3 * * ?", "timezone_id": "UTC"})
    write_jobs(project, old=nightly)
    rig = rig_at()
    [identity] = identities(rig).values()
    write_jobs(project, new=nightly)
    rig.sync()
    assert identities(rig) == {"new/schedule": identity}


@pytest.mark.usefixtures("on_each_database")
@pytest.mark.parametrize(
    ("is_name_taken", "on_each_database"),
    [(False, "postgres"), (True, "sqlite")],
    indirect=["on_each_database"],
)
def test_a_long_history_follows_bit_by_bit_even_across_a_restart(project, rig_at, monkeypatch, is_name_taken):
    monkeypatch.setattr(renames, "RUNS_AT_ONCE", 1)
    project.pipeline("old")
    rig = rig_at()
    for day in range(1, 7):
        rig.finish(
            rig.start_run("old", execution_date=f"2027-01-0{day}"), error="it broke" if day == 1 else None
        )
    rename(project, "old", "new")
    rig.restart()
    assert [run.pipeline for run in rig.runs()] == ["new", "old", "old", "old", "new", "new"]

    if is_name_taken:
        project.pipeline("old", description="Another.")
    rig.restart()
    rig.sync()
    assert {(run.pipeline, run.queue) for run in rig.runs()} == {("new", "manual:new")}
    assert tables_that_name(rig, "old") == set()
