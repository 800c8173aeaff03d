"""Letting one part of a transaction fail without the rest."""

from collections.abc import Callable

from sqlalchemy import Connection
from sqlalchemy.exc import DatabaseError, IntegrityError


def failure_of(connection: Connection, work: Callable[[], None]) -> Exception | None:
    """Do the work, or none of it. A fault of the database itself is raised: it ends the whole transaction."""
    try:
        with connection.begin_nested():
            work()
    except Exception as error:
        if isinstance(error, DatabaseError) and not isinstance(error, IntegrityError):
            raise
        return error
    return None
