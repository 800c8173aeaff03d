"""The attempts of approval blocks. Whoever holds a run's lock may close one, on any node."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime, timedelta

from sqlalchemy import Connection, select, true

from tocsin.model.run import Attempt, BlockStatus, RunStatus
from tocsin.store.access.grants import seen_by
from tocsin.store.db.sql import fetch, fetch_one
from tocsin.store.schema.tables import attempts, runs

_c, _run = attempts.c, runs.c
_MOST_NAMES = 500


def waiting(
    connection: Connection,
    viewer: str | None = None,
    pipeline: str | None = None,
    run_id: int | None = None,
    owner: str | None = None,
) -> list[Attempt]:
    """Of runs that go on, longest waiting first."""
    going_on = select(_run.id).where(
        _run.status == RunStatus.RUNNING,
        _run.stop_status.is_(None),
        seen_by(viewer, _run.pipeline),
        true() if pipeline is None else _run.pipeline == pipeline,
        true() if run_id is None else _run.id == run_id,
        true() if owner is None else _run.owner == owner,
    )
    query = select(attempts).where(_c.run_id.in_(going_on), _c.status == BlockStatus.WAITING)
    found = fetch(connection, Attempt, query.order_by(_c.started_at, _c.run_id, _c.block))
    return [each for each in found if "approval" in (each.summary or {})]


def latest(connection: Connection, run_id: int, block: str) -> Attempt | None:
    query = select(attempts).filter_by(run_id=run_id, block=block).order_by(_c.number.desc()).limit(1)
    return fetch_one(connection, Attempt, query)


def closed_among(connection: Connection, run_ids: Collection[int], blocks: Collection[str]) -> list[Attempt]:
    """It may give others of these runs too."""
    is_named = _c.block.in_(blocks) if len(blocks) <= _MOST_NAMES else true()
    query = select(attempts).where(_c.run_id.in_(run_ids), is_named, _c.finished_at.is_not(None))
    return fetch(connection, Attempt, query)


def durations_without_waits(
    connection: Connection, pipeline: str, queue: str | None, limit: int
) -> list[tuple[timedelta, timedelta]]:
    """As `durations.recent`, less the time in which nothing but approvals was open."""
    query = select(_run.id, _run.created_at, _run.started_at).filter_by(
        pipeline=pipeline, status=RunStatus.COMPLETED, retries=0, **({"queue": queue} if queue else {})
    )
    recent = connection.execute(query.order_by(_run.id.desc()).limit(limit)).all()
    spans = select(_c.run_id, _c.started_at, _c.finished_at, _c.summary).order_by(_c.started_at)
    at_work, reached = defaultdict[int, timedelta](timedelta), dict[int, datetime]()
    for run_id, start, end, summary in connection.execute(
        spans.where(_c.run_id.in_([row.id for row in recent]))
    ):
        if end and "approval" not in (summary or {}):
            since = max(start, reached.get(run_id, start))
            reached[run_id] = max(end, since)
            at_work[run_id] += reached[run_id] - since
    return [
        (at_work[run_id], at_work[run_id] + ((started or created) - created))
        for run_id, created, started in recent
    ]
