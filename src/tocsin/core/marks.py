"""Storing marks as attempts, while no process executes their blocks."""

from collections.abc import Mapping
from datetime import datetime

from tocsin.model.run import OPEN, Attempt, BlockStatus, Mark, Run
from tocsin.rules.runs.marks import marked
from tocsin.rules.runs.progress import Progress
from tocsin.runner.preview.trailer import with_preview
from tocsin.store import pipelines
from tocsin.store.db.database import Connection
from tocsin.store.runs import attempts, runs


def store_marks(connection: Connection, run: Run, marks: Mapping[str, Mark], now: datetime) -> Run:
    """Each closes its block's open attempt, or else is an attempt of its own."""
    pipeline, tried = pipelines.graph(connection, run.graph_id), attempts.of_run(connection, run.id)
    progress, closed = Progress(pipeline, run.allow_blocks_to_fail, tried), []
    for name, mark in marks.items():
        instance = progress.instances.by_name[name]
        attempt = instance.latest
        if not (attempt and attempt.status in OPEN):
            number = progress.next_number(name)
            attempt = Attempt(
                run_id=run.id, block=name, number=number, status=BlockStatus.RUNNING, started_at=now
            )
        closed.append(marked(attempt, mark, pipeline, instance.block, now, with_preview))
    attempts.save(connection, closed)
    return runs.update(connection, run, marks=None)
