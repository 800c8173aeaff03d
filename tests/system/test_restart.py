"""`tocsin restart` and SIGHUP, on real servers."""

import json
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from textwrap import dedent

import httpx
import pytest

import tocsin
from tests.support.installation import add_migration, install
from tests.support.project import command, function, gated, webhook
from tests.support.waiting import until
from tocsin.store.db.migrate import REVISIONS

STEPS = """
    import os, time, tocsin

    def wait_for(file):
        while not os.path.exists(file):
            time.sleep(0.02)

    def load():
        print("before", tocsin.secret("crm"), flush=True)
        tocsin.run_pipeline("child")
        print("after", tocsin.secret("crm"))
        return "x" * 10_000

    def report(rows):
        print(len(rows), os.environ["GREETING"])
"""


def attempts(run):
    return [[each["status"] for each in block["attempts"]] for block in run["blocks"]]


def restarts(project):
    return json.loads(project.read(".tocsin/server.json"))["restarts"]


@pytest.mark.parametrize("place", ["sqlite", "postgres and a bucket"])
def test_blocks_go_on_and_no_request_is_refused(project, serve, request, place):
    settings, environment = {}, {"TOCSIN_SECRET_CRM": "s3cr3t-of-the-crm"}
    if place != "sqlite":
        environment["TOCSIN_DB"] = request.getfixturevalue("on_postgres")
        bucket = request.getfixturevalue("minio")
        settings = {"storage_url": bucket.url, "storage": {bucket.url: bucket.options}}
    project.settings(**settings)
    project.write(".env", "GREETING=old\n")
    project.write("steps.py", STEPS)
    project.pipeline("etl", function("load", "steps:load"), function("report", "steps:report", ["load"]))
    project.pipeline("child", gated("inner"))
    project.pipeline("hooked", concurrency_config={"pipeline_run_limit_all_triggers": 1})
    project.triggers("hooked", webhook())
    server = serve(**environment)
    url, run_id, enough = server.trigger("hook")["url"], server.start_run("etl"), threading.Event()
    project.wait_for_file("inner.started")

    def call(keeps_alive):
        answers, headers = [], {} if keeps_alive else {"Connection": "close"}
        with httpx.Client(trust_env=False, timeout=None, verify=False, headers=headers) as client:
            while not enough.wait(0.05 if answers else 0):
                answers.append(client.post(url).status_code)
        return answers

    project.write(".env", "GREETING=new\n")
    project.settings(**settings, log_format="json")
    with ThreadPoolExecutor() as pool:
        callers = [pool.submit(call, keeps_alive) for keeps_alive in (True, False)]
        result = project.cli("restart", **environment)
        enough.set()
    answers = [status for caller in callers for status in caller.result()]
    project.write("inner.go", "")
    run = server.ended(run_id)

    assert (result.returncode, result.stderr, restarts(project)) == (0, "", 1)
    assert result.stdout == f"Tocsin {tocsin.__version__} is running {project.root} at {server.url}\n"
    assert (set(answers), len(server.items("/runs", pipeline="hooked"))) == ({200}, len(answers))
    assert (run["status"], attempts(run)) == ("completed", [["completed"], ["completed"]])
    assert len(project.read("inner.started").split()) == 1
    assert server.logs(run) == "before ***\nafter ***\n10000 new\n"
    assert '"message": "Tocsin is running' in server.log
    assert "Traceback" not in server.log


def test_a_version_that_would_not_start_is_refused_and_one_that_cannot_take_over_drains(
    project, serve, tmp_path
):
    installed = install(tmp_path / "installed")
    project.pipeline("etl", gated("slow"), command("last", "true", ["slow"]))
    server = serve(PYTHONPATH=str(installed.parent))
    run_id = server.start_run("etl")
    project.wait_for_file("slow.started")
    engine = (installed / "engine/engine.py").read_text()

    (installed / "engine/engine.py").write_text("import not_installed\n")
    refused = project.cli("restart")
    assert (refused.returncode, restarts(project)) == (1, 0)
    assert "this one goes on: ModuleNotFoundError: No module named 'not_installed'" in refused.stderr

    (installed / "engine/engine.py").write_text(engine + "HANDOVER_FORMAT += 1\n")
    server.process.send_signal(signal.SIGHUP)
    until(lambda: "for 1 block: slow (run 1 of etl)" in server.log, "the drain")
    server.process.send_signal(signal.SIGHUP)
    assert server.anonymous.get("/healthz").status_code == 200
    project.write("slow.go", "")

    assert attempts(server.ended(run_id)) == [["completed"], ["completed"]]
    assert (restarts(project), server.stop()) == (1, 0)


