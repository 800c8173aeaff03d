"""Which blocks a person may mark as completed or failed, and what becomes of the rest of their run."""

import pickle
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import replace
from datetime import datetime

from tocsin.model.errors import ConflictError, InvalidError, NotFoundError, suggestion
from tocsin.model.pipeline import Block, Pipeline
from tocsin.model.run import OPEN, SETTLED, Attempt, BlockStatus, Mark, Marked, Summary
from tocsin.rules.runs.instances import Instance
from tocsin.rules.runs.progress import Progress, attempts_to_redo

MAX_OUTPUT_BYTES = 4096  # It is stored in the attempt's row.


def chosen(progress: Progress, name: str, mark: Mark) -> list[Instance]:
    """That block or item. Of a block with items, those that do not have the status yet."""
    pipeline, instances, status = progress.pipeline, progress.instances, BlockStatus(mark["status"])
    if name in instances.by_name:
        found = [instances.by_name[name]]
    elif name in pipeline.by_name:
        found = [each for each in instances.of_block(name) if not each.place.is_void]
    else:
        hint = suggestion(name, [*pipeline.by_name, *instances.by_name])
        raise NotFoundError(f"the run has no block named {name!r:.100}{hint}")
    if not found:
        raise ConflictError(f"block '{name}' has no items, so there is nothing to mark")
    _require_markable(pipeline, found[0].block, mark)
    same = SETTLED if status is BlockStatus.COMPLETED and len(found) > 1 else (status,)
    if not (found := [each for each in found if each.status not in same]):
        raise ConflictError(f"block '{name}' has already {status}")
    # Of many items, those whose turn has not come are left to run.
    due = [each for each in found if is_under_way(progress, each) or (each.latest and not each.unmet)]
    if not due:
        raise ConflictError(
            f"block '{found[0].name}' has not had its turn ({found[0].status}); "
            "mark or retry the blocks before it first"
        )
    return due


def is_under_way(progress: Progress, instance: Instance) -> bool:
    """It executes, or waits for a worker, a child run, its next check or its next attempt."""
    return instance.status in OPEN or progress.is_ready(instance)


def _require_markable(pipeline: Pipeline, block: Block, mark: Mark) -> None:
    if block.approval:
        raise ConflictError(f"block '{block.uuid}' is an approval, so it is approved or rejected, not marked")
    if mark["status"] == BlockStatus.FAILED:
        return
    if block.dynamic:
        raise ConflictError(
            f"block '{block.uuid}' is dynamic: the blocks after it need its items, so retry it"
        )
    if block.uuid in pipeline.questions and not block.check_every and not isinstance(mark["output"], bool):
        raise InvalidError.at("output", f"block '{block.uuid}' is a condition, so give true or false")
    if len(pickle.dumps(mark["output"], protocol=5)) > MAX_OUTPUT_BYTES:
        raise InvalidError.at("output", f"holds at most {MAX_OUTPUT_BYTES:,} bytes")


def marked(
    attempt: Attempt,
    mark: Mark,
    pipeline: Pipeline,
    block: Block,
    now: datetime,
    as_output: Callable[[object], bytes],
) -> Attempt:
    """Closed as the mark says. Whatever the block itself reported is dropped, its writes to the state too."""
    summary, status = Summary(marked=Marked(by=mark["by"], note=mark["note"])), BlockStatus(mark["status"])
    closed = replace(attempt, status=status, finished_at=now, error=None, output=None)
    if status is BlockStatus.FAILED:
        error = f"marked by {mark['by']}" + (f": {mark['note']}" if mark["note"] else "")
        return replace(closed, error=error, summary=summary | Summary(is_final=True))
    if block.uuid in pipeline.questions:
        summary["outcome"] = bool(block.check_every or mark["output"])
    return replace(closed, output=as_output(mark["output"]), summary=summary)


def undone_by(progress: Progress, tried: Collection[Attempt], names: Collection[str]) -> set[str]:
    """The attempts that no longer count once these are marked: what a retry would run again, less the
    failures of other blocks. A mark must not retry those unasked."""
    pipeline, others = progress.pipeline, [each for each in tried if each.block not in names]
    undone, by_name = attempts_to_redo(pipeline, pipeline, others, ()), defaultdict(list)
    for attempt in sorted((each for each in others if not each.superseded), key=lambda each: each.number):
        by_name[attempt.block].append(attempt)
    kept = Progress(pipeline, True, [each for each in others if each.block not in undone])
    for instance in (each for name in pipeline.order for each in kept.instances.of_block(name)):
        before = progress.instances.by_name.get(instance.name)
        stands = before and (
            before.status is BlockStatus.FAILED or (before.block.watches and before.completed)
        )
        if stands and instance.name in undone and kept.is_ready(instance):
            undone.remove(instance.name)
            for attempt in by_name[instance.name]:
                kept.record(attempt)
    return undone.union(names)
