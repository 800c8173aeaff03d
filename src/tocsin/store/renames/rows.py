"""Moving rows from one pipeline or trigger to another, which may have rows of its own."""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import ColumnElement, Connection, Table, case, exists, select

from tocsin.model.backfill import Backfill
from tocsin.model.ledger import InputState
from tocsin.model.run import UNFINISHED, Origin, RunStatus, queue_of, trigger_queue
from tocsin.store import states
from tocsin.store.db.sql import fetch
from tocsin.store.inputs.ledger import is_in
from tocsin.store.retention import pruned
from tocsin.store.runs import steps
from tocsin.store.schema.access_tables import audit, grants
from tocsin.store.schema.history_tables import aliases, pruned_counts, pruned_keys, pruned_spans
from tocsin.store.schema.ledger_tables import inputs
from tocsin.store.schema.tables import alerts, backfill_steps, backfills, decisions, pipelines, runs, triggers
from tocsin.store.schema.watch_tables import followers, location_watches

_r, _run = runs.c, runs.alias("other").c
_i, _input = inputs.c, inputs.alias("other").c


def move_pipeline(connection: Connection, old: str, new: str, most_runs: int) -> None:
    """All but its living triggers, and its completed runs before the latest `most_runs`.

    Where both names have a row for the same thing, the new one's stays.
    """
    _drop_twins(connection, pipelines, "name", old, new)
    _drop_twins(connection, grants, "pipeline", old, new)
    _drop_twins(connection, followers, "pipeline", old, new)
    has_used_key = _has_twin(backfills, "pipeline", old, new, "key")
    connection.execute(backfills.update().where(has_used_key).values(key=None))
    is_held_twice = exists().where(
        _input.pipeline == new,
        _input.date == _i.date,
        _input.is_exclusive,
        is_in(InputState.RESERVED, _input),
    )
    is_held = (_i.pipeline == old) & _i.is_exclusive & is_in(InputState.RESERVED)
    connection.execute(inputs.update().where(is_held, is_held_twice).values(is_exclusive=False))
    own = fetch(connection, Backfill, select(backfills).where(backfills.c.pipeline == old))
    for backfill in own:
        if backfill.request.pipeline:
            _edit_request(connection, backfill, pipeline=new)
    connection.execute(pipelines.update().where(pipelines.c.name == old).values(name=new))
    for table in (backfills, backfill_steps, alerts, audit, grants, followers):
        _move(connection, table, "pipeline", old, new)
    states.move(connection, old, new)
    _move(connection, triggers, "pipeline", old, new, triggers.c.deleted_at.is_not(None))
    _move(connection, inputs, "pipeline", old, new, ~is_in(InputState.DONE))
    is_child = (_r.origin == Origin.DEPENDENCY) & _r.queue.endswith(f":{old}", autoescape=True)
    _move_queues(connection, _queues(old, new), is_child)
    may_go_on = select(_run.id).where(_run.status.in_(UNFINISHED))
    _move_runs(connection, old, new, (_r.status != RunStatus.COMPLETED) | _r.parent_run_id.in_(may_go_on))
    # A backfill would take the slots that are left behind for missing.
    is_backfilled = not all(each.status.ended for each in own) or steps.are_under_way(connection, new)
    move_history(connection, old, new, None if is_backfilled else most_runs)


def move_history(connection: Connection, old: str, new: str, most_runs: int | None) -> None:
    """The latest of the runs that are left under the old name, and what retention remembers there."""
    edge = select(_r.id).where(_r.pipeline == old).order_by(_r.id.desc()).offset(most_runs).limit(1)
    _move_runs(connection, old, new, _r.id > ((most_runs and connection.scalar(edge)) or 0))
    queues = _queues(old, new) | {old: new}  # The key of a backfill stands under the bare name.
    renamed = case(queues, value=pruned_keys.c.queue)
    connection.execute(pruned_keys.update().where(pruned_keys.c.queue.in_(queues)).values(queue=renamed))
    _move_spans(connection, "pipeline", old, new)


def move_trigger(connection: Connection, old: int, new: int, pipeline: str) -> None:
    """Its history, inputs and folders. No input may be pending for both."""
    for backfill in fetch(connection, Backfill, select(backfills).where(backfills.c.pipeline == pipeline)):
        if backfill.request.trigger_id == old:
            _edit_request(connection, backfill, trigger_id=new)
    _drop_twins(connection, location_watches, "trigger_id", old, new)
    connection.execute(followers.delete().where(followers.c.trigger_id == old))
    for table in (runs, backfill_steps, decisions, inputs, alerts, audit, aliases, location_watches):
        _move(connection, table, "trigger_id", old, new)
    _move_spans(connection, "trigger_id", old, new)
    queue, its_own = trigger_queue(new), pruned_counts.c.queue == trigger_queue(old)
    counts = connection.execute(pruned_counts.delete().where(its_own).returning(pruned_counts)).all()
    pruned.add(connection, {(queue, each.what): each.total for each in counts})
    _move(connection, pruned_keys, "queue", trigger_queue(old), queue)
    is_child = (_r.origin == Origin.DEPENDENCY) & _r.queue.endswith(f"/{trigger_queue(old)}")
    for chosen in (_r.queue == trigger_queue(old), is_child):
        _move_queues(connection, {trigger_queue(old): queue}, chosen)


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


def _move_runs(connection: Connection, old: str, new: str, chosen: ColumnElement[bool]) -> None:
    chosen &= _r.pipeline == old
    _move(connection, inputs, "pipeline", old, new, _i.run_id.in_(select(_r.id).where(chosen)))
    _move_queues(connection, _queues(old, new), chosen)
    connection.execute(runs.update().where(chosen).values(pipeline=new))


def _queues(old: str, new: str) -> dict[str, str]:
    """Those that are named after a pipeline."""
    origins = (each for each in Origin if each is not Origin.BACKFILL)
    return {queue_of(old, each, None): queue_of(new, each, None) for each in origins}


def _move_queues(connection: Connection, names: Mapping[str, str], chosen: ColumnElement[bool]) -> None:
    """A child's queue is named after its own pipeline and its family's first queue, with a slash between."""
    for old in connection.scalars(select(_r.queue).where(chosen).distinct()).all():
        if (new := "/".join(names.get(part, part) for part in old.split("/"))) != old:
            # Where a slot or a request has had a run under each, one keeps the key.
            is_repeated = _has_twin(runs, "queue", old, new, "origin", "key") & _r.key.is_not(None)
            connection.execute(runs.update().where(chosen, is_repeated).values(key=None))
            _move(connection, runs, "queue", old, new, chosen)
