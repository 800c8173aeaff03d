"""Keeping what a trigger has stored of its sources in step with its definition."""

from dataclasses import replace
from datetime import datetime

from tocsin.model.conditions import NO_NEEDS
from tocsin.model.data_trigger import DataState
from tocsin.model.trigger import Trigger
from tocsin.services.node import Node
from tocsin.store import data_states, pending_files, run_endings
from tocsin.store.database import Connection


def follow_watches(
    node: Node, connection: Connection, before: Trigger, after: Trigger | None, now: datetime
) -> None:
    """Note when a trigger began to watch what it watches: that is its baseline."""
    old, new = (each.definition.needs if each and each.definition else NO_NEEDS for each in (before, after))
    if not (old.leaves or new.leaves):
        return
    trigger_id = (after or before).id
    node.wakeups.rewatch(connection)
    if old.upstreams != new.upstreams:
        run_endings.follow(connection, trigger_id, new.upstreams)
    if not (after and new.leaves):
        data_states.forget(connection, trigger_id)
        return
    if old.files and not new.files:
        data_states.forget_files(connection, trigger_id)
    if old.tables and not new.tables:
        data_states.drop_table_watches(connection, trigger_id, ())
    state = data_states.get(connection, trigger_id) or DataState(trigger_id=trigger_id, since=now)
    if (old.urls, old.tables) != (new.urls, new.tables):
        state = replace(state, since=now)
    if after.active and not before.active:  # A pause is not a silence.
        state = replace(state, heard_at=now, is_silent=False)
    data_states.save(connection, state)
    awaited = {(need.key, need.wanted.marker is not None) for need in new.files}
    for need in old.files:
        has_successor = (need.key, True) in awaited or (len(new.files) == 1 and new.files[0].wanted.marker)
        if need.wanted.marker and not has_successor:
            pending_files.release(connection, trigger_id, key=old.key_of(need))
