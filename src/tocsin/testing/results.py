"""What a run in a test leaves."""

import base64
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeVar, cast

from tocsin.core import pipeline_state
from tocsin.core.context import Context
from tocsin.core.run_lifecycle import require_run
from tocsin.model.errors import TocsinError, suggestion
from tocsin.model.reasons import in_full
from tocsin.model.run import Attempt, BlockStatus
from tocsin.rules.runs.instances import Instance
from tocsin.rules.runs.progress import Progress
from tocsin.runner.errors import BlockError
from tocsin.runner.outputs import Store
from tocsin.store import pipelines
from tocsin.store.runs import attempts, runs

T = TypeVar("T")
Status = Literal["completed", "failed", "cancelled"]


class _NoSuchBlockError(KeyError):
    def __str__(self) -> str:
        return str(self.args[0])  # KeyError would put it in quotes.


class _ByBlock(dict[str, T]):
    """A dict that says why it lacks a block."""

    def __init__(self, values: Mapping[str, T], what: str, standing: Mapping[str, str]) -> None:
        super().__init__(values)
        self._what, self._standing = what, standing

    def __missing__(self, name: str) -> T:
        if name in self._standing:
            raise _NoSuchBlockError(f"block '{name}' has no {self._what}: {self._standing[name]}")
        raise _NoSuchBlockError(f"the run has no block {name!r}{suggestion(name, self._standing)}")


@dataclass(frozen=True, repr=False)
class Result:
    """Each mapping is by block. An item of a repeated block is also there, as `block:item`."""

    pipeline: str
    status: Status
    reason: str | None
    """Why it did not complete, or what was skipped."""
    variables: dict[str, Any]
    blocks: dict[str, str]
    """Each one's status."""
    outputs: dict[str, Any]
    """Of those that completed. A repeated block has the list of its items' outputs."""
    errors: dict[str, str]
    """Of those that failed, as a server would show them."""
    exceptions: dict[str, BaseException]
    """What those raised in this process."""
    attempts: dict[str, int]
    logs: dict[str, str]
    """What each printed, in all its attempts."""
    state: dict[str, Any]
    """The pipeline's, afterwards."""
    children: list["Result"]
    """The runs that its blocks started."""

    def __repr__(self) -> str:
        """pytest cuts a long one short, so the cause comes first."""
        reason = f": {' '.join(self.reason.split())}" if self.reason else ""
        blocks = ", ".join(
            f"{name} {status}" for name, status in self.blocks.items() if status != "completed"
        )
        return f"<{self.pipeline} {self.status}{reason}{f' [{blocks}]' if blocks else ''}>"


def result_of(context: Context, run_id: int, raised: Mapping[tuple[int, str, int], BaseException]) -> Result:
    """`raised` is by run, block and attempt."""
    with context.db.read() as connection:
        run, tried = require_run(connection, run_id), attempts.of_run(connection, run_id)
        progress = Progress(pipelines.graph(connection, run.graph_id), run.allow_blocks_to_fail, tried)
        state = pipeline_state.read(connection, run.pipeline)
        children = sorted(child.id for child in runs.children(connection, [run_id]))
    if not run.status.ended:
        raise TocsinError(f"the run of {run.pipeline} is still {run.status}: {run.reason}")
    members = dict(_members(progress))
    statuses = {
        name: _final(progress.status_of(name) if name in progress.pipeline.by_name else group[0].status)
        for name, group in members.items()
    }
    failures = {
        name: failed[0]
        for name, group in members.items()
        if (failed := [each.latest for each in group if each.latest and each.status is BlockStatus.FAILED])
    }
    errors = {name: in_full(attempt.error or "") for name, attempt in failures.items()}
    standing = {
        name: f"it failed: {errors[name]}" if name in errors else f"its status is {status}"
        for name, status in statuses.items()
    }
    outputs = {}
    for name in (name for name, status in statuses.items() if status == "completed"):
        try:
            values = [_output(context, each.completed) for each in members[name] if each.completed]
            outputs[name] = values if progress.pipeline.axes.get(name) else values[0]
        except BlockError as error:  # It was made in another environment.
            standing[name] = str(error).removesuffix("; retry from that block")
    own_attempts: dict[str, list[Attempt]] = {}
    for attempt in tried:
        own_attempts.setdefault(attempt.block, []).append(attempt)
    made = {
        name: [a for each in group for a in own_attempts.get(each.name, ())]
        for name, group in members.items()
    }
    limit = 2 * context.settings.max_log_bytes
    logs = {
        name: b"".join(context.files.read_log(each, 0, limit) for each in its).decode(errors="replace")
        for name, its in made.items()
    }
    keys = {name: (run_id, attempt.block, attempt.number) for name, attempt in failures.items()}
    return Result(
        pipeline=run.pipeline,
        status=cast(Status, run.status.value),
        reason=run.reason and in_full(run.reason),
        variables=run.variables,
        blocks=_ByBlock(statuses, "status", standing),
        outputs=_ByBlock(outputs, "output", standing),
        errors=_ByBlock(errors, "error", standing),
        exceptions=_ByBlock(
            {name: raised[key] for name, key in keys.items() if key in raised}, "exception", standing
        ),
        attempts=_ByBlock({name: len(its) for name, its in made.items()}, "attempts", standing),
        logs=_ByBlock(logs, "log", standing),
        state=state,
        children=[result_of(context, child, raised) for child in children],
    )


def _members(progress: Progress) -> Iterator[tuple[str, list[Instance]]]:
    for name in progress.pipeline.by_name:
        yield name, (instances := progress.instances.of_block(name))
        yield from ((each.name, [each]) for each in instances if each.name != name)


def _final(status: BlockStatus) -> str:
    """A block that an ended run never came to counts as cancelled."""
    return "cancelled" if status in (BlockStatus.PENDING, BlockStatus.WAITING) else status.value


def _output(context: Context, attempt: Attempt) -> Any:
    inline = base64.b64encode(attempt.output).decode() if attempt.output else None
    return Store().load({"block": attempt.block, "file": context.files.output(attempt), "inline": inline})
