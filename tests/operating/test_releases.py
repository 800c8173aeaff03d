"""Releases behind a link: it is followed, and the state outlasts them all."""

import errno
import os
import shutil
from pathlib import Path
from unittest.mock import patch

import pytest

from tests.support.commands import tocsin
from tests.support.project import Project, webhook
from tests.support.rig import Rig
from tests.support.site import Site, items
from tests.support.waiting import until
from tocsin.model.errors import TocsinError
from tocsin.project.layout import find_project
from tocsin.project.server_file import ServerAddress, announce, sole_server
from tocsin.project.state_folder import make_state_folder, state_folder
from tocsin.store import project_state


class Deployment:
    def __init__(self, folder, link="current", releases="releases", below=""):
        self.link, self.releases, self.below = folder / link, folder / releases, below
        self.root = self.link / below

    def release(self, name):
        project = Project(self.releases / name / self.below)
        project.pipeline("etl", {"uuid": "only", "command": f"echo {name}"})
        project.triggers("etl", webhook())
        return project

    def swap(self, name):
        (draft := self.link.with_name("draft")).symlink_to(self.releases / name)
        draft.replace(self.link)

    def deploy(self, name):
        project = self.release(name)
        self.swap(name)
        return project


@pytest.fixture(autouse=True)
def _own_home(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "home"))


@pytest.fixture
def app(tmp_path):
    return Deployment(tmp_path / "app")


def left_in(project, text="history"):
    """As a version that kept its state inside the release left it."""
    return project.write(".tocsin/tocsin.db", text).parent


def survives(app):
    app.deploy("1")
    rig = Rig(app, "09:00")
    try:
        token = rig.trigger("hook").token
        rig.finish(rig.call())
        app.deploy("2")
        shutil.rmtree(app.releases / "1")
        rig.sync()
        rig.finish(rig.call())
        files = rig.context.files.folder
        app.deploy("3")
        shutil.rmtree(app.releases / "2")
        assert files.parents[1].is_dir()
        rig.restart()
        assert (rig.trigger("hook").token, rig.context.files.folder) == (token, files)
        assert len(items(Site(rig).admin, "/runs")) == 2
    finally:
        rig.close()


def test_state_survives_swaps_and_the_deletion_of_releases(on_each_database, app):
    survives(app)


@pytest.mark.parametrize(
    "layout",
    [
        {"link": "live", "releases": "."},
        {"link": "repo", "releases": ".worktrees", "below": "data/etl"},
        {"link": "live", "releases": "../disk/releases", "below": "etl"},
    ],
)
def test_so_it_does_in_other_layouts(tmp_path, layout):
    (tmp_path / "app").mkdir()
    survives(Deployment(tmp_path / "app", **layout))


@pytest.mark.parametrize("state_dir", ["var/state", "{root}/state"])
def test_so_does_a_state_dir_inside_the_project(app, monkeypatch, state_dir):
    monkeypatch.setenv("TOCSIN_STATE_DIR", state_dir.format(root=app.root))
    survives(app)


def test_a_server_started_inside_the_link_follows_it(app, serve, monkeypatch):
    app.deploy("1")
    monkeypatch.chdir(app.link)
    server = serve(on=type("Here", (), {"root": Path()}))
    hook = server.items("/triggers")[0]["url"]
    monkeypatch.chdir(app.link.parent)
    newer = app.release("2")
    newer.pipeline("added")
    app.swap("2")
    shutil.rmtree(app.releases / "1")
    until(lambda: len(server.items("/pipelines")) == 2, "the new release")
    assert server.anonymous.post(hook).is_success
    until(lambda: server.get("/runs/1")["status"] in ("completed", "failed"), "the run's end")
    assert [each["text"] for each in server.items("/runs/1/logs")] == ["2\n"]
    for folder in (app.link, newer.root, app.release("3").root):
        assert "added" in tocsin(folder, "pipelines")[1]


