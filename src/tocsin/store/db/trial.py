"""A look at a database that a server may be using. It migrates nothing, and what it writes is undone."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import URL, Connection, NullPool, create_engine
from sqlalchemy.exc import DBAPIError

from tocsin.model.errors import TocsinError
from tocsin.store.db.backend import BUSY_TIMEOUT_SECONDS
from tocsin.store.db.database import Location, needing_the_driver
from tocsin.store.db.migrate import stored_revision


@contextmanager
def trial(location: Location) -> Iterator[Connection | None]:
    """None for one that is empty, or has yet to be made."""
    if isinstance(location, Path) and not location.exists():
        yield None
        return
    if isinstance(location, Path):
        url, patience = URL.create("sqlite", database=str(location)), "timeout"
    else:
        url, patience = location, "connect_timeout"
    with needing_the_driver():
        engine = create_engine(url, poolclass=NullPool, connect_args={patience: BUSY_TIMEOUT_SECONDS})
    try:
        with engine.connect() as connection:
            yield connection if stored_revision(connection) else None
    except DBAPIError as error:
        cause = str(error.orig).strip().partition("\n")[0]
        raise TocsinError(f"the database cannot be used: {cause}") from None
