"""Two nodes' transactions, forced to overlap at the moment that matters."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta

import pytest
from sqlalchemy import Engine, event

from tests.support.project import command, schedule, webhook
from tests.support.scripted_state import report, stored
from tests.support.waiting import until
from tocsin.executors.protocol import Asked
from tocsin.model.errors import ConflictError, UnavailableError
from tocsin.model.requests import RunOptions, RunRequest
from tocsin.model.state import StateEdit
from tocsin.operations import runs, state
from tocsin.store.runs import claims
from tocsin.store.runs.runs import lock as lock_run
from tocsin.store.triggers import triggers


@pytest.fixture
def meanwhile(postgres, on_postgres):
    """Just after the next statement with these words, another thread acts until it is done or must wait."""
    arranged, started = [], []

    def is_waiting():
        return postgres.query(
            "SELECT 1 FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND datname = current_database()",
            on_postgres,
        )

    @event.listens_for(Engine, "after_cursor_execute")
    def interrupt(_connection, _cursor, statement, *_):
        if arranged and arranged[0][0] in statement:
            started.append(acting := threads.submit(arranged.pop()[1]))
            until(lambda: acting.done() or is_waiting(), "the other transaction")

    def arrange(words, action):
        arranged.append((words, action))
        return lambda: started[0].result()

    with ThreadPoolExecutor() as threads:
        yield arrange
    event.remove(Engine, "after_cursor_execute", interrupt)
    assert started


@pytest.fixture
def two(project, cluster):
    def start(*entries, **keys):
        project.pipeline("etl", **keys)
        project.triggers("etl", *entries)
        return cluster.start(), cluster.start()

    return start


def enqueue(rig, key=None):
    return runs.start_manual(rig.context, RunRequest(pipeline="etl"), key)


def call(rig, key=None, **variables):
    hook = rig.trigger("hook")
    return runs.start_by_api(rig.context, hook.id, hook.token, RunOptions(variables=variables), {}, key)


def test_a_cancel_during_a_claim_waits_and_stops_the_run(two, cluster, meanwhile):
    first, second = two()
    enqueue(first)
    cancelled = meanwhile("SKIP LOCKED", lambda: runs.cancel(second.context, 1))

    first.dispatcher.step(cluster.now)

    assert (cancelled().status, first.executing) == ("running", [(1, "only")])
    cluster.settle()
    assert (first.run(1).status, cluster.executing) == ("cancelled", [])


def test_a_claim_during_a_cancel_starts_the_next_run_instead(two, cluster, meanwhile):
    first, second = two()
    enqueue(first), enqueue(first)
    claimed = meanwhile("FOR NO KEY UPDATE", lambda: first.dispatcher.step(cluster.now))

    runs.cancel(second.context, 1)
    claimed()
    cluster.advance(6)

    assert (first.run(1).status, first.run(1).started_at) == ("cancelled", None)
    assert cluster.executing == [(2, "only")]


def test_a_cancel_while_a_child_is_started_reaches_the_child(project, cluster, meanwhile):
    project.pipeline(
        "etl",
        command("a", "true"),
        {"uuid": "call", "run_pipeline": "child", "wait": False, "upstream_blocks": ["a"]},
        command("z", "true"),
    )
    project.pipeline("child")
    first, second = cluster.start(), cluster.start()
    first.executor.finish(first.start_run("etl"), "a")
    cancelled = meanwhile("INSERT INTO runs", lambda: runs.cancel(second.context, 1))

    first.dispatcher.step(cluster.now)
    cancelled()
    cluster.settle()

    assert [run.status for run in first.runs()] == ["cancelled", "cancelled"]


def test_a_report_for_a_run_that_is_being_cancelled_is_kept_and_starts_nothing(project, cluster, meanwhile):
    project.pipeline("etl", command("a", "true"), command("b", "true", ["a"]))
    first, second = cluster.start(), cluster.start()
    first.executor.finish(first.start_run("etl"), "a")
    reported = meanwhile("FOR NO KEY UPDATE", lambda: first.dispatcher.step(cluster.now))

    runs.cancel(second.context, 1)
    reported()
    cluster.advance(1)

    assert (first.run(1).status, first.run(1).blocks[1].attempts) == ("cancelled", [])


def test_two_nodes_at_one_limit_start_one_run_between_them(two, cluster, meanwhile):
    first, second = two(webhook(), concurrency_config={"pipeline_run_limit_all_triggers": 1})
    enqueue(first), call(second)
    stepped = meanwhile("UPDATE runs", lambda: second.dispatcher.step(cluster.now))

    first.dispatcher.step(cluster.now)
    stepped()
    cluster.advance(1)
    assert cluster.executing == [(1, "only")]

    cluster.finish(1)
    cluster.advance(1)
    assert cluster.executing == [(2, "only")]


def test_a_limited_queue_keeps_its_order_while_its_first_run_is_locked(two, cluster):
    first, second = two(webhook(settings={"pipeline_run_limit": 1}))
    call(first), call(first)

    with second.context.db.write_rows() as connection:
        claims.lock_front(connection, claims.Choice(f"trigger:{first.trigger('hook').id}", None), 1)
        first.settle()
        assert first.executing == []
    cluster.advance(1)

    assert cluster.executing == [(1, "only")]


@pytest.mark.parametrize(
    "keys",
    [
        {"settings": {"skip_if_previous_running": True}},
        {"concurrency": {"key": "n", "limit": 1, "on_limit": "skip"}},
    ],
)
def test_two_requests_cannot_both_pass_a_limit_that_skips(two, meanwhile, keys):
    first, second = two(webhook(**keys))
    other = meanwhile("INSERT INTO runs", lambda: call(second, n=1))

    call(first, n=1)

    with pytest.raises(ConflictError, match="run 1 is still in progress"):
        other()


@pytest.mark.parametrize("skips", [False, True])
def test_one_key_from_two_nodes_gives_both_the_same_run(two, meanwhile, skips):
    first, second = two(webhook(settings={"skip_if_previous_running": skips}))
    other = meanwhile("INSERT INTO runs", lambda: call(second, "once"))

    assert call(first, "once").id == other().id
    assert (len(first.runs()), [each.outcome for each in first.decisions("hook")]) == (1, ["fired"])


def test_two_schedulers_fire_a_slot_once(two, cluster, meanwhile):
    first, second = two(schedule("hourly", "@hourly"))
    cluster.now = first.trigger("hourly").due_at
    stepped = meanwhile("INSERT INTO runs", lambda: second.scheduler.step(cluster.now))

    first.scheduler.step(cluster.now)
    stepped()
    second.scheduler.step(cluster.now)

    assert (len(first.runs()), len(first.decisions("hourly"))) == (1, 1)


def test_two_nodes_take_the_last_slot_of_a_pool_once(project, cluster, meanwhile):
    project.settings(pools={"crm": 1})
    project.pipeline("etl", command("only", "true", pool="crm"))
    first, second = cluster.start(), cluster.start()
    enqueue(first), enqueue(second)
    stepped = meanwhile("UPDATE runs", lambda: second.dispatcher.step(cluster.now))

    first.dispatcher.step(cluster.now)
    stepped()
    cluster.advance(1)
    assert cluster.executing == [(1, "only")]

    cluster.finish(1)
    assert cluster.executing == [(2, "only")]


@contextmanager
def frozen_with(rig, trigger):
    with rig.context.db.write_rows() as connection:
        triggers.lock(connection, [trigger.id])
        yield


def test_a_node_frozen_in_a_write_delays_only_what_it_has_locked(project, cluster):
    project.pipeline("etl")
    project.pipeline("other")
    project.pipeline("report")
    project.triggers("report", {"name": "after", "run_after": {"pipelines": ["etl"]}, "status": "active"})
    frozen, awake = cluster.start(), cluster.start()
    followed = awake.start_run("etl")

    with frozen_with(frozen, awake.trigger("after")):
        awake.finish(followed)
        awake.finish(free := awake.start_run("other"))
        assert (awake.run(followed).status, awake.run(free).status) == ("running", "completed")
    cluster.advance(1)

    assert (awake.run(followed).status, len(awake.runs(pipeline="report"))) == ("completed", 1)


def test_a_renewal_ends_the_write_of_a_frozen_node_but_not_one_of_its_own(two, cluster, monkeypatch):
    frozen, awake = two(webhook())
    monkeypatch.setattr("tocsin.store.db.postgres.SILENCE_SECONDS", 0)

    with frozen_with(awake, awake.trigger("hook")):
        awake.context.db.evict_frozen()
    cluster.freeze(frozen)
    with pytest.raises(UnavailableError), frozen_with(frozen, awake.trigger("hook")):
        cluster.advance(3)


def test_a_node_takes_back_a_run_that_it_still_remembers(project, cluster):
    project.pipeline("etl")
    first = cluster.start()
    first.start_run("etl")
    second = cluster.start()
    cluster.freeze(first)
    cluster.advance(25)
    assert second.executing == [(1, "only")]
    cluster.stop(second)
    cluster.thaw(first)
    assert first.executing == [(1, "only")]


def test_a_postponed_end_does_not_stop_all_starts(project, cluster):
    project.pipeline("etl", concurrency_config={"pipeline_run_limit_all_triggers": 5})
    project.pipeline("other")
    project.pipeline("report")
    project.triggers("report", {"name": "after", "run_after": {"pipelines": ["etl"]}, "status": "active"})
    frozen, awake = cluster.start(), cluster.start()
    cluster.freeze(frozen)
    ids = [awake.start_run("etl") for _ in range(3)]
    with frozen_with(frozen, awake.trigger("after")):
        for each in ids:
            awake.executor.finish(each)
        free = runs.start_manual(awake.context, RunRequest(pipeline="other")).id
        for _ in range(20):  # A step waits 10 ms for each of the three.
            awake.dispatcher.step(cluster.now)
            cluster.now += timedelta(milliseconds=30)
        assert awake.executing == [(free, "only")]


def test_a_passed_over_run_is_not_forgotten(project, cluster):
    project.pipeline("etl")
    node = cluster.start()
    enqueue(node), enqueue(node)
    with node.context.db.write_rows() as connection:
        lock_run(connection, 1)
        node.settle()
    cluster.advance(1)
    assert node.executing == [(1, "only"), (2, "only")]


def test_a_failed_parents_child_is_cancelled_after_a_crash(project, cluster):
    project.pipeline("parent", {"uuid": "call", "run_pipeline": "child"}, command("z", "true"))
    project.pipeline("child")
    first = cluster.start()
    first.start_run("parent")
    second = cluster.start()
    with second.context.db.write_rows() as connection:  # As another node's step does.
        lock_run(connection, 2)
        first.finish(1, "z", error="boom")
    cluster.crash(first)
    cluster.advance(25)
    assert (second.run(1).status, second.run(2).status) == ("failed", "cancelled")


def test_two_nodes_that_share_a_folder_both_set_their_variable(project, two, cluster, meanwhile):
    nodes = two(variables={"x": 0})
    for name, rig in zip("ab", nodes, strict=True):
        process = rig.executor.executing[rig.start_run("etl"), "only"][0]
        rig.executor.reply = lambda *_: None
        rig.executor.report(Asked(process, 1, {"about": "variables", "pipeline": "etl", "put": {name: 1}}))

    def text_after_the_others_step():
        nodes[1].dispatcher.step(cluster.now)
        return project.read("pipelines/etl/metadata.yaml")

    seen = meanwhile("pg_try_advisory", text_after_the_others_step)
    nodes[0].dispatcher.step(cluster.now)
    cluster.advance(1)

    assert "b: 1" not in seen()
    assert all(f"{name}: 1" in project.read("pipelines/etl/metadata.yaml") for name in "ab")


def test_a_run_that_meets_its_limit_while_the_last_one_ends_starts_at_once(two, cluster, meanwhile):
    first, second = two(webhook(), concurrency_config={"pipeline_run_limit_all_triggers": 1})
    first.executor.finish(first.start_run("etl"))
    stepped = meanwhile("INSERT INTO attempts", lambda: (call(second), second.turn()))

    first.turn()
    stepped()
    cluster.settle()

    assert cluster.executing == [(2, "only")]


@pytest.mark.parametrize("rival", ["run", "person"])
def test_of_two_that_change_a_new_key_at_once_the_second_is_refused(two, cluster, meanwhile, rival):
    def edit_in_vain():
        with pytest.raises(ConflictError):
            state.edit(second.context, "etl", StateEdit(set={"since": 2}, if_unchanged={"since": None}))

    first, second = two()
    first.start_run("etl"), second.start_run("etl")
    report(first, 1, state={"since": "1"})
    if rival == "run":
        report(second, 2, state={"since": "2"})
        acted = meanwhile("FROM states", lambda: second.dispatcher.step(cluster.now))
    else:
        acted = meanwhile("FROM states", edit_in_vain)

    first.dispatcher.step(cluster.now)
    acted()
    cluster.advance(1)

    assert (stored(first), first.run(1).status) == ({"since": 1}, "completed")
    assert first.run(2).status == ("failed" if rival == "run" else "running")
