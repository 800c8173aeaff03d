"""Making one of two triggers: a rename is declared after the new name has begun a life of its own.

What fell between the old one's going and the new one's coming is still processed, and nothing that either
has processed is processed again.
"""

from dataclasses import replace
from datetime import datetime

from tocsin.core.context import Context
from tocsin.core.enqueue import enqueue
from tocsin.core.recording import record
from tocsin.core.trigger_changes import change_trigger, delete_trigger, lead_of, require_trigger
from tocsin.model.access import digest_of
from tocsin.model.data_trigger import DataState, TableWatch
from tocsin.model.ledger import ENDS_APART, Input, InputKind, InputState
from tocsin.model.trigger import CatchUp, Decision, Outcome, Trigger
from tocsin.rules.runs.new import Admit, order_for_slot
from tocsin.rules.runs.variables import mismatch
from tocsin.rules.triggers import ranges
from tocsin.rules.triggers.schedule import Slot
from tocsin.rules.triggers.state import planned, redefined, undecided
from tocsin.rules.triggers.timers import earliest
from tocsin.rules.triggers.timetable import is_recurring, timetable_of, timing_of
from tocsin.store import imports, pipelines, project_state
from tocsin.store.db.database import Connection
from tocsin.store.inputs import table_ranges
from tocsin.store.renames import overlaps, rows
from tocsin.store.triggers import data_states, triggers

_IN_BETWEEN = "it fell between the old name's last slot and the new name's first"


def merge_triggers(
    context: Context, connection: Connection, actor: str, old: Trigger, new: Trigger, now: datetime
) -> Trigger:
    """The old one's id and URL, with the new one's name and definition. The new one's URL goes on working."""
    if new.definition is None or (new.away_since and new.id < old.id):  # It only stands in the name's way.
        delete_trigger(context, connection, actor, new, now)
        after = replace(old, pipeline=new.pipeline, name=new.name)
        return change_trigger(context, connection, actor, old, after, now)
    triggers.delete(connection, new.id, now)
    triggers.raise_version(connection, old.id, new.version)
    old = triggers.get(connection, old.id) or old
    gap, before = None, old
    if new.cursor and _has_decided_slots(new) and old.cursor and old.cursor < new.cursor:
        gap, before = _slots_between(old, new), replace(old, cursor=new.cursor)
    after = redefined(before, new.definition)
    after = replace(
        after,
        pipeline=new.pipeline,
        name=new.name,
        in_code=new.in_code,
        error=new.error,
        flag=new.flag,
        enabled=after.enabled and new.enabled,
        pause=old.pause or new.pause,
        spent=after.spent or new.spent,
    )
    if new.file_token_digest not in (None, old.file_token_digest):
        after = replace(after, token=new.token, file_token_digest=new.file_token_digest)
    state = data_states.get(connection, new.id)
    merged = change_trigger(
        context, connection, actor, before, planned(after, lead_of(connection, after)), now
    )
    overlaps.drop_shared(connection, old.id, new)
    for watch in table_ranges.watches_of(connection, new.id):
        _merge_position(connection, old, new, watch, now)
    rows.move_trigger(connection, new.id, old.id, new.pipeline)
    data_states.forget(connection, new.id)
    if state and (own := data_states.get(connection, old.id)):
        data_states.save(connection, _merged_state(own, state))
    _keep_url(connection, new, merged)
    if gap:
        _settle(context, connection, old, merged, gap, now)
    return require_trigger(connection, old.id)


def _has_decided_slots(trigger: Trigger) -> bool:
    if not (trigger.definition and is_recurring(trigger.definition) and trigger.first_enabled_at):
        return False
    return bool(
        trigger.cursor and timetable_of(trigger).count_between(trigger.first_enabled_at, trigger.cursor)
    )


def _slots_between(old: Trigger, new: Trigger) -> Decision | None:
    began = new.first_enabled_at
    if not (old.enabled and old.definition and is_recurring(old.definition) and old.cursor and began):
        return None
    return undecided(old, max(old.cursor, began), Outcome.MISSED, _IN_BETWEEN)


