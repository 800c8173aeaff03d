"""Finding out who calls: by a token, a login session or a password."""

import secrets
import unicodedata
from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

from tocsin.core import audit
from tocsin.core.context import Context
from tocsin.model.access import ADMIN, BUILT_IN_ADMIN, Caller, Subject, User, digest_of
from tocsin.model.errors import UnauthorizedError
from tocsin.rules.access import oidc
from tocsin.store import project_state
from tocsin.store.access import grants, groups, identities, users
from tocsin.store.db.database import Connection

SESSION_LIFE = timedelta(days=7)
MAX_SESSIONS_EACH = 50
WRONG_LOGIN = "wrong name or password"
_NOBODY = "(unknown)"  # No principal can have this name.
_LINK = "(login link)"  # No user can have this name, so its sessions let nobody in.
_MAX_LINKS = 200


def new_token() -> str:
    """The prefix lets secret scanners find it, and keeps it from beginning like an option."""
    return f"tocsin_{secrets.token_urlsafe(32)}"


def by_token(context: Context, token: str) -> Caller | None:
    with context.db.read() as connection:
        return _caller(context, connection, users.token_holder(connection, digest_of(token), context.clock()))


def token_with_user(context: Context, token: str) -> tuple[int, User] | None:
    with context.db.read() as connection:
        found = users.live_token(connection, context.clock(), digest=digest_of(token))
        user = users.get(connection, found.principal) if found else None
    return (found.id, user) if found and user else None


def by_session(context: Context, digest: str, token_id: int | None = None) -> Caller | None:
    """A session that a token opened ends with that token."""
    with context.db.read() as connection:
        if token_id is not None and not users.live_token(connection, context.clock(), id=token_id):
            return None
        return _caller(context, connection, users.session_holder(connection, digest, context.clock()))


def by_password(context: Context, name: str, password: str) -> User | None:
    with context.db.read() as connection:
        user = users.get(connection, name)
    return user if is_password(password, user.password_hash if user else None) else None


def open_session(
    context: Context,
    digest: str,
    user: User | None,
    details: Mapping[str, Any] | None = None,
    life: timedelta = SESSION_LIFE,
) -> Caller:
    """For a user whose password or sign-in was just checked, or without one for the built-in admin."""
    name = user.name if user else ADMIN
    with context.db.write_rows() as connection:
        if user and users.get(connection, name) != user:  # Removed or changed during the check.
            raise UnauthorizedError(WRONG_LOGIN)
        users.end_sessions(connection, name, keep_newest=MAX_SESSIONS_EACH - 1)
        users.insert_session(connection, digest, name, context.clock() + life)
        audit.happened(connection, name, Subject.LOGIN, "opened", name, context.clock(), new=details)
        caller = _caller(context, connection, name)
        assert caller is not None
        return caller


def record_refusal(context: Context, name: str, address: str) -> None:
    """A name that nobody has is not kept: it may be a password typed in the wrong field."""
    with context.db.write_rows() as connection:
        known = name if users.get(connection, name) else _NOBODY
        audit.happened(
            connection, _NOBODY, Subject.LOGIN, "refused", known, context.clock(), new={"address": address}
        )


def end_session(context: Context, digest: str, name: str) -> None:
    with context.db.write_rows() as connection:
        users.end_session(connection, digest)
        audit.happened(connection, name, Subject.LOGIN, "closed", name, context.clock())


def _caller(context: Context, connection: Connection, name: str | None) -> Caller | None:
    if name == ADMIN:
        return BUILT_IN_ADMIN
    if name is None or (user := users.get(connection, name)) is None:
        return None
    own_groups, is_admin = groups.of_user(connection, name), user.admin
    if identity := identities.of_user(connection, name):
        if refusal := oidc.lapse(identity, own_groups, context.settings.oidc, context.clock()):
            raise UnauthorizedError(refusal)
        is_admin = is_admin or oidc.is_admin(own_groups, context.settings.oidc)
    held = [] if is_admin else grants.held_by(connection, name)
    held.sort(key=lambda grant: grant.level.rank)  # Of two on one pipeline, the higher comes last and counts.
    return Caller(
        name, is_admin, user.kind, {grant.pipeline: grant.level for grant in held}, tuple(own_groups)
    )


def hash_password(password: str) -> str:
    """Slow on purpose, as a check is: never do either on the event loop or in a write transaction."""
    from argon2 import PasswordHasher

    return PasswordHasher().hash(_normal(password))


def is_password(password: str, password_hash: str | None) -> bool:
    """It takes as long without a hash as with one, so the time does not tell which names exist."""
    from argon2 import PasswordHasher
    from argon2.exceptions import VerifyMismatchError

    if password_hash is None:
        hash_password(password)
        return False
    try:
        return PasswordHasher().verify(password_hash, _normal(password))
    except VerifyMismatchError:
        return False


def _normal(password: str) -> str:
    """A terminal and a browser may compose the same accented letter differently."""
    return unicodedata.normalize("NFKC", password)


def admin_token(context: Context, own: str) -> str:
    """The first node's."""
    with context.db.write() as connection:
        return project_state.ensure(connection, "admin token", own)


def publish_login_code(context: Context, digest: str, ends_at: datetime) -> None:
    with context.db.write() as connection:
        users.end_sessions(connection, _LINK, keep_newest=_MAX_LINKS)
        users.insert_session(connection, digest, _LINK, ends_at)


def take_login_code(context: Context, digest: str, now: datetime) -> bool:
    """True once, on whichever node. A wrong code never takes the write lock."""
    with context.db.read() as connection:
        if users.session_holder(connection, digest, now) != _LINK:
            return False
    with context.db.write() as connection:
        is_unused = users.session_holder(connection, digest, now) is not None
        users.end_session(connection, digest)
    return is_unused
