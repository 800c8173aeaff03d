"""Whoever sets a file trigger must be allowed to read its location: its runs tell what lands there."""

from collections.abc import Callable
from typing import Any

from tocsin.model.access import Caller, ForbiddenError
from tocsin.model.errors import ConflictError
from tocsin.model.observations import WatchError
from tocsin.model.trigger import STATUS_KEYS, Trigger, TriggerDefinition
from tocsin.rules.edits import value_at
from tocsin.services.node import Node
from tocsin.services.trigger_changes import require_trigger


def location_vet(
    node: Node, caller: Caller, trigger_id: int | None = None, changes: dict[str, Any] | None = None
) -> Callable[[TriggerDefinition], None]:
    """The check of a new trigger's definition, or of what `changes` make of an existing one's."""

    def vet(definition: TriggerDefinition) -> None:
        if caller.admin or definition.files is None:
            return
        if trigger_id is not None:
            with node.db.read() as connection:
                before = require_trigger(connection, trigger_id)
            if not (_moves(before, definition) or _turns_on(before, definition, changes or {})):
                return
        try:
            missing = node.catalog.missing_for_location(caller.name, definition.files.url)
        except WatchError as error:
            raise ConflictError(f"file_arrival.url: cannot tell who may read it: {error}") from None
        if missing:
            raise ForbiddenError(f"file_arrival.url: {missing}")

    return vet


def _moves(before: Trigger, definition: TriggerDefinition) -> bool:
    old, new = before.definition and before.definition.files, definition.files
    return (old and old.url) != (new and new.url)


def _turns_on(before: Trigger, definition: TriggerDefinition, changes: dict[str, Any]) -> bool:
    """By its switch, or by bringing it into this environment."""
    asked = {str(value_at(changes, path)).strip().lower() for path in STATUS_KEYS}
    is_in_new_envs = before.definition is not None and before.definition.envs != definition.envs
    return not before.active and (bool(asked & {"active", "unpaused"}) or (before.enabled and is_in_new_envs))
