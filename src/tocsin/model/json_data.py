"""The limits on variables and events, and how one that is past them is shown."""

import json
import math
from typing import Any

from pydantic_core import from_json, to_json

from tocsin.model.errors import InvalidError

MAX_DEPTH = 200  # As for a request's body. Answers can nest only a little deeper.
TOO_DEEP = f"(nested more than {MAX_DEPTH} levels deep)"
_STRICT_JSON = json.JSONEncoder(allow_nan=False, ensure_ascii=False)


def checked(value: Any) -> Any:
    """A copy that holds only JSON's types."""
    if _is_too_deep(value):
        raise ValueError(f"values may be nested at most {MAX_DEPTH} levels deep")
    try:
        return json.loads(_STRICT_JSON.encode(value).encode())
    except (TypeError, ValueError):
        raise ValueError(
            "values must be text, finite numbers, true, false, null, lists or mappings"
        ) from None


def require_size(variables: dict[str, Any], limit: int) -> None:
    """For checked variables that came in no request's body."""
    if len(to_json(variables)) > limit:
        raise InvalidError.at("variables", f"larger than {limit:,} bytes (max_body_bytes)")


def showable(value: Any) -> Any:
    """What an answer can hold of it. A file's name may be no valid text, and history predate a limit."""
    try:
        from_json(to_json(value), allow_inf_nan=False)
    except ValueError:
        return _mended(value, MAX_DEPTH)
    return value


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        # By identity, since YAML's aliases and Python's references may repeat one, or lead in a circle.
        nested = {id(each): each for each in level if isinstance(each, dict | list | tuple)}.values()
        if not nested:
            return False
        level = [inner for each in nested for inner in (each.values() if isinstance(each, dict) else each)]
    return True


def _mended(value: Any, levels: int) -> Any:
    if isinstance(value, dict | list) and not levels:
        return TOO_DEEP
    if isinstance(value, dict):
        return {_mended(key, 0): _mended(each, levels - 1) for key, each in value.items()}
    if isinstance(value, list):
        return [_mended(each, levels - 1) for each in value]
    if isinstance(value, str):
        return value.encode(errors="replace").decode()
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
