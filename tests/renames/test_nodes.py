"""A rename reaches the nodes of a cluster one after another."""

import pytest

from tests.renames.steps import call, hours, identities, rename, renames_in_audit
from tests.support.project import Project, schedule, webhook

DECLARED = {"renamed_from": "old", "timeout": 60}


@pytest.fixture
def nodes(cluster, tmp_path):
    def start(name):
        project = Project(tmp_path / name)
        project.pipeline("old")
        project.triggers("old", webhook(), schedule("hourly", "@hourly"))
        project.pipeline("gold", description="It follows.")
        project.triggers("gold", {"name": "after", "run_after": "old"})
        return cluster.start(project)

    cluster.now = cluster.now.replace(minute=59, second=50)
    return start("first"), start("second")


def deploy(node, old="old", new="new", **keys):
    rename(node.project, old, new)
    node.project.pipeline(new, **keys)
    node.project.triggers("gold", {"name": "after", "run_after": new})


def name_in_use(rig):
    [hook] = rig.triggers(name="hook")
    assert (hook.id, hook.active) == (2, True)
    return hook.pipeline


@pytest.mark.parametrize("keys", [{}, DECLARED], ids=["detected", "declared"])
def test_it_waits_for_every_live_node_and_one_name_fires_throughout(cluster, nodes, keys):
    first, second = nodes
    deploy(first, **keys)
    cluster.sync()
    cluster.advance(11)
    cluster.finish_all()
    assert name_in_use(first) == "old"
    running = call(first, first.trigger("hook"))

    deploy(second, **keys)
    cluster.sync()
    cluster.finish_all()

    assert (name_in_use(first), hours(first, "hourly")) == ("new", [10])
    assert [run.pipeline for run in first.runs()] == ["new", "gold", "new", "gold"]
    assert first.run(running.id).status == "completed"
    assert (renames_in_audit(first).count(("pipeline", "old", "new")), first.alerts()) == (1, [])


def test_a_node_that_crashed_has_no_say_and_with_its_old_files_undoes_nothing(cluster, nodes):
    first, second = nodes
    deploy(first)
    cluster.sync()
    cluster.advance(3)
    cluster.crash(second)
    cluster.advance(20)
    cluster.sync()
    assert name_in_use(first) == "new"

    second = cluster.start(second.project)
    cluster.sync()
    assert (name_in_use(second), len(identities(second))) == ("new", 3)
    cluster.advance(6)
    cluster.crash(first)
    cluster.advance(20)
    cluster.sync()
    assert name_in_use(second) == "new"


def test_a_rollback_on_every_node_brings_the_old_name_back(cluster, nodes):
    for old, new, keys in (("old", "new", DECLARED), ("new", "old", {})):
        for node, expected in zip(nodes, (old, new), strict=True):
            deploy(node, old, new, **keys)
            cluster.sync()
            assert name_in_use(node) == expected
        cluster.sync()


def test_a_node_that_went_back_before_the_others_followed_has_not_agreed(cluster, nodes):
    first, second = nodes
    for node, names in ((first, ("old", "new")), (first, ("new", "old")), (second, ("old", "new"))):
        rename(node.project, *names)
        cluster.sync()
    assert name_in_use(first) == "old"
