"""Where a zone's clocks change.

Clocks going forward leave a *gap* of wall times that never happen. Clocks going back make a
*fold*: wall times that happen on a first pass and again on a second.
"""

from bisect import bisect_left
from datetime import tzinfo
from enum import Enum, auto
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from tocsin.schedules.timeline import DAY, SECOND, moment_at

_PAGE = 32 * DAY
# No change moves the clock by more than a day, so one further off than this cannot touch a page.
_MARGIN = 2 * DAY


class Pass(Enum):
    ONLY = auto()
    FIRST = auto()
    SECOND = auto()


class Span(NamedTuple):
    """The instants from `first` to `last`, over which the clock runs evenly."""

    first: int
    last: int
    offset: int
    fold_pass: Pass
    gap_before: int  # seconds that the clock skipped on reaching `first`


class _Change(NamedTuple):
    at: int
    shift: int  # negative when the clock goes back


def span_at(zone: tzinfo, instant: int) -> Span:
    for span in _page(zone, instant // _PAGE):
        if instant <= span.last:
            break
    return span


def offset_at(zone: tzinfo, instant: int) -> int:
    return (moment_at(instant).astimezone(zone).utcoffset() or 0 * SECOND) // SECOND


def first_instant_reaching(zone: tzinfo, wall: int) -> int:
    """When the clock first shows `wall`, or jumps past it."""
    span = span_at(zone, wall - DAY)
    while span.last + span.offset < wall:
        span = span_at(zone, span.last + 1)
    return max(span.first, wall - span.offset)


@lru_cache(maxsize=4096)
def _page(zone: tzinfo, number: int) -> tuple[Span, ...]:
    start, end = number * _PAGE, (number + 1) * _PAGE
    changes = _changes(zone, start - _MARGIN, end + _MARGIN)
    cuts = {start, end}
    for at, shift in changes:
        cuts.update((at + shift, at, at - shift) if shift < 0 else (at,))
    edges = sorted(cut for cut in cuts if start <= cut <= end)
    return tuple(_span(zone, first, following - 1, changes) for first, following in pairwise(edges))


def _span(zone: tzinfo, first: int, last: int, changes: list[_Change]) -> Span:
    fold_pass, gap_before = Pass.ONLY, 0
    for at, shift in changes:
        if at + shift <= first < at - shift:
            fold_pass = Pass.FIRST if first < at else Pass.SECOND
        elif at == first:
            gap_before = shift
    return Span(first, last, offset_at(zone, first), fold_pass, gap_before)


def _changes(zone: tzinfo, start: int, end: int) -> list[_Change]:
    # zoneinfo does not list its transitions. None comes within a day of another, so daily samples find all.
    samples = [(instant, offset_at(zone, instant)) for instant in range(start, end + 1, DAY)]
    return [
        _Change(_change_after(zone, instant, before), after - before)
        for (instant, before), (_, after) in pairwise(samples)
        if before != after
    ]


def _change_after(zone: tzinfo, instant: int, offset: int) -> int:
    day = range(instant, instant + DAY + 1)
    return day[bisect_left(day, True, key=lambda probe: offset_at(zone, probe) != offset)]
