"""What the checker goes by: two journals, the database's rows and the processes. It imports no Tocsin."""

import json
import pickle
import sqlite3
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import psutil

_QUERIES = {
    "triggers": "SELECT id, name, first_enabled_at, CAST(definition AS TEXT) AS definition FROM triggers",
    "runs": """SELECT id, pipeline, origin, status, reason, trigger_id, execution_date, owner,
        CAST(variables AS TEXT) AS variables, CAST(event AS TEXT) AS event FROM runs ORDER BY id""",
    "attempts": """SELECT run_id, block, number, status, error, output, superseded
        FROM attempts ORDER BY number""",
    "decisions": "SELECT trigger_id, outcome, reason, count, first_slot, last_slot, run_id FROM decisions",
}
_JSON = ("definition", "variables", "event")
_TIMES = ("first_enabled_at", "execution_date", "first_slot", "last_slot")


@dataclass
class Evidence:
    """Times are seconds since 1970."""

    diary: list  # What clients did and were told, what the API shows as owed, and the faults.
    journal: list  # What blocks did, in the order in which it happened.
    triggers: list
    runs: list
    attempts: list
    decisions: list
    outputs: dict  # By run and block, the executions that the stored outputs came from.
    processes: list  # Those of the servers and their blocks that are alive.

    def noted(self, what):
        return [entry for entry in self.diary if entry.what == what]


def gather(folder, db):
    """`db` is a PostgreSQL URL or a SQLite file."""
    with closing(_snapshot(db)) as connection:
        tables = {name: _rows(connection.execute(query)) for name, query in _QUERIES.items()}
    return Evidence(
        diary=entries(folder / "diary.jsonl"),
        journal=entries(folder / "journal.jsonl"),
        outputs=_outputs(folder, tables["attempts"]),
        processes=processes_of(folder),
        **tables,
    )


def entries(file):
    return [SimpleNamespace(**json.loads(line)) for line in file.read_text().split("\n")[:-1]]


def processes_of(folder):
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if Path(process.environ().get("FAULT_NODE", "")).is_relative_to(folder):
                found.append(SimpleNamespace(pid=process.pid, command=" ".join(process.cmdline())))
    return found


def _snapshot(db):
    if db.startswith("postgresql://"):
        import psycopg

        connection = psycopg.connect(db)
        connection.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
    else:
        connection = sqlite3.connect(f"file:{db}?mode=ro", uri=True)
        connection.execute("BEGIN")
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)], "the database is damaged"
    return connection


def _rows(cursor):
    names = [column[0] for column in cursor.description]
    return [SimpleNamespace(**dict(map(_decoded, names, row))) for row in cursor.fetchall()]


def _decoded(name, value):
    if value is not None and name in _JSON:
        return name, json.loads(value)
    if name == "pipeline":
        return name, value.partition("-")[0]  # A rename adds a number.
    return name, value / 1e6 if value is not None and name in _TIMES else value


def _outputs(folder, attempts):
    outputs = {}
    for each in attempts:
        if each.status == "completed" and not each.superseded:
            files = folder.glob(f"state/runs/*/{each.run_id}/{each.block}.*.{each.number}.pickle")
            for stored in [each.output] if each.output else [file.read_bytes() for file in files]:
                output = pickle.loads(stored)
                outputs.setdefault((each.run_id, each.block), []).append(output and output[0])
    return outputs
