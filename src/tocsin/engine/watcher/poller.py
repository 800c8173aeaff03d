"""When each watched source is looked at. Every look has its own thread, so a hung one delays no other."""

import heapq
import itertools
import logging
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Protocol

from tocsin.core.context import Context
from tocsin.model.errors import UnavailableError
from tocsin.model.observations import WatchError
from tocsin.model.trigger import Trigger
from tocsin.rules import words
from tocsin.rules.triggers.poll_interval import look_interval
from tocsin.runner import masking

log = logging.getLogger(__name__)

Spawn = Callable[[Callable[[], None]], None]

_LOOKS_AT_ONCE = 8
# A look that takes longer than this gives up its place, so hung ones can never take them all.
_PLACE_KEPT_FOR = timedelta(seconds=0.5)
_RETRY_AFTER_OUTAGE = timedelta(seconds=1)


@dataclass
class Report:
    """Filled in as a look goes, so that what it stored counts even if it then fails."""

    progress: Callable[[], None]
    changed: set[int] = field(default_factory=set)  # Triggers that have something new to consider.
    has_events: bool = False  # Whether changes will wake it, so that looks are only a safety net.
    recheck_at: datetime | None = None
    error: str | None = None
    was_cut_short: bool = False  # By our own database, which says nothing about the source.


class Source(Protocol):
    """A location or a table."""

    name: str

    def look(self, watchers: Mapping[int, Trigger], now: datetime, full: bool, report: Report) -> None:
        """Blocks. Stores what it finds, and raises WatchError if it cannot see."""

    def close(self) -> None: ...


@dataclass(eq=False)
class WatchedSource:
    key: str
    source: Source
    watchers: dict[int, Trigger] = field(default_factory=dict)
    new_watchers: set[int] = field(default_factory=set)  # Those that no look has covered yet.
    error: str | None = None
    is_woken: bool = False
    full_at: datetime | None = None  # None: at once.
    recheck_at: datetime | None = None
    due_at: datetime | None = None
    took: timedelta = timedelta(0)


@dataclass
class _Look:
    started_at: datetime
    heard_at: datetime
    is_full: bool
    watchers: dict[int, Trigger]
    covers: set[int]
    is_overdue: bool = False


