"""The promises hold after every step of a random history: real rules and store, on a virtual clock."""

import os
from collections import Counter
from contextlib import closing, suppress

from hypothesis import HealthCheck, Phase, given, note, settings
from hypothesis import strategies as st

from tests.cluster.promises import KINDS, FileArrival, WithDeadline, check_ledger
from tests.support.cluster import Cluster
from tests.support.project import Project, command
from tocsin.model.errors import ConflictError
from tocsin.model.requests import RetryRequest
from tocsin.operations import runs
from tocsin.operations.triggers import enable

HISTORIES = int(os.environ.get("MODEL_HISTORIES", "2"))
CONCURRENCY = 3
ACTIONS = {"wait": 5, "happen": 6, "finish": 4, "switch": 1, "hold": 1, "cancel": 1, "retry": 1, "dismiss": 1}
ACTIONS |= {"start": 2, "stop": 1, "crash": 1, "freeze": 2, "thaw": 2}


class World:
    def __init__(self, project, most_nodes):
        self.cluster = Cluster(project)
        self.kinds = [kind(self.cluster) for kind in KINDS]
        self.most_nodes = most_nodes
        self.is_held = False
        self.dismissed = set()
        project.settings(concurrency=CONCURRENCY)
        for kind in self.kinds:
            project.pipeline(kind.name, command("a", "true"), command("b", "true", ["a"]))
            project.triggers(kind.name, kind.entry())
        for _ in range(min(2, most_nodes)):
            self.cluster.start()

    def close(self):
        self.cluster.close()

    def step(self, action, choice, other):
        cluster = self.cluster
        if action in ("wait", "start", "thaw", "finish"):
            getattr(self, action)(choice, other)
        elif rig := _pick(cluster.awake, choice):
            self.act_on(rig, action, choice, other)
        cluster.sync()
        self.check()

    def wait(self, choice, _=0):
        self.let_pass((1, 2, 3, 5, 8, 13, 21)[choice % 7])

    def let_pass(self, seconds):
        for kind in self.kinds:
            kind.time_passes(seconds, self.is_held)
        self.cluster.advance(seconds)

    def start(self, *_):
        if len(self.cluster.awake + self.cluster.frozen) < self.most_nodes:
            self.cluster.start(sleep=self.let_pass)

    def thaw(self, choice, _):
        if rig := _pick(self.cluster.frozen, choice):
            self.cluster.thaw(rig)

    def finish(self, choice, other):
        """On a frozen node too, which learns of it only when it thaws."""
        rigs = self.cluster.awake + self.cluster.frozen
        if found := _pick([(rig, block) for rig in rigs for block in rig.executing], choice):
            found[0].executor.finish(*found[1], error=None if other % 4 else "it broke")

    def act_on(self, rig, action, choice, other):
        kind = _pick(self.kinds, other)
        if action == "happen":
            kind.happen(rig, choice)
        elif action == "switch":
            kind.switch(rig)
        elif action == "hold":
            self.is_held = not self.is_held
            rig.do(enable.set_hold, self.is_held)
        elif action == "cancel":
            with suppress(ConflictError):
                if run := _pick(kind.runs(rig), choice):
                    rig.do(runs.cancel, run.id)
        elif action in ("retry", "dismiss"):
            self.treat(rig, action, choice)
        else:
            getattr(self.cluster, action)(rig)

    def treat(self, rig, action, choice):
        """Only runs that were given files: the other kinds' promises are of runs that end once."""
        pipelines = [kind.name for kind in self.kinds if isinstance(kind, FileArrival)]
        failed = [run for run in rig.runs() if run.status in ("failed", "cancelled")]
        if not (run := _pick([run for run in failed if run.pipeline in pipelines], choice)):
            return
        if action == "retry":
            rig.do(runs.retry, run.id, RetryRequest())
            self.dismissed.discard(run.id)
        else:
            rig.do(runs.dismiss, run.id)
            self.dismissed.add(run.id)

    def check(self, is_final=False):
        executing = self.cluster.executing
        assert max(Counter(executing).values(), default=1) == 1, "a block executes on two nodes at once"
        assert len(executing) <= CONCURRENCY
        if not self.cluster.awake:
            return
        rig = self.cluster.awake[0]
        for kind in self.kinds:
            kind.check(rig, is_final)
        check_ledger(rig, self.dismissed)
        for run_id, name in executing:
            blocks = {
                block.name: [each.status for each in block.attempts] for block in rig.run(run_id).blocks
            }
            *earlier, last = blocks[name]
            given_up = [each for each in earlier if each != "interrupted"]
            assert (last, len(given_up) <= rig.run(run_id).retries) == ("running", True)
            assert "completed" not in given_up
            assert name == "a" or blocks["a"][-1] == "completed"
        if is_final:
            assert all(run.status.ended for run in rig.runs()), "a run is stuck"

    def come_to_rest(self):
        for rig in list(self.cluster.frozen):
            self.cluster.thaw(rig)
        rig = self.cluster.awake[0] if self.cluster.awake else self.cluster.start(sleep=self.let_pass)
        self.is_held = False
        rig.do(enable.set_hold, False)
        for kind in self.kinds:
            if kind.is_active == kind.never_ends:
                kind.switch(rig)
        for choice in (6, 2):  # A lease and a round, and then a quiet time.
            self.wait(choice)
            self.cluster.finish_all()
        self.wait(2)
        self.cluster.finish_all()
        self.check(is_final=True)


def _pick(items, choice):
    return items[choice % len(items)] if items else None


def test_the_promises_hold_after_every_step(on_each_database, request, tmp_path_factory):
    is_shared = on_each_database == "postgres"

    @settings(max_examples=HISTORIES, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
    @given(st.randoms(use_true_random=True))
    def play(random):
        if is_shared:
            request.getfixturevalue("postgres").emptied_database()
        with closing(World(Project(tmp_path_factory.mktemp("model")), 3 if is_shared else 1)) as world:
            for action in random.choices(list(ACTIONS), list(ACTIONS.values()), k=40):
                note(step := (action, random.randrange(14), random.randrange(20)))
                world.step(*step)
            world.come_to_rest()

    play()


def test_the_promises_hold_when_a_trigger_is_disabled_while_its_slot_waits(project):
    with closing(World(project, 1)) as world:
        world.let_pass(21)
        world.step("switch", 0, KINDS.index(WithDeadline))
        assert [each.outcome for each in world.cluster.awake[0].decisions("deadline")][-1] == "missed"
        world.come_to_rest()


def test_the_promises_hold_through_failures_a_dismissal_and_a_retry(project):
    with closing(World(project, 1)) as world:
        [rig] = world.cluster.awake
        world.step("happen", 0, KINDS.index(FileArrival))
        world.step("wait", 2, 0)
        owed = []
        for action in ("finish", "dismiss", "retry", "finish"):
            world.step(action, 0, 0)
            owed.append(rig.run(1).owed)
        assert owed == [{"file": 1}, {}, {}, {"file": 1}]
        world.come_to_rest()
