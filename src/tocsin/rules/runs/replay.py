"""Which instances of a block can run again on what an earlier run left, given today's graph."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from tocsin.model.errors import ConflictError, InvalidError, suggestion
from tocsin.model.pipeline import Block, Pipeline, RunIf
from tocsin.model.replay import RunInputs
from tocsin.model.run import OPEN, Attempt, BlockStatus
from tocsin.rules.runs.instances import Instance
from tocsin.rules.runs.progress import Progress

_UNENDED = (BlockStatus.PENDING, *OPEN)


@dataclass(frozen=True)
class Plan:
    progress: Progress
    instances: list[Instance]
    inputs: list[Attempt]  # Those whose outputs they take.
    left_out: list[str]  # Why other items cannot run.


def block_named(pipeline: Pipeline, name: str) -> Block | None:
    """The block of this name, or the repeated one that would have such an item."""
    repeated = (each for each, axes in pipeline.axes.items() if axes and name.startswith(f"{each}:"))
    return pipeline.by_name.get(name) or pipeline.by_name.get(next(repeated, ""))


def no_such_block(pipeline: Pipeline, pipeline_name: str, name: str) -> str:
    hint = suggestion(name, pipeline.by_name) or f"; it has {', '.join(pipeline.by_name):.300}"
    return f"pipeline '{pipeline_name}' has no block {name!r:.100}{hint}"


def sources_of(block: Block) -> list[str]:
    """The blocks whose outputs it is given."""
    return list(dict.fromkeys([*([block.watches] if block.watches else block.upstream_blocks), *block.reads]))


def plan(pipeline: Pipeline, block: Block, name: str, run: RunInputs) -> Plan:
    """Conditions are not asked: whoever names a block wants it run."""
    progress = Progress(pipeline, True, _attempts(run))
    for axis in pipeline.axes[block.uuid]:
        for source in progress.instances.of_block(axis):
            if source.completed and "items" not in (source.completed.summary or {}):
                raise ConflictError(f"block '{axis}' was not dynamic in run {run.id}, so it left no items")
    every = progress.instances.of_block(block.uuid)
    chosen = [each for each in every if name in (block.uuid, each.name) and not each.place.is_void]
    if not chosen:
        for axis in pipeline.axes[block.uuid]:
            for source in progress.instances.of_block(axis):
                if source.status is not BlockStatus.COMPLETED:
                    raise ConflictError(f"block '{block.uuid}' needs {_lacking(source, run)}")
        if name == block.uuid:
            raise ConflictError(f"block '{name}' had no items in run {run.id}")
        names = [each.name for each in every if not each.place.is_void]
        hint = suggestion(name, names) or (f"; it had {', '.join(names):.300}" if names else "")
        raise InvalidError.at("--block", f"run {run.id} had no item {name!r:.100}{hint}")
    instances, inputs, left_out = [], dict[str, Attempt | None](), []
    # Every item may take all of a repeated block's outputs, which is then worked out once.
    whole = [each for source in _taken_whole(progress, block) for each in progress.instances.of_block(source)]
    refusal = _refusal(progress, block, run, whole)
    for instance in chosen:
        own = [
            progress.instances.beside(instance, source)
            for source in sources_of(block)
            if source not in _taken_whole(progress, block)
        ]
        if lacking := refusal or _refusal(progress, block, run, own):
            left_out.append(f"block '{instance.name}' needs {lacking}")
        else:
            instances.append(instance)
            inputs |= {each.name: each.completed for each in own}
    if not instances:
        raise ConflictError(left_out[0])
    inputs |= {each.name: each.completed for each in whole}
    return Plan(progress, instances, list(filter(None, inputs.values())), left_out)


def _attempts(run: RunInputs) -> Iterator[Attempt]:
    """A block's last failure stands, however many retries it has today."""
    last = {each.block: each for each in sorted(run.attempts, key=lambda each: each.number)}
    for each in last.values():
        summary: Any = {**(each.summary or {}), "is_final": True}
        yield Attempt(run_id=run.id, **vars(each) | {"summary": summary})


def _taken_whole(progress: Progress, block: Block) -> list[str]:
    gathered = [] if block.watches else filter(progress.instances.is_gathered, block.upstream_blocks)
    return [*gathered, *block.reads]


def _refusal(progress: Progress, block: Block, run: RunInputs, sources: list[Instance]) -> str | None:
    for name in _taken_whole(progress, block):
        if not progress.instances.of_block(name):
            return f"'{name}', which did not run in run {run.id}"
    needs_all = block.run_if is RunIf.ALL_SUCCESS and not block.watches
    for source in sources:
        is_needed = needs_all and source.block.uuid in block.upstream_blocks
        is_unknown = source.block.uuid not in run.blocks
        if (
            is_unknown
            or source.status in _UNENDED
            or (is_needed and source.status is not BlockStatus.COMPLETED)
        ):
            return _lacking(source, run)
    return None


def _lacking(source: Instance, run: RunInputs) -> str:
    if source.block.uuid not in run.blocks:
        return f"'{source.block.uuid}', which was no block of run {run.id}"
    if source.latest is None:
        was_repeated = any(each.block.startswith(f"{source.name}:") for each in run.attempts)
        what = "was repeated for items" if was_repeated else "did not run"
        return f"'{source.name}', which {what} in run {run.id}"
    status, error = source.latest.status, source.latest.error
    how = (
        "is still running"
        if status in OPEN
        else "failed"
        if status is BlockStatus.FAILED
        else f"was {status}"
    )
    return f"'{source.name}', which {how} in run {run.id}" + (f": {error}" if error else "")
