import json
import os
import shutil
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest

from tests.support.lake import Iceberg, rows
from tests.support.table_watch import Watch
from tocsin.model.observations import WatchError
from tocsin.sources.tables.iceberg import MAX_OPEN_LOADS, IcebergReader
from tocsin.sources.tables.iceberg_history import NO_SNAPSHOT
from tocsin.sources.tables.registry import IcebergSource, TableRef, open_table


def watch(table, since=None, properties=None, storage=None):
    source = IcebergSource("lake", table.identifier, table.folder.parent, properties or table.properties)
    return Watch(open_table(TableRef("main.silver.orders", source), storage or {}), since)


def metadata_file(table):
    return Path(table.table.metadata_location.removeprefix("file://"))


@pytest.fixture
def table(tmp_path):
    return Iceberg(tmp_path / "lake")


def test_every_kind_of_write_is_one_change(table):
    table.append(1, 2)
    seen = watch(table)
    start = table.version
    assert (seen.first.version, seen.first.changed_at, seen.reader.log_folder) == (start, None, None)
    for write in (
        lambda: table.append(3),
        lambda: table.delete(3),
        lambda: table.delete(1),
        lambda: table.table.upsert(rows(2, 5, value="other"), ["id"]),
        lambda: table.overwrite(9),
        lambda: table.roll_back_to(start),
    ):
        before = table.version
        write()
        assert seen.change() == (before, table.version, False)


def test_maintenance_is_no_change_and_hides_none(table):
    from pyiceberg.types import StringType

    table.append()
    seen = watch(table)
    for upkeep in (
        table.optimize,
        table.append_nothing,
        table.set_property,
        lambda: table.table.manage_snapshots().create_branch(table.version, "audit").commit(),
        lambda: table.table.append(rows(5), branch="audit"),
        lambda: table.table.manage_snapshots().remove_branch("audit").commit(),
        table.expire_history,
        lambda: table.table.update_schema().add_column("note", StringType()).commit(),
    ):
        upkeep()
        assert (seen.change(), seen.poll().version) == (None, table.version)
    table.optimize()
    before = table.version
    table.append()
    appended_ms = table.table.current_snapshot().timestamp_ms
    table.optimize()
    look = seen.poll()
    assert (look.version_before, look.version) == (before, table.version)
    assert round(look.changed_at.timestamp() * 1000) == appended_ms


def test_files_without_rows_come_and_go_without_a_change(table):
    table.append(1)
    seen, start = watch(table), table.version
    table.append_empty_file()
    assert (seen.change(), seen.poll().version) == (None, table.version)
    table.roll_back_to(start)
    assert (seen.change(), seen.poll().version) == (None, start)
    table.overwrite()
    assert seen.change() == (start, table.version, False)
    table.append_empty_file()
    table.overwrite()
    assert seen.change() is None
    before = table.version
    table.roll_back_to(start)
    assert seen.change() == (before, start, False)


TOTALS = {"total-records": "1", "total-position-deletes": "0", "total-equality-deletes": "0"}


@pytest.mark.parametrize(
    ("operation", "counts", "is_change"),
    [
        ("append", TOTALS | {"added-data-files": "1", "added-records": "0"}, False),
        ("delete", TOTALS | {"deleted-data-files": "1"}, False),
        ("delete", TOTALS | {"added-delete-files": "1"}, False),
        ("delete", TOTALS | {"added-delete-files": "1", "added-position-deletes": "1"}, True),
        ("overwrite", TOTALS | {"removed-delete-files": "1", "removed-equality-deletes": "1"}, True),
        ("delete", {"total-records": "1", "added-delete-files": "1"}, True),
        ("append", {"total-records": "2", "added-data-files": "1"}, True),
        ("append", {"added-data-files": "1", "added-records": "0"}, False),
        ("append", {"added-data-files": "1"}, True),
        ("overwrite", {"added-records": "0"}, True),
    ],
)
def test_rows_decide_where_a_writer_counts_them(table, operation, counts, is_change):
    table.append(1)
    seen = watch(table)
    table.put_snapshot(operation, counts)
    assert bool(seen.change()) == is_change


def test_expiry_counts_only_if_it_took_unseen_snapshots(table):
    table.append()
    keeping_up, behind, start = watch(table), watch(table), table.version
    table.append()
    assert keeping_up.change()
    table.optimize()
    table.expire_history()
    assert keeping_up.change() is None
    assert behind.change() == (start, table.version, False)
    before = table.version
    table.append()
    table.expire_history()
    assert keeping_up.change() == (before, table.version, False)


def test_a_first_look_counts_only_snapshots_after_its_start(table):
    at_first = datetime.now(UTC)
    table.append()
    before, since = table.version, datetime.now(UTC)
    table.append()
    assert watch(table, since).first.version_before == before
    from_nothing = watch(table, at_first).first
    assert (from_nothing.version_before, from_nothing.changed_at > since) == (None, True)
    since = datetime.now(UTC)
    table.append_nothing()
    assert watch(table, since).first.changed_at is None
    table.roll_back_to(before)
    assert watch(table, since).first.changed_at > since


