"""The patterns by which a legacy event trigger picks its events."""

from collections.abc import Iterator
from typing import Any

from tocsin.model.errors import KeyPath
from tocsin.model.fields import JsonObject, Section


class EventMatcher(Section):
    ignored_keys = frozenset({"created_at", "event_type", "id", "pipeline_schedule_ids", "updated_at"})

    name: str | None = None
    pattern: JsonObject | None = None

    def matches(self, event: dict[str, Any]) -> bool:
        return _fits(self.pattern, event)

    def dead_ends(self) -> list[KeyPath]:
        """The places in the pattern that keep it from ever matching a plain value."""
        return list(_dead_ends(self.pattern, ("pattern",)))


def _fits(pattern: Any, value: Any) -> bool:
    """A list names the values that pass. A mapping asks for each of its keys, and allows others."""
    if isinstance(pattern, list):
        return value in pattern
    return (
        isinstance(pattern, dict)
        and isinstance(value, dict)
        and all(key in value and _fits(inner, value[key]) for key, inner in pattern.items())
    )


def _dead_ends(pattern: Any, path: KeyPath) -> Iterator[KeyPath]:
    if isinstance(pattern, dict):
        for key, inner in pattern.items():
            yield from _dead_ends(inner, (*path, key))
    elif not isinstance(pattern, list) or all(isinstance(each, dict) for each in pattern):
        yield path
