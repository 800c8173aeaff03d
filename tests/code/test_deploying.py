"""When edits are applied, which code goes with which graph, and what becomes of old code."""

import os
from contextlib import closing
from datetime import timedelta
from types import SimpleNamespace

import pytest
from sqlalchemy import func, select

from tests.support.cluster import Cluster
from tests.support.project import Project, command, schedule, webhook
from tocsin.engine.loader import loader
from tocsin.engine.pruner import Pruner
from tocsin.rules import settling
from tocsin.runner.pinned import Version
from tocsin.store.schema.code_tables import code_files, code_versions

SETTLE = settling.SECONDS
CHECKED = (command("only", "true"), command("check", "true", ["only"]))


@pytest.fixture
def rig(project, rig_at, monkeypatch):
    project.write("steps.py", "old")
    project.pipeline("etl")
    project.triggers("etl", webhook(), schedule("off", "@daily", status="inactive"), prune=True)
    started = rig_at()
    monkeypatch.setattr(settling, "SECONDS", SETTLE)
    clock = SimpleNamespace(monotonic=started.context.ticks, sleep=lambda seconds: wait(started, seconds))
    monkeypatch.setattr(loader, "time", clock)
    return started


def wait(rig, seconds):
    rig.now += timedelta(seconds=seconds)


def watch(rig, seconds):
    for _ in range(round(seconds * 5)):
        rig.reader.step(rig.now)
        wait(rig, 0.2)
    rig.settle()


def code_of(rig, run_id, block="only"):
    return Version(["/"], rig.job(run_id, block)["code"]).read("/steps.py").decode()


def new_run(rig):
    """Its code and its blocks."""
    run_id = rig.start_run("etl")
    found = code_of(rig, run_id), list(rig.blocks(run_id))
    rig.finish_all()
    return found


@pytest.mark.parametrize("cut_after", ["prune: true\ntriggers:\n", "status: "])
def test_a_file_that_is_cut_off_for_a_moment_changes_nothing(rig, project, cut_after):
    whole = "prune: true\ntriggers:\n- name: 'off'\n  schedule_interval: '@daily'\n  status: inactive\n"
    whole += "- {name: hook, schedule_type: api, status: active}\n"
    project.write("pipelines/etl/triggers.yaml", whole)
    watch(rig, 2)
    before = rig.triggers()
    project.write("pipelines/etl/triggers.yaml", "".join(whole.partition(cut_after)[:2]))
    watch(rig, 1)
    assert rig.triggers() == before


def test_a_file_that_is_open_for_writing_or_blank_is_not_whole(rig, project):
    with (project.root / "pipelines/etl/triggers.yaml").open("w") as file:
        print("triggers: []", file=file, flush=True)
        watch(rig, 5)
        file.truncate(0)
    watch(rig, 20)
    assert rig.trigger("hook").active
    watch(rig, 15)
    assert not any(trigger.active for trigger in rig.triggers())


def test_a_graph_is_never_paired_with_half_of_a_deployment(rig, project):
    edits = [lambda n=n: project.write(f"m{n}.py", "") for n in range(3)]
    for edit in [lambda: project.write("steps.py", "new"), *edits, lambda: project.pipeline("etl", *CHECKED)]:
        edit()
        watch(rig, 1)
        assert new_run(rig) == ("old", ["only"])
    watch(rig, 0.6)
    assert new_run(rig) == ("new", ["only", "check"])


def test_nothing_is_applied_while_git_writes_the_files(rig, project):
    lock = project.write(".git/index.lock", "")
    project.write("steps.py", "new")
    watch(rig, 5)
    assert new_run(rig) == ("old", ["only"])
    lock.unlink()
    watch(rig, 0.2)
    assert new_run(rig) == ("new", ["only"])


def test_a_start_in_the_middle_of_a_write_goes_on_with_what_is_stored(rig, project, monkeypatch):
    monkeypatch.setattr(settling, "SECONDS", 20)  # However slow the start is.
    project.write("steps.py", "half")
    project.triggers("etl", prune=True)
    rig.restart()
    assert (new_run(rig), rig.trigger("hook").active) == (("old", ["only"]), True)
    watch(rig, 21)
    assert new_run(rig) == ("half", ["only"])


