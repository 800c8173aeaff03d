"""The project's present state in figures. No query here reads finished history."""

from collections.abc import Collection
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Select, and_, func, or_, select

from tocsin.model.ledger import InputKind, InputState
from tocsin.model.run import RunStatus
from tocsin.store.inputs.ledger import is_in, is_kind, word
from tocsin.store.schema.ledger_tables import inputs
from tocsin.store.schema.tables import deliveries, pipelines, runs, triggers
from tocsin.store.schema.watch_tables import data_states

_i, _r, _t = inputs.c, runs.c, triggers.c
_IS_ON = and_(_t.deleted_at.is_(None), _t.enabled, _t.flag.is_(None))


def runs_in(connection: Connection, status: RunStatus) -> dict[str, int]:
    return _by_pipeline(connection, select(_r.pipeline, func.count()).where(_r.status == status))


def queued_since(connection: Connection) -> dict[str, datetime]:
    """Retried runs are left out: when they came back to the queue is not recorded."""
    query = select(_r.pipeline, func.min(_r.created_at)).where(_r.status == RunStatus.QUEUED, _r.retries == 0)
    return _by_pipeline(connection, query)


def active_triggers(connection: Connection) -> dict[str, int]:
    return _by_pipeline(
        connection, select(_t.pipeline, func.count()).where(_IS_ON, _t.definition.is_not(None))
    )


def triggers_in_error(connection: Connection) -> dict[str, int]:
    cannot_poll = and_(
        _IS_ON, _t.id.in_(select(data_states.c.trigger_id).where(data_states.c.error.is_not(None)))
    )
    is_invalid = and_(_t.deleted_at.is_(None), _t.error.is_not(None))
    return _by_pipeline(connection, select(_t.pipeline, func.count()).where(or_(is_invalid, cannot_poll)))


def invalid_pipelines(connection: Connection) -> dict[str, int]:
    return _by_pipeline(
        connection, select(pipelines.c.name, func.count()).where(pipelines.c.error.is_not(None))
    )


def files_waiting(connection: Connection) -> dict[str, int]:
    query = select(_i.pipeline, func.count()).where(
        is_in(InputState.PENDING), is_kind(InputKind.FILE), _i.is_ready
    )
    return _by_pipeline(connection, query)


def owed(connection: Connection, kind: InputKind) -> dict[str, int]:
    is_of_kind = _i.kind.concat("") == word(kind)
    return _by_pipeline(
        connection, select(_i.pipeline, func.count()).where(is_in(InputState.OWED), is_of_kind)
    )


def last_successes(connection: Connection, names: Collection[str]) -> dict[str, datetime]:
    latest = (
        select(_r.finished_at)
        .where(_r.pipeline == pipelines.c.name, _r.status == RunStatus.COMPLETED)
        .order_by(_r.id.desc())
        .limit(1)
    )
    query = select(pipelines.c.name, latest.scalar_subquery()).where(pipelines.c.name.in_(names))
    return {name: moment for name, moment in connection.execute(query) if moment}


def undelivered_alerts(connection: Connection) -> int:
    return connection.scalar(select(func.count()).where(deliveries.c.due_at.is_not(None))) or 0


def _by_pipeline(connection: Connection, query: Select[str, Any]) -> dict[str, Any]:
    # An expression, or SQLite would walk every run by the pipeline's index to save itself a sort.
    pipeline, figure = query.selected_columns
    name = pipeline.concat("").label("of_pipeline")
    return dict(connection.execute(query.with_only_columns(name, figure).group_by(name)).all())
