"""Sign-in against a real provider."""

import socket
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from urllib.parse import parse_qs, urlsplit

import httpx
import pytest

from tests.support import oidc
from tests.support.site import PASSWORD, Site, items, ok, refusal
from tocsin.model.oidc import OidcSettings
from tocsin.model.validation import check
from tocsin.rules.access import oidc as rules

SITE, PROXIED = "http://tocsin.test", "https://tocsin.test/data"
ADA = {"email": "Ada@example.com", "email_verified": True}


@pytest.fixture(scope="module")
def provider(tmp_path_factory):
    with oidc.provider(tmp_path_factory.mktemp("oidc"), SITE, PROXIED) as started:
        yield started


@pytest.fixture
def site(project, rig_at, provider, monkeypatch):
    monkeypatch.setenv("OIDC_SECRET", oidc.SECRET)
    project.settings(oidc=provider.settings(admin_groups="ops"))
    project.pipeline("orders", permissions={"group:Data Team": "CAN_MANAGE_RUN", "grace": "CAN_MANAGE"})
    project.pipeline("payroll")
    return Site(rig_at())


def configure(site, oidc, **settings):
    site.rig.project.settings(oidc=oidc, **settings)
    site.rig.sync()


def begin(browser, provider, base=SITE, **query):
    return provider.visit(browser.get(f"{base}/login/oidc", params=query).headers["Location"])


def sign_in(site, provider, subject, **claims):
    """The browser, and where it ends up."""
    provider.presents(subject, **claims)
    browser = site.client()
    page = browser.get(begin(browser, provider)).headers["Location"]
    if (me := browser.get("/me")).is_success:
        browser.headers["X-CSRF-Token"] = me.json()["csrf_token"]
    return browser, page


def test_groups_carry_grants_until_the_next_sign_in_is_due(site, provider):
    assert ok(site.client().get("/login/methods")) == {"oidc": "single sign-on"}
    run_id = site.rig.start_run("orders")
    site.rig.start_run("payroll")
    browser, page = sign_in(site, provider, "1", **ADA)
    me = ok(browser.get("/me"))
    assert (page, me["name"], me["admin"], me["pipelines"]) == ("/triggers", "ada@example.com", False, {})
    assert items(browser, "/runs") == []
    token = site.client(ok(browser.post("/users/ada@example.com/tokens"))["token"])

    sign_in(site, provider, "1", email="new@example.com", groups=["Data Team"])
    assert ok(token.get("/me"))["pipelines"] == {"orders": "CAN_MANAGE_RUN"}
    assert [run["id"] for run in items(token, "/runs")] == [run_id]
    for path, body in [("/password", {"password": PASSWORD}), ("", {"groups": ["ops"]})]:
        answer = site.admin.request("PUT" if path else "PATCH", f"/users/ada@example.com{path}", json=body)
        assert refusal(answer)[0] == 409

    site.rig.now += timedelta(hours=8)
    assert browser.get("/me").status_code == 401
    assert "must sign in again" in refusal(token.get("/me"))[1]
    sign_in(site, provider, "1", groups=["ops"])
    assert ok(token.get("/me"))["admin"]
    sign_in(site, provider, "1", groups=["data team"])
    assert (ok(token.get("/me"))["admin"], items(token, "/runs")) == (False, [])

    configure(site, provider.settings(allowed_groups=["staff"]))
    assert token.get("/me").status_code == 401
    assert sign_in(site, provider, "2")[1] == "/triggers?sign_in=denied"
    assert len(items(site.admin, "/users")) == 1
    configure(site, None)
    assert "no longer set" in refusal(token.get("/me"))[1]


