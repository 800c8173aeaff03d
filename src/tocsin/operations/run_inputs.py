"""Handing out what a run's blocks were given. Outputs stay bytes: nothing here unpickles one."""

import json
from collections.abc import Collection
from contextlib import suppress
from tempfile import TemporaryDirectory
from typing import BinaryIO

from tocsin.core.context import Context
from tocsin.core.run_lifecycle import require_run
from tocsin.engine.dispatcher.own_variables import own_variables
from tocsin.executors.storage.bucket import StorageError
from tocsin.model.access import Caller
from tocsin.model.errors import NotFoundError
from tocsin.model.replay import RunInputs, StoredAttempt
from tocsin.queries import build, redact
from tocsin.queries.previews import completed_attempt
from tocsin.runner import masking
from tocsin.store import pipelines
from tocsin.store.runs import attempts, runs


def inputs_of(context: Context, caller: Caller, run_id: int, outputs_of: Collection[str]) -> RunInputs:
    """With the small outputs of these blocks, and of their items."""
    with context.db.read() as connection:
        run, tried = require_run(connection, run_id), attempts.of_run(connection, run_id)
        blocks, own = pipelines.graph(connection, run.graph_id).by_name, own_variables(connection, run)
        parent = runs.get(connection, run.parent_run_id, with_event=False) if run.parent_run_id else None
        starter = parent and pipelines.graph(connection, parent.graph_id).by_name.get(run.parent_block or "")
        event = redact.run_list(connection, caller, [build.run_detail(connection, run, tried)])[0].event
    wanted = tuple(f"{name}:" for name in outputs_of)
    stored = [
        StoredAttempt.model_validate(
            vars(each)
            | {
                "error": each.error and redact.reason(caller, each.error),
                "output": each.output if f"{each.block}:".startswith(wanted) else None,
            }
        )
        for each in tried
        if not each.superseded
    ]
    held = masking.known.found_in(json.dumps([run.variables, event], ensure_ascii=False))
    return RunInputs.model_validate(
        vars(run)
        | {
            "own_variables": own,
            "parents_variables": list(starter.variables) if starter else [],
            "event": event,
            "secrets": sorted({*run.secrets, *held}),
            "blocks": list(blocks),
            "attempts": stored,
        }
    )


def open_output(context: Context, run_id: int, block: str, number: int | None) -> BinaryIO | bytes:
    """Of that attempt, or of the one that stands."""
    if (attempt := completed_attempt(context, run_id, block, number)).output:
        return attempt.output
    files, path = context.files, context.files.output(attempt)
    try:
        with suppress(FileNotFoundError):
            return open(path, "rb")
        if files.bucket:
            with TemporaryDirectory(dir=context.state_folder) as folder, suppress(FileNotFoundError):
                files.bucket.download(files.key(path), f"{folder}/output")
                return open(f"{folder}/output", "rb")
    except OSError as error:
        raise StorageError(f"cannot read the output of block '{block}': {error.strerror}") from None
    raise NotFoundError(
        f"the output of block '{block}' in run {run_id} is not in this server's storage: "
        "it was deleted, the run was imported, or another node keeps it"
    )
