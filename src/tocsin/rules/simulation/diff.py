"""What two simulations of one span do differently."""

from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import datetime
from heapq import merge
from itertools import groupby
from operator import itemgetter
from typing import Literal, NamedTuple

from tocsin.model.simulation import Happening, Start


class Difference(NamedTuple):
    pipeline: str
    trigger: str | None
    at: datetime
    change: Literal["added", "removed"]


def differences(before: Iterable[Happening], after: Iterable[Happening]) -> Iterator[Difference]:
    """In order of time. A start that moves is one removed and one added."""
    both = merge(_counting(before, -1), _counting(after, +1), key=itemgetter(0))
    for at, together in groupby(both, key=itemgetter(0)):
        balance: Counter[tuple[str, str | None]] = Counter()
        for _, source, count in together:
            balance[source] += count
        for (pipeline, trigger), count in balance.items():
            yield from [Difference(pipeline, trigger, at, "added" if count > 0 else "removed")] * abs(count)


def _counting(
    happenings: Iterable[Happening], count: int
) -> Iterator[tuple[datetime, tuple[str, str | None], int]]:
    return ((each.at, (each.pipeline, each.trigger), count) for each in happenings if isinstance(each, Start))
