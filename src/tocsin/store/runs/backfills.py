"""Backfills and their cursors."""

from collections.abc import Collection
from dataclasses import replace

from sqlalchemy import ColumnElement, Connection, exists, select

from tocsin.model.backfill import NO_PIPELINE, Backfill
from tocsin.model.run import RunStatus
from tocsin.store.access.grants import seen_by
from tocsin.store.db.sql import fetch, fetch_one, insert_if_new, newest_first, without_id
from tocsin.store.schema.tables import backfill_steps, backfills, runs

_c, _s = backfills.c, backfill_steps.c
_RUNNING = select(_c.id).where(_c.status == RunStatus.RUNNING).order_by(_c.id)


def insert(connection: Connection, backfill: Backfill) -> Backfill | None:
    """None if its key has been used."""
    backfill_id = connection.scalar(insert_if_new(backfills).returning(_c.id), without_id(backfill))
    return replace(backfill, id=backfill_id) if backfill_id else None


def save(connection: Connection, backfill: Backfill) -> None:
    connection.execute(backfills.update().where(_c.id == backfill.id), without_id(backfill))


def get(connection: Connection, backfill_id: int) -> Backfill | None:
    return fetch_one(connection, Backfill, select(backfills).where(_c.id == backfill_id))


def lock(connection: Connection, backfill_ids: Collection[int], waits: bool = True) -> list[Backfill]:
    """As they are then. A backfill's row also guards its steps."""
    query = select(backfills).where(_c.id.in_(backfill_ids)).order_by(_c.id)
    locking = query.with_for_update(skip_locked=not waits, key_share=True)
    return fetch(connection, Backfill, locking) if backfill_ids else []


def plain_ones_of(connection: Connection, run_ids: Collection[int]) -> set[int]:
    """Those without steps that have made one of these runs."""
    query = select(_c.id).join(runs).where(runs.c.id.in_(run_ids), ~_c.has_steps)
    return set(connection.scalars(query))


def by_key(connection: Connection, pipeline: str, key: str) -> Backfill | None:
    return fetch_one(connection, Backfill, select(backfills).where(_c.pipeline == pipeline, _c.key == key))


def pipeline_of(connection: Connection, backfill_id: int) -> str | None:
    pipeline: str | None = connection.scalar(select(_c.pipeline).where(_c.id == backfill_id))
    return pipeline


def running(connection: Connection) -> list[int]:
    return list(connection.scalars(_RUNNING))


def page(
    connection: Connection, pipeline: str | None, before: int | None, limit: int, viewer: str | None = None
) -> list[Backfill]:
    """With a `pipeline`, also the plans that have a step of it. A repair shows to who may view a step."""
    query = select(backfills).where(
        seen_by(viewer, _c.pipeline)
        | ((_c.pipeline == NO_PIPELINE) & _has_step(seen_by(viewer, _s.pipeline)))
    )
    if pipeline is not None:
        has_step = _has_step((_s.pipeline == pipeline) & seen_by(viewer, _s.pipeline))
        query = query.where((_c.pipeline == pipeline) | has_step)
    return fetch(connection, Backfill, newest_first(query, _c.id, before, limit))


def _has_step(chosen: ColumnElement[bool]) -> ColumnElement[bool]:
    return _c.has_steps & exists().where(_s.backfill_id == _c.id, chosen)
