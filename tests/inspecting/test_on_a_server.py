"""Outputs, durations and logs through the API and the commands, on one real server."""

import json
from contextlib import closing

import httpx
import pytest

from tests.support.commands import data, printed, tocsin
from tests.support.project import Project, command, function, gated
from tests.support.server import Server
from tests.support.waiting import until

SECRET = "Zq8-vault-9fK2mX7pL4"
BLOCKS = """
    import os, pyarrow, threading

    class Bomb:
        def __reduce__(self):
            return os.mkdir, ("unpickled",)

    def table():
        return pyarrow.table({"id": range(5000), "note": ["\\x1b[2J" + os.environ["CRM"]] * 5000})

    def shops(): return {"oslo/west": 3, "lima": 5}
    def count(orders): return {"orders": orders}
    def bomb(): return Bomb()
    def lock(): return threading.Lock()
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inspecting")
    project = Project(folder / "project")
    project.write("blocks.py", BLOCKS)
    project.pipeline(
        "etl",
        *(function(name, f"blocks:{name}") for name in ("bomb", "lock")),
        function("table", "blocks:table", env={"CRM": f"mysql://ada:{SECRET}@db"}),
        function("shops", "blocks:shops", dynamic=True),
        function("count", "blocks:count", ["shops"]),
        command("quiet", "true"),
    )
    project.pipeline(
        "shaky",
        command("load", "echo row 1; echo 'no $end'; exit 3", retry_config={"retries": 1, "delay": 0}),
    )
    project.pipeline("live", command("first", "echo early"), gated("gate", ["first"]))
    started = Server(project, folder / "server.log")
    with closing(started):
        started.etl, started.shaky = started.run("etl"), started.run("shaky")
        yield started


def output(server, block):
    return data(server.project.root, "runs", "output", server.etl["id"], block)["preview"]


def test_outputs_are_previewed_without_being_unpickled(server):
    assert server.etl["status"] == "completed"
    assert output(server, "count:oslo/west")["text"] == "{'orders': 3}"
    assert output(server, "shops")["length"] == 2
    assert [output(server, name)["text"] for name in ("quiet", "lock", "bomb")] == [
        "None",
        "<lock>",
        "<Bomb>",
    ]
    assert not list(server.project.root.rglob("unpickled"))
    lines = printed(server.project.root, "runs", "output", server.etl["id"], "table").splitlines()
    assert lines[0] == "pyarrow.Table: 5,000 rows, 2 columns"
    assert [line.split() for line in lines[2:5]] == [
        ["id", "note"],
        ["int64", "string"],
        ["0", "\ufffd[2Jmysql://ada:***@db"],
    ]


def test_a_missing_output_says_why(server):
    for run, words, cause in [
        (server.etl, ["count"], "runs once for each item; name one, such as count:"),
        (server.etl, ["tabel"], "did you mean 'table'"),
        (server.etl, ["table", "--attempt", 2], "has no attempt 2"),
        (server.shaky, ["load"], "has not completed"),
    ]:
        code, _, error = tocsin(server.project.root, "runs", "output", run["id"], *words)
        assert (code, cause.lower() in error.lower()) == (2, True), error


def test_durations_are_those_of_the_run_and_of_a_blocks_last_attempt(server):
    root = server.project.root
    [run], [block] = (data(root, "runs", "durations", "shaky", *words) for words in ([], ["--block", "load"]))
    assert (run["run_id"], run["started_at"]) == (server.shaky["id"], server.shaky["started_at"])
    assert block["started_at"] == server.shaky["blocks"][0]["attempts"][1]["started_at"]
    assert (block["status"], 0 < block["seconds"] < run["seconds"]) == ("failed", True)
    assert printed(root, "runs", "durations", "etl", "--block", "count").count("completed") == 1
    assert "has no block 'cont'" in tocsin(root, "runs", "durations", "etl", "--block", "cont")[2]


def test_the_command_searches_and_downloads_logs(server, tmp_path):
    root, run = server.project.root, server.shaky["id"]
    code, found, summary = tocsin(root, "logs", "--grep", "NO $", "-iF", "--status", "failed")
    assert (code, found) == (0, f"shaky {run} load:2: no $end\nshaky {run} load#2:2: no $end\n")
    assert summary == "Found 2 lines in the logs of 1 run.\n"
    assert f"Stopped early, in run {run}, at 1 line" in tocsin(root, "logs", "--grep", r"row \d", "-n", 1)[2]
    assert tocsin(root, "logs", "--grep", "row", "--until", "2001-01-01")[0] == 1

    printed(root, "logs", "--pipeline", "shaky", "--download", tmp_path)
    printed(root, "logs", "--grep", "row 1", "--download", tmp_path / "found")
    text = (tmp_path / f"run-{run}.log").read_text()
    assert text == (tmp_path / f"found/run-{run}.log").read_text()
    assert text.startswith("==> load, attempt 1: failed, started 20")
    assert text.count("row 1\nno $end") == text.count("[tocsin] the command exited with code 3\n") == 2


def test_the_stream_of_changes_tells_of_the_logs_that_its_reader_may_see(server):
    run = server.start_run("live")
    until(lambda: "early" in server.logs({"id": run}))
    server.post("/users", name="ada")
    server.http.put("/users/ada/grants/live", json={"level": "CAN_VIEW"}).raise_for_status()
    headers = {"Authorization": f"Bearer {server.post('/users/ada/tokens')['token']}"}
    watched = httpx.QueryParams(run=[run, server.shaky["id"], 999])
    with server.http.stream("GET", "/changes", params=watched, headers=headers) as stream:
        lines = stream.iter_lines()
        told = (json.loads(next(lines)[6:]) for line in lines if line == "event: logs")
        assert next(told) == {"runs": [run]}
        server.project.write("gate.go", "")
        assert next(told) == {"runs": [run]}
