"""The one way that a trigger is changed, whoever changes it."""

import secrets
from datetime import datetime, timedelta

from tocsin.model.errors import ConflictError, NotFoundError
from tocsin.model.run import trigger_lane
from tocsin.model.trigger import Trigger, TriggerDefinition
from tocsin.rules import landing
from tocsin.rules.trigger_state import reconciled
from tocsin.services import audit
from tocsin.services.node import Node
from tocsin.services.starting import record
from tocsin.services.watching.watch_changes import follow_watches
from tocsin.store import durations, triggers
from tocsin.store.database import Connection, after_commit


def new_token() -> str:
    return secrets.token_hex(16)


def require_trigger(connection: Connection, trigger_id: int) -> Trigger:
    if (trigger := triggers.get(connection, trigger_id)) is None:
        raise NotFoundError(f"there is no trigger {trigger_id}")
    return trigger


def require_definition(trigger: Trigger) -> TriggerDefinition:
    if trigger.definition is None:
        raise ConflictError(f"trigger '{trigger.label}' is invalid: {trigger.error}")
    return trigger.definition


def blank_trigger(pipeline: str, name: str, now: datetime) -> Trigger:
    return Trigger(pipeline=pipeline, name=name, token=new_token(), created_at=now)


def change_trigger(
    node: Node, connection: Connection, actor: str, before: Trigger, after: Trigger, now: datetime
) -> Trigger:
    """Store `after` with its cursor put right. A trigger without an id is new."""
    if before.id and after == before:
        return before
    after, abandoned = reconciled(before, after, now, lead_of(connection, after))
    after = save_trigger(node, connection, after) if before.id else triggers.insert(connection, after)
    if abandoned:
        record(node, connection, after, abandoned, now)
    follow_watches(node, connection, before, after, now)
    audit.trigger_changed(connection, actor, before if before.id else None, after, now)
    after_commit(connection, node.wakeups.scheduler.set)
    node.wakeups.recheck(connection, node.wakeups.queue_changed)  # Its limits may be others now.
    return after


def delete_trigger(node: Node, connection: Connection, actor: str, trigger: Trigger, now: datetime) -> None:
    triggers.delete(connection, trigger.id, now)
    follow_watches(node, connection, trigger, None, now)
    audit.trigger_changed(connection, actor, trigger, None, now)


def save_trigger(node: Node, connection: Connection, trigger: Trigger) -> Trigger:
    if (saved := triggers.save(connection, trigger)) is None:
        raise ConflictError(f"trigger '{trigger.label}' was changed at the same moment; try again")
    after_commit(connection, node.wakeups.scheduler.set)
    return saved


def lead_of(connection: Connection, trigger: Trigger) -> timedelta | None:
    """For a landing time. A trigger with no history of its own goes by its pipeline's."""
    if not (trigger.definition and trigger.definition.settings.landing_time_enabled):
        return None
    own = durations.recent(connection, "lane", trigger_lane(trigger.id), landing.HISTORY)
    history = own or durations.recent(connection, "pipeline", trigger.pipeline, landing.HISTORY)
    return landing.lead_time([since_creation for _, since_creation in history])
