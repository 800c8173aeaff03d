"""What callers ask for about users, tokens and grants."""

from typing import Annotated

from pydantic import AfterValidator, Field

from tocsin.model.access import Level, PrincipalName, UserKind
from tocsin.model.fields import Name, Section, Time

MIN_PASSWORD_LENGTH = 8
MAX_PASSWORD_LENGTH = 1024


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
    admin: bool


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
