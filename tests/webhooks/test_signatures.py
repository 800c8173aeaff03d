"""Signed requests through the real routes."""

import hmac
import json
from datetime import UTC, datetime, timedelta
from urllib.parse import urlencode

import pytest

from tests.support.site import Site, ok, refusal
from tocsin.model.access import digest_of
from tocsin.model.trigger import TriggerDefinition
from tocsin.model.validation import check
from tocsin.model.webhook import Signature
from tocsin.project.settings import inherited_environment
from tocsin.rules.triggers import signatures
from tocsin.store import imports
from tocsin.store.imports import Alias

SECRET, VARIABLE = "whsec_first", "TOCSIN_WEBHOOK_A"
# The worked examples in GitHub's and Slack's documentation.
GITHUB_DIGEST = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
SLACK_DIGEST = "v0=a2114d57b48eac39b9ad189dd8316235a7b4a8d21a10bd27519666489c69b503"
SLACK_COMMAND = (
    b"token=xyzz0WbapA4vBCDEFasx0q6G&team_id=T1DC2JH3J&team_domain=testteamnow&channel_id=G8PSS9T3V"
    b"&channel_name=foobar&user_id=U2CERLKJA&user_name=roadrunner&command=%2Fwebhook-collect&text="
    b"&response_url=https%3A%2F%2Fhooks.slack.com%2Fcommands%2FT1DC2JH3J%2F397700885554%2F96rGlfmibIGlgcZRskXaIFfN"
    b"&trigger_id=398738663015.47445629121.803a0bc887a14d10d2c447fce8b6703c"
)


def signed(scheme, body, when, secret=SECRET):
    time = int(when.timestamp())
    prefix = {"github": "", "stripe": f"{time}.", "slack": f"v0:{time}:"}[scheme]
    mac = hmac.new(secret.encode(), prefix.encode() + body, "sha256").hexdigest()
    return {
        "github": {"X-Hub-Signature-256": f"sha256={mac}"},
        "stripe": {"Stripe-Signature": f"t={time},v1={'0' * 64},v1={mac},v0=old"},
        "slack": {"X-Slack-Signature": f"v0={mac}", "X-Slack-Request-Timestamp": str(time)},
    }[scheme]


@pytest.fixture
def site(project, rig_at, monkeypatch):
    monkeypatch.setenv(VARIABLE, SECRET)
    project.pipeline("etl")
    api = {"schedule_type": "api", "status": "active"}
    entries = [
        api | {"name": scheme, "signature": {"scheme": scheme, "secret_env": VARIABLE}}
        for scheme in ("github", "stripe", "slack")
    ]
    entries[1]["concurrency"] = {"key": "event.data.customer"}
    project.triggers("etl", *entries, api | {"name": "plain"})
    return Site(rig_at())


def send(site, name, body, headers=None, **extra):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    headers = signed(name, body, site.rig.now) if headers is None else headers
    url = f"http://tocsin.test{site.rig.shown(name).url}"
    answer = site.client().post(url, content=body, headers=headers | extra)
    site.rig.settle()
    return answer


@pytest.mark.parametrize(
    ("scheme", "secret", "headers", "body"),
    [
        ("github", "It's a Secret to Everybody", {"x-hub-signature-256": GITHUB_DIGEST}, b"Hello, World!"),
        (
            "slack",
            "8f742231b10e8888abcd99yyyzzz85a5",
            {"x-slack-signature": SLACK_DIGEST, "x-slack-request-timestamp": "1531420618"},
            SLACK_COMMAND,
        ),
    ],
)
def test_published_examples(scheme, secret, headers, body):
    wanted, now = Signature(scheme=scheme, secret_env=VARIABLE), datetime.fromtimestamp(1531420618, UTC)

    def verdict(secrets, sent=body, **changed):
        return signatures.refusal(wanted, secrets, signatures.RawRequest(headers | changed, sent), now)

    assert verdict(["old", secret]) is None
    assert "does not match" in verdict([secret], body + b" ")
    assert "does not match" in verdict([])
    for odd in ("é", "=", ",", "v0=é,sha256=é"):
        assert verdict([secret], **dict.fromkeys(headers, odd))


