"""Runs, limits and alerts across nodes."""

import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from tests.support.outbox import deliver, deliveries
from tests.support.project import command, schedule, webhook
from tests.support.receivers import webhook_receiver
from tests.support.rig import at
from tocsin.core.alert_outbox import raise_alert
from tocsin.engine.alerts import notifier
from tocsin.engine.alerts.sender import AlertSender
from tocsin.model.alert import Alert, AlertKind
from tocsin.model.errors import ConflictError, UnavailableError
from tocsin.model.requests import RunOptions, RunRequest
from tocsin.operations import runs
from tocsin.operations.triggers import enable
from tocsin.store import alerts


def queue(rig, count, pipeline="etl"):
    for _ in range(count):
        runs.start_manual(rig.context, RunRequest(pipeline=pipeline))


def tries(rig, run_id=1):
    return [[each.status for each in block.attempts] for block in rig.run(run_id).blocks]


def test_each_node_adds_its_concurrency_and_takes_what_another_has_no_worker_for(project, cluster):
    project.settings(concurrency=2)
    project.pipeline("etl")
    nodes = [cluster.start() for _ in range(3)]
    queue(nodes[0], 9)
    cluster.settle()
    assert [len(each.executing) for each in nodes] == [2, 2, 2]

    cluster.freeze(nodes[0])
    cluster.finish(3)
    assert [run_id for run_id, _ in cluster.executing] == [1, 2, 4, 5, 6, 7]


def test_a_run_that_its_own_node_starts_wakes_no_other(project, cluster):
    project.pipeline("etl")
    project.triggers("etl", webhook())
    busy, idle = cluster.start(), cluster.start()
    idle.context.wakeups.alerts.clear()  # A rig has no loop that would have taken it.

    busy.finish(busy.call())
    cluster._wait_for_notices()

    assert [name for name, signal in idle.context.wakeups.by_name.items() if signal.is_set()] == []


def test_a_run_that_ends_frees_the_limit_for_a_queue_that_only_a_frozen_node_knew(project, cluster):
    project.pipeline("etl", concurrency_config={"pipeline_run_limit_all_triggers": 1})
    project.triggers("etl", webhook())
    first, second = cluster.start(), cluster.start()
    first.start_run("etl")
    second.call()
    cluster.freeze(second)

    cluster.finish(1)

    assert first.executing == [(2, "only")]


@pytest.mark.parametrize("limit", ["pipeline_run_limit", "pipeline_run_limit_all_triggers"])
def test_a_run_limit_holds_across_nodes(project, cluster, limit):
    project.pipeline("etl", concurrency_config={limit: 1})
    project.triggers("etl", webhook())
    nodes = [cluster.start(), cluster.start()]
    for rig in nodes * 2:
        rig.call()
    for run_id in range(1, 5):
        cluster.advance(1)
        assert cluster.executing == [(run_id, "only")]
        cluster.finish(run_id)


def test_requests_that_race_on_two_nodes_cannot_both_pass_a_limit(project, cluster):
    project.pipeline("etl")
    project.triggers("etl", webhook(settings={"skip_if_previous_running": True}))
    nodes = [cluster.start(), cluster.start()]
    hook, together = nodes[0].trigger("hook"), threading.Barrier(2)

    def is_accepted(rig):
        together.wait()
        try:
            return runs.start_by_api(rig.context, hook.id, hook.token, RunOptions(), {}, None).id
        except ConflictError:
            return None

    with ThreadPoolExecutor(2) as threads:
        for _ in range(10):
            [run_id] = filter(None, threads.map(is_accepted, nodes))
            runs.cancel(nodes[0].context, run_id)


