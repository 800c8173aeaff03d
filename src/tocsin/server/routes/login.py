"""Logging in and out, and who the caller is."""

from datetime import timedelta
from typing import Any

from fastapi import APIRouter, Depends, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse
from starlette.exceptions import HTTPException

from tocsin.model.access import Caller, Login, TokenLogin, User
from tocsin.model.errors import UnauthorizedError
from tocsin.model.operating import path_prefix
from tocsin.model.validation import require
from tocsin.operations.access import authentication
from tocsin.queries.access_views import MeView
from tocsin.server.auth import COOKIE, ThisCaller, ThisSession, csrf_token, keys_of, new_cookie
from tocsin.server.inputs import JsonBody, ThisContext, base_url, engine_of, takes
from tocsin.server.password_checker import address_of, user_with_password

open_router = APIRouter(tags=["Login"])
router = APIRouter(tags=["Login"])


async def _declared_as_json(request: Request) -> None:
    """A page elsewhere cannot send this type, and so cannot log a browser in to an account of its choice."""
    if request.headers.get("Content-Type", "").partition(";")[0].strip().lower() != "application/json":
        raise HTTPException(415, "Content-Type: a login must be sent as application/json")


@open_router.post("/api/v1/login", dependencies=[Depends(_declared_as_json)], openapi_extra=takes(Login))
async def login(request: Request, response: Response, body: JsonBody) -> MeView:
    """It sets the login cookie."""
    given = require(Login, body)
    name = given.name.strip().lower()
    if (user := await user_with_password(request, name, given.password)) is None:
        await run_in_threadpool(
            authentication.record_refusal, engine_of(request).context, name, address_of(request)
        )
        raise UnauthorizedError(authentication.WRONG_LOGIN)
    return await open_session(request, response, "password", user)


@open_router.post(
    "/api/v1/login/token", dependencies=[Depends(_declared_as_json)], openapi_extra=takes(TokenLogin)
)
async def login_by_token(
    request: Request, response: Response, context: ThisContext, body: JsonBody
) -> MeView:
    """It sets the login cookie, which lasts no longer than the token."""
    token = require(TokenLogin, body).token
    if keys_of(request).is_admin_token(token):
        return await open_session(request, response, "token", None)
    if (found := await run_in_threadpool(authentication.token_with_user, context, token)) is None:
        raise UnauthorizedError("wrong token, or one that has expired or been revoked")
    token_id, user = found
    return await open_session(request, response, "token", user, token_id)


@open_router.get("/login", status_code=303)
async def login_by_link(request: Request, context: ThisContext, code: str = "") -> RedirectResponse:
    """The link that `tocsin start` prints. It logs a browser in as `admin`, once."""
    first_page = f"{prefix}/triggers" if (prefix := path_prefix(context.settings.public_url)) else "triggers"
    try:
        await run_in_threadpool(keys_of(request).redeem, code, context.clock())
    except UnauthorizedError:
        if "text/html" not in request.headers.get("Accept", ""):
            raise
        return RedirectResponse(f"{first_page}?link=spent" if code else first_page, status_code=303)
    response = RedirectResponse(first_page, status_code=303)
    await open_session(request, response, "link", None)
    return response


@router.post("/logout", status_code=204)
def logout(
    request: Request, response: Response, context: ThisContext, caller: ThisCaller, session: ThisSession
) -> None:
    """End the cookie's session. It does nothing to a token."""
    if session:
        authentication.end_session(context, keys_of(request).session_digest(session), caller.name)
        response.delete_cookie(COOKIE, **cookie_flags(request))


@router.get("/me")
async def get_me(response: Response, caller: ThisCaller, session: ThisSession) -> MeView:
    """Who the caller is, and what they may do."""
    return _me(response, caller, session)


async def open_session(
    request: Request,
    response: Response,
    means: str,
    user: User | None,
    token_id: int | None = None,
    life: timedelta = authentication.SESSION_LIFE,
) -> MeView:
    cookie = new_cookie(token_id)
    digest = keys_of(request).session_digest(cookie)
    details = {"by": means, "token_id": token_id, "address": address_of(request)}
    caller = await run_in_threadpool(
        authentication.open_session, engine_of(request).context, digest, user, details, life
    )
    response.set_cookie(COOKIE, cookie, int(life.total_seconds()), **cookie_flags(request))
    return _me(response, caller, cookie)


def cookie_flags(request: Request) -> dict[str, Any]:
    is_https = request.url.scheme == "https" or base_url(request).lower().startswith("https:")
    # Lax, so that the link in an alert opens logged in.
    path = path_prefix(engine_of(request).context.settings.public_url) or "/"
    return {"httponly": True, "samesite": "lax", "secure": is_https, "path": path}


def _me(response: Response, caller: Caller, cookie: str | None) -> MeView:
    response.headers["Cache-Control"] = "no-store"
    return MeView(
        name=caller.name,
        kind=caller.kind,
        admin=caller.admin,
        groups=list(caller.groups),
        pipelines=dict(sorted(caller.levels.items())),
        csrf_token=cookie and csrf_token(cookie),
    )
