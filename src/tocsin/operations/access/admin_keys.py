"""The secrets that all nodes must agree on, so that any of them can answer any request."""

from datetime import datetime

from tocsin.core.context import Context
from tocsin.store import project_state
from tocsin.store.access import users

_LINK = "(login link)"  # No user can have this name, so its sessions let nobody in.
_MAX_LINKS = 200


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
