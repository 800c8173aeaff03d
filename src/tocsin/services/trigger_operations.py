"""Creating, editing and deleting triggers. A trigger that lives in a file is changed there too."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from typing import Any

from tocsin.model.access import ADMIN
from tocsin.model.errors import ConflictError, InvalidError
from tocsin.model.requests import TriggerFilter
from tocsin.model.trigger import Flag, Trigger, TriggerDefinition, TriggerStatus, TriggerType
from tocsin.project import trigger_writer
from tocsin.project.layout import triggers_file
from tocsin.project.trigger_writer import UnwritableError
from tocsin.project.triggers import Entry, TriggersFile, check_trigger, read_triggers
from tocsin.rules.edits import applied, asks_for_status, edits_for, value_at
from tocsin.rules.trigger_state import redefined, switched
from tocsin.services import starting
from tocsin.services.node import Node
from tocsin.services.trigger_changes import (
    blank_trigger,
    change_trigger,
    delete_trigger,
    environment_flag,
    new_token,
    require_trigger,
)
from tocsin.store import facts, pipelines, triggers
from tocsin.store.database import Connection, after_commit

Vet = Callable[[TriggerDefinition], None]  # Raises if the caller may not set a trigger to this.

ON_HOLD = "the project is on hold until `tocsin release`"


def create(
    node: Node,
    pipeline: str,
    raw: dict[str, Any],
    in_code: bool = False,
    *,
    actor: str = ADMIN,
    vet: Vet | None = None,
) -> Trigger:
    definition = _checked(node, raw, asked=raw, was=None)
    if vet:
        vet(definition)
    with node.files_lock:
        file = _read(node, pipeline) if in_code and _exists(node, pipeline) else None
        text = file and _appended(pipeline, file, definition)
        now = node.clock()
        with node.db.write() as connection:
            if pipelines.get(connection, pipeline) is None:
                raise starting.unknown_pipeline(connection, pipeline)
            _require_free_name(connection, pipeline, definition.name, None)
            blank = blank_trigger(pipeline, definition.name, now)
            trigger = change_trigger(
                node,
                connection,
                actor,
                blank,
                replace(_defined(node, blank, definition), in_code=in_code),
                now,
            )
            if file and text:
                trigger_writer.write(node.root, pipeline, file, text)
            return trigger


def edit(
    node: Node,
    trigger_id: int,
    changes: dict[str, Any],
    revision: str | None = None,
    *,
    actor: str = ADMIN,
    vet: Vet | None = None,
) -> Trigger:
    """Change the given keys only. With `revision`, refuse if the trigger has changed since that was read."""
    with node.files_lock:
        trigger = _current(node, trigger_id)
        file, entry = _place_of(node, trigger)
        status = changes.get("status") if changes.keys() == {"status"} else None
        if revision and not all(each and each.revision == revision for each in _definitions(trigger, entry)):
            raise ConflictError("the trigger has changed since you read it; read it again")
        if status and (wanted := TriggerStatus._missing_(status)):
            if vet and trigger.definition:
                vet(_with_status(trigger.definition, wanted))
            return _switch(node, actor, trigger.pipeline, [trigger], wanted)[0]
        if file and (entry is None or not isinstance(entry.raw, dict)):
            raise ConflictError(
                file.error or f"the trigger's entry in {triggers_file(trigger.pipeline)} is gone or broken"
            )
        assert entry or trigger.definition
        raw = entry.raw if entry else trigger.definition.written()  # type: ignore[union-attr]
        edits = edits_for(raw, {key: value for key, value in changes.items() if key != "token"})
        definition = _checked(
            node, applied(raw, edits) | {"token": changes.get("token")}, changes, trigger.definition
        )
        if (
            trigger.definition
            and definition.declared_active is None
            and definition.starts_active != trigger.definition.starts_active
        ):
            # The new kind has another default, and a new database must read the entry as this one does.
            edits["status",] = (TriggerStatus.ACTIVE if trigger.enabled else TriggerStatus.INACTIVE).value
            definition = definition.model_copy(update={"status": TriggerStatus(edits["status",])})
        if vet:
            vet(definition)
        if entry and entry.definition and trigger.definition:
            stored, in_file = trigger.definition.written(), entry.definition.written()
            if clashes := [path for path in edits if value_at(stored, path) != value_at(in_file, path)]:
                raise ConflictError(
                    f"{'.'.join(map(str, clashes[0]))} was changed in the file just now; read it again"
                )
        text = trigger_writer.with_edits(file, entry, edits) if file and entry else None
        if text is not None:
            trigger_writer.parsed(trigger.pipeline, text)
        now = node.clock()
        with node.db.write() as connection:
            before = require_trigger(connection, trigger_id)
            if definition.name != before.name:
                _require_free_name(connection, before.pipeline, definition.name, file)
            after = _defined(node, before, definition)
            if asks_for_status(changes) and definition.declared_active is not None:
                after = switched(replace(after, enabled=before.enabled), definition.declared_active)
            after = change_trigger(node, connection, actor, before, after, now)
            if file and text is not None:  # Last, so that a refusal here undoes the rest.
                trigger_writer.write(node.root, before.pipeline, file, text)
            return after


def disable_matching(
    node: Node,
    wanted: TriggerFilter,
    *,
    actor: str = ADMIN,
    may_change: Callable[[str], bool] = lambda pipeline: True,
) -> list[Trigger]:
    with node.files_lock:
        with node.db.read() as connection:
            found = [
                each
                for each in triggers.matching(connection, wanted, None, None)
                if each.active and may_change(each.pipeline)
            ]
        found.sort(key=lambda trigger: trigger.pipeline)
        return [
            trigger
            for pipeline, group in groupby(found, key=lambda trigger: trigger.pipeline)
            for trigger in _switch(node, actor, pipeline, list(group), TriggerStatus.INACTIVE)
        ]


def save_in_code(node: Node, trigger_id: int, *, actor: str = ADMIN) -> Trigger:
    with node.files_lock:
        trigger = _current(node, trigger_id)
        if trigger.flag is Flag.PIPELINE_MISSING:
            raise ConflictError(f"pipeline '{trigger.pipeline}' is missing")
        if trigger.definition is None or (trigger.in_code and trigger.flag is not Flag.NOT_IN_FILE):
            return trigger
        # The file gets the status that the trigger has, so that saving starts and stops nothing.
        is_on = trigger.enabled and trigger.flag is not Flag.NOT_IN_FILE
        definition = _with_status(
            trigger.definition, TriggerStatus.ACTIVE if is_on else TriggerStatus.INACTIVE
        )
        file = _read(node, trigger.pipeline)
        text = _appended(trigger.pipeline, file, definition)
        with node.db.write() as connection:
            before = require_trigger(connection, trigger_id)
            after = replace(
                before,
                definition=definition,
                enabled=is_on,
                in_code=True,
                flag=environment_flag(node, definition),
            )
            after = change_trigger(node, connection, actor, before, after, node.clock())
            trigger_writer.write(node.root, trigger.pipeline, file, text)
            return after


def delete(node: Node, trigger_id: int, *, actor: str = ADMIN) -> None:
    """Its runs and decisions stay, and runs in progress go on."""
    with node.files_lock:
        trigger = _current(node, trigger_id)
        file, entry = _place_of(node, trigger)
        if file and file.error:
            raise ConflictError(f"mend the file first: {file.error}")
        text = trigger_writer.without_entry(file, entry) if file and entry else None
        with node.db.write() as connection:
            delete_trigger(node, connection, actor, require_trigger(connection, trigger_id), node.clock())
            if file and text is not None:
                trigger_writer.write(node.root, trigger.pipeline, file, text)


def rotate_token(node: Node, trigger_id: int, *, actor: str = ADMIN) -> Trigger:
    with node.db.write() as connection:
        trigger = require_trigger(connection, trigger_id)
        if not (trigger.definition and trigger.definition.type is TriggerType.API):
            raise ConflictError(f"trigger '{trigger.label}' is not an API trigger")
        return change_trigger(
            node, connection, actor, trigger, replace(trigger, token=new_token()), node.clock()
        )


def set_hold(node: Node, is_held: bool, *, actor: str = ADMIN) -> None:
    with node.db.write() as connection:
        facts.set_hold(
            connection, (ON_HOLD if actor == ADMIN else f"{ON_HOLD} (held by {actor})") if is_held else None
        )
        triggers.recheck_postponed(connection)
        after_commit(connection, node.wakeups.scheduler.set)


def _switch(
    node: Node, actor: str, pipeline: str, chosen: list[Trigger], status: TriggerStatus
) -> list[Trigger]:
    """An operator must always be able to stop a trigger, so this works on a broken or read-only file too."""
    is_on = status is TriggerStatus.ACTIVE
    for trigger in chosen if is_on else ():
        if trigger.definition is None:
            raise ConflictError(f"trigger '{trigger.label}' is invalid: {trigger.error}")
        if trigger.flag:
            raise ConflictError(f"trigger '{trigger.label}' cannot be enabled: {trigger.flag}")
    written = _write_statuses(node, pipeline, [each.name for each in chosen if each.in_code], status)
    changed, now = [], node.clock()
    with node.db.write() as connection:
        for before in (require_trigger(connection, each.id) for each in chosen):
            after = switched(before, is_on)
            if before.definition and (before.name in written or not before.in_code):
                after = replace(after, definition=_with_status(before.definition, status))
            changed.append(change_trigger(node, connection, actor, before, after, now))
    return changed


def _write_statuses(node: Node, pipeline: str, names: list[str], status: TriggerStatus) -> set[str]:
    """Returns the names whose entries now say so."""
    file = _read(node, pipeline) if names else TriggersFile()
    entries = [entry for name in names if (entry := file.entries.get(name)) and entry.definition]
    statuses = {
        entry.path + path: value
        for entry in entries
        for path, value in edits_for(entry.raw, {"status": status.value}).items()
        if str(value_at(entry.raw, path)).lower() != value.lower()
    }
    with suppress(UnwritableError):
        if statuses:
            trigger_writer.write(node.root, pipeline, file, trigger_writer.with_statuses(file, statuses))
        return {entry.name for entry in entries}
    return set()


def _with_status(definition: TriggerDefinition, status: TriggerStatus) -> TriggerDefinition:
    raw = definition.written()
    return TriggerDefinition.model_validate(applied(raw, edits_for(raw, {"status": status.value})))


def _checked(
    node: Node, raw: dict[str, Any], asked: dict[str, Any], was: TriggerDefinition | None
) -> TriggerDefinition:
    """An unknown key is an error if the request brought it, and none of its business otherwise."""
    definition, faults = check_trigger(raw, node.settings.watch.max_tables)
    faults = [
        fault for fault in faults if fault.severity == "error" or value_at(asked, fault.path) is not None
    ]
    if definition is None or faults:
        raise InvalidError(faults)
    if definition.type is TriggerType.EVENT and not (was and was.type is TriggerType.EVENT):
        raise InvalidError.at("schedule_type", "event triggers can no longer be created; use api")
    return definition


def _defined(node: Node, trigger: Trigger, definition: TriggerDefinition) -> Trigger:
    flag = (
        trigger.flag
        if trigger.flag in (Flag.NOT_IN_FILE, Flag.PIPELINE_MISSING)
        else environment_flag(node, definition)
    )
    return replace(
        redefined(trigger, definition),
        name=definition.name,
        token=definition.token or trigger.token,
        flag=flag,
    )


def _appended(pipeline: str, file: TriggersFile, definition: TriggerDefinition) -> str:
    if file.error:
        raise ConflictError(f"mend the file first: {file.error}")
    if definition.name in file.entries:
        raise ConflictError(
            f"name: {triggers_file(pipeline)} already has a trigger named '{definition.name}'"
        )
    text = trigger_writer.with_entry(file, {"name": definition.name} | definition.written())
    trigger_writer.parsed(pipeline, text)
    return text


def _require_free_name(connection: Connection, pipeline: str, name: str, file: TriggersFile | None) -> None:
    if (file and name in file.entries) or triggers.matching(
        connection, TriggerFilter(pipeline=(pipeline,), name=name), None, 1
    ):
        raise ConflictError(f"name: pipeline '{pipeline}' already has a trigger named '{name}'")


def _read(node: Node, pipeline: str) -> TriggersFile:
    return read_triggers(node.root, pipeline, node.settings.watch.max_tables)


def _exists(node: Node, pipeline: str) -> bool:
    with node.db.read() as connection:
        return pipelines.get(connection, pipeline) is not None


def _current(node: Node, trigger_id: int) -> Trigger:
    with node.db.read() as connection:
        return require_trigger(connection, trigger_id)


def _place_of(node: Node, trigger: Trigger) -> tuple[TriggersFile | None, Entry | None]:
    """The file that the trigger lives in, as it is now, and its entry there."""
    if not trigger.in_code or trigger.flag is Flag.NOT_IN_FILE:
        return None, None
    file = _read(node, trigger.pipeline)
    entry = file.entries.get(trigger.name)
    return (None, None) if entry is None and trigger.flag is Flag.PIPELINE_MISSING else (file, entry)


def _definitions(trigger: Trigger, entry: Entry | None) -> list[TriggerDefinition | None]:
    return [trigger.definition, *([entry.definition] if entry and entry.definition else [])]
