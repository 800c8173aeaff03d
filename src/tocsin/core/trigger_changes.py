"""The one way that a trigger is changed, whoever changes it."""

import secrets
from collections.abc import Collection
from dataclasses import replace
from datetime import datetime, timedelta

from tocsin.core import audit, held_events, ledger_entries
from tocsin.core.alert_outbox import raise_alert
from tocsin.core.context import Context
from tocsin.core.crediting import credit_what_has_no_slot
from tocsin.core.recording import record
from tocsin.model.access import BUNDLE, PYTHON_FILE, TRIGGERS_FILE
from tocsin.model.conditions import NO_CONDITIONS
from tocsin.model.data_trigger import DataState
from tocsin.model.errors import ConflictError, NotFoundError
from tocsin.model.ledger import InputKind
from tocsin.model.reasons import Kind, mention
from tocsin.model.run import trigger_queue
from tocsin.model.trigger import (
    AWAY,
    PRUNED_KEPT_FOR,
    Decision,
    Flag,
    Outcome,
    Trigger,
    TriggerDefinition,
    TriggerType,
)
from tocsin.rules.triggers import landing
from tocsin.rules.triggers.freshness import basis_of
from tocsin.rules.triggers.pauses import about_disagreement
from tocsin.rules.triggers.state import reconciled
from tocsin.store.db.database import Connection
from tocsin.store.db.signals import Reach, send
from tocsin.store.inputs import credits, ledger, pending_files, run_endings, table_ranges
from tocsin.store.renames import names
from tocsin.store.runs import durations
from tocsin.store.triggers import data_states, triggers

_DELETED_AT_ONCE = 200


def new_token() -> str:
    return secrets.token_hex(16)


def require_trigger(connection: Connection, trigger_id: int) -> Trigger:
    if (trigger := triggers.get(connection, trigger_id)) is None or trigger.flag is Flag.PRUNED:
        raise NotFoundError(f"there is no trigger {trigger_id}")
    return trigger


def require_definition(trigger: Trigger) -> TriggerDefinition:
    if trigger.definition is None:
        raise ConflictError(f"trigger '{trigger.label}' is invalid: {trigger.error}")
    return trigger.definition


def blank_trigger(pipeline: str, name: str, now: datetime) -> Trigger:
    return Trigger(pipeline=pipeline, name=name, token=new_token(), created_at=now)


def change_trigger(
    context: Context,
    connection: Connection,
    actor: str,
    before: Trigger,
    after: Trigger,
    now: datetime,
    key: str | None = None,
) -> Trigger:
    """Store `after` with its cursor put right. A trigger without an id is new."""
    if before.id and after == before:
        return before
    if actor not in (TRIGGERS_FILE, PYTHON_FILE, BUNDLE) and (not before.id or before.name != after.name):
        for other in triggers.of_pipeline(connection, after.pipeline, with_pruned=True):
            if other.name == after.name and other.flag is Flag.PRUNED:  # Nobody sees it, so its name is free.
                delete_trigger(context, connection, actor, other, now)
    after = replace(after, away_since=_away_since(before, after, now))
    after, abandoned = reconciled(before, after, now, lead_of(connection, after))
    after = save_trigger(context, connection, after) if before.id else triggers.insert(connection, after)
    if abandoned:
        record(context, connection, after, abandoned, now)
    _follow_watches(context, connection, before, after, now)
    if before.definition and before.definition.type is TriggerType.EVENT:
        held_events.start_kept(context, connection, after, now)
    if after.pause and after.overrules_file and not before.overrules_file:
        raise_alert(context, connection, about_disagreement(after, after.pause), now)
    audit.trigger_changed(connection, actor, before if before.id else None, after, now, key)
    send(connection, context.wakeups.scheduler, to=Reach.ALL_NODES)
    send(connection, context.wakeups.rescan, to=Reach.ALL_NODES)  # Its limits may be others now.
    return after


def delete_trigger(
    context: Context, connection: Connection, actor: str, trigger: Trigger, now: datetime
) -> None:
    triggers.delete(connection, trigger.id, now)
    _follow_watches(context, connection, trigger, None, now)
    ledger.forget_trigger(connection, trigger.id)
    audit.trigger_changed(connection, actor, trigger, None, now)


def delete_pruned(context: Context, now: datetime) -> bool:
    """Some of those that have not come back. True if there may be more."""
    with context.db.read() as connection:
        if not triggers.pruned_before(connection, now - PRUNED_KEPT_FOR, 1):
            return False
    with context.db.write() as connection:
        for trigger in triggers.pruned_before(connection, now - PRUNED_KEPT_FOR, _DELETED_AT_ONCE):
            delete_trigger(context, connection, TRIGGERS_FILE, trigger, now)
    return True


