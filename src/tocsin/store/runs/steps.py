"""The steps of repairs, and of backfills that run their dependants."""

from collections import Counter
from collections.abc import Collection, Sequence
from datetime import datetime

from sqlalchemy import ColumnElement, Connection, exists, func, or_, select

from tocsin.model.backfill import UNSUCCESSFUL_STEPS, Step, StepState
from tocsin.model.ledger import InputKind
from tocsin.model.run import RunStatus
from tocsin.store.access.grants import seen_by
from tocsin.store.db.sql import fetch, fetch_one
from tocsin.store.inputs import ledger
from tocsin.store.inputs.slot_runs import UNSUCCESSFUL
from tocsin.store.schema.tables import backfill_steps, backfills, runs

_c, _b, _r = backfill_steps.c, backfills.c, runs.c
_ALL = select(backfill_steps).order_by(_c.number)
_WITH_RUNS = backfill_steps.outerjoin(runs, _r.id == _c.run_id)
_HAS_FAILED = _c.state.in_((StepState.FAILED, StepState.CANCELLED))


def insert(connection: Connection, backfill_id: int, steps: Sequence[Step]) -> None:
    connection.execute(backfill_steps.insert(), [vars(step) | {"backfill_id": backfill_id} for step in steps])


def save(connection: Connection, step: Step) -> None:
    statement = backfill_steps.update().where(_c.backfill_id == step.backfill_id, _c.number == step.number)
    connection.execute(statement.values(state=step.state, run_id=step.run_id, reason=step.reason))


def numbered(connection: Connection, backfill_id: int, numbers: Sequence[int]) -> list[Step]:
    queries = (
        _ALL.where(_c.backfill_id == backfill_id, _c.number.in_(each)) for each in ledger.chunks(numbers)
    )
    return [step for query in queries for step in fetch(connection, Step, query)]


def started(connection: Connection, backfill_id: int) -> list[Step]:
    return fetch(connection, Step, _ALL.where(_is(backfill_id, StepState.STARTED)))


def first_waiting(connection: Connection, backfill_id: int) -> list[Step]:
    """Of each pipeline."""
    firsts = select(func.min(_c.number)).where(_is(backfill_id, StepState.WAITING)).group_by(_c.pipeline)
    return numbered(connection, backfill_id, connection.scalars(firsts).all())


def next_waiting(connection: Connection, step: Step) -> Step | None:
    """Of the same pipeline."""
    query = _ALL.where(_is(step.backfill_id, StepState.WAITING), _c.pipeline == step.pipeline)
    return fetch_one(connection, Step, query.where(_c.number > step.number).limit(1))


def page(
    connection: Connection,
    backfill_id: int,
    state: StepState | None,
    after: int | None,
    limit: int,
    viewer: str | None = None,
) -> list[Step]:
    query = _ALL.where(_c.backfill_id == backfill_id, _c.number > (after or 0), seen_by(viewer, _c.pipeline))
    return fetch(connection, Step, (query.where(_c.state == state) if state else query).limit(limit))


def count(
    connection: Connection, backfill_id: int, viewer: str | None = None
) -> Counter[tuple[str, StepState, RunStatus | None]]:
    """By pipeline and state, and for those that have started by their run's status."""
    has_started = backfill_steps.outerjoin(runs, (_r.id == _c.run_id) & (_c.state == StepState.STARTED))
    keys = (_c.pipeline, _c.state, _r.status)
    query = select(*keys, func.count()).select_from(has_started).group_by(*keys).order_by(func.min(_c.number))
    rows = connection.execute(query.where(_c.backfill_id == backfill_id, seen_by(viewer, _c.pipeline)))
    return Counter({(pipeline, state, status): total for pipeline, state, status, total in rows})


def pipelines_of(connection: Connection, backfill_id: int) -> list[str]:
    return sorted(connection.scalars(select(_c.pipeline).where(_c.backfill_id == backfill_id).distinct()))


def statuses_of_runs(connection: Connection, steps: Sequence[Step]) -> dict[int, RunStatus]:
    query = select(_r.id, _r.status).where(_r.id.in_([step.run_id for step in steps if step.run_id]))
    return dict(connection.execute(query).all())


def last_completion(connection: Connection, backfill_id: int, numbers: Sequence[int]) -> datetime | None:
    """Of the runs that these steps have completed."""
    query = (
        select(func.max(_r.finished_at)).select_from(_WITH_RUNS).where(_is(backfill_id, StepState.COMPLETED))
    )
    found = (connection.scalar(query.where(_c.number.in_(each))) for each in ledger.chunks(numbers))
    return max(filter(None, found), default=None)


def in_progress_with(connection: Connection, run_ids: Collection[int]) -> list[Step]:
    """The steps of running backfills that have started one of these runs."""
    query = _ALL.join(backfills).where(_c.run_id.in_(run_ids), _b.status == RunStatus.RUNNING)
    return fetch(connection, Step, query.where(_c.state.in_((StepState.STARTED, StepState.COMPLETED))))


def are_under_way(connection: Connection, pipeline: str) -> bool:
    running = select(_b.id).where(_b.status == RunStatus.RUNNING)
    return bool(
        connection.scalar(select(exists().where(_c.backfill_id.in_(running), _c.pipeline == pipeline)))
    )


def failed_with(connection: Connection, run_ids: Collection[int]) -> list[Step]:
    return fetch(connection, Step, _ALL.where(_c.run_id.in_(run_ids), _HAS_FAILED))


def runs_mended_since(connection: Connection) -> list[int]:
    """The runs of failed steps that have since completed, or have been superseded."""
    is_superseded = exists().where(
        ledger.c.run_id == _r.id, ledger.is_kind(InputKind.SLOT), ledger.c.superseded_by.is_not(None)
    )
    owes = exists().where(ledger.c.run_id == _r.id, ledger.c.state.concat("") == "owed")
    failed = select(_b.id).where(_b.status == RunStatus.FAILED, _b.has_steps)
    query = select(_r.id).select_from(_WITH_RUNS).where(_c.backfill_id.in_(failed), _HAS_FAILED)
    return list(connection.scalars(query.where((_r.status == RunStatus.COMPLETED) | (is_superseded & ~owes))))


def release_held_back(connection: Connection, backfill_id: int) -> None:
    """Those whose cause remains are held back again."""
    _wait_again(connection, _is(backfill_id, StepState.HELD_BACK))


def try_again(connection: Connection, backfill_id: int) -> None:
    """Every step that did not complete, or whose run is being stopped."""
    goes_wrong = exists().where(_r.id == _c.run_id, _r.status.in_(UNSUCCESSFUL) | _r.stop_status.is_not(None))
    chosen = or_(_c.state.in_(UNSUCCESSFUL_STEPS), (_c.state == StepState.STARTED) & goes_wrong)
    _wait_again(connection, (_c.backfill_id == backfill_id) & chosen)


def _wait_again(connection: Connection, chosen: ColumnElement[bool]) -> None:
    connection.execute(backfill_steps.update().where(chosen).values(state=StepState.WAITING, reason=None))


def _is(backfill_id: int, state: StepState) -> ColumnElement[bool]:
    return (_c.backfill_id == backfill_id) & (_c.state == state)
