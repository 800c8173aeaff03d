"""A trigger's position in a table, and the ranges between two positions.

A range's `details` are its entry in a run's event. Ranges are numbered by the changes that were seen, since a
table's own versions start afresh when it is replaced.
"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from functools import reduce
from typing import Any

from tocsin.model.data_trigger import TableWatch
from tocsin.model.ledger import Input
from tocsin.model.observations import TablePoll

Entry = dict[str, Any]
_STARTS = ("previous_version", "previous_cursor")


def after_poll(watch: TableWatch, poll: TablePoll) -> TableWatch:
    previous = watch.previous_version
    if poll.was_replaced:
        previous = None
    elif watch.cursor is None and not watch.was_replaced:
        previous = poll.version_before if poll.changed_at else poll.version
    cursor = poll.cursor
    if watch.was_replaced and "cursor" in cursor:
        cursor = cursor | {"previous_cursor": None}
    return replace(
        watch,
        cursor=cursor,
        version=poll.version,
        previous_version=previous,
        was_replaced=watch.was_replaced or poll.was_replaced,
        has_existed=watch.has_existed or poll.version is not None,
    )


def entry_of(watch: TableWatch, committed_at: datetime | None) -> Entry:
    """From the end of the last range to where the table is now."""
    return {
        "name": watch.name,
        "version": watch.version,
        "previous_version": watch.previous_version,
        "committed_at": committed_at and committed_at.isoformat(),
        "replaced": watch.was_replaced,
        "via": watch.via,
    } | {key: value for key, value in (watch.cursor or {}).items() if key in ("previous_cursor", "cursor")}


def up_to(watch: TableWatch, later: Entry) -> Entry | None:
    """From that position to where a later range begins. None if nothing lies between them."""
    entry = entry_of(watch, None)
    key, start = ("cursor", "previous_cursor") if "cursor" in entry else ("version", "previous_version")
    if later.get(start) in (None, entry[key]):
        return None
    return entry | {key: later[start]}


def recorded(watch: TableWatch) -> TableWatch:
    """Once that range is in the ledger."""
    cursor = watch.cursor
    if cursor and "cursor" in cursor:  # A cursor query's.
        cursor = cursor | {"previous_cursor": cursor["cursor"]}
    return replace(
        watch, cursor=cursor, previous_version=watch.version, was_replaced=False, changes=watch.changes + 1
    )


def joined(earlier: Entry, later: Entry) -> Entry:
    whole = later | {"committed_at": later["committed_at"] or earlier["committed_at"]}
    if later["replaced"]:
        return whole
    return (
        whole | {key: earlier.get(key) for key in _STARTS if key in later} | {"replaced": earlier["replaced"]}
    )


def whole_of(ranges: Sequence[Input]) -> Entry:
    return reduce(joined, (each.details for each in sorted(ranges, key=lambda each: each.rank)))


def start_of(range_: Input) -> int:
    return int(range_.item)


def taken_along(owed: Sequence[Input], start: int) -> list[Input]:
    """Of the ranges of which nothing was processed, those that lead up to `start` with no gap. Oldest first.

    Beyond a gap lie rows that another run holds.
    """
    by_end, chain = {each.rank: each for each in owed}, []
    while found := by_end.get(start):
        chain.append(found)
        start = start_of(found)
    return chain[::-1]


def repointed(old: TableWatch, new: TableWatch) -> tuple[TableWatch, str]:
    """When the catalog's entry of a table has been edited. With what to put on record.

    The next poll compares the old position with what it finds, and takes the table for replaced if that
    does not fit. A position in another format cannot even be compared.
    """
    edited = f"the catalog's entry for {new.name} was edited"
    if _format_of(old) != _format_of(new):
        new = replace(new, changes=max(old.changes, new.changes), was_replaced=True)
        return new, f"{edited}, and its format is another; its next change counts as a replacement"
    position = (old.cursor or {}).get("cursor")
    place = f"version {old.version}" if position is None else f"cursor {position}"
    return replace(old, source=new.source, via=new.via), f"{edited}; it goes on from {place}"


def gap_in_words(watch: TableWatch, poll: TablePoll) -> str | None:
    if not (poll.was_replaced and (position := (watch.cursor or {}).get("cursor")) is not None):
        return None
    return (
        f"the cursor of {watch.name} went from {position} to {poll.cursor['cursor']}, which does not follow "
        "on; the next run gets no previous_cursor, since any row may be new"
    )


def _format_of(watch: TableWatch) -> str:
    return watch.source.partition(":")[0]
