"""Turning triggers on and off: one, many, or the whole project's."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from itertools import groupby

from tocsin.model.access import ADMIN, Subject
from tocsin.model.errors import ConflictError
from tocsin.model.requests import TriggerFilter
from tocsin.model.trigger import Trigger, TriggerStatus
from tocsin.project import trigger_writer
from tocsin.project.trigger_writer import UnwritableError
from tocsin.project.triggers import TriggersFile
from tocsin.rules.edits import edits_for, value_at
from tocsin.rules.trigger_state import switched
from tocsin.services import audit
from tocsin.services.node import Node
from tocsin.services.trigger_changes import (
    change_trigger,
    require_trigger,
)
from tocsin.services.trigger_drafts import with_status
from tocsin.services.trigger_entries import file_of
from tocsin.store import facts, triggers
from tocsin.store.database import after_commit

ON_HOLD = "the project is on hold until `tocsin release`"


def switch(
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
                after = replace(after, definition=with_status(before.definition, status))
            changed.append(change_trigger(node, connection, actor, before, after, now))
    return changed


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
            for trigger in switch(node, actor, pipeline, list(group), TriggerStatus.INACTIVE)
        ]


def set_hold(node: Node, is_held: bool, *, actor: str = ADMIN) -> None:
    with node.db.write() as connection:
        if is_held != bool(facts.hold_reason(connection)):
            action = "held" if is_held else "released"
            audit.happened(connection, actor, Subject.PROJECT, action, node.root.name, node.clock())
        facts.set_hold(
            connection, (ON_HOLD if actor == ADMIN else f"{ON_HOLD} (held by {actor})") if is_held else None
        )
        triggers.recheck_postponed(connection)
        after_commit(connection, node.wakeups.scheduler.set)


def _write_statuses(node: Node, pipeline: str, names: list[str], status: TriggerStatus) -> set[str]:
    """Returns the names whose entries now say so."""
    file = file_of(node, pipeline) if names else TriggersFile()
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
