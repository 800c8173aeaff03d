import contextlib
import signal
from concurrent.futures import ThreadPoolExecutor

import httpx

from tests.support.project import command, function, gated, webhook
from tests.support.waiting import is_alive, until


def attempt_statuses(run):
    return [[each["status"] for each in block["attempts"]] for block in run["blocks"]]


def test_a_killed_server_resumes_at_the_interrupted_block(project, serve):
    project.write(
        "steps.py",
        """
        import subprocess
        def first():
            print("first ran")
            return list(range(100_000))
        def last(numbers, _): print(sum(numbers))
        def daemon():
            started = subprocess.Popen(["sleep", "600"], start_new_session=True)
            with open("daemon.pid", "w") as file:
                print(started.pid, file=file)
            started.wait()
        """,
    )
    project.pipeline(
        "etl",
        function("first", "steps:first"),
        gated("middle", after=["first"]),
        function("last", "steps:last", after=["first", "middle"]),
    )
    project.pipeline("payment", function("pay", "steps:daemon", on_crash="fail"))
    server = serve()
    etl, payment = server.start_run("etl"), server.start_run("payment")
    pids = [int(project.wait_for_file(file)) for file in ("middle.started", "daemon.pid")]

    server.kill()
    until(lambda: not any(map(is_alive, pids)), "the blocks die with the server")
    project.write("middle.go", "")
    server = serve()
    resumed, refused = server.ended(etl), server.ended(payment)

    assert resumed["status"] == "completed"
    assert attempt_statuses(resumed) == [["completed"], ["interrupted", "completed"], ["completed"]]
    assert server.logs(resumed) == "first ran\n4999950000\n"
    assert (refused["status"], attempt_statuses(refused)) == ("failed", [["interrupted"]])
    assert "on_crash" in refused["reason"]


def test_every_request_that_was_answered_survives_a_kill(project, serve):
    project.pipeline("etl", command("note", "echo $TOCSIN_RUN_ID >> ran"))
    project.triggers("etl", webhook())
    server = serve()
    url, answered = server.trigger("hook")["url"], []

    def call_until_it_is_gone():
        with contextlib.suppress(httpx.TransportError):
            while True:
                answered.append(server.anonymous.post(url).json()["pipeline_run"]["id"])
                if len(answered) >= 20:
                    server.process.kill()

    with ThreadPoolExecutor() as pool:
        for caller in [pool.submit(call_until_it_is_gone) for _ in range(3)]:
            caller.result()
    server.process.wait()
    server = serve()

    assert len(set(answered)) == len(answered) >= 20
    assert {server.ended(run_id)["status"] for run_id in answered} == {"completed"}
    assert set(answered) <= set(map(int, project.read("ran").split()))


def test_sigterm_lets_blocks_finish_and_keeps_new_requests_for_the_next_start(project, serve):
    project.pipeline("etl", gated("slow"), command("last", "touch last.ran", after=["slow"]))
    server = serve()
    running = server.start_run("etl")
    project.wait_for_file("slow.started")

    server.process.terminate()
    until(lambda: "for 1 block: slow (run 1 of etl)" in server.log, "the drain")
    assert server.anonymous.get("/healthz").status_code == 503
    late = server.start_run("etl")
    project.write("slow.go", "")

    assert server.process.wait() == 0
    assert len(project.read("slow.started").split()) == 1
    assert not (project.root / "last.ran").exists()
    server = serve()
    assert attempt_statuses(server.ended(running)) == [["completed"], ["completed"]]
    assert server.ended(late)["status"] == "completed"


def test_what_outlasts_the_drain_or_meets_a_second_signal_resumes_later(project, serve):
    project.pipeline("etl", gated("slow"))
    impatient = serve(TOCSIN_DRAIN_SECONDS="0.1")
    run_id = impatient.start_run("etl")
    shell = int(project.wait_for_file("slow.started"))
    assert impatient.stop() == 0
    assert not is_alive(shell)

    patient = serve(TOCSIN_DRAIN_SECONDS="600")
    until(lambda: len(project.read("slow.started").split()) == 2, "the block starts again")
    patient.process.send_signal(signal.SIGINT)
    until(lambda: "Signal again" in patient.log, "the drain")
    assert patient.stop(signal.SIGINT) == 0

    project.write("slow.go", "")
    assert attempt_statuses(serve().ended(run_id)) == [["interrupted", "interrupted", "completed"]]
    assert "Traceback" not in impatient.log + patient.log
