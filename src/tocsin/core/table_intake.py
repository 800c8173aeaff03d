"""Storing what a poll of a table found as ranges in the ledger, and keeping positions across edits."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from datetime import datetime, timedelta

from tocsin.core import ledger_entries
from tocsin.core.context import Context
from tocsin.core.crediting import Credits
from tocsin.core.recording import record
from tocsin.model.data_trigger import TableWatch
from tocsin.model.ledger import Feed, Input, InputKind
from tocsin.model.observations import TablePoll
from tocsin.model.trigger import Decision, Outcome, Trigger
from tocsin.rules.triggers import ranges, timers
from tocsin.store.db.database import Connection
from tocsin.store.inputs import ledger, table_ranges
from tocsin.store.triggers import data_states, triggers

_LONGEST_RANGE = timedelta(minutes=15)


def store_poll(
    context: Context, connection: Connection, watch: TableWatch, poll: TablePoll, now: datetime
) -> None:
    """`watch` is as it was read before the poll. If it has moved since, the poll is of no use."""
    trigger, state = triggers.get(connection, watch.trigger_id), data_states.get(connection, watch.trigger_id)
    moved = ranges.after_poll(watch, poll)
    if not (trigger and trigger.definition and state and table_ranges.move(connection, watch, moved)):
        return
    last, entry = table_ranges.pending_up_to(connection, watch), ranges.entry_of(moved, poll.changed_at)
    ended = ranges.recorded(moved)
    longer = last and replace(last, rank=ended.changes, details=ranges.joined(last.details, entry))
    if (
        poll.changed_at is None
    ):  # A pending range still reaches to the newest version: older ones get vacuumed.
        if longer and poll.version is not None and table_ranges.extend(connection, longer):
            table_ranges.move(connection, moved, ended)
        return
    judge = Credits(connection, trigger, state, now)
    at = judge.arrival(poll.changed_at)
    may_be_older = state.awaits_first_look and "cursor" in entry  # A cursor query cannot say when.
    credit = judge.of_change(Feed(InputKind.RANGE, watch.source), at, may_be_older)
    if longer and longer.slot and credit.slot and credit.slot < longer.slot:  # Rows go to runs in order.
        credit = longer.credit
    # A range stands for when it began. So one is ended by another slot, and without slots by time.
    is_same_slot = longer is not None and (longer.slot, longer.is_late) == (credit.slot, credit.is_late)
    is_same_slot &= bool(credit.slot) or (longer is not None and at - longer.arrived_at < _LONGEST_RANGE)
    if not (longer and is_same_slot and table_ranges.extend(connection, replace(longer, **credit._asdict()))):
        new = Input(
            kind=InputKind.RANGE,
            pipeline=trigger.pipeline,
            trigger_id=trigger.id,
            source=watch.source,
            item=str(watch.changes),
            arrived_at=at,
            rank=ended.changes,
            details=entry,
            **credit._asdict(),
        )
        ledger.add(connection, new)
    table_ranges.move(connection, moved, ended)
    data_states.save(connection, timers.changed(state, now))
    if note := ranges.gap_in_words(watch, poll):
        record(context, connection, trigger, Decision(Outcome.WAITING, note), now)


def point_at(
    context: Context,
    connection: Connection,
    trigger: Trigger,
    wanted: Mapping[str, TableWatch],
    absent: Collection[str],
    now: datetime,
) -> list[TableWatch]:
    """Watch these tables, by source, and keep those that the `absent` names led to, which it returns."""
    earlier = {each.source: each for each in table_ranges.watches_of(connection, trigger.id)}
    left = {each.name: each for each in earlier.values() if each.source not in wanted}
    for source, watch in wanted.items():
        if known := earlier.get(source):
            if (known.name, known.via) != (watch.name, watch.via):
                table_ranges.watch(connection, watch)
            continue
        watch = replace(watch, changes=table_ranges.last_change(connection, trigger.id, source) + 1)
        if (old := left.pop(watch.name, None)) and old.cursor:
            watch, note = ranges.repointed(old, watch)
            table_ranges.rename_source(connection, trigger.id, old.source, source)
            record(context, connection, trigger, Decision(Outcome.WAITING, note), now)
        table_ranges.watch(connection, watch)
    kept = [each for each in left.values() if set(absent).intersection(each.via)]
    sources = {*wanted, *(each.source for each in kept)}
    if earlier.keys() - sources:
        table_ranges.drop_watches(connection, trigger.id, sources)
        ledger_entries.drop_unwatched(context, connection, trigger, InputKind.RANGE, sources, now)
    return kept
