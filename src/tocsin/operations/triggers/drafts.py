"""From the keys of a request to a checked definition, and to its file. The database is not touched here."""

from dataclasses import replace
from typing import Any

from tocsin.core.context import Context
from tocsin.model.business_calendar import NAMED_CALENDAR
from tocsin.model.errors import ConflictError, InvalidError
from tocsin.model.trigger import AWAY, ONCE, Flag, Trigger, TriggerDefinition, TriggerStatus, TriggerType
from tocsin.project import trigger_writer
from tocsin.project.layout import bundle_file, metadata_file, triggers_file
from tocsin.project.trigger_writer import EntryNotWrittenError, NeverWritten
from tocsin.project.triggers import Entry, TriggersFile, check_trigger, read_triggers
from tocsin.project.yaml_file import UnwritableError
from tocsin.rules.triggers.edits import Edits, applied, asks_for_status, edits_for, value_at
from tocsin.rules.triggers.state import environment_flag, redefined
from tocsin.store import pipelines


def drafted(
    context: Context, trigger: Trigger, raw: dict[str, Any], changes: dict[str, Any]
) -> tuple[TriggerDefinition, Edits]:
    """What `changes` make of an entry, and the edits to its keys. A token is never among those."""
    edits = edits_for(
        raw, {key: value for key, value in changes.items() if key not in ("token", NAMED_CALENDAR)}
    )
    was = trigger.definition
    definition = checked(context, applied(raw, edits) | {"token": changes.get("token")}, changes, was)
    is_finished = trigger.spent and not trigger.enabled and not asks_for_status(changes)
    if is_finished and definition.preset != ONCE and definition.starts_active:
        # Its entry still says that it is active, which would hold for the new schedule.
        return drafted(context, trigger, raw, changes | {"status": TriggerStatus.INACTIVE.value})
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
    flag = trigger.flag if trigger.flag in AWAY else environment_flag(context.environment, definition)
    return replace(
        redefined(trigger, definition),
        name=definition.name,
        token=definition.token or trigger.token,
        flag=flag,
    )


def with_status(definition: TriggerDefinition, status: TriggerStatus) -> TriggerDefinition:
    raw = definition.written()
    return TriggerDefinition.model_validate(applied(raw, edits_for(raw, {"status": status.value})))


def file_of(context: Context, pipeline: str) -> TriggersFile:
    if bundle := bundle_file(context.root, context.settings.bundle):
        advice = f"change the job in {bundle} or what it includes"
        return NeverWritten(refusal=f"Tocsin does not write to a bundle; {advice}")
    if file := _python_file_of(context, pipeline):
        return NeverWritten(refusal=f"Tocsin does not write to a Python file; change the triggers in {file}")
    return read_triggers(
        context.root, pipeline, context.settings.watch.max_tables, context.settings.calendars
    )


def _python_file_of(context: Context, pipeline: str) -> str | None:
    if (context.root / metadata_file(pipeline)).is_file():
        return None
    with context.db.read() as connection:
        if (row := pipelines.get(connection, pipeline)) is None:
            return None
        if row.graph_id:
            return pipelines.graph(connection, row.graph_id).defined_in
    return next((each["file"] for each in row.problems if each["file"].endswith(".py")), None)


def place_of(context: Context, trigger: Trigger) -> tuple[TriggersFile | None, Entry | None]:
    """The file that the trigger lives in, as it is now, and its entry there."""
    if not trigger.in_code or trigger.flag is Flag.NOT_IN_FILE:
        return None, None
    file = file_of(context, trigger.pipeline)
    entry = file.entries.get(trigger.name)
    if isinstance(file, NeverWritten) and trigger.flag is not Flag.PIPELINE_MISSING:
        entry = Entry(trigger.name, None, raw=trigger.definition.written() if trigger.definition else {})
    return (None, None) if entry is None and trigger.flag is Flag.PIPELINE_MISSING else (file, entry)


def require_revision(trigger: Trigger, entry: Entry | None, revision: str) -> None:
    """The file counts too: it may hold a change that the server has not read yet."""
    in_file = [trigger.supplemented(entry.definition)] if entry and entry.definition else []
    definitions = [trigger.definition, *in_file]
    if not all(each and each.revision == revision for each in definitions):
        raise ConflictError("the trigger has changed since you read it; read it again")


def keys_of(trigger: Trigger, file: TriggersFile | None, entry: Entry | None) -> dict[str, Any]:
    """The keys that an edit starts from: the entry's, even if they are invalid, or else the database's."""
    if entry and isinstance(entry.raw, dict):
        return entry.raw
    if file is None and trigger.definition:
        return trigger.definition.written()
    raise ConflictError(
        (file and file.error) or f"the trigger's entry in {triggers_file(trigger.pipeline)} is gone or broken"
    )


def edited(trigger: Trigger, file: TriggersFile, entry: Entry, edits: Edits) -> str:
    """The file's new text, unless that would undo a change that the server has not read yet."""
    if entry.definition and trigger.definition:
        stored, in_file = trigger.definition.written(), trigger.supplemented(entry.definition).written()
        if clashes := [path for path in edits if value_at(stored, path) != value_at(in_file, path)]:
            raise ConflictError(
                f"{'.'.join(map(str, clashes[0]))} was changed in the file just now; read it again"
            )
    text = trigger_writer.with_edits(file, entry, edits)
    trigger_writer.parsed(trigger.pipeline, text)
    return text


def appended(pipeline: str, file: TriggersFile, definition: TriggerDefinition) -> str:
    if file.error:
        raise ConflictError(f"mend the file first: {file.error}")
    if definition.name in file.entries:
        raise ConflictError(
            f"name: {triggers_file(pipeline)} already has a trigger named '{definition.name}'"
        )
    text = trigger_writer.with_entry(file, _entry_of(definition))
    trigger_writer.parsed(pipeline, text)
    return text


def write(
    context: Context, pipeline: str, file: TriggersFile, text: str, wanted: TriggerDefinition | None = None
) -> None:
    """The one way from a request to a `triggers.yaml`. A refusal offers the `wanted` entry instead."""
    try:
        if text != file.text and not context.settings.write_files:
            raise UnwritableError(f"write_files is false, so change {triggers_file(pipeline)} at its source")
        trigger_writer.write(context.root, pipeline, file, text)
    except UnwritableError as error:
        if wanted is None:
            raise
        raise EntryNotWrittenError(str(error), _entry_of(wanted)) from None


def _entry_of(definition: TriggerDefinition) -> dict[str, Any]:
    keys = {key: value for key, value in definition.written().items() if key != NAMED_CALENDAR}
    return {"name": definition.name} | keys
