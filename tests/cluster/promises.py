"""The kinds of trigger in the model test. Each keeps its own account of what it was promised.

To cover a new kind, add a class to `KINDS`: its `entry` defines it, `happen` is its event in the world
outside, and `check` is called after every step, and once more with `is_final` when all has come to rest.
"""

from collections import Counter
from datetime import timedelta
from itertools import chain

from tests.support.project import schedule, webhook
from tocsin.model.errors import ConflictError
from tocsin.model.ledger import NOBODY
from tocsin.operations.triggers import edit as trigger_operations
from tocsin.store.schema.ledger_tables import inputs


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
            each.poll()

    def check(self, rig, is_final):
        events = (rig.run(run.id).event["files"] for run in self.runs(rig))
        handed = Counter(file["path"] for file in chain(*events))
        assert handed == Counter(self.dropped) if is_final else handed <= Counter(self.dropped)


class Combined(FileArrival):
    """Both of two folders, or else a pipeline's run. Nothing is lost, and nothing is in two runs."""

    name = "combined"

    def __init__(self, cluster):
        super().__init__(cluster)
        for side in ("left", "right"):
            cluster.project.write(f"{self.name}-{side}/baseline.csv", "x")

    def conditions(self):
        return [{"file_arrival": f"{self.name}-{side}"} for side in ("left", "right")]

    def entry(self):
        after_hook = {"run_after": {"pipelines": Webhook.name, "outcome": "end"}}
        return {"name": self.name, "when": {"any": [{"all": self.conditions()}, after_hook]}}

    def happen(self, rig, choice):
        for side in (("left",), ("right",), ("left", "right"))[choice % 3]:
            self.dropped.append(f"{side}{len(self.dropped)}.csv")
            self.cluster.project.write(f"{self.name}-{side}/{self.dropped[-1]}", "x")
        for each in self.cluster.awake:
            each.poll()

    def check_files(self, events, is_final):
        """What is left in the end came to one folder only."""
        handed = Counter(file["path"] for event in events for file in event["files"])
        assert handed <= Counter(self.dropped)
        assert not is_final or len({path[0] for path in self.dropped if path not in handed}) <= 1

    def check(self, rig, is_final):
        events = [rig.run(run.id).event for run in self.runs(rig)]
        self.check_files(events, is_final)
        assert all(each["runs"] or len({file["path"][0] for file in each["files"]}) == 2 for each in events)
        followed = Counter(run["id"] for event in events for run in event["runs"])
        ended = Counter(run.id for run in rig.runs(pipeline=Webhook.name) if run.status.ended)
        assert followed == ended if is_final else followed <= ended


class WithDeadline(Combined):
    """Every slot that is past has one decision and at most one run, whether or not its data came."""

    name = "deadline"
    never_ends = True

    def __init__(self, cluster):
        super().__init__(cluster)
        self.slots = []

    def entry(self):
        when = {"all": self.conditions()}
        return schedule(self.name, "* * * * * */20", when=when, deadline="8s", at_deadline="run")

    def time_passes(self, seconds, is_held):
        times = (self.cluster.now + timedelta(seconds=passed) for passed in range(1, seconds + 1))
        self.slots += [time for time in times if self.is_active and time.second % 20 == 0]

    def check(self, rig, is_final):
        runs, cursor = self.runs(rig), rig.trigger(self.name).cursor
        verdicts = [
            each for each in rig.decisions(self.name) if each.first_slot and each.outcome != "waiting"
        ]
        # Disabling it gives up the slot that waits, and leaves the cursor before that one.
        decided = [slot for slot in self.slots if not self.is_active or slot <= cursor]
        assert sum(each.count for each in verdicts) == len(decided)
        assert [each.run_id for each in verdicts if each.outcome == "fired"] == [run.id for run in runs]
        assert Counter(run.execution_date for run in runs) <= Counter(decided)
        events = [rig.run(run.id).event for run in runs]
        self.check_files(events, is_final=False)
        for run, event in zip(runs, events, strict=True):
            assert event["conditions_met"] == (len({file["path"][0] for file in event["files"]}) == 2)
            assert event["conditions_met"] or run.created_at >= run.execution_date + timedelta(seconds=8)


def check_ledger(rig, dismissed):
    """It agrees with the runs. `dismissed` are those whose input was given up since they last ended."""
    with rig.context.db.read() as connection:
        rows = connection.execute(inputs.select()).all()
    runs = {run.id: run for run in rig.runs()}
    for row in rows:
        assert row.state == _state_in(runs.get(row.run_id), row.superseded_by or row.run_id in dismissed), row
        assert (row.run_id in runs) != (row.run_id == NOBODY), row
        assert row.superseded_by is None or runs[row.superseded_by].status == "completed", row
    files = Counter((row.trigger_id, row.source, row.item) for row in rows if row.kind == "file")
    assert max(files.values(), default=1) == 1, "a file is in the ledger twice"
    for run in runs.values():
        shown, own = rig.run(run.id), [row for row in rows if row.run_id == run.id]
        told = [("file", each["path"]) for each in shown.event.get("files", ())]
        told += [("upstream_run", each["id"]) for each in shown.event.get("runs", ())]
        told += [("slot", run.execution_date)] if run.origin == "schedule" else []
        names = {"file": "item", "upstream_run": "rank", "slot": "date"}
        assert Counter((row.kind, getattr(row, names[row.kind])) for row in own) == Counter(told)
        assert shown.owed == Counter(row.kind for row in own if row.state == "owed")


def _state_in(run, is_given_up):
    if run is None:
        return "pending"
    if not run.status.ended:
        return "reserved"
    return "done" if run.status == "completed" else "dismissed" if is_given_up else "owed"


KINDS = [Schedule, SkippingSchedule, Webhook, FileArrival, Combined, WithDeadline]
