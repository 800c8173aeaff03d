"""Real `tocsin start` processes on one PostgreSQL. A start is dear, so each test goes through a lot."""

import os
import random
import re
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from datetime import datetime, timedelta
from itertools import count, pairwise

import httpx
import pytest

from tests.support.postgres import PASSWORD
from tests.support.project import command, gated, schedule, webhook
from tests.support.relay import Relay
from tests.support.server import Server, block_statuses
from tests.support.waiting import is_alive, until

EVERY_SECOND = "* * * * * *"
MIXED_REQUESTS = int(os.environ.get("MIXED_REQUESTS", "40"))


@pytest.fixture
def start_nodes(project, tmp_path, postgres, postgres_url):
    """All at once, so that they also race to make the tables."""
    numbers = count()

    def start_one(folder):
        environment = {"TOCSIN_STATE_DIR": folder, "TOCSIN_STORAGE_URL": "storage"}
        network = started.enter_context(closing(Relay(postgres.port)))
        url = network.rerouted(postgres_url)
        node = Server(project, tmp_path / f"node-{next(numbers)}.log", "--db", url, **environment)
        node.network = network
        return started.enter_context(closing(node))

    def start(*state_folders):
        with ThreadPoolExecutor() as threads:
            return list(threads.map(start_one, state_folders))

    with ExitStack() as started:
        yield start


def slots(node):
    return sorted(
        datetime.fromisoformat(run["execution_date"]) for run in node.items("/runs", pipeline="tick")
    )


def tick_on(node, more):
    wanted = len(slots(node)) + more
    until(lambda: len(slots(node)) >= wanted, "the next slots")


def assert_one_run_a_second(node):
    assert {later - earlier for earlier, later in pairwise(slots(node))} == {timedelta(seconds=1)}


def pids(project, block):
    return list(map(int, project.wait_for_file(f"{block}.started").split()))


def test_two_nodes_are_one_scheduler_through_a_restart_and_an_outage(project, start_nodes, postgres):
    project.pipeline("tick")
    project.triggers("tick", schedule("often", EVERY_SECOND, settings={"catch_up": "none"}))
    project.pipeline("etl", gated("slow"))
    project.triggers("etl", webhook())
    first, second = start_nodes(".tocsin", "elsewhere")
    assert first.token == second.token

    link = re.search(r"/login\?code=\S+", until(lambda: "Admin token" in first.log and first.log))[0]
    assert [node.anonymous.get(link).status_code for node in (second, first)] == [303, 401]
    assert first.anonymous.get("/api/v1/me", headers={"Cookie": _cookie(second)}).json()["name"] == "admin"

    path = second.trigger("hook")["url"].removeprefix(second.url)

    def call(node, key):
        return node.anonymous.post(path, headers={"Idempotency-Key": key})

    with ThreadPoolExecutor(8) as threads:
        answers = threads.map(call, [first, second] * 4, ["same"] * 8)
    [run_id] = {answer.json()["pipeline_run"]["id"] for answer in answers}
    [pid] = pids(project, "slow")
    first.post(f"/runs/{run_id}/cancel")
    assert (second.ended(run_id)["status"], is_alive(pid)) == ("cancelled", False)

    tick_on(first, 2)
    second.kill()
    [third] = start_nodes(".tocsin")
    tick_on(third, 2)
    listed = {each["pid"]: each for each in project.cli_json("nodes")}
    assert [listed[node.process.pid]["status"] for node in (first, third)] == ["live", "live"]

    postgres.stop(crash=True)
    refusals = [call(first, "away"), third.http.get("/runs")]
    assert [each.status_code for each in refusals] == [503, 503]
    until(lambda: all("will try again" in node.log for node in (first, third)), "the loops' complaints")
    postgres.start()
    tick_on(third, 4)

    assert_one_run_a_second(first)
    assert len(first.items("/runs", pipeline="etl")) == 1
    assert not any(PASSWORD in text for text in [first.log, third.log, *(each.text for each in refusals)])


def _cookie(node):
    return "; ".join(f"{name}={value}" for name, value in node.anonymous.cookies.items())


@contextmanager
def frozen(node):
    node.process.send_signal(signal.SIGSTOP)
    yield
    node.process.send_signal(signal.SIGCONT)
    until(lambda: "taken over by another node" in node.log, "the frozen node's awakening")


@contextmanager
def cut_off(node):
    with node.network.cut():
        assert node.http.post("/runs", json={"pipeline": "watched"}).status_code == 503
        yield


