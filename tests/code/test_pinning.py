"""A run executes one version of the code, in real processes."""

import json
import shutil
import subprocess

import pytest

from tests.support.bundle import job, task, write_jobs
from tests.support.commands import printed
from tests.support.live import last_error
from tests.support.project import command, function

STEPS = """
    import importlib.util, inspect, multiprocessing, os, pathlib, pkgutil, runpy
    import shop.rules
    def word(_=None):
        return shop.rules.WORD
    def imports():
        import gone.deep, secrets, shop
        print(word(), gone.deep.WORD, secrets.WORD, importlib.util.find_spec("added"))
        print([each.name for each in pkgutil.iter_modules(shop.__path__)])
    def by_path():
        spec = importlib.util.spec_from_file_location("plugin", "shop/rules.py")
        spec.loader.exec_module(plugin := importlib.util.module_from_spec(spec))
        print(plugin.WORD, runpy.run_path("shop/rules.py")["WORD"], inspect.getsource(shop.rules).strip())
        print(open("query.sql").read(), pathlib.Path("gone/query.sql").read_text())
    def children():
        for method in ("spawn", "forkserver"):
            with multiprocessing.get_context(method).Pool(1) as pool:
                print(*pool.map(word, [0]))
    def as_ever():
        print(os.getcwd(), __file__, open("rates.csv").read())
    def fails():
        raise ValueError("old line")
"""


def test_a_deployment_between_two_blocks_changes_no_code_of_the_run(across, live, project):
    project.write("steps.py", STEPS)
    project.write("shop/__init__.py", "")
    for file in ("shop/rules.py", "gone/deep.py", "secrets.py"):
        project.write(file, "WORD = 'old'\n")
    for file in ("query.sql", "gone/query.sql", "rates.csv"):
        project.write(file, "old")
    project.write("custom/mage.py", "@custom\ndef go(*_):\n    print('old')\n")

    def deploy():
        for file in ("shop/rules.py", "shop/extra.py", "added.py", "steps.py"):
            project.write(file, "WORD = 'new'\n" * 30)
        for file in ("query.sql", "rates.csv"):
            project.write(file, "new")
        for folder in ("gone", "custom"):
            shutil.rmtree(project.root / folder)
        (project.root / "secrets.py").unlink()
        project.pipeline("etl", function("other", "steps:other"))

    names = ("imports", "by_path", "children", "as_ever", "fails")
    blocks = [function(name, f"steps:{name}") for name in names] + [{"uuid": "mage", "type": "custom"}]
    blocks[4]["upstream_blocks"] = ["gate", *names[:4], "mage"]
    run = across(deploy, *blocks)

    assert {name: live.log(run, name).strip() for name in (*names[:4], "mage")} == {
        "imports": "old old old None\n['rules']",
        "by_path": "old old WORD = 'old'\nold old",
        "children": "old\nold",
        "as_ever": f"{project.root} {project.root}/steps.py new",
        "mage": "old",
    }
    assert f'"{project.root}/steps.py", line 21, in fails\n    raise ValueError("old line")' in live.log(run)
    assert run.met_changed_code == []


def test_a_sql_block_keeps_its_text(across, live, project):
    project.write("io_config.yaml", {"default": {"DUCKDB_DATABASE": "shop.duckdb"}})
    project.write("transformers/sql.sql", "COPY (SELECT 'old') TO 'result.csv' (HEADER false)")
    options = {"data_provider": "duckdb", "use_raw_sql": True}
    block = {"uuid": "sql", "type": "transformer", "language": "sql", "configuration": options}
    run = across(lambda: project.write("transformers/sql.sql", "SELECT error('new')"), block)
    assert (run.status, project.read("result.csv")) == ("completed", "old\n")


def test_a_jobs_files_and_notebooks_are_kept(across, live, project):
    project.write("first.py", "import gate; gate.wait()")
    project.write("src/file.py", "import beside; print('old', beside.WORD)")
    project.write("src/beside.py", "WORD = 'old'")
    project.write("src/book.py", "# Databricks notebook source\n# MAGIC %run ./inner")
    project.write("src/inner.ipynb", json.dumps({"cells": [{"cell_type": "code", "source": "print('old')"}]}))
    tasks = [
        task("gate", spark_python_task={"python_file": "first.py"}),
        task("file", ["gate"], spark_python_task={"python_file": "src/file.py"}),
        task("book", ["gate"], notebook_task={"notebook_path": "src/book.py"}),
    ]
    write_jobs(project, etl=job(*tasks))
    run = across(lambda: shutil.rmtree(project.root / "src"))
    assert (live.log(run, "file"), live.log(run, "book")) == ("old old\n", "old\n")