def test_the_working_directory_is_read_as_it_was_entered(app, tmp_path, monkeypatch):
    first = app.deploy("1")
    monkeypatch.chdir(first.root / "pipelines")
    assert find_project(None) == app.link
    assert find_project(first.root) == first.root
    app.deploy("2")
    assert find_project(None) == first.root
    monkeypatch.setenv("PWD", str(app.link / "pipelines"))
    assert find_project(None) == app.link
    shutil.rmtree(first.root)
    assert find_project(None) == app.link
    monkeypatch.setenv("PWD", str(first.root))
    with pytest.raises(TocsinError, match="working directory has been deleted"):
        find_project(None)
    monkeypatch.setenv("PWD", str(app.link))
    monkeypatch.chdir(Project(tmp_path / "other").root)
    assert find_project(None) == tmp_path / "other"


@pytest.mark.parametrize("is_swapped", [False, True])
@pytest.mark.parametrize("is_on_another_disk", [False, True])
def test_state_that_was_left_in_a_release_is_moved_out(app, is_swapped, is_on_another_disk):
    left = left_in(app.deploy("1"))
    if is_swapped:
        app.deploy("2")
    assert state_folder(app.root, None) == left
    rename = os.rename

    def within_one_disk(source, target):
        if is_on_another_disk and Path(source) == left:
            raise OSError(errno.EXDEV, "Invalid cross-device link")
        rename(source, target)

    with patch.object(Path, "rename", within_one_disk):
        folder = make_state_folder(app.root, None)
    assert left.resolve() == folder == app.link.with_name(".tocsin-current")
    shutil.rmtree(app.releases)
    app.deploy("3")
    assert (make_state_folder(app.root, None) / "tocsin.db").read_text() == "history"


def test_it_is_not_moved_from_under_a_server(app):
    left = left_in(app.deploy("1"))
    app.deploy("2")
    with sole_server(left, left / "tocsin.db"):
        announce(left, ServerAddress("http://127.0.0.1:1", 1, "token"))
        assert make_state_folder(app.root, None) == left
    assert make_state_folder(app.root, None) == app.link.with_name(".tocsin-current")


def test_of_several_states_none_is_guessed(app):
    found = [left_in(app.deploy(name)) for name in "12"]
    app.deploy("3")
    code, _, err = tocsin(app.root, "hold")
    assert code == 1
    assert all(str(each) in err for each in found)
    assert not app.link.with_name(".tocsin-current").exists()
    app.link.with_name(".tocsin-current").mkdir()
    assert tocsin(app.root, "hold")[0] == 0


def test_two_links_to_one_release_have_a_state_each(app):
    staging = Deployment(app.link.parent, link="staging")
    staging.deploy("1")
    (make_state_folder(staging.root, None) / "tocsin.db").touch()
    app.swap("1")
    assert not (make_state_folder(app.root, None) / "tocsin.db").exists()


def test_state_that_a_deployment_shares_stays_there_and_is_missed_when_gone(app, tmp_path):
    (shared := tmp_path / "shared").mkdir()
    (app.deploy("1").root / ".tocsin").symlink_to(shared)
    assert make_state_folder(app.root, None) == shared
    shutil.rmtree(shared)
    with pytest.raises(TocsinError, match="which is gone"):
        make_state_folder(app.root, None)


def test_a_link_to_another_disk_changes_nothing(tmp_path):
    project = Project(tmp_path / "disk/work/etl")
    left_in(Project(tmp_path / "disk/work/other"))
    (tmp_path / "work").symlink_to(tmp_path / "disk/work")
    (tmp_path / "etl").symlink_to(project.root)
    for root in (tmp_path / "work/etl", tmp_path / "etl"):
        assert make_state_folder(root, None).resolve() == project.root / ".tocsin"


def test_a_database_that_went_with_its_release_is_not_replaced_in_silence(app, monkeypatch, caplog):
    monkeypatch.setenv("TOCSIN_DB", "sqlite:///inside.db")
    app.deploy("1")
    rig = Rig(app, "09:00")
    Site(rig)
    app.deploy("2")
    assert rig.call() == 1
    caplog.clear()
    rig.restart()
    with rig.context.db.read() as connection:
        assert "has had another database" in project_state.hold_reason(connection)
    assert "this one is new" in caplog.text
    rig.close()
