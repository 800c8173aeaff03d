"""Reading a pipeline's `metadata.yaml`."""

from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any

from tocsin.model.errors import Fault, Problem, suggestion
from tocsin.model.pipeline import BlockType, Pipeline
from tocsin.model.validation import MAX_FAULTS, check
from tocsin.project import yaml_file
from tocsin.project.layout import metadata_file

_NEVER_EXECUTED = ("scratchpad", "markdown", "chart")
_UNSUPPORTED_TYPES = ("sensor", "dbt", "global_data_product")
_UNSUPPORTED = "this version of Tocsin cannot run"


@dataclass(frozen=True)
class PipelineFile:
    pipeline: Pipeline | None
    problems: list[Problem]
    missing_files: list[str] = field(default_factory=list)  # One of these appearing may mend it.


def read_pipeline(root: Path, name: str) -> PipelineFile | None:
    """None if the pipeline has no file."""
    try:
        document = yaml_file.read(root, metadata_file(name))
    except yaml_file.UnreadableError as error:
        return PipelineFile(None, [error.problem])
    if document is None:
        return None

    data = dict(document.data)
    entries = data["blocks"] if isinstance(data.get("blocks"), list) else None
    kept = {
        index: _with_words_as_typed(document, index, entry)
        for index, entry in enumerate(entries or ())
        if _is_executed(entry)
    }
    missing: list[str] = []
    if entries is not None:
        data["blocks"] = _with_inferred_fields(root, list(kept.values()), missing)
    pipeline = None
    if not (faults := list(_unsupported(data))):
        pipeline, faults = check(Pipeline, data)
    if pipeline:
        absent = {
            block.file: None for block in pipeline.blocks if block.file and not _is_file(root, block.file)
        }
        missing += absent
        faults += islice(_absent_files(root, pipeline, absent), MAX_FAULTS)
        faults += _without_effect(pipeline)
    if data.get("notification_config"):
        faults.append(Fault(("notification_config",), "is not read; use alerts", "warning"))

    positions = list(kept)
    located = [
        fault._replace(path=("blocks", positions[fault.path[1]], *fault.path[2:]))
        if fault.path[:1] == ("blocks",) and len(fault.path) > 1 and isinstance(fault.path[1], int)
        else fault
        for fault in faults
    ]
    located += _unknown_downstreams(document.data, kept)
    is_valid = all(fault.severity == "warning" for fault in faults)
    return PipelineFile(
        pipeline if is_valid else None, document.problems(located) + document.warnings, missing
    )


def _lower(entry: dict[Any, Any], key: str) -> str:
    return str(entry.get(key) or "").strip().lower()


def _is_executed(entry: object) -> bool:
    return entry is not None and not (isinstance(entry, dict) and _lower(entry, "type") in _NEVER_EXECUTED)


def _with_words_as_typed(document: yaml_file.Document, index: int, entry: Any) -> Any:
    """A program given `[deploy, 3.10, yes]` must not receive 3.1 and true."""
    if not (isinstance(entry, dict) and isinstance(entry.get("command"), list)):
        return entry
    words = [
        document.as_typed(("blocks", index, "command", position)) or word
        for position, word in enumerate(entry["command"])
    ]
    return entry | {"command": words}


def _downstream_of(block: dict[Any, Any]) -> list[str]:
    names = block.get("downstream_blocks") or []
    return list(map(str, names if isinstance(names, list) else [names]))


def _unknown_downstreams(data: dict[Any, Any], kept: dict[int, Any]) -> Iterator[Fault]:
    """A misspelt one would silently let two blocks run side by side."""
    lists = [data[key] for key in ("blocks", "widgets") if isinstance(data.get(key), list)]
    names = {str(each.get("uuid") or each.get("name")) for each in chain(*lists) if isinstance(each, dict)}
    unknown = (
        (index, name)
        for index, block in kept.items()
        for name in (_downstream_of(block) if isinstance(block, dict) else ())
        if name not in names
    )
    for index, name in islice(unknown, MAX_FAULTS):
        message = f"no block is named '{name}'{suggestion(name, names)}"
        yield Fault(("blocks", index, "downstream_blocks"), message, "warning")


def _with_inferred_fields(root: Path, entries: list[Any], missing: list[str]) -> list[Any]:
    entries = [dict(entry) if isinstance(entry, dict) else entry for entry in entries]
    blocks = [entry for entry in entries if isinstance(entry, dict)]
    upstreams: dict[str, list[Any]] = {}
    for block in blocks:
        if block.get("uuid") is None:
            block["uuid"] = block.get("name")
        for name in _downstream_of(block):
            upstreams.setdefault(name, []).append(block["uuid"])
    for block in blocks:
        if block.get("upstream_blocks") is None:
            block["upstream_blocks"] = upstreams.get(str(block["uuid"]))
        if all(block.get(key) is None for key in ("type", "function", "command", "run_pipeline")):
            files = {kind: f"{kind.folder}/{block['uuid']}.py" for kind in BlockType}
            found = [kind for kind, file in files.items() if _is_file(root, file)]
            if len(found) == 1:
                block["type"] = found[0]
            else:
                missing += files.values()
    return entries


def _is_file(root: Path, file: str) -> bool:
    try:
        return (root / file).is_file()
    except OSError:
        return False


def _unsupported(data: dict[Any, Any]) -> Iterator[Fault]:
    """What Mage would act on. Passing over it would give a run that looks right and is not."""
    if _lower(data, "type") not in ("", "python"):
        yield Fault(("type",), f"{_UNSUPPORTED} {_lower(data, 'type')} pipelines")
    for key in ("callbacks", "conditionals"):
        if data.get(key):
            yield Fault((key,), f"{_UNSUPPORTED} {key}")
    for index, block in enumerate(data["blocks"] if isinstance(data.get("blocks"), list) else ()):
        if not isinstance(block, dict):
            continue
        configuration = block.get("configuration")
        if _lower(block, "type") in _UNSUPPORTED_TYPES:
            yield Fault(("blocks", index, "type"), f"{_UNSUPPORTED} {_lower(block, 'type')} blocks")
        elif _lower(block, "language") not in ("", "python") and not block.get("command"):
            yield Fault(("blocks", index, "language"), f"{_UNSUPPORTED} {_lower(block, 'language')} blocks")
        elif block.get("replicated_block"):
            yield Fault(("blocks", index, "replicated_block"), f"{_UNSUPPORTED} replicated blocks")
        elif isinstance(configuration, dict) and configuration.get("dynamic"):
            yield Fault(("blocks", index, "configuration", "dynamic"), f"{_UNSUPPORTED} dynamic blocks")


def _absent_files(root: Path, pipeline: Pipeline, absent: Container[str]) -> Iterator[Fault]:
    for index, block in enumerate(pipeline.blocks):
        if block.type and block.file and block.file in absent:
            neighbours = [str(path.relative_to(root)) for path in root.glob(f"{block.type.folder}/*.py")]
            hint = suggestion(block.file, neighbours)
            yield Fault(("blocks", index, "uuid"), f"there is no file {block.file}{hint}")


def _without_effect(pipeline: Pipeline) -> Iterator[Fault]:
    if not pipeline.blocks:
        yield Fault(("blocks",), "the pipeline has no blocks to run")
    for index, block in enumerate(pipeline.blocks):
        for key in ("wait", "variables"):
            if key in block.model_fields_set and block.kind != "run_pipeline":
                yield Fault(("blocks", index, key), "only a run_pipeline block takes this", "warning")
