"""Triggers: definitions, tokens and cursors."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from sqlalchemy import (
    JSON,
    ColumnElement,
    Connection,
    Row,
    and_,
    bindparam,
    func,
    or_,
    select,
    true,
    type_coerce,
)

from tocsin.model.requests import TriggerFilter
from tocsin.model.run import Run
from tocsin.model.trigger import AWAY, Flag, Trigger, TriggerStatus
from tocsin.store.access.grants import seen_by
from tocsin.store.db import bulk
from tocsin.store.db.sql import columns_of, fetch, fetch_one, without_id
from tocsin.store.schema.tables import pipelines, runs, triggers
from tocsin.store.schema.watch_tables import followers

_c = triggers.c
_ALL = select(*columns_of(triggers, Trigger)).where(_c.deleted_at.is_(None))
_IS_SHOWN = _c.flag.is_distinct_from(Flag.PRUNED)
_GET = _ALL.where(_c.id == bindparam("id"))
_OF_PIPELINE = _ALL.where(_c.pipeline == bindparam("pipeline")).order_by(_c.id)
_DUE = (
    _ALL.where(_c.due_at <= bindparam("now"))
    .order_by(_c.due_at)
    .limit(bindparam("limit"))
    .with_for_update(skip_locked=True, key_share=True)
)
_AMONG = _ALL.where(_c.id.in_(bindparam("ids"))).order_by(_c.id)
_LOCK = {waits: _AMONG.with_for_update(skip_locked=not waits, key_share=True) for waits in (True, False)}
_FOLLOWING = select(followers.c.trigger_id).where(followers.c.pipeline == bindparam("pipeline"))
_CONCERNED = _ALL.where(_c.id.in_(_FOLLOWING.union_all(select(bindparam("id", type_=_c.id.type)))))
_NEXT_DUE = select(func.min(_c.due_at)).where(_c.due_at.is_not(None))
_INSERT = triggers.insert().returning(_c.id)
_SAVE = triggers.update().where(_c.id == bindparam("row_id"), _c.version == bindparam("seen_version"))


def get(connection: Connection, trigger_id: int) -> Trigger | None:
    return fetch_one(connection, Trigger, _GET, {"id": trigger_id})


def lock(connection: Connection, trigger_ids: Collection[int], waits: bool = True) -> list[Trigger]:
    """As they are then, by id. A trigger's row also guards its state, its input and its decisions."""
    return fetch(connection, Trigger, _LOCK[waits], {"ids": list(trigger_ids)}) if trigger_ids else []


def concerned_by(connection: Connection, run: Run) -> list[Trigger]:
    """Its own trigger, and those that follow its pipeline."""
    return fetch(connection, Trigger, _CONCERNED, {"pipeline": run.pipeline, "id": run.trigger_id or 0})


def pipeline_of(connection: Connection, trigger_id: int) -> str | None:
    """Of a deleted trigger too. None if there never was such a trigger."""
    pipeline: str | None = connection.scalar(select(_c.pipeline).where(_c.id == trigger_id))
    return pipeline


def of_pipeline(connection: Connection, pipeline: str, with_pruned: bool = False) -> list[Trigger]:
    found = fetch(connection, Trigger, _OF_PIPELINE, {"pipeline": pipeline})
    return [each for each in found if with_pruned or each.flag is not Flag.PRUNED]


def pipelines_in_use(connection: Connection) -> list[str]:
    """Those that have a trigger which is not known to be away."""
    query = select(_c.pipeline).where(_c.deleted_at.is_(None), _c.flag.is_(None) | _c.flag.not_in(AWAY))
    return list(connection.scalars(query.distinct()))


def first_made_since(connection: Connection, moment: datetime) -> dict[str, datetime]:
    """The pipelines whose oldest trigger is no older than that, with its time."""
    first = func.min(_c.created_at)
    return dict(
        connection.execute(select(_c.pipeline, first).group_by(_c.pipeline).having(first >= moment)).all()
    )


def pruned_before(connection: Connection, moment: datetime, limit: int) -> list[Trigger]:
    return fetch(connection, Trigger, _ALL.where(_c.flag == Flag.PRUNED, _c.away_since < moment).limit(limit))


def due(connection: Connection, now: datetime, limit: int) -> list[Trigger]:
    return fetch(connection, Trigger, _DUE, {"now": now, "limit": limit})


def next_due(connection: Connection) -> datetime | None:
    moment: datetime | None = connection.scalar(_NEXT_DUE)
    return moment


