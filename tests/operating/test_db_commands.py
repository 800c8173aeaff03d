"""`tocsin db backup` and `tocsin db copy`."""

import os
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.commands import data, printed, tocsin
from tests.support.postgres import PASSWORD, program
from tests.support.project import schedule, webhook
from tests.support.rig import at
from tests.support.scripted_state import seen, write
from tests.support.site import Site, items, ok
from tocsin.project.server_file import sole_server
from tocsin.store import project_state
from tocsin.store.db.copy import LEFT_EMPTY
from tocsin.store.db.database import Database
from tocsin.store.db.migrate import COMPATIBLE_FROM, REVISIONS
from tocsin.store.runs import attempts
from tocsin.store.schema.columns import metadata

ODD_TEXT = "tab\t, line\n, \\N, é and \0"


@pytest.fixture
def used(project, rig_at):
    """A project with some of everything, and a user's token."""
    project.pipeline("etl")
    project.write("landing/README", "")
    Path(os.fsdecode(os.fsencode(project.root) + b"/landing/\xff.csv")).touch()
    files = {"name": "files", "file_arrival": {"url": "landing/"}}
    project.triggers("etl", schedule("hourly", "@hourly"), webhook(), files)
    rig = rig_at()
    site = Site(rig)
    site.user("ada", {"etl": "CAN_VIEW"})
    token = ok(site.admin.post("/users/ada/tokens"))["token"]
    spent = ok(site.admin.post("/users/ada/tokens"))["id"]
    ok(site.admin.delete(f"/users/ada/tokens/{spent}"))
    write(rig, rig.call(variables={"odd": ODD_TEXT}), odd=ODD_TEXT)
    rig.now = at("10:00")
    rig.settle()
    rig.finish(2, error=ODD_TEXT)
    with rig.context.db.read() as connection:
        log = Path(rig.context.files.log(attempts.of_run(connection, 1)[0]))
    log.parent.mkdir(parents=True, exist_ok=True)
    log.write_text("hello\n")
    return rig, token


def carries_on(rig, token):
    site = Site(rig)
    ada = site.client(token)
    assert [run["status"] for run in items(ada, "/runs")] == ["failed", "completed"]
    assert ok(ada.get("/runs/1"))["variables"] == {"odd": ODD_TEXT}
    assert [each["text"] for each in items(ada, "/runs/1/logs")] == ["hello\n"]
    assert ok(site.admin.post("/users/ada/tokens"))["id"] == 4
    rig.now = at("11:00")
    rig.settle()
    assert [(run.id, run.execution_date.hour) for run in rig.runs(origin="schedule")] == [(2, 10), (3, 11)]
    assert seen(rig, 3) == {"odd": ODD_TEXT}
    assert [each["run_id"] for each in items(ada, "/pipelines/etl/state/history")] == [1]


def test_a_sqlite_backup_is_whole_while_others_write_and_can_be_restored(project, used, tmp_path):
    (rig, token), file = used, tmp_path / "backups" / "a?b.db"
    assert "No such file" in tocsin(project.root, "db", "backup", file)[2]
    file.parent.mkdir()
    with rig.context.db.write() as connection:
        connection.exec_driver_sql("DELETE FROM grants")
        assert data(project.root, "db", "backup", file)["bytes"] == file.stat().st_size
    assert (list(file.parent.iterdir()), file.stat().st_mode & 0o777) == ([file], 0o600)
    assert tocsin(project.root, "db", "backup", file)[::2] == (1, f"error: {file} exists; name a new file\n")
    rig.start_run("etl")
    rig.close()
    for each in (project.root / ".tocsin").glob("tocsin.db*"):
        each.unlink()
    assert "there is no database" in tocsin(project.root, "db", "backup", tmp_path / "b.db")[2]
    shutil.copy(file, project.root / ".tocsin/tocsin.db")
    rig.start()
    carries_on(rig, token)


def test_a_copy_is_whole_or_nothing_and_its_backup_can_be_restored(
    project, used, postgres, postgres_url, tmp_path, monkeypatch
):
    (rig, token), state = used, project.root / ".tocsin"
    hook = rig.trigger("hook")
    rig.close()

    def refusal(*arguments):
        code, out, err = tocsin(project.root, "db", *arguments)
        assert code != 0
        assert PASSWORD not in out + err
        return err

    def set_in_source(assignment, table="attempts"):
        with closing(sqlite3.connect(state / "tocsin.db")) as source, source:
            source.execute(f"UPDATE {table} SET {assignment}")

    with sole_server(state, state / "tocsin.db"):
        assert "already running" in refusal("copy", postgres_url)
    assert "must be a PostgreSQL URL" in refusal("copy", "sqlite:///other.db")
    assert "nothing was copied" in refusal("copy", postgres.url("absent"))
    set_in_source("superseded = 'neither'")
    assert "nothing was copied" in refusal("copy", postgres_url)
    assert postgres.query("SELECT * FROM pg_tables WHERE schemaname = 'public'", postgres_url) == []
    set_in_source("superseded = 0")
    with closing(Database(state / "tocsin.db")) as source, source.write() as connection:
        project_state.put(connection, COMPATIBLE_FROM, REVISIONS[-1])
    set_in_source("version_num = '9999'", "alembic_version")
    assert "copy it with that" in refusal("copy", postgres_url)
    set_in_source(f"version_num = '{REVISIONS[-1]}'", "alembic_version")

    copied = data(project.root, "db", "copy", postgres_url, "--storage-url", tmp_path / "shared")
    assert (copied["rows"].keys(), copied["files"]) == (
        metadata.tables.keys() - {each.name for each in LEFT_EMPTY},
        1,
    )
    assert (copied["rows"]["runs"], copied["rows"]["seen_files"]) == (2, 2)
    assert "not empty" in refusal("copy", postgres_url)
    with closing(Database(state / "tocsin.db")) as source, source.read() as connection:
        assert "copied to PostgreSQL" in project_state.hold_reason(connection)
    shutil.rmtree(state / "runs")
    monkeypatch.setenv("TOCSIN_STORAGE_URL", str(tmp_path / "shared"))
    monkeypatch.setenv("TOCSIN_DB", postgres_url)
    assert "on PostgreSQL already" in refusal("copy", postgres_url)

    dump = tmp_path / "tocsin.dump"
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "needs pg_dump" in refusal("backup", dump)
    monkeypatch.setenv("PATH", str(Path(program("pg_dump")).parent))
    printed(project.root, "db", "backup", dump)
    assert dump.stat().st_mode & 0o777 == 0o600
    restored = postgres.new_database()
    subprocess.run(
        ["pg_restore", "--single-transaction", "--no-owner", "--dbname", restored, dump], check=True
    )
    monkeypatch.setenv("TOCSIN_DB", restored)
    rig.start()
    assert rig.trigger("hook").token == hook.token
    carries_on(rig, token)