def test_a_parent_hears_at_once_of_its_child_on_another_node_and_a_cancel_reaches_both(project, cluster):
    project.settings(concurrency=1)
    project.pipeline("etl", {"uuid": "call", "run_pipeline": "child"}, command("busy", "true"))
    project.pipeline("child")
    first, second = cluster.start(), cluster.start()
    first.start_run("etl")
    cluster.settle()
    assert (first.executing, second.executing) == ([(1, "busy")], [(2, "only")])
    cluster.finish(2)
    assert first.blocks(1) == {"busy": "running", "call": "completed"}

    second.do(runs.cancel, 1)
    cluster.settle()
    assert (cluster.executing, first.run(1).status) == ([], "cancelled")


def test_a_cancel_counts_even_if_its_notice_comes_after_the_blocks_end(project, cluster):
    project.pipeline("etl", command("a", "true"), command("b", "true", ["a"]))
    first, second = cluster.start(), cluster.start()
    first.start_run("etl")
    second.do(runs.cancel, 1)
    cluster._wait_for_notices()
    first.context.wakeups.run_changed.clear()

    first.finish(1, "a")

    assert (first.run(1).status, tries(first)[1]) == ("cancelled", [])


def test_a_dead_nodes_run_resumes_within_20_seconds_and_no_slot_is_missed(project, cluster):
    project.pipeline("etl", command("a", "true"), command("b", "true", ["a"]))
    project.pipeline("tick")
    project.triggers("tick", schedule("often", "* * * * * */5", settings={"catch_up": "none"}))
    dying, other = cluster.start(), cluster.start()
    dying.finish(dying.start_run("etl"), "a")

    cluster.crash(dying)
    cluster.advance(14)
    assert tries(other) == [["completed"], ["running"]]
    cluster.advance(6)

    assert tries(other) == [["completed"], ["interrupted", "running"]]
    assert other.dates(pipeline="tick") == [at(f"09:00:{second:02}") for second in (5, 10, 15, 20)]


def test_a_node_that_starts_beside_a_running_one_takes_nothing_for_missed(project, cluster):
    project.pipeline("etl")
    project.triggers("etl", schedule("often", "* * * * * */5", settings={"catch_up": "none"}))
    cluster.freeze(cluster.start())
    cluster.advance(7)
    assert cluster.start().dates() == [at("09:00:05")]


def test_a_thawed_node_can_write_nothing_about_a_run_that_it_lost(project, cluster):
    project.pipeline("etl", retry_config={"retries": 1, "delay": 16})
    frozen, other = cluster.start(), cluster.start()
    frozen.finish(frozen.start_run("etl"), error="once")  # No attempt is open, so only the owner fences it.
    cluster.freeze(frozen)
    cluster.advance(40)
    assert other.executing == [(1, "only")]

    cluster.thaw(frozen)

    assert (frozen.executing, tries(other)) == ([], [["failed", "running"]])


def test_an_outage_over_a_slot_gives_one_run_and_keeps_the_results_that_came_in_it(
    project, cluster, postgres
):
    project.pipeline("etl")
    project.pipeline("tick")
    project.triggers("tick", schedule("hourly", "@hourly", settings={"catch_up": "none"}))
    cluster.now = at("09:59:50")
    nodes = [cluster.start(), cluster.start()]
    for rig in nodes:
        rig.start_run("etl")
    cluster.settle()

    postgres.stop()
    nodes[1].executor.finish(2)
    cluster.now = at("10:00:20")
    for rig in nodes:
        rig.executor.watch_the_lease(cluster.now)
        for service in (rig.lease, rig.scheduler, rig.dispatcher):
            with pytest.raises(UnavailableError):
                service.step(cluster.now)
    assert cluster.executing == []
    postgres.start()
    for rig in nodes:
        rig.settle()

    assert nodes[0].dates(pipeline="tick") == [at("10:00")]
    assert [tries(nodes[0], run_id) for run_id in (1, 2)] == [[["interrupted", "running"]], [["completed"]]]