def test_nobody_gets_anothers_name_or_a_grant_that_waits_for_one(site, provider):
    site.user("ada@example.com", {"payroll": "CAN_MANAGE"})
    claimed = [ADA, {"preferred_username": "grace"}, {"email": "grace", "email_verified": True}]
    seen = [ok(sign_in(site, provider, str(n), **each)[0].get("/me")) for n, each in enumerate(claimed)]
    configure(site, provider.settings(name_claim="preferred_username"))
    seen.append(ok(sign_in(site, provider, "3", preferred_username="Admin")[0].get("/me")))
    assert [me["name"].split(".")[0] for me in seen] == ["ada", "grace", "grace", "admin"]
    assert len({me["name"] for me in seen} - {"ada@example.com", "grace", "admin"}) == 4
    assert not any(me["admin"] or me["pipelines"] for me in seen)
    assert ok(sign_in(site, provider, "4", preferred_username="grace")[0].get("/me"))["pipelines"]


def test_a_sign_in_ends_once_in_its_own_browser_on_any_node_behind_a_proxy(site, provider):
    configure(site, provider.settings(client_id="public", client_secret=None), public_url=PROXIED)
    provider.presents("1", **ADA)
    browser, other_node = site.client(base=PROXIED), Site(site.rig).client(base=PROXIED)
    started = browser.get(f"{PROXIED}/login/oidc", params={"next": "/runs/7?block=a%20b"})
    assert parse_qs(urlsplit(started.headers["Location"]).query)["code_challenge_method"] == ["S256"]
    callback, second_tab = provider.visit(started.headers["Location"]), begin(browser, provider, PROXIED)
    assert other_node.get(callback).headers["Location"] == "/data/triggers?sign_in=expired"

    other_node.cookies = httpx.Cookies(browser.cookies)
    ended = other_node.get(callback)
    assert ended.headers["Location"] == "/data/runs/7?block=a%20b"
    assert "Secure" in ended.headers["Set-Cookie"]
    assert ok(other_node.get("/me"))["name"] == "ada@example.com"
    assert browser.get(callback).headers["Location"] == "/data/triggers?sign_in=failed"
    site.rig.now += timedelta(minutes=16)
    assert browser.get(second_tab).headers["Location"] == "/data/triggers?sign_in=expired"


def test_a_refusal_is_told_and_the_secret_is_not(site, provider, monkeypatch, caplog):
    assert sign_in(site, provider, None)[1] == "/triggers?sign_in=denied"
    assert "OIDC_SECRET" in site.rig.job(site.rig.start_run("orders"))["withheld"]
    monkeypatch.setenv("OIDC_SECRET", "a-wrong-secret")
    assert sign_in(site, provider, "1")[1] == "/triggers?sign_in=failed"
    assert "invalid_client" in caplog.text
    assert "a-wrong-secret" not in caplog.text


def test_a_provider_that_hangs_holds_up_nothing_else(site, provider):
    with socket.create_server(("127.0.0.1", 0)) as silent, ThreadPoolExecutor() as threads:
        silent.settimeout(60)
        configure(site, provider.settings(issuer=f"http://127.0.0.1:{silent.getsockname()[1]}"))
        waiting = threads.submit(site.client().get, f"{SITE}/login/oidc")
        with silent.accept()[0]:
            assert ok(site.user("local").get("/me"))["name"] == "local"
        assert waiting.result().headers["Location"] == "/triggers?sign_in=unavailable"


def test_only_a_page_of_this_site_is_returned_to():
    elsewhere = [
        "https://example.com",
        "//example.com",
        "/\\example.com",
        "/\t/example.com",
        "/a/%2e%2e/../b",
    ]
    assert set(map(rules.page_to_return_to, [*elsewhere, "/login/oidc", ""])) == {"/triggers"}


def test_claims_and_settings():
    given = {"issuer": "https://login.example.com", "client_id": "x"}
    nested = OidcSettings(**given, groups_claim="realm.roles")
    assert rules.groups_in({"realm": {"roles": ["/a/b", 5, "", "x\0"]}}, nested) == {"/a/b"}
    assert not rules.merged({"email": "a@example.com"}, ADA)["email_verified"]
    assert "only for loopback" in check(OidcSettings, given | {"issuer": "http://example.com"})[1][0].message
