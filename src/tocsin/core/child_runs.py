"""Starting a run from inside another."""

import hashlib
import json
from datetime import datetime

from tocsin.core.context import Context
from tocsin.core.enqueue import enqueue
from tocsin.model.errors import ConflictError, NotFoundError
from tocsin.model.json_data import require_size
from tocsin.model.reasons import Kind, mention
from tocsin.model.requests import ChildRequest
from tocsin.model.run import Origin, Run, RunStatus, queue_of
from tocsin.model.validation import require
from tocsin.rules.runs.new import RunOrder, chain_refusal
from tocsin.runner import masking
from tocsin.store import pipelines
from tocsin.store.db.database import Connection
from tocsin.store.renames import names
from tocsin.store.runs import runs


def start_child(
    context: Context,
    connection: Connection,
    parent: Run,
    block: str,
    call: str,
    wanted: dict[str, object],
    now: datetime,
) -> Run:
    """`call` stays the same when a crash restarts the block, which then finds its child again."""
    request = require(ChildRequest, wanted)
    require_size(request.variables, context.settings.max_body_bytes)
    request = request.model_copy(update={"pipeline": current_name(connection, request.pipeline)})
    key = f"{parent.id}/{call}/{block}"
    chain = [*runs.ancestors(connection, parent), parent]
    # A queue for each source, so that a schedule's children never wait behind a backfill's.
    queue = f"{queue_of(request.pipeline, Origin.DEPENDENCY, None)}/{chain[0].queue}"
    if existing := runs.by_key(connection, queue, Origin.DEPENDENCY, key):
        return existing
    _refuse_cycles(connection, [run.pipeline for run in chain], request.pipeline)
    order = RunOrder(
        origin=Origin.DEPENDENCY,
        date=parent.date,
        has_downstream=parent.has_downstream,
        key=key,
        queue=queue,
        variables=request.variables,
        secrets=tuple(masking.known.found_in(json.dumps(request.variables, ensure_ascii=False))),
        parent_run_id=parent.id,
        parent_block=block,
        least_priority=parent.priority,
    )
    return enqueue(context, connection, request.pipeline, order, now).run


def current_name(connection: Connection, given: str) -> str:
    """Of a pipeline that a block names. Its graph or its code may be from before a rename."""
    if not given.isprintable():
        raise NotFoundError(f"there is no pipeline {given!a:.100}")
    return names.current(connection, given)


def _refuse_cycles(connection: Connection, above: list[str], child: str) -> None:
    """Look ahead too: two runs of pipelines that start each other could each wait for the other's limit."""
    if refusal := chain_refusal(above, child):
        raise ConflictError(refusal)
    paths, reached = [[*above, child]], {child}
    while paths:
        path = paths.pop()
        blocks = pipelines.last_good(connection, path[-1]).blocks
        for name in {block.run_pipeline for block in blocks if block.run_pipeline} - reached:
            if name in above:
                raise ConflictError(chain_refusal(path, name))
            reached.add(name)
            paths.append([*path, name])


def digest_of(wanted: dict[str, object]) -> str:
    """Calls are told apart by what they ask for: threads make them in another order after a restart."""
    return hashlib.sha256(json.dumps(wanted, sort_keys=True).encode()).hexdigest()[:16]


def failure_of(child: Run) -> str | None:
    """What a waiting parent is told, unless its ended child completed."""
    if child.status is RunStatus.COMPLETED:
        return None
    ended = "failed" if child.status is RunStatus.FAILED else "was cancelled"
    return mention(
        Kind.CHILD_ENDED, child.pipeline, run_id=str(child.id), ended=ended, cause=str(child.reason)
    )
