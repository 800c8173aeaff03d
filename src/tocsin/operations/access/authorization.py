"""Whether a caller may. What they may not view is refused in the very words used for what does not exist."""

from collections.abc import Callable
from typing import Literal

from tocsin.core.context import Context
from tocsin.model.access import Caller, Level
from tocsin.model.errors import ForbiddenError, NotFoundError, no_such_pipeline
from tocsin.store import pipelines
from tocsin.store.db.database import Connection
from tocsin.store.runs import backfills, runs
from tocsin.store.triggers import triggers

Thing = Literal["run", "trigger", "backfill"]

_PIPELINE_OF: dict[Thing, Callable[[Connection, int], str | None]] = {
    "run": lambda connection, run_id: runs.pipelines_of(connection, [run_id]).get(run_id),
    "trigger": triggers.pipeline_of,
    "backfill": backfills.pipeline_of,
}


def require_admin(caller: Caller) -> None:
    if not caller.admin:
        raise ForbiddenError(f"this takes an admin, which '{caller.name}' is not")


def require_on_pipeline(context: Context, caller: Caller, needed: Level, pipeline: str) -> None:
    if caller.level_on(pipeline) is None:
        with context.db.read() as connection:
            seen = filter(caller.level_on, pipelines.names(connection))
        raise NotFoundError(no_such_pipeline(pipeline, seen))
    _require_level(caller, needed, pipeline)


def require_on(context: Context, caller: Caller, needed: Level, thing: Thing, thing_id: int) -> None:
    """Nothing ever moves to another pipeline, so the answer holds for the operation that follows."""
    if caller.admin:
        return
    with context.db.read() as connection:
        pipeline = _PIPELINE_OF[thing](connection, thing_id)
    if pipeline is None or caller.level_on(pipeline) is None:
        raise NotFoundError(f"there is no {thing} {thing_id}")
    _require_level(caller, needed, pipeline)


def _require_level(caller: Caller, needed: Level, pipeline: str) -> None:
    if not caller.may(needed, pipeline):
        raise ForbiddenError(
            f"this takes {needed} on pipeline '{pipeline}'; '{caller.name}' has {caller.level_on(pipeline)}"
        )
