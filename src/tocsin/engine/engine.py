"""All of a server's loops: started, drained, handed over and stopped together."""

import logging
import threading
import time
from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import Any

from tocsin.core.context import Context
from tocsin.engine.alerts.sender import AlertSender
from tocsin.engine.backfill_feeder import BackfillFeeder
from tocsin.engine.dispatcher.dispatcher import Dispatcher
from tocsin.engine.dispatcher.drain import Drain
from tocsin.engine.dispatcher.recovery import Checkpoint
from tocsin.engine.lease import Lease
from tocsin.engine.loader.loader import ProjectSync
from tocsin.engine.loop import Loop, patiently
from tocsin.engine.pruner import Pruner
from tocsin.engine.scheduler.scheduler import Scheduler
from tocsin.engine.sla_monitor import SlaWatch
from tocsin.engine.watcher.watcher import Watcher
from tocsin.executors.protocol import Restartable
from tocsin.executors.registry import open_executor
from tocsin.model.errors import TocsinError
from tocsin.rules import words
from tocsin.runner import masking
from tocsin.runner.forkserver import GRACE_SECONDS

log = logging.getLogger(__name__)

# Of what `hand_over` gives, and of the messages and jobs that a fork-server takes. Raise it when the code
# before a change could not go on with the code after it: a restart across the two then drains.
HANDOVER_FORMAT = 2
_REMIND_EVERY_SECONDS = 60
_BLOCKS_NAMED = 10


class Engine:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.sync = ProjectSync(context)
        self.is_draining = False  # For good, and not for a restart.
        self._executor: Restartable | None = None  # Only an engine that starts needs one.
        wakeups, clock = context.wakeups, context.clock
        self._lease = Lease(context)
        self._lease_keeper = Loop("lease keeper", self._lease.step, clock, wakeups.lease)
        self._scheduler = Scheduler(context, watching_since=clock())
        self._watcher = Watcher(context)
        self._sources = [
            Loop("watcher", self._watcher.step, clock, wakeups.watcher, self._watcher.on_jump),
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

    def start(
        self,
        watching_since: datetime | None = None,
        work: Any = None,
        is_to_stop: Callable[[], bool] = lambda: False,
    ) -> None:
        """After a restart, with what `hand_over` gave, if anything."""
        context, wakeups, work = self.context, self.context.wakeups, work or {}
        context.node_id = work.get("node_id", context.node_id)
        masking.known.add(work.get("secrets", ()))
        self._executor = open_executor(
            context.root,
            lambda: context.settings,
            context.files,
            wakeups.dispatcher.set,
            work.get("executor"),
        )
        inherited = Checkpoint.from_data(work["dispatcher"]) if work else None
        self._dispatcher = Dispatcher(context, self._executor, self._lease, inherited=inherited)
        self._dispatching = Loop(
            "dispatcher", self._dispatcher.step, context.clock, wakeups.dispatcher, self._dispatcher.on_jump
        )
        self._followers.insert(0, self._dispatching)
        promised_until = datetime.fromisoformat(work["lease_until"]) if work.get("lease_until") else None

        def gives_up() -> bool:
            return watching_since is None or is_to_stop()

        begin = partial(self._lease.begin, watching_since, promised_until)
        self._scheduler.watching_since = patiently(begin, gives_up)
        if work and (term := self._lease.term):  # Loading a large project may outlast the allowance.
            self._lease.guard(term, self._executor.extend_lease)
        self._lease_keeper.start()
        try:
            patiently(lambda: self.sync.load_all(context.clock()), gives_up)
        except TocsinError as error:
            if watching_since is None:
                raise
            log.error("The project cannot be read, so its last good definitions stay in use: %s", error)
        if is_to_stop():
            self._dispatcher.drain()
        for loop in self._followers + self._sources:
            loop.start()
        self._pruner.start()

    @property
    def watching_since(self) -> datetime:
        return self._scheduler.watching_since

    def stalled_loops(self, now: datetime) -> list[str]:
        loops = [*self._sources, *self._followers, self._lease_keeper]
        return [loop.name for loop in loops if loop.is_stalled(now)]

    def begin_drain(self, *, is_restart: bool = False, keeps_blocks: bool = False) -> Drain:
        """No further block starts here. Triggers go on firing, for another node or the next start."""
        assert self._executor is not None
        self.is_draining = not is_restart
        self._lease.is_draining, self.context.db.is_at_work = not keeps_blocks, False
        self.context.wakeups.lease.set()
        return self._dispatcher.drain(self._executor.outlives_restart if keeps_blocks else None)

    def call_off_drain(self) -> None:
        self._lease.is_draining, self.context.db.is_at_work = False, True
        self.context.wakeups.lease.set()
        self._dispatcher.call_off_drain()

    def finish_drain(self, drain: Drain, tell: Callable[[str], None]) -> bool:
        """Give the blocks that cannot be kept `drain_seconds`, and stop the rest. True if it waited."""
        idle, began_at, pause, has_waited = self._dispatcher.idle, time.monotonic(), 0.2, False
        while (
            not (idle.wait(pause) or drain.is_over)
            and (left := self.context.settings.drain_seconds + began_at - time.monotonic()) > 0
        ):
            if blocks := self._dispatcher.awaited():
                has_waited = True
                named = ", ".join(blocks[:_BLOCKS_NAMED]) + (", ..." if len(blocks) > _BLOCKS_NAMED else "")
                count = words.counted(len(blocks), "block")
                tell(f"Waiting up to {words.duration(round(left))} for {count}: {named}")
            pause = min(left, _REMIND_EVERY_SECONDS if blocks else 1)
        self._dispatcher.suspend(drain)
        idle.wait(GRACE_SECONDS + 2)
        return has_waited

    def hurry(self, drain: Drain) -> None:
        self._dispatcher.suspend(drain)
        self._dispatcher.idle.set()  # Without its database it would not come to rest.

    def stop_side_loops(self) -> None:
        """Those that no request needs. Some are slow to stop, and requests are answered meanwhile."""
        for loop in (self._pruner, *self._sources, *self._followers):
            if loop is not self._dispatching:
                loop.stop()
        self._watcher.close()

    def hand_over(self) -> Any:
        """After `stop_side_loops`, and in place of `close`: the blocks go on under the next process."""
        assert self._executor is not None
        self._dispatching.stop()
        self._lease_keeper.stop()
        lease_until = self._lease.prolong()
        return {
            "node_id": self.context.node_id,
            "lease_until": lease_until and lease_until.isoformat(),
            "executor": self._executor.hand_over(),
            "dispatcher": self._dispatcher.checkpoint().as_data(),
            "secrets": masking.known.secrets(),
        }

    def close(self) -> None:
        for loop in self._sources + self._followers:
            loop.stop()
        self._pruner.stop()
        self._watcher.close()
        if self._executor:
            self._executor.close()
        self._lease_keeper.stop()
        self._lease.end()