@pytest.mark.parametrize("fault", [frozen, cut_off])
def test_a_lost_nodes_blocks_die_before_another_resumes_them(project, start_nodes, fault):
    alone = "for pid in $(cat slow.started); do ! kill -0 $pid || exit 1; done"
    slow = gated("slow", after=["first"])
    project.pipeline("etl", command("first", "echo once"), slow | {"command": f"{alone}; {slow['command']}"})
    project.pipeline("watched")
    project.triggers("watched", {"name": "files", "file_arrival": {"url": "landing/"}})
    project.write("landing/old.csv", "x")
    [lost] = start_nodes(".tocsin")
    run_id = lost.start_run("etl")
    pids(project, "slow")
    until(lambda: lost.items("/nodes")[0]["sources"], "the folder's claim")
    [other] = start_nodes(".tocsin")

    with fault(lost):
        project.write("landing/new.csv", "x")
        until(lambda: len(pids(project, "slow")) == 2, "the block's second start")
        until(lambda: other.items("/runs", pipeline="watched"), "the file's run")
        assert [each["status"] for each in other.items("/nodes")] == ["live", "lost"]
    until(lambda: {each["status"] for each in other.items("/nodes")} == {"live"}, "the lost node's return")
    project.write("slow.go", "")

    run = lost.ended(run_id)
    assert block_statuses(run) == {"first": "completed", "slow": "completed"}
    assert [len(block["attempts"]) for block in run["blocks"]] == [1, 2]
    assert other.logs(run, "first") == "once\n"
    [arrival] = lost.items("/runs", pipeline="watched")
    assert [file["path"] for file in lost.get(f"/runs/{arrival['id']}")["event"]["files"]] == ["new.csv"]
    assert (other.stop(), lost.items("/nodes")[1]["status"]) == (0, "stopped")


def test_mixed_work_from_all_sides_meets_no_deadlock_and_interrupts_nothing(
    project, start_nodes, postgres, postgres_url
):
    project.settings(concurrency=3, pools={"crm": 2}, watch={"max_firings_per_minute": 6000})
    flaky = command("flaky", 'test "$((TOCSIN_RUN_ID % 5))" != 0 || test -e calm', pool="crm")
    project.pipeline("etl", flaky, {"uuid": "call", "run_pipeline": "child", "upstream_blocks": ["flaky"]})
    project.triggers("etl", webhook(concurrency={"key": "n", "limit": 1}), schedule("daily", "@daily"))
    project.pipeline(
        "child",
        command("only", "true", pool="crm"),
        concurrency_config={"pipeline_run_limit_all_triggers": 2},
    )
    for name, upstreams in (("report", ["etl"]), ("audit", ["child"])):
        project.pipeline(name, command("only", "true"))
        project.triggers(name, {"name": name, "status": "active", "run_after": {"pipelines": upstreams}})
    nodes, log_before = start_nodes("a", "b", "c"), len(postgres.log)
    hook = httpx.URL(nodes[0].trigger("hook")["url"]).path

    def act(number):
        chance = random.Random(number)
        node, recent = chance.choice(nodes), max(1, number - chance.randrange(10))
        days = {"start_datetime": "2025-01-01", "end_datetime": f"2025-01-0{chance.randrange(2, 5)}"}
        path, body = chance.choice(
            [
                *[(hook, {"pipeline_run": {"variables": {"n": chance.randrange(4)}}})] * 4,
                *[(f"/api/v1/runs/{recent}/cancel", {})] * 2,
                (f"/api/v1/runs/{recent}/retry", {}),
                ("/api/v1/runs", {"pipeline": "etl", "execution_date": days["end_datetime"]}),
                ("/api/v1/backfills", {"pipeline": "etl", **days}),
            ]
        )
        return httpx.post(
            node.url + path, json=body, headers={"Authorization": f"Bearer {node.token}"}, timeout=60
        )

    def is_at_rest():
        busy = "SELECT FROM {} WHERE status IN ('queued', 'running')"
        return not any(postgres.query(busy.format(table), postgres_url) for table in ("backfills", "runs"))

    with ThreadPoolExecutor(6) as threads:
        answers = list(threads.map(act, range(MIXED_REQUESTS)))
    project.write("calm", "")
    assert nodes[0].run("etl")["status"] == "completed"
    completed = "SELECT DISTINCT pipeline FROM runs WHERE status = 'completed'"
    until(lambda: len(postgres.query(completed, postgres_url)) == 4, "the followers")
    until(is_at_rest, "the end of all runs")

    assert {answer.status_code for answer in answers} <= {200, 201, 404, 409}
    assert postgres.query("SELECT * FROM attempts WHERE status = 'interrupted'", postgres_url) == []
    assert "deadlock" not in postgres.log[log_before:]
    assert [node.log for node in nodes if "ERROR" in node.log or "Traceback" in node.log] == []
