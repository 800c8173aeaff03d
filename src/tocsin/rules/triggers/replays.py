"""Which part of a table a replay covers, and what that does to the ranges in the ledger."""

from collections.abc import Callable, Sequence
from decimal import Decimal, InvalidOperation
from typing import Any, NamedTuple

from tocsin.model.data_trigger import TableWatch
from tocsin.model.errors import ConflictError, InvalidError
from tocsin.model.ledger import Input, InputState
from tocsin.model.times import parse_time
from tocsin.rules.triggers import ranges, sql_cursor

# Its place among the trigger's changes: before them all, so that no later run takes it along.
START, END = -2, -1
_KNOWN_SHOWN = 5


class Replayed(NamedTuple):
    entry: ranges.Entry
    covered: list[Input]  # The owed ranges that lie wholly within it.


def plan(watch: TableWatch, rows: Sequence[Input], after: str | None, up_to: str | None) -> Replayed:
    """`rows` are the trigger's ranges of that table, oldest first. Without `after`, from the beginning."""
    now = ranges.entry_of(watch, None)
    key = "cursor" if "cursor" in now else "version"
    start_key = f"previous_{key}"
    replaced_at = max((row.id for row in rows if row.details["replaced"] and row.rank > 0), default=0)
    rows = [row for row in rows if row.id >= replaced_at]  # Earlier positions were another table's.
    pending = [row.details for row in rows if row.state is InputState.PENDING]
    frontier = (pending[0] if pending else now)[start_key]
    if frontier is None or watch.was_replaced:
        raise ConflictError(f"no run has had rows of {watch.name} as it is now; its next run gets them all")
    read, order = _positions(watch, rows, key)
    start = None if after is None else read(after, "after")
    end = frontier if up_to is None else read(up_to, "up_to")
    if order(end) > order(frontier):
        raise InvalidError.at(
            "up_to", f"is at most {frontier}: the trigger's next run gets the rows after that"
        )
    if start is not None and order(start) >= order(end):
        raise InvalidError.at("after", f"must be before {end}")

    def begins_within(other: Any) -> bool:
        return start is None or (other is not None and order(other) >= order(start))

    covered = []
    for row in (each for each in rows if each.state in (InputState.RESERVED, InputState.OWED)):
        first, last = row.details[start_key], row.details[key]
        overlaps = (first is None or order(first) < order(end)) and (
            start is None or order(last) > order(start)
        )
        if overlaps and row.state is InputState.RESERVED:
            raise ConflictError(f"run {row.run_id} is working on some of those rows; wait for it")
        if overlaps and begins_within(first) and order(last) <= order(end):
            covered.append(row)
    entry = now | {"previous_version": None, "replaced": False, start_key: start, key: end}
    return Replayed(entry, covered)


def _positions(
    watch: TableWatch, rows: Sequence[Input], key: str
) -> tuple[Callable[[str, str], Any], Callable[[Any], Any]]:
    """How to read one that a person has written, and how to order them."""
    if key == "cursor":
        kind = (watch.cursor or {})["kind"]
        return (
            lambda text, field: _cursor(kind, text, field),
            lambda value: sql_cursor.order_of(sql_cursor.Reading(kind, value)),
        )
    if watch.source.startswith("delta:"):
        return _version, int
    # A snapshot's id says nothing of its age, so only those at which a range began or ended will do.
    places: dict[Any, int] = {watch.previous_version: watch.changes}
    for row in (each for each in rows if each.rank > 0):
        places |= {row.details["previous_version"]: ranges.start_of(row), row.details["version"]: row.rank}

    def known(text: str, field: str) -> int:
        if (version := _version(text, field)) not in places:
            latest = sorted(filter(None, places), key=places.__getitem__)[-_KNOWN_SHOWN:]
            raise InvalidError.at(
                field,
                f"no range began or ended at {version}; the latest did at {', '.join(map(str, latest))}",
            )
        return version

    return known, lambda value: places.get(value, 0)


def _version(text: str, field: str) -> int:
    if not (text.isascii() and text.isdecimal() and len(text) < 20):
        raise InvalidError.at(field, f"{text!r:.80} is not a version of the table, which is a whole number")
    return int(text)


def _cursor(kind: str, text: str, field: str) -> Any:
    """In the form in which the table's own readings are given to runs."""
    try:
        if kind == "number":
            return sql_cursor.reading_of(int(text) if text.lstrip("-").isdecimal() else Decimal(text)).value
        return sql_cursor.reading_of(parse_time(text) if kind == "time" else text).value
    except (ValueError, InvalidOperation):
        raise InvalidError.at(field, f"{text!r:.80} is not a {kind}, as the table's cursor is") from None
