"""From the keys of a request to a checked definition. Nothing is stored here."""

from dataclasses import replace
from typing import Any

from tocsin.core.context import Context
from tocsin.model.business_calendar import NAMED_CALENDAR
from tocsin.model.errors import InvalidError
from tocsin.model.trigger import Flag, Trigger, TriggerDefinition, TriggerStatus, TriggerType
from tocsin.project.triggers import check_trigger
from tocsin.rules.triggers.edits import Edits, applied, edits_for, value_at
from tocsin.rules.triggers.state import environment_flag, redefined


def drafted(
    context: Context, trigger: Trigger, raw: dict[str, Any], changes: dict[str, Any]
) -> tuple[TriggerDefinition, Edits]:
    """What `changes` make of an entry, and the edits to its keys. A token is never among those."""
    edits = edits_for(
        raw, {key: value for key, value in changes.items() if key not in ("token", NAMED_CALENDAR)}
    )
    was = trigger.definition
    definition = checked(context, applied(raw, edits) | {"token": changes.get("token")}, changes, was)
    if isinstance(edits.get(("name",)), str):
        edits["name",] = definition.name  # Trimmed.
    if was and definition.declared_active is None and definition.starts_active != was.starts_active:
        # The new kind has another default, and a new database must read the entry as this one does.
        status = TriggerStatus.ACTIVE if trigger.enabled else TriggerStatus.INACTIVE
        edits["status",] = status.value
        definition = definition.model_copy(update={"status": status})
    return definition, edits


def checked(
    context: Context, raw: dict[str, Any], asked: dict[str, Any], was: TriggerDefinition | None
) -> TriggerDefinition:
    """An unknown key is an error if the request brought it, and none of its business otherwise."""
    definition, faults = check_trigger(raw, context.settings.watch.max_tables, context.settings.calendars)
    faults = [
        fault for fault in faults if fault.severity == "error" or value_at(asked, fault.path) is not None
    ]
    if definition is None or faults:
        raise InvalidError(faults)
    if definition.type is TriggerType.EVENT and not (was and was.type is TriggerType.EVENT):
        raise InvalidError.at("schedule_type", "event triggers can no longer be created; use api")
    return definition


def defined(context: Context, trigger: Trigger, definition: TriggerDefinition) -> Trigger:
    flag = (
        trigger.flag
        if trigger.flag in (Flag.NOT_IN_FILE, Flag.PIPELINE_MISSING)
        else environment_flag(context.environment, definition)
    )
    return replace(
        redefined(trigger, definition),
        name=definition.name,
        token=definition.token or trigger.token,
        flag=flag,
    )


def with_status(definition: TriggerDefinition, status: TriggerStatus) -> TriggerDefinition:
    raw = definition.written()
    return TriggerDefinition.model_validate(applied(raw, edits_for(raw, {"status": status.value})))
