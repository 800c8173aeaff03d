"""Approval blocks on a server."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from tests.support.project import command
from tests.support.site import Site, items, ok, refusal
from tocsin.executors.protocol import ChildAwaited, ChildRequested
from tocsin.model.pipeline import Pipeline
from tocsin.model.validation import check
from tocsin.queries.planning import scenarios


def approval(after=(), **keys):
    return {"uuid": "sign_off", "approval": "Publish?", "upstream_blocks": list(after)} | keys


def chain(**keys):
    return command("build", "x"), approval(["build"], **keys), command("publish", "x", ["sign_off"])


@pytest.fixture
def asked(project, rig_at):
    """A site whose run 1 has finished `build`."""

    def start(*blocks, **keys):
        project.pipeline("gold", *(blocks or chain()), **keys)
        site = Site(rig_at())
        site.rig.finish(site.rig.start_run("gold"), "build")
        return site

    return start


def decide(client, verb="approve", block="sign_off", **body):
    return client.post(f"/runs/1/blocks/{block}/{verb}", json=body)


def test_it_holds_no_worker_alerts_once_and_outlives_servers(project, asked):
    project.settings(concurrency=1)
    project.pipeline("other")
    rig = (site := asked(*chain(timeout=7200))).rig
    other = rig.start_run("other")
    assert rig.executing == [(other, "only")]
    rig.finish(other)
    drain = rig.dispatcher.drain()
    rig.settle()
    assert rig.dispatcher.idle.is_set()
    rig.dispatcher.suspend(drain)
    rig.settle()
    rig.restart()
    rig.restart()
    site = Site(rig)
    assert rig.run(1).reason == "waiting for approval of 'sign_off'"
    [alert] = rig.alerts()
    assert (alert.kind, alert.cause.splitlines()[0]) == ("approval", "Publish?")
    assert [(each["run_id"], each["attempt"]) for each in items(site.admin, "/approvals")] == [(1, 1)]

    rig.now += timedelta(hours=1)
    assert ok(decide(site.admin, note="checked"))["status"] == "approved"
    rig.restart()  # Before its node has heard of that.
    assert (rig.executing, rig.run(1).reason) == ([(1, "publish")], None)
    rig.finish_all()
    assert rig.run(1).status == "completed"
    [entry] = [each for each in items(Site(rig).admin, "/audit") if each["action"] == "approved"]
    assert (entry["actor"], entry["changes"]["note"]["new"]) == ("admin", "checked")
    with rig.context.db.read() as connection:
        assert scenarios.recorded(connection, rig.now).pipeline_paces["gold"].usual < timedelta(minutes=1)


def test_it_is_asked_while_all_workers_are_busy_and_holds_back_no_other_branch(project, asked):
    project.settings(concurrency=1)
    rig = asked(*chain(), command("beside", "x"), concurrency_config={"block_run_limit": 1}).rig
    assert (rig.executing, rig.blocks(1)["sign_off"]) == ([(1, "beside")], "waiting")


@pytest.mark.parametrize("ending", ["rejected by admin: wrong", "nobody decided within 60 s"])
def test_without_a_yes_nothing_after_it_runs(asked, ending):
    site = asked(
        *chain(timeout=60)[:2],
        command("publish", "x", ["sign_off", "build"], run_if="AT_LEAST_ONE_SUCCESS"),
        command("announce", "x", ["publish"], run_if="ALL_DONE"),
        command("reader", "x", reads=["sign_off"]),
        command("tell", "x", watches="sign_off", run_on="failed"),
        retry_config={"retries": 3, "delay": 0},
    )
    if "rejected" in ending:
        ok(decide(site.admin, "reject", note="wrong"))
    else:
        site.rig.restart("09:02")
        site = Site(site.rig)
    site.rig.settle()
    assert site.rig.executing == [(1, "tell")]
    site.rig.finish_all()
    assert (site.rig.run(1).status, site.rig.run(1).reason) == (
        "failed",
        f"block 'sign_off' failed: {ending}",
    )
    assert refusal(decide(site.admin))[0] == 409


def test_a_decision_and_an_ending_never_both_count(asked):
    site = asked(*chain(timeout=60))
    ok(decide(site.admin))
    site.rig.now += timedelta(seconds=61)
    site.rig.context.wakeups.run_changed.take()  # The signal is lost.
    site.rig.settle()
    assert site.rig.executing == [(1, "publish")]
    site.rig.finish_all()
    for stop, why in [
        (lambda: site.admin.post("/runs/1/cancel"), "being stopped"),
        (lambda: setattr(site.rig, "now", site.rig.now + timedelta(seconds=60)), "ran out"),
    ]:
        ok(site.admin.post("/runs/1/retry", json={"from_block": "sign_off"}))
        site.rig.settle()
        stop()
        assert why in refusal(decide(site.admin))[1]
        site.rig.settle()
        assert site.rig.executing == []


def test_only_those_named_decide_and_only_once(asked):
    site = asked(*chain(approvers=["ada", "group:Finance"]))
    ada, bob, eve = (site.user(name, {"gold": "CAN_VIEW"}) for name in ("ada", "bob", "eve"))
    ok(site.admin.patch("/users/bob", json={"groups": ["Finance"]}))
    for other in (eve, site.admin):
        assert refusal(decide(other)) == (403, "only ada or group:Finance may decide this")
    assert [len(items(each, "/approvals", mine=True)) for each in (ada, bob, eve)] == [1, 1, 0]
    assert refusal(decide(ada, block="build")) == (409, "block 'build' is not an approval")

    with ThreadPoolExecutor() as threads:
        answers = list(threads.map(decide, [ada, ada, bob, bob], ["approve", "approve", "reject", "reject"]))
    assert [each.status_code for each in answers] in ([200, 200, 409, 409], [409, 409, 200, 200])
    assert sum(each["action"] in ("approved", "rejected") for each in items(site.admin, "/audit")) == 1


def test_a_retry_asks_again_only_where_the_data_may_have_changed(asked):
    site = asked(*chain()[:2], command("rates", "x"), command("publish", "x", ["sign_off", "rates"]))
    rig = site.rig
    assert refusal(decide(site.user("viewer", {"gold": "CAN_VIEW"})))[0] == 403
    ok(decide(site.admin))
    rig.finish(1, "rates")
    rig.finish(1, "publish", error="it broke")
    ok(site.admin.post("/runs/1/retry", json={}))
    rig.settle()
    assert rig.executing == [(1, "publish")]
    for attempt, block in enumerate(["build", "rates"], 2):
        rig.finish_all()
        ok(site.admin.post("/runs/1/retry", json={"from_block": block}))
        rig.settle()
        rig.finish(1, block)
        assert rig.executing == []
        assert "asked again" in refusal(decide(site.admin, attempt=1))[1]
        ok(decide(site.admin, attempt=attempt))
        rig.settle()
    assert sum(alert.kind == "approval" for alert in rig.alerts()) == 3


def test_a_block_that_waits_for_a_child_which_asks_delays_no_drain(project, rig_at):
    project.pipeline("gold", approval())
    project.pipeline("parent")
    rig = rig_at()
    process, _ = rig.executor.executing[rig.start_run("parent"), "only"]
    rig.executor.report(ChildRequested(process=process, call=1, pipeline="gold", variables={}))
    rig.executor.reply = lambda *_: None
    rig.executor.report(ChildAwaited(process=process, call=2, run_id=2))
    rig.settle()
    rig.dispatcher.drain()
    rig.settle()
    assert rig.blocks(2) == {"sign_off": "waiting"}
    assert rig.dispatcher.idle.is_set()


def test_mistakes_are_refused():
    for blocks, words in [
        ([approval(approval=" ")], "write the question"),
        ([approval(approvers=[])], "at least 1"),
        ([approval(approvers="Ada")], "not a principal's name"),
        ([approval(approver="ada")], "approvers"),
        ([approval(pool="crm")], "executes nothing"),
        ([approval(command="x")], "only one of"),
        ([command("a", "x", approvers="ada")], "only an approval block"),
        ([approval(), command("a", "x", when={"sign_off": False})], "use `watches`"),
    ]:
        faults = check(Pipeline, {"blocks": blocks})[1]
        assert [each for each in faults if words in each.message and each.severity == "error"], (
            blocks,
            faults,
        )
