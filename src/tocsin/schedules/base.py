"""What every schedule can answer."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from datetime import datetime, tzinfo

from tocsin.schedules.timeline import HOUR, MINUTE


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

    def time_of_day(self, slot: datetime, zone: tzinfo) -> int:
        """The seconds past midnight that a slot is meant for, even if the clock skipped them that day."""
        local = slot.astimezone(zone)
        return local.hour * HOUR + local.minute * MINUTE + local.second

    def slots_after(self, moment: datetime) -> Iterator[datetime]:
        """Every slot later than `moment`, in order. Usually endless."""
        slot = self.next_after(moment)
        while slot is not None:
            yield slot
            slot = self.next_after(slot)
