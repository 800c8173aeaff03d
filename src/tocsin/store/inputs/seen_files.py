"""Every file that a watched location holds, and which triggers watch it."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, bindparam, exists, select, tuple_

from tocsin.model.observations import FileInfo
from tocsin.store.db.sql import insert_if_new, upsert
from tocsin.store.inputs import pending_files
from tocsin.store.schema.watch_tables import location_watches, locations, seen_files

_c, _w = seen_files.c, location_watches.c
_FACTS = [_c[name] for name in FileInfo._fields]
_HERE = _c.location_id == bindparam("location")
_AT_PATHS = _c.path.in_(bindparam("paths", expanding=True))
_LOOK_UP = select(*_FACTS, _c.gone_at).where(_HERE, _AT_PATHS)
_MARK_GONE = seen_files.update().where(_HERE, _AT_PATHS)
_UPSERT = upsert(seen_files)
_AMEND = seen_files.update().where(_HERE, _c.path == bindparam("at"))
_AFTER = select(*_FACTS, _c.gone_at).where(_HERE, _c.path > bindparam("after")).order_by(_c.path)
_WATCHES = select(_w.trigger_id, _w.baseline_until, _w.urls).where(_w.location_id == bindparam("location"))


class LocationWatch(NamedTuple):
    trigger_id: int
    baseline_until: datetime | None  # Until a whole poll has sorted out what was there before this time.
    urls: list[str] | None


def watch(
    connection: Connection,
    trigger_id: int,
    wanted: Mapping[str, list[str]],
    unresolved: Collection[str],
    since: datetime,
    now: datetime,
) -> dict[str, tuple[int, datetime | None]]:
    """Point a trigger at locations, each with the urls that lead to it, and no other.

    Returns each one's id and, if the trigger is new there, its baseline. It keeps its place wherever
    one of the `unresolved` urls led before.
    """
    its_own = _w.trigger_id == trigger_id
    earlier = {row.location_id: row for row in connection.execute(select(location_watches).where(its_own))}

    def led_to(urls: Collection[str]) -> list[Row[Any]]:
        return [
            row
            for row in earlier.values()
            if (any(url in urls for url in row.urls) if row.urls else bool(urls) and row.since == since)
        ]

    found: dict[str, tuple[int, datetime | None]] = {}
    for location, urls in wanted.items():
        connection.execute(insert_if_new(locations), {"url": location})
        here = connection.scalars(select(locations.c.id).where(locations.c.url == location)).one()
        if row := earlier.get(here):
            found[location] = here, None
            if (row.since, row.urls) != (since, urls):  # Another spelling of the same place.
                same = location_watches.update().where(its_own, _w.location_id == here)
                connection.execute(same.values(since=since, urls=urls))
        else:
            # If its url led elsewhere before, the catalog has moved a volume under it.
            found[location] = here, (baseline := now if led_to(urls) else since)
            values = {"trigger_id": trigger_id, "location_id": here, "since": since, "urls": urls}
            connection.execute(location_watches.insert(), values | {"baseline_until": baseline})
    kept = {here for here, _ in found.values()} | {row.location_id for row in led_to(unresolved)}
    if left := earlier.keys() - kept:
        connection.execute(location_watches.delete().where(its_own, _w.location_id.in_(left)))
    return found


def watches(connection: Connection, location_id: int) -> list[LocationWatch]:
    return [LocationWatch(*row) for row in connection.execute(_WATCHES, {"location": location_id})]


def places_of(connection: Connection, trigger_id: int) -> dict[int, list[str] | None]:
    """The locations that it watches, each with those of its urls that lead there."""
    return dict(connection.execute(select(_w.location_id, _w.urls).where(_w.trigger_id == trigger_id)).all())


def end_baselines(connection: Connection, location_id: int, trigger_ids: Collection[int]) -> None:
    chosen = location_watches.update().where(_w.location_id == location_id, _w.trigger_id.in_(trigger_ids))
    connection.execute(chosen.values(baseline_until=None))


def present(connection: Connection, location_id: int) -> Iterator[FileInfo]:
    query = select(*_FACTS).where(_HERE, _c.gone_at.is_(None)).execution_options(yield_per=2000)
    return map(FileInfo._make, connection.execute(query, {"location": location_id}))


def arrived_after(connection: Connection, location_id: int, moment_ns: int) -> Iterator[list[FileInfo]]:
    query = select(*_FACTS).where(_HERE, _c.gone_at.is_(None), _c.arrived_ns > moment_ns)
    for rows in connection.execute(query, {"location": location_id}).partitions(2000):
        yield list(map(FileInfo._make, rows))


def page(connection: Connection, location_id: int, after: str, limit: int) -> list[tuple[FileInfo, bool]]:
    """In order of path, each file and whether it has gone."""
    rows = connection.execute(_AFTER.limit(limit), {"location": location_id, "after": after})
    return [(FileInfo._make(row[:-1]), row[-1] is not None) for row in rows]


def look_up(
    connection: Connection, location_id: int, paths: Sequence[str]
) -> dict[str, tuple[FileInfo, bool]]:
    """What is known of each path, and whether that file has gone since."""
    rows = connection.execute(_LOOK_UP, {"location": location_id, "paths": paths}) if paths else ()
    return {row[0]: (FileInfo._make(row[:-1]), row[-1] is not None) for row in rows}


def save(connection: Connection, location_id: int, files: Sequence[FileInfo]) -> None:
    if files:
        connection.execute(
            _UPSERT, [{**file._asdict(), "location_id": location_id, "gone_at": None} for file in files]
        )


def amend(connection: Connection, location_id: int, files: Sequence[FileInfo]) -> None:
    """For files that are the same as before, and so keep their arrival."""
    if files:
        rows = [{"at": file.path, "modified_ns": file.modified_ns, "tag": file.tag} for file in files]
        connection.execute(_AMEND, [row | {"location": location_id} for row in rows])


def mark_gone(connection: Connection, location_id: int, paths: Sequence[str], now: datetime) -> None:
    """The rows stay for a while, so that the files of a mount that returns are not taken for new."""
    if paths:
        connection.execute(_MARK_GONE, {"location": location_id, "paths": paths, "gone_at": now})


def prune(connection: Connection, gone_before: datetime, limit: int) -> bool:
    """Forget files that are long gone, or that nobody watches. True if there may be more."""
    is_watched = exists().where(_w.location_id == locations.c.id)
    unwatched = select(locations.c.id).where(~is_watched)
    everywhere = select(locations.c.id)
    removed = 0
    for condition in (
        _c.location_id.in_(unwatched),
        _c.location_id.in_(everywhere) & (_c.gone_at < gone_before),
    ):
        expired = select(_c.location_id, _c.path).where(condition).limit(limit)
        pending_files.forget_gone(connection, expired)
        removed += connection.execute(
            seen_files.delete().where(tuple_(_c.location_id, _c.path).in_(expired))
        ).rowcount
    return removed >= limit
