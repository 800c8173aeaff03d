"""Telling apart the calls of one block.

A worker draws the graph again to find its call. The order of a loop over a set differs between processes,
so a call is known by its values, and not by its position.
"""

from __future__ import annotations

import hashlib
import inspect
import os
import re
from collections.abc import Sequence
from datetime import date
from enum import Enum
from pathlib import PurePath
from typing import Any

from tocsin.runner.authoring.drawing import RELATIONS, Call
from tocsin.runner.authoring.references import Reference, is_output
from tocsin.runner.secret_values import is_secret_field, secrets_under

_LABEL = re.compile(r"[\w.-]{1,40}")
_ADDRESS = re.compile(r"\b0x[0-9a-fA-F]{6,}")
_MAX_DEPTH = 8


def name_calls(calls: Sequence[Call]) -> None:
    groups: dict[str, list[Call]] = {}
    for call in calls:
        groups.setdefault(call.stem, []).append(call)
    taken = {stem for stem, group in groups.items() if len(group) == 1}
    for stem, group in groups.items():
        if len(group) == 1:
            continue
        facts = [_facts(call) for call in group]
        labels = _labels(facts)
        if labels and taken.isdisjoint(f"{stem}_{label}" for label in labels):
            for call, label in zip(group, labels):
                call.name, call.label = f"{stem}_{label}", label
        else:
            number = 1
            for call, mark in zip(group, _marks(facts)):
                while call.name in taken:
                    call.name = f"{stem}_{(number := number + 1)}"
                call.mark = mark
                taken.add(call.name)
        taken.update(call.name for call in group)
    for call in calls:
        if call.mark:  # Two calls that are written alike still differ by whose outputs they take.
            call.mark = _digest([call.stem, call.mark, sorted(each.call.identity for each in call.inputs)])


def _facts(call: Call) -> dict[str, Any]:
    """All that may make it do something else than another call of its stem."""
    if call.function is None:
        return {**call.action.get("variables", {}), "(inputs)": [each.call.output for each in call.inputs]}
    parameters = inspect.signature(call.function).parameters.values()
    defaults = {each.name: each.default for each in parameters if each.default is not each.empty}
    made_with = {name: value for name, value in call.scope.values().items() if name not in call.arguments}
    keys = {key: value for key, value in call.options.values.items() if key not in RELATIONS}
    facts = {**call.arguments, **made_with, "(function)": call.function, "(keys)": keys}
    return {**facts, **{name: value for name, value in defaults.items() if name not in facts}}


def _labels(facts: list[dict[str, Any]]) -> list[str] | None:
    """The first value that is a word, and another in each call."""
    for name in facts[0]:
        labels = list(filter(None, (_label(each.get(name)) for each in facts)))
        if len(set(labels)) == len(facts) and not is_secret_field(name):
            secrets = set(secrets_under("", os.environ))
            if not any(secret in label for label in labels for secret in secrets):
                return labels
    return None


def _label(value: Any) -> str | None:
    if type(value) is list and len(value) == 1:
        value = value[0]
    if is_output(value):
        value = value._source_.label
    value = value.value if isinstance(value, Enum) else value
    is_word = isinstance(value, (str, int, date)) and not isinstance(value, bool)
    return str(value) if is_word and _LABEL.fullmatch(str(value)) else None


def _marks(facts: list[dict[str, Any]]) -> list[str]:
    """What all the calls share is left out, so that it may be today's date."""
    texts = [{name: _described(value, _MAX_DEPTH) for name, value in each.items()} for each in facts]
    differing = sorted({name for each in texts for name in each if each[name] != texts[0].get(name)})
    return [_digest([each.get(name) for name in differing]) for each in texts]


def _digest(parts: list[Any]) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:12]


def _described(value: Any, depth: int) -> str:
    """The same in any process."""
    if isinstance(value, Reference):
        return ascii(("output" if is_output(value) else value._source_, value._path_))
    if not depth:
        return ""
    if isinstance(value, (list, tuple, set, frozenset, dict)):
        items = [
            _described(each, depth - 1) for each in (value.items() if isinstance(value, dict) else value)
        ]
        return f"[{','.join(items if isinstance(value, (list, tuple)) else sorted(items))}]"
    if isinstance(value, PurePath):
        return value.name  # The project is in another folder on another machine.
    if inspect.isfunction(value):
        return f"{value.__qualname__}:{inspect.unwrap(value).__code__.co_firstlineno}"
    if hasattr(value, "__dataclass_fields__") and not isinstance(value, type):
        return _described([getattr(value, name, None) for name in value.__dataclass_fields__], depth - 1)
    return _ADDRESS.sub("", repr(value))
