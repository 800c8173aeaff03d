"""One run per customer: on one node, on several, and in a simulation."""

from datetime import timedelta

import pytest

from tests.support.cluster import Cluster
from tests.support.rig import at
from tests.support.site import Site, ok
from tocsin.model.errors import ConflictError, QueueFullError
from tocsin.model.webhook import KeyedConcurrency
from tocsin.rules.runs.admission import key_of


def hook(project, settings=None, **concurrency):
    project.pipeline("etl")
    project.settings(**{"concurrency": 8} | (settings or {}))
    entry = {"name": "hook", "schedule_type": "api", "status": "active"}
    project.triggers("etl", entry | {"concurrency": {"key": "customer"} | concurrency})


def call(rig, *customers):
    return [rig.call(variables={"customer": each} if each else {}) for each in customers]


def running(rig):
    return [run_id for run_id, _ in rig.executing]


def test_keys_wait_in_order_and_pass_each_other(project, rig_at):
    hook(project)
    rig = rig_at()
    call(rig, 1, "1", 1, "b", None, None)
    assert running(rig) == [1, 4, 5]
    behind = "run 1 is still in progress (concurrency is 1 for runs with customer=1)"
    admin = Site(rig).admin
    reasons = {each["id"]: each["reason"] for each in ok(admin.get("/runs"))["items"]}
    assert reasons[2] == reasons[3] == f"waiting: {behind}"
    assert reasons[6].endswith("for runs with no customer)")
    assert behind in ok(admin.get(f"/triggers/{rig.trigger('hook').id}/why"))["answer"]
    rig.restart()
    rig.finish(1, error="boom")
    rig.finish(5)
    assert running(rig) == [2, 4, 6]
    ok(Site(rig).admin.patch(f"/triggers/{rig.trigger('hook').id}", json={"concurrency": None}))
    rig.settle()
    assert running(rig) == [2, 3, 4, 6]


def test_skipping_counts_only_the_same_key(project, rig_at):
    hook(project, limit=2, on_limit="skip")
    rig = rig_at()
    call(rig, "a", "a", "b")
    with pytest.raises(ConflictError, match="concurrency is 2 for runs with customer=a"):
        call(rig, "a")
    assert rig.decisions("hook")[-1].outcome == "skipped"
    rig.finish(1)
    assert call(rig, "a") == [4]


def test_one_keys_queue_takes_neither_the_workers_nor_all_the_room(project, rig_at):
    hook(project, {"concurrency": 2, "on_concurrency_reached": "skip", "max_queued_runs": 4})
    rig = rig_at()
    call(rig, "a", "a", "a")
    with pytest.raises(QueueFullError, match="customer=a have taken their share"):
        call(rig, "a")
    call(rig, "b")
    assert running(rig) == [1, 4]


def test_nodes_share_the_limit(project, on_postgres):
    hook(project)
    cluster = Cluster(project)
    try:
        nodes = [cluster.start(), cluster.start()]
        for number, customer in enumerate("aaabbb"):
            call(nodes[number % 2], customer)
            cluster.settle()
        for done, then in ((None, [1, 4]), (4, [1, 5]), (1, [2, 5]), (5, [2, 6]), (2, [3, 6])):
            if done:
                cluster.finish(done)
            cluster.advance(1)
            assert running(cluster) == then
    finally:
        cluster.close()


@pytest.mark.parametrize(("on_limit", "minutes"), [("wait", [0, 2, 10, 20]), ("skip", [0, 2])])
def test_a_simulation_follows_the_keys(project, rig_at, on_limit, minutes):
    hook(project, on_limit=on_limit)
    rig = rig_at()
    call(rig, "timed")
    rig.advance("09:10")
    rig.finish_all()
    start = at("10:00")
    events = [
        {"at": f"{start + timedelta(minutes=n)}", "trigger": "etl/hook", "variables": {"customer": each}}
        for n, each in enumerate("aaba")
    ]
    asked = {"start_datetime": str(start), "end_datetime": str(at("11:00")), "events": events}
    found = ok(Site(rig).admin.post("/simulations", json=asked))
    starts = [each for each in found["items"] if each["outcome"] == "fired"]
    assert [int(each["at"][14:16]) for each in starts] == minutes
    assert all("customer=a" in each["queued_behind"] for each in starts[2:])


def test_any_value_makes_a_short_printable_key():
    def key(value):
        return key_of(KeyedConcurrency(key="event.items.0.id"), {}, {"items": [{"id": value}]})

    keys = [key(each) for each in (0, False, "a\x00", "a\x01", "x" * 5000, "x" * 5001, {"a": 1}, None)]
    assert len(set(keys)) == len(keys)
    assert all(each.isprintable() and len(each) < 120 for each in keys)
    assert (
        key("") == key_of(KeyedConcurrency(key="event.items.0.id"), {}, {"items": 5}) == "no event.items.0.id"
    )
