"""Backfills and their cursors."""

from dataclasses import replace

from sqlalchemy import Connection, select

from tocsin.model.backfill import Backfill
from tocsin.model.run import RunStatus
from tocsin.store.access.grants import seen_by
from tocsin.store.db.sql import fetch, fetch_one, insert_if_new, newest_first, without_id
from tocsin.store.schema.tables import backfills

_c = backfills.c
_RUNNING = select(_c.id).where(_c.status == RunStatus.RUNNING).order_by(_c.id)


def insert(connection: Connection, backfill: Backfill) -> Backfill | None:
    """None if its key has been used."""
    backfill_id = connection.scalar(insert_if_new(backfills).returning(_c.id), without_id(backfill))
    return replace(backfill, id=backfill_id) if backfill_id else None


def save(connection: Connection, backfill: Backfill) -> None:
    connection.execute(backfills.update().where(_c.id == backfill.id), without_id(backfill))


def get(connection: Connection, backfill_id: int) -> Backfill | None:
    return fetch_one(connection, Backfill, select(backfills).where(_c.id == backfill_id))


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
    query = select(backfills) if pipeline is None else select(backfills).where(_c.pipeline == pipeline)
    return fetch(
        connection, Backfill, newest_first(query.where(seen_by(viewer, _c.pipeline)), _c.id, before, limit)
    )
