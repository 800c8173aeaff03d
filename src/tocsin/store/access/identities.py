"""The users that come from an OIDC provider."""

from sqlalchemy import Connection, bindparam, select

from tocsin.model.oidc import Identity
from tocsin.store.db.sql import fetch_one, upsert
from tocsin.store.schema.identity_tables import identities

_OF_USER = select(identities).where(identities.c.name == bindparam("name"))


def of_user(connection: Connection, name: str) -> Identity | None:
    return fetch_one(connection, Identity, _OF_USER, {"name": name})


def find(connection: Connection, issuer: str, subject: str) -> Identity | None:
    return fetch_one(connection, Identity, select(identities).filter_by(issuer=issuer, subject=subject))


def save(connection: Connection, identity: Identity) -> None:
    connection.execute(upsert(identities), vars(identity))
