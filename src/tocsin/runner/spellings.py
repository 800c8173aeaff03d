"""The forms in which programs print a secret."""

from __future__ import annotations

import binascii
import json
import re
from collections.abc import Iterator

_SHORTEST = 6
_SHORTEST_IN_CONTEXT = 3
# Stock passwords, which logs are full of for other reasons.
_STOCK = re.compile(
    "postgres(ql)?|password|secret|default|example|airflow|tocsin|mariadb|oracle|mongodb|localhost"
    "|changeme|testing|development|production|enabled|disabled|required|optional",
    re.IGNORECASE,
)
_FLAG = re.compile("true|false|yes|off|none|null", re.IGNORECASE)
_CONTEXTS = ((":", "@"), ("password=", ""), ("PASSWORD=", ""), ("password': '", "'"), ('password": "', '"'))
_UNRESERVED = r"A-Za-z0-9_.~\-"
# What each leaves alone: urlencode, quote, SQLAlchemy, encodeURIComponent, a URL's user part, a whole URL.
_LEFT_IN_URLS = ("", "/", " +", "!*'()", "!$&'()*+,;=", r"!#$%&'()*+,/:;=?@\[\]")
_XML = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
_REPLACED = [
    str.maketrans(table)
    for table in (
        _XML,
        _XML | {'"': "&quot;", "'": "&#x27;"},  # html.escape
        _XML | {'"': "&#34;", "'": "&#39;"},  # Jinja
        {"'": "''"},  # SQL
        {'"': '""'},  # CSV
        {"'": "'\\''"},  # set -x
        {"'": "'\"'\"'"},  # shlex
        {each: f"\\{each}" for each in '"$\\`'},  # export -p
        {each: f"\\{each}" for each in " !\"$&'()*,;<>?[\\]^`{|}"},  # printf %q
        {"/": "\\/"},  # PHP's JSON
        {'"': '\\"', "\\": "\\\\"} | {each: f"\\u{ord(each):04x}" for each in "&<>"},  # Go's JSON
    )
]


def is_trivial(value: str) -> bool:
    """Whether stars wherever it stands would spoil a log, and give it away by their places."""
    return len(value) < _SHORTEST or bool(_STOCK.fullmatch(value))


def spellings_of(secret: str) -> dict[bytes, tuple[int, int]]:
    """Each with the number of bytes at its start and its end that are only context."""
    secret = secret.strip()
    if not is_trivial(secret):
        lines = [line for line in map(str.strip, secret.splitlines()) if not is_trivial(line)]
        as_printed = secret.encode(errors="backslashreplace").decode()
        texts = {secret, as_printed, *lines, *_escaped(secret), *_in_urls(secret)}
        return dict.fromkeys([*map(_bytes, texts), *_in_base64(_bytes(secret))], (0, 0))
    if len(secret) < _SHORTEST_IN_CONTEXT or _FLAG.fullmatch(secret):
        return {}
    in_context = {_bytes(before + secret + after): (len(before), len(after)) for before, after in _CONTEXTS}
    return in_context | dict.fromkeys(_in_base64(_bytes(f":{secret}")), (0, 0))  # As in Basic auth.


def _bytes(text: str) -> bytes:
    try:
        return text.encode(errors="surrogateescape")  # As the environment holds it.
    except UnicodeEncodeError:
        return text.encode(errors="backslashreplace")


def _escaped(secret: str) -> set[str]:
    def once(text: str) -> set[str]:
        in_json = json.dumps(text)[1:-1]
        in_repr = [repr(text)[1:-1], repr(f'"{text}')[2:-1], repr(_bytes(text))[2:-1]]
        return {in_json, json.dumps(text, ensure_ascii=False)[1:-1], *in_repr}

    twice = {each for text in once(secret) for each in once(text)}  # A request's body, in an exception.
    return once(secret) | twice | {secret.translate(table) for table in _REPLACED}


def _in_urls(secret: str) -> Iterator[str]:
    """Without urllib, which every worker would then have loaded."""
    for kept in _LEFT_IN_URLS:
        quoted = re.sub(f"[^{_UNRESERVED}{kept}]", _percent_encoded, secret)
        for each in (quoted, re.sub("%[0-9A-F]{2}", lambda found: found[0].lower(), quoted)):
            yield from (each, each.replace("%20", "+"))


def _percent_encoded(found: re.Match[str]) -> str:
    return "".join(f"%{byte:02X}" for byte in _bytes(found[0]))


def _in_base64(secret: bytes) -> Iterator[bytes]:
    """The characters that depend on it alone, after each number of bytes that may come before it."""
    for before in range(3):
        encoded = binascii.b2a_base64(bytes(before) + secret)
        own = encoded[(before * 8 + 5) // 6 : (before + len(secret)) * 8 // 6]
        if len(own) >= _SHORTEST:
            yield from (own, own.replace(b"+", b"-").replace(b"/", b"_"))
