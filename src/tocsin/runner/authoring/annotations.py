"""Annotations as JSON Schemas, and JSON values as what their annotations say."""

from __future__ import annotations

import ast
import inspect
import re
import types
import typing
from collections import abc
from datetime import date, datetime, time, timezone, tzinfo
from enum import Enum
from pathlib import PurePath
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from tocsin.runner.authoring.options import as_data
from tocsin.runner.authoring.references import DefinitionError

_NONE = type(None)
_UNIONS = (Union, getattr(types, "UnionType", Union))
_TYPES: dict[Any, str] = {str: "string", int: "integer", float: "number", bool: "boolean", _NONE: "null"}
_FORMATS: dict[Any, str] = {date: "date", datetime: "date-time", time: "time"}
_LISTS = (list, tuple, set, frozenset, abc.Sequence)
_DICTS = (dict, abc.Mapping)
_SUPPORTED = "str, int, float, bool, Literal, Enum, list, dict, Optional, date, datetime, time or Path"


def annotation_of(function: Any, parameter: inspect.Parameter, local: dict[str, Any]) -> Any:
    """Evaluated, if it is text. `Any` if there is none."""
    written = parameter.annotation
    if written is parameter.empty:
        return Any
    while isinstance(written, str):
        known = {**getattr(inspect.unwrap(function), "__globals__", {}), **local}
        written = _evaluated(ast.parse(written.strip(), mode="eval").body, known)
    return written


def _evaluated(node: ast.expr, known: dict[str, Any]) -> Any:
    """Python 3.9 can postpone `int | None`, but not evaluate it."""
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitOr):
        return Union[_evaluated(node.left, known), _evaluated(node.right, known)]
    if isinstance(node, ast.Subscript):
        return _evaluated(node.value, known)[_evaluated(node.slice, known)]
    if isinstance(node, ast.Tuple):
        return tuple(_evaluated(each, known) for each in node.elts)
    return eval(compile(ast.Expression(node), "<annotation>", "eval"), known)


def with_default(annotation: Any, default: Any) -> Any:
    """Without an annotation the default's type counts, and a default of None allows None."""
    if default is None:
        return Any if annotation is Any else typing.Optional[annotation]
    is_known = type(default) in (*_TYPES, *_FORMATS, *_LISTS, *_DICTS) or isinstance(
        default, (Enum, PurePath)
    )
    return type(default) if annotation is Any and is_known else annotation


def schema_of(annotation: Any) -> dict[str, Any]:
    kind, arguments = _parts(annotation)
    if kind is Any or kind is object:
        return {}
    if kind is Annotated:
        schema = schema_of(arguments[0])
        for extra in arguments[1:]:
            if isinstance(extra, (str, dict)):
                schema.update(
                    {"description": extra} if isinstance(extra, str) else as_data(extra, "parameters")
                )
        return schema
    if kind is Literal or _is_a(kind, Enum):
        return {"enum": as_data(list(arguments or kind), "parameters")}
    if kind in _UNIONS:
        return _any_of([schema_of(each) for each in arguments])
    if kind in _TYPES or _is_a(kind, PurePath):
        return {"type": _TYPES.get(kind, "string")}
    if kind in _FORMATS:
        return {"type": "string", "format": _FORMATS[kind]}
    if kind is tuple and arguments and arguments[-1] is not ...:
        size = {"minItems": len(arguments), "maxItems": len(arguments)}
        return {"type": "array", "prefixItems": [schema_of(each) for each in arguments], **size}
    if kind in _LISTS:
        return {"type": "array", **({"items": schema_of(arguments[0])} if arguments else {})}
    if kind in _DICTS:
        if arguments and arguments[0] not in (str, Any):
            raise DefinitionError("the keys of a variable's dict are text, so write dict[str, ...]")
        return {"type": "object", **({"additionalProperties": schema_of(arguments[1])} if arguments else {})}
    name = getattr(annotation, "__name__", annotation)
    raise DefinitionError(f"a variable cannot be a {name}; annotate it as {_SUPPORTED}")


def _any_of(schemas: list[dict[str, Any]]) -> dict[str, Any]:
    """A value that may be None keeps its own keywords on top, where a form finds them."""
    others = [each for each in schemas if each != {"type": "null"}]
    if len(others) == 1 < len(schemas):
        if "enum" in (only := others[0]):
            return {**only, "enum": [*(each for each in only["enum"] if each is not None), None]}
        if isinstance(only.get("type"), str):
            return {**only, "type": [only["type"], "null"]}
    return {"anyOf": schemas}


def converted(value: Any, annotation: Any, zone: tzinfo | None) -> Any:
    """Raises ValueError for text that is not what the annotation says. Any other misfit stays as it is."""
    kind, arguments = _parts(annotation)
    if value is None:
        return None
    if kind is Annotated:
        return converted(value, arguments[0], zone)
    if kind in _UNIONS:
        return _as_one_of(value, [each for each in arguments if each is not _NONE], zone)
    if kind is Literal:
        return next((each for each in arguments if isinstance(each, Enum) and each.value == value), value)
    if _is_a(kind, Enum):
        return next((each for each in kind if as_data(each, "") == value), None) or kind(value)
    if kind is float and type(value) is int:
        return float(value)
    if kind is str and isinstance(value, (Enum, date, time, PurePath)):
        return as_data(value, "")
    if _is_a(kind, PurePath) and isinstance(value, str):
        return kind(value)
    if kind in _FORMATS:
        return _as_time(value, kind, zone)
    if kind in _LISTS and isinstance(value, (list, tuple)):
        is_fixed = kind is tuple and len(arguments) == len(value) and ... not in arguments
        each_as = arguments if is_fixed else [arguments[0] if arguments else Any] * len(value)
        items = [converted(item, each, zone) for item, each in zip(value, each_as)]
        return items if kind is abc.Sequence else kind(items)
    if kind in _DICTS and arguments and isinstance(value, dict):
        return {key: converted(each, arguments[-1], zone) for key, each in value.items()}
    return value


def _as_one_of(value: Any, annotations: list[Any], zone: tzinfo | None) -> Any:
    if type(value) in annotations:
        return value
    if len(annotations) == 1:
        return converted(value, annotations[0], zone)
    # A date first, or its text would pass for midnight.
    for each in sorted(annotations, key=lambda each: each is not date):
        try:
            if (result := converted(value, each, zone)) is not value:
                return result
        except ValueError:
            continue
    return value


def _as_time(value: Any, kind: Any, zone: tzinfo | None) -> Any:
    if isinstance(value, str):
        # Python 3.9 reads neither a Z, nor a fraction of any length.
        text = re.sub(r"\.(\d+)", lambda found: f".{found[1][:6]:0<6}", re.sub("Z$", "+00:00", value))
        value = kind.fromisoformat(text)
    if kind is datetime and isinstance(value, date):
        moment = value if isinstance(value, datetime) else datetime.combine(value, time())
        return moment if moment.tzinfo else moment.replace(tzinfo=zone or timezone.utc)
    return value.date() if kind is date and isinstance(value, datetime) else value


def _parts(annotation: Any) -> tuple[Any, tuple[Any, ...]]:
    while hasattr(annotation, "__supertype__") or type(annotation).__name__ == "TypeAliasType":
        annotation = getattr(annotation, "__supertype__", None) or annotation.__value__
    if annotation is None:
        return _NONE, ()
    kind = get_origin(annotation) or annotation
    return (kind, get_args(annotation)) if isinstance(kind, abc.Hashable) else (Any, ())


def _is_a(kind: Any, base: type) -> bool:
    return isinstance(kind, type) and issubclass(kind, base)