def matching(
    connection: Connection,
    wanted: TriggerFilter,
    after: int | None,
    limit: int | None,
    viewer: str | None = None,
    with_pruned: bool = False,
) -> list[Trigger]:
    query = _ALL.where(
        _c.id > (after or 0), true() if with_pruned else _IS_SHOWN, seen_by(viewer, _c.pipeline)
    )
    for name in ("pipeline", "type", "frequency"):
        if values := getattr(wanted, name):
            query = query.where(_c[name].in_(values))
    if wanted.name is not None:
        query = query.where(_c.name == wanted.name)
    if len(set(wanted.status)) == 1:
        is_active = and_(_c.enabled, _c.flag.is_(None), _c.definition.is_not(None))
        query = query.where(is_active if TriggerStatus.ACTIVE in wanted.status else ~is_active)
    if wanted.tag:
        has_tags = (_c.tags.contains(f"\n{tag.casefold()}\n", autoescape=True) for tag in wanted.tag)
        query = query.where(or_(*has_tags))
    if wanted.search:
        query = query.where(_c.search_text.contains(wanted.search.casefold(), autoescape=True))
    return fetch(connection, Trigger, query.order_by(_c.id).limit(limit))


def insert(connection: Connection, trigger: Trigger) -> Trigger:
    return replace(trigger, id=connection.execute(_INSERT, _values(trigger)).scalar_one())


def save(connection: Connection, trigger: Trigger) -> Trigger | None:
    """Compare and set: None if someone else has written the trigger since it was read."""
    saved = replace(trigger, version=trigger.version + 1)
    values = {**_values(saved), "row_id": trigger.id, "seen_version": trigger.version}
    return saved if connection.execute(_SAVE, values).rowcount else None


def advance(connection: Connection, fired: Sequence[Trigger]) -> set[int]:
    """Store their cursors, unless they were written since they were read. Gives the ids of those stored."""
    moving = ("cursor", "next_at", "due_at", "spent")
    return bulk.update(connection, triggers, list(map(vars, fired)), moving, if_version=True)


def delete(connection: Connection, trigger_id: int, now: datetime) -> None:
    """The row stays, since runs and decisions refer to it."""
    values = {"deleted_at": now, "due_at": None, "token": "", "version": _c.version + 1}
    connection.execute(triggers.update().where(_c.id == trigger_id).values(values))


def raise_version(connection: Connection, trigger_id: int, by: int) -> None:
    """The keys of some runs are made of it, so one that takes over another's runs must pass that one's."""
    connection.execute(triggers.update().where(_c.id == trigger_id).values(version=_c.version + by))


def recheck_postponed(connection: Connection) -> None:
    values = {"due_at": _c.next_at, "version": _c.version + 1}
    connection.execute(triggers.update().where(_c.due_at > _c.next_at).values(values))


def _values(trigger: Trigger) -> dict[str, Any]:
    definition = trigger.definition
    tags = definition.tags if definition else ()
    description = (definition and definition.description) or ""
    return without_id(trigger) | {
        "type": definition and definition.type,
        "frequency": definition and definition.frequency,
        "tags": "\n".join(["", *tags, ""]).casefold(),
        "search_text": "\n".join([trigger.pipeline, trigger.name, description, *tags]).casefold(),
    }


def values_of(connection: Connection, column: str, pipeline: str | None, viewer: str | None) -> list[str]:
    query = select(_c[column]).distinct().where(_listed(pipeline, viewer), _c[column].is_not(None))
    return sorted(connection.scalars(query), key=str.casefold)


def tag_counts(connection: Connection, pipeline: str | None, viewer: str | None) -> dict[str, int]:
    """How many triggers have each tag. Filters ignore letter case, so the oldest spelling stands for all."""
    spellings: dict[str, str] = {}
    counts = Counter[str]()
    # Picked out here: PostgreSQL refuses to look inside JSON that has a NUL anywhere.
    query = select(type_coerce(_c.definition, JSON)).where(_listed(pipeline, viewer), _c.tags != "\n")
    for definition in connection.scalars(query.order_by(_c.id)):
        counts.update({spellings.setdefault(tag.casefold(), tag) for tag in definition["tags"]})
    return {tag: counts[tag] for tag in sorted(counts, key=str.casefold)}


def last_runs(connection: Connection, names: Collection[str]) -> dict[str, Row[Any]]:
    """The id, status and creation time of each pipeline's newest run."""
    own, run = runs.alias("own").c, runs.c
    newest = select(func.max(own.id)).where(own.pipeline == pipelines.c.name).scalar_subquery()
    ids = select(newest).where(pipelines.c.name.in_(names))
    query = select(run.pipeline, run.id, run.status, run.created_at).where(run.id.in_(ids))
    return {row.pipeline: row for row in connection.execute(query)}


def _listed(pipeline: str | None, viewer: str | None) -> ColumnElement[bool]:
    in_pipeline = true() if pipeline is None else _c.pipeline == pipeline
    return and_(_c.deleted_at.is_(None), _IS_SHOWN, in_pipeline, seen_by(viewer, _c.pipeline))
