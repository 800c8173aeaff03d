"""What only Ray does. `test_on_ray` runs these, inside the cluster's network namespace."""

import os
import signal
import sys

import psutil

from tests.support.live import last_error
from tests.support.project import command
from tests.support.waiting import is_alive, until
from tocsin.operations import runs
from tocsin.runner import masking

GATED = 'echo $$ >> "$TOCSIN_VAR_meeting/pids"; until [ -e "$TOCSIN_VAR_meeting/go" ]; do sleep 0.1; done'


def ray_worker_of(pid):
    return next(each for each in psutil.Process(pid).parents() if each.cmdline()[0].startswith("ray::"))


def attempts(run):
    return [(each.status, each.error) for each in run.blocks[0].attempts]


def test_a_run_made_before_the_cluster_was_there_resumes_unaided(bench, cluster):
    assert bench.early.status == "queued"
    assert (
        bench.early.reason
        == f"waiting: the Ray cluster at {cluster.address} cannot be used: connection refused"
    )
    assert bench.ended(bench.early.id).status == "completed"
    assert "ray" not in sys.modules


def test_a_run_mixes_local_and_ray_blocks(bench, monkeypatch):
    monkeypatch.setenv("TOCSIN_SECRET_WORD", "shared")
    monkeypatch.setenv("NOT_LISTED", "private")
    bench.steps(
        """
        import os
        def here(): return [os.path.exists(".tocsin"), "x" * 10_000]
        def there(value, repo_path):
            names = ["TOCSIN_SECRET_WORD", "NOT_LISTED", "CUDA_VISIBLE_DEVICES"]
            return [*value, os.path.exists(".tocsin"), repo_path == os.getcwd(), *map(os.getenv, names)]
        def back(value): print(len(value.pop(1)), *value)
        """,
        bench.step("here"),
        bench.step("there", ["here"], executor="ray", resources={"gpu": 1, "memory": "256MB"}),
        bench.step("back", ["there"]),
        executor="local",
    )

    assert bench.printed() == "10000 True False True shared None 0"


def test_secrets_are_limited_and_masked_and_ignored_files_stay_at_home(bench, monkeypatch):
    monkeypatch.setenv("TOCSIN_SECRET_CRM", "given-to-the-cluster")
    monkeypatch.setenv("TOCSIN_SECRET_ERP", "kept-from-the-cluster")
    masking.known.add(["known-only-at-home"])
    bench.project.write(".env.prod", "KEY=1")
    bench.steps(
        """
        import os, tocsin
        def leak():
            said = f"{tocsin.secret('crm')} {'known-only' + '-at-home'} {os.getenv('TOCSIN_SECRET_ERP')}"
            print(said, os.path.exists(".env.prod"))
            raise ValueError(said)
        """,
        "leak",
        secrets=["crm"],
    )
    run = bench.run()

    assert bench.log(run).startswith("*** *** None False\n")
    assert run.reason.endswith("ValueError: *** *** None")


def test_a_request_that_no_node_can_meet_waits_and_holds_up_nothing(bench):
    bench.steps("", command("big", "true", resources={"cpu": 8}))
    held = bench.start()
    waiting = bench.reason(held, "no node")
    bench.steps("", command("big", "true"))

    assert waiting.status == "queued"
    assert (
        waiting.reason
        == "waiting: no node of the Ray cluster has 8 CPU; the largest has 2 CPU, 2 GiB of memory"
    )
    assert bench.run().status == "completed"
    runs.abort(bench.context, held)


def test_requests_are_held_for_as_long_as_the_block_executes(bench):
    bench.steps("", command("wide", GATED, resources={"cpu": 2}))
    first = bench.start()
    bench.numbers("pids")
    second = bench.start()
    bench.reason(second, "no room yet for 2 CPU")
    bench.define("narrow", command("only", "true"))
    bench.run("narrow")

    assert bench.get(second).status == "queued"
    (bench.meeting / "go").touch()
    assert [(bench.ended(run).status, bench.get(run).reason) for run in (first, second)] == [
        ("completed", None)
    ] * 2


def test_a_project_past_the_limit_fails_its_block(bench):
    with bench.project.write("data/dump.bin", b"").open("wb") as file:
        file.truncate(101 * 2**20)
    bench.steps("", command("only", "true"))
    run = bench.run()
    (bench.root / "data/dump.bin").unlink()

    assert run.status == "failed"
    assert "ray.max_project_size, 104,857,600 bytes (largest so far: data/dump.bin)" in last_error(
        run, "only"
    )


def test_a_dead_worker_and_a_dead_gateway_are_interruptions(bench, cluster):
    bench.steps("", command("only", GATED))
    run_id = bench.start()
    [first] = bench.numbers("pids")
    ray_worker_of(first).kill()
    [second] = bench.numbers("pids", line=1)
    [gateway] = [each for each in psutil.Process().children() if cluster.address in each.cmdline()]
    gateway.kill()
    bench.numbers("pids", line=2)
    until(lambda: not is_alive(first) and not is_alive(second), "the end of the lost blocks")
    (bench.meeting / "go").touch()

    assert attempts(bench.ended(run_id)) == [
        ("interrupted", "its Ray worker died"),
        (
            "interrupted",
            f"the Ray cluster at {cluster.address} cannot be used: the process that talks to it ended",
        ),
        ("completed", None),
    ]


def test_a_frozen_head_is_named_as_the_cause_and_work_resumes_when_it_wakes(bench, cluster):
    bench.steps("", command("only", GATED))
    run_id = bench.start()
    [first] = bench.numbers("pids")
    with cluster.frozen_head():
        until(lambda: attempts(bench.get(run_id))[0][1], "the interruption")
        assert not is_alive(first)
    (bench.meeting / "go").touch()

    (status, cause), last = attempts(bench.ended(run_id))
    assert (status, last) == ("interrupted", ("completed", None))
    assert cause in (
        "the head of the Ray cluster stopped answering",
        f"the Ray cluster at {cluster.address} cannot be used: it has not answered for 12 s",
    )


def test_a_frozen_worker_and_a_dead_node_are_interruptions(bench, cluster):
    bench.steps("", command("only", GATED))
    run_id = bench.start()
    [first] = bench.numbers("pids")
    frozen = ray_worker_of(first)
    frozen.suspend()
    try:
        [second] = bench.numbers("pids", line=1)
        assert not is_alive(first)
    finally:
        os.kill(frozen.pid, signal.SIGKILL)
    raylet = next(each for each in psutil.Process(second).parents() if each.name() == "raylet")
    node = int(any("GPU,1" in argument for argument in raylet.cmdline()))
    cluster.kill_worker(node)
    (bench.meeting / "go").touch()
    run = bench.ended(run_id)
    if "TEST_RAY_FOLDER" in os.environ:
        cluster.start_worker(node)

    assert [status for status, _ in attempts(run)] == ["interrupted", "interrupted", "completed"]
    assert attempts(run)[0][1] == "its Ray worker was silent for 12 s"
