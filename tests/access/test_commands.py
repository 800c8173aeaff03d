"""`tocsin users` and `tocsin audit`, and cookies, with no server and with a real one."""

import json
import re

import pytest
from typer.testing import CliRunner

from tests.support.project import webhook
from tests.support.site import PASSWORD, ok
from tocsin.cli import app
from tocsin.model.errors import InvalidError, TocsinError


@pytest.fixture
def tocsin(project):
    """The command, in this process. A refusal is raised."""

    def run(*arguments, stdin=None):
        words = [*map(str, arguments), "--project", str(project.root)]
        result = CliRunner().invoke(app, words, input=stdin, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    project.pipeline("orders")
    project.pipeline("payroll")
    project.triggers("orders", webhook())
    return run


def test_users_are_managed_before_any_server_has_run(tocsin):
    assert tocsin("users") == "No users: everything is done as admin.\n"
    assert tocsin("users", "add", "bot", "--service") == "bot: nothing\n"
    assert tocsin("users", "grant", "bot", "orders", "can_view") == "bot: CAN_VIEW on orders\n"
    token = tocsin("users", "token", "create", "bot", "--days", 30, "--comment", "CI").strip()
    [listed] = json.loads(tocsin("users", "token", "list", "bot", "--json", "--token", token))
    assert (listed["comment"], bool(listed["expires_at"])) == ("CI", True)
    with pytest.raises(TocsinError, match="this takes an admin, which 'bot' is not"):
        tocsin("users", "add", "other", "--service", "--token", token)
    with pytest.raises(InvalidError, match="--token: is empty"):
        tocsin("users", "--token", "")
    with pytest.raises(InvalidError, match="--password-stdin: is needed"):
        tocsin("users", "add", "ada")
    with pytest.raises(InvalidError, match="no name of a user or a pipeline"):
        tocsin("users", "revoke", "bot", "..")
    assert tocsin("users", "admin", "bot") == "bot: everything (admin)\n"
    assert re.search(r"admin +user bot +edited +admin: false -> true", tocsin("audit", "-n", 1))
    tocsin("users", "token", "revoke", "bot", listed["id"])
    with pytest.raises(TocsinError, match="wrong token"):
        tocsin("users", "--token", token)
    tocsin("users", "remove", "bot")
    assert json.loads(tocsin("users", "--json")) == []


def test_users_and_browsers_on_a_real_server(tocsin, project, serve):
    tocsin("users", "add", "ada", "--password-stdin", stdin="the first one\n")
    tocsin("users", "grant", "ada", "orders", "CAN_MANAGE")
    server = serve()
    token = tocsin("users", "token", "create", "ada").strip()
    tocsin(
        "users", "password", "ada", "--password-stdin", "--token", token, stdin=f"the first one\n{PASSWORD}\n"
    )

    assert [each["name"] for each in json.loads(tocsin("pipelines", "--json", "--token", token))] == [
        "orders"
    ]
    refused = project.cli("hold", TOCSIN_TOKEN=token)
    assert (refused.returncode, refused.stderr) == (1, "error: this takes an admin, which 'ada' is not\n")
    tocsin("triggers", "disable", "hook", "--token", token)
    assert re.search(r"ada +trigger orders/hook +disabled", tocsin("audit", "--trigger", "hook"))

    browser = server.anonymous
    me = ok(browser.post("/api/v1/login", json={"name": "ada", "password": PASSWORD}))
    assert browser.post("/api/v1/runs", content='{"pipeline": "orders"}').status_code == 403
    csrf = {"X-CSRF-Token": me["csrf_token"]}
    run = ok(browser.post("/api/v1/runs", json={"pipeline": "orders"}, headers=csrf))
    last = json.loads(browser.get(f"/api/v1/runs/{run['id']}/follow").text.splitlines()[-1])
    assert last["run"]["status"] == "completed"
    assert tocsin("users", "revoke", "ada", "orders") == "ada: nothing\n"
    assert browser.get(f"/api/v1/runs/{run['id']}").status_code == 404

    link = re.search(r"Log in: +(\S+)", server.log)[1]
    assert browser.get(link).headers["Location"] == "triggers"
    me = ok(browser.get("/api/v1/me"))
    assert me["name"] == "admin"
    assert ok(browser.post("/api/v1/project/hold", headers={"X-CSRF-Token": me["csrf_token"]}))["held"]
    assert browser.get(link).status_code == 401
    assert not any(secret in server.log for secret in (token, PASSWORD, browser.cookies["tocsin_login"]))
