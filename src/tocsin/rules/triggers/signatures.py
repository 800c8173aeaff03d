"""Signed requests as GitHub, Stripe and Slack send them: whether one is genuine, and what it holds."""

import hashlib
import hmac
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

from tocsin.model.errors import InvalidError
from tocsin.model.requests import as_event, parsed_json
from tocsin.model.webhook import Scheme, Signature
from tocsin.rules import words

HEADERS = {
    Scheme.GITHUB: "X-Hub-Signature-256",
    Scheme.STRIPE: "Stripe-Signature",
    Scheme.SLACK: "X-Slack-Signature",
}
# Fields that stay the same when the sender tries an event again, though the rest of the body may not.
_EVENT_IDS = {Scheme.STRIPE: "id", Scheme.SLACK: "event_id"}
GITHUB_VARIABLES = {"github_event": "X-GitHub-Event", "github_delivery": "X-GitHub-Delivery"}
_MAX_FORM_FIELDS = 1000


@dataclass(frozen=True)
class RawRequest:
    headers: Mapping[str, str]  # By their names in lower case.
    body: bytes

    def header(self, name: str) -> str:
        return self.headers.get(name.lower(), "").strip()

    @property
    def has_signature(self) -> bool:
        return any(map(self.header, HEADERS.values()))


@dataclass(frozen=True)
class Delivery:
    event: dict[str, Any]
    key: str  # Made only of what is signed, so that a replay cannot pass for something new.
    variables: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Handshake:
    """The sender only tries the URL."""

    name: str
    answer: dict[str, Any]


class _Claim(NamedTuple):
    digests: list[str]
    prefix: str = ""  # What is signed in front of the body.
    time: str | None = None


def refusal(signature: Signature, secrets: Sequence[str], request: RawRequest, now: datetime) -> str | None:
    """Why the request is not to be trusted. The words hold nothing that its sender chose."""
    header = HEADERS[signature.scheme]
    if not request.header(header):
        return f"the request has no {header} header"
    claim = _claim(signature.scheme, request)
    if claim.time is not None and not re.fullmatch(r"[0-9]{1,12}", claim.time):
        return "the request's signature has no timestamp"
    signed = claim.prefix.encode() + request.body
    expected = [
        hmac.new(secret.encode(errors="surrogateescape"), signed, "sha256").hexdigest().encode()
        for secret in secrets
    ]
    given = [digest.encode(errors="replace") for digest in claim.digests]
    if not sum(hmac.compare_digest(ours, theirs) for ours in expected for theirs in given):
        return f"the request's {header} does not match its body and the secret"
    if claim.time and abs(now.timestamp() - int(claim.time)) > signature.tolerance_seconds:
        tolerance = words.duration(signature.tolerance_seconds)
        return f"the request's signature is stale: its time is more than {tolerance} from the server's"
    return None


def opened(scheme: Scheme, request: RawRequest) -> Delivery | Handshake:
    """For a request that is genuine."""
    event, variables = _payload(request), {}
    if scheme is Scheme.GITHUB:
        if {"zen", "hook_id"} <= event.keys():
            return Handshake("GitHub's ping", {"ok": True})
        variables = {name: request.header(header) for name, header in GITHUB_VARIABLES.items()}
    if scheme is Scheme.SLACK and event.get("type") == "url_verification":
        return Handshake("Slack's url_verification", {"challenge": event.get("challenge")})
    event_id = event.get(_EVENT_IDS[scheme]) if scheme in _EVENT_IDS else None
    identity = event_id.encode() if event_id and isinstance(event_id, str) else request.body
    return Delivery(event, f"{scheme}:{hashlib.sha256(identity).hexdigest()}", variables)


def is_certificate_check(scheme: Scheme, request: RawRequest) -> bool:
    """Slack tries a command's URL now and then, and need not sign that."""
    return scheme is Scheme.SLACK and len(request.body) < 200 and b"ssl_check=1" in request.body.split(b"&")


def _claim(scheme: Scheme, request: RawRequest) -> _Claim:
    parts = [part.strip().partition("=") for part in request.header(HEADERS[scheme]).split(",")]

    def labelled(wanted: str) -> list[str]:
        return [value for label, _, value in parts if label == wanted]

    if scheme is Scheme.GITHUB:
        return _Claim(labelled("sha256"))
    if scheme is Scheme.STRIPE:
        time = next(iter(labelled("t")), "")
        return _Claim(labelled("v1"), f"{time}.", time)
    time = request.header("X-Slack-Request-Timestamp")
    return _Claim(labelled("v0"), f"v0:{time}:", time)


def _payload(request: RawRequest) -> dict[str, Any]:
    """The body says which form it has. Content-Type is not signed."""
    if not re.match(rb"[\w.%+-]+=", request.body):
        return as_event(parsed_json(request.body))
    try:
        form = dict(parse_qsl(request.body.decode(), keep_blank_values=True, max_num_fields=_MAX_FORM_FIELDS))
    except ValueError:
        raise InvalidError.at(
            "body", f"a form must be UTF-8, with at most {_MAX_FORM_FIELDS} fields"
        ) from None
    return as_event(parsed_json(form["payload"].encode())) if form.keys() == {"payload"} else form
