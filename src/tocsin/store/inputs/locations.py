"""Watched locations by URL. A folder that is written relative to the project is stored so, as `./landing`."""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import Connection, bindparam, select

from tocsin.model.ledger import InputKind
from tocsin.store.inputs.ledger import c, is_kind
from tocsin.store.schema.ledger_tables import inputs
from tocsin.store.schema.watch_tables import location_watches, locations

_l = locations.c
_SET_DETAILS = inputs.update().where(c.id == bindparam("row_id"))


def exists(connection: Connection, url: str) -> bool:
    return connection.scalar(select(_l.id).where(_l.url == url)) is not None


def url_of(connection: Connection, location_id: int) -> str:
    url: str = connection.scalars(select(_l.url).where(_l.id == location_id)).one()
    return url


def absolute_folders(connection: Connection, ending: str) -> list[tuple[str, list[str]]]:
    """Those that end so, once for each trigger that watches there, with its spellings of the place."""
    query = select(_l.url, location_watches.c.urls).join(location_watches).order_by(_l.id)
    query = query.where(_l.url.startswith("/"), _l.url.endswith(ending, autoescape=True))
    return [(url, spellings or []) for url, spellings in connection.execute(query)]


def respell(connection: Connection, old: str, new: str) -> None:
    connection.execute(locations.update().where(_l.url == old).values(url=new))


def of_run(connection: Connection, run_id: int) -> dict[str, str]:
    """Where its files are from, by their `source` in the ledger."""
    sources = select(c.source).where(c.run_id == run_id, is_kind(InputKind.FILE)).distinct()
    return {source: url_of(connection, int(source)) for source in connection.scalars(sources).all()}


def set_entries(connection: Connection, entries: Mapping[int, dict[str, Any]]) -> None:
    """What runs are told of these rows of the ledger."""
    if entries:
        connection.execute(_SET_DETAILS, [{"row_id": key, "details": each} for key, each in entries.items()])
