"""Moving rows from one pipeline or trigger to another, which may have rows of its own."""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import ColumnElement, Connection, Table, exists, select

from tocsin.model.backfill import Backfill
from tocsin.model.ledger import InputState
from tocsin.model.run import Origin, queue_of, trigger_queue
from tocsin.store.db.sql import fetch
from tocsin.store.inputs.ledger import is_in
from tocsin.store.retention import pruned
from tocsin.store.schema.access_tables import audit, grants
from tocsin.store.schema.history_tables import aliases, pruned_counts, pruned_keys, pruned_spans
from tocsin.store.schema.ledger_tables import inputs
from tocsin.store.schema.tables import alerts, backfills, decisions, pipelines, runs, triggers
from tocsin.store.schema.watch_tables import followers, location_watches

_r = runs.c


def move_pipeline(connection: Connection, old: str, new: str) -> None:
    """All but its living triggers. Where both names have a row for the same thing, the new one's stays."""
    _drop_twins(connection, pipelines, "name", old, new)
    _drop_twins(connection, grants, "pipeline", old, new)
    _drop_twins(connection, followers, "pipeline", old, new)
    connection.execute(
        backfills.update().where(_has_twin(backfills, "pipeline", old, new, "key")).values(key=None)
    )
    other = inputs.alias("other").c
    is_held_twice = exists().where(
        other.pipeline == new,
        other.date == inputs.c.date,
        other.is_exclusive,
        is_in(InputState.RESERVED, other),
    )
    is_held = (inputs.c.pipeline == old) & inputs.c.is_exclusive & is_in(InputState.RESERVED)
    connection.execute(inputs.update().where(is_held, is_held_twice).values(is_exclusive=False))
    for backfill in fetch(connection, Backfill, select(backfills).where(backfills.c.pipeline == old)):
        if backfill.request.pipeline:
            _edit_request(connection, backfill, pipeline=new)
    connection.execute(pipelines.update().where(pipelines.c.name == old).values(name=new))
    for table in (runs, backfills, inputs, alerts, audit, grants, followers):
        _move(connection, table, "pipeline", old, new)
    _move(connection, triggers, "pipeline", old, new, triggers.c.deleted_at.is_not(None))
    _move(connection, pruned_keys, "queue", old, new, pruned_keys.c.origin == Origin.BACKFILL)
    _move_spans(connection, "pipeline", old, new)
    own = (origin for origin in Origin if origin is not Origin.BACKFILL)
    _move_queues(
        connection, {queue_of(old, each, None): queue_of(new, each, None) for each in own}, f":{old}"
    )


def move_trigger(connection: Connection, old: int, new: int, pipeline: str) -> None:
    """Its history, inputs and folders. No input may be pending for both."""
    for backfill in fetch(connection, Backfill, select(backfills).where(backfills.c.pipeline == pipeline)):
        if backfill.request.trigger_id == old:
            _edit_request(connection, backfill, trigger_id=new)
    _drop_twins(connection, location_watches, "trigger_id", old, new)
    connection.execute(followers.delete().where(followers.c.trigger_id == old))
    for table in (runs, decisions, inputs, alerts, audit, aliases, location_watches):
        _move(connection, table, "trigger_id", old, new)
    _move_spans(connection, "trigger_id", old, new)
    queue, its_own = trigger_queue(new), pruned_counts.c.queue == trigger_queue(old)
    counts = connection.execute(pruned_counts.delete().where(its_own).returning(pruned_counts)).all()
    pruned.add(connection, {(queue, each.what): each.total for each in counts})
    _move_queues(connection, {trigger_queue(old): queue}, f"/{trigger_queue(old)}")


def _move(
    connection: Connection, table: Table, column: str, old: object, new: object, *only: ColumnElement[bool]
) -> None:
    connection.execute(table.update().where(table.c[column] == old, *only).values({column: new}))


def _has_twin(table: Table, column: str, old: object, new: object, *same: str) -> ColumnElement[bool]:
    other = table.alias("other").c
    twin = exists().where(other[column] == new, *(other[name] == table.c[name] for name in same))
    return (table.c[column] == old) & twin


def _drop_twins(connection: Connection, table: Table, column: str, old: object, new: object) -> None:
    rest_of_key = [each.name for each in table.primary_key if each.name != column]
    connection.execute(table.delete().where(_has_twin(table, column, old, new, *rest_of_key)))


def _edit_request(connection: Connection, backfill: Backfill, **keys: Any) -> None:
    request = backfill.request.model_copy(update=keys)
    connection.execute(backfills.update().where(backfills.c.id == backfill.id).values(request=request))


def _move_spans(connection: Connection, column: str, old: object, new: object) -> None:
    gone = connection.execute(
        pruned_spans.delete().where(pruned_spans.c[column] == old).returning(pruned_spans)
    )
    spans: list[dict[str, Any]] = [row._asdict() | {column: new} for row in gone]
    pruned.widen_spans(
        connection,
        [
            (each["pipeline"], each["trigger_id"], each[end])
            for each in spans
            for end in ("first_date", "last_date")
        ],
    )


def _move_queues(connection: Connection, names: Mapping[str, str], in_all: str) -> None:
    """A child's queue is named after its own pipeline and its family's first queue, with a slash between."""
    of_children = select(_r.queue).where(
        _r.origin == Origin.DEPENDENCY, _r.queue.contains(in_all, autoescape=True)
    )
    for old in {*names, *connection.scalars(of_children.distinct())}:
        if (new := "/".join(names.get(part, part) for part in old.split("/"))) != old:
            # Where a slot or a request has had a run under each, one keeps the key.
            is_repeated = _has_twin(runs, "queue", old, new, "origin", "key") & _r.key.is_not(None)
            connection.execute(runs.update().where(is_repeated).values(key=None))
            _move(connection, runs, "queue", old, new)
            _move(connection, pruned_keys, "queue", old, new)
