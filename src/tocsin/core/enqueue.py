"""Making runs, inside a caller's transaction."""

from dataclasses import dataclass
from datetime import datetime

from tocsin.core.context import Context
from tocsin.core.ledger_entries import slot_is_taken
from tocsin.model.errors import ConflictError, NotFoundError, no_such_pipeline
from tocsin.model.pipeline import Pipeline
from tocsin.model.run import Run
from tocsin.rules.ledger import slot_of
from tocsin.rules.runs.new import RunOrder, new_run
from tocsin.store import pipelines
from tocsin.store.db.database import Connection, after_commit
from tocsin.store.inputs import ledger
from tocsin.store.runs import runs


@dataclass(frozen=True)
class Runnable:
    """A pipeline's last good definition."""

    name: str
    graph_id: str
    pipeline: Pipeline


def runnable(connection: Connection, name: str) -> Runnable:
    row = pipelines.get(connection, name)
    if row is None:
        raise unknown_pipeline(connection, name)
    if row.graph_id is None:
        raise ConflictError(f"pipeline '{name}' is invalid: {row.error}")
    return Runnable(name, row.graph_id, pipelines.graph(connection, row.graph_id))


def unknown_pipeline(connection: Connection, name: str) -> NotFoundError:
    return NotFoundError(no_such_pipeline(name, pipelines.names(connection)))


def create_run(
    context: Context, connection: Connection, target: Runnable, order: RunOrder, now: datetime
) -> Run | None:
    """None if the order's key has a run already.

    For a backfill's slot that another backfill is running it raises ConflictError: roll back then.
    """
    run = runs.insert(connection, new_run(order, target.name, target.graph_id, target.pipeline, now))
    if run and run.is_dated and not ledger.add(connection, slot_of(run, target.pipeline)):
        raise slot_is_taken(run)
    after_commit(connection, context.wakeups.dispatcher.set)
    if run and run.sla_at:
        after_commit(connection, context.wakeups.sla.set)
    return run