def test_a_node_goes_on_after_another_has_migrated_and_the_upgrade_can_be_rolled_back(
    project, serve, tmp_path, postgres, postgres_url
):
    add_migration(newer := install(tmp_path / "installed"))
    project.pipeline("etl", gated("slow"))
    project.pipeline("hooked")
    project.triggers("hooked", webhook())
    old = serve(TOCSIN_DB=postgres_url)
    url, run_id = old.trigger("hook")["url"], old.start_run("etl")
    project.wait_for_file("slow.started")

    assert serve(TOCSIN_DB=postgres_url, PYTHONPATH=str(newer.parent)).stop() == 0
    assert postgres.query("SELECT * FROM alembic_version", postgres_url) > [(REVISIONS[-1],)]
    assert (old.anonymous.post(url).status_code, old.anonymous.get("/healthz").status_code) == (200, 200)

    assert project.cli("restart", TOCSIN_DB=postgres_url).returncode == 0
    project.write("slow.go", "")
    assert attempts(old.ended(run_id)) == [["completed"]]
    assert old.run("hooked")["status"] == "completed"


def test_what_one_block_does_to_its_fork_server_costs_no_other_run(project, serve):
    project.write(
        "steps.py",
        """
        import os, signal, tocsin
        from tocsin.runner.calls import Link

        def garbles(): Link.current.call({"event": "wait"})
        def babbles(): os.write(Link.current._descriptor, b"not json\\n"); signal.pause()
        def misnames(): tocsin.run_pipeline(os.fsdecode(b"caf\\xe9"))
        def kills(): os.kill(os.getppid(), signal.SIGKILL); signal.pause()
        """,
    )
    for name in ("garbles", "babbles", "misnames", "kills"):
        project.pipeline(name, function("only", f"steps:{name}"))
    project.pipeline("good", gated("slow"))
    server = serve()
    good = server.start_run("good")
    project.wait_for_file("slow.started")

    reasons = [server.run(name)["reason"] for name in ("garbles", "babbles", "misnames")]
    assert [each.endswith("a message that cannot be read") for each in reasons] == [True, True, False]
    assert "RunPipelineError" in reasons[2]
    assert len(project.read("slow.started").split()) == 1

    assert "was lost 4 times" in server.run("kills")["reason"]
    project.write("slow.go", "")
    assert server.ended(good)["status"] == "completed"


def test_what_breaks_after_the_check_costs_no_block_and_a_stop_then_starts_none(project, serve, tmp_path):
    """Python imports `sitecustomize` first of all, so that is what happens in the midst of the restart."""
    (tmp_path / "sitecustomize.py").write_text(
        dedent("""
        import os, pathlib, signal
        if "TOCSIN_HANDOVER" in os.environ:
            pathlib.Path("tocsin.yaml").write_text("concurrency: x")
            os.dup2(os.open("/dev/full", os.O_WRONLY), 1)
            pathlib.Path("one.go").touch()
            os.kill(os.getpid(), signal.SIGTERM)
        """)
    )
    project.settings(
        retention={"days": 9},
        alerts={"urls": ["json://127.0.0.1:1"]},
        resources={"memory": "1GB"},
        pools={"a": 1},
    )
    project.pipeline("etl", gated("one"), command("next", "touch next.ran", ["one"]))
    server = serve(PYTHONPATH=str(tmp_path))
    run_id = server.start_run("etl")
    project.wait_for_file("one.started")

    server.stop(signal.SIGHUP)

    assert "Stopped" in server.log
    assert not (project.root / "next.ran").exists()
    project.settings()
    assert attempts(serve().ended(run_id)) == [["completed"], ["completed"]]


def test_a_database_that_cannot_be_made_is_refused_and_the_state_can_move(project, serve, tmp_path):
    project.pipeline("etl")
    server = serve()

    project.settings(db=f"sqlite:///{tmp_path}/missing/x.db")
    assert "missing is not a folder that can be written" in project.cli("restart").stderr
    assert server.run("etl")["status"] == "completed"

    project.settings(state_dir="other")
    assert project.cli("restart").returncode == 0
    assert json.loads(project.read("other/server.json"))["url"] == server.url


def test_a_restart_sits_through_an_outage_of_the_database(project, serve, tmp_path, postgres, on_postgres):
    (tmp_path / "sitecustomize.py").write_text(
        dedent("""
        import os, pathlib, time
        if "TOCSIN_HANDOVER" in os.environ:
            pathlib.Path("restarting").write_text("now\\n")
            while not os.path.exists("away"):
                time.sleep(0.02)
        """)
    )
    project.pipeline("etl", gated("slow"))
    server = serve(PYTHONPATH=str(tmp_path), TOCSIN_DB=on_postgres)
    run_id = server.start_run("etl")
    project.wait_for_file("slow.started")

    server.process.send_signal(signal.SIGHUP)
    project.wait_for_file("restarting")
    postgres.stop()
    project.write("away", "")
    until(lambda: "The restart waits" in server.log, "the first try")
    postgres.start()
    project.write("slow.go", "")

    assert attempts(server.ended(run_id)) == [["completed"]]
