"""Taking out of definitions and events what they say about pipelines that a caller may not view."""

from typing import Any

from tocsin.model.access import Caller
from tocsin.model.reasons import HIDDEN

_CONDITION_KEYS = ("when", "only_if", "run_after")


def redacted_keys(keys: dict[str, Any], caller: Caller) -> dict[str, Any]:
    """Of a trigger's definition, or of the changes to one, whose keys are joined with dots."""

    def cleaned(value: Any, holds_names: bool) -> Any:
        if isinstance(value, dict):
            return {
                key: cleaned(each, holds_names or key.endswith("pipelines")) for key, each in value.items()
            }
        if isinstance(value, list):
            return [cleaned(each, holds_names) for each in value]
        return HIDDEN if holds_names and isinstance(value, str) and not caller.level_on(value) else value

    conditions = {key: value for key, value in keys.items() if key.partition(".")[0] in _CONDITION_KEYS}
    return keys | dict(cleaned(conditions, False))


def redacted_event(event: dict[str, Any], caller: Caller) -> dict[str, Any]:
    """Of a run that a trigger made by itself."""
    if "runs" not in event:
        return event
    shown = event | {"runs": [each for each in event["runs"] if caller.level_on(each["pipeline"])]}
    if "conditions" in event:
        shown["conditions"] = [
            each | {"name": HIDDEN}
            if each["kind"] == "run_after" and not caller.level_on(each["name"])
            else each
            for each in event["conditions"]
        ]
    return shown
