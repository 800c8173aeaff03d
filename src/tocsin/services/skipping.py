"""Skipping a run whose caller needs a run to follow even so."""

from datetime import datetime

from tocsin.model.pipeline import OnLimit
from tocsin.model.run import UNFINISHED, Run, RunStatus
from tocsin.rules import limits
from tocsin.store import pipelines, runs
from tocsin.store.database import Connection

SKIPPED = "skipped: "


def skipped_at_limit(connection: Connection, run: Run, on_limit: OnLimit | None, now: datetime) -> Run:
    """Ends a new run if it does not fit. As with any skip, no follower is told and no alert is raised."""
    pipeline = pipelines.graph(connection, run.graph_id)
    if (on_limit or pipeline.concurrency_config.on_pipeline_run_limit_reached) is OnLimit.WAIT:
        return run
    others = [
        each for each in runs.ids_in(connection, "pipeline", run.pipeline, UNFINISHED) if each != run.id
    ]
    if reason := limits.first_reached(limits.to_start(pipeline, None), lambda _: others):
        ending = {"status": RunStatus.CANCELLED, "reason": SKIPPED + reason, "finished_at": now}
        return runs.update(connection, run, sla_at=None, **ending)
    return run
