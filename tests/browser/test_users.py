import re

from playwright.sync_api import expect

from tests.support.browsing import PASSWORD, check_accessibility, go, press, rows
from tests.support.waiting import until

EXPIRED = {
    "id": 1,
    "created_at": "2020-01-01T00:00:00Z",
    "expires_at": "2020-01-02T00:00:00Z",
    "expired": True,
}


def fill(project):
    project.pipeline("etl")
    project.pipeline("reports", permissions={"ci-bot": "CAN_VIEW"})


def me(server, token):
    return server.anonymous.get("/api/v1/me", headers={"Authorization": f"Bearer {token}"})


def new_token(page):
    press(page, "New token")
    press(page, "Create token")
    token = page.get_by_role("dialog").locator("pre").inner_text()
    press(page, "Done")
    return token


def test_a_service_principal_gets_a_grant_and_a_token_and_the_audit_log_says_so(page, server):
    go(page, "/users")
    expect(rows(page, "Users").first).to_be_visible()
    check_accessibility(page)
    press(page, "Add user")
    page.get_by_label("Name").fill("ci-bot")
    page.get_by_label("Kind").select_option("service_principal")
    press(page, "Add")
    expect(rows(page, "Grants").get_by_role("button", name="Revoke")).to_be_disabled()
    page.get_by_placeholder("Pipeline").click()
    page.get_by_role("option", name="etl").click()
    page.get_by_label("Level").select_option("CAN_MANAGE_RUN")
    press(page, "Grant")
    expect(rows(page, "Grants")).to_have_count(2)

    token = new_token(page)
    expect(page.get_by_text(token)).to_have_count(0)
    assert me(server, token).json()["pipelines"] == {"etl": "CAN_MANAGE_RUN", "reports": "CAN_VIEW"}
    press(rows(page, "Grants").filter(has_text="etl"), "Revoke")
    expect(rows(page, "Grants")).to_have_count(1)
    press(rows(page, "Tokens"), "Revoke")
    press(page, "Yes")
    expect(page.get_by_text("No tokens.")).to_be_visible()
    assert me(server, token).status_code == 401

    page.get_by_role("link", name="Audit log").click()
    page.get_by_label("Subject").select_option("token")
    page.get_by_label("Who").fill("boss")
    expect(rows(page, "Audit log")).to_contain_text(["Token revoked", "Token created"])
    expect(rows(page, "Audit log")).to_have_count(2)
    check_accessibility(page)


def test_a_user_is_added_made_an_admin_and_removed(page, server):
    go(page, "/users")
    press(page, "Add user")
    page.get_by_label("Name").fill("grace")
    page.get_by_label("Password").fill("short")
    press(page, "Add")
    expect(page.get_by_label("Password")).to_have_accessible_description(re.compile("8 to"))
    page.get_by_label("Password").fill(PASSWORD)
    press(page, "Add")
    page.wait_for_url("/users/grace")
    with page.expect_response(lambda response: response.request.method == "PATCH"):
        page.get_by_role("region", name="Access").get_by_label("Admin").click()
    assert server.get("/users/grace")["admin"]
    page.route("**/tokens?*", lambda route: route.fulfill(json={"items": [EXPIRED]}))
    page.get_by_label("Member of").fill("Data Team")
    page.keyboard.press("Enter")
    expect(rows(page, "Tokens")).to_contain_text("Expired")
    until(lambda: server.get("/users/grace")["groups"] == ["Data Team"], "the group")
    page.get_by_role("button", name="Remove").first.click()
    press(page, "Yes")
    page.wait_for_url("/users")
    assert server.http.get("/users/grace").status_code == 404


def test_anyone_manages_their_own_password_and_tokens(visits, server):
    page = visits.as_user("ada", {"etl": "CAN_VIEW"})
    go(page, "/users")
    expect(page.get_by_role("button", name="Add user")).to_be_disabled()
    go(page, "/account")
    expect(page.get_by_label("Admin: may")).to_be_disabled()
    check_accessibility(page)
    assert me(server, new_token(page)).json()["name"] == "ada"

    page.get_by_label("Current password").fill("not the password")
    page.get_by_label("New password", exact=True).fill("a newer password")
    press(page, "Change password")
    expect(page.get_by_label("again")).to_have_accessible_description("The passwords differ.")
    page.get_by_label("again").fill("a newer password")
    press(page, "Change password")
    expect(page.get_by_label("Current password")).to_have_accessible_description("wrong password")
    page.get_by_label("Current password").fill(PASSWORD)
    press(page, "Change password")
    expect(page.get_by_role("button", name="Log in")).to_be_visible()
    expect(page.get_by_role("status")).to_have_text("Password changed. Log in with the new one.")
    assert server.anonymous.post(
        "/api/v1/login", json={"name": "ada", "password": "a newer password"}
    ).is_success
