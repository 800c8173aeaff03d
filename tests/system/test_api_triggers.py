import ast
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from urllib.parse import urlsplit

import pytest

from tests.support.project import Project, command, function, gated, webhook
from tests.support.server import Server
from tests.support.waiting import until

SHOW = "def show(**given): print({name: given.get(name) for name in ('a', 'b', 'c', 'env', 'event')})"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("api-triggers")
    project = Project(folder / "project")
    project.settings(max_body_bytes=2000)
    project.write("steps.py", SHOW)
    project.pipeline("etl", function("show", "steps:show"))
    project.pipeline("shell", command("echo", 'printf %s "$TOCSIN_VAR_text"'))
    started = Server(project, folder / "server.log")
    yield started
    started.close()
    assert "Traceback" not in started.log


@pytest.fixture
def hook(server, request):
    """A new API trigger of the pipeline `etl`."""
    return server.post("/triggers", pipeline="etl", **webhook(request.node.name[:200]))


def fire(server, url, **request):
    answer = server.anonymous.post(url, **request)
    assert answer.status_code == 200, answer.text
    return answer.json()["pipeline_run"]["id"]


def received(server, run_id):
    return ast.literal_eval(server.logs(server.ended(run_id)))


def runs_of(server, trigger):
    return server.items("/runs", trigger_id=trigger["id"])


def token_of(trigger):
    return trigger["url"].rpartition("/")[2]


def by_header(trigger, token):
    url = f"/api/pipeline_schedules/{trigger['id']}/api_trigger"
    return {"url": url, "headers": {"Authorization": f"Bearer {token}"}}


def test_both_forms_start_a_run_with_the_payload(server, hook):
    body = {"pipeline_run": {"variables": {"env": "staging"}}, "top": 1}
    assert hook["url"].startswith(f"{server.url}/api/pipeline_schedules/{hook['id']}/pipeline_runs/")

    for form in ({"url": hook["url"]}, by_header(hook, token_of(hook))):
        given = received(server, fire(server, **form, json=body))
        assert (given["env"], given["event"]) == ("staging", {"top": 1})
    assert [run["origin"] for run in runs_of(server, hook)] == ["api", "api"]
    assert token_of(hook) not in str(runs_of(server, hook))


@pytest.mark.parametrize(
    ("content", "event"),
    [
        (b"", {}),
        (b'{"action": "push", "ds": null}', {"action": "push", "ds": None}),
        (b'\xef\xbb\xbf{"city": "Z\xc3\xbcrich"}\r\n', {"city": "Zürich"}),
        (b"[1, 2]", {"body": [1, 2]}),
    ],
)
def test_any_other_json_is_the_event_whatever_the_content_type(server, hook, content, event):
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    assert received(server, fire(server, hook["url"], content=content, headers=form))["event"] == event


def test_a_request_may_give_the_execution_date(server, hook):
    run_id = fire(server, hook["url"], json={"pipeline_run": {"execution_date": "2027-01-31 10:00+02:00"}})
    stored = server.get(f"/runs/{run_id}")["execution_date"]
    assert datetime.fromisoformat(stored) == datetime.fromisoformat("2027-01-31 08:00Z")


def test_variables_come_from_the_pipeline_then_the_trigger_then_the_request(server):
    def define(**variables):
        server.project.pipeline("layers", function("show", "steps:show"), variables=variables)

    define(a=1, b=2)
    layered = server.post("/triggers", pipeline="layers", **webhook(variables={"a": 5}))
    define(a=1, b=3)
    until(lambda: server.get("/pipelines/layers")["variables"]["b"] == 3, "the edit")
    given = received(
        server, fire(server, layered["url"], json={"pipeline_run": {"variables": {"c": [1, 2]}}})
    )

    assert (given["a"], given["b"], given["c"]) == (5, 3, [1, 2])


