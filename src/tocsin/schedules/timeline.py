"""Time as integers, which cannot overflow and are quick to compare.

An *instant* is whole seconds since the year 1 began in UTC. A *wall* time is the same count read
off a zone's clock: the instant plus the zone's offset.
"""

from datetime import UTC, datetime, timedelta

MINUTE = 60
HOUR = 60 * MINUTE
DAY = 24 * HOUR
SECOND = timedelta(seconds=1)
TICK = timedelta(microseconds=1)
EPOCH = datetime(1, 1, 1, tzinfo=UTC)

# Slots stay a year clear of datetime's limits, so that any zone can show any slot.
FIRST_YEAR = 2
LAST_YEAR = 9998

# Dates and weekdays repeat exactly after this long, so a search that finds nothing can stop.
CALENDAR_CYCLE_YEARS = 400


def since_epoch(moment: datetime) -> timedelta:
    if moment.utcoffset() is None:
        raise ValueError(f"{moment.isoformat()} has no time zone; pass a zone-aware datetime")
    return moment - EPOCH


def instant_of(moment: datetime) -> int:
    """The moment, rounded down to a whole second."""
    elapsed = since_epoch(moment)
    return elapsed.days * DAY + elapsed.seconds


def instant_before(moment: datetime) -> int:
    """The last whole second strictly earlier than the moment."""
    return -(-since_epoch(moment) // SECOND) - 1


def moment_at(instant: int) -> datetime:
    return EPOCH + timedelta(0, instant)


FIRST_INSTANT = instant_of(datetime(FIRST_YEAR, 1, 1, tzinfo=UTC))
LAST_INSTANT = instant_of(datetime(LAST_YEAR + 1, 1, 1, tzinfo=UTC)) - 1
