import asyncio
import threading
from datetime import timedelta

import argon2
import pytest

from tests.support.rig import at
from tests.support.site import PASSWORD, Site, items, ok, refusal
from tocsin.model.access import digest_of
from tocsin.model.errors import TooManyAttemptsError, UnauthorizedError
from tocsin.operations.access import authentication, users
from tocsin.rules.access.login_limits import LoginLimits
from tocsin.server.password_checker import MAX_WAITING, PasswordChecker


def log_in(client, name="ada", password=PASSWORD):
    return client.post("/login", json={"name": name, "password": password})


def test_the_built_in_tokens_need_no_database(site, monkeypatch):
    monkeypatch.setattr(site.rig.context.db, "read", None)
    for token in (site.keys.admin_token, site.keys.command_token):
        me = ok(site.client(token).get("/me"))
        assert me == {
            "name": "admin",
            "kind": "user",
            "admin": True,
            "groups": [],
            "pipelines": {},
            "csrf_token": None,
        }


def test_no_secret_is_stored_or_shown_again(site):
    ada = site.user("ada", password=PASSWORD)
    secrets = [PASSWORD, ada.headers["Authorization"].split()[1], site.browser("ada").cookies["tocsin_login"]]
    stored = b"".join(file.read_bytes() for file in site.rig.context.state_folder.glob("tocsin.db*"))
    shown = "".join(site.admin.get(path).text for path in ("/users", "/users/ada/tokens", "/audit"))
    assert b"$argon2id$" in stored
    assert not any(secret.encode() in stored for secret in secrets)
    assert not any(each in shown for each in [*secrets, "argon2", digest_of(secrets[1])])


def test_a_token_works_until_it_expires_or_is_revoked(site):
    lasting = site.user("bot", kind="service_principal")
    made = ok(site.admin.post("/users/bot/tokens", json={"expires_at": "2027-06-01 12:00+02:00"}))
    brief = site.client(made["token"])
    site.rig.advance("09:59:59")
    assert ok(brief.get("/me"))["kind"] == "service_principal"
    site.rig.advance("10:00")
    assert [each.get("/me").status_code for each in (brief, lasting)] == [401, 200]
    ok(site.admin.delete(f"/users/bot/tokens/{items(lasting, '/users/bot/tokens')[-1]['id']}"))
    assert lasting.get("/me").status_code == 401


def test_a_token_can_neither_make_another_nor_revoke_anothers(site):
    ada, bob = site.user("ada"), site.user("bob")
    assert refusal(ada.post("/users/ada/tokens"))[0] == 403
    [bobs] = items(bob, "/users/bob/tokens")
    assert ada.delete(f"/users/ada/tokens/{bobs['id']}").status_code == 404
    assert bob.get("/me").status_code == 200


def test_a_new_user_gets_nothing_from_a_removed_one_of_that_name(site):
    token = site.user("ada", {"orders": "CAN_MANAGE"}, password=PASSWORD)
    browser = site.browser("ada")
    ok(site.admin.delete("/users/ada"))
    assert ok(site.user("ada").get("/me"))["pipelines"] == {}
    assert [each.get("/me").status_code for each in (token, browser)] == [401, 401]


def test_an_admin_is_one_only_until_that_is_taken_back(site):
    boss = site.user("boss", admin=True)
    assert len(items(boss, "/pipelines")) == 1
    ok(site.admin.patch("/users/boss", json={"admin": False}))
    assert (items(boss, "/pipelines"), boss.get("/users").status_code) == ([], 403)


def test_a_login_ends_at_logout_and_with_age(site):
    site.user("ada", password=PASSWORD)
    leaving, staying, copy = site.browser("ada"), site.browser(" Ada"), site.client()
    copy.cookies.update(leaving.cookies)
    assert ok(copy.get("/me"))["csrf_token"] == leaving.headers["X-CSRF-Token"]
    ok(leaving.post("/logout"))
    assert not leaving.cookies
    assert [each.get("/me").status_code for each in (copy, staying)] == [401, 200]
    site.rig.now += timedelta(days=7)
    assert staying.get("/me").status_code == 401


