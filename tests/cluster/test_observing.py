"""One node at a time observes each source, and another carries on where it left off."""

import os

import pytest

from tests.data_triggers.test_files import handed, watching
from tests.data_triggers.test_tables import CATALOG, CUSTOMERS, ORDERS
from tests.support.lake import Delta
from tests.support.project import schedule
from tests.support.rig import Rig, at
from tocsin.engine.loader.loader import ProjectSync
from tocsin.operations.triggers import edit
from tocsin.queries.node_views import node_views
from tocsin.store.inputs import ledger


@pytest.fixture
def two_nodes(project, cluster):
    project.pipeline("load")
    project.triggers("load", watching())
    project.write("landing/baseline.csv", "x")
    return cluster.start(), cluster.start()


def observed(cluster):
    counts = {each.id: each.sources for each in node_views(cluster.awake[0].context)}
    return [counts[rig.context.node_id] for rig in cluster.awake]


def let_files_arrive(cluster):
    for _ in range(2):
        for rig in cluster.awake:
            rig.poll()
        cluster.advance(2)
        cluster.finish_all()


def test_files_that_come_around_a_hand_over_are_each_in_one_run(project, cluster, two_nodes):
    first, second = two_nodes
    assert (observed(cluster), second.watcher._poller._by_key) == ([1, 0], {})
    project.write("landing/before.csv", "x")
    let_files_arrive(cluster)

    cluster.freeze(first)
    project.write("landing/between.csv", "x")
    cluster.advance(18)
    let_files_arrive(cluster)
    cluster.thaw(first)
    assert (observed(cluster), first.watcher._poller._by_key) == ([1, 0], {})
    cluster.stop(second)
    project.write("landing/after.csv", "x")
    cluster.advance(3)
    let_files_arrive(cluster)

    assert handed(first) == [["before.csv"], ["between.csv"], ["after.csv"]]


def test_a_look_that_outlasts_its_claim_stores_nothing(project, cluster, two_nodes):
    first, second = two_nodes
    looks = []
    first.spawn = looks.append
    first.poll()
    cluster.freeze(first)
    cluster.advance(18)

    project.write("landing/new.csv", "x")
    looks.pop()()

    with second.context.db.read() as connection:
        assert ledger.pending(connection, second.trigger("files").id) == []
    let_files_arrive(cluster)
    assert handed(second) == [["new.csv"]]


def test_a_node_that_is_late_for_one_edit_does_not_undo_the_next(project, cluster, two_nodes):
    first, late = two_nodes
    trigger_id = first.trigger("files").id
    for folder in ("second", "third"):
        (project.root / folder).mkdir()
    first.do(edit.edit, trigger_id, {"file_arrival": {"url": "second/"}})
    late.watcher._follow_definitions(everything=False)
    first.do(edit.edit, trigger_id, {"file_arrival": {"url": "third/"}})

    late.watcher._subscribe_some(cluster.now)
    project.write("third/new.csv", "x")
    first.poll()

    assert handed(first) == [["new.csv"]]


def test_a_trigger_whose_tables_two_nodes_observe_fires_once_and_keeps_one_error(project, cluster):
    project.pipeline("gold")
    project.settings(catalog=CATALOG)
    orders, customers = Delta(project.root / "lake/orders"), Delta(project.root / "lake/customers")
    orders.append(1)
    customers.append(1)
    first, second = cluster.start(), cluster.start()
    first.do(edit.create, "gold", {"name": "one", "table_update": {"table_names": [ORDERS]}})
    both = {"table_names": [ORDERS, CUSTOMERS], "condition": "ALL_UPDATED"}
    trigger = second.do(edit.create, "gold", {"name": "both", "table_update": both})
    cluster.settle()
    assert observed(cluster) == [1, 1]

    orders.append(2)
    customers.append(2)
    let_files_arrive(cluster)
    assert len(first.runs(trigger_id=trigger.id)) == 1

    (project.root / "lake/customers").rename(project.root / "lake/gone")
    second.poll()
    orders.append(3)
    first.poll()
    assert "is gone" in first.shown("both").error
    assert [each.outcome for each in first.decisions("both")].count("error") == 1


def test_two_nodes_that_start_together_after_downtime_call_no_slot_late_before_a_look(
    project, cluster, monkeypatch
):
    project.pipeline("load")
    waiting = {"when": {"file_arrival": "landing"}, "deadline": "10m", "at_deadline": "alert"}
    project.triggers("load", schedule("morning", "5 9 * * *", **waiting))
    project.write("landing/baseline.csv", "x")
    cluster.stop(cluster.start())
    arrival = at("09:10").timestamp()
    os.utime(project.write("landing/in time.csv", "x"), (arrival, arrival))
    cluster.now = at("09:30")
    load_all, looks = ProjectSync.load_all, []

    def start_another_meanwhile(reader, now):
        monkeypatch.setattr(ProjectSync, "load_all", load_all)
        cluster.start()
        load_all(reader, now)

    with monkeypatch.context() as slow:
        slow.setattr(Rig, "spawn", looks.append)
        monkeypatch.setattr(ProjectSync, "load_all", start_another_meanwhile)
        rig = cluster.start()
    for look in looks:
        look()
    let_files_arrive(cluster)

    assert (handed(rig), rig.alerts()) == ([["in time.csv"]], [])
