"""Which of a run's variables the project gave their values, and not a caller."""

from collections.abc import Iterator, Mapping
from typing import Any

from tocsin.model.run import Run
from tocsin.store import pipelines
from tocsin.store.db.database import Connection
from tocsin.store.runs import runs
from tocsin.store.triggers import triggers


def own_variables(connection: Connection, run: Run) -> list[str]:
    """By comparing, since a run does not store where a value came from. One that was edited since is not."""
    left = dict(run.variables)
    for declared in _declarations(connection, run) if left else ():
        left = {name: value for name, value in left.items() if (name, value) not in declared.items()}
        if not left:
            break
    return [name for name in run.variables if name not in left]


def _declarations(connection: Connection, run: Run) -> Iterator[Mapping[str, Any]]:
    """Its pipeline's and its trigger's, and then those of each run above it."""
    yield pipelines.graph(connection, run.graph_id).variables
    if run.trigger_id and (trigger := triggers.get(connection, run.trigger_id)) and trigger.definition:
        yield trigger.definition.variables
    if run.parent_run_id and (parent := runs.get(connection, run.parent_run_id, with_event=False)):
        if block := pipelines.graph(connection, parent.graph_id).by_name.get(run.parent_block or ""):
            yield block.runner.options.get("named", {}) if block.runner else block.variables
        yield from _declarations(connection, parent)
