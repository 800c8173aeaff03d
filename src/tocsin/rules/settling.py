"""When a project that is being written to may be read. Times are seconds on a monotonic clock."""

from collections.abc import Hashable, Iterable
from typing import Generic, NamedTuple, TypeVar

SECONDS = 1.2  # Longer than an editor, a copy or a checkout pauses for.
RESTLESS_SECONDS = 30  # What keeps changing for this long is no deployment, and holds up nothing else.


Key = TypeVar("Key", bound=Hashable)


class _Streak(NamedTuple):
    first: float
    last: float


class Settling(Generic[Key]):
    """A deployment writes many files, so none is applied until all have been still."""

    def __init__(self) -> None:
        self._streaks: dict[Key, _Streak] = {}
        self._busy_since: float | None = None

    @property
    def moving(self) -> set[Key]:
        return set(self._streaks)

    @property
    def restless(self) -> set[Key]:
        return {key for key, (first, last) in self._streaks.items() if last >= first + RESTLESS_SECONDS}

    def note(self, changed: Iterable[Key], now: float) -> None:
        """Call it at every look."""
        going_on = {key: _Streak(self._streaks.get(key, (now,))[0], now) for key in changed}
        self._streaks = {key: each for key, each in self._streaks.items() if now < each.last + SECONDS}
        self._streaks |= going_on if SECONDS else {}
        if self._still_at() <= now:
            self._busy_since = None
        elif self._busy_since is None:
            self._busy_since = now

    def wait(self, now: float) -> float:
        """How long until all that is not `moving` may be applied."""
        if self._busy_since is None:
            return 0
        return max(0, min(self._still_at(), self._busy_since + RESTLESS_SECONDS) - now)

    def _still_at(self) -> float:
        ends = (self._streaks[key].last + SECONDS for key in self.moving - self.restless)
        return max(ends, default=float("-inf"))
