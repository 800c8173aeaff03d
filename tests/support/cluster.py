"""Several rigs on one database and one clock. They hear of each other only as real nodes do."""

from datetime import timedelta
from unittest.mock import patch

from tests.support.rig import Rig, at
from tests.support.waiting import PATIENCE_SECONDS
from tocsin.engine.lease import RENEW_EVERY
from tocsin.store.db.signals import Signal


class Cluster:
    """With SQLite it takes one node at a time."""

    def __init__(self, project, start="09:00"):
        self.project = project
        self.now = at(start)
        self.awake, self.frozen = [], []

    def start(self, project=None, sleep=None):
        """With another `project`, the node has its own copy of the files.

        Should it wait for other nodes, `sleep(seconds)` is what happens meanwhile.
        """
        with patch("tocsin.engine.lease.sleep", sleep or self.advance):
            rig = Rig(project or self.project, clock=self)
        rig.all_heard = rig.context.wakeups.by_name["all_heard"] = Signal("all_heard")
        self.awake.append(rig)
        self.settle()
        return rig

    def stop(self, rig):
        self.awake.remove(rig)
        rig.close()
        self.settle()

    def crash(self, rig):
        (self.awake if rig in self.awake else self.frozen).remove(rig)
        rig.crash()

    def freeze(self, rig):
        self.awake.remove(rig)
        self.frozen.append(rig)

    def thaw(self, rig):
        self.frozen.remove(rig)
        self.awake.append(rig)
        self.settle()

    def outage(self, seconds):
        """No node reaches the database for this long. Afterwards each stays frozen until it is thawed."""
        for rig in list(self.awake):
            self.freeze(rig)
        self.advance(seconds)

    def close(self):
        for rig in self.awake + self.frozen:
            self.crash(rig)

    @property
    def executing(self):
        return sorted(block for rig in self.awake + self.frozen for block in rig.executing)

    def finish(self, run_id, block="only", error=None):
        [rig] = [each for each in self.awake if (run_id, block) in each.executing]
        rig.finish(run_id, block, error)
        self.settle()

    def finish_all(self):
        while blocks := [block for rig in self.awake for block in rig.executing]:
            self.finish(*min(blocks))

    def settle(self):
        for _ in range(1000):
            self._wait_for_notices()
            if not any([rig.turn() for rig in self.awake]):  # noqa: C419 (every node has its turn)
                return
        raise AssertionError("the nodes never come to rest")

    def advance(self, seconds):
        """It stops at every deadline, and often enough for the leases to be renewed."""
        target = self.now + timedelta(seconds=seconds)
        self.settle()
        while self.now < target:
            deadlines = [time for rig in self.awake for time in rig.deadlines()]
            self.now = min(target, self.now + RENEW_EVERY, *deadlines)
            for rig in self.awake + self.frozen:
                rig.executor.watch_the_lease(self.now)
            self.settle()

    def sync(self):
        for rig in self.awake:
            rig.sync()
        self.settle()

    def _wait_for_notices(self):
        """Notices arrive in order, so once this one has, all before it have."""
        if not (self.awake and self.awake[0].context.db.is_shared):
            return
        from tocsin.store.db.postgres_listener import CHANNEL

        with self.awake[0].context.db.write_out_of_turn() as connection:
            connection.exec_driver_sql(f'NOTIFY {CHANNEL}, \'["tests", "all_heard"]\'')
        for rig in self.awake + self.frozen:
            assert rig.all_heard.wait(PATIENCE_SECONDS)
            rig.all_heard.clear()
