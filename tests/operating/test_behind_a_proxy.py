"""Serving below the path of `public_url`, and the server's log."""

import json
import subprocess
import sys

import pytest

from tests.support.commands import data, tocsin
from tests.support.project import command, webhook
from tests.support.site import PASSWORD, Site, items, ok
from tocsin.server.server_log import without_secrets

PUBLIC = "https://example.test/data/tocsin"


@pytest.mark.parametrize("passed_on", ["/data/tocsin", ""])
def test_every_address_has_the_prefix_whether_or_not_the_proxy_strips_it(project, rig_at, passed_on):
    project.settings(public_url=f"{PUBLIC}/")
    project.pipeline("etl")
    project.triggers("etl", webhook())
    site, base = Site(rig_at()), f"http://inner.test{passed_on}"
    admin, browser = site.client(site.keys.admin_token, base=base), site.client(base=base)
    url = items(admin, "/triggers")[0]["url"]
    assert url.startswith(f"{PUBLIC}/api/pipeline_schedules/1/")
    assert ok(browser.post(url.replace(PUBLIC, base)))["pipeline_run"]["id"] == 1
    assert admin.get("/runs/?limit=1").headers["Location"] == "/data/tocsin/api/v1/runs?limit=1"
    assert [browser.get(base + page).status_code for page in ("", "/", "/runs/1", "/healthz")] == [200] * 4
    assert browser.get("http://inner.test/data/tocsinruns").status_code == 404

    answer = browser.get(f"{base}/login?code={site.keys.login_code}")
    cookie, *flags = answer.headers["Set-Cookie"].split("; ")
    assert answer.headers["Location"] == "/data/tocsin/triggers"
    assert {"Path=/data/tocsin", "Secure"} <= set(flags)
    cookies = {"Cookie": f"{cookie}; tocsin_login=of-the-root-path"}
    csrf = {"X-CSRF-Token": ok(browser.get("/me", headers=cookies))["csrf_token"]}
    assert "Path=/data/tocsin" in browser.post("/logout", headers=cookies | csrf).headers["Set-Cookie"]


@pytest.mark.parametrize(
    "url",
    ["example.test", "https://a.test/x;y", "https://a.test/x?y", "https://a.test/..", "https://a.test/api"],
)
def test_an_address_that_cannot_work_is_refused(project, url):
    project.settings(public_url=url)
    code, out, _ = tocsin(project.root, "validate")
    assert (code, "public_url" in out) == (1, True)


def test_holds_and_logins_are_audited(project, rig_at):
    project.pipeline("etl")
    site = Site(rig_at())
    viewer = site.user("ada", {"etl": "CAN_VIEW"}, password=PASSWORD)
    for action in ("hold", "hold", "release"):
        ok(site.admin.post(f"/project/{action}"))
    for name in ("ada", "my-password"):
        assert site.client().post("/login", json={"name": name, "password": "wrong"}).status_code == 401
    ok(site.browser("ada").post("/logout"))
    ok(site.client().post("/login/token", json={"token": site.keys.admin_token}))
    entries = items(site.admin, "/audit", limit=7)[::-1]
    assert [(each["actor"], each["subject"], each["action"], each["name"]) for each in entries] == [
        ("admin", "project", "held", "project"),
        ("admin", "project", "released", "project"),
        ("(unknown)", "login", "refused", "ada"),
        ("(unknown)", "login", "refused", "(unknown)"),
        ("ada", "login", "opened", "ada"),
        ("ada", "login", "closed", "ada"),
        ("admin", "login", "opened", "admin"),
    ]
    assert {key: each["new"] for key, each in entries[4]["changes"].items()} == {
        "by": "password",
        "address": "192.0.2.1",
    }
    assert items(viewer, "/audit") == []
    assert "login of ada" in tocsin(project.root, "audit")[1]


def test_a_real_server_logs_json_without_secrets_and_takes_commands_below_its_prefix(project, serve):
    project.settings(public_url=PUBLIC)
    project.pipeline("etl", command("only", "false"))
    server = serve("--log-format", "json")
    server.run("etl")
    remote = ("--url", f"{server.url}/data/tocsin", "--token", server.token)
    assert [run["status"] for run in data(project.root.parent, "runs", *remote)] == ["failed"]
    assert server.http.get("/runs/1/follow").headers["X-Accel-Buffering"] == "no"
    server.anonymous.request("NOT-A-METHOD", "/")
    server.stop()
    entries = [json.loads(line) for line in server.log.splitlines()]
    assert [each["url"] for each in entries if "url" in each] == [server.url]
    assert [(each["run_id"], each["level"]) for each in entries if "run_id" in each] == [(1, "warning")]
    assert "uvicorn.error" in [each["logger"] for each in entries]
    assert server.token not in server.log
    assert "code=" not in server.log


def test_the_metrics_library_is_not_loaded_at_the_start():
    script = "import sys, tocsin.cli, tocsin.server.serve; sys.exit('prometheus_client' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(
    "text",
    [
        "POST /api/pipeline_schedules/1/pipeline_runs/{} failed",
        "GET /login?code={}&x=1",
        "'Authorization': 'Bearer {}'",
        "postgresql://me:{}@db/tocsin",
        "token tocsin_{}.",
    ],
)
def test_a_quoted_secret_is_masked(text):
    assert without_secrets(text.format("s3-_" * 10 + "abc")) == text.format("***")
