"""What a worker is told about the block that it is to execute."""

import base64
from pathlib import Path
from typing import Any

from tocsin.execution.run_files import RunFiles
from tocsin.model.pipeline import Block
from tocsin.model.run import Attempt, Origin, Run
from tocsin.rules.progress import Progress


def job_for(run: Run, progress: Progress, attempt: Attempt, root: Path, files: RunFiles) -> dict[str, Any]:
    pipeline = progress.pipeline
    block = pipeline.by_name[attempt.block]
    return {
        "block": {
            "kind": block.kind,
            "function": block.function,
            "command": block.command,
            "type": block.type,
            "file": block.file,
            "runner": block.runner and block.runner.model_dump(),
        },
        "run": {
            "origin": run.origin,
            "started_at": run.started_at and run.started_at.isoformat(),
            "retries": run.retries,
        },
        "inputs": [_input(progress, name, files) for name in block.upstream_blocks],
        "output_file": files.output(attempt),
        "has_downstream": bool(pipeline.downstream[block.uuid]),
        "variables": {"env": "prod"} | run.variables,
        "built_ins": _built_ins(run, block, attempt, root),
    }


def _input(progress: Progress, upstream: str, files: RunFiles) -> dict[str, Any]:
    """With `run_if`, an upstream may have failed or not run. Then it has no file, and gives None."""
    attempt = progress.completed_attempt(upstream)
    return {
        "block": upstream,
        "is_mage": progress.pipeline.by_name[upstream].kind == "mage",
        "file": attempt and files.output(attempt),
        "inline": base64.b64encode(attempt.output).decode() if attempt and attempt.output else None,
    }


def _built_ins(run: Run, block: Block, attempt: Attempt, root: Path) -> dict[str, Any]:
    date = run.execution_date
    has_slot = run.origin in (Origin.SCHEDULE, Origin.BACKFILL)
    return {
        "execution_date": date.isoformat(),
        "ds": f"{date:%Y-%m-%d}",
        "hr": f"{date:%H}",
        "event": run.event,
        "execution_partition": f"{run.trigger_id or 0}/{date:%Y%m%dT%H%M%S}"
        + ("" if has_slot else f"_{date:%f}"),
        "pipeline_run_id": run.id,
        "trigger_name": run.trigger_name,
        "pipeline_uuid": run.pipeline,
        "block_uuid": block.uuid,
        "repo_path": str(root),
        "configuration": block.configuration,
        "retry": {"attempts": attempt.number},
    } | (_interval(run) if has_slot else {})


def _interval(run: Run) -> dict[str, Any]:
    """As in Mage, a slot's interval points forward, to the next slot."""
    previous, start, end = run.previous_slot, run.execution_date, run.next_slot
    seconds = (end - start).total_seconds() if end else None
    return {
        "interval_start_datetime": start.isoformat() if previous or end else None,
        "interval_end_datetime": end and end.isoformat(),
        "interval_seconds": int(seconds) if seconds and seconds.is_integer() else seconds,
        "interval_start_datetime_previous": previous and previous.isoformat(),
    }
