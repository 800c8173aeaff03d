"""What the ledger says of a pipeline's slots, for backfills."""

from collections.abc import Collection
from datetime import datetime

from sqlalchemy import Connection, bindparam, func, select

from tocsin.model.backfill import SlotRun
from tocsin.model.ledger import NOBODY, InputKind
from tocsin.model.run import RunStatus
from tocsin.rules.ledger import Happening
from tocsin.store.db.sql import fetch
from tocsin.store.inputs.ledger import c, chunks, is_kind, moving
from tocsin.store.schema.ledger_tables import inputs
from tocsin.store.schema.tables import backfills, runs

UNSUCCESSFUL = (RunStatus.FAILED, RunStatus.CANCELLED)
_r = runs.c
_IS_SLOT = is_kind(InputKind.SLOT)
_BETWEEN = (
    select(c.run_id, c.trigger_id, c.date, c.date_end, c.state, c.superseded_by, c.source.label("digest"))
    .add_columns(_r.origin, _r.started_at, _r.variables, backfills.c.request)
    .select_from(inputs.outerjoin(runs, _r.id == c.run_id).outerjoin(backfills))
    .where(_IS_SLOT, c.pipeline == bindparam("of"), c.date.between(bindparam("first"), bindparam("last")))
    .where(c.run_id != NOBODY)
)
_SUPERSEDED = (
    select(_r.id)
    .join(inputs, c.run_id == _r.id)
    .where(_r.status.in_(UNSUCCESSFUL), _IS_SLOT, c.superseded_by.is_not(None))
)


def between(connection: Connection, pipeline: str, first: datetime, last: datetime) -> list[SlotRun]:
    return fetch(connection, SlotRun, _BETWEEN, {"of": pipeline, "first": first, "last": last})


def supersede(connection: Connection, run_id: int, by: int) -> None:
    statement = moving(Happening.SUPERSEDED).where(c.run_id == run_id, _IS_SLOT, c.superseded_by.is_(None))
    connection.execute(statement.values(superseded_by=by))


def superseded_among(connection: Connection, run_ids: Collection[int]) -> set[int]:
    """Those that did not complete, and whose slot another run has."""
    queries = (_SUPERSEDED.where(_r.id.in_(ids)) for ids in chunks(list(run_ids)))
    return {run_id for query in queries for run_id in connection.scalars(query)}


def count_superseded(connection: Connection, queue: str) -> dict[RunStatus, int]:
    query = (
        _SUPERSEDED.with_only_columns(_r.status, func.count()).where(_r.queue == queue).group_by(_r.status)
    )
    return dict(connection.execute(query).all())
