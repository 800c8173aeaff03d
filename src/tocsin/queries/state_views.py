"""A pipeline's state and its history, as one caller may see them."""

from typing import Any

from pydantic import Field

from tocsin.core.enqueue import unknown_pipeline
from tocsin.model.access import Caller
from tocsin.model.run import RunStatus
from tocsin.model.state import StateChange
from tocsin.queries import redact
from tocsin.queries.views import Moment, View
from tocsin.runner.state_values import MAX_BYTES, decode, size_of
from tocsin.store import pipelines, states
from tocsin.store.db.database import Connection
from tocsin.store.runs import runs


class StateChangeView(View):
    id: int
    key: str
    value: Any
    cleared: bool
    at: Moment
    run_id: int | None = Field(description="The run that stored it. Retention may have removed that since.")
    actor: str | None = Field(description="Who made the change, if no run did.")


class StateView(View):
    pipeline: str
    entries: list[StateChangeView] = Field(description="The latest change of each key, by key.")
    size: int = Field(description="In bytes of JSON.")
    max_size: int
    running: list[int] = Field(description="The runs in progress, which do not see an edit.")


def require_known(connection: Connection, pipeline: str) -> None:
    """The state of one that has left the project can still be read and cleared."""
    if not (pipelines.get(connection, pipeline) or states.history(connection, pipeline, None, None, 1)):
        raise unknown_pipeline(connection, pipeline)


def state_view(connection: Connection, caller: Caller, pipeline: str) -> StateView:
    require_known(connection, pipeline)
    last = sorted(states.last_changes(connection, pipeline).items())
    entries = {key: change.value for key, change in last if change.value}
    return StateView(
        pipeline=pipeline,
        entries=[change_view(caller, change) for key, change in last if key in entries],
        size=size_of(entries),
        max_size=MAX_BYTES,
        running=runs.ids_in(connection, "pipeline", pipeline, [RunStatus.RUNNING]),
    )


def change_view(caller: Caller, change: StateChange) -> StateChangeView:
    [(key, value)] = redact.data(
        caller, change.pipeline, {change.key: decode(change.value or "null")}
    ).items()
    shown = {"key": key, "value": value, "cleared": change.value is None}
    return StateChangeView.model_validate(vars(change) | shown)
