"""Locks on what is no single row, and letting one part of a transaction fail without the rest.

Locks last until the commit. A request waits for its locks, and takes names before triggers and runs before
their triggers. A loop only tries for them, and comes back after `TRY_AGAIN_AFTER`: so it is part of no
deadlock, and a frozen node does not hold it up. On SQLite, where writes take turns, there is nothing to lock.
"""

import hashlib
from collections.abc import Callable, Collection, Sequence
from datetime import timedelta

from sqlalchemy import Connection, text
from sqlalchemy.exc import DataError, DBAPIError, IntegrityError, ProgrammingError

from tocsin.model.errors import UnavailableError
from tocsin.store.db.backend import BUSY_TIMEOUT_SECONDS

TRY_AGAIN_AFTER = timedelta(milliseconds=25)
WAIT_AS_USUAL = f"SET LOCAL lock_timeout = '{BUSY_TIMEOUT_SECONDS}s'"
WAIT_AS_A_LOOP = "SET LOCAL lock_timeout = '1s'"  # For a row that it could not foresee being locked.

_NOT_PERMITTED, _VALUE_TOO_LARGE = "42501", "54000"
# A lock that was not granted in time, which may be reported as a cancel, and a deadlock.
_BUSY = ("55P03", "57014", "40P01")
_KEYS = "unnest(CAST(:keys AS bigint[])) AS key"
_LOCK = text(f"SELECT pg_advisory_xact_lock(key) FROM {_KEYS}")
_TRY_LOCK = text(f"SELECT key FROM {_KEYS} WHERE pg_try_advisory_xact_lock(key)")


def lock(connection: Connection, names: Collection[str]) -> None:
    if names and _has_locks(connection):
        connection.execute(_LOCK, {"keys": sorted(map(_key_of, names))})


def try_lock(connection: Connection, names: Collection[str]) -> set[str]:
    """Gives those that it got."""
    if not (names and _has_locks(connection)):
        return set(names)
    by_key = {_key_of(name): name for name in names}
    return {by_key[key] for key in connection.scalars(_TRY_LOCK, {"keys": list(by_key)})}


def unless_busy(connection: Connection, parts: Sequence[Callable[[], object]]) -> list[bool]:
    """Do each part, or none of it if another transaction has a row that it needs. Says which were done."""
    if not (parts and _has_locks(connection)):
        return [_is_done(part) for part in parts]
    done = [_is_done(part, _savepoint(connection, "; SET LOCAL lock_timeout = '10ms'")) for part in parts]
    connection.exec_driver_sql(WAIT_AS_A_LOOP)
    return done


def wait_briefly(connection: Connection) -> None:
    if _has_locks(connection):
        connection.exec_driver_sql("SET LOCAL lock_timeout = '50ms'")


def is_busy(error: Exception) -> bool:
    return isinstance(error, DBAPIError) and getattr(error.orig, "sqlstate", None) in _BUSY


def is_fault_of_the_database(error: Exception) -> bool:
    is_its = isinstance(error, DBAPIError) and not is_fault_of_the_statement(error)
    return is_its or isinstance(error, UnavailableError)


def _is_done(part: Callable[[], object], undo: Callable[[], None] | None = None) -> bool:
    try:
        part()
    except DBAPIError as error:
        if undo is None or not is_busy(error):
            raise
        undo()
        return False
    return True


def failure_of(connection: Connection, work: Callable[[], None]) -> Exception | None:
    """Do the work, or none of it. A fault of the database itself is raised: it ends the whole transaction."""
    undo = _savepoint(connection)
    try:
        work()
    except Exception as error:
        if isinstance(error, DBAPIError) and not is_fault_of_the_statement(error):
            raise
        undo()
        return error
    return None


def is_fault_of_the_statement(error: DBAPIError) -> bool:
    """And not of the database, so that trying again later will not help."""
    code = getattr(error.orig, "sqlstate", None)
    is_refused = isinstance(error, DataError | IntegrityError | ProgrammingError)
    return code == _VALUE_TOO_LARGE or (is_refused and code != _NOT_PERMITTED)


def _savepoint(connection: Connection, then: str = "") -> Callable[[], None]:
    """Gives what goes back to it. The commit releases it, which saves a round trip."""
    name = f"part_{next(connection.info['savepoints'])}"
    kept = {key: len(connection.info[key]) for key in ("after_commit", "signals")}
    connection.exec_driver_sql(f"SAVEPOINT {name}{then}")

    def undo() -> None:
        connection.exec_driver_sql(f"ROLLBACK TO {name}")
        for key, count in kept.items():
            del connection.info[key][count:]

    return undo


def _has_locks(connection: Connection) -> bool:
    return connection.dialect.name != "sqlite"


def _key_of(name: str) -> int:
    return int.from_bytes(hashlib.blake2b(name.encode(errors="replace"), digest_size=8).digest(), signed=True)