def test_a_file_that_never_rests_holds_up_no_other(rig, project):
    for number in range(36):
        project.write("restless.sql", str(number))
        if number == 32:
            project.write("steps.py", "new")
        watch(rig, 1)
    assert new_run(rig) == ("new", ["only"])


def test_a_request_waits_for_an_edit_but_not_for_one_of_triggers(rig, project):
    project.triggers("etl", webhook())
    began = rig.now
    rig.reader.refresh("etl", rig.now)
    assert rig.now == began

    project.write("steps.py", "new")
    rig.reader.refresh_code(rig.now)
    assert code_of(rig, rig.call()) == "new"
    project.pipeline("etl", *CHECKED)
    rig.reader.refresh("etl", rig.now)
    assert new_run(rig) == ("new", ["only", "check"])


def test_a_queued_run_and_a_broken_pipeline_keep_the_code_of_their_graph(rig, project):
    project.settings(concurrency=1)
    watch(rig, 2)
    first, queued = rig.start_run("etl"), rig.start_run("etl")
    project.write("steps.py", "new")
    project.write("pipelines/etl/metadata.yaml", "blocks: [")
    watch(rig, 2)
    project.write("steps.py", "newer")
    watch(rig, 2)
    rig.finish(first)
    assert code_of(rig, queued) == "old"
    rig.finish(queued)
    assert code_of(rig, rig.call()) == "old"


def test_an_always_on_run_is_restarted_unless_its_runs_end_by_themselves(rig, project):
    project.pipeline("batches")
    for name in ("etl", "batches"):
        project.triggers(name, schedule(name, "@always_on"))
    watch(rig, 2)
    rig.advance(timedelta(seconds=60))
    rig.finish(rig.runs(pipeline="batches")[0].id)
    project.write("steps.py", "new")
    watch(rig, 12)

    stopped, going = rig.runs(pipeline="etl")
    assert (stopped.status, stopped.reason) == ("cancelled", "restarted to take the new code")
    assert (code_of(rig, going.id), rig.trigger("etl").failures, rig.alerts()) == ("new", 0, [])
    assert [run.status for run in rig.runs(pipeline="batches")] == ["completed", "running"]


def test_content_is_stored_once_and_goes_with_the_last_run_that_has_it(project, rig_at):
    def stored():
        with rig.context.db.read() as connection:
            return [
                connection.scalar(select(func.count()).select_from(t)) for t in (code_versions, code_files)
            ]

    def prune():
        pruner = Pruner(rig.context)
        for archive in project.root.glob(".tocsin/code/*"):
            os.utime(archive, (0, 0))
        for _ in range(50):
            wait(rig, 0.1)
            pruner.step(rig.now)
        return stored()

    project.write("shared.py", "shared")
    project.pipeline("etl")
    rig = rig_at()
    for text in ("run", "never run", "latest"):
        project.write("steps.py", text)
        rig.sync()
        if text == "run":
            run_id = rig.start_run("etl")
    assert (stored(), prune(), code_of(rig, run_id)) == ([4, 4], [2, 3], "run")
    assert len(list(project.root.glob(".tocsin/code/*"))) == 2


def test_nodes_execute_the_runs_code_and_one_that_lags_brings_no_old_code_back(
    project, on_postgres, tmp_path
):
    ahead = Project(tmp_path / "ahead")
    for each in (project, ahead):
        each.write("steps.py", "old")
        each.pipeline("etl")
    with closing(Cluster(project)) as cluster:
        lagging, first = cluster.start(), cluster.start(ahead)
        ahead.write("steps.py", "new")
        cluster.sync()
        cluster.stop(lagging)
        lagging = cluster.start()
        assert new_run(lagging) == ("new", ["only"])

        ahead.write("steps.py", "old")
        cluster.sync()
        assert new_run(first) == ("old", ["only"])


def test_settings_that_are_blank_for_a_while_remove_no_guard(rig, project):
    project.settings(write_files=False)
    watch(rig, 5)
    project.write("tocsin.yaml", "")
    watch(rig, 20)
    assert not rig.context.settings.write_files
    watch(rig, 15)
    assert rig.context.settings.write_files
