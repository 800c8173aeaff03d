"""What every schedule can answer."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from datetime import datetime


class Schedule(ABC):
    """A set of instants, its slots. Arguments are zone-aware, in any zone; results are in UTC."""

    @abstractmethod
    def next_after(self, moment: datetime) -> datetime | None:
        """The first slot strictly later than `moment`, if there is one."""

    @abstractmethod
    def last_before(self, moment: datetime) -> datetime | None:
        """The last slot strictly earlier than `moment`, if there is one."""

    @abstractmethod
    def count_between(self, after: datetime, until: datetime) -> int:
        """How many slots lie in `(after, until]`, without visiting each."""

    @abstractmethod
    def describe(self) -> str:
        """The schedule in plain English."""

    def slots_after(self, moment: datetime) -> Iterator[datetime]:
        """Every slot later than `moment`, in order. Usually endless."""
        slot = self.next_after(moment)
        while slot is not None:
            yield slot
            slot = self.next_after(slot)