def test_a_bad_signature_gets_401_on_every_url_and_few_rows(site):
    rig, body = site.rig, b'{"id": "evt_1"}'
    bad = [
        {},
        signed("github", body, rig.now),
        signed("stripe", body, rig.now, "wrong"),
        signed("stripe", body, rig.now - timedelta(seconds=301)),
        signed("stripe", body, rig.now + timedelta(seconds=301)),
        {"Stripe-Signature": "v1=abc"},
    ]
    assert {send(site, "stripe", body, headers).status_code for headers in bad * 2} == {401}
    assert send(site, "stripe", b"not JSON", {}).status_code == 401
    assert [each.count for each in rig.decisions("stripe")] == [5, 2, 4, 2]

    trigger = rig.trigger("stripe")
    alias = {"token_digest": digest_of("old"), "own_token_digest": digest_of(trigger.token), "revision": ""}
    with rig.context.db.write() as connection:
        number = rig.trigger("plain").id
        imports.save_alias(connection, Alias(source_key="k", trigger_id=trigger.id, number=number, **alias))
    forms = [
        (site.client(), f"{number}/pipeline_runs/old"),
        (site.client("old"), f"{number}/api_trigger"),
        (site.client(trigger.token), f"{trigger.id}/api_trigger"),
    ]
    for headers, status, runs in ({}, 401, 0), (signed("stripe", body, rig.now), 200, 1):
        for client, path in forms:
            url = f"http://tocsin.test/api/pipeline_schedules/{path}"
            assert client.post(url, content=body, headers=headers).status_code == status
        assert len(rig.runs()) == runs
    assert send(site, "plain", body, signed("github", body, rig.now)).status_code == 200


def test_what_real_senders_send(site):
    rig, push = site.rig, {"ref": "é &", "pipeline_run": {"variables": {"x": 1}}, "event": None, "files": 3}
    assert ok(send(site, "github", {"zen": "Calm.", "hook_id": 1})) == {"ok": True}
    assert ok(send(site, "slack", {"type": "url_verification", "challenge": "c"})) == {"challenge": "c"}
    assert send(site, "slack", {"type": "url_verification", "challenge": "c"}, {}).status_code == 401
    assert send(site, "slack", b"ssl_check=1&token=t", {}).status_code == 200
    assert send(site, "github", b"{broken").status_code == 400
    assert rig.runs() == []

    form = urlencode({"payload": json.dumps(push)}).encode()
    for delivery in "ab":  # The headers are not signed, so changing them makes nothing new.
        headers = {"X-GitHub-Event": "push", "X-GitHub-Delivery": delivery, "Idempotency-Key": delivery}
        assert ok(send(site, "github", form, **headers))["pipeline_run"]["id"] == 1
    assert rig.job(1)["built_ins"]["event"] == push
    assert rig.run(1).variables == {"github_event": "push", "github_delivery": "a"}
    assert "came again" in rig.decisions("github")[-1].reason

    assert ok(send(site, "slack", SLACK_COMMAND)) is None
    assert (rig.run(2).event["command"], rig.run(2).event["text"]) == ("/webhook-collect", "")
    for attempt in (1, 2):
        rig.advance(timedelta(hours=1))
        ok(send(site, "slack", {"event_id": "Ev1", "event": {"type": "message"}, "try": attempt}))
        ok(send(site, "stripe", {"id": "evt_1", "pending_webhooks": attempt, "data": {"customer": "cus_1"}}))
    ok(send(site, "stripe", {"id": "evt_2", "data": {"customer": "cus_1"}}))
    assert len(rig.runs()) == 5
    assert rig.run(5).reason == (
        "waiting: run 4 is still in progress (concurrency is 1 for runs with event.data.customer=cus_1)"
    )


def test_secrets_rotate_and_a_missing_one_lets_nothing_through(site, monkeypatch):
    rig, path = site.rig, f"/triggers/{site.rig.trigger('github').id}"
    assert VARIABLE not in inherited_environment()
    both = {"scheme": "github", "secret_env": [VARIABLE, "TOCSIN_WEBHOOK_B"]}
    assert "TOCSIN_WEBHOOK_B" in ok(site.admin.patch(path, json={"signature": both}))["error"]
    assert send(site, "github", b"{}", signed("github", b"{}", rig.now, "")).status_code == 401
    monkeypatch.setenv("TOCSIN_WEBHOOK_B", "second\n")
    ok(send(site, "github", b"[1]"))
    ok(send(site, "github", b"[2]", signed("github", b"[2]", rig.now, "second")))
    assert rig.shown("github").error is None

    monkeypatch.setenv(VARIABLE, "")
    for headers in ({}, signed("slack", b"{}", rig.now, "")):
        status, message = refusal(send(site, "slack", b"{}", headers))
        assert (status, VARIABLE in message) == (503, False)
    assert [(each.outcome, each.count) for each in rig.decisions("slack")] == [("error", 2)]
    assert VARIABLE in ok(site.admin.get(f"/triggers/{rig.trigger('slack').id}/why"))["answer"]
    assert len(rig.runs()) == 2


@pytest.mark.parametrize("name", ["TOCSIN_ADMIN_TOKEN", "TOCSIN_DB", "PGPASSWORD", "whsec_pasted", []])
def test_only_webhook_variables_can_be_named(name):
    keys = {"name": "a", "schedule_type": "api", "signature": {"scheme": "slack", "secret_env": name}}
    definition, [fault] = check(TriggerDefinition, keys)
    assert (definition, fault.path[:2]) == (None, ("signature", "secret_env"))
    assert str(name) not in fault.message
