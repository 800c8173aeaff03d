"""The web UI's files. They hold no data, so they need no login."""

import gzip
import secrets
from functools import lru_cache
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse
from starlette.exceptions import HTTPException
from starlette.types import Receive, Scope, Send

from tocsin.model.operating import path_prefix
from tocsin.model.settings import Settings
from tocsin.server.inputs import engine_of

STATIC = Path(__file__).with_name("static")

_SECTIONS = {
    "",
    "triggers",
    "status",
    "map",
    "pipelines",
    "runs",
    "logs",
    "backfills",
    "alerts",
    "approvals",
    "audit",
    "nodes",
    "pools",
    "users",
    "account",
}
_MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml", ".woff2": "font/woff2"}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self' 'nonce-{nonce}'; img-src 'self' data:; "
    "font-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)
_NO_SNIFFING = {"X-Content-Type-Options": "nosniff"}


def install(app: FastAPI) -> None:
    """It answers only what no route does, and so costs the API nothing."""

    async def unrouted(scope: Scope, receive: Receive, send: Send) -> None:
        response = await run_in_threadpool(_answer, Request(scope))
        await response(scope, receive, send)

    app.router.default = unrouted


def takes_gzip(request: Request) -> bool:
    return "gzip" in request.headers.get("Accept-Encoding", "")


def _answer(request: Request) -> Response:
    section, _, rest = request.scope["path"].removeprefix("/").partition("/")
    if request.method in ("GET", "HEAD"):
        if section in _SECTIONS:
            return _page(engine_of(request).context.settings)
        if section == "assets" and (file := _assets().get(rest)):
            return _asset(file, compressed=takes_gzip(request))
    raise HTTPException(404)


def _page(settings: Settings) -> Response:
    nonce, prefix = secrets.token_urlsafe(16), path_prefix(settings.public_url)
    headers = {
        "Content-Security-Policy": _POLICY.format(nonce=nonce),
        "Cache-Control": "no-store",
        "Referrer-Policy": "same-origin",
    }
    page = (STATIC / "index.html").read_text(encoding="utf-8")
    blanks = {
        "{{nonce}}": nonce,
        "{{prefix}}": prefix,
        "{{local_time}}": str(settings.display_local_timezone).lower(),
        '"./assets/': f'"{prefix}/assets/',
    }
    for blank, value in blanks.items():
        page = page.replace(blank, value)
    return HTMLResponse(page, headers=headers | _NO_SNIFFING)


def _assets() -> dict[str, Path]:
    return {file.name: file for file in (STATIC / "assets").iterdir() if file.suffix in _MEDIA_TYPES}


def _asset(file: Path, compressed: bool) -> Response:
    # A file's name holds a digest of its content.
    headers = {"Cache-Control": "public, max-age=31536000, immutable", "Vary": "Accept-Encoding"}
    if compressed:
        headers["Content-Encoding"] = "gzip"
    content = _gzipped(file) if compressed else file.read_bytes()
    return Response(content, media_type=_MEDIA_TYPES[file.suffix], headers=headers | _NO_SNIFFING)


@lru_cache(maxsize=256)
def _gzipped(file: Path) -> bytes:
    return gzip.compress(file.read_bytes(), compresslevel=6)
