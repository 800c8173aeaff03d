"""What blocks wait for. The dispatcher asks again in each round, and never says when a run has gone."""

from collections.abc import Iterator
from typing import Generic, TypeVar

ROUND_SECONDS = 1.0
_ROUNDS_UNASKED = 2  # Rounds, not time: a dispatcher that is held up withdraws nothing.

Wanted = TypeVar("Wanted")


class Demand(Generic[Wanted]):
    """In the order of first asking."""

    def __init__(self) -> None:
        self._unasked: dict[Wanted, int] = {}

    def __iter__(self) -> Iterator[Wanted]:
        return iter(self._unasked)

    def __bool__(self) -> bool:
        return bool(self._unasked)

    def ask(self, wanted: Wanted) -> None:
        self._unasked[wanted] = 0

    def drop(self, wanted: Wanted) -> bool:
        return self._unasked.pop(wanted, None) is not None

    def next_round(self) -> list[Wanted]:
        """Returns what nobody wants any more."""
        lapsed = [wanted for wanted, rounds in self._unasked.items() if rounds >= _ROUNDS_UNASKED]
        self._unasked = {key: rounds + 1 for key, rounds in self._unasked.items() if key not in lapsed}
        return lapsed
