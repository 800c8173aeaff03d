"""From what a Python file says of a pipeline to its definition, through the checks that YAML goes through."""

import ast
import json
import os
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

from tocsin import schedules
from tocsin.model.errors import Fault, KeyPath, Problem, suggestion
from tocsin.model.fields import MAX_NAME_LENGTH, RESERVED_VARIABLES
from tocsin.model.pipeline import Pipeline
from tocsin.model.settings import Settings
from tocsin.model.trigger import TriggerDefinition
from tocsin.model.unknown_keys import unknown_keys
from tocsin.model.validation import MAX_FAULTS
from tocsin.project import layout
from tocsin.project.pipelines import PipelineFile, pipeline_in
from tocsin.project.source import Definition
from tocsin.project.triggers import triggers_in
from tocsin.project.yaml_file import Document
from tocsin.runner import masking
from tocsin.runner.channel import Message

_MAX_MESSAGE_LENGTH = 2000
_OF_SOME_BLOCKS = ("earlier", "dynamic_block_index", "parent_block_uuid", "parent_status", "parent_error")
_AS_WRITTEN = {
    "schedule_interval": "schedule",
    "periodic": "schedule",
    "retry_config": "retries",
    "upstream_blocks": "after",
    "uuid": "name",
}


def definition_of(root: Path, settings: Settings, file: str, described: Message) -> Definition:
    """`described` is what the pipeline's `describe` gave."""
    if "error" in described:
        return Definition.broken(file, [problem_of(root, file, described["error"])])
    described = json.loads(json.dumps(described))  # As from another process, and ours to change.
    data = described["keys"] | {
        "defined_in": file,
        "blocks": [_entry(each, file) for each in described["blocks"]],
    }
    raws = [each["keys"] for each in described["triggers"]]
    document = _Written(file, "", data, None, [], {}, root, described)
    of_triggers = replace(document, data={"triggers": raws})
    if refusals := list(islice(_refusals(described["name"], data, raws), MAX_FAULTS)):
        return Definition.broken(file, document.problems(refusals))
    metadata = pipeline_in(root, document, settings.pools)
    triggers = triggers_in(of_triggers, described["name"], settings.watch.max_tables, settings.calendars)
    if metadata.pipeline and (unfilled := list(_unfilled(metadata.pipeline, described, raws))):
        metadata = PipelineFile(None, metadata.problems + document.problems(unfilled[:MAX_FAULTS]))
    return Definition(metadata, triggers, document.problems, document.problems, python_file=file)


def problem_of(root: Path, file: str, error: Message) -> Problem:
    path, line = error.get("place") or (file, None)
    return Problem(_from_root(root, path), line, "", _masked(error["message"]))


def _masked(message: str) -> str:
    text = masking.known.text(message).encode(errors="replace").decode().replace("\0", "")
    return text if len(text) <= _MAX_MESSAGE_LENGTH else f"{text[:_MAX_MESSAGE_LENGTH]}…"


def _from_root(root: Path, path: str) -> str:
    return path.removeprefix(f"{os.path.realpath(root)}/").removeprefix(f"{root}/")


def _entry(block: Message, file: str) -> dict[str, Any]:
    keys = dict(block["keys"])
    if runner := keys.get("runner"):
        keys["runner"] = runner | {"file": file}
    if (original := keys.pop("mage", None)) not in (None, keys["uuid"]) and "type" in keys:
        folder = "custom" if keys["type"] == "custom" else f"{keys['type']}s"
        keys.setdefault("file_path", f"{folder}/{original}.py")
    return keys


def _refusals(name: str, data: dict[str, Any], raws: list[dict[str, Any]]) -> Iterator[Fault]:
    """What YAML only warns of, since other tools write those files too."""
    if not (layout.may_name_a_pipeline(name) and name == name.strip() and len(name) <= MAX_NAME_LENGTH):
        yield Fault(("uuid",), f"{name!r:.80} cannot name a pipeline, as it could not name a folder")
    try:
        schedules.zone(str(data.get("default_zone", "UTC")))
    except ValueError as error:
        yield Fault(("timezone",), str(error))
    unknown = [unknown_keys(Pipeline, data), unknown_keys(TriggerDefinition, raws, path=("triggers",))]
    yield from (fault._replace(severity="error") for each in unknown for fault in each)
    names = [raw["name"] for raw in raws]
    for index, each in enumerate(names):
        if each in names[:index]:
            yield Fault(("triggers", index), f"two triggers are named '{each}'; give each a name of its own")


def _unfilled(pipeline: Pipeline, described: Message, raws: list[dict[str, Any]]) -> Iterator[Fault]:
    of_triggers = (
        name for raw in raws if isinstance(raw.get("variables"), dict) for name in raw["variables"]
    )
    known = {*pipeline.declared, *RESERVED_VARIABLES, *_OF_SOME_BLOCKS, *of_triggers}
    for index, block in enumerate(described["blocks"]):
        for name in (each for each in block["unfilled"] if each not in known):
            advice = (
                suggestion(name, known) or "; pass it in the call, or make it a parameter of the pipeline"
            )
            yield Fault(("blocks", index), f"nothing gives '{name}' a value{advice}")


@dataclass(frozen=True)
class _Written(Document):
    """Finds a key's line in the call that gave it."""

    project: Path
    described: Message

    def as_typed(self, path: KeyPath) -> None:
        return None

    def problems(self, faults: Iterable[Fault], under: KeyPath = ()) -> list[Problem]:
        return [self._problem(fault, under + fault.path) for fault in faults]

    def _problem(self, fault: Fault, path: KeyPath) -> Problem:
        place, owner = self.described["place"], list[str]()
        if path[:1] in (("blocks",), ("triggers",)) and len(path) > 1 and isinstance(path[1], int):
            entry, path = self.described[str(path[0])][path[1]], path[2:]
            place = entry.get("places", {}).get(path[0] if path else None) or entry["place"]
            owner = [entry["keys"].get("uuid") or entry["keys"]["name"]]
        field = Fault((*owner, *path), "").field
        line = _line_of(place[0], place[1], path)
        return Problem(
            _from_root(self.project, place[0]), line, field, _masked(fault.message), fault.severity
        )


def _line_of(file: str, line: int, path: Sequence[str | int]) -> int:
    """Within the call that begins on that line."""
    try:
        with open(file, "rb") as stream:
            calls = _calls_in(stream.read())
    except (OSError, SyntaxError, ValueError, RecursionError):  # Its interpreter may know newer syntax.
        return line
    names = (path[0], _AS_WRITTEN.get(str(path[0]))) if path else ()
    keywords = [
        each
        for name in names
        for call in calls
        if line in (call.lineno, call.func.end_lineno)
        for each in call.keywords
        if name and each.arg == name
    ]
    if not keywords:
        return line
    line, node = keywords[0].lineno, keywords[0].value
    for step in path[1:]:
        pairs = zip(node.keys, node.values, strict=True) if isinstance(node, ast.Dict) else ()
        if not (found := [pair for pair in pairs if getattr(pair[0], "value", None) == step]):
            break
        line, node = found[0][1].lineno, found[0][1]
    return line


@lru_cache(maxsize=4)
def _calls_in(source: bytes) -> list[ast.Call]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call)]
