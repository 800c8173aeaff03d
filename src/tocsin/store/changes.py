"""Noticing that the database has changed, from outside: writers do nothing for it."""

import sqlite3
from collections.abc import Hashable
from typing import Any

from sqlalchemy import ColumnElement, Connection, FromClause, Select, Table, func, literal_column, select

from tocsin.model.run import UNFINISHED, RunStatus
from tocsin.store.access_tables import audit
from tocsin.store.database import Database
from tocsin.store.grants import seen_by
from tocsin.store.tables import alerts, attempts, backfills, decisions, deliveries, pipelines, runs, triggers
from tocsin.store.watch_tables import data_states

Ends = dict[Table, int]

# Tables that grow without bound, each with the way to its rows' pipeline.
_HISTORY: dict[Table, tuple[FromClause, ColumnElement[str]]] = {
    runs: (runs, runs.c.pipeline),
    attempts: (attempts.join(runs), runs.c.pipeline),
    backfills: (backfills, backfills.c.pipeline),
    alerts: (alerts, alerts.c.pipeline),
    audit: (audit, audit.c.pipeline),
}


class Commits:
    """SQLite's count is comparable only on one connection, so this holds its own, outside any transaction."""

    def __init__(self, database: Database) -> None:
        self._connection = sqlite3.connect(database.file, isolation_level=None, check_same_thread=False)

    def mark(self) -> int:
        """It moves whenever any process commits."""
        return int(self._connection.execute("PRAGMA data_version").fetchone()[0])

    def close(self) -> None:
        self._connection.close()


def history_ends(connection: Connection) -> Ends:
    return {
        table: connection.scalar(select(func.max(_row(table))).select_from(table)) or 0 for table in _HISTORY
    }


def has_history_after(connection: Connection, viewer: str, ends: Ends) -> bool:
    for table, (source, pipeline) in _HISTORY.items():
        # Only the new rows are read: an expression keeps SQLite from starting at the pipeline's index.
        newer = select(pipeline).select_from(source).where(_row(table) > ends[table])
        if connection.scalar(newer.where(seen_by(viewer, pipeline.concat(""))).limit(1)) is not None:
            return True
    return False


def state_seen_by(connection: Connection, viewer: str) -> Hashable:
    """What can change in place, of the viewer's pipelines. Only its equality means anything."""
    return tuple(
        hash(repr(connection.execute(query.where(seen_by(viewer, pipeline))).all()))
        for query, pipeline in _STATE
    )


def _row(table: Table) -> ColumnElement[int]:
    return literal_column(f"{table.name}.rowid")


_LATEST_DECISION = (
    select(decisions.c.id + decisions.c["count"])
    .where(decisions.c.trigger_id == triggers.c.id)
    .order_by(decisions.c.id.desc())
    .limit(1)
    .scalar_subquery()
)
_RUN_MARKS = (runs.c.status, runs.c.stop_status, runs.c.timed_out, runs.c.sla_missed)
_STATE: list[tuple[Select[Any], ColumnElement[str]]] = [
    (select(pipelines), pipelines.c.name),
    (select(func.count(), func.sum(triggers.c.version), func.sum(_LATEST_DECISION)), triggers.c.pipeline),
    (
        select(data_states.c.error, data_states.c.waiting_for, data_states.c.last_change_at).join(triggers),
        triggers.c.pipeline,
    ),
    (
        select(*_RUN_MARKS, func.sum(runs.c.id)).where(runs.c.status.in_(UNFINISHED)).group_by(*_RUN_MARKS),
        runs.c.pipeline,
    ),
    (
        select(attempts.c.status, func.count())
        .join(runs)
        .where(runs.c.status == RunStatus.RUNNING)
        .group_by(attempts.c.status),
        runs.c.pipeline,
    ),
    (
        select(backfills.c.id, backfills.c.status, backfills.c.cursor).where(
            backfills.c.status.in_(UNFINISHED)
        ),
        backfills.c.pipeline,
    ),
    (select(deliveries).join(alerts).where(deliveries.c.due_at.is_not(None)), alerts.c.pipeline),
]
