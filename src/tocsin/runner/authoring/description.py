"""A pipeline's function as the data that `metadata.yaml` and `triggers.yaml` would hold."""

from __future__ import annotations

import hashlib
import inspect
import re
from datetime import datetime, timezone
from typing import TYPE_CHECKING, Any

from tocsin.runner import pinned
from tocsin.runner.authoring import RUNNER_MODULE, keys
from tocsin.runner.authoring.annotations import converted, schema_of
from tocsin.runner.authoring.drawing import RELATIONS, Call
from tocsin.runner.authoring.options import Options, as_data, trigger_entry
from tocsin.runner.authoring.references import DefinitionError

if TYPE_CHECKING:
    from tocsin.runner.authoring.api import PipelineFunction

Data = dict[str, Any]

_OF_TRIGGERS = ("schedule", "timezone", "triggers")
_DRAWN = (*RELATIONS, "uuid", "dynamic", "reduce_output")


def describe(pipeline: PipelineFunction) -> Data:
    options, calls = pipeline.options, pipeline.draw()
    data = {key: as_data(value, key) for key, value in options.values.items() if key not in _OF_TRIGGERS}
    if "timezone" in options.values:
        data["default_zone"] = as_data(options.values["timezone"], "timezone")
    if data.pop("uuid", None) is None:
        data.pop("name", None)
    if text := inspect.getdoc(pipeline.function):
        data.setdefault("description", text)
    if parameters := _parameters(pipeline, data.get("parameters", {})):
        data["parameters"] = parameters
    runner = {"pipeline": pipeline.name, "source": _source_digest(pipeline)}
    return {
        "name": pipeline.name,
        "place": options.place,
        "keys": data,
        "blocks": [
            {
                "keys": _block(call, runner),
                "place": call.place,
                "places": call.options.places,
                "unfilled": _unfilled(call),
            }
            for call in calls
        ],
        "triggers": _triggers(pipeline),
    }


def _parameters(pipeline: PipelineFunction, written: Any) -> Any:
    """A schema that is written out adds to the one that the annotation gives."""
    if not isinstance(written, dict):
        return written
    schemas, signature = {}, inspect.signature(pipeline.function)
    for name, annotation in pipeline.annotations().items():
        try:
            schemas[name] = schema_of(annotation)
        except DefinitionError as error:
            raise DefinitionError(f"the parameter '{name}': {error}") from None
        if (default := signature.parameters[name].default) is not inspect.Parameter.empty:
            if isinstance(default, datetime):
                default = converted(default, datetime, _zone(pipeline))
            schemas[name]["default"] = as_data(default, name)
    for name, schema in written.items():
        schemas[name] = {**schemas.get(name, {}), **schema} if isinstance(schema, dict) else schema
    return schemas


def _zone(pipeline: PipelineFunction) -> Any:
    from zoneinfo import ZoneInfo

    zone = pipeline.options.values.get("timezone", timezone.utc)
    return ZoneInfo(zone) if isinstance(zone, str) else zone


def _source_digest(pipeline: PipelineFunction) -> str:
    """Equal for two pipelines only if one is the other with its function renamed."""
    name = pipeline.function.__name__
    text = re.sub(rb"\bdef\s+%s\b" % re.escape(name.encode()), b"def", pinned.read(pipeline.file))
    return hashlib.sha256(text + (b"" if name == pipeline.name else pipeline.name.encode())).hexdigest()[:16]


def _block(call: Call, runner: Data) -> Data:
    given = {key: value for key, value in call.options.values.items() if key not in _DRAWN}
    entry = {"uuid": call.name, **{key: as_data(value, key) for key, value in given.items()}, **call.action}
    if "uuid" not in call.options.values:
        entry.pop("name", None)
    if call.function:
        entry.pop("wait", None)
        inputs = [[each.call.identity, each.call.name] for each in call.inputs]
        options = {**runner, "call": call.identity, "inputs": inputs}
        entry["runner"] = {"module": RUNNER_MODULE, "label": "Python", "options": options}
    upstreams = [each.call.name for each in (*call.inputs, *call.after) if each.call is not call.watches]
    drawn = {
        "upstream_blocks": list(dict.fromkeys(upstreams)),
        "when": {each.name: as_data(answer, "when") for each, answer in call.when.items()},
        "conditions": [each.name for each in call.conditions],
        "reads": [each.name for each in call.reads],
        "watches": call.watches and call.watches.name,
        "dynamic": call.is_dynamic,
        "reduce_output": call.is_reduced,
    }
    return {**entry, **{key: value for key, value in drawn.items() if value}}


def _unfilled(call: Call) -> list[str]:
    """The parameters that a variable or a built-in value has to fill."""
    parameters = inspect.signature(call.function).parameters.values() if call.function else ()
    return [
        each.name
        for each in parameters
        if each.name not in call.arguments
        and each.default is each.empty
        and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    ]


def _triggers(pipeline: PipelineFunction) -> list[Data]:
    given = pipeline.options.values
    found = [(each.name, each.options) for each in given.get("triggers", ())]
    if "schedule" in given:
        found.insert(0, (None, Options({"schedule": given["schedule"]}, keys.TriggerKeys)))
        found[0][1].place = pipeline.options.place
    return [
        {"keys": trigger_entry(name or pipeline.name, options, given.get("timezone")), "place": options.place}
        for name, options in found
    ]
