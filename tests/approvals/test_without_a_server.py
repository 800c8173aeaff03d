"""Approval blocks in a test, and under `tocsin run`."""

import os
import subprocess
import sys

import pytest

from tests.support.commands import data, in_background, printed
from tests.support.project import clean_environment, command
from tocsin import testing
from tocsin.model.errors import InvalidError

BLOCKS = {"uuid": "sign_off", "approval": "Publish?"}, command("publish", "touch published", ["sign_off"])

PIPELINE = """
    import tocsin

    @tocsin.block(writes="main.gold.sales")
    def regions():
        return ["eu", "us"]

    @tocsin.block
    def publish(decisions):
        return [each["approved_by"] for each in decisions]

    @tocsin.pipeline
    def gold():
        publish(tocsin.approval("Publish?", for_each=regions(), name="sign_off", approvers="group:finance"))
"""


def test_in_a_test_outputs_decide(project):
    project.write("pipelines/gold.py", PIPELINE)

    def run(**outputs):
        return testing.run("gold", project=project.root, outputs=outputs)

    assert run(sign_off=True).outputs["publish"] == ["admin", "admin"]
    assert "'sign_off:1' failed: rejected" in run(**{"sign_off": True, "sign_off:1": False}).reason
    assert "nobody decides in a test" in run().reason
    with pytest.raises(InvalidError, match="give True or False"):
        run(sign_off="no")


@pytest.mark.parametrize(("typed", "code"), [("what\ny\n", 0), ("", 1)])
def test_a_local_run_asks_its_terminal(project, typed, code):
    project.pipeline("gold", *BLOCKS)
    arguments = [sys.executable, "-m", "tocsin", "run", "gold", "--local"]
    done = subprocess.run(
        arguments, cwd=project.root, env=clean_environment(), input=typed, capture_output=True, text=True
    )
    assert (done.returncode, (project.root / "published").exists()) == (code, not code), done
    assert "sign_off: Publish?" in done.stderr


def test_a_run_with_the_database_waits_for_another_command(project):
    project.pipeline("gold", *BLOCKS)
    with in_background(project.root, "run", "gold") as process:
        assert any("tocsin runs approve 1 sign_off" in line for line in process.stdout)
        assert "Publish?" in printed(project.root, "runs", "approvals")
        assert data(project.root, "runs", "approve", 1, "sign_off")["decided_by"] == "admin"
        assert process.wait() == 0
    assert "publish completed" in printed(project.root, "run", "gold", "--block", "publish", "--from-run", 1)


def test_an_answer_at_the_prompt_is_that_of_the_tokens_user(project):
    project.pipeline("gold", *BLOCKS)
    printed(project.root, "users", "add", "bo", "--service", "--admin")
    token = data(project.root, "users", "token", "create", "bo")["token"]
    arguments = [sys.executable, "-m", "tocsin", "run", "gold", "--token", token]
    keys, terminal = os.openpty()
    with open(keys, "wb", buffering=0) as typed, open(terminal) as stdin:
        typed.write(b"y\n")
        subprocess.run(arguments, cwd=project.root, env=clean_environment(), stdin=stdin, check=True)
    done = [(each["actor"], each["action"]) for each in data(project.root, "runs", "show", 1)["actions"]]
    assert done == [("bo", "started"), ("bo", "approved")]
