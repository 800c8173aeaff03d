"""The kinds of trigger in the model test. Each keeps its own account of what it was promised.

To cover a new kind, add a class to `KINDS`: its `entry` defines it, `happen` is its event in the world
outside, and `check` is called after every step, and once more with `is_final` when all has come to rest.
"""

from collections import Counter
from datetime import timedelta
from itertools import chain

from tests.support.project import schedule, webhook
from tocsin.model.errors import ConflictError
from tocsin.services import trigger_operations


class Kind:
    never_ends = False  # If so, it is switched off for the history to come to rest.

    def __init__(self, cluster):
        self.cluster = cluster
        self.is_active = True

    def runs(self, rig):
        return rig.runs(pipeline=self.name)

    def edit(self, rig, **changes):
        rig.do(trigger_operations.edit, rig.trigger(self.name).id, changes)

    def switch(self, rig):
        self.is_active = not self.is_active
        self.edit(rig, status="active" if self.is_active else "inactive")

    def time_passes(self, seconds, is_held):
        """Called before the clock moves."""


class Schedule(Kind):
    """Every slot has its run, however long no node was there."""

    name = "schedule"
    never_ends = True
    settings = (("catch_up", "all"), ("pipeline_run_limit", 1))

    def __init__(self, cluster):
        super().__init__(cluster)
        self.period, self.slots, self.held = 10, [], []

    def entry(self):
        return schedule(self.name, f"* * * * * */{self.period}", settings=dict(self.settings))

    def happen(self, rig, choice):
        self.period = (10, 15, 20)[choice % 3]
        self.edit(rig, schedule_interval=self.entry()["schedule_interval"])

    def time_passes(self, seconds, is_held):
        for passed in range(1, seconds + 1):
            time = self.cluster.now + timedelta(seconds=passed)
            if self.is_active and time.second % self.period == 0:
                (self.held if is_held else self.slots).append(time)

    def check(self, rig, is_final):
        runs = self.runs(rig)
        assert [run.execution_date for run in runs] == self.slots
        assert sum(run.status == "running" for run in runs) <= 1


class SkippingSchedule(Schedule):
    """Every slot has one decision, whatever became of it."""

    name = "skipping"
    settings = (("catch_up", "none"), ("skip_if_previous_running", True))

    def check(self, rig, is_final):
        runs, decisions = self.runs(rig), rig.decisions(self.name)
        assert sum(each.count for each in decisions) == len(self.slots) + len(self.held)
        assert [each.run_id for each in decisions if each.outcome == "fired"] == [run.id for run in runs]
        assert Counter(run.execution_date for run in runs) <= Counter(self.slots)
        assert sum(not run.status.ended for run in runs) <= 1


class Webhook(Kind):
    """What was acknowledged has a run, a repeat has the same one, and a refusal has none."""

    name = "hook"

    def __init__(self, cluster):
        super().__init__(cluster)
        self.acknowledged = {}

    def entry(self):
        return webhook(self.name)

    def happen(self, rig, choice):
        key = f"key {choice}"
        try:
            run_id = rig.call(self.name, key)
        except ConflictError:
            assert not self.is_active
        else:
            assert self.acknowledged.setdefault(key, run_id) == run_id

    def check(self, rig, is_final):
        assert [run.id for run in self.runs(rig)] == list(self.acknowledged.values())


class FileArrival(Kind):
    """No file is in two runs, and in the end each is in one."""

    name = "files"

    def __init__(self, cluster):
        super().__init__(cluster)
        self.dropped = []
        cluster.project.write("landing/baseline.csv", "x")

    def entry(self):
        return {"name": self.name, "file_arrival": {"url": "landing", "wait_after_last_change_seconds": 2}}

    def happen(self, rig, choice):
        self.dropped.append(f"{choice}/{len(self.dropped)}.csv")
        self.cluster.project.write(f"landing/{self.dropped[-1]}", "x")
        for each in self.cluster.awake:
            each.look()

    def check(self, rig, is_final):
        events = (rig.run(run.id).event["files"] for run in self.runs(rig))
        handed = Counter(file["path"] for file in chain(*events))
        assert handed == Counter(self.dropped) if is_final else handed <= Counter(self.dropped)


KINDS = [Schedule, SkippingSchedule, Webhook, FileArrival]
