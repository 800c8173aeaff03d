"""Letting one part of a transaction fail without the rest."""

from collections.abc import Callable

from sqlalchemy import Connection
from sqlalchemy.exc import DataError, DBAPIError, IntegrityError, ProgrammingError

_NOT_PERMITTED, _VALUE_TOO_LARGE = "42501", "54000"


def failure_of(connection: Connection, work: Callable[[], None]) -> Exception | None:
    """Do the work, or none of it. A fault of the database itself is raised: it ends the whole transaction."""
    failure = None
    connection.exec_driver_sql("SAVEPOINT part")  # `begin_nested` would compile a new name each time.
    try:
        work()
    except Exception as error:
        if isinstance(error, DBAPIError) and not is_fault_of_the_statement(error):
            raise
        failure = error
        connection.exec_driver_sql("ROLLBACK TO part")
    connection.exec_driver_sql("RELEASE part")
    return failure


def is_fault_of_the_statement(error: DBAPIError) -> bool:
    """And not of the database, so that trying again later will not help."""
    code = getattr(error.orig, "sqlstate", None)
    is_refused = isinstance(error, DataError | IntegrityError | ProgrammingError)
    return code == _VALUE_TOO_LARGE or (is_refused and code != _NOT_PERMITTED)
