"""The demo's bad week. Its runs really execute, on a clock that leaps over the time between them."""

import logging
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

from tocsin.core import run_lifecycle
from tocsin.core.context import Context
from tocsin.engine.backfill_feeder import BackfillFeeder
from tocsin.engine.dispatcher.dispatcher import Dispatcher
from tocsin.engine.lease import Lease
from tocsin.engine.loader.loader import ProjectSync
from tocsin.engine.scheduler.scheduler import Scheduler
from tocsin.executors.registry import open_executor
from tocsin.model.backfill import BackfillRequest
from tocsin.model.run import UNFINISHED
from tocsin.operations import backfills
from tocsin.project.settings import require_settings
from tocsin.store.runs import runs

_NIGHT = timedelta(minutes=30)  # After midnight in UTC. Both schedules have come by then.
_LONGEST_WAIT_SECONDS = 0.05
# By days ago.
_OUTAGES = {5: "payments_clean", 2: "refunds", 1: "bank"}
_SERVER_DOWN = (4, 3)


def play_week(root: Path, now: datetime, until: datetime) -> None:
    """The six nights before today's, as far as `until`. The first one's data is corrected at the end."""
    today = now.astimezone(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    first = today - timedelta(days=6)
    with closing(_Player(root, first)) as player:
        for ago in range(6, 0, -1):
            midnight = today - timedelta(days=ago)
            if ago not in _SERVER_DOWN and midnight + _NIGHT < until:
                with _outage(root, _OUTAGES.get(ago)):
                    player.play_night(midnight, is_back=ago + 1 in _SERVER_DOWN)
        span = {"start_datetime": first, "end_datetime": first + _NIGHT}
        request = {"pipeline": "bank", "name": "corrected statement"} | span
        backfills.start(player.context, BackfillRequest.model_validate(request))
        player.come_to_rest()


class _Player:
    def __init__(self, root: Path, start: datetime) -> None:
        self._leap_to(start)
        self.context = context = Context(root, require_settings(root, {}), clock=self._now)
        context.sends_alerts = False
        run_lifecycle.log.addFilter(_is_unplanned)
        self._executor = open_executor(
            root, lambda: context.settings, context.files, context.wakeups.dispatcher.set
        )
        self._lease = Lease(context)
        self._scheduler = Scheduler(context, watching_since=self._lease.begin())
        self._loops = (
            self._lease,
            self._scheduler,
            BackfillFeeder(context),
            Dispatcher(context, self._executor, self._lease),
        )
        ProjectSync(context).load_all(start)

    def play_night(self, midnight: datetime, is_back: bool) -> None:
        """After downtime the first slot has just come, so the earlier ones are missed."""
        self._leap_to(midnight + _NIGHT if is_back else midnight)
        if is_back:
            self._scheduler.watching_since = self._now()
        while True:
            due = self.come_to_rest()
            if due is None or due > midnight + _NIGHT:
                return
            self._leap_to(due)

    def come_to_rest(self) -> datetime | None:
        """Gives when the scheduler is next due."""
        wakeups = self.context.wakeups
        while True:
            wakeups.dispatcher.clear()
            for loop in self._loops:
                loop.step(self._now())
            due = self._scheduler.step(self._now())
            with self.context.db.read() as connection:
                wanted = (runs.RunFilter(status=status) for status in UNFINISHED)
                is_busy = any(runs.matching(connection, each, None, 1) for each in wanted)
            if is_busy:
                wakeups.dispatcher.wait(_LONGEST_WAIT_SECONDS)
            elif due is None or due > self._now():
                return due

    def close(self) -> None:
        run_lifecycle.log.removeFilter(_is_unplanned)
        self._executor.close()
        self._lease.end()
        self.context.close()

    def _leap_to(self, moment: datetime) -> None:
        self._moment, self._ticks = moment, time.monotonic()

    def _now(self) -> datetime:
        return self._moment + timedelta(seconds=time.monotonic() - self._ticks)


@contextmanager
def _outage(root: Path, pipeline: str | None) -> Iterator[None]:
    if pipeline is None:
        yield
        return
    (file := root / "outages" / pipeline).parent.mkdir(exist_ok=True)
    file.touch()
    try:
        yield
    finally:
        file.unlink()


def _is_unplanned(record: logging.LogRecord) -> bool:
    return "is not answering" not in record.getMessage()
