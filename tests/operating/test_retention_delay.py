"""A change of retention that would delete much waits a day, and so does a leap in time."""

from datetime import timedelta

import pytest

from tests.operating.test_retention import count, ids, run_to_end
from tests.support.site import Site
from tocsin.engine import pruner
from tocsin.engine.pruner import Pruner
from tocsin.store.schema.access_tables import audit

HOUR, DAY = timedelta(hours=1), timedelta(days=1)


class Node:
    """A rig with twelve runs, and its pruner."""

    def __init__(self, project, rig_at, **retention):
        project.settings(retention=retention)
        project.pipeline("etl")
        self.rig = rig_at()
        self._pruner = Pruner(self.rig.context)
        for _ in range(12):
            run_to_end(self.rig)
        self.left_after(HOUR)

    def change(self, **retention):
        self.rig.project.settings(retention=retention)
        self.rig.restart()
        self._pruner = Pruner(self.rig.context)

    def left_after(self, span):
        rig = self.rig
        rig.now += span
        while self._pruner.step(rig.now) < rig.now + pruner.BETWEEN_PASSES:
            rig.now += pruner.BETWEEN_BATCHES
        rig.settle()
        return len(ids(rig))

    @property
    def notice(self):
        return self.rig.context.notices.get("retention")


@pytest.mark.usefixtures("on_each_database")
def test_a_much_lower_count_waits_a_day_through_restarts_and_says_so(project, rig_at, caplog):
    node = Node(project, rig_at, max_runs=100)
    node.change(max_runs=1)
    assert node.left_after(HOUR) == 12
    assert "would delete up to 11 of the 12 runs of etl. It waits until 2027-06-02 11:00" in node.notice
    assert node.notice in caplog.messages
    node.change(max_runs=1)
    assert node.left_after(23 * HOUR) == 12
    assert node.notice
    assert (node.left_after(HOUR), node.notice) == (1, None)


def test_a_slip_that_is_taken_back_costs_nothing_and_the_next_waits_afresh(project, rig_at):
    node = Node(project, rig_at, max_runs=100)
    node.change(max_runs=1)
    node.left_after(HOUR)
    node.change(max_runs=100)
    assert (node.left_after(22 * HOUR), node.notice) == (12, None)
    node.change(max_runs=1)
    assert node.left_after(3 * HOUR) == 12


@pytest.mark.parametrize(
    ("before", "after", "left"),
    [
        ({}, {"max_runs": 2}, 12),
        ({"days": 90}, {"days": 9}, 12),
        ({"max_runs": 100}, {"max_runs": 11}, 11),
        ({"max_runs": 100}, {"max_runs": 2, "delay_hours": 0}, 2),
    ],
)
def test_only_a_large_loss_waits(project, rig_at, before, after, left):
    node = Node(project, rig_at, **before)
    node.left_after(10 * DAY)
    node.change(**after)
    assert node.left_after(HOUR) == left


def test_the_audit_log_is_guarded_too(project, rig_at):
    node = Node(project, rig_at, max_runs=100)
    Site(node.rig).user("ada")
    node.left_after(10 * DAY)
    node.change(max_runs=100, record_days=4)
    node.left_after(HOUR)
    assert "rows of audit" in node.notice
    assert count(node.rig, audit) == 14
    node.left_after(DAY)
    assert count(node.rig, audit) == 12  # Who started each of the runs that are kept.


def test_settings_that_were_there_from_the_start_do_not_wait(project, rig_at):
    assert len(ids(Node(project, rig_at, max_runs=2).rig)) == 2


def test_a_start_on_a_clock_that_is_a_year_ahead_deletes_nothing(project, rig_at):
    node = Node(project, rig_at, days=30)
    node.change(days=30)
    assert node.left_after(365 * DAY) == 12
    assert "set the clock right" in node.notice
    node.rig.now -= 365 * DAY
    node.change(days=30)
    assert (node.left_after(2 * DAY), node.notice) == (12, None)


def test_a_server_that_runs_only_now_and_then_still_prunes(project, rig_at):
    node = Node(project, rig_at, days=3)
    assert [node.left_after(7 * DAY), node.left_after(7 * DAY)] == [12, 0]
