"""What the audit log says about a change."""

from collections.abc import Mapping
from typing import Any

from tocsin.model.access import Changes
from tocsin.model.trigger import Flag, Trigger


def differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> Changes:
    return {
        key: {"old": old.get(key), "new": new.get(key)}
        for key in {**old, **new}
        if old.get(key) != new.get(key)
    }


def trigger_change(before: Trigger | None, after: Trigger | None) -> tuple[str, Changes] | None:
    """The action and the keys that changed. None if only the trigger's cursors or its error did."""
    changes = differences(_audited(before), _audited(after))
    if before is None or after is None:
        return "created" if before is None else "purged" if before.flag is Flag.PRUNED else "deleted", changes
    changes |= differences({"pipeline": before.pipeline}, {"pipeline": after.pipeline})
    actions = [
        action
        for action, happened in (
            ("renamed", before.label != after.label),
            ("saved in code", after.in_code and not before.in_code),
            (_flagging(before, after), before.flag != after.flag),
            ("enabled" if after.enabled else "disabled", before.enabled != after.enabled),
            ("paused", before.pause != after.pause and before.enabled == after.enabled),
            ("token rotated", before.token != after.token),
            ("edited", any(map(_is_setting, changes))),
        )
        if happened
    ]
    return (", ".join(actions) or "edited", changes) if actions or changes else None


def _flagging(before: Trigger, after: Trigger) -> str:
    if Flag.PRUNED in (before.flag, after.flag):
        return "deleted" if after.flag is Flag.PRUNED else "restored"
    return "flagged" if after.flag else "unflagged"


def _is_setting(key: str) -> bool:
    """Whether no other action accounts for a change of this key."""
    has_own_action = key in ("pipeline", "name", "enabled", "in_code", "flag", "status", "note")
    return not (has_own_action or key.endswith("pause_status"))


def _audited(trigger: Trigger | None) -> dict[str, Any]:
    """A written definition never holds its token."""
    if trigger is None:
        return {}
    state: dict[str, Any] = {"name": trigger.name, "enabled": trigger.enabled, "in_code": trigger.in_code}
    state["note"] = trigger.pause and trigger.pause.note
    written = trigger.definition.written() if trigger.definition else {}
    return _dotted(written) | state | {"flag": trigger.flag and trigger.flag.value}


def _dotted(section: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in section.items():
        # A variable's value is the user's own data, and stays in one piece.
        if isinstance(value, dict) and prefix != "variables.":
            flat |= _dotted(value, f"{prefix}{key}.")
        else:
            flat[prefix + key] = value
    return flat
