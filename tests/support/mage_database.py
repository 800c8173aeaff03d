"""A database with the tables and columns of Mage's that an import reads, on SQLite or PostgreSQL."""

import json
import sqlite3
from collections import Counter

_TABLES = {
    "pipeline_schedule": "name TEXT, description TEXT, pipeline_uuid TEXT, schedule_type {kind}, "
    "start_time {time}, schedule_interval TEXT, status TEXT, variables JSON, sla INTEGER, token TEXT, "
    "repo_path TEXT, settings JSON",
    "pipeline_run": "pipeline_schedule_id INTEGER, pipeline_uuid TEXT, execution_date {time}, "
    "status {status}, started_at {time}, completed_at {time}, variables JSON, event_variables JSON, "
    "passed_sla BOOLEAN, backfill_id INTEGER",
    "block_run": "pipeline_run_id INTEGER, block_uuid TEXT, status TEXT, started_at {time}, "
    "completed_at {time}, metrics JSON",
    "backfill": "name TEXT, pipeline_uuid TEXT, pipeline_schedule_id INTEGER, status TEXT",
    "tag": "name TEXT",
    "tag_association": "tag_id INTEGER, taggable_id INTEGER, taggable_type TEXT",
    "event_matcher": "name TEXT, pattern JSON",
    "pipeline_schedule_event_matcher_association": "pipeline_schedule_id INTEGER, event_matcher_id INTEGER",
    "secret": "name TEXT, value TEXT",
}
_POSTGRES_TYPES = (
    "CREATE TYPE kind AS ENUM ('TIME', 'API', 'EVENT')",
    "CREATE TYPE run_status AS ENUM ('INITIAL', 'RUNNING', 'COMPLETED', 'FAILED', 'CANCELLED')",
)


class MageDatabase:
    """Words are stored in capitals, and times in UTC, as Mage stores them."""

    def __init__(self, url):
        self.url = url
        self._last_ids = Counter()
        if url.startswith("sqlite"):
            self._connection = sqlite3.connect(url.removeprefix("sqlite:///"), isolation_level=None)
            self._mark, types = "?", {"time": "DATETIME", "kind": "TEXT", "status": "TEXT"}
            preparation = ["PRAGMA synchronous=OFF"]
        else:
            import psycopg

            self._connection = psycopg.connect(url, autocommit=True)
            self._mark, types = "%s", {"time": "TIMESTAMPTZ", "kind": "kind", "status": "run_status"}
            # The import's own session is then in another zone.
            zone = f"ALTER DATABASE {self._connection.info.dbname} SET timezone = 'Asia/Tokyo'"
            preparation = [*_POSTGRES_TYPES, zone, "SET timezone = 'UTC'"]
        for statement in preparation:
            self.execute(statement)
        for name, columns in _TABLES.items():
            common = "id INTEGER PRIMARY KEY, created_at {time}, updated_at {time}"
            self.execute(f"CREATE TABLE {name} ({common}, {columns})".format_map(types))

    def close(self):
        self._connection.close()

    def execute(self, statement, values=()):
        values = [json.dumps(each) if isinstance(each, dict) else each for each in values]
        self._connection.execute(statement.replace("?", self._mark), values)

    def add(self, table, **values):
        values = {"id": self._last_ids[table] + 1, "created_at": "2027-01-01 00:00:00"} | values
        self._last_ids[table] = max(self._last_ids[table], values["id"])
        marks = ", ".join("?" * len(values))
        self.execute(f"INSERT INTO {table} ({', '.join(values)}) VALUES ({marks})", values.values())
        return values["id"]

    def change(self, table, row_id, **values):
        changes = ", ".join(f"{name} = ?" for name in values)
        self.execute(f"UPDATE {table} SET {changes} WHERE id = ?", [*values.values(), row_id])

    def trigger(self, name, interval=None, tags=(), patterns=(), **values):
        """Active, and an API trigger unless it has an interval or patterns."""
        kind = "EVENT" if patterns else "TIME" if interval else "API"
        usual = {"pipeline_uuid": "etl", "schedule_type": kind, "status": "ACTIVE", "token": f"{name}-token"}
        usual |= {"name": name, "schedule_interval": interval, "repo_path": "/home/src/shop"}
        trigger_id = self.add("pipeline_schedule", **(usual | values))
        for tag in tags:
            tag_id = self.add("tag", name=tag)
            self.add(
                "tag_association", tag_id=tag_id, taggable_id=trigger_id, taggable_type="PipelineSchedule"
            )
        for pattern in patterns:
            matcher_id = self.add("event_matcher", name="rule", pattern=pattern)
            link = {"pipeline_schedule_id": trigger_id, "event_matcher_id": matcher_id}
            self.add("pipeline_schedule_event_matcher_association", **link)
        return trigger_id

    def run(self, trigger_id, date, status="COMPLETED", **values):
        usual = {"pipeline_schedule_id": trigger_id, "pipeline_uuid": "etl", "status": status}
        times = dict.fromkeys(("execution_date", "created_at", "started_at", "updated_at"), f"{date}:00")
        return self.add("pipeline_run", **(usual | times | values))
