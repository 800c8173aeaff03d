"""What a pipeline's state may hold. A value is passed on, compared and stored as its JSON text."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from typing import Any

from tocsin.runner.errors import StateError

MAX_BYTES = 65_536  # Of the whole state. Every run keeps a copy, and every job carries one.
MAX_KEY_LENGTH = 200
MAX_DEPTH = 32

Entries = Mapping[str, str]
Writes = Mapping[str, "str | None"]  # None clears the key.

# Bound now, since a block may patch `json`.
_encode = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False).encode
decode = json.JSONDecoder().decode


def text_of(key: object, value: object) -> str:
    """Refuses what JSON would not give back as it was, but for a tuple, which becomes a list."""
    if not (isinstance(key, str) and key.isprintable() and 0 < len(key) <= MAX_KEY_LENGTH):
        raise StateError(
            f"a key of the state is printable text of 1 to {MAX_KEY_LENGTH} characters, and not {key!a:.80}"
        )
    pending, room = [(f"state[{key!r}]", value, 0)], MAX_BYTES
    while pending:
        place, each, depth = pending.pop()
        if fault := _fault_of(each):
            raise StateError(f"{place:.300} {fault}")
        if depth > MAX_DEPTH:
            raise StateError(f"state[{key!r}] holds itself, or is nested more than {MAX_DEPTH} levels deep")
        room -= len(each) if isinstance(each, (str, dict, list, tuple)) else 0
        if room < 0:
            raise _too_large(f"state[{key!r}] is larger")
        if isinstance(each, (dict, list, tuple)):
            inner = each.items() if isinstance(each, dict) else enumerate(each)
            pending += [(f"{place}[{name!r:.50}]", item, depth + 1) for name, item in inner]
    try:
        return _encode(value).encode().decode()
    except ValueError as error:  # Half a surrogate pair, or a number of thousands of digits.
        raise StateError(f"state[{key!r}] cannot be written as JSON: {error}") from None


def entries_of(values: Mapping[str, Any]) -> dict[str, str]:
    return {key: text_of(key, value) for key, value in values.items()}


def values_of(entries: Entries) -> dict[str, Any]:
    return {key: decode(text) for key, text in entries.items()}


def document_of(entries: Entries) -> str:
    """The JSON object."""
    return "{" + ",".join(f"{_encode(key)}:{text}" for key, text in entries.items()) + "}"


def entries_in(document: str | None) -> dict[str, str]:
    """Of what `document_of` gave."""
    return {key: _encode(value) for key, value in decode(document or "{}").items()}


def size_of(entries: Entries) -> int:
    return len(document_of(entries).encode())


def require_room(entries: Entries) -> None:
    if (size := size_of(entries)) > MAX_BYTES:
        raise _too_large(f"the state would take {size:,} bytes as JSON, which is more")


def written(entries: Entries, writes: Writes) -> dict[str, str]:
    return {key: text for key, text in {**entries, **writes}.items() if text is not None}


def differences(before: Entries, after: Entries) -> dict[str, str | None]:
    return {key: after.get(key) for key in {**before, **after} if before.get(key) != after.get(key)}


def _too_large(start: str) -> StateError:
    return StateError(
        f"{start} than the {MAX_BYTES:,} bytes that a pipeline's state may take: "
        "keep the data in a file or a table, and its name here"
    )


def _fault_of(value: object) -> str | None:
    if isinstance(value, float) and not math.isfinite(value):
        return f"is {value}, which is not JSON"
    if isinstance(value, dict):
        odd = next(([name] for name in value if not isinstance(name, str)), None)
        return f"has the key {odd[0]!r:.50}, and JSON's keys are text: use str(key)" if odd else None
    if value is None or isinstance(value, (str, int, float, list, tuple)):
        return None
    return f"is of type {type(value).__name__}, which is not JSON: {_advice_for(value)}"


def _advice_for(value: object) -> str:
    if hasattr(value, "isoformat"):
        return f"store value.isoformat(), and read it back with {type(value).__name__}.fromisoformat()"
    if isinstance(value, (set, frozenset)):
        return "store sorted(value)"
    if hasattr(value, "tolist") and type(value).__name__ != "datetime64":
        return "store value.tolist()"
    return "store text, a number, a boolean, None, or a list or dict of those"
