"""Nodes with different versions of the project's files."""

from contextlib import closing

import pytest

from tests.support.project import Project, schedule
from tocsin.core.context import Context
from tocsin.engine.loader.loader import ProjectSync
from tocsin.queries.node_views import node_views

OLD, NEW = "@daily", "@hourly"


@pytest.fixture
def copy_with(tmp_path):
    def write(interval, name=None):
        root = tmp_path / (name or interval)
        project = Project(root)
        project.pipeline("etl")
        project.triggers("etl", schedule("nightly", interval))
        if interval == NEW:
            project.pipeline("added")
            project.triggers("added", schedule("extra", "@daily"))
        return project

    return write


@pytest.fixture
def half_upgraded(cluster, copy_with):
    return cluster.start(copy_with(OLD)), cluster.start(copy_with(NEW))


def in_use(cluster):
    rig = cluster.awake[0]
    return rig.trigger("nightly").definition.schedule_interval, rig.trigger("extra").active


def wait(cluster, seconds):
    cluster.advance(seconds)
    cluster.sync()


def test_restarts_and_a_crash_never_bring_the_old_files_back(cluster, half_upgraded):
    old, new = half_upgraded
    version = old.trigger("nightly").version
    old.project.triggers("etl", schedule("nightly", OLD))
    cluster.sync()
    cluster.stop(old)
    old = cluster.start(old.project)
    differing = {each.id: each.pipelines_differing for each in node_views(old.context)}
    assert (differing[old.context.node_id], differing[new.context.node_id]) == (["added", "etl"], [])

    cluster.stop(new)
    wait(cluster, 5)
    new = cluster.start(new.project)
    wait(cluster, 5)
    cluster.crash(new)
    wait(cluster, 20)

    assert (in_use(cluster), old.trigger("nightly").version) == ((NEW, True), version)


def test_stopping_the_new_node_beside_one_that_only_lags_is_no_rollback(cluster, half_upgraded):
    cluster.stop(half_upgraded[1])
    wait(cluster, 20)
    assert in_use(cluster) == (NEW, True)


@pytest.mark.parametrize("order", ["stop first", "start first", "kill first"])
def test_replacing_the_new_node_by_an_old_one_is_a_rollback(cluster, half_upgraded, order):
    old, new = half_upgraded
    if order != "start first":
        (cluster.stop if order == "stop first" else cluster.crash)(new)
    cluster.start(old.project)
    if order == "start first":
        cluster.stop(new)
    wait(cluster, 0 if order == "stop first" else 16)
    assert in_use(cluster) == (OLD, False)

    cluster.start(new.project)
    assert in_use(cluster) == (NEW, True)


def test_putting_the_old_files_back_counts_once_every_node_has_them(cluster, copy_with, half_upgraded):
    nodes = [half_upgraded[1], cluster.start(copy_with(NEW, "third"))]
    for rig, expected in zip(nodes, [NEW, OLD], strict=True):
        rig.project.triggers("etl", schedule("nightly", OLD))
        cluster.sync()
        assert in_use(cluster)[0] == expected


def test_a_commands_working_copy_does_not_redefine_what_servers_run(cluster, copy_with):
    server, laptop = cluster.start(copy_with(NEW)), copy_with(OLD)
    with closing(Context(laptop.root, server.context.settings, clock=server.context.clock)) as node:
        ProjectSync(node, with_triggers=False).load_all(cluster.now)
    assert server.run(server.start_run("added")).status == "running"
