"""Giving a pipeline another name, with all that is stored under the old one."""

from dataclasses import replace
from datetime import datetime

from tocsin.core import audit
from tocsin.core.context import Context
from tocsin.core.trigger_changes import change_trigger, delete_trigger, follow_upstreams
from tocsin.core.trigger_merging import merge_triggers
from tocsin.model.access import Subject
from tocsin.model.trigger import REMOVED, Flag, Trigger, TriggerDefinition
from tocsin.rules import renames
from tocsin.rules.triggers.state import environment_flag
from tocsin.store import pipelines
from tocsin.store.access import grants
from tocsin.store.db.database import Connection
from tocsin.store.db.signals import Reach, send
from tocsin.store.inputs import run_endings
from tocsin.store.renames import names, rows
from tocsin.store.triggers import data_states, triggers

RUNS_AT_ONCE = 2000  # A long history would hold up every other write for too long.


def rename_pipeline(
    context: Context, connection: Connection, actor: str, old: str, new: str, now: datetime
) -> None:
    """In `db.write()`. If the new name is not loaded yet, it has the old definition until it is."""
    is_loaded = bool(pipelines.last_good(connection, new).blocks)
    if is_loaded:  # Its own file says who has access now.
        for grant in grants.from_file(connection, old):
            grants.remove(connection, grant)
    else:
        pipelines.remove(connection, new)
    release_name(connection, new)
    rows.move_pipeline(connection, old, new, RUNS_AT_ONCE)
    names.record_rename(connection, old, new)
    own, there = (triggers.of_pipeline(connection, name, with_pruned=True) for name in (old, new))
    partners = _partners(own, there, {new: old}, now)
    for trigger in own:
        if trigger.definition is None:
            delete_trigger(context, connection, actor, trigger, now)
        elif partner := partners.get(trigger.name):
            merge_triggers(context, connection, actor, trigger, partner, now)
        else:
            flag = _flag_without_entry(context, trigger) if is_loaded else trigger.flag
            change_trigger(
                context, connection, actor, trigger, replace(trigger, pipeline=new, flag=flag), now
            )
    _tell_followers(context, connection, actor, old, new, now)
    change = {"old": {"name": old}, "new": {"name": new}}
    audit.happened(connection, actor, Subject.PIPELINE, "renamed", new, now, pipeline=new, **change)
    send(connection, context.wakeups.rescan, to=Reach.ALL_NODES)


def move_some_history(context: Context) -> bool:
    """Of what renames have left behind. False if there was none."""
    with context.db.read() as connection:
        if not names.with_history_left(connection):
            return False
    with context.db.write() as connection:
        if left := names.with_history_left(connection):
            rows.move_history(connection, *left, RUNS_AT_ONCE)
    return True


def release_name(connection: Connection, name: str) -> None:
    """A pipeline takes it. Whoever still names it means that one from now on."""
    if (successor := names.current(connection, name)) != name:
        rows.move_history(connection, name, successor, None)
        names.end_alias(connection, name)
        for follower in run_endings.all_followers(connection):
            if follower.definition and name in follower.definition.needs.upstreams:
                follow_upstreams(connection, follower.id, follower.definition.needs.upstreams)


def _tell_followers(
    context: Context, connection: Connection, actor: str, old: str, new: str, now: datetime
) -> None:
    for follower in run_endings.all_followers(connection):
        definition = follower.definition
        upstreams = definition.needs.upstreams if definition else ()
        if definition and old in upstreams and not follower.in_code:  # No file will give it the new name.
            keys = renames.following(definition.written(), {old: new})
            after = replace(follower, definition=TriggerDefinition.model_validate(keys))
            change_trigger(context, connection, actor, follower, after, now)
        elif new in upstreams and old not in upstreams:  # Its file had the new name first.
            run_endings.rename_upstream(connection, follower.id, old, new)
            data_states.make_due(connection, follower.id, now)
            send(connection, context.wakeups.scheduler)


def _partners(
    own: list[Trigger], there: list[Trigger], pipeline: dict[str, str], now: datetime
) -> dict[str, Trigger]:
    """By the name of each of its own triggers, the one under the new name that is the same."""
    by_name = {each.name: each for each in there}
    found = {each.name: by_name.pop(each.name) for each in own if each.definition and each.name in by_name}
    come = {
        name: each.definition for name, each in by_name.items() if each.definition and not each.away_since
    }
    claims = {name: each.renamed_from or pipeline.get(name) for name, each in come.items()}
    gone = [each for each in own if each.in_code and each.name not in found]
    return found | {old: by_name[new] for old, new in renames.same_triggers(gone, come, claims, now).items()}


def _flag_without_entry(context: Context, trigger: Trigger) -> Flag | None:
    if not trigger.in_code:
        return environment_flag(context.environment, trigger.definition)
    return trigger.flag if trigger.flag in REMOVED else Flag.NOT_IN_FILE
