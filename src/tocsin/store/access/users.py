"""Users, and the digests of their tokens and login sessions."""

from dataclasses import replace
from datetime import datetime

from sqlalchemy import Connection, bindparam, or_, select

from tocsin.model.access import Token, User
from tocsin.store.db.sql import fetch, fetch_one, insert_if_new, newest_first, without_id
from tocsin.store.schema.access_tables import sessions, tokens, users
from tocsin.store.schema.identity_tables import identities, memberships

_GET = select(users).where(users.c.name == bindparam("name"))
_TOKEN_HOLDER = select(tokens.c.principal).where(
    tokens.c.digest == bindparam("digest"),
    or_(tokens.c.expires_at.is_(None), tokens.c.expires_at > bindparam("now")),
)
_SESSION_HOLDER = select(sessions.c.principal).where(
    sessions.c.digest == bindparam("digest"), sessions.c.expires_at > bindparam("now")
)


def get(connection: Connection, name: str) -> User | None:
    return fetch_one(connection, User, _GET, {"name": name})


def names(connection: Connection) -> list[str]:
    return list(connection.scalars(select(users.c.name)))


def page(connection: Connection, after: str | None, limit: int) -> list[User]:
    query = select(users).where(users.c.name > (after or "")).order_by(users.c.name).limit(limit)
    return fetch(connection, User, query)


def insert(connection: Connection, user: User) -> bool:
    """False if the name is taken."""
    return bool(connection.execute(insert_if_new(users), vars(user)).rowcount)


def save(connection: Connection, user: User) -> None:
    connection.execute(users.update().where(users.c.name == user.name), vars(user))


def delete(connection: Connection, name: str) -> None:
    """With every credential, so that none works for a later user of that name."""
    end_sessions(connection, name)
    connection.execute(tokens.delete().where(tokens.c.principal == name))
    connection.execute(identities.delete().where(identities.c.name == name))
    connection.execute(memberships.delete().where(memberships.c.member == name))
    connection.execute(users.delete().where(users.c.name == name))


def insert_token(connection: Connection, token: Token) -> Token:
    token_id = connection.execute(tokens.insert().returning(tokens.c.id), without_id(token)).scalar_one()
    return replace(token, id=token_id)


def tokens_of(connection: Connection, principal: str, before: int | None, limit: int) -> list[Token]:
    query = select(tokens).where(tokens.c.principal == principal)
    return fetch(connection, Token, newest_first(query, tokens.c.id, before, limit))


def delete_token(connection: Connection, principal: str, token_id: int) -> Token | None:
    """The token, if the principal had it."""
    statement = tokens.delete().where(tokens.c.id == token_id, tokens.c.principal == principal)
    return fetch_one(connection, Token, statement.returning(tokens))


def token_holder(connection: Connection, digest: str, now: datetime) -> str | None:
    principal: str | None = connection.scalar(_TOKEN_HOLDER, {"digest": digest, "now": now})
    return principal


def live_token(connection: Connection, now: datetime, **wanted: int | str) -> Token | None:
    """The unexpired token with this `id` or `digest`."""
    is_live = or_(tokens.c.expires_at.is_(None), tokens.c.expires_at > now)
    return fetch_one(connection, Token, select(tokens).filter_by(**wanted).where(is_live), {})


def insert_session(connection: Connection, digest: str, principal: str, expires_at: datetime) -> None:
    connection.execute(
        sessions.insert(), {"digest": digest, "principal": principal, "expires_at": expires_at}
    )


def session_holder(connection: Connection, digest: str, now: datetime) -> str | None:
    principal: str | None = connection.scalar(_SESSION_HOLDER, {"digest": digest, "now": now})
    return principal


def end_session(connection: Connection, digest: str) -> None:
    connection.execute(sessions.delete().where(sessions.c.digest == digest))


def end_sessions(connection: Connection, principal: str, keep_newest: int = 0) -> None:
    own = select(sessions.c.digest).where(sessions.c.principal == principal)
    surplus = own.order_by(sessions.c.expires_at.desc()).offset(keep_newest)
    connection.execute(sessions.delete().where(sessions.c.digest.in_(surplus)))