class Poller:
    """Only `wake` may be called from other threads."""

    def __init__(self, context: Context, spawn: Spawn) -> None:
        self._context = context
        self._spawn = spawn
        self._by_key: dict[str, WatchedSource] = {}
        self._looks: dict[WatchedSource, _Look] = {}
        self._due: list[tuple[datetime, int, WatchedSource]] = []
        self._ties = itertools.count()
        self._woken: deque[str] = deque()
        self._ended: deque[tuple[WatchedSource, Report]] = deque()
        self._polled: set[WatchedSource] = set()
        self._is_closed = False

    def join(self, key: str, trigger: Trigger, make: Callable[[], Source], now: datetime) -> WatchedSource:
        if (lookout := self._by_key.get(key)) is None:
            lookout = self._by_key[key] = WatchedSource(key, make())
        lookout.watchers[trigger.id] = trigger
        lookout.new_watchers.add(trigger.id)
        lookout.full_at = None
        self._plan(lookout, now)
        return lookout

    def leave(self, lookout: WatchedSource, trigger_id: int) -> None:
        del lookout.watchers[trigger_id]
        lookout.new_watchers.discard(trigger_id)
        if lookout not in self._looks:
            self._retire_if_unwatched(lookout)

    def wake(self, key: str) -> None:
        if (lookout := self._by_key.get(key)) and not lookout.is_woken:
            lookout.is_woken = True
            self._woken.append(key)
            self._context.wakeups.watcher.set()

    def take_news(self, now: datetime) -> Iterator[tuple[set[int], set[int]]]:
        """For each look that ended or is overdue: whose standing may have changed, and who has new data."""
        while self._ended:
            yield self._conclude(*self._ended.popleft(), now)
        for lookout, look in self._looks.items():
            # A trigger that joins a hung look is told so at once.
            if lookout.new_watchers if look.is_overdue else now >= look.heard_at + self._timeout:
                look.is_overdue = True
                seconds = self._timeout.total_seconds()
                lookout.error = f"{lookout.source.name} gave no answer for {words.duration(seconds)}"
                lookout.new_watchers.clear()
                yield set(lookout.watchers), set()

    def start_due(self, now: datetime) -> datetime | None:
        """Returns when there is something to do next."""
        while self._woken:
            if lookout := self._by_key.get(self._woken.popleft()):
                self._plan(lookout, now)
        places = [look.started_at + _PLACE_KEPT_FOR for look in self._looks.values()]
        places = [until for until in places if until > now]
        while self._due and self._due[0][0] <= now and len(places) < _LOOKS_AT_ONCE:
            due_at, _, lookout = heapq.heappop(self._due)
            if due_at == lookout.due_at:
                self._start(lookout, now)
                places.append(now + _PLACE_KEPT_FOR)
        times = [look.heard_at + self._timeout for look in self._looks.values() if not look.is_overdue]
        if self._due:
            times.append(
                self._due[0][0] if len(places) < _LOOKS_AT_ONCE else max(self._due[0][0], min(places))
            )
        return min(times, default=None)

    def close(self) -> None:
        self._is_closed = True
        for lookout in self._by_key.values():
            if lookout not in self._looks:
                lookout.source.close()

    def _plan(self, lookout: WatchedSource, now: datetime) -> None:
        if lookout in self._looks:
            return  # It is planned again when that look ends.
        full_at = lookout.full_at or now
        due_at = now if lookout.is_woken else min(full_at, lookout.recheck_at or full_at)
        if due_at != lookout.due_at:
            lookout.due_at = due_at
            heapq.heappush(self._due, (due_at, next(self._ties), lookout))
        if len(self._due) > 4 * len(self._by_key) + 100:  # Every event leaves an outdated entry behind.
            self._due = sorted(entry for entry in self._due if entry[0] == entry[2].due_at)

    def _start(self, lookout: WatchedSource, now: datetime) -> None:
        is_full = lookout.full_at is None or lookout.full_at <= now
        look = self._looks[lookout] = _Look(
            now, now, is_full, dict(lookout.watchers), set(lookout.new_watchers)
        )
        lookout.is_woken, lookout.due_at, lookout.recheck_at = False, None, None

        def heard() -> None:
            look.heard_at = self._context.clock()

        def run() -> None:
            report = Report(progress=heard)
            try:
                lookout.source.look(look.watchers, now, is_full, report)
            except WatchError as error:
                report.error = masking.known.text(str(error))
            except UnavailableError:
                report.was_cut_short = True
            except Exception as error:
                if self._is_closed:
                    return  # So is the database. The next start looks again.
                log.exception("Looking at %s failed", lookout.source.name)
                report.error = (
                    f"{lookout.source.name} cannot be read ({type(error).__name__}); see the server's log"
                )
            self._ended.append((lookout, report))
            self._context.wakeups.watcher.set()

        self._spawn(run)

    def _conclude(self, lookout: WatchedSource, report: Report, now: datetime) -> tuple[set[int], set[int]]:
        look, earlier_error = self._looks.pop(lookout), lookout.error
        if self._retire_if_unwatched(lookout):
            return set(), report.changed
        if report.was_cut_short:
            lookout.new_watchers.update(lookout.watchers)  # A commit that seemed to fail may have been made.
            lookout.full_at = now + _RETRY_AFTER_OUTAGE
            self._plan(lookout, now)
            return set(), report.changed
        # A partial look saw too little to say that a fault is over.
        lookout.error = report.error or (None if look.is_full else earlier_error)
        lookout.recheck_at = report.recheck_at
        covered = lookout.new_watchers & look.covers
        lookout.new_watchers -= covered
        if look.is_full or lookout.error:
            if look.is_full and not (look.is_overdue or lookout.error):
                lookout.took = now - look.started_at
            has_events = report.has_events and not lookout.error
            (self._polled.discard if has_events else self._polled.add)(lookout)
            asked = [each.definition.timers for each in lookout.watchers.values() if each.definition]
            interval = look_interval(
                self._context.settings.watch, asked, has_events, lookout.took, len(self._polled)
            )
            lookout.full_at = now + interval if look.is_full else min(lookout.full_at or now, now + interval)
        if lookout.watchers.keys() - look.watchers.keys() or lookout.new_watchers:
            lookout.full_at = None
        self._plan(lookout, now)
        return (set(lookout.watchers) if lookout.error != earlier_error else covered), report.changed

    def _retire_if_unwatched(self, lookout: WatchedSource) -> bool:
        if not lookout.watchers:
            lookout.source.close()
            lookout.due_at = None
            self._polled.discard(lookout)
            del self._by_key[lookout.key]
        return not lookout.watchers

    @property
    def _timeout(self) -> timedelta:
        return timedelta(seconds=self._context.settings.watch.timeout_seconds)
