"""What the API and the CLI show of users and what they may do. These shapes are public."""

from typing import Any

from pydantic import Field

from tocsin.model.access import GrantSource, Level, Subject, User, UserKind
from tocsin.model.run import RunStatus
from tocsin.queries.views import Moment, PipelineView, TriggerView, View
from tocsin.store.access import grants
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
    pipelines: dict[str, Level] = Field(description="Empty for an admin, who may do everything.")
    csrf_token: str | None = Field(
        description="With the login cookie, send it as X-CSRF-Token on every request but GET."
    )


class GrantView(View):
    pipeline: str
    level: Level
    source: GrantSource


class UserView(View):
    name: str
    kind: UserKind
    admin: bool
    has_password: bool
    grants: list[GrantView]
    created_at: Moment


class TokenView(View):
    id: int
    principal: str
    comment: str | None
    created_at: Moment
    expires_at: Moment | None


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


def user_view(connection: Connection, user: User) -> UserView:
    held = [vars(grant) for grant in grants.of_principal(connection, user.name)]
    return UserView.model_validate(vars(user) | {"has_password": bool(user.password_hash), "grants": held})
