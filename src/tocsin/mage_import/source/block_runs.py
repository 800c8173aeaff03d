"""From a run's block runs in Mage to attempts, which show the same graph when they are replayed."""

from collections import defaultdict

from tocsin.mage_import.source.records import MageBlockRun, MageRun
from tocsin.model.pipeline import MAX_ITEMS, Pipeline
from tocsin.model.run import Attempt, BlockStatus, Summary
from tocsin.rules.runs.instances import Instance
from tocsin.rules.runs.progress import Progress

_MAX_ERROR_LENGTH = 2000
_ENDINGS = {
    "completed": BlockStatus.COMPLETED,
    "failed": BlockStatus.FAILED,
    "cancelled": BlockStatus.CANCELLED,
    "running": BlockStatus.CANCELLED,
}


def attempts_of(old: MageRun, run_id: int, pipeline: Pipeline) -> list[Attempt]:
    """One for each block that ran and that the pipeline still has."""
    by_name = {each.block: each for each in old.blocks}
    labels = defaultdict(list)  # A dynamic block's child is named `child:label`, once for each item.
    for name in by_name:
        parent, _, label = name.rpartition(":")
        labels[parent].append(label)
    progress, attempts = Progress(pipeline, allow_blocks_to_fail=True), []
    for name in pipeline.order:
        for instance in list(progress.instances.of_block(name)):
            if found := _ending(instance, pipeline, by_name, labels):
                status, summary, part = found
                started_at = part.started_at or old.started_at or old.created_at
                attempt = Attempt(
                    run_id=run_id,
                    block=instance.name,
                    number=1,
                    status=status,
                    started_at=started_at,
                    finished_at=max(started_at, part.finished_at or old.finished_at),
                    error=error_of(part) if status is BlockStatus.FAILED else None,
                    summary=summary or None,
                )
                attempts.append(attempt)
                progress.record(attempt)
    return attempts


def error_of(part: MageBlockRun) -> str:
    text = (part.error or "Mage kept no cause").replace("\0", "")[:_MAX_ERROR_LENGTH]
    return text.encode(errors="replace").decode()


def _ending(
    instance: Instance, pipeline: Pipeline, by_name: dict[str, MageBlockRun], labels: dict[str, list[str]]
) -> tuple[BlockStatus, Summary, MageBlockRun] | None:
    block = instance.block
    place = instance.name.removeprefix(block.uuid)
    if block.uuid in pipeline.guarded:  # Mage keeps only what a condition did to the block behind it.
        gated = by_name.get(pipeline.guarded[block.uuid] + place)
        if gated and (gated.status == "condition_failed" or _has_run(gated)):
            return BlockStatus.COMPLETED, {"outcome": gated.status != "condition_failed"}, gated
        return None
    part = by_name.get(instance.name) or by_name.get(f"{block.uuid}:{block.replicated_block}{place}")
    if part is None or not _has_run(part):
        return None
    summary: Summary = {"outcome": True} if block.uuid in pipeline.questions else {}
    if part.status == "failed":
        summary["is_final"] = True  # It stands for all of Mage's tries, however many are allowed today.
    if block.dynamic:
        followers = (each.uuid for each in pipeline.blocks if block.uuid in each.upstream_blocks)
        children = (labels.get(name + place, []) for name in followers)
        summary["items"] = [(label, 0) for label in max(children, key=len, default=[])[:MAX_ITEMS]]
    return _ENDINGS[part.status], summary, part


def _has_run(part: MageBlockRun) -> bool:
    return part.status in _ENDINGS and (part.status != "cancelled" or part.started_at is not None)
