"""Who holds which level on which pipeline, and narrowing a list to that."""

from sqlalchemy import ColumnElement, Connection, Text, bindparam, cast, or_, select, true, tuple_

from tocsin.model.access import Grant, GrantSource
from tocsin.store.db.sql import fetch, upsert
from tocsin.store.schema.access_tables import grants
from tocsin.store.schema.identity_tables import memberships

_c = grants.c
_ALL = select(grants).order_by(_c.principal, _c.pipeline, _c.source)
_OF_PRINCIPAL = _ALL.where(_c.principal == bindparam("principal"))
_FROM_FILE = _ALL.where(_c.pipeline == bindparam("pipeline"), _c.source == GrantSource.FILE)


def _is_held_by(user: str | ColumnElement[str]) -> ColumnElement[bool]:
    groups = select(memberships.c.principal).where(memberships.c.member == user)
    return or_(_c.principal == user, _c.principal.in_(groups))


_HELD_BY = _ALL.where(_is_held_by(bindparam("user")))


def seen_by(viewer: str | None, pipeline: ColumnElement[str]) -> ColumnElement[bool]:
    """The condition that `viewer` has a grant on a row's pipeline. None stands for an admin."""
    return true() if viewer is None else pipeline.in_(select(_c.pipeline).where(_is_held_by(viewer)))


def seen_with_status(
    viewer: str, pipeline: ColumnElement[str], status: ColumnElement[str], wanted: str
) -> ColumnElement[bool]:
    """As one condition on both columns: given two, SQLite walks every pipeline's rows of that status."""
    pairs = select(_c.pipeline, cast(wanted, Text)).where(_is_held_by(viewer))
    return tuple_(pipeline, status).in_(pairs)


def of_principal(connection: Connection, principal: str) -> list[Grant]:
    return fetch(connection, Grant, _OF_PRINCIPAL, {"principal": principal})


def held_by(connection: Connection, user: str) -> list[Grant]:
    """Their own, and their groups'."""
    return fetch(connection, Grant, _HELD_BY, {"user": user})


def from_file(connection: Connection, pipeline: str) -> list[Grant]:
    return fetch(connection, Grant, _FROM_FILE, {"pipeline": pipeline})


def save(connection: Connection, grant: Grant) -> None:
    connection.execute(upsert(grants), vars(grant))


def remove(connection: Connection, grant: Grant) -> None:
    place = {"principal": grant.principal, "pipeline": grant.pipeline, "source": grant.source}
    connection.execute(grants.delete().filter_by(**place))
