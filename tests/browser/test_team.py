"""Signing in through a provider, and deciding an approval."""

import re

from playwright.sync_api import expect

from tests.support import oidc
from tests.support.browsing import check_accessibility, go, press, rows
from tests.support.project import command
from tests.support.waiting import until


def fill(project):
    asks = {
        "uuid": "sign_off",
        "approval": "Publish <b>the figures</b>?",
        "approvers": "group:Finance",
        "timeout": 3600,
    }
    project.pipeline("gold", asks, command("publish", "true", ["sign_off"]))


def test_a_member_of_a_group_signs_in_and_approves(page, visits, server, tmp_path):
    first, second = (server.post("/runs", pipeline="gold")["id"] for _ in range(2))
    go(page, "/approvals")
    expect(page.get_by_text("only group:Finance may decide this")).to_have_count(2)
    go(page, "/users")
    page.get_by_placeholder("Group", exact=True).fill("Finance")
    page.get_by_placeholder("Pipeline").click()
    page.get_by_role("option", name="gold").click()
    press(page, "Grant")
    expect(rows(page, "Grants of Finance")).to_have_count(1)

    with oidc.provider(tmp_path, server.url) as provider:
        server.project.settings(oidc=provider.settings(client_secret=oidc.SECRET, label="Example"))
        until(lambda: server.get("/login/methods")["oidc"], "the provider's settings")
        ada = visits.anonymous()
        ada.goto("/triggers")
        ada.get_by_role("link", name="Log in with Example").click()
        expect(ada.get_by_role("alert")).to_contain_text("declined")
        check_accessibility(ada)
        provider.presents("1", email="ada@example.com", email_verified=True, groups=["Finance"])
        ada.goto("/approvals?mine=1")
        ada.get_by_role("link", name="Log in with Example").click()
        card = ada.get_by_role("region", name=re.compile(f"run {first}:"))
        expect(card).to_contain_text("Publish <b>the figures</b>?")

    check_accessibility(ada)
    card.get_by_label("Note").fill("Checked")
    card.get_by_role("button", name="Approve").dblclick()
    expect(card).to_have_count(0)
    until(lambda: server.get(f"/runs/{first}")["status"] == "completed", "the run's end")
    [decided] = server.get(f"/runs/{first}/approvals")["items"]
    assert (decided["decided_by"], decided["note"]) == ("ada@example.com", "Checked")
    assert [each["run_id"] for each in server.get("/approvals")["items"]] == [second]
    go(ada, f"/runs/{second}")
    press(ada, "Reject")
    expect(ada.get_by_role("region", name="Approval: sign_off")).to_contain_text("Rejected")
