import socket

import psutil

from tests.support.project import Project, command, schedule, webhook
from tests.support.waiting import until


def test_fresh_servers_are_on_loopback_each_with_a_secret_of_its_own(project, serve, tmp_path):
    project.pipeline("etl")
    ours, theirs = serve(), serve(on=Project(tmp_path / "other"))
    listening = [
        each for each in psutil.Process(ours.process.pid).net_connections() if each.status == "LISTEN"
    ]

    assert [each.laddr.ip for each in listening] == ["127.0.0.1"]
    for headers in ({}, {"Authorization": f"Bearer {theirs.token}"}):
        assert (
            ours.anonymous.post("/api/v1/runs", json={"pipeline": "etl"}, headers=headers).status_code == 401
        )
    assert ours.items("/runs") == []
    assert (project.root / ".tocsin/admin-token").stat().st_mode & 0o077 == 0
    assert project.read(".tocsin/.gitignore") == "*\n"
    assert ours.token not in ours.log

    second = project.cli("start", "--port", "0")
    assert second.returncode == 1
    assert (
        f"already running on this project's database at {ours.url} (process {ours.process.pid})"
        in second.stderr
    )
    assert project.cli_json("run", "etl")["status"] == "completed"


def test_a_start_that_cannot_work_says_why(project):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        refused = project.cli("start", "--port", port)
    assert refused.returncode == 1
    assert refused.stderr.startswith(f"error: cannot listen on 127.0.0.1:{port}: Address already in use")

    project.settings(concurrency=0)
    refused = project.cli("start", "--port", "0")
    assert (refused.returncode, refused.stderr) == (
        1,
        "error: tocsin.yaml:1: concurrency: must be greater than 0\n",
    )


def test_edits_are_picked_up_and_a_broken_file_keeps_its_last_good_definition(project, serve):
    server = serve()
    project.pipeline("etl", command("say", "echo one"))
    project.triggers("etl", webhook())
    url = server.trigger("hook")["url"]

    def printed():
        answer = server.anonymous.post(url)
        return server.logs(server.ended(answer.json()["pipeline_run"]["id"]))

    assert printed() == "one\n"
    project.pipeline("etl", command("say", "echo two"))
    assert server.logs(server.run("etl")) == "two\n"

    project.write("pipelines/etl/metadata.yaml", "blocks:\n- uuid: say\n\tcommand: echo three")
    project.write("pipelines/etl/triggers.yaml", "triggers:\n- name: hook\n  schedule_interval: @daily")
    project.write("tocsin.yaml", "concurrency: [")
    assert "metadata.yaml:3" in until(lambda: server.get("/pipelines/etl")["error"])
    assert "triggers.yaml:3" in until(lambda: server.trigger("hook")["error"])
    until(lambda: "tocsin.yaml:" in server.log, "the settings' error")
    assert printed() == "two\n"
    assert server.http.post("/runs", json={"pipeline": "etl"}).status_code == 409

    project.pipeline("etl", command("say", "echo three"))
    project.triggers("etl", webhook())
    server.trigger("hook", error=None)
    assert printed() == "three\n"


def test_two_bad_triggers_among_fifty_stop_no_other(project, serve):
    bad = [schedule("empty", ""), schedule("odd", "@daily", settings={"catch_up": "sometimes"})]
    good = [schedule(f"good {number}", "* * * * * */2") for number in range(48)]
    project.pipeline("etl", concurrency_config={"pipeline_run_limit_all_triggers": 1})
    project.triggers("etl", *good[:20], *bad, *good[20:])
    server = serve()

    until(lambda: len({run["trigger_id"] for run in server.items("/runs")}) == 48, "each good one fires")
    listed = server.items("/triggers")
    errors = {each["name"]: each["error"] for each in listed if each["error"]}
    assert (len(listed), errors.keys()) == (50, {"empty", "odd"})
    for entry, field in zip(bad, ("schedule_interval", "settings.catch_up"), strict=True):
        assert f": {field}: " in errors[entry["name"]]
        answer = server.http.post("/triggers", json=entry | {"pipeline": "etl", "name": "new"})
        assert (answer.status_code, list(answer.json()["error"]["fields"])) == (400, [field])
