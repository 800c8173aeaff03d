"""Which triggers follow which pipelines, and the ends of runs that they have heard of."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, bindparam, select

from tocsin.model.run import RunStatus
from tocsin.model.trigger import Trigger
from tocsin.store.rows import columns_of, fetch, without_id
from tocsin.store.schema.tables import triggers
from tocsin.store.schema.watch_tables import followers, run_endings


@dataclass(frozen=True, kw_only=True)
class Ending:
    id: int = 0
    trigger_id: int
    run_id: int
    pipeline: str
    status: RunStatus
    execution_date: datetime
    finished_at: datetime
    causes: list[str]  # The pipelines whose runs led to it, its own included.


_c, _f = run_endings.c, followers.c
_TRIGGERS = select(*columns_of(triggers, Trigger))
_FOLLOWERS = _TRIGGERS.join(followers).where(_f.pipeline == bindparam("pipeline")).order_by(_f.trigger_id)
_IS_PENDING = (_c.trigger_id == bindparam("trigger")) & _c.taken_by.is_(None)
_KINDS = select(_c.pipeline, _c.status).where(_IS_PENDING).distinct()
_OLDEST = (
    select(*columns_of(run_endings, Ending)).where(_IS_PENDING).order_by(_c.id).limit(bindparam("limit"))
)
_TAKE = run_endings.update().where(_IS_PENDING, _c.id <= bindparam("last"))


def follow(connection: Connection, trigger_id: int, pipelines: Collection[str]) -> None:
    """These and no others. What it has heard of the others is dropped."""
    connection.execute(followers.delete().where(_f.trigger_id == trigger_id))
    stale = run_endings.delete().where(_IS_PENDING, _c.pipeline.not_in(pipelines))
    connection.execute(stale, {"trigger": trigger_id})
    if pipelines:
        connection.execute(followers.insert(), [{"pipeline": n, "trigger_id": trigger_id} for n in pipelines])


def followers_of(connection: Connection, pipeline: str) -> list[Trigger]:
    return fetch(connection, Trigger, _FOLLOWERS, {"pipeline": pipeline})


def all_followers(connection: Connection) -> list[Trigger]:
    return fetch(connection, Trigger, _TRIGGERS.where(triggers.c.id.in_(select(_f.trigger_id))))


def add(connection: Connection, ending: Ending) -> None:
    connection.execute(run_endings.insert(), without_id(ending))


def pending_kinds(connection: Connection, trigger_id: int) -> list[tuple[str, RunStatus]]:
    return [(pipeline, status) for pipeline, status in connection.execute(_KINDS, {"trigger": trigger_id})]


def oldest_pending(connection: Connection, trigger_id: int, limit: int) -> list[Ending]:
    return fetch(connection, Ending, _OLDEST, {"trigger": trigger_id, "limit": limit})


def give(connection: Connection, oldest: Sequence[Ending], run_id: int) -> None:
    if oldest:
        connection.execute(
            _TAKE, {"trigger": oldest[0].trigger_id, "last": oldest[-1].id, "taken_by": run_id}
        )


def causes_of(connection: Connection, run_id: int) -> set[str]:
    return {
        name for each in connection.scalars(select(_c.causes).where(_c.taken_by == run_id)) for name in each
    }


def links_into(connection: Connection, run_ids: Collection[int]) -> list[tuple[int, int]]:
    """Each as the run that ended, and the run that came after it."""
    query = select(_c.run_id, _c.taken_by).where(_c.taken_by.in_(run_ids)).distinct()
    return sorted((before, after) for before, after in connection.execute(query))


def links_from(connection: Connection, run_ids: Collection[int]) -> list[tuple[int, int]]:
    query = select(_c.run_id, _c.taken_by).where(_c.run_id.in_(run_ids), _c.taken_by.is_not(None)).distinct()
    return sorted((before, after) for before, after in connection.execute(query))