@pytest.mark.parametrize(
    ("content", "status", "cause"),
    [
        (b"{not json", 400, "body: not valid JSON"),
        (b'{"rate": NaN}', 400, "body: not valid JSON"),
        (b'{"rate": 1e999}', 400, "finite numbers"),
        (b'"\xff"', 400, "body: not valid JSON"),
        (b"[" * 900 + b"]" * 900, 400, "body: not valid JSON"),
        (b'{"pipeline_run": {"variables": {"execution_date": 1}}}', 400, "'execution_date' is reserved"),
        (b'{"pipeline_run": {"variables": {"a b": 1}}}', 400, "whitespace"),
        (b'{"pipeline_run": {"variables": [1]}}', 400, "pipeline_run.variables: must be a mapping"),
        (b'{"pipeline_run": {"varaibles": {}}}', 400, "did you mean 'variables'?"),
        (b'{"pipeline_run": {"execution_date": "soon"}}', 400, "pipeline_run.execution_date: "),
        (b'{"pipeline_run": [{}]}', 400, "pipeline_run: must be a mapping"),
        (b" " * 2001, 413, "max_body_bytes"),
    ],
    ids=lambda value: str(value)[:50],
)
def test_a_bad_body_gets_a_4xx_and_no_run(server, hook, content, status, cause):
    answer = server.anonymous.post(hook["url"], content=content)

    assert answer.status_code == status
    assert cause in answer.json()["error"]["message"]
    assert runs_of(server, hook) == []


def test_only_the_triggers_own_token_opens_it_and_it_opens_nothing_else(server, hook):
    token, post = token_of(hook), server.anonymous.post

    for wrong in (token[:-1], f"{token}0", "é", ""):
        assert post(hook["url"].replace(token, wrong)).status_code == 401
    assert post(**by_header(hook, server.token)).status_code == 401
    assert post(by_header(hook, token)["url"]).status_code == 401
    assert post(**by_header({"id": 99999}, token)).status_code == 404
    assert server.anonymous.get(hook["url"]).status_code in (404, 405)
    assert server.anonymous.get("/api/v1/runs", headers=by_header(hook, token)["headers"]).status_code == 401
    assert runs_of(server, hook) == []


def test_rotation_ends_the_old_url(server, hook):
    rotated = server.post(f"/triggers/{hook['id']}/rotate_token")

    assert server.anonymous.post(hook["url"]).status_code == 401
    assert [fire(server, rotated["url"])] == [run["id"] for run in runs_of(server, hook)]


@pytest.mark.parametrize(("headers", "count"), [({}, 20), ({"Idempotency-Key": "delivery 7"}, 1)])
def test_identical_requests_at_once_are_one_run_only_with_a_key(server, hook, headers, count):
    with ThreadPoolExecutor(20) as pool:
        answered = set(pool.map(lambda _: fire(server, hook["url"], headers=headers), range(20)))

    assert len(answered) == count
    assert answered == {run["id"] for run in runs_of(server, hook)}


def test_a_disabled_trigger_refuses_and_stays_disabled(server):
    server.project.pipeline("paused")
    server.project.triggers("paused", webhook("off", status="inactive"))
    before, off = server.project.read("pipelines/paused/triggers.yaml"), server.trigger("off")
    answer = server.anonymous.post(off["url"])

    assert (answer.status_code, answer.json()["error"]["message"]) == (409, "the trigger is disabled")
    assert (server.trigger("off")["status"], runs_of(server, off)) == ("inactive", [])
    assert server.project.read("pipelines/paused/triggers.yaml") == before
    assert [each["outcome"] for each in server.items(f"/triggers/{off['id']}/decisions")] == ["skipped"]


def test_shell_punctuation_arrives_as_text(server):
    text = "x; touch made && $(touch made) `touch made` \"'"
    url = server.post("/triggers", pipeline="shell", **webhook())["url"]
    run = server.ended(fire(server, url, json={"pipeline_run": {"variables": {"text": text}}}))

    assert server.logs(run) == text
    assert not (server.project.root / "made").exists()


def test_a_url_outlasts_redeployments_and_a_full_queue_refuses_until_it_has_room(project, serve):
    servers, paths = [], set()
    for release in range(3):
        project.pipeline("etl", gated("work"), concurrency_config={"pipeline_run_limit": 1})
        project.triggers("etl", webhook(description=f"release {release}"))
        if servers:
            servers[-1].kill()
        servers.append(server := serve(TOCSIN_MAX_QUEUED_RUNS="1"))
        paths.add(urlsplit(server.trigger("hook")["url"]).path)
    [path] = paths

    fire(server, path)
    project.wait_for_file("work.started")
    queued = fire(server, path)
    refused = server.anonymous.post(path)
    assert (refused.status_code, refused.headers["Retry-After"]) == (429, "5")
    project.write("work.go", "")
    server.ended(queued)
    assert server.ended(fire(server, path))["status"] == "completed"

    written = project.read("pipelines/etl/triggers.yaml") + "".join(each.log for each in servers)
    assert path.rpartition("/")[2] not in written
