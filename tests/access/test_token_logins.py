from tests.support.rig import at
from tests.support.site import items, ok, refusal


def logged_in(site, token):
    browser = site.client()
    browser.headers["X-CSRF-Token"] = ok(browser.post("/login/token", json={"token": token}))["csrf_token"]
    return browser


def test_only_a_real_token_logs_in(site):
    assert ok(logged_in(site, site.keys.admin_token).get("/me"))["name"] == "admin"
    # The commands' token ends with the server, which a login would outlast.
    for token in ("", "wrong", site.keys.command_token):
        answer = site.client().post("/login/token", json={"token": token})
        assert (answer.status_code, answer.headers.get("Set-Cookie")) == (401, None)
    assert site.client().post("/login/token", content='{"token": "a"}').status_code == 415


def test_a_login_ends_with_its_token_and_makes_no_other(site):
    site.user("ada", {"orders": "CAN_VIEW"})
    revoked = ok(site.admin.post("/users/ada/tokens"))
    brief = ok(site.admin.post("/users/ada/tokens", json={"expires_at": at("10:00").isoformat()}))
    first, second = logged_in(site, revoked["token"]), logged_in(site, brief["token"])
    assert [each["name"] for each in items(first, "/pipelines")] == ["orders"]
    assert refusal(first.post("/users/ada/tokens"))[0] == 403

    ok(site.admin.delete(f"/users/ada/tokens/{revoked['id']}"))
    assert [each.get("/me").status_code for each in (first, second)] == [401, 200]
    random_part = first.cookies["tocsin_login"].partition(".")[0]
    for cookie in (random_part, f"{random_part}.{brief['id']}"):
        assert site.client().get("/me", headers={"Cookie": f"tocsin_login={cookie}"}).status_code == 401

    site.rig.advance("10:01")
    assert second.get("/me").status_code == 401
