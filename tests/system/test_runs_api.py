import json
import re

import pytest

from tests.support.project import Project, command
from tests.support.server import Server


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs-api")
    project = Project(folder / "project")
    project.pipeline("etl", command("first", "echo one"), command("second", "echo two >&2", ["first"]))
    started = Server(project, folder / "server.log", TOCSIN_ADMIN_TOKEN="set-by-the-operator")
    yield started
    started.close()
    assert "Traceback" not in started.log


def test_a_manual_run_is_listed_with_its_variables(server):
    started = [server.start_run("etl", size=size) for size in (1, 2, 3)]
    first = server.get("/runs", pipeline="etl", limit=2)
    second = server.get("/runs", pipeline="etl", limit=1, cursor=first["next_cursor"])
    listed = first["items"] + second["items"]

    assert [(run["id"], run["origin"], run["variables"]) for run in listed] == [
        (run_id, "manual", {"size": size}) for run_id, size in zip(started[::-1], (3, 2, 1), strict=True)
    ]


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ({"pipeline": "elt"}, 404, "did you mean 'etl'?"),
        ({"pipeline": "../etl"}, 404, "no pipeline is named"),
        ({}, 400, "pipeline: is required"),
        ({"pipeline": "etl", "variables": {"ds": 1}}, 400, "reserved"),
        ([], 400, "must be a JSON object"),
    ],
)
def test_a_bad_request_for_a_run_makes_none(server, body, status, cause):
    before = len(server.items("/runs"))
    answer = server.http.post("/runs", json=body)

    assert (answer.status_code, len(server.items("/runs"))) == (status, before)
    assert cause in answer.json()["error"]["message"]


def test_logs_are_chosen_by_block_and_never_by_path(server):
    run = server.run("etl")

    assert (server.logs(run), server.logs(run, "second")) == ("one\ntwo\n", "two\n")
    for route in ("logs", "follow"):
        answer = server.http.get(f"/runs/{run['id']}/{route}", params={"block": "../../../../tocsin.db"})
        assert answer.status_code == 404
        assert server.http.get(f"/runs/99999/{route}").status_code == 404
        assert server.anonymous.get(f"/api/v1/runs/{run['id']}/{route}").status_code == 401


def test_following_gives_output_while_the_block_still_runs(server):
    line = "echo early; until [ -e go ]; do sleep 0.02; done; echo late"
    server.project.pipeline("slow", command("talk", line))
    with server.http.stream("GET", f"/runs/{server.start_run('slow')}/follow") as answer:
        news = map(json.loads, answer.iter_lines())
        assert next(item for item in news if item["type"] == "log")["text"] == "early\n"
        server.project.write("go", "")
        *_, ended, last = rest = list(news)

    assert [item["text"] for item in rest if item["type"] == "log"] == ["late\n"]
    assert (ended["type"], ended["status"], last["run"]["status"]) == ("attempt", "completed", "completed")


def test_health_needs_no_token_and_a_token_from_the_environment_is_not_written_down(server):
    assert server.anonymous.get("/healthz").json()["status"] == "ok"
    files = [path for path in server.project.root.rglob("*") if path.is_file()]
    assert not [path for path in (*files, server.log_file) if b"set-by-the-operator" in path.read_bytes()]


def test_the_openapi_document_describes_the_routes_and_every_reference_resolves(server):
    document = server.get("/openapi.json")
    referred = set(re.findall(r'"#/components/schemas/([^"]+)"', json.dumps(document)))

    assert {"RunRequest", "RunDetail"} <= referred <= document["components"]["schemas"].keys()
    assert document["paths"].keys() >= {
        "/healthz",
        "/api/v1/pipelines",
        "/api/v1/triggers/{trigger_id}/decisions",
        "/api/v1/runs/{run_id}/logs",
        "/api/pipeline_schedules/{trigger_id}/api_trigger",
    }
