"""How a pipeline's blocks are shown, and where each stands in a run."""

from collections import defaultdict
from typing import Any

from tocsin.model.pipeline import Block, Pipeline
from tocsin.model.run import Attempt, BlockStatus, Run
from tocsin.rules.instances import Instance
from tocsin.rules.progress import Progress
from tocsin.rules.verdicts import overall

_AS_DEFINED = (
    "upstream_blocks",
    "when",
    "conditions",
    "watches",
    "check_every",
    "dynamic",
    "reduce_output",
    "replicated_block",
)
_NOT_TRIED = {"retry_at": None, "check_at": None, "checks": None, "outcome": None, "attempts": ()}


def block_fields(block: Block) -> dict[str, Any]:
    label = block.runner.label if block.runner else block.type if block.kind == "mage" else block.kind
    fields = {key: getattr(block, key) for key in _AS_DEFINED}
    return fields | {"name": block.uuid, "kind": block.kind, "label": str(label).replace("_", " ")}


def blocks_of_run(run: Run, pipeline: Pipeline, tried: list[Attempt]) -> list[dict[str, Any]]:
    progress = Progress(pipeline, run.allow_blocks_to_fail, tried)
    by_name = defaultdict(list)
    for attempt in tried:
        by_name[attempt.block].append(attempt)
    shown = []
    for block in pipeline.blocks:
        instances = progress.instances.of_block(block.uuid)
        each = [_instance_fields(run, progress, one, by_name[one.name]) for one in instances]
        if [one.name for one in instances] == [block.uuid] and not instances[0].place.is_void:
            shown.append(each[0] | block_fields(block) | {"items": None})
            continue
        statuses = [fields["status"] for fields in each]
        if not progress.instances.has_ended(block.uuid):
            statuses.append(BlockStatus.CANCELLED if run.status.ended else BlockStatus.PENDING)
        items = [fields for fields, one in zip(each, instances, strict=True) if not one.place.is_void]
        shown.append(
            _NOT_TRIED | block_fields(block) | {"status": overall(statuses), "items": items if each else None}
        )
    return shown


def _instance_fields(
    run: Run, progress: Progress, instance: Instance, tried: list[Attempt]
) -> dict[str, Any]:
    status, pause = instance.status, progress.pauses.get(instance.name)
    if run.status.ended and status in (BlockStatus.PENDING, BlockStatus.WAITING):
        status, pause = BlockStatus.CANCELLED, None
    has_failed = instance.latest and instance.latest.status is BlockStatus.FAILED
    checks = (
        sum((each.summary or {}).get("checks", 0) for each in tried if not each.superseded)
        if instance.block.check_every
        else None
    )
    return {
        "name": instance.name,
        "status": status,
        "retry_at": pause if has_failed else None,
        "check_at": None if has_failed else pause,
        "checks": checks,
        "outcome": instance.outcome if instance.block.uuid in progress.pipeline.questions else None,
        "attempts": [vars(attempt) for attempt in tried],
    }
