"""What the API, the command line and the metrics say of pools, and of the workers of several nodes."""

from contextlib import closing
from dataclasses import replace
from datetime import timedelta

import pytest

from tests.operating.test_metrics import scrape
from tests.support.cluster import Cluster
from tests.support.commands import data, printed
from tests.support.project import command, schedule
from tests.support.site import Site, items, ok
from tocsin.store.runs import pools


def crowded(project, rig_at):
    """Run 1 holds the slot. Runs 2 and 3, of which 4 and 5 are alike, and the urgent 6 wait for it."""
    project.settings(pools={"crm": 1, "idle": 2})
    project.pipeline("secret", command("only", "true", pool="crm"))
    project.pipeline(
        "sales", command("push", "true", pool="crm"), command("last", "true", ["push"], pool="crm")
    )
    project.pipeline("urgent", command("a", "true"), command("b", "true", ["a"], pool="crm"), priority=5)
    rig = rig_at()
    for name in ("secret", "secret", "sales", "sales", "sales", "urgent"):
        rig.start_run(name)
        rig.advance(timedelta(seconds=1))
    rig.finish(6, "a")
    return rig


def line_of(pool):
    keys = ("place", "run_id", "pipeline", "block", "priority", "queued_behind")
    return [tuple(each[key] for key in keys) for each in pool["waiters"]]


def of_pools(client):
    return {key: value for key, value in scrape(client).items() if key[0].startswith("pool") and "crm" in key}


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_who_holds_and_who_waits_in_the_order_of_their_turns(project, rig_at, request, database):
    if database == "postgres":
        request.getfixturevalue("on_postgres")
    rig = crowded(project, rig_at)
    admin = Site(rig).admin

    crm, idle = items(admin, "/pools")
    assert [(each["size"], each["holding"], each["waiting"]) for each in (crm, idle)] == [
        (1, 1, 5),
        (2, 0, 0),
    ]
    since = rig.run(1).started_at.isoformat()
    assert crm["holders"] == [{"run_id": 1, "pipeline": "secret", "block": "only", "since": since}]
    assert line_of(crm) == [
        (1, 6, "urgent", "b", 5, 0),
        (2, 2, "secret", "only", 0, 0),
        (3, 3, "sales", "push", 0, 2),
    ]
    assert items(admin, "/pools", cursor=ok(admin.get("/pools?limit=1"))["next_cursor"]) == [idle]
    waits = {run.id: [each.waits_for_pool for each in rig.run(run.id).blocks] for run in rig.runs()}
    assert waits == {1: [None], 2: ["crm"], 6: [None, "crm"]} | {each: ["crm", None] for each in (3, 4, 5)}

    for block, next_run in (((1, "only"), 6), ((6, "b"), 2), ((2, "only"), 3)):
        rig.finish(*block)
        assert [each["run_id"] for each in items(admin, "/pools")[0]["holders"]] == [next_run]
    assert [each.waits_for_pool for each in rig.run(3).blocks] == [None, None]


def test_a_viewer_gets_only_counts_of_other_pipelines(project, rig_at):
    site = Site(crowded(project, rig_at))
    viewer = site.user("viewer", {"sales": "CAN_VIEW"})

    crm, _ = items(viewer, "/pools")
    assert (crm["holding"], crm["waiting"], crm["holders"]) == (1, 5, [])
    assert line_of(crm) == [(3, 3, "sales", "push", 0, 2)]
    assert of_pools(viewer) == {
        ("pool_size", "crm"): 1,
        ("pool_holding", "(other)", "crm"): 1,
        ("pool_waiting", "sales", "crm"): 3,
        ("pool_waiting", "(other)", "crm"): 2,
    }
    assert of_pools(site.admin)["pool_holding", "secret", "crm"] == 1


def test_a_waiter_that_is_passed_over_for_now_is_still_listed(project, rig_at):
    rig = crowded(project, rig_at)
    admin = Site(rig).admin
    before = items(admin, "/pools")
    with rig.context.db.write() as connection:
        pools.save_waiter(connection, replace(pools.waiters(connection, "crm")[0], is_absent=True))

    assert items(admin, "/pools") == before


def test_the_commands_need_no_server(project, rig_at):
    crowded(project, rig_at).crash()

    def lines(*arguments):
        return [line.split() for line in printed(project.root, *arguments).splitlines()]

    table = lines("pools")
    assert table[1:3] == [["crm", "1", "1", "5"], ["idle", "2", "0", "0"]]
    assert table[5][:5] == ["crm", "holds", "1", "secret", "only"]
    assert table[8][1:6] + table[8][-2:] == ["waits", "(3)", "3", "sales", "push", "0", "2"]
    assert line_of(data(project.root, "pools")[0])[0] == (1, 6, "urgent", "b", 5, 0)
    assert ["Priority", "5"] in lines("runs", "show", "6")
    assert ["b", "pending", "0", "waits", "for", "pool", "crm"] in lines("runs", "show", "6")
    assert "Priority" not in printed(project.root, "runs", "show", "1")


@pytest.mark.usefixtures("on_postgres")
def test_forecasts_simulations_and_metrics_count_the_workers_of_every_live_node(project):
    project.settings(concurrency=2)
    project.pipeline("etl")
    project.triggers("etl", *(schedule(f"t{number}", "0 6 * * *") for number in range(5)))
    span = {"start_datetime": "2090-01-01", "end_datetime": "2090-01-02"}
    with closing(Cluster(project)) as cluster:
        first = cluster.start()
        run_id, admin = first.start_run("etl"), Site(first).admin
        cluster.advance(2)
        cluster.finish(run_id)

        def workers():
            peak = ok(admin.post("/simulations", json=span))["totals"]["peak_concurrency"]
            return peak, ok(admin.get("/load"))["capacity"], scrape(admin)["workers",]

        second = cluster.start()
        assert workers() == (4, 4, 4)
        cluster.stop(second)
        assert workers() == (2, 2, 2)
