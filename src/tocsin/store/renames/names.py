"""The names that pipelines had, and the pipelines that have gone lately."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, bindparam, exists, select

from tocsin.model.pipeline import Pipeline
from tocsin.store.db.sql import fetch, upsert
from tocsin.store.schema.access_tables import grants
from tocsin.store.schema.history_tables import pruned_spans
from tocsin.store.schema.rename_tables import former_names, gone_pipelines
from tocsin.store.schema.state_tables import states
from tocsin.store.schema.tables import backfills, pipelines, runs, triggers

_f, _g = former_names.c, gone_pipelines.c
_CURRENT = select(_f.pipeline).where(_f.name == bindparam("name"), _f.is_alias)
_ALIASES_OF = select(_f.name).where(_f.pipeline == bindparam("name"), _f.is_alias)


@dataclass(frozen=True)
class Gone:
    name: str
    definition: Pipeline
    gone_at: datetime
    is_reported: bool = False


def current(connection: Connection, name: str) -> str:
    """For what may have been written before a rename, such as the graph of a run in progress."""
    return connection.scalar(_CURRENT, {"name": name}) or name


def aliases_of(connection: Connection, pipeline: str) -> list[str]:
    return list(connection.scalars(_ALIASES_OF, {"name": pipeline}))


def aliases(connection: Connection) -> dict[str, str]:
    return dict(connection.execute(select(_f.name, _f.pipeline).where(_f.is_alias)).all())


def with_history_left(connection: Connection) -> tuple[str, str] | None:
    """A former name that still has runs, and its pipeline."""
    query = select(_f.name, _f.pipeline).where(_f.is_alias, exists().where(runs.c.pipeline == _f.name))
    row = connection.execute(query.limit(1)).first()
    return (row.name, row.pipeline) if row else None


def was_named(connection: Connection, pipeline: str, name: str) -> bool:
    return bool(connection.scalar(select(exists().where(_f.pipeline == pipeline, _f.name == name))))


def record_rename(connection: Connection, old: str, new: str) -> None:
    """Its earlier names lead to the new one too. Going back to one of them undoes that rename."""
    earlier = connection.execute(
        former_names.delete().where(_f.pipeline == old).returning(_f.name, _f.is_alias)
    )
    for name, is_alias in [*earlier, (old, True)]:
        if name != new:
            connection.execute(upsert(former_names), {"name": name, "pipeline": new, "is_alias": is_alias})
    connection.execute(gone_pipelines.delete().where(_g.name == old))


def end_alias(connection: Connection, name: str) -> None:
    connection.execute(former_names.update().where(_f.name == name).values(is_alias=False))


def is_in_use(connection: Connection, pipeline: str) -> bool:
    """Whether anything is stored under that name."""
    columns = [
        pipelines.c.name,
        *(each.c.pipeline for each in (runs, backfills, grants, pruned_spans, states)),
    ]
    found = [exists().where(column == pipeline) for column in columns]
    found.append(exists().where(triggers.c.pipeline == pipeline, triggers.c.deleted_at.is_(None)))
    return any(connection.execute(select(*found)).one())


def save_gone(connection: Connection, gone: Gone) -> None:
    connection.execute(upsert(gone_pipelines), vars(gone))


def has_gone(connection: Connection, name: str) -> bool:
    return bool(connection.scalar(select(exists().where(_g.name == name))))


def gone_since(connection: Connection, moment: datetime) -> list[Gone]:
    """Less those that are back, or that other nodes still have."""
    query = select(gone_pipelines).where(_g.gone_at >= moment, _g.name.not_in(select(pipelines.c.name)))
    return fetch(connection, Gone, query.order_by(_g.name))


def forget_gone(connection: Connection, before: datetime) -> None:
    connection.execute(gone_pipelines.delete().where(_g.gone_at < before))


def stored(connection: Connection) -> dict[str, bool]:
    """Every pipeline, and whether it has ever been valid."""
    return dict(connection.execute(select(pipelines.c.name, pipelines.c.graph_id.is_not(None))).all())


def has_history(connection: Connection) -> bool:
    """False for a new database, in which nothing can have been renamed."""
    return any(
        connection.execute(
            select(*(select(each).exists() for each in (triggers, runs, grants, gone_pipelines, states)))
        ).one()
    )
