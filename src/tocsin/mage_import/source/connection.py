"""Opening Mage's database so that it cannot be written. No message here holds the URL's password."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from os.path import isfile
from pathlib import Path
from typing import NoReturn

from sqlalchemy import URL, Connection, Engine, ExceptionContext, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError

from tocsin.model.errors import InvalidError, TocsinError

_FORMS = "write the path of mage-ai.db, sqlite:///PATH, or postgresql://USER:PASSWORD@HOST/DATABASE"
# Python writes NaN into JSON, and no other reader takes it.
_load_json = partial(json.loads, parse_constant=lambda _: None)


@contextmanager
def connected(address: str) -> Iterator[Connection]:
    """Each statement stands alone, so that a running Mage never waits for the import."""
    url = _parsed(address.strip())
    engine = _sqlite(url) if url.get_backend_name() == "sqlite" else _postgres(url)
    event.listen(engine, "handle_error", partial(_reword, url))
    try:
        with engine.connect() as connection:
            if engine.name == "postgresql":
                connection.exec_driver_sql("SET default_transaction_read_only = on")
            yield connection
    finally:
        engine.dispose()


def _reword(url: URL, context: ExceptionContext) -> NoReturn:
    cause = " ".join(str(context.original_exception).split())
    for secret in filter(None, (url.password, *url.normalized_query.get("password", ()))):
        cause = cause.replace(secret, "***")
    raise TocsinError(f"Mage's database cannot be read: {cause}")


def _parsed(address: str) -> URL:
    if isfile(address):
        return URL.create("sqlite", database=address)
    try:
        url = make_url(address)
    except (ArgumentError, ValueError):
        raise InvalidError.at("DB_URL", f"neither a file nor a database URL; {_FORMS}") from None
    if url.get_backend_name() not in ("sqlite", "postgres", "postgresql"):
        raise InvalidError.at("DB_URL", f"only SQLite and PostgreSQL can be read; {_FORMS}")
    if address.partition("?")[0].count("@") > 1 and url.get_backend_name() != "sqlite":
        # The rest of the password would be taken for the host, looked up, and printed.
        raise InvalidError.at("DB_URL", "write an @ in the user or the password as %40")
    return url


def _sqlite(url: URL) -> Engine:
    file = Path(url.database or "").expanduser().absolute()
    if not isfile(file):
        raise InvalidError.at("DB_URL", f"there is no file {file}; an absolute path takes sqlite:////")
    return create_engine(
        "sqlite://",
        creator=lambda: sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True, timeout=30),
        json_deserializer=_load_json,
    )


def _postgres(url: URL) -> Engine:
    if find_spec("psycopg") is None:
        raise TocsinError("reading PostgreSQL takes a driver: pip install 'tocsin[postgres]'")
    return create_engine(
        url.set(drivername="postgresql+psycopg", query={"connect_timeout": "10", **url.query}),
        isolation_level="AUTOCOMMIT",
        json_deserializer=_load_json,
    )