def test_a_hold_and_an_sla_work_from_any_node(project, cluster):
    project.settings(alerts={"events": ["sla"]})
    project.pipeline("etl")
    project.triggers("etl", schedule("often", "* * * * * */5", sla=2))
    first, second = cluster.start(), cluster.start()
    cluster.advance(5)
    second.do(enable.set_hold, True)
    cluster.advance(6)
    assert (first.dates(), [each.kind for each in first.alerts()]) == ([at("09:00:05")], ["sla"])


def test_an_alert_is_sent_by_one_node_unless_that_one_dies_first(project, cluster, monkeypatch):
    with webhook_receiver() as hook:
        project.settings(alerts={"urls": f"json://{hook.address}"})
        project.pipeline("etl")
        first, second = cluster.start(), cluster.start()
        first.finish(first.start_run("etl"), error="boom")
        with first.context.db.read() as connection:
            [destination] = alerts.next_due(connection)

        with monkeypatch.context() as dying:
            dying.setattr(notifier, "send", lambda *_: 1 / 0)
            with pytest.raises(ZeroDivisionError):
                AlertSender(first.context).deliver_next(destination, cluster.now)
        assert not AlertSender(second.context).deliver_next(destination, cluster.now)
        cluster.now += timedelta(minutes=1)
        with ThreadPoolExecutor() as threads:
            sent = threads.map(
                lambda rig: AlertSender(rig.context).deliver_next(destination, cluster.now), cluster.awake
            )

    assert (sorted(sent), len(hook.accepted)) == ([False, True], 1)


def test_alerts_from_several_nodes_make_one_digest_which_one_of_them_sends(project, cluster, monkeypatch):
    project.settings(alerts={"urls": "json://127.0.0.1:9"})
    project.pipeline("etl")
    first, second = cluster.start(), cluster.start()
    tries = []

    def raise_on(rig, number):
        with rig.context.db.write() as connection:
            alert = Alert(AlertKind.FAILURE, f"failure:{number}", "etl", f"alert {number}", "boom", number)
            raise_alert(rig.context, connection, alert, cluster.now)

    def send(_url, message, _reached):
        tries.append(message.headlines or message.title)
        if len(tries) == 3:  # The other node gets an alert to send while this one is at a second try.
            raise_on(second, 5)
            cluster.now += timedelta(seconds=59)
            deliver(second)
        return "busy" if len(tries) == 2 else None

    monkeypatch.setattr(notifier, "send", send)
    for number, rig in enumerate([first, second, first, second], 1):
        raise_on(rig, number)
        deliver(rig)
    for seconds, rig in ((60, second), (1, first)):
        cluster.now += timedelta(seconds=seconds)
        deliver(rig)

    digest = ("alert 2", "alert 3", "alert 4")
    assert tries == ["alert 1", digest, digest, "alert 5"]
    assert {each.status for each in deliveries(first)} == {"sent"}


def test_a_pools_slot_goes_to_the_run_that_has_waited_longest_on_any_node(project, cluster):
    project.settings(pools={"crm": 1})
    project.pipeline("wide", *(command(name, "true", pool="crm") for name in "abc"))
    project.pipeline("etl", command("a", "true"), command("b", "true", ["a"], pool="crm"))
    first, second = cluster.start(), cluster.start()
    first.start_run("wide")
    second.finish(second.start_run("etl"), "a")

    cluster.finish(1, "a")
    cluster.finish(1, "b")
    assert cluster.executing == [(2, "b")]
    cluster.finish(2, "b")
    assert cluster.executing == [(1, "c")]


def test_a_pools_slot_is_not_kept_for_a_frozen_node(project, cluster):
    project.settings(pools={"crm": 1})
    project.pipeline("etl", command("a", "true"), command("b", "true", ["a"], pool="crm"))
    awake, frozen = cluster.start(), cluster.start()
    for rig in (awake, frozen, awake):
        rig.finish(rig.start_run("etl"), "a")
    cluster.freeze(frozen)

    cluster.finish(1, "b")
    cluster.advance(1)

    assert cluster.executing == [(3, "b")]
