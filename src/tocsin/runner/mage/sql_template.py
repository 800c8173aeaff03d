"""Filling in a SQL block's template. A value between quotes stays between them; a bare one is SQL."""

from __future__ import annotations

import datetime
import json
import math
import re
from collections.abc import Callable, Iterator, Mapping
from types import SimpleNamespace
from typing import Any

from tocsin.runner.errors import BlockError
from tocsin.runner.mage.sql_text import TOKEN, literal, quoted
from tocsin.runner.mage.templating import Templates

_QUOTES = {"text": "'", "escaped": "'", "name": '"'}
# Jinja has no lambda, so Mage runs this one call as Python. It is the file's own text, never a value's.
_PYTHON_CALL = re.compile(r"\{\{(\s*block_output\((?=[^{}]*\blambda\b)[^{}]*)\}\}")
# Not the modules themselves: the sandbox would follow their imports to `sys`.
_LIBRARIES = {
    "datetime": datetime.datetime,
    "json": SimpleNamespace(dumps=json.dumps, loads=json.loads),
    "math": math,
}


class _Printed(str):
    """What a `{{ }}` gave. It keeps its class on its way out of Jinja."""

    source: object

    def __str__(self) -> str:
        return self


def _printed(value: object) -> _Printed:
    text = _Printed(value)
    text.source = value
    return text


def fill_in(
    templates: Templates, file: str, text: str, variables: Mapping[str, Any], inputs: Mapping[str, Any]
) -> str:
    """It is rendered once, so a value that looks like a template is never run as one."""
    named = set(re.findall(r"\w+", text))
    used = [value for name, value in variables.items() if name in named]
    used += [variables] if "variables" in named else []

    def block_output(block_uuid: str | None = None, parse: Callable[..., Any] | None = None) -> Any:
        value = inputs[block_uuid] if block_uuid else inputs
        if parse:
            value = parse(value if block_uuid else [_as_rows(each) for each in inputs.values()], variables)
        used.append(value)
        return value

    def worked_out(call: re.Match[str]) -> str:
        name = f"_parsed_{call.start()}"
        values[name] = eval(call[1].strip(), {**_LIBRARIES, "block_output": block_output})
        return "{{ " + name + "\n" * call[0].count("\n") + " }}"

    def is_data(test: Callable[[str], bool]) -> bool:
        return any(map(test, _strings(used)))

    values = {**_LIBRARIES, **variables, "variables": variables.get, "block_output": block_output}
    filters: dict[str, Callable[..., str]] = {"literal": literal, "identifier": quoted}
    text = _PYTHON_CALL.sub(worked_out, text)
    done, tail = [], ""
    for piece in templates.pieces(file, text, values, filters, _printed):
        if isinstance(piece, _Printed):
            *_, last = None, *TOKEN.finditer(tail)
            cut = last.start() if last else 0
            done.append(tail[:cut])
            tail = tail[cut:]
            piece = _kept_inside(file, tail, piece, is_data)
        tail += piece
    return "".join(done) + tail


def _kept_inside(file: str, before: str, text: _Printed, is_data: Callable[..., bool]) -> str:
    """The value, written so that it cannot end the quotes or the comment that `before` leaves open."""
    *_, token = None, *TOKEN.finditer(before)
    kind = token.lastgroup if token else None
    if token is None or kind in ("word", "other") or token[f"{kind}_end"]:
        return text
    if kind in ("line", "comment"):
        return re.sub(r"[\r\n*/]", " ", text)
    if kind == "body":
        if "$" in text:
            raise BlockError(f"{file}: a value with a $ in it cannot stand between {token['tag']} quotes")
        return _kept_inside(file, token[0][len(token["tag"]) :], text, is_data)
    quote = _QUOTES[str(kind)]
    safe = text.replace("\\", "\\\\") if kind == "escaped" else text
    if quote not in text:
        return safe
    if not isinstance(text.source, str) or is_data(text.__eq__):
        return safe.replace(quote, quote * 2)
    # The template worked it out. Its quotes may be its own, as with join("','"), or doubled already.
    if quote not in text.replace(quote * 2, "") or not is_data(lambda each: quote in each):
        return safe
    raise BlockError(
        f"{file}: a value with a {quote} in it would end the quotes around it; "
        "write {{ value | literal }}, without quotes"
    )


def _as_rows(value: Any) -> Any:
    return value.to_dict("records") if hasattr(value, "iloc") else value


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, Mapping):
        yield from _strings([*value, *value.values()])
    elif isinstance(value, (list, tuple)):
        for item in value:
            yield from _strings(item)
    elif hasattr(value, "to_numpy"):
        yield from _strings(value.to_numpy().tolist())
    elif isinstance(value, str):
        yield value
