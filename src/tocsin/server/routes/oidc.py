"""Sign-in through an OIDC provider. All that one needs is in its cookie, so any node can end it."""

import hmac
import logging
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import timedelta
from importlib import import_module
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import quote, unquote

from fastapi import APIRouter, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse

from tocsin.core.context import Context
from tocsin.model.errors import ForbiddenError, NotFoundError, UnauthorizedError, UnavailableError
from tocsin.model.oidc import OidcSettings
from tocsin.model.operating import path_prefix
from tocsin.operations.access import sign_in
from tocsin.queries.access_views import LoginMethods
from tocsin.rules.access.oidc import FIRST_PAGE, page_to_return_to
from tocsin.runner import masking
from tocsin.server.auth import keys_of
from tocsin.server.inputs import ThisContext, base_url
from tocsin.server.routes.login import cookie_flags, open_session

if TYPE_CHECKING:
    from tocsin.server.oidc_provider import Flow

log = logging.getLogger(__name__)
router = APIRouter(tags=["Login"])

FLOW_LIFE = timedelta(minutes=15)
MAX_AT_ONCE = 32
_PATH = "/login/oidc"
_FAILURES: dict[type[Exception], str] = {
    UnavailableError: "unavailable",
    UnauthorizedError: "failed",
    ForbiddenError: "denied",
}


@router.get("/api/v1/login/methods")
async def login_methods(context: ThisContext) -> LoginMethods:
    """What the login page offers beside passwords and tokens."""
    return LoginMethods(oidc=context.settings.oidc.label if context.settings.oidc else None)


@router.get(_PATH, status_code=303)
async def begin_sign_in(
    request: Request, context: ThisContext, page: Annotated[str, Query(alias="next")] = FIRST_PAGE
) -> RedirectResponse:
    """Send the browser to the provider. `next` is the page of this site to come back to."""
    settings, ends_at = _settings(context), int((context.clock() + FLOW_LIFE).timestamp())
    cookie = f"{secrets.token_urlsafe(32)}.{ends_at}.{quote(page_to_return_to(page), safe='')}"
    try:
        async with _turn(request):
            from tocsin.server.oidc_provider import authorization_url

            response = _redirect(await authorization_url(settings, flow := _flow(request, cookie)))
    except (UnavailableError, UnauthorizedError) as error:
        return _failure(context, "unavailable", error)
    response.set_cookie(
        _cookie_name(flow.state), cookie, int(FLOW_LIFE.total_seconds()), **_flags(request, context)
    )
    return response


@router.get(f"{_PATH}/callback", status_code=303)
async def end_sign_in(
    request: Request, context: ThisContext, state: str = "", code: str = "", error: str = ""
) -> RedirectResponse:
    """Where the provider sends the browser back. It sets the login cookie."""
    settings, cookie = _settings(context), request.cookies.get(_cookie_name(state), "")
    is_ours = cookie and hmac.compare_digest(
        _derived(request, "state", cookie).encode(), state.encode(errors="replace")
    )
    if not is_ours or int(cookie.split(".")[1]) < context.clock().timestamp():
        return _redirect(_on_this_site(context, f"{FIRST_PAGE}?sign_in=expired"))
    try:
        if error or not code:
            raise (ForbiddenError if error == "access_denied" else UnauthorizedError)(
                f"the provider answered {error!r:.100}"
            )
        async with _turn(request):
            from tocsin.server.oidc_provider import claims_for

            claims = await claims_for(settings, _flow(request, cookie), code)
        user = await run_in_threadpool(sign_in.user_for, context, settings, claims)
        response = _redirect(_on_this_site(context, unquote(cookie.split(".", 2)[2])))
        await open_session(request, response, "oidc", user, life=settings.session_life)
    except (UnavailableError, UnauthorizedError, ForbiddenError) as refusal:
        response = _failure(context, _FAILURES.get(type(refusal), "failed"), refusal)
    response.delete_cookie(_cookie_name(state), **_flags(request, context))
    return response


def _settings(context: Context) -> OidcSettings:
    if context.settings.oidc is None:
        raise NotFoundError("no provider is set under `oidc` in tocsin.yaml")
    return context.settings.oidc


@asynccontextmanager
async def _turn(request: Request) -> AsyncIterator[None]:
    """Loads the client. Anyone can begin a sign-in, so those that wait for the provider are limited."""
    state = request.app.state
    if (waiting := getattr(state, "sign_ins", 0)) >= MAX_AT_ONCE:
        raise UnavailableError(f"{MAX_AT_ONCE} others are waiting for the provider")
    state.sign_ins = waiting + 1
    try:
        try:
            await run_in_threadpool(import_module, "tocsin.server.oidc_provider")
        except ImportError:
            raise UnavailableError("it needs the oidc extra: pip install 'tocsin[oidc]'") from None
        yield
    finally:
        state.sign_ins -= 1


def _derived(request: Request, purpose: str, cookie: str) -> str:
    """From the key that all nodes share. So `state` also proves that the cookie is as it was set."""
    return keys_of(request).session_digest(f"oidc {purpose} {cookie}")


def _flow(request: Request, cookie: str) -> "Flow":
    from tocsin.server.oidc_provider import Flow

    derived = (_derived(request, purpose, cookie) for purpose in Flow._fields[1:])
    return Flow(f"{base_url(request)}{_PATH}/callback", *derived)


def _cookie_name(state: str) -> str:
    """One for each sign-in, so that two tabs do not spoil each other's."""
    return f"tocsin_oidc_{state[:12]}"


def _flags(request: Request, context: Context) -> dict[str, Any]:
    return cookie_flags(request) | {"path": _on_this_site(context, _PATH)}


def _on_this_site(context: Context, page: str) -> str:
    return path_prefix(context.settings.public_url) + page


def _failure(context: Context, word: str, error: Exception) -> RedirectResponse:
    """The page gets one of a few words, so that no link can put text on it. The cause is for the log."""
    log.warning("A sign-in failed: %s", " ".join(masking.known.text(str(error)).split())[:500])
    return _redirect(_on_this_site(context, f"{FIRST_PAGE}?sign_in={word}"))


def _redirect(url: str) -> RedirectResponse:
    return RedirectResponse(url, 303, {"Cache-Control": "no-store", "Referrer-Policy": "no-referrer"})
