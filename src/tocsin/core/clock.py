"""The time of day, as the database has it, without its jumps."""

import logging
import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from tocsin.rules import words
from tocsin.rules.clock_jumps import TOLERANCE, probation
from tocsin.store.db.database import Connection, Database

log = logging.getLogger(__name__)

_WITH_SLEEP = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)  # On macOS the latter counts sleep.
_LONGEST_SAMPLING = timedelta(seconds=0.1)


class Sample(NamedTuple):
    """This machine's clocks at one moment."""

    wall: datetime
    awake: timedelta
    uptime: timedelta  # Which also counts the time that it slept.


class Reading(NamedTuple):
    now: datetime
    ticks: float  # Monotonic seconds.
    moved: timedelta = timedelta(0)  # The sum of the sleeps and the corrections so far.
    doubted: timedelta | None = None  # How far the source has jumped, while that is not followed.
    corrected_at: float | None = None  # The ticks when a jump was last followed.


def _sample() -> Sample:
    while True:
        awake = timedelta(seconds=time.monotonic())
        sample = Sample(datetime.now(UTC), awake, timedelta(seconds=time.clock_gettime(_WITH_SLEEP)))
        if timedelta(seconds=time.monotonic()) - awake < _LONGEST_SAMPLING:  # Or a pause would seem a jump.
            return sample


class DatabaseClock:
    """Its source is PostgreSQL's clock, or with SQLite this machine's. When that jumps, it counts on by the
    monotonic clock, and follows only if the jump lasts.
    """

    def __init__(self, sample: Callable[[], Sample] = _sample) -> None:
        self._sample = sample
        self._lock = threading.Lock()
        self._last = sample()
        self._now = self._last.wall
        self._boot: datetime | None = None  # When this machine started, by PostgreSQL's clock.
        self._moved = self._corrections = timedelta(0)
        self._held_since = self._last.awake
        self._doubt: tuple[timedelta, timedelta] | None = None  # A jump, and since when it has lasted.
        self._corrected_at: float | None = None

    def __call__(self) -> datetime:
        return self.read().now

    def read(self) -> Reading:
        with self._lock:
            last, sample = self._last, self._sample()
            source = self._boot + sample.uptime if self._boot else sample.wall
            self._last, self._now = sample, self._now + (sample.awake - last.awake)
            slept = min(sample.uptime - last.uptime - (sample.awake - last.awake), source - self._now)
            if slept > TOLERANCE:
                self._now += slept
                self._moved += slept
            if abs(jump := source - self._now) > TOLERANCE:
                self._consider(jump, sample.awake)
            else:
                if self._doubt:
                    log.info("The clock is back, so its jump has changed nothing")
                self._now, self._doubt = source, None
            doubted = self._doubt[0] if self._doubt else None
            return Reading(self._now, sample.awake.total_seconds(), self._moved, doubted, self._corrected_at)

    def read_from(self, database: Database, connection: Connection) -> datetime:
        """What the source says, jumps and all: that is the one time on which all nodes agree."""
        if not database.is_shared:
            return self._sample().wall
        before, exact, after = self._sample(), database.time(connection), self._sample()
        with self._lock:
            # It moves only by what the trip there and back cannot explain, so a right clock stays as it is.
            boot = self._boot or after.wall - after.uptime
            boot = min(max(boot, exact - after.uptime), exact - before.uptime)
            if self._boot is None:
                self._last, self._now = after, boot + after.uptime
            self._boot = boot
        return exact

    def _consider(self, jump: timedelta, awake: timedelta) -> None:
        if self._doubt is None:
            log.warning(describe(jump))
        if self._doubt is None or abs(jump - self._doubt[0]) > TOLERANCE:
            self._doubt = jump, awake
        since = self._doubt[1]
        if awake - since >= probation(jump, since - self._held_since, self._corrections):
            log.warning("Tocsin follows the clock from now on, which moves it %s", _distance(jump))
            self._now += jump
            self._moved += jump
            self._corrections += jump
            self._doubt, self._held_since, self._corrected_at = None, awake, awake.total_seconds()


def read(clock: Callable[[], datetime]) -> Reading:
    """A clock that a test hands in has no jumps: however it moves, that is time passing."""
    if isinstance(clock, DatabaseClock):
        return clock.read()
    return Reading(now := clock(), now.timestamp())


def describe(jump: timedelta) -> str:
    return (
        f"The clock has jumped {_distance(jump)}. Until it comes back or proves to last, Tocsin counts on "
        "from the time before, and retention and alerts wait"
    )


def _distance(jump: timedelta) -> str:
    seconds = round(jump.total_seconds())
    return f"{words.duration(abs(seconds))} {'ahead' if seconds > 0 else 'back'}"
