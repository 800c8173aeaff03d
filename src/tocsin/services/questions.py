"""Answering what a block asks about the project: a run's status, an output, a pipeline's variables."""

import base64
from datetime import UTC, datetime
from typing import Any, Literal

from pydantic import Field

from tocsin.model.errors import NotFoundError, TocsinError, suggestion
from tocsin.model.fields import Section, Time, Variables
from tocsin.model.run import BlockStatus, Run, RunStatus
from tocsin.model.times import in_utc
from tocsin.model.validation import require
from tocsin.project import variable_writer
from tocsin.services import starting
from tocsin.services.node import Node
from tocsin.services.viewing import showing
from tocsin.store import attempts, pipelines, runs
from tocsin.store.database import Connection

Answer = dict[str, Any]


class _Question(Section):
    about: Literal["status", "output", "variables"]
    pipeline: str
    block: str | None = None
    since: Time | None = None
    until: Time | None = None
    put: Variables = Field(default_factory=dict)
    drop: tuple[str, ...] = ()


def answer(node: Node, connection: Connection, asker: Run, asked: object) -> tuple[Run, Answer]:
    """The asking run, whose variables may have changed, and the reply."""
    try:
        question = require(_Question, asked)
        blocks = starting.runnable(connection, question.pipeline).pipeline.by_name
        if question.block is not None and question.block not in blocks:
            hint = suggestion(question.block, blocks)
            raise NotFoundError(f"pipeline '{question.pipeline}' has no block '{question.block}'{hint}")
        if question.about == "status":
            return asker, _status(connection, question, asker.execution_date)
        if question.about == "output":
            return asker, _output(node, connection, question, asker)
        return _variables(node, connection, question, asker)
    except TocsinError as refusal:
        return asker, {"refused": str(refusal)}


def _status(connection: Connection, question: _Question, otherwise: datetime) -> Answer:
    since, until = in_utc(question.since or otherwise, UTC), in_utc(question.until or otherwise, UTC)
    run_id = runs.newest_between(connection, question.pipeline, since, until)
    run = runs.get(connection, run_id, with_event=False) if run_id else None
    if run is None or question.block is None:
        return {"run_id": run_id, "status": run and run.status}
    blocks = showing.run_detail(connection, run).blocks
    return {
        "run_id": run_id,
        "status": next((each.status for each in blocks if each.name == question.block), None),
    }


def _output(node: Node, connection: Connection, question: _Question, asker: Run) -> Answer:
    completed = runs.RunFilter(pipeline=question.pipeline, status=RunStatus.COMPLETED)
    candidates = [asker] if question.pipeline == asker.pipeline else []
    for run in candidates + runs.matching(connection, completed, None, 1):
        for attempt in reversed(attempts.of_run(connection, run.id)):
            if (attempt.block, attempt.status, attempt.superseded) == (
                question.block,
                BlockStatus.COMPLETED,
                False,
            ):
                inline = attempt.output and base64.b64encode(attempt.output).decode()
                place = {"file": node.files.output(attempt), "inline": inline or None, "is_remote": True}
                return {"source": {"block": attempt.block} | place}
    raise NotFoundError(f"block '{question.block}' of '{question.pipeline}' has not completed yet")


def _variables(node: Node, connection: Connection, question: _Question, asker: Run) -> tuple[Run, Answer]:
    before, after = variable_writer.change(node.root, question.pipeline, question.put, question.drop)
    if question.pipeline == asker.pipeline and after != before:
        # The run's later blocks see the change, except where its trigger or request gave the value.
        defaults = pipelines.graph(connection, asker.graph_id).variables
        given = {
            name: value
            for name, value in asker.variables.items()
            if not any(name in known and known[name] == value for known in (before, defaults))
        }
        kept = {name: value for name, value in asker.variables.items() if name not in question.drop}
        asker = runs.update(connection, asker, variables=kept | question.put | given)
    return asker, {"variables": after}
