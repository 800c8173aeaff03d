"""Users and service principals, their tokens and their grants."""

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool

from tocsin.core.context import Context
from tocsin.model.access import NewGrant, NewPassword, NewToken, NewUser, UserChange
from tocsin.model.errors import ForbiddenError, InvalidError
from tocsin.model.validation import require
from tocsin.operations.access import users
from tocsin.queries.access_views import NewTokenView, TokenView, UserView, token_views, user_view
from tocsin.queries.views import Page
from tocsin.server.auth import ADMINS, SELF_OR_ADMINS, ThisCaller, ThisSession, token_behind
from tocsin.server.inputs import Id, IdempotencyKey, JsonBody, Paged, ThisContext, takes
from tocsin.server.password_checker import user_with_password
from tocsin.store.access.users import page, tokens_of

router = APIRouter(prefix="/users", tags=["Users"])


@router.get("", dependencies=ADMINS)
def list_users(context: ThisContext, paging: Paged) -> Page[UserView]:
    """By name. The built-in `admin` is not among them."""
    with context.db.read() as connection:
        rows = page(connection, paging.cursor, paging.limit + 1)
        return paging.page(
            rows, lambda shown: [user_view(connection, row, context.settings.oidc) for row in shown], "name"
        )


@router.post("", status_code=201, dependencies=ADMINS, openapi_extra=takes(NewUser))
def add_user(
    context: ThisContext, caller: ThisCaller, body: JsonBody, key: IdempotencyKey = None
) -> UserView:
    return _shown(context, users.add(context, require(NewUser, body), caller.name, key).name)


@router.get("/{name}", dependencies=SELF_OR_ADMINS)
def get_user(context: ThisContext, name: str) -> UserView:
    return _shown(context, name)


@router.patch("/{name}", dependencies=ADMINS, openapi_extra=takes(UserChange))
def edit_user(context: ThisContext, caller: ThisCaller, name: str, body: JsonBody) -> UserView:
    return _shown(context, users.edit(context, name, require(UserChange, body), caller.name).name)


@router.delete("/{name}", status_code=204, dependencies=ADMINS)
def remove_user(context: ThisContext, caller: ThisCaller, name: str) -> None:
    """Their logins and tokens stop working at once."""
    users.remove(context, name, caller.name)


@router.put(
    "/{name}/password", status_code=204, dependencies=SELF_OR_ADMINS, openapi_extra=takes(NewPassword)
)
async def set_password(
    request: Request, context: ThisContext, caller: ThisCaller, name: str, body: JsonBody
) -> None:
    """It ends all of the user's logins. Anyone but an admin must give `current_password`."""
    wanted = require(NewPassword, body)
    if not caller.admin:
        if wanted.current_password is None:
            raise InvalidError.at("current_password", "is required")
        if await user_with_password(request, name, wanted.current_password) is None:
            raise ForbiddenError("current_password: wrong password")
    await run_in_threadpool(users.set_password, context, name, wanted.password, caller.name)


@router.get("/{name}/tokens", dependencies=SELF_OR_ADMINS)
def list_tokens(context: ThisContext, name: str, paging: Paged) -> Page[TokenView]:
    """Newest first, expired ones included."""
    with context.db.read() as connection:
        users.require_user(connection, name)
        rows = tokens_of(connection, name, paging.number, paging.limit + 1)
    return paging.page(rows, lambda shown: token_views(context, name, shown))


@router.post("/{name}/tokens", status_code=201, dependencies=SELF_OR_ADMINS, openapi_extra=takes(NewToken))
def create_token(
    response: Response,
    context: ThisContext,
    caller: ThisCaller,
    session: ThisSession,
    name: str,
    body: JsonBody,
    key: IdempotencyKey = None,
) -> NewTokenView:
    """Anyone but an admin must be logged in: a token that made tokens would outlive its own end."""
    if not (caller.admin or (session and token_behind(session) is None)):
        raise ForbiddenError(
            "a token cannot make another; log in with a password or through the provider, or ask an admin"
        )
    token, secret = users.create_token(context, name, require(NewToken, body), caller.name, key)
    response.headers["Cache-Control"] = "no-store"
    return NewTokenView.model_validate(vars(token_views(context, name, [token])[0]) | {"token": secret})


@router.delete("/{name}/tokens/{token_id}", status_code=204, dependencies=SELF_OR_ADMINS)
def revoke_token(context: ThisContext, caller: ThisCaller, name: str, token_id: Id) -> None:
    users.revoke_token(context, name, token_id, caller.name)


@router.put("/{name}/grants/{pipeline}", dependencies=ADMINS, openapi_extra=takes(NewGrant))
def set_grant(context: ThisContext, caller: ThisCaller, name: str, pipeline: str, body: JsonBody) -> UserView:
    """If the pipeline's file grants a level too, the higher counts."""
    level = require(NewGrant, body).level
    _shown(context, name)  # A group is granted under /groups.
    users.grant(context, name, pipeline, level, caller.name)
    return _shown(context, name)


@router.delete("/{name}/grants/{pipeline}", dependencies=ADMINS)
def revoke_grant(context: ThisContext, caller: ThisCaller, name: str, pipeline: str) -> UserView:
    """The answer shows what is left, such as a grant in the pipeline's file."""
    _shown(context, name)
    users.revoke(context, name, pipeline, caller.name)
    return _shown(context, name)


def _shown(context: Context, name: str) -> UserView:
    with context.db.read() as connection:
        return user_view(connection, users.require_user(connection, name), context.settings.oidc)