def follow_upstreams(connection: Connection, trigger_id: int, upstreams: Collection[str]) -> None:
    run_endings.follow(connection, trigger_id, {names.current(connection, name) for name in upstreams})


def save_trigger(context: Context, connection: Connection, trigger: Trigger) -> Trigger:
    if (saved := triggers.save(connection, trigger)) is None:
        raise ConflictError(f"trigger '{trigger.label}' was changed at the same moment; try again")
    send(connection, context.wakeups.scheduler)
    return saved


def lead_of(connection: Connection, trigger: Trigger) -> timedelta | None:
    """For a landing time. A trigger with no history of its own goes by its pipeline's."""
    if not (trigger.definition and trigger.definition.settings.landing_time_enabled):
        return None
    own = durations.recent(connection, "queue", trigger_queue(trigger.id), landing.HISTORY)
    history = own or durations.recent(connection, "pipeline", trigger.pipeline, landing.HISTORY)
    return landing.lead_time([since_creation for _, since_creation in history])


def _away_since(before: Trigger, after: Trigger, now: datetime) -> datetime | None:
    if after.flag not in AWAY:
        return None
    is_newly_pruned = after.flag is Flag.PRUNED and before.flag is not Flag.PRUNED
    return now if is_newly_pruned else before.away_since or now


def _follow_watches(
    context: Context, connection: Connection, before: Trigger, after: Trigger | None, now: datetime
) -> None:
    """Keep what it has stored of its sources in step. When it began to watch them is its baseline."""
    old, new = (
        each.definition.needs if each and each.definition else NO_CONDITIONS for each in (before, after)
    )
    if not (old.leaves or new.leaves):
        return
    trigger_id = (after or before).id
    send(connection, context.wakeups.watches_changed, to=Reach.ALL_NODES)
    if old.upstreams != new.upstreams:
        follow_upstreams(connection, trigger_id, new.upstreams)
        _carry_over_endings(context, connection, after or before, old.upstreams, new.upstreams, now)
    for kind, is_dropped, kept in (
        (InputKind.FILE, old.files and not new.files, ()),
        (InputKind.RANGE, old.tables and not new.tables, ()),
        (InputKind.UPSTREAM_RUN, old.upstreams != new.upstreams, new.upstreams),
    ):
        if is_dropped:
            ledger_entries.drop_unwatched(context, connection, after or before, kind, kept, now)
    if not (after and new.leaves):
        data_states.forget(connection, trigger_id)
        return
    if old.files and not new.files:
        data_states.forget_locations(connection, trigger_id)
    if old.tables and not new.tables:
        table_ranges.drop_watches(connection, trigger_id, ())
    state = data_states.get(connection, trigger_id) or DataState(trigger_id=trigger_id, since=now)
    if (old.urls, old.tables) != (new.urls, new.tables):
        state = replace(state, since=now)
    if after.active and not before.active:  # A pause is not a silence.
        state = replace(state, heard_at=now, is_silent=False, held_until=now)
    if after.returned_at != before.returned_at:  # Nothing has polled for it meanwhile.
        state = replace(state, awaits_first_look=True)
    data_states.save(connection, state)
    if basis_of(before.definition) != basis_of(after.definition):
        credits.clear(connection, trigger_id)
        credit_what_has_no_slot(connection, after, state, now)
    awaited = {(need.key, need.wanted.marker is not None) for need in new.files}
    for need in old.files:
        has_successor = (need.key, True) in awaited or (len(new.files) == 1 and new.files[0].wanted.marker)
        if need.wanted.marker and not has_successor:
            pending_files.release(connection, trigger_id, old.key_of(need))


def _carry_over_endings(
    context: Context,
    connection: Connection,
    trigger: Trigger,
    old: Collection[str],
    new: Collection[str],
    now: datetime,
) -> None:
    """An edit that only follows an upstream's rename gives up none of its runs."""
    added = {names.current(connection, name): name for name in new if name not in old}
    for name in (each for each in old if each not in new):
        if other_name := added.pop(names.current(connection, name), None):
            run_endings.rename_upstream(connection, trigger.id, name, other_name)
        elif (
            added
            and names.has_gone(connection, name)
            and (count := run_endings.set_aside(connection, trigger.id, name))
        ):
            reason = "it no longer runs after " + mention(Kind.PIPELINE, name)
            reason += ", whose runs count again only if `renamed_from` names it"
            record(context, connection, trigger, Decision(Outcome.SKIPPED, reason, count=count), now)
