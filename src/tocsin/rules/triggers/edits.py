"""From the keys of an edit to the places in a trigger's entry that must change."""

from typing import Any

from tocsin.model.errors import KeyPath
from tocsin.model.trigger import CONDITION_KEYS, DATA_KEYS, STATUS_KEYS, TIMING_KEYS, ZONE_KEYS
from tocsin.rules.alignment import aligned

Edits = dict[KeyPath, Any]  # None removes the key.

_WRAPPABLE = ("periodic", "file_arrival", "table_update")
_MERGED_SECTIONS = ("settings", "schedule", "trigger", *_WRAPPABLE)
# Where an edit may name a schedule, and the other place where the entry may keep that same kind.
_MOVES: list[tuple[KeyPath, KeyPath]] = [
    (("quartz_cron_expression",), ("schedule", "quartz_cron_expression")),
    *(((kind,), ("trigger", kind)) for kind in _WRAPPABLE),
    *((("trigger", kind), (kind,)) for kind in _WRAPPABLE),
]
_PAUSE_STATUSES = {"active": "UNPAUSED", "inactive": "PAUSED"}
_STATUSES = {"unpaused": "active", "paused": "inactive"}


def edits_for(entry: dict[str, Any], changes: dict[str, Any]) -> Edits:
    """Sections are merged key by key; `variables` and lists are replaced whole.

    A status, a zone or a schedule goes wherever the entry already keeps it. A schedule of another
    kind displaces the old one, and so does becoming an API trigger.
    """
    changes = _moved_home(entry, changes)
    edits = dict(_flattened(entry, changes, ()))
    new_timing = [path for path in TIMING_KEYS if value_at(changes, path) is not None]
    becomes_api = str(changes.get("schedule_type")).lower() == "api"
    for path in TIMING_KEYS if new_timing or becomes_api else ():
        if path not in new_timing and value_at(entry, path) is not None:
            edits |= _displacing(entry, changes, path)
    rivals = DATA_KEYS + CONDITION_KEYS  # An entry says in one place what it watches.
    if becomes_api or any(value_at(changes, path) is not None for path in rivals):
        for path in rivals:
            if value_at(changes, path) is None and value_at(entry, path) is not None:
                edits |= _displacing(entry, changes, path)
    for places in (STATUS_KEYS, ZONE_KEYS):
        asked = [path for path in places if value_at(changes, path) is not None]
        homes = [path for path in places if value_at(applied(entry, _removals(edits)), path) is not None]
        if len(asked) == 1 and homes:
            edits.pop(asked[0], None)
            edits |= {home: _worded_for(home, value_at(changes, asked[0])) for home in homes}
    return edits


def asks_for_status(changes: dict[str, Any]) -> bool:
    return any(value_at(changes, path) is not None for path in STATUS_KEYS)


def applied(entry: dict[str, Any], edits: Edits) -> dict[str, Any]:
    for path, value in edits.items():
        entry = _with(entry, path, value)
    return entry


def value_at(data: Any, path: KeyPath) -> Any:
    for key in path:
        data = data.get(key) if isinstance(data, dict) else None
    return data


def respelled(value: Any, written: Any, read: Any) -> Any:
    """`value`, with the parts that it does not change as a person has `written` them.

    `read` is how the API shows what is written, with its short forms spelled out.
    """
    if written is not None and value == read:
        return written
    if isinstance(value, dict) and isinstance(written, dict) and isinstance(read, dict):
        unread = {key: inner for key, inner in written.items() if key not in read}
        return unread | {
            key: respelled(inner, written.get(key), read.get(key)) for key, inner in value.items()
        }
    if isinstance(value, list) and isinstance(written, list) and isinstance(read, list):
        pairs = aligned(read, value) if len(read) == len(written) else {}
        return [
            respelled(item, written[pairs[index]], read[pairs[index]]) if index in pairs else item
            for index, item in enumerate(value)
        ]
    return value


def _moved_home(entry: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    for asked, home in _MOVES:
        value = value_at(changes, asked)
        # An edit that removes or sets the home itself has said where it wants things.
        if value is not None and value_at(entry, home) is not None and not _touches(changes, home):
            changes = applied(changes, {asked: None, home: value})
            if changes.get(str(asked[0])) == {}:
                changes = applied(changes, {asked[:1]: None})
    return changes


def _touches(changes: Any, path: KeyPath) -> bool:
    if not path or not isinstance(changes, dict):
        return True
    return path[0] in changes and _touches(changes[path[0]], path[1:])


def _flattened(entry: Any, changes: dict[str, Any], path: KeyPath) -> list[tuple[KeyPath, Any]]:
    flat = []
    for key, value in changes.items():
        if key in _MERGED_SECTIONS and isinstance(value, dict) and isinstance(entry.get(key), dict):
            flat += _flattened(entry[key], value, (*path, key))
        else:
            flat.append(((*path, key), value))
    return flat


def _displacing(entry: dict[str, Any], changes: dict[str, Any], old: KeyPath) -> Edits:
    """Remove an old schedule. What its section said about status and zone stays true."""
    if len(old) == 1 or changes.get(str(old[0])):
        return {old: None}
    edits: Edits = {old[:1]: None}
    for places in (STATUS_KEYS, ZONE_KEYS):
        for path in places:
            if path[0] == old[0] and value_at(entry, path) and not any(value_at(changes, p) for p in places):
                edits[places[0]] = _worded_for(places[0], value_at(entry, path))
    return edits


def _removals(edits: Edits) -> Edits:
    return {path: None for path, value in edits.items() if value is None}


def _worded_for(path: KeyPath, value: Any) -> Any:
    words = {"status": _STATUSES, "pause_status": _PAUSE_STATUSES}.get(str(path[-1]), {})
    return words.get(str(value).lower(), value)


def _with(data: Any, path: KeyPath, value: Any) -> dict[str, Any]:
    copy, key = dict(data) if isinstance(data, dict) else {}, str(path[0])
    if len(path) > 1:
        copy[key] = _with(copy.get(key), path[1:], value)
    elif value is None:
        copy.pop(key, None)
    else:
        copy[key] = value
    return copy