def test_a_login_outlives_a_restart_but_not_the_admin_token(site):
    browser = site.client()
    browser.get("http://tocsin.test/login", params={"code": site.keys.login_code})
    for expected in (200, 401):
        site.rig.restart()
        later = Site(site.rig).client()
        later.cookies.update(browser.cookies)
        assert later.get("/me").status_code == expected
        site.keys.token_file.unlink()


def test_the_oldest_of_too_many_logins_ends(site):
    node = site.rig.context
    for number in range(authentication.MAX_SESSIONS_EACH + 1):
        site.rig.now += timedelta(seconds=1)
        authentication.open_session(node, str(number), None)
    assert [bool(authentication.by_session(node, digest)) for digest in ("0", "1")] == [False, True]


def test_changing_a_password_takes_the_old_one_and_ends_logins(site):
    token, path = site.user("ada", password=PASSWORD), "/users/ada/password"
    browser, new = site.browser("ada"), {"password": "caf\u00e9 au lait"}
    assert refusal(token.put(path, json=new)) == (400, "current_password: is required")
    assert token.put(path, json=new | {"current_password": "a guess"}).status_code == 403
    assert browser.get("/me").status_code == 200
    ok(token.put(path, json=new | {"current_password": PASSWORD}))
    assert [each.get("/me").status_code for each in (browser, token)] == [401, 200]
    assert log_in(site.client()).status_code == 401
    assert log_in(site.client(), password="cafe\u0301 au lait").status_code == 200


def test_a_password_that_changes_while_it_is_checked_opens_no_session(site):
    site.user("ada", password=PASSWORD)
    node = site.rig.context
    checked = authentication.by_password(node, "ada", PASSWORD)
    users.set_password(node, "ada", "another one", "admin")
    with pytest.raises(UnauthorizedError):
        authentication.open_session(node, "digest", checked)


def test_every_wrong_login_gets_one_answer_for_one_hash(site, monkeypatch):
    site.user("ada", password=PASSWORD)
    site.user("bot", kind="service_principal")
    threads = []

    def counted(work):
        def method(*arguments):
            threads.append(threading.current_thread().name)
            return work(*arguments)

        return method

    for name in ("hash", "verify"):
        monkeypatch.setattr(argon2.PasswordHasher, name, counted(getattr(argon2.PasswordHasher, name)))
    for name in ("ada", "bot", "nobody", "admin"):
        threads.clear()
        assert refusal(log_in(site.client(), name, "")) == (401, "wrong name or password")
        assert [each.startswith("tocsin-password") for each in threads] == [True]


@pytest.mark.parametrize("kind", ["text/plain", "text/plain; application/json", "multipart/form-data"])
def test_a_form_cannot_log_a_browser_in(site, kind):
    answer = site.client().post(
        "/login", content='{"name": "a", "password": "b"}', headers={"Content-Type": kind}
    )
    assert answer.status_code == 415


@pytest.mark.parametrize(
    ("base", "public_url", "is_secure"),
    [
        ("http://a.test", None, False),
        ("https://a.test", None, True),
        ("http://a.test", "https://b.test", True),
    ],
)
def test_the_cookie_is_secure_behind_https(project, rig_at, base, public_url, is_secure):
    project.settings(public_url=public_url)
    site = Site(rig_at())
    answer = site.client(base=base).get(f"{base}/login", params={"code": site.keys.login_code})
    flags = answer.headers["Set-Cookie"].split("; ")
    assert {"HttpOnly", "SameSite=lax"} <= set(flags)
    assert ("Secure" in flags) is is_secure


def test_the_login_link_expires(site):
    site.rig.advance("09:15")
    answer = site.client().get("http://tocsin.test/login", params={"code": site.keys.login_code})
    assert (answer.status_code, answer.headers.get("Set-Cookie")) == (401, None)


def test_wrong_passwords_are_limited_and_lock_nobody_else_out(site):
    token = site.user("ada", password=PASSWORD)
    browser, guesser = site.browser("ada"), site.client()
    assert [log_in(guesser, password="wrong").status_code for _ in range(6)] == [401] * 5 + [429]
    site.rig.advance("09:00:20")
    refused = log_in(guesser)
    assert (refused.status_code, refused.headers["Retry-After"]) == (429, "40")
    assert [each.get("/me").status_code for each in (token, browser, site.admin)] == [200] * 3
    assert log_in(site.client(address="192.0.2.2")).status_code == 200
    site.rig.advance("09:01")
    assert [log_in(guesser).status_code for _ in range(2)] == [200, 200]


