"""All of a server's loops, started and stopped together."""

import logging
import threading
from datetime import datetime

from tocsin.core.context import Context
from tocsin.engine.alerts.sender import AlertSender
from tocsin.engine.backfill_feeder import BackfillFeeder
from tocsin.engine.dispatcher.dispatcher import Dispatcher
from tocsin.engine.lease import Lease
from tocsin.engine.loader.loader import ProjectSync
from tocsin.engine.loop import Loop
from tocsin.engine.pruner import Pruner
from tocsin.engine.scheduler.scheduler import Scheduler
from tocsin.engine.sla_monitor import SlaWatch
from tocsin.engine.watcher.watcher import Watcher
from tocsin.executors.protocol import Executor
from tocsin.executors.registry import open_executor
from tocsin.runner.forkserver import GRACE_SECONDS

log = logging.getLogger(__name__)


class Engine:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.sync = ProjectSync(context)
        self.is_draining = False
        self._has_started = threading.Event()
        self._executor: Executor | None = None  # Only an engine that starts needs one.
        wakeups, clock = context.wakeups, context.clock
        self._lease = Lease(context)
        self._lease_keeper = Loop("lease keeper", self._lease.step, clock, wakeups.lease)
        self._scheduler = Scheduler(context, watching_since=clock())
        self._watcher = Watcher(context)
        self._sources = [
            Loop("watcher", self._watcher.step, clock, wakeups.watcher),
            Loop("scheduler", self._scheduler.step, clock, wakeups.scheduler),
            Loop("project reader", self.sync.step, clock, threading.Event()),
            Loop("backfill feeder", BackfillFeeder(context).step, clock, wakeups.backfills),
        ]
        self._followers = [
            Loop("SLA watch", SlaWatch(context).step, clock, wakeups.sla),
            Loop("alert sender", AlertSender(context).step, clock, wakeups.alerts),
        ]
        # Apart from the others: a slow bucket may hold it up, and the node is healthy all the same.
        self._pruner = Loop("pruner", Pruner(context).step, clock, threading.Event())

    def start(self) -> None:
        context = self.context
        self._executor = open_executor(
            context.root, lambda: context.settings, context.files, context.wakeups.dispatcher.set
        )
        self._dispatcher = Dispatcher(context, self._executor, self._lease)
        self._followers.insert(
            0, Loop("dispatcher", self._dispatcher.step, context.clock, context.wakeups.dispatcher)
        )
        self._scheduler.watching_since = self._lease.begin()
        self._lease_keeper.start()
        self.sync.load_all(self.context.clock())
        for loop in self._followers + self._sources:
            loop.start()
        self._pruner.start()
        self._has_started.set()

    def stalled_loops(self, now: datetime) -> list[str]:
        loops = [*self._sources, *self._followers, self._lease_keeper]
        return [loop.name for loop in loops if loop.is_stalled(now)]

    def drain(self) -> None:
        """Start nothing new, give the runs in progress `drain_seconds` to end, and suspend the rest."""
        self._has_started.wait()  # A signal may come while the project loads.
        self.is_draining = self._lease.is_draining = True
        self.context.db.is_at_work = False
        self.context.wakeups.lease.set()
        self._dispatcher.drain()
        for loop in self._sources:
            loop.stop()
        if not self._dispatcher.idle.wait(0.2):
            seconds = self.context.settings.drain_seconds
            log.info("Waiting up to %g s for the runs in progress; signal again to stop them now", seconds)
            self._dispatcher.idle.wait(seconds)
        self._dispatcher.suspend()
        self._dispatcher.idle.wait(GRACE_SECONDS + 2)

    def hurry(self) -> None:
        """Cut a drain short."""
        self._has_started.wait()
        self._dispatcher.suspend()

    def close(self) -> None:
        for loop in self._sources + self._followers:
            loop.stop()
        self._pruner.stop()
        self._watcher.close()
        if self._executor:
            self._executor.close()
        self._lease_keeper.stop()
        self._lease.end()