def _settle(
    context: Context, connection: Connection, old: Trigger, trigger: Trigger, gap: Decision, now: datetime
) -> None:
    """Moving the cursor back would decide the new one's slots a second time."""
    definition = trigger.definition
    assert definition is not None
    catches_up = definition.settings.catch_up is CatchUp.ALL and not definition.timers
    obstacle = mismatch(pipelines.last_good(connection, trigger.pipeline), definition)
    may_run = trigger.active and not (obstacle or project_state.hold_reason(connection))
    fits = (
        timing_of(definition) == timing_of(old.definition) and gap.count <= context.settings.max_queued_runs
    )
    if not (catches_up and may_run and fits):
        record(context, connection, trigger, gap, now)
        return
    at, slots = gap.first_slot, timetable_of(trigger)
    while at and gap.last_slot and at <= gap.last_slot:
        slot = Slot(at, "late: catch_up is all", is_punctual=False)
        order = replace(order_for_slot(trigger, slot), admit=Admit.ALWAYS)
        run, is_new = enqueue(context, connection, trigger.pipeline, order, now)
        if is_new:
            record(
                context, connection, trigger, Decision(Outcome.FIRED, slot.reason, at, at, run_id=run.id), now
            )
        at = slots.next_after(at)


def _merge_position(
    connection: Connection, old: Trigger, new: Trigger, watch: TableWatch, now: datetime
) -> None:
    earlier = {each.source: each for each in table_ranges.watches_of(connection, old.id)}
    own, its_ranges = earlier.get(watch.source), overlaps.ranges_of(connection, new.id, watch.source)
    has_gap = own is not None and own.cursor is not None and (old.away_since or now) <= new.created_at
    is_all_pending = watch.changes <= 1 or any(
        each.state is InputState.PENDING and ranges.start_of(each) <= 1 for each in its_ranges
    )
    if has_gap and is_all_pending:  # The next poll finds it all, from the old position.
        overlaps.replace_all(connection, its_ranges, [])
        return
    # Its ranges are numbered on from the old one's, with no two adjoining across the seam.
    last = max(own.changes if own else 0, table_ranges.last_change(connection, old.id, watch.source))
    shift = last + 1
    moved = [
        replace(each, trigger_id=old.id, item=str(ranges.start_of(each) + shift), rank=each.rank + shift)
        for each in its_ranges
    ]
    start = its_ranges[0].details if its_ranges else ranges.entry_of(watch, None)
    if own and has_gap and (entry := ranges.up_to(own, start)):
        between = Input(
            kind=InputKind.RANGE,
            pipeline=new.pipeline,
            trigger_id=old.id,
            source=watch.source,
            item=str(last),
            rank=last + 1,
            arrived_at=new.created_at,
            meets=ENDS_APART,
            details=entry,
        )
        moved.insert(0, between)
    overlaps.replace_all(connection, its_ranges, moved)
    table_ranges.drop_watches(connection, old.id, earlier.keys() - {watch.source})
    table_ranges.watch(connection, replace(watch, trigger_id=old.id, changes=watch.changes + shift))


def _merged_state(old: DataState, new: DataState) -> DataState:
    return replace(
        new,
        trigger_id=old.trigger_id,
        since=min(old.since, new.since),
        first_change_at=earliest(old.first_change_at, new.first_change_at),
        last_change_at=new.last_change_at or old.last_change_at,
        last_run_ended_at=new.last_run_ended_at or old.last_run_ended_at,
        awaits_first_look=True,
    )


def _keep_url(connection: Connection, new: Trigger, merged: Trigger) -> None:
    """Someone may have been given it meanwhile. Rotating the token ends both."""
    was, now_is = digest_of(new.token), digest_of(merged.token)
    for alias in imports.all_aliases(connection):
        if (alias.trigger_id, alias.own_token_digest) == (merged.id, was):
            imports.save_alias(connection, replace(alias, own_token_digest=now_is))
    alias = imports.Alias(
        source_key=f"trigger {new.id}",
        trigger_id=merged.id,
        number=new.id,
        token_digest=was,
        own_token_digest=now_is,
        revision="",
    )
    imports.save_alias(connection, alias)
