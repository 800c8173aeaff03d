import json
import re
import signal

import pytest

from tests.support.commands import data, in_background, printed, tocsin
from tests.support.project import Project, command, gated, schedule, webhook
from tests.support.server import Server
from tocsin.cli.api import Api


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cli")
    project = Project(folder / "project")
    project.pipeline("etl", command("say", 'echo "$TOCSIN_VAR_word"'), variables={"word": "hello"})
    project.triggers(
        "etl",
        schedule("[bold]yearly", "0 6 1 1 *", timezone="Asia/Tokyo"),
        webhook(),
        schedule("bad", "@dayly"),
    )
    project.pipeline("flaky", command("fine", "echo fine"), command("check", "cat mended", ["fine"]))
    project.triggers("flaky", webhook())
    started = Server(project, folder / "server.log")
    yield started
    started.close()


@pytest.fixture
def root(server):
    return server.project.root


def test_run_goes_to_the_projects_server_or_to_a_named_one(server, root, tmp_path):
    assert "say | there\n" in printed(root, "run", "etl", "--var", "word=there")
    elsewhere = ["run", "etl", "--no-wait", "--url", server.url, "--token"]

    assert server.ended(data(tmp_path, *elsewhere, server.token)["id"])["status"] == "completed"
    assert tocsin(tmp_path, *elsewhere, "wrong")[:2] == (1, "")


def test_a_failed_run_exits_1_and_its_retry_shows_only_what_is_new(server, root):
    code, out, _ = tocsin(root, "run", "flaky", "--json")
    run_id = json.loads(out)["id"]
    assert code == 1

    server.project.write("mended", "all well\n")
    shown = printed(root, "runs", "retry", run_id)
    assert [line for line in shown.splitlines() if " | " in line] == ["check #2 | all well"]
    assert printed(root, "runs", "logs", run_id, "-f", "--block", "check", "--attempt", 2) == "all well\n"
    heading, row = printed(root, "runs", "--pipeline", "flaky").splitlines()
    assert (heading.split()[:3], row.split()[:3]) == (
        ["Run", "Pipeline", "Status"],
        [str(run_id), "flaky", "completed"],
    )


def test_ctrl_c_and_cancel_end_a_run_on_the_server(server, root):
    server.project.pipeline("slow", gated("slow"))
    with in_background(root, "run", "slow") as process:
        server.project.wait_for_file("slow.started")
        process.send_signal(signal.SIGINT)
        process.communicate()
    [run] = server.items("/runs", pipeline="slow")

    assert (process.returncode, server.ended(run["id"])["status"]) == (130, "cancelled")
    assert data(root, "runs", "cancel", server.start_run("slow"))["status"] == "cancelled"


def test_ctrl_c_before_the_servers_answer_leaves_nothing_going_unsaid(server, root, monkeypatch):
    def interrupted_post(api, path, body=None):
        answer = post(api, path, body)
        if path in ("/runs", "/backfills"):
            signal.raise_signal(signal.SIGINT)
        return answer

    post = Api.post
    monkeypatch.setattr(Api, "post", interrupted_post)
    server.project.pipeline("early", gated("early"))

    assert tocsin(root, "run", "early")[0] == 130
    [run] = server.items("/runs", pipeline="early")
    assert server.ended(run["id"])["status"] == "cancelled"

    day = ["--from", "2024-01-01", "--to", "2024-01-01", "--every", "day"]
    code, _, err = tocsin(root, "backfill", "early", *day, "--yes")
    [backfill] = server.items("/backfills", pipeline="early")
    assert code == 130
    assert f"tocsin backfills cancel {backfill['id']}" in err
    server.post(f"/backfills/{backfill['id']}/cancel")


def test_triggers_are_listed_with_their_errors_and_names_stay_text(root):
    shown = printed(root, "triggers", "--pipeline", "etl")

    assert re.search(r"etl +\[bold\]yearly +0 6 1 1 \* \(Asia/Tokyo\) +active +\d{4}-", shown)
    assert re.search(r"etl +bad +invalid", shown)
    assert re.search(r"error: pipelines/etl/triggers.yaml:\d+: schedule_interval: ", shown)


def test_a_trigger_is_named_by_id_by_pipeline_and_name_or_by_a_unique_name(root):
    hook = data(root, "triggers", "show", "etl/hook")

    assert f"curl -X POST {hook['url']}\n" in printed(root, "triggers", "show", hook["id"])
    assert data(root, "triggers", "show", "[bold]yearly")["pipeline"] == "etl"
    assert tocsin(root, "triggers", "show", "hook") == (
        2,
        "",
        "error: several triggers have that name: etl/hook, flaky/hook\n",
    )
    assert "did you mean 'etl/hook'?" in tocsin(root, "triggers", "show", "etl/hoook")[2]


def test_a_trigger_is_made_changed_run_and_deleted(root):
    def triggers(*arguments):
        return data(root, "triggers", *arguments)

    made = triggers("create", "etl", "made", "schedule_interval=@monthly", "variables.word=made")
    assert (made["status"], made["next_at"]) == ("inactive", None)
    assert "etl/made is active and fires next at" in printed(root, "triggers", "enable", "made")
    edited = triggers("edit", "made", "variables.size:=2")
    assert edited["definition"]["variables"] == {"word": "made", "size": 2}
    assert triggers("disable", "made")["status"] == "inactive"

    assert "say | made\n" in printed(root, "triggers", "run", "made")
    assert re.search(r"fired +\d+ +run once", printed(root, "triggers", "decisions", "made"))
    assert printed(root, "triggers", "delete", "made", "--yes") == "Deleted etl/made\n"
    assert tocsin(root, "triggers", "show", "made")[0] == 2
