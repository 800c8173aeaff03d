"""Turning triggers on and off: one, many, or the whole project's."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from itertools import groupby

from tocsin.core import audit, held_events
from tocsin.core.context import Context
from tocsin.core.recording import record
from tocsin.core.trigger_changes import change_trigger, lead_of, require_definition, require_trigger
from tocsin.model.access import ADMIN, Subject
from tocsin.model.errors import ConflictError
from tocsin.model.pause import Pause
from tocsin.model.requests import TriggerFilter
from tocsin.model.trigger import Decision, Outcome, Trigger, TriggerStatus, TriggerType
from tocsin.operations.triggers.drafts import file_of, with_status, write
from tocsin.project import trigger_writer
from tocsin.project.triggers import TriggersFile
from tocsin.rules.triggers.edits import edits_for, value_at
from tocsin.rules.triggers.schedule import Observation, fire
from tocsin.rules.triggers.state import paused, resumed
from tocsin.rules.triggers.timetable import is_recurring
from tocsin.store import project_state
from tocsin.store.db.database import Connection
from tocsin.store.db.signals import send
from tocsin.store.triggers import triggers

ON_HOLD = "the project is on hold until `tocsin release`"


def switch(
    context: Context,
    actor: str,
    pipeline: str,
    chosen: list[Trigger],
    status: TriggerStatus,
    note: str | None = None,
) -> list[Trigger]:
    """An operator must always be able to stop a trigger, so this works on a broken or read-only file too."""
    is_on = status is TriggerStatus.ACTIVE
    for trigger in chosen if is_on else ():
        require_definition(trigger)
        if trigger.flag:
            raise ConflictError(f"trigger '{trigger.label}' cannot be enabled: {trigger.flag}")
    written = _write_statuses(context, pipeline, [each.name for each in chosen if each.in_code], status)
    changed, now = [], context.clock()
    with context.db.write() as connection:
        for before in (require_trigger(connection, each.id) for each in chosen):
            after = resumed(before) if is_on else paused(before, Pause(by=actor, at=now, note=note))
            if before.definition and (before.name in written or not before.in_code):
                after = replace(after, definition=with_status(before.definition, status))
            changed.append(change_trigger(context, connection, actor, before, after, now))
    return changed


def disable_matching(
    context: Context,
    wanted: TriggerFilter,
    *,
    actor: str = ADMIN,
    note: str | None = None,
    may_change: Callable[[str], bool] = lambda pipeline: True,
) -> list[Trigger]:
    with context.files_lock:
        with context.db.read() as connection:
            found = [
                each
                for each in triggers.matching(connection, wanted, None, None)
                if each.active and may_change(each.pipeline)
            ]
        found.sort(key=lambda trigger: trigger.pipeline)
        return [
            trigger
            for pipeline, group in groupby(found, key=lambda trigger: trigger.pipeline)
            for trigger in switch(context, actor, pipeline, list(group), TriggerStatus.INACTIVE, note)
        ]


def set_hold(context: Context, is_held: bool, *, actor: str = ADMIN) -> None:
    with context.db.write() as connection:
        if is_held != bool(project_state.hold_reason(connection)):
            action = "held" if is_held else "released"
            audit.happened(connection, actor, Subject.PROJECT, action, context.root.name, context.clock())
        if not is_held and (hold := project_state.hold_reason(connection)):
            _skip_held_slots(context, connection, hold, context.clock())
        project_state.set_hold(
            connection, (ON_HOLD if actor == ADMIN else f"{ON_HOLD} (held by {actor})") if is_held else None
        )
        triggers.recheck_postponed(connection)
        for trigger in triggers.matching(connection, TriggerFilter(type=(TriggerType.EVENT,)), None, None):
            held_events.start_kept(context, connection, trigger, context.clock())
        send(connection, context.wakeups.scheduler)


def _skip_held_slots(context: Context, connection: Connection, hold: str, now: datetime) -> None:
    """Those that fell while no server ran to skip them. They would be caught up on once the hold is gone."""
    seen = Observation(now, capacity=0, obstacle=Decision(Outcome.SKIPPED, hold))
    for trigger in triggers.matching(connection, TriggerFilter(status=(TriggerStatus.ACTIVE,)), None, None):
        if trigger.definition and is_recurring(trigger.definition) and (trigger.next_at or now) < now:
            with suppress(ValueError):  # A zone that is gone from this machine: the scheduler says so.
                firing = fire(trigger, replace(seen, lead=lead_of(connection, trigger)), now)
                if triggers.save(connection, firing.trigger):
                    for decision in firing.decisions:
                        record(context, connection, trigger, decision, now)


def _write_statuses(context: Context, pipeline: str, names: list[str], status: TriggerStatus) -> set[str]:
    """Returns the names whose entries now say so."""
    file = file_of(context, pipeline) if names else TriggersFile()
    entries = [entry for name in names if (entry := file.entries.get(name)) and entry.definition]
    statuses = {
        entry.path + path: value
        for entry in entries
        for path, value in edits_for(entry.raw, {"status": status.value}).items()
        if str(value_at(entry.raw, path)).lower() != value.lower()
    }
    with suppress(ConflictError):
        if statuses:
            write(context, pipeline, file, trigger_writer.with_statuses(file, statuses))
        return {entry.name for entry in entries}
    return set()
