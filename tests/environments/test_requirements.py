"""`requirements` and `python`, with the real uv."""

import os
import subprocess
import sys
import time

import psutil
import pytest

from tests.support.live import Live, last_error
from tests.support.project import command, function, gated
from tests.support.waiting import is_alive, until
from tests.support.wheels import PASSWORD, wheel
from tocsin.executors.local import executor, virtualenvs
from tocsin.operations import runs

VERSIONS = """
    import os, sys

    def tell(*_):
        import shapes, yaml
        print(shapes.VERSION, os.getppid(), sys.prefix)

    def make():
        import shapes
        return shapes.Square()

    def take(shape):
        print(type(shape).__name__)
        return shape
"""


@pytest.fixture(scope="module", autouse=True)
def _shapes(index, live):
    index.add("shapes", "1.0")
    index.add("shapes", "2.0", code="class Square: pass")
    live.project.write("versions.py", VERSIONS)


def builders(root):
    """The processes of uv that work for this project."""
    found = psutil.process_iter(["name", "cwd"])
    return [each.pid for each in found if each.info["name"] == "uv" and each.info["cwd"] == str(root)]


def test_each_block_has_its_versions_and_the_second_run_builds_and_starts_nothing(live, index):
    live.project.pipeline(
        "two",
        function("old", "versions:tell"),
        function("new", "versions:tell", ["old"], requirements="Shapes>=2"),
        command("shell", "shapes; python -c 'import shapes; shapes.main()'; echo $VIRTUAL_ENV", ["new"]),
        requirements=["shapes<2"],
        run_pipeline_in_one_process=True,
    )
    first = live.run("two")
    old, new, shell = (live.log(first, block).split() for block in ("old", "new", "shell"))
    index.asked.clear()

    assert (first.status, first.reason, old[0], new[0]) == ("completed", None, "1.0", "2.0")
    assert shell == ["shapes", "1.0", "shapes", "1.0", old[2]]
    assert live.log(live.run("two")) == live.log(first)
    assert index.asked == []


def test_an_output_crosses_or_fails_with_the_cause(live):
    live.project.pipeline(
        "crossing",
        function("make", "versions:make"),
        function("same", "versions:take", ["make"], env={"OTHER": "process"}),
        function("older", "versions:take", ["same"], requirements="shapes<2"),
        requirements="Shapes>=2",
    )
    run = live.run("crossing")

    assert live.log(run, "same") == "Square\n"
    assert "the output of block 'same' cannot be read (AttributeError: " in last_error(run, "older")
    assert "'Square'" in last_error(run, "older")
    assert "the same `python` and `requirements`" in last_error(run, "older")


def test_a_failed_install_has_the_resolvers_words_and_is_tried_again(live, index, monkeypatch):
    monkeypatch.setenv("INDEX_WORD", PASSWORD)
    address = f"http://me:${{INDEX_WORD}}@{index.address}/late-1.0-py3-none-any.whl"
    live.project.pipeline("clash", command("clash", "true"), requirements="shapes>2")
    live.project.pipeline("late", command("late", "late"), requirements=f"late @ {address}")
    clash, run = live.run("clash"), live.run("late")

    assert last_error(clash, "clash").startswith("its requirements cannot be installed: ")
    assert "shapes>2" in last_error(clash, "clash")
    assert "No solution" in live.log(clash)
    assert "404" in last_error(run, "late")
    assert PASSWORD not in run.model_dump_json() + live.log(run) + live.log(clash)

    index.add("late")
    assert live.log(live.retry(run), "late").endswith("late 1.0\n")
    stored = [each for each in (live.root / ".tocsin").rglob("*") if each.is_file() and not each.is_symlink()]
    assert [each for each in stored if PASSWORD.encode() in each.read_bytes()] == []


def test_a_build_holds_no_worker_and_ends_with_the_last_run_that_wants_it(project, index):
    index.add("slow", is_gated=True)
    project.settings(concurrency=1)
    project.pipeline("slow", command("only", "slow", timeout=600), requirements="slow")
    project.pipeline("other", gated("other"))
    live = Live(project)
    try:
        waiting = live.start("slow")
        until(lambda: "slow" in index.asked)
        [builder] = builders(project.root)
        other = live.start("other")
        project.wait_for_file("other.started")
        assert live.get(waiting).reason == "waiting: its block's environment is being built, with slow"

        local = live.executor._current["local"].executor
        for _ in range(5):  # Rounds in which no worker is free.
            local._on_round_due()
            until(lambda: not local._is_round_due)
        assert is_alive(builder)

        project.write("other.go", "")
        assert live.ended(other).status == "completed"
        runs.abort(live.context, waiting)
        until(lambda: not is_alive(builder))
        until(lambda: not list((project.root / ".tocsin/environments").iterdir()))
    finally:
        live.close()