def test_limits_hold_across_addresses_and_across_names():
    limits, now = LoginLimits(), at("09:00")
    assert sum(limits.admit("ada", f"address {n}", now) is None for n in range(100)) == 20
    assert sum(limits.admit(f"name {n}", "address", now) is None for n in range(100)) == 30


def test_one_address_cannot_use_up_a_names_attempts():
    limits, start = LoginLimits(), at("09:00")
    for second in range(7200):
        limits.admit("ada", "elsewhere", now := start + timedelta(seconds=second))
    assert limits.admit("ada", "home", now) is None


def test_limits_take_bounded_memory_and_a_flood_frees_no_name():
    limits, now = LoginLimits(capacity=100), at("09:00")
    for _ in range(5):
        limits.admit("ada", "here", now)
    for number in range(2000):
        assert limits.admit(f"name {number}", f"address {number}", now) is None
        assert len(limits) <= 100
    assert limits.admit("ada", "here", now) == timedelta(seconds=60)


def test_only_so_many_logins_wait_for_their_check(site, monkeypatch):
    monkeypatch.setattr(authentication, "is_password", lambda password, password_hash: False)
    checker = PasswordChecker(site.rig.context)

    async def all_at_once(count):
        checks = [checker.check(f"name {n}", "wrong", f"address {n}") for n in range(count)]
        return await asyncio.gather(*checks, return_exceptions=True)

    answers = asyncio.run(all_at_once(MAX_WAITING + 3))
    assert [isinstance(each, TooManyAttemptsError) for each in answers] == [False] * MAX_WAITING + [True] * 3
    assert asyncio.run(all_at_once(1)) == [None]


def test_bad_input_is_refused_by_its_field_and_changes_nothing(site):
    site.user("bot", kind="service_principal")
    before = items(site.admin, "/audit")
    for method, path, body, code, words in [
        ("POST", "/users", {"name": "admin"}, 400, "name: 'admin' is reserved"),
        ("POST", "/users", {"name": "triggers.yaml"}, 400, "is reserved"),
        ("POST", "/users", {"name": "Admin"}, 400, "lower-case"),
        ("POST", "/users", {"name": "\u0430dmin"}, 400, "lower-case"),
        ("POST", "/users", {"name": "ada\n"}, 400, "lower-case"),
        ("POST", "/users", {"name": "bot"}, 409, "already"),
        ("POST", "/users", {"name": "ada", "password": "s3cret"}, 400, "password: a password holds 8 to"),
        ("POST", "/users", {"name": "ada", "password": "s3cret" * 200}, 400, "1,024"),
        ("POST", "/users", {"name": "ada", "pasword": "s3cret!!"}, 400, "did you mean 'password'"),
        (
            "POST",
            "/users",
            {"name": "b", "kind": "service_principal", "password": PASSWORD},
            400,
            "no password",
        ),
        ("PUT", "/users/bot/password", {"password": PASSWORD}, 409, "no password"),
        ("DELETE", "/users/admin", None, 409, "built in"),
        ("POST", "/users/admin/tokens", None, 409, "built in"),
        ("POST", "/users/bott/tokens", None, 404, "did you mean 'bot'"),
        ("POST", "/users/bot/tokens", {"expires_at": "2027-06-01 09:00"}, 400, "must be in the future"),
        ("DELETE", "/users/bot/tokens/99", None, 404, "no token 99"),
        ("PUT", "/users/bot/grants/order", {"level": "CAN_VIEW"}, 404, "did you mean 'orders'"),
        ("PUT", "/users/bot/grants/orders", {"level": "CAN_RUN"}, 400, "level: 'CAN_RUN' is not one of"),
        ("DELETE", "/users/bot/grants/orders", None, 404, "no grant"),
    ]:
        got, message = refusal(site.admin.request(method, path, json=body))
        assert (got, words in message, "s3cret" in message) == (code, True, False), message
    assert items(site.admin, "/audit") == before
