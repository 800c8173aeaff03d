"""Who calls, what they may do and ask for about users, and the record of what they changed."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from tocsin.model.errors import Fault
from tocsin.model.fields import Choice, Name, Section, Time
from tocsin.model.validation import FieldError

ADMIN = "admin"
GROUP = "group:"  # Begins a group's name where a user's may stand. No user's holds a colon.
MAX_GROUPS = 1000
# In the audit log these stand for whoever edited a file, so no user may be called so.
TRIGGERS_FILE = "triggers.yaml"
METADATA_FILE = "metadata.yaml"
BUNDLE = "the bundle"
PYTHON_FILE = "its Python file"
FILE_ACTORS = (TRIGGERS_FILE, METADATA_FILE, BUNDLE, PYTHON_FILE)
Changes = dict[str, dict[str, Any]]  # By key: its `old` and `new` value.
MIN_PASSWORD_LENGTH = 8
MAX_PASSWORD_LENGTH = 1024


class Level(Choice):
    """Each includes the ones before it."""

    CAN_VIEW = "CAN_VIEW"
    CAN_MANAGE_RUN = "CAN_MANAGE_RUN"
    CAN_MANAGE = "CAN_MANAGE"

    @property
    def rank(self) -> int:
        return _RANKS[self]


_RANKS = {level: rank for rank, level in enumerate(Level)}


class UserKind(Choice):
    USER = "user"
    SERVICE_PRINCIPAL = "service_principal"


class GrantSource(Choice):
    DATABASE = "database"
    FILE = "file"


def _principal_name(name: str) -> str:
    # One alphabet and one case, so that no two names look alike.
    if not re.fullmatch(r"[a-z0-9][a-z0-9._@+-]{0,99}", name):
        raise ValueError(
            f"{name!r:.110} is not a principal's name: write up to 100 lower-case letters, digits "
            "and . _ @ + -, beginning with a letter or digit"
        )
    return name


def is_group_name(name: str) -> bool:
    """A provider chooses these, so they keep their letter case and their blanks."""
    return 0 < len(name) <= 255 and name.isprintable() and name == name.strip()


def _group_name(name: str) -> str:
    if not is_group_name(name):
        raise ValueError(
            f"{name!r:.110} is not a group's name: write 1 to 255 characters, with no blank at either end"
        )
    return name


def _user_or_group(name: str) -> str:
    if name.startswith(GROUP):
        return GROUP + _group_name(name.removeprefix(GROUP))
    return _principal_name(name)


def _by_principal(levels: dict[str, Level]) -> dict[str, Level]:
    for name in levels:
        try:
            _user_or_group(name)
        except ValueError as error:
            raise FieldError(Fault((name,), str(error))) from None
    return levels


PrincipalName = Annotated[str, AfterValidator(_principal_name)]
GroupName = Annotated[str, AfterValidator(_group_name)]
UserOrGroup = Annotated[str, AfterValidator(_user_or_group)]
Permissions = Annotated[dict[str, Level], AfterValidator(_by_principal)]


@dataclass(frozen=True, kw_only=True)
class User:
    name: str
    kind: UserKind = UserKind.USER
    admin: bool = False
    password_hash: str | None = field(default=None, repr=False)
    created_at: datetime


@dataclass(frozen=True, kw_only=True)
class Token:
    id: int = 0
    principal: str
    digest: str = field(repr=False)
    comment: str | None = None
    created_at: datetime
    expires_at: datetime | None = None


def digest_of(token: str) -> str:
    """A quick hash will do, since a token is too random to guess."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


@dataclass(frozen=True, kw_only=True)
class Grant:
    principal: str
    pipeline: str
    source: GrantSource
    level: Level


@dataclass(frozen=True)
class Caller:
    name: str
    admin: bool = False
    kind: UserKind = UserKind.USER
    levels: Mapping[str, Level] = field(default_factory=dict)
    groups: tuple[str, ...] = ()

    @property
    def principals(self) -> set[str]:
        """Every name that stands for it."""
        return {self.name, *(GROUP + each for each in self.groups)}

    def level_on(self, pipeline: str) -> Level | None:
        return Level.CAN_MANAGE if self.admin else self.levels.get(pipeline)

    def may(self, needed: Level, pipeline: str) -> bool:
        level = self.level_on(pipeline)
        return level is not None and level.rank >= needed.rank

    @property
    def viewer(self) -> str | None:
        """Whose grants a list is narrowed to. None leaves it whole."""
        return None if self.admin else self.name


BUILT_IN_ADMIN = Caller(ADMIN, admin=True)


class Subject(Choice):
    PIPELINE = "pipeline"
    TRIGGER = "trigger"
    USER = "user"
    TOKEN = "token"
    GRANT = "grant"
    LOGIN = "login"
    PROJECT = "project"
    RUN = "run"
    BACKFILL = "backfill"
    STATE = "state"


class Action(Choice):
    """What a person does to a run or a backfill."""

    CREATED = "created"
    STARTED = "started"
    RETRIED = "retried"
    CANCELLED = "cancelled"
    MARKED = "marked"
    APPROVED = "approved"
    REJECTED = "rejected"
    DISMISSED = "input dismissed"
    RUN_AGAIN = "run again"


@dataclass(frozen=True, kw_only=True)
class AuditEntry:
    id: int = 0
    at: datetime
    actor: str
    subject: Subject
    action: str
    name: str  # The trigger's, the principal's or the project's. For a run or a backfill, its id.
    pipeline: str | None = None
    trigger_id: int | None = None  # Only for a change of the trigger itself.
    run_id: int | None = None
    backfill_id: int | None = None
    changes: Changes = field(default_factory=dict)
    key: str | None = field(default=None, repr=False)  # The idempotency key of its request.


def _password(text: str) -> str:
    if not MIN_PASSWORD_LENGTH <= len(text) <= MAX_PASSWORD_LENGTH:
        raise ValueError(f"a password holds {MIN_PASSWORD_LENGTH} to {MAX_PASSWORD_LENGTH:,} characters")
    return text


Password = Annotated[str, AfterValidator(_password)]


class Login(Section):
    name: str = Field(max_length=100)
    password: str = Field(max_length=MAX_PASSWORD_LENGTH, repr=False)


class TokenLogin(Section):
    token: str = Field(max_length=4096, repr=False)


class NewUser(Section):
    name: PrincipalName
    kind: UserKind = UserKind.USER
    admin: bool = False
    password: Password | None = Field(
        default=None, repr=False, description="Without one, only tokens get this principal in."
    )


class UserChange(Section):
    admin: bool | None = None
    groups: tuple[GroupName, ...] | None = Field(
        default=None, max_length=MAX_GROUPS, description="All of a local user's."
    )


class NewPassword(Section):
    password: Password = Field(repr=False)
    current_password: str | None = Field(
        default=None, max_length=MAX_PASSWORD_LENGTH, repr=False, description="Needed to change one's own."
    )


class NewToken(Section):
    comment: Name | None = None
    expires_at: Time | None = Field(
        default=None, description="Never, unless given. Without an offset it is in UTC."
    )


class NewGrant(Section):
    level: Level
