"""Creating, editing and deleting triggers. A trigger that lives in a file is changed there too."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from tocsin.core import audit, enqueue, variable_mismatch
from tocsin.core.context import Context
from tocsin.core.trigger_changes import (
    blank_trigger,
    change_trigger,
    delete_trigger,
    new_token,
    require_trigger,
)
from tocsin.model.access import ADMIN
from tocsin.model.errors import ConflictError, InvalidError
from tocsin.model.pause import Pause, PauseRequest
from tocsin.model.requests import TriggerFilter
from tocsin.model.trigger import STATUS_KEYS, Flag, Trigger, TriggerDefinition, TriggerStatus, TriggerType
from tocsin.model.validation import require
from tocsin.operations.triggers.drafts import (
    appended,
    checked,
    defined,
    drafted,
    edited,
    file_of,
    keys_of,
    place_of,
    require_revision,
    with_status,
    write,
)
from tocsin.operations.triggers.enable import switch
from tocsin.project import trigger_writer
from tocsin.project.triggers import Entry, TriggersFile
from tocsin.rules.runs.variables import trigger_faults
from tocsin.rules.triggers.edits import asks_for_status, value_at
from tocsin.rules.triggers.state import environment_flag, paused, resumed
from tocsin.store import pipelines
from tocsin.store.db.database import Connection
from tocsin.store.triggers import triggers

Authorize = Callable[[TriggerDefinition], None]  # Raises if the caller may not set a trigger to this.


def create(
    context: Context,
    pipeline: str,
    raw: dict[str, Any],
    in_code: bool = False,
    *,
    actor: str = ADMIN,
    authorize: Authorize | None = None,
    key: str | None = None,
) -> Trigger:
    key = audit.scoped(key, "trigger created", pipeline)
    definition = checked(context, raw, asked=raw, was=None)
    if authorize:
        authorize(definition)
    with context.files_lock:
        with context.db.read() as connection:  # Before the file is read, which has the entry by then.
            if earlier := audit.done_before(connection, actor, key):
                return require_trigger(connection, earlier[0].trigger_id or 0)
        file = file_of(context, pipeline) if in_code and _exists(context, pipeline) else None
        text = file and appended(pipeline, file, definition)
        now = context.clock()
        with context.db.write() as connection:
            if pipelines.get(connection, pipeline) is None:
                raise enqueue.unknown_pipeline(connection, pipeline)
            _require_free_name(connection, pipeline, definition.name, None)
            _require_fitting_variables(connection, pipeline, definition, None)
            blank = blank_trigger(pipeline, definition.name, now)
            trigger = change_trigger(
                context,
                connection,
                actor,
                blank,
                replace(defined(context, blank, definition), in_code=in_code),
                now,
                key,
            )
            if file and text:
                write(context, pipeline, file, text, definition)
            return trigger


def edit(
    context: Context,
    trigger_id: int,
    changes: dict[str, Any],
    revision: str | None = None,
    *,
    actor: str = ADMIN,
    authorize: Authorize | None = None,
) -> Trigger:
    """Change the given keys only. With `revision`, refuse if the trigger has changed since that was read.

    A status of `inactive` is a pause, and `note` says why.
    """
    note, changes = _note_in(changes), {key: value for key, value in changes.items() if key != "note"}
    with context.files_lock:
        trigger = _current(context, trigger_id)
        file, entry = place_of(context, trigger)
        if revision:
            require_revision(trigger, entry, revision)
        if changes.keys() == {"status"} and (status := TriggerStatus._missing_(changes["status"])):
            if authorize and trigger.definition:
                authorize(with_status(trigger.definition, status))
            return switch(context, actor, trigger.pipeline, [trigger], status, note)[0]
        return _rewrite(context, trigger, file, entry, changes, actor, authorize, note)


def _rewrite(
    context: Context,
    trigger: Trigger,
    file: TriggersFile | None,
    entry: Entry | None,
    changes: dict[str, Any],
    actor: str,
    authorize: Authorize | None = None,
    note: str | None = None,
) -> Trigger:
    """In the database and in the file, or in neither."""
    definition, edits = drafted(context, trigger, keys_of(trigger, file, entry), changes)
    if authorize:
        authorize(definition)
    text = edited(trigger, file, entry, edits) if file and entry else None
    now = context.clock()
    with context.db.write() as connection:
        before = require_trigger(connection, trigger.id)
        if definition.name != before.name:
            _require_free_name(connection, before.pipeline, definition.name, file)
        _require_fitting_variables(connection, before.pipeline, definition, before.definition)
        after = defined(context, _without_supplement(before, changes), definition)
        if asks_for_status(changes) and definition.declared_active:
            after = resumed(replace(after, enabled=before.enabled))
        elif asks_for_status(changes) and definition.declared_active is False and (before.enabled or note):
            after = paused(after, Pause(by=actor, at=now, note=note))
        after = change_trigger(context, connection, actor, before, after, now)
        variable_mismatch.review(context, connection, after.pipeline, [after], now)
        if file and text is not None:  # Last, so that a refusal here undoes the rest.
            write(context, before.pipeline, file, text, definition)
        return after


def _note_in(changes: dict[str, Any]) -> str | None:
    note = require(PauseRequest, {"note": changes.get("note")}).note or None
    statuses = {str(value_at(changes, path)).strip().lower() for path in STATUS_KEYS}
    if note and statuses.isdisjoint({"inactive", "paused"}):
        raise InvalidError.at("note", "says why a trigger is paused, so it needs status: inactive")
    return note


def save_in_code(context: Context, trigger_id: int, *, actor: str = ADMIN) -> Trigger:
    with context.files_lock:
        trigger = _current(context, trigger_id)
        if trigger.flag is Flag.PIPELINE_MISSING:
            raise ConflictError(f"pipeline '{trigger.pipeline}' is missing")
        if trigger.overrules_file:
            return _rewrite(context, trigger, *place_of(context, trigger), {"status": "inactive"}, actor)
        if trigger.definition is None or (trigger.in_code and trigger.flag is not Flag.NOT_IN_FILE):
            return trigger
        # The file gets the status that the trigger has, so that saving starts and stops nothing.
        is_on = trigger.enabled and trigger.flag is not Flag.NOT_IN_FILE
        definition = with_status(
            trigger.definition, TriggerStatus.ACTIVE if is_on else TriggerStatus.INACTIVE
        )
        file = file_of(context, trigger.pipeline)
        text = appended(trigger.pipeline, file, definition)
        with context.db.write() as connection:
            before = require_trigger(connection, trigger_id)
            after = replace(
                before,
                definition=definition,
                enabled=is_on,
                in_code=True,
                flag=environment_flag(context.environment, definition),
            )
            after = change_trigger(context, connection, actor, before, after, context.clock())
            write(context, trigger.pipeline, file, text, definition)
            return after


def delete(context: Context, trigger_id: int, *, actor: str = ADMIN) -> None:
    """Its runs and decisions stay, and runs in progress go on."""
    with context.files_lock:
        trigger = _current(context, trigger_id)
        file, entry = place_of(context, trigger)
        if file and file.error:
            raise ConflictError(f"mend the file first: {file.error}")
        text = trigger_writer.without_entry(file, entry) if file and entry else None
        with context.db.write() as connection:
            delete_trigger(
                context, connection, actor, require_trigger(connection, trigger_id), context.clock()
            )
            if file and text is not None:
                write(context, trigger.pipeline, file, text)


def rotate_token(context: Context, trigger_id: int, *, actor: str = ADMIN) -> Trigger:
    with context.db.write() as connection:
        trigger = require_trigger(connection, trigger_id)
        if not (trigger.definition and trigger.definition.type is TriggerType.API):
            raise ConflictError(f"trigger '{trigger.label}' is not an API trigger")
        return change_trigger(
            context, connection, actor, trigger, replace(trigger, token=new_token()), context.clock()
        )


def _without_supplement(trigger: Trigger, changes: dict[str, Any]) -> Trigger:
    """So that a key which an edit removes does not come back."""
    kept = {key: value for key, value in (trigger.supplement or {}).items() if key not in changes}
    return replace(trigger, supplement=kept or None)


def _require_free_name(connection: Connection, pipeline: str, name: str, file: TriggersFile | None) -> None:
    if (file and name in file.entries) or triggers.matching(
        connection, TriggerFilter(pipeline=(pipeline,), name=name), None, 1
    ):
        raise ConflictError(f"name: pipeline '{pipeline}' already has a trigger named '{name}'")


def _require_fitting_variables(
    connection: Connection, name: str, definition: TriggerDefinition, was: TriggerDefinition | None
) -> None:
    """A fault that it had already keeps nobody from changing something else."""
    pipeline = pipelines.last_good(connection, name)
    faults = trigger_faults(pipeline, definition)
    if was and was.variables == definition.variables:
        faults = [each for each in faults if each not in trigger_faults(pipeline, was)]
    if faults:
        raise InvalidError(faults)


def _exists(context: Context, pipeline: str) -> bool:
    with context.db.read() as connection:
        return pipelines.get(connection, pipeline) is not None


def _current(context: Context, trigger_id: int) -> Trigger:
    with context.db.read() as connection:
        return require_trigger(connection, trigger_id)
