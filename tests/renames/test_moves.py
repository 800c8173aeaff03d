"""The project's folder is somewhere else: moved, behind a swapped link, or on another node."""

import shutil

import pytest

from tests.renames.steps import files_handed, watching
from tests.support.lake import Delta
from tests.support.project import Project
from tocsin.model.requests import RetryRequest
from tocsin.operations import runs
from tocsin.store.schema.watch_tables import locations


def urls_given(rig, run_id):
    urls = [each["url"] for each in rig.job(run_id)["built_ins"]["event"]["files"]]
    assert urls == [each["url"] for each in rig.run(run_id).event["files"]]
    return urls


@pytest.mark.parametrize(
    ("url", "folder", "was_absolute"),
    [
        ("landing", "project/landing", True),
        ("../landing", "landing", False),
        ("/Volumes/main/raw/drop/eu", "project/volume/eu", False),
    ],
)
def test_a_moved_project_goes_on_where_it_was(project, rig_at, tmp_path, url, folder, was_absolute):
    home = tmp_path / "before"
    (home / folder).mkdir(parents=True)
    project.root = home / "project"
    project.settings(catalog={"volumes": {"main.raw.drop": "volume"}})
    project.pipeline("load")
    project.triggers("load", watching(url=url, max_files_per_run=1))
    (home / folder / "baseline.csv").write_text("x")
    rig = rig_at()
    for name in ("failed.csv", "running.csv", "pending.csv"):
        (home / folder / name).write_text("x")
        rig.poll()
    rig.finish(1, error="it broke")
    if was_absolute:  # As schema 0006 had it.
        with rig.context.db.write() as connection:
            connection.execute(locations.update().values(url=str(home / folder)))

    rig.close()
    home = home.rename(tmp_path / "after")
    project.root = home / "project"
    (home / folder / "meanwhile.csv").write_text("x")
    rig.start()
    rig.do(runs.retry, 1, RetryRequest())

    given = []
    while rig.executing:
        given += urls_given(rig, run_id := rig.executing[0][0])
        rig.finish(run_id)
    names = ("failed", "meanwhile", "pending", "running")
    assert sorted(given) == [str(home / folder / f"{name}.csv") for name in names]
    assert (len(rig.runs()), rig.shown("files").owed) == (4, {})


def test_a_relative_table_keeps_its_position(project, rig_at, tmp_path):
    project.settings(catalog={"tables": {"main.raw.orders": {"location": "lake"}}})
    project.pipeline("load")
    project.triggers("load", {"name": "tables", "table_update": {"table_names": "main.raw.orders"}})
    (table := Delta(project.root / "lake")).append(1)
    rig = rig_at()
    rig.close()
    table.append(2)
    project.root = project.root.rename(tmp_path / "moved")
    rig.start()
    [table] = rig.run(1).event["tables"]
    assert (table["previous_version"], table["version"]) == (0, 1)


def test_a_swapped_link_is_followed_at_once_and_copied_files_do_not_fire_again(project, rig_at, tmp_path):
    project.settings(state_dir=str(tmp_path / "state"))
    project.pipeline("load")
    project.triggers("load", watching())
    project.write("landing/baseline.csv", "x")
    first, current = project.root, tmp_path / "current"
    current.symlink_to(first)
    project.root = current
    rig = rig_at()
    project.write("landing/done.csv", "x")
    rig.poll()
    rig.finish_all()

    shutil.copytree(first, tmp_path / "second")
    (tmp_path / "second/landing/new.csv").write_text("x")
    (tmp_path / "next").symlink_to(tmp_path / "second")
    (tmp_path / "next").replace(current)
    rig.sync()

    assert files_handed(rig) == ["done.csv", "new.csv"]
    assert urls_given(rig, 2) == [str(current / "landing/new.csv")]


def test_nodes_with_different_paths_share_a_folder_and_each_gives_its_own_urls(project, cluster, tmp_path):
    project.pipeline("load")
    project.triggers("load", watching())
    project.write("landing/baseline.csv", "x")
    elsewhere = Project(tmp_path / "unused")
    elsewhere.root = tmp_path / "mount"
    elsewhere.root.symlink_to(project.root)
    first, second = cluster.start(), cluster.start(elsewhere)
    project.write("landing/a.csv", "x")
    first.poll()
    assert urls_given(first, 1) == [str(project.root / "landing/a.csv")]

    cluster.crash(first)
    project.write("landing/b.csv", "x")
    cluster.advance(25)
    assert urls_given(second, 1) == [str(elsewhere.root / "landing/a.csv")]
    cluster.finish_all()
    assert files_handed(second) == ["a.csv", "b.csv"]
