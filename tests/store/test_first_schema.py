"""What the first schema's code wrote opens whole, and its work goes on."""

import json
import sqlite3
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import pytest

from tests.support.project import command, schedule, webhook
from tests.support.rig import at
from tests.support.site import Site, items, ok
from tocsin.store.db.database import Database
from tocsin.store.db.migrate import COMPATIBLE_FROM, OLDEST_COMPATIBLE

DUMP = Path(__file__).with_name("first_schema.sql")
# Where a migration has moved on from the first schema, and nothing that a user stored was in it.
NOT_KEPT = {"alembic_version.version_num", "runs.lease_until", "table_watches.changed_at"}
# By old column, where its values are now.
MOVED = {
    "pending_files.trigger_id": "inputs.trigger_id",
    "pending_files.path": "inputs.item",
    "pending_files.modified_ns": "inputs.rank",
    "pending_files.is_present": "inputs.is_ready",
    "pending_files.is_released": "inputs.is_released",
}


@pytest.fixture
def database(project):
    project.settings(catalog={"tables": {"main.s.orders": {"format": "delta", "location": "lake/orders"}}})
    project.pipeline("sales", command("extract", "true"), command("load", "true", ["extract"]))
    project.triggers(
        "sales",
        schedule("hourly", "@hourly", settings={"skip_if_previous_running": True}, tags=["finance"]),
        webhook("hook"),
        {"name": "files", "file_arrival": {"url": "landing/", "wait_after_last_change_seconds": 86400}},
        {"name": "tables", "table_update": {"table_names": ["main.s.orders"]}},
    )
    project.write("landing/a.csv", "x")
    file = project.write(".tocsin/tocsin.db", b"")
    with closing(sqlite3.connect(file)) as connection:
        connection.executescript(DUMP.read_text().replace("$PROJECT", str(project.root)))
    return file


def contents(file):
    """By table and column, its values in the order of the rows."""
    with closing(sqlite3.connect(file)) as connection:
        tables = connection.execute(
            "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
        )
        return {
            f"{table}.{column[0]}": values
            for (table,) in tables.fetchall()
            for rows in [connection.execute(f'SELECT * FROM "{table}"')]
            for column, values in zip(rows.description, zip(*rows, strict=True), strict=False)
        }


def test_every_value_is_still_there_after_all_migrations(database):
    before = {name: values for name, values in contents(database).items() if name not in NOT_KEPT}
    assert len({name.partition(".")[0] for name in before}) == DUMP.read_text().count("CREATE TABLE") - 1
    Database(database).close()
    after = contents(database)
    [row] = [place for place, kind in enumerate(after["inputs.kind"]) if kind == "file"]
    after["runs.lane"] = after["runs.queue"]
    after |= {old: (after[new][row],) for old, new in MOVED.items()}
    after["pending_files.location_id"] = (int(after["inputs.source"][row]),)
    after["pending_files.size"] = (json.loads(after["inputs.details"][row])["size"],)
    before["facts.name"] += (COMPATIBLE_FROM,)
    before["facts.value"] += (OLDEST_COMPATIBLE,)
    assert {name: after.get(name) for name in before} == before


def test_a_backfill_that_reached_into_the_future_runs_those_slots_when_they_come(database, rig_at):
    """One of them has already run, on no data, and the other is queued."""
    shift = (at("2127-01-01") - at("2027-01-01")) // timedelta(microseconds=1)
    with closing(sqlite3.connect(database)) as connection:
        connection.executescript(f"""
            UPDATE triggers SET enabled = 0, due_at = NULL, next_at = NULL;
            UPDATE backfills SET status = 'running', finished_at = NULL, cursor = cursor + {shift},
                request = replace(request, '2027', '2127');
            UPDATE runs SET execution_date = execution_date + {shift}, next_slot = next_slot + {shift},
                key = replace(key, '2027', '2127') WHERE backfill_id = 1;
            UPDATE runs SET status = 'queued', started_at = NULL, finished_at = NULL WHERE id = 4;
            DELETE FROM attempts WHERE run_id = 4;
        """)
    rig = rig_at("11:30")
    assert rig.executing == [(5, "load")]
    rig.finish_all()

    rig.restart("2127-01-02")
    assert (4, "extract") in rig.executing
    rig.finish_all()
    admin = Site(rig).admin
    backfill = ok(admin.get("/backfills/1"))
    plan = ok(admin.post("/backfills/preview", json=backfill["request"] | {"only_missing": True}))
    assert (backfill["status"], plan["first_slots"]) == ("completed", [at("2127-01-01").isoformat()])


def test_its_work_goes_on(database, rig_at):
    rig = rig_at("11:30")
    assert rig.executing == [(5, "load")]
    rig.finish_all()
    assert rig.call(key="order 7") == 2
    assert rig.trigger("hook").token == "f01329cff194ad151472dd1547922cf3"

    site = Site(rig)
    analyst = site.browser("analyst")
    runs = items(analyst, "/runs")[::-1]
    assert [run["status"] for run in runs] == ["completed", "failed", "completed", "completed", "completed"]
    assert runs[1]["variables"] == {"region": "Zürich"}
    assert {each["name"]: each["run_count"] for each in items(analyst, "/triggers")} == {
        "hourly": 2,
        "hook": 1,
        "files": 0,
        "tables": 0,
        "made in the UI": 0,
    }
    assert ok(analyst.get("/backfills/1"))["status"] == "completed"

    rig.advance("12:00")
    assert rig.dates(trigger_id=1) == [at("10:00"), at("11:00"), at("12:00")]
    rig.finish_all()
    rig.restart("2027-06-03 00:30")
    [arrival] = rig.runs(trigger_id=3)
    assert [file["path"] for file in rig.run(arrival.id).event["files"]] == ["a.csv"]
