"""How long a pipeline's runs, or one of its blocks, have taken over time."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

from pydantic import Field

from tocsin.core import enqueue
from tocsin.model.errors import NotFoundError, suggestion
from tocsin.model.run import BlockStatus, RunStatus
from tocsin.queries.views import Moment, View
from tocsin.store import pipelines
from tocsin.store.db.database import Connection
from tocsin.store.runs import durations
from tocsin.store.runs.durations import EndedRun, Span

# Of a block's items, the first of these that any has stands for all.
_WORST_FIRST = (BlockStatus.FAILED, BlockStatus.INTERRUPTED, BlockStatus.CANCELLED, BlockStatus.COMPLETED)


class DurationView(View):
    run_id: int
    status: RunStatus | BlockStatus
    started_at: Moment
    seconds: float
    is_retried: bool = Field(description="The run was retried. Its own duration is that of its last try.")


def duration_views(
    connection: Connection, pipeline: str, block: str | None, limit: int
) -> list[DurationView]:
    """Of the last `limit` runs that have ended, oldest first."""
    if pipelines.get(connection, pipeline) is None:
        raise enqueue.unknown_pipeline(connection, pipeline)
    ended = durations.ended_runs(connection, pipeline, limit)
    if block is None:
        views = [_view(run, run.status, run.started_at, run.finished_at) for run in ended]
    else:
        views = _of_block(connection, pipeline, ended, block)
    return sorted(views, key=lambda view: (view.started_at, view.run_id))


def _of_block(
    connection: Connection, pipeline: str, ended: Sequence[EndedRun], block: str
) -> list[DurationView]:
    """Its last attempt. For a repeated block, from the first item's start to the last one's end."""
    by_run: dict[int, list[Span]] = defaultdict(list)
    for span in durations.of_block(connection, [run.id for run in ended], block):
        by_run[span.run_id].append(span)
    if not by_run:
        _require_block(connection, pipeline, block)
    views = []
    for run in (each for each in ended if each.id in by_run):
        # Items that a retry of the run kept would stretch it over the time in between.
        spans = [each for each in by_run[run.id] if each.is_of_last_try] or by_run[run.id]
        statuses = {each.status for each in spans}
        status = next((each for each in _WORST_FIRST if each in statuses), spans[0].status)
        start, end = min(each.started_at for each in spans), max(each.finished_at for each in spans)
        views.append(_view(run, status, start, end))
    return views


def _require_block(connection: Connection, pipeline: str, block: str) -> None:
    row = pipelines.get(connection, pipeline)
    blocks = pipelines.graph(connection, row.graph_id).by_name if row and row.graph_id else {}
    if block.partition(":")[0] not in blocks:
        raise NotFoundError(f"block: '{pipeline}' has no block {block!r:.100}{suggestion(block, blocks)}")


def _view(run: EndedRun, status: RunStatus | BlockStatus, start: datetime, end: datetime) -> DurationView:
    seconds = max(0, (end - start).total_seconds())
    return DurationView(
        run_id=run.id, status=status, started_at=start, seconds=seconds, is_retried=run.retries > 0
    )
