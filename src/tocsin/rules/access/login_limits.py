"""How often passwords may be guessed."""

from dataclasses import dataclass
from datetime import datetime, timedelta

MAX_REMEMBERED = 10_000


@dataclass(frozen=True)
class Allowance:
    """`burst` attempts at once, and then one more for every `pause` that passes."""

    burst: int
    pause: timedelta


# A name recovers faster than one address can use it up, so one address cannot lock its owner out.
NAME_FROM_ADDRESS = Allowance(5, timedelta(seconds=60))
NAME = Allowance(20, timedelta(seconds=30))
ADDRESS = Allowance(30, timedelta(seconds=5))

Key = tuple[str | None, str | None]


class LoginLimits:
    """An attempt counts from its start, so that many at once gain nothing. A right one is then forgiven."""

    def __init__(self, capacity: int = MAX_REMEMBERED) -> None:
        self._capacity = capacity
        self._clear_at: dict[Key, datetime] = {}  # When each key has its whole burst again.

    def __len__(self) -> int:
        return len(self._clear_at)

    def admit(self, name: str, address: str, now: datetime) -> timedelta | None:
        """Count an attempt, or say how long it must wait. One that is refused does not count."""
        allowances = _allowances(name, address)
        clear_at = {
            key: max(self._clear_at.get(key, now), now) + allowance.pause
            for key, allowance in allowances.items()
        }
        wait = max(clear_at[key] - each.burst * each.pause - now for key, each in allowances.items())
        if wait > timedelta(0):
            return wait
        self._clear_at |= clear_at
        if len(self._clear_at) > self._capacity:
            # Those nearest to being clear go, so a flood of names does not free one that is being guessed.
            by_debt = sorted(self._clear_at.items(), key=lambda item: item[1], reverse=True)
            self._clear_at = dict(by_debt[: self._capacity * 3 // 4])
        return None

    def forgive(self, name: str, address: str) -> None:
        for key, allowance in _allowances(name, address).items():
            if key in self._clear_at:
                self._clear_at[key] -= allowance.pause


def _allowances(name: str, address: str) -> dict[Key, Allowance]:
    return {(name, address): NAME_FROM_ADDRESS, (name, None): NAME, (None, address): ADDRESS}
