"""Who is in which group. Names are given and returned without `group:`."""

from collections.abc import Collection

from sqlalchemy import Connection, bindparam, select, union

from tocsin.model.access import GROUP
from tocsin.store.schema.access_tables import grants
from tocsin.store.schema.identity_tables import memberships

_c = memberships.c
_OF_USER = select(_c.principal).where(_c.member == bindparam("name"))


def of_user(connection: Connection, name: str) -> list[str]:
    return sorted(each.removeprefix(GROUP) for each in connection.scalars(_OF_USER, {"name": name}))


def members(connection: Connection, group: str) -> list[str]:
    return sorted(connection.scalars(select(_c.member).where(_c.principal == GROUP + group)))


def names(connection: Connection) -> list[str]:
    """Those that have a member or a grant."""
    named = union(
        select(_c.principal), select(grants.c.principal).where(grants.c.principal.startswith(GROUP))
    )
    return sorted(each.removeprefix(GROUP) for each in connection.scalars(named))


def replace_of_user(connection: Connection, name: str, groups: Collection[str]) -> None:
    connection.execute(memberships.delete().where(_c.member == name))
    if groups:
        connection.execute(
            memberships.insert(), [{"member": name, "principal": GROUP + each} for each in groups]
        )