def test_creation_drop_and_creation_again(table):
    seen = watch(table)
    assert seen.first.version is None
    assert not table.folder.exists()
    table.catalog.create_namespace("other")
    assert seen.poll().version is None
    table.create()
    assert (seen.change(), seen.poll().version) == (None, NO_SNAPSHOT)
    table.append_nothing()
    assert seen.change() is None
    table.append()
    assert seen.change()
    table.drop()
    table.append()
    assert seen.change() == (None, table.version, True)
    table.drop()
    assert seen.poll().version is None
    table.create()
    assert seen.change() is None
    table.append()
    assert seen.change() == (None, table.version, True)
    shutil.rmtree(table.folder)
    table.append()
    assert seen.change() == (None, table.version, True)


def test_a_mount_that_comes_back_invents_and_loses_nothing(table, tmp_path):
    table.append()
    seen, before = watch(table), table.version
    for expected_change in (False, True):
        os.rename(table.folder, tmp_path / "away")
        assert seen.poll().version is None
        os.rename(tmp_path / "away", table.folder)
        assert seen.change() == ((before, table.version, False) if expected_change else None)
        table.append()


def test_a_version_1_table_without_an_id_is_not_new_at_each_look(table):
    table.catalog.create_namespace("silver")
    table.catalog.create_table(table.identifier, rows().schema, properties={"format-version": "1"})
    table.append()
    metadata = json.loads(metadata_file(table).read_text())
    del metadata["table-uuid"]
    metadata_file(table).write_text(json.dumps(metadata))
    assert watch(table).change() is None


def test_relative_paths_start_at_the_project(tmp_path, monkeypatch):
    project = tmp_path / "50%25 #1?"
    project.mkdir()
    table = Iceberg(project / "lake")
    table.properties = {"uri": "sqlite:///lake/catalog.db", "warehouse": "lake/warehouse"}
    monkeypatch.chdir(project)
    table.append()
    version = table.version
    monkeypatch.chdir("/")
    assert watch(table).first.version == version


def test_variables_are_filled_in_at_use(table, monkeypatch):
    table.append()
    with pytest.raises(WatchError, match="catalog lake uses the variable LAKE_URI, which is not set"):
        watch(table, properties={"uri": "${LAKE_URI}"})
    monkeypatch.setenv("LAKE_URI", table.properties["uri"])
    assert watch(table, properties={"uri": "${LAKE_URI}", "echo": False}).first.version == table.version


def test_a_warehouse_in_a_bucket_is_read_with_either_kind_of_credentials(tmp_path, minio):
    table = Iceberg(tmp_path / "lake", bucket=minio)
    table.append()
    only_uri = {"uri": table.properties["uri"]}
    watches = [watch(table), watch(table, properties=only_uri, storage=minio.storage)]
    before = table.version
    table.append()
    assert [seen.change() for seen in watches] == [(before, table.version, False)] * 2
    for wrong in (
        {"properties": table.properties | {"s3.secret-access-key": "wrong-secret"}},
        {"storage": {minio.url: minio.options | {"secret_access_key": "wrong-secret"}}},
    ):
        with pytest.raises(WatchError, match="Cannot read") as refusal:
            watch(table, **wrong)
        assert "wrong-secret" not in str(refusal.value)


def test_damage_is_an_error_until_it_is_repaired(table):
    table.append()
    seen, file, database = watch(table), metadata_file(table), table.folder / "catalog.db"
    for damaged, cause in ((file, "metadata is corrupt"), (database, "database cannot be read")):
        content = damaged.read_bytes()
        damaged.write_bytes(b"junk" * 100)
        with pytest.raises(WatchError, match=cause):
            seen.poll()
        damaged.write_bytes(content)
        assert seen.change() is None
    file.unlink()
    with pytest.raises(WatchError, match="metadata file is missing"):
        seen.poll()


def test_wrong_properties_are_not_quoted(table):
    with pytest.raises(WatchError, match="check the catalog's properties") as refusal:
        watch(table, properties={"uri": "unknown://user:hunter2@"})
    assert "hunter2" not in str(refusal.value)


def test_a_hanging_catalog_is_left_and_holds_few_threads(unity, tmp_path):
    unity.hangs = True
    reader = IcebergReader(
        "a.b.c", IcebergSource("lake", "a.b", tmp_path, {"uri": unity.url}), {}, timeout=0.1
    )
    for _ in range(MAX_OPEN_LOADS + 3):
        with pytest.raises(WatchError, match=r"no answer in 0\.1 s"):
            reader.poll(None, datetime.now(UTC))
    assert len(unity.requests) <= MAX_OPEN_LOADS


def test_without_the_extra_it_says_what_to_install(table, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyiceberg.catalog", None)
    with pytest.raises(WatchError, match=r"pip install 'tocsin\[iceberg\]'"):
        watch(table)