def test_a_build_survives_a_kill_and_a_restart_and_blocks_keep_what_they_have(project, serve, index):
    index.add("crashing", is_gated=True)
    project.pipeline("etl", command("only", "crashing"), requirements="crashing")
    project.pipeline("held", gated("held"), env={"A": "b"}, resources={"memory": "600MiB"})
    project.pipeline("large", resources={"memory": "600MiB"})
    project.settings(max_memory="1000MiB")
    server = serve()
    run_id = server.start_run("etl")
    until(lambda: "crashing" in index.asked)
    server.kill()
    until(lambda: not builders(project.root))

    server = serve()
    held = server.start_run("held")
    project.wait_for_file("held.started")
    until(lambda: index.asked.count("crashing") == 2)
    assert project.cli("restart").returncode == 0
    large = server.start_run("large")
    until(lambda: "other blocks hold too much" in (server.get(f"/runs/{large}")["reason"] or ""))
    index.gates["crashing"].set()
    project.write("held.go", "")

    assert server.logs(server.ended(run_id)) == "crashing 1.0\n"
    assert server.ended(large)["status"] == "completed"
    [attempt] = server.ended(held)["blocks"][0]["attempts"]
    assert attempt["status"] == "completed"
    assert attempt["peak_memory"] > 0 < attempt["cpu_seconds"]


def test_two_that_ask_at_once_build_once_and_what_is_unused_is_removed(tmp_path, index):
    index.add("shared", is_gated=True)
    home, ended = tmp_path / "home", []
    made, _ = virtualenvs.virtualenv_for(home, tmp_path, sys.executable, ("shared",), ())
    builds = [
        virtualenvs.Build(made, tmp_path, os.environ, lambda _, error: ended.append(error)) for _ in "ab"
    ]
    until(lambda: "shared" in index.asked)
    virtualenvs.remove_unused(home)
    assert len(builders(tmp_path)) == 1
    index.gates["shared"].set()
    for each in builds:
        each.wait(60)
    built = (made.folder / "pyvenv.cfg").stat().st_mtime_ns

    assert ended == [None, None]
    assert index.asked.count("shared") <= 2  # To resolve, and to install.
    virtualenvs.remove_unused(home)
    assert made.is_ready()
    assert (made.folder / "pyvenv.cfg").stat().st_mtime_ns == built

    long_ago = time.time() - virtualenvs.UNUSED_SECONDS - 1
    os.utime(made.folder / "tocsin-ready", (long_ago, long_ago))
    assert not made.is_ready()
    virtualenvs.remove_unused(home)
    assert list(home.iterdir()) == []


def test_requirements_lie_over_the_blocks_own_python_and_follow_their_files(live, index):
    base = live.root / ".venv-ml"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", base], check=True)
    [libraries] = base.glob("lib/*/site-packages")
    (libraries / "beneath.py").write_text("")
    (libraries / "shapes-1.0.dist-info").mkdir()
    (libraries / "shapes-1.0.dist-info/METADATA").write_text("Name: shapes\nVersion: 1.0\n")
    wheel(live.root / "wheels", "local", "3.0")
    live.project.write("lists/all.txt", "-r more.txt  # ${UNSET}\n")
    live.project.write("lists/more.txt", "shapes\n")
    live.project.write(
        "layers.py",
        """
        import importlib.util, beneath
        def tell():
            import local, shapes
            print(local.VERSION, shapes.VERSION, importlib.util.find_spec("yaml"), type(beneath.__loader__))
        """,
    )
    files = ["lists/all.txt", "wheels/local-3.0-py3-none-any.whl"]
    live.project.pipeline("layers", function("tell", "layers:tell"), python=".venv-ml", requirements=files)

    assert live.printed("layers") == "3.0 1.0 None <class '_frozen_importlib_external.SourceFileLoader'>"
    live.project.write("lists/more.txt", "shapes>1\n")
    assert live.printed("layers").startswith("3.0 2.0")


def test_a_run_keeps_its_lists_through_a_deployment(live):
    project = live.project
    wheel(live.root / "kept/wheels", "linked", "4.0")
    project.write("kept/all.txt", "-r sub/more.in\r\n-f wheels\r\nlinked\r\n".encode("utf-16"))
    project.write("kept/sub/more.in", "shapes<2\n")
    tell = command("tell", "shapes; linked", ["kept"], requirements="./kept/all.txt")
    project.pipeline("kept", gated("kept"), tell)
    run_id = live.start("kept")
    project.wait_for_file("kept.started")
    project.write("kept/sub/more.in", "shapes>1\n")
    live.refresh("kept")
    project.write("kept.go", "")

    assert live.log(live.ended(run_id), "tell") == "shapes 1.0\nlinked 4.0\n"
    assert live.printed("kept", "tell") == "shapes 2.0\nlinked 4.0"


def test_what_cannot_be_had_is_the_blocks_error(error_of):
    own = "x @ http://127.0.0.1/${OPS_HOOK_TOKEN}/x-1-py3-none-any.whl"

    assert error_of(python="nowhere/python") == "python: there is no program at 'nowhere/python'"
    assert "must be Python 3.9 or newer" in error_of(python="false")
    assert error_of(requirements="no.txt") == "requirements: cannot read no.txt: No such file or directory"
    assert error_of(requirements=own).startswith("requirements: OPS_HOOK_TOKEN is not given to this pipeline")


def test_an_idle_fork_server_ends(live, monkeypatch):
    live.project.pipeline("idle", function("tell", "versions:tell"), requirements="shapes<2")
    parent = int(live.printed("idle").split()[1])
    assert is_alive(parent)

    monkeypatch.setattr(executor, "IDLE_SECONDS", 0)
    until(lambda: live.context.wakeups.dispatcher.set() or not is_alive(parent))
    assert live.printed("idle").startswith("1.0")