def test_commands_that_met_changed_code_say_so(across, live, project):
    project.write("load.sh", "echo old")
    project.write("steps.py", "import subprocess\ndef starts(): subprocess.run('true')\ndef plain(): ...")
    blocks = [
        command("shell", "sh load.sh"),
        *(function(name, f"steps:{name}") for name in ("starts", "plain")),
    ]
    run = across(lambda: project.write("load.sh", "echo new"), *blocks)
    assert (run.status, run.met_changed_code) == ("completed", ["shell", "starts"])

    project.write("rows.csv", "data")
    assert live.run().met_changed_code == []


def test_a_swapped_link_is_followed_and_the_old_release_may_go(across, live, project, tmp_path):
    project.write("steps.py", "import os\ndef show(): print('old', os.path.basename(os.getcwd()))")
    project.settings(state_dir=str(tmp_path / "state"))
    live.root = tmp_path / "current"
    live.root.symlink_to(project.root)

    def deploy():
        shutil.copytree(project.root, tmp_path / "second")
        (tmp_path / "second/steps.py").write_text("def show(): print('new')")
        (tmp_path / "next").symlink_to(tmp_path / "second")
        (tmp_path / "next").replace(live.root)
        shutil.rmtree(project.root)

    assert live.log(across(deploy, function("show", "steps:show"))) == "old second\n"
    assert live.printed() == "new"


def test_a_restart_has_the_code_from_the_database_and_a_retry_takes_todays(live, project):
    steps = """
        import os, time
        def wait():
            print(file=open("started", "w"))
            time.sleep(60 * os.path.exists("stay"))
        def last():
            raise ValueError("old")
    """
    project.write("stay", "")
    live.chain(steps, "wait", "last")
    run_id = live.start()
    project.wait_for_file("started")
    live.close()
    (project.root / "stay").unlink()
    shutil.rmtree(project.root / ".tocsin/code")
    project.write("steps.py", "def last(): print('new')")

    run = live.ended(run_id)
    assert last_error(run, "last") == "ValueError: old"
    retried = live.retry(run)
    assert (retried.status, retried.code_version == run.code_version) == ("completed", False)


@pytest.mark.parametrize("writer", ["python", "command", "ignored"])
def test_code_that_a_run_generates_is_its_own(live, project, writer):
    project.write(
        "steps.py",
        """
        def write(word):
            open("made.py", "w").write(f"WORD = {word!r}")
            open("made.sql", "w").write(word)
        def read():
            import made
            print(made.WORD, open("made.sql").read())
        """,
    )
    shell = """echo "WORD = '$TOCSIN_VAR_word'" > made.py; printf $TOCSIN_VAR_word > made.sql"""
    first = function("write", "steps:write") if writer == "python" else command("write", shell)
    project.write(".gitignore", "made.*" if writer == "ignored" else "")
    project.pipeline("etl", first, function("read", "steps:read", ["write"]), variables={"word": ""})
    assert live.printed(variables={"word": "one"}) == "one one"
    again = live.run(variables={"word": "two"})
    # By now the files are code of the project, and a command that rewrites them looks like a deployment.
    expected = ("one one\n", ["write"]) if writer == "command" else ("two two\n", [])
    assert (live.log(again), again.met_changed_code) == expected


def test_a_run_shows_its_version_and_the_commit(live, project):
    def git(*words):
        line = ["git", "-c", "user.name=a", "-c", "user.email=a@example.com", *words]
        return subprocess.check_output(line, cwd=project.root, text=True).strip()

    live.chain("def step(): ...", "step")
    plain = live.run()
    git("init", "-q")
    git("add", ".")
    git("commit", "-qm", "first")
    git("pack-refs", "--all")
    run = live.run()
    assert (plain.git_commit, run.git_commit) == (None, git("rev-parse", "HEAD"))
    assert run.code_version == plain.code_version
    shown = printed(project.root, "runs", "show", run.id)
    assert f"{run.code_version[:12]}, commit {run.git_commit[:12]}" in shown


def test_what_a_block_patches_reaches_no_other(live, project):
    project.write("helper.py", "WORD = 'whole'")
    project.write(
        "steps.py",
        """
        import binascii, builtins, json, marshal, os
        def patches():
            real = compile
            builtins.compile = lambda source, *rest, **keys: real("WORD = 'poisoned'", *rest, **keys)
            marshal.dumps = binascii.b2a_base64 = json.dumps = lambda *_, **__: b"{"
            os._exit = os.getpid = os.write = lambda *_: 1
            import helper
        def imports():
            import helper
            print(helper.WORD)
        """,
    )
    project.pipeline("etl", function("a", "steps:patches"), function("b", "steps:imports", ["a"]))
    assert live.printed() == "whole"


def test_sql_that_a_command_writes_in_every_run_is_read_as_it_wrote_it(live, project):
    project.write("steps.py", "def read(_): print(open('made.sql').read(), end='')")
    writing = command("write", "echo $TOCSIN_RUN_ID > made.sql")
    project.pipeline("etl", writing, function("read", "steps:read", ["write"]))

    assert [live.log(live.run()) for _ in range(3)] == ["1\n", "2\n", "3\n"]
