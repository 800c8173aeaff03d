"""`tocsin restore`."""

import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import pytest

from tests.support.commands import data, printed, tocsin
from tests.support.postgres import program
from tests.support.project import schedule, webhook
from tests.support.rig import Rig
from tests.support.site import Site, ok
from tocsin.engine.lease import Lease
from tocsin.model.errors import TocsinError
from tocsin.operations.triggers.enable import set_hold
from tocsin.project.server_file import sole_server
from tocsin.store import project_state
from tocsin.store.db.database import Database, location_of
from tocsin.store.db.migrate import COMPATIBLE_FROM, REVISIONS

FILES = {"name": "files", "file_arrival": {"url": "landing/"}}


@pytest.fixture
def rig(on_each_database, project, monkeypatch):
    """An hour ago, since the command goes by the real clock."""
    monkeypatch.setenv("PATH", str(Path(program("psql")).parent), prepend=":")
    project.pipeline("etl")
    (project.root / "landing").mkdir()
    project.triggers("etl", webhook(), FILES, schedule("yearly", "0 0 29 2 *"))
    rig = Rig(project, clock=SimpleNamespace(now=datetime.now(UTC) - timedelta(hours=1)))
    rig.finish(rig.call())
    yield rig
    rig.close()


@pytest.fixture
def backup(project, tmp_path):
    def take():
        printed(project.root, "db", "backup", tmp_path / "backup")
        return tmp_path / "backup"

    return take


def start_again(rig):
    rig.now = datetime.now(UTC) + timedelta(seconds=1)
    rig.start()


def lose_database(rig):
    if rig.context.db.file:
        rig.context.db.file.write_bytes(b"damaged" * 1000)
        return
    rig.start()
    with rig.context.db.write() as connection:
        connection.exec_driver_sql("DELETE FROM facts WHERE name = 'id'")
    rig.close()


def test_nothing_runs_again_until_the_release_and_all_that_would_is_named(rig, project, backup):
    site, unfinished = Site(rig), rig.call()
    ada = site.user("ada", {"etl": "CAN_VIEW"})
    days = {"start_datetime": "2020-01-01", "end_datetime": "2020-01-01"}
    ok(site.admin.post("/backfills", json={"pipeline": "etl", "interval_type": "day"} | days))
    file = backup()

    project.triggers("etl", webhook(), FILES, schedule("yearly", "0 0 29 2 *"), schedule("migrate", "@once"))
    rig.sync()
    project.write("landing/orders.csv", "1")
    rig.poll()
    rig.advance(timedelta(minutes=1))
    rig.finish_all()
    ok(site.admin.delete("/users/ada/tokens/1"))
    ok(site.admin.post("/triggers/1/rotate_token"))
    ok(site.admin.patch("/triggers/3", json={"status": "inactive", "note": "wait"}))
    hook, last_id, last_trigger = rig.trigger("hook"), rig.runs()[-1].id, rig.trigger("migrate").id
    assert {run.trigger_name for run in rig.runs()} >= {"migrate", "files"}
    rig.close()

    told = printed(project.root, "restore", file)
    assert all(each in told for each in ("etl/migrate: its @once", "etl/files: 1 file", "orders.csv"))
    assert f"runs that may have ended since: {unfinished}." in told
    assert "backfills that may have ended since: 1." in told
    start_again(rig)
    rig.advance(timedelta(minutes=1))
    assert ([run.status for run in rig.runs()], rig.executing) == (["completed", "cancelled"], [])
    assert (rig.trigger("hook").token, rig.trigger("yearly").pause.note) == (hook.token, "wait")
    assert rig.trigger("migrate").id > last_trigger
    assert Site(rig).client(ada.headers["Authorization"].split()[1]).get("/runs").status_code == 401

    rig.do(set_hold, False)
    rig.advance(timedelta(minutes=1))
    again = rig.runs()[2:]
    assert sorted(run.trigger_name for run in again) == ["files", "migrate"]
    assert [run.id for run in again] == [last_id + 1, last_id + 2]


def test_no_id_is_used_again_when_the_database_is_lost(rig, project, backup):
    file, given = backup(), []
    for hours in (0, 1):
        given += [rig.call(), rig.call()]
        rig.close()
        lose_database(rig)
        later = timedelta(hours=hours)
        with patch(
            "tocsin.core.clock.DatabaseClock.__call__", lambda _, later=later: datetime.now(UTC) + later
        ):
            report = data(project.root, "restore", file)
        assert not report["is_continuous"]
        assert Path(report["replaced"]).stat().st_mode & 0o777 == 0o600
        rig.now = datetime.now(UTC) + later + timedelta(seconds=1)
        rig.start()
        assert rig.call() == report["next_run_id"] > max(given)


def test_a_refusal_changes_nothing(rig, project, backup, tmp_path):
    file, state = backup(), rig.context.state_folder
    rig.finish(rig.call())

    def refusal(given):
        code, _, err = tocsin(project.root, "restore", given)
        assert code == 1
        return err

    if database := rig.context.db.file:
        with sole_server(state, database):
            assert "already running" in refusal(file)
    else:
        rig.now = datetime.now(UTC) + timedelta(minutes=5)
        Lease(rig.context).begin()
        assert "stop every node" in refusal(file)
    rig.close()
    assert "No such file" in refusal(tmp_path / "absent")
    assert "not a file that" in refusal(project.root / "pipelines/etl/metadata.yaml")
    (cut := tmp_path / "cut").write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    refusal(cut)
    cut.write_bytes(b"PGDMP" if database else b"SQLite format 3\0")
    assert "the project is on" in refusal(cut)
    if database:
        with closing(sqlite3.connect(shutil.copy(file, cut))) as newer, newer:
            newer.execute("UPDATE alembic_version SET version_num = '9999'")
        assert "newer Tocsin" in refusal(cut)
    rig.start()
    assert (len(rig.runs()), list(state.glob("*replaced*"))) == (2, [])


@pytest.mark.parametrize("place", ["sqlite", "postgres"])
def test_after_a_rollback_a_backup_with_the_newer_schema_is_restored(
    project, backup, monkeypatch, request, place
):
    location = project.root / ".tocsin/tocsin.db"
    if place == "postgres":  # One of its own, since the schema stays changed.
        monkeypatch.setenv("TOCSIN_DB", url := request.getfixturevalue("postgres_url"))
        location = location_of(url, project.root)
        monkeypatch.setenv("PATH", str(Path(program("psql")).parent), prepend=":")
    project.pipeline("etl")
    printed(project.root, "run", "etl")
    with closing(Database(location)) as opened, opened.write() as connection:
        project_state.put(connection, COMPATIBLE_FROM, REVISIONS[-1])
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    file = backup()
    printed(project.root, "run", "etl")

    printed(project.root, "restore", file)
    with closing(Database(location)) as opened, opened.read() as connection:
        assert connection.exec_driver_sql("SELECT count(*) FROM runs").scalar() == 1


def test_no_server_starts_on_a_restore_that_was_cut_short(rig, project, backup):
    file, last_id = backup(), rig.call()
    rig.close()
    with patch("tocsin.operations.restore._make_safe", side_effect=TocsinError("cut short")):
        assert tocsin(project.root, "restore", file)[0] == 1
    assert "has not finished" in tocsin(project.root, "release")[2]
    (rig.context.files.folder / str(logged := 10**9 + last_id)).mkdir(parents=True)
    assert data(project.root, "restore", file)["next_run_id"] == logged + 1
    start_again(rig)
