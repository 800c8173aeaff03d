"""What the API and the CLI show of users and what they may do. These shapes are public."""

from collections.abc import Sequence
from typing import Any

from pydantic import Field

from tocsin.core.context import Context
from tocsin.model.access import GROUP, GrantSource, Level, Subject, Token, User, UserKind
from tocsin.model.oidc import OidcSettings
from tocsin.model.run import RunStatus
from tocsin.queries.views import Moment, PipelineView, TriggerView, View
from tocsin.rules.access import oidc
from tocsin.store.access import grants, groups, identities
from tocsin.store.db.database import Connection


class LastRun(View):
    id: int
    status: RunStatus
    created_at: Moment


class PipelineWithLevel(PipelineView):
    level: Level = Field(description="The caller's.")
    last_run: LastRun | None


class TriggerWithLevel(TriggerView):
    level: Level = Field(description="The caller's, on its pipeline. Below CAN_MANAGE, `url` is null.")
    run_count: int = Field(description="Every run that it has started.")


class MeView(View):
    name: str
    kind: UserKind
    admin: bool
    groups: list[str]
    pipelines: dict[str, Level] = Field(description="Empty for an admin, who may do everything.")
    csrf_token: str | None = Field(
        description="With the login cookie, send it as X-CSRF-Token on every request but GET."
    )


class GrantView(View):
    pipeline: str
    level: Level
    source: GrantSource
    group: str | None = Field(description="The group that a user has it through.")


class GroupView(View):
    name: str
    admin: bool = Field(description="It is among oidc.admin_groups, which count for the provider's users.")
    members: list[str] = Field(description="The provider's users as of their last sign-in, and local ones.")
    grants: list[GrantView]


class SignInView(View):
    issuer: str
    subject: str
    signed_in_at: Moment
    valid_until: Moment | None = Field(description="When their logins and tokens need another sign-in.")
    admin: bool = Field(description="One of their groups is among oidc.admin_groups.")


class LoginMethods(View):
    oidc: str | None = Field(description="The provider's label, if there is one.")


class UserView(View):
    name: str
    kind: UserKind
    admin: bool
    has_password: bool
    oidc: SignInView | None = Field(description="Null for a local user.")
    groups: list[str]
    grants: list[GrantView]
    created_at: Moment


class TokenView(View):
    id: int
    principal: str
    comment: str | None
    created_at: Moment
    expires_at: Moment | None
    expired: bool = Field(description="By the server's clock.")
    needs_sign_in: bool = Field(description="It works again once its holder signs in through the provider.")


class NewTokenView(TokenView):
    token: str = Field(description="It is shown only this once.")


class ChangeView(View):
    old: Any
    new: Any


class AuditView(View):
    id: int
    at: Moment
    actor: str = Field(description="A principal, or the file that was edited.")
    subject: Subject
    action: str
    name: str = Field(description="The trigger's, or the principal's. For a run or a backfill, its id.")
    pipeline: str | None
    trigger_id: int | None
    run_id: int | None
    backfill_id: int | None
    changes: dict[str, ChangeView]


def user_view(connection: Connection, user: User, settings: OidcSettings | None) -> UserView:
    held = [
        vars(grant) | {"group": None if grant.principal == user.name else grant.principal.removeprefix(GROUP)}
        for grant in grants.held_by(connection, user.name)
    ]
    own_groups, sign_in = groups.of_user(connection, user.name), None
    if identity := identities.of_user(connection, user.name):
        until = oidc.valid_until(identity, settings)
        sign_in = vars(identity) | {"valid_until": until, "admin": oidc.is_admin(own_groups, settings)}
    shown = {"has_password": bool(user.password_hash), "grants": held, "groups": own_groups, "oidc": sign_in}
    return UserView.model_validate(vars(user) | shown)


def group_view(connection: Connection, name: str, settings: OidcSettings | None) -> GroupView:
    held = [vars(grant) | {"group": None} for grant in grants.of_principal(connection, GROUP + name)]
    members, admin = groups.members(connection, name), oidc.is_admin([name], settings)
    return GroupView.model_validate({"name": name, "admin": admin, "members": members, "grants": held})


def token_views(context: Context, name: str, tokens: Sequence[Token]) -> list[TokenView]:
    with context.db.read() as connection:
        identity, own_groups = identities.of_user(connection, name), groups.of_user(connection, name)
    now = context.clock()
    lapse = {"needs_sign_in": bool(identity and oidc.lapse(identity, own_groups, context.settings.oidc, now))}
    return [
        TokenView.model_validate(
            vars(each) | lapse | {"expired": bool(each.expires_at and each.expires_at <= now)}
        )
        for each in tokens
    ]
