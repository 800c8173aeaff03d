"""Groups and their grants. A group's name may hold slashes, so it is never part of a path."""

from fastapi import APIRouter

from tocsin.core.context import Context
from tocsin.model.access import GROUP, NewGrant, is_group_name
from tocsin.model.errors import InvalidError
from tocsin.model.validation import require
from tocsin.operations.access import users
from tocsin.queries.access_views import GroupView, group_view
from tocsin.queries.views import Page
from tocsin.server.auth import ADMINS, ThisCaller
from tocsin.server.inputs import JsonBody, Paged, ThisContext, takes
from tocsin.store.access import groups

router = APIRouter(prefix="/groups", tags=["Users"], dependencies=ADMINS)


@router.get("")
def list_groups(context: ThisContext, paging: Paged) -> Page[GroupView]:
    """Those that have a member or a grant, by name."""
    with context.db.read() as connection:
        names = [each for each in groups.names(connection) if each > (paging.cursor or "")]
        views = [group_view(connection, each, context.settings.oidc) for each in names[: paging.limit + 1]]
    return paging.page(views, list, "name")


@router.put("/grants/{pipeline}", openapi_extra=takes(NewGrant))
def set_group_grant(
    context: ThisContext, caller: ThisCaller, group: str, pipeline: str, body: JsonBody
) -> GroupView:
    """The group need not have a member yet."""
    users.grant(context, _principal(group), pipeline, require(NewGrant, body).level, caller.name)
    return _shown(context, group)


@router.delete("/grants/{pipeline}")
def revoke_group_grant(context: ThisContext, caller: ThisCaller, group: str, pipeline: str) -> GroupView:
    users.revoke(context, _principal(group), pipeline, caller.name)
    return _shown(context, group)


def _principal(group: str) -> str:
    if not is_group_name(group):
        raise InvalidError.at("group", "write 1 to 255 characters, with no blank at either end")
    return GROUP + group


def _shown(context: Context, group: str) -> GroupView:
    with context.db.read() as connection:
        return group_view(connection, group, context.settings.oidc)
